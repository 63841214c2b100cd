//go:build gpu

package gputest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"trace-triage/replay/export"
	"trace-triage/replay/trace"
)

// recordForExport records a program, however it ends.
func recordForExport(t *testing.T, argv ...string) *trace.Trace {
	t.Helper()
	dir := filepath.Join(folder(t), "trace")
	recording := traceTriage(t, slices.Concat([]string{"record", "-o", dir, "--"}, argv)...)
	recorded, err := trace.Open(dir)
	if err != nil {
		t.Fatalf("%v after %v", err, recording)
	}
	return recorded
}

// buildReproducer exports a trace and builds it, with more text at the end of its header.
func buildReproducer(t *testing.T, recorded *trace.Trace, options export.Options, more string) string {
	t.Helper()
	dir := folder(t)
	if err := export.Write(dir, recorded, options); err != nil {
		t.Fatal(err)
	}
	header, err := os.ReadFile(filepath.Join(dir, "repro.h"))
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "repro.h"), append(header, more...), 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
	build(t, "make", "-C", dir)
	return dir
}

// dumpResults makes a reproducer write each result into a file, numbered from 0.
const dumpResults = `
inline void dump(void *array, size_t size) {
  static int count;
  char name[32];
  snprintf(name, sizeof name, "result%d", count++);
  FILE *file = fopen(name, "wb");
  fwrite(array, 1, size, file), fclose(file);
}
#define print_result(name, array, size) print_result(name, array, size), dump(array, size)
`

func TestExportReadsBackWhatTheProgramDid(t *testing.T) {
	for _, name := range []string{"launch_forms", "memory_forms", "stream_forms", "graph_forms", "matmul_tail"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			recorded := recordForExport(t, program(t, name))
			recorded.Header.Oracle = "schedule"
			dir := buildReproducer(t, recorded, export.Options{}, dumpResults)
			const addressesTaken = 75
			ran := execute(t, filepath.Join(dir, "repro"))
			if ran.status == addressesTaken {
				ran = execute(t, filepath.Join(dir, "repro"))
			}
			ran.exits(t, 0)
			compared := 0
			for i, op := range slices.DeleteFunc(recorded.Ops, func(op trace.Op) bool { return op.Kind != trace.ReadBack }) {
				got, err := os.ReadFile(filepath.Join(dir, fmt.Sprint("result", i)))
				if op.Hash == "" {
					continue
				}
				if compared++; err != nil || trace.HashOf(got) != op.Hash {
					t.Errorf("read-back %d, of %v, differs: %v", op.ID, op.Src, err)
				}
			}
			if compared == 0 {
				t.Error("no read-back has a hash")
			}
			t.Logf("%d read-backs compared", compared)
		})
	}
}

func TestExportShowsEachKindOfFault(t *testing.T) {
	for _, c := range []struct {
		argv, oracle string
		options      export.Options
		block        int64 // if not zero, the only one of the last launch that runs
		want         finding
		prints       string
	}{
		{argv: "conv_last_row", oracle: "memcheck", block: 312 * 313, want: finding{Kind: "invalid-address", Kernel: "blur"},
			prints: "in block (0,312,0)"},
		{argv: "nested_pointers", oracle: "memcheck", options: export.Options{Padding: 256},
			want: finding{Kind: "invalid-address", Kernel: "bank_sites"}},
		{argv: "small_faults use-after-free", oracle: "memcheck", want: finding{Kernel: "touch"}},
		{argv: "shared_race", oracle: "racecheck", want: finding{Kind: "race", Kernel: "block_sum"}},
		{argv: "uninit_nan 2", oracle: "initcheck", want: finding{Kind: "uninitialized", Kernel: "apply"}},
		{argv: "small_faults warp-mask", oracle: "synccheck", want: finding{Kind: "barrier", Kernel: "half_mask"}},
		{argv: "small_faults assert", oracle: "native", want: finding{Kind: "assert", Kernel: "lookup"}},
		{argv: "small_faults null", oracle: "native", prints: "CUDA_ERROR_ILLEGAL_ADDRESS"},
		{argv: "nan_pipeline", oracle: "nan", options: export.Options{Element: export.Float32}, prints: "NaN in buf"},
		{argv: "stream_race", oracle: "schedule", prints: "starts with 476160"},
	} {
		t.Run(c.argv, func(t *testing.T) {
			t.Parallel()
			argv := strings.Fields(c.argv)
			recorded := recordForExport(t, append([]string{program(t, argv[0])}, argv[1:]...)...)
			recorded.Header.Oracle = c.oracle
			for _, op := range slices.Backward(recorded.Ops) {
				if op.Launch != nil && c.block != 0 {
					op.Launch.Blocks = []trace.BlockSpan{{First: c.block, Count: 1}}
					break
				}
			}
			check := execute(t, "make", "-C", buildReproducer(t, recorded, c.options, ""), "check").exits(t, 2)
			log := check.stdout + check.stderr
			if !strings.Contains(log, c.prints) {
				t.Errorf("want %q from %v", c.prints, check)
			}
			got := decode[diagnosis](t, command{argv: []string{binary, "--json"}, stdin: log}.run(t)).Cause
			if got.Kernel != c.want.Kernel || c.want.Kind != "" && got.Kind != c.want.Kind {
				t.Errorf("got %+v, want %+v, from %v", got, c.want, check)
			}
		})
	}
}

func TestExportPassesWithoutAFault(t *testing.T) {
	for _, oracle := range []string{"memcheck", "initcheck", "schedule"} {
		t.Run(oracle, func(t *testing.T) {
			t.Parallel()
			recorded := recordForExport(t, program(t, "matmul_tail"), "32", "32", "32")
			recorded.Header.Oracle = oracle
			execute(t, "make", "-C", buildReproducer(t, recorded, export.Options{}, ""), "check").exits(t, 0).prints(t, "The fault did not show")
		})
	}
}
