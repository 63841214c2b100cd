//go:build gpu

package gputest

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"trace-triage/internal/report/listing"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// recordProgram records a program that must end with status 0, and returns its trace's folder.
func recordProgram(t testing.TB, flags []string, argv ...string) (string, result) {
	t.Helper()
	dir := filepath.Join(folder(t), "trace")
	return dir, traceTriage(t, slices.Concat([]string{"record", "-o", dir}, flags, []string{"--"}, argv)...).exits(t, 0)
}

func listTrace(t *testing.T, dir string) listing.Listing {
	t.Helper()
	return decode[listing.Listing](t, traceTriage(t, "show", "--json", dir).exits(t, 0))
}

// replaysFaithfully checks that every read-back of a trace has a hash, and gets the same in a replay.
func replaysFaithfully(t *testing.T, dir string) {
	t.Helper()
	summary := listTrace(t, dir).Summary
	if len(summary.Unsupported) > 0 || summary.ReadBacks == 0 {
		t.Fatalf("the trace holds %+v", summary)
	}
	replayed := traceTriage(t, "replay", "--json", dir)
	got := decode[struct {
		ReadBacks replay.Fidelity `json:"read_backs"`
	}](t, replayed).ReadBacks
	if got.Matched != summary.ReadBacks {
		t.Errorf("want %d matching read-backs from %v", summary.ReadBacks, replayed)
	}
}

func TestRecordEveryForm(t *testing.T) {
	for _, name := range []string{"launch_forms", "memory_forms", "graph_forms", "stream_forms"} {
		t.Run(name, func(t *testing.T) {
			dir, recorded := recordProgram(t, nil, program(t, name))
			if plain := execute(t, program(t, name)).exits(t, 0); recorded.stdout != plain.stdout {
				t.Errorf("the recorder changed the output of %v\nto that of %v", plain, recorded)
			}
			replaysFaithfully(t, dir)
		})
	}
}

// Managed memory can hang a card, so this relabels pinned memory, which is recorded in the same way.
func TestReplayManagedMemoryAsPlain(t *testing.T) {
	dir, _ := recordProgram(t, nil, program(t, "memory_forms"))
	recorded, err := trace.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	for id, buffer := range recorded.Buffers {
		if buffer.Memory == trace.Pinned {
			buffer.Memory = trace.Managed
			recorded.Buffers[id] = buffer
		}
	}
	if err := recorded.Save(dir); err != nil {
		t.Fatal(err)
	}
	replaysFaithfully(t, dir)
}

func TestRecordPyTorchLibraries(t *testing.T) {
	for name, allocator := range map[string]string{"cached": "expandable_segments:False", "expandable": "expandable_segments:True"} {
		t.Run(name, func(t *testing.T) {
			dir, _ := recordProgram(t, nil,
				append([]string{"env", "PYTORCH_CUDA_ALLOC_CONF=" + allocator}, python(t, "libraries.py", "torch")...)...)
			replaysFaithfully(t, dir)
		})
	}
}

func TestRecordCuPy(t *testing.T) {
	dir, _ := recordProgram(t, nil, python(t, "cupy_kernels.py", "cupy")...)
	replaysFaithfully(t, dir)
}

func TestRecordFromASnapshot(t *testing.T) {
	// These lie after a kernel changed a variable, beside pinned memory, and inside a graph.
	for name, launch := range map[string]string{"launch_forms": "2", "memory_forms": "7", "graph_forms": "5"} {
		t.Run(name, func(t *testing.T) {
			dir, _ := recordProgram(t, []string{"--start-at", launch}, program(t, name))
			replaysFaithfully(t, dir)
		})
	}
}

func TestRecordNamesWhatCannotBeReplayed(t *testing.T) {
	dir, recorded := recordProgram(t, nil, program(t, "unreplayable"))
	for _, output := range []string{recorded.stderr, traceTriage(t, "show", dir).stdout, traceTriage(t, "replay", "--json", dir).stdout} {
		if !strings.Contains(output, "host callback") || !strings.Contains(output, "textures") {
			t.Errorf("the callback or the texture is not named in:\n%s", output)
		}
	}
}

func TestRecordGivesEachRankATrace(t *testing.T) {
	// The lock keeps the ranks from using the GPU at once.
	lock := filepath.Join(folder(t), "lock")
	dir, _ := recordProgram(t, nil, "env", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		needs(t, "mpirun"), "-n", "2", needs(t, "flock"), lock, program(t, "launch_loop"), "3")
	ranks := []string{listTrace(t, filepath.Join(dir, "process-1")).Header.Rank, listTrace(t, filepath.Join(dir, "process-2")).Header.Rank}
	if slices.Sort(ranks); !slices.Equal(ranks, []string{"0", "1"}) {
		t.Errorf("the ranks are %q", ranks)
	}
}

func TestRecordTimesAndSites(t *testing.T) {
	dir, _ := recordProgram(t, []string{"--times"}, program(t, "graph_forms"))
	for _, op := range listTrace(t, dir).Ops {
		if op.Kind == trace.Launch && (op.Time.End <= op.Time.Start || op.Site == 0) {
			t.Errorf("launch %d has the time %v and the site %d", op.ID, op.Time, op.Site)
		}
	}
}

// BenchmarkRecordLaunch reports the host's time for a launch, and what recording adds to it.
func BenchmarkRecordLaunch(b *testing.B) {
	microseconds := func(r result) float64 {
		value, err := strconv.ParseFloat(strings.TrimSpace(r.stdout), 64)
		if err != nil {
			b.Fatalf("%v from %v", err, r)
		}
		return value
	}
	var plain, recorded float64
	for b.Loop() {
		plain += microseconds(execute(b, program(b, "launch_loop")))
		_, run := recordProgram(b, nil, program(b, "launch_loop"))
		recorded += microseconds(run)
	}
	b.ReportMetric(plain/float64(b.N), "plain-µs/launch")
	b.ReportMetric((recorded-plain)/float64(b.N), "added-µs/launch")
}
