//go:build gpu

package gputest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type runAnswer struct {
	diagnosis
	Runs []struct {
		Tool, Variant, Ended string
		Cores                []string
	}
	Rates []struct{ Runs, Failures int }
	Sweep []struct{ Failed bool }
}

func runJSON(t *testing.T, status int, args ...string) runAnswer {
	t.Helper()
	return decode[runAnswer](t, traceTriage(t, append([]string{"run", "--json"}, args...)...).exits(t, status))
}

func expectCause(t *testing.T, got diagnosis, want finding) {
	t.Helper()
	if got.Cause.site() != want {
		t.Errorf("the cause is %+v, want %+v", got.Cause, want)
	}
}

func TestRunNamesTheBug(t *testing.T) {
	for _, c := range []struct {
		command, kind, kernel string
		line                  int // where the fault shows, if not at the BUG line
	}{
		{"poisoned_index", "invalid-address", "gather", 21},
		{"late_memcpy", "invalid-address", "scale", 0},
		{"conv_last_row", "invalid-address", "blur", 0},
		{"shared_race", "race", "block_sum", 0},
		{"uninit_nan 1", "uninitialized", "apply", 0},
	} {
		argv := strings.Fields(c.command)
		t.Run(argv[0], func(t *testing.T) {
			want := finding{c.kind, c.kernel, argv[0] + ".cu", c.line}
			if want.Line == 0 {
				want.Line = bugLine(t, want.File)
			}
			answer := runJSON(t, 1, append([]string{"--", program(t, argv[0])}, argv[1:]...)...)
			expectCause(t, answer.diagnosis, want)
		})
	}
}

func TestRunTritonBehindThePool(t *testing.T) {
	answer := runJSON(t, 1, append([]string{"--"}, python(t, "triton_mask.py", "torch", "triton")...)...)
	expectCause(t, answer.diagnosis, finding{"invalid-address", "double", "triton_mask.py", bugLine(t, "triton_mask.py")})
}

func TestRunTorchAssert(t *testing.T) {
	answer := runJSON(t, 1, append([]string{"--"}, python(t, "torch_embedding.py", "torch")...)...)
	if answer.Cause.Kind != "assert" || answer.Cause.Line == 0 {
		t.Errorf("the cause is %+v, want an assert and its line", answer.Cause)
	}
}

func TestRunClean(t *testing.T) {
	// The program passes only if every run is given its argument on standard input.
	argv := []string{binary, "run", "--json", "--", "sh", "-c", `read -r kind && exec "$0" "$kind"`, program(t, "small_faults")}
	answer := decode[runAnswer](t, command{argv: argv, stdin: "clean\n"}.run(t).exits(t, 0))
	if answer.Verdict != "clean" || len(answer.Runs) != 5 {
		t.Errorf("got %+v, want five clean runs", answer)
	}
}

func TestRunUseAfterFreeAsync(t *testing.T) {
	if answer := runJSON(t, 1, "--", program(t, "free_async")); answer.Cause.Kind != "use-after-free" {
		t.Errorf("the cause is %+v, want a use after free", answer.Cause)
	}
	runJSON(t, 0, "--tool", "memcheck", "--", program(t, "default_stream_pool"))
}

func TestRunNamesTheToolsThatLackDynamicParallelism(t *testing.T) {
	answer := runJSON(t, 0, "--", program(t, "child_launch"))
	if len(answer.Runs) != 5 || len(answer.NextSteps) != 0 || !strings.Contains(fmt.Sprint(answer.Caveats), "Dynamic Parallelism") {
		t.Errorf("got %+v, want five runs, the gap among the caveats, and no advice", answer)
	}
}

func TestRunQuotesAnImportError(t *testing.T) {
	answer := traceTriage(t, append([]string{"run", "--"}, python(t, "missing_import.py")...)...).exits(t, 3)
	answer.prints(t, "died on the host: ModuleNotFoundError", "missing_import.py:2", "before any CUDA call")
	if strings.Contains(answer.stdout, "Next:") {
		t.Errorf("want no advice from %v", answer)
	}
}

func TestRunPointsToDiff(t *testing.T) {
	traceTriage(t, "run", "--", program(t, "stream_race")).exits(t, 3).prints(t, "trace-triage diff -- ")
}

func TestRunPoisonFailsEveryTime(t *testing.T) {
	answer := runJSON(t, 1, "--poison", "--repeat", "10", "--", program(t, "uninit_nan"))
	if len(answer.Rates) != 1 || answer.Rates[0].Runs != 10 || answer.Rates[0].Failures != 10 {
		t.Errorf("got the rates %+v, want 10 failures in 10 runs", answer.Rates)
	}
}

func TestRunSweep(t *testing.T) {
	answer := runJSON(t, 3, "--tool", "native", "--param", "N=16,17", "--", program(t, "matmul_tail"), "16", "{N}", "16")
	if len(answer.Sweep) != 2 || answer.Sweep[0].Failed || !answer.Sweep[1].Failed {
		t.Errorf("got %+v, want only N=17 to fail", answer.Sweep)
	}
}

func TestRunCoreDump(t *testing.T) {
	want := finding{"invalid-address", "blur", "conv_last_row.cu", 9}
	answer := runJSON(t, 1, "--tool", "coredump", "-o", folder(t), "--", program(t, "conv_last_row"))
	expectCause(t, answer.diagnosis, want)
	if len(answer.Runs) != 1 || len(answer.Runs[0].Cores) != 1 {
		t.Fatalf("got %+v, want one run with one core dump", answer.Runs)
	}
	expectCause(t, decode[diagnosis](t, traceTriage(t, "--json", answer.Runs[0].Cores[0]).exits(t, 1)), want)
}

// Its dump has no thread, and cuda-gdb may crash after it has printed the line.
func TestRunCoreDumpOfAKernelsLastStore(t *testing.T) {
	answer := runJSON(t, 1, "--tool", "coredump", "-o", folder(t), "--", program(t, "last_store"), "linger")
	expectCause(t, answer.diagnosis, finding{"invalid-address", "store", "last_store.cu", bugLine(t, "last_store.cu")})
}

func TestRunDebugger(t *testing.T) {
	answer := runJSON(t, 1, "--tool", "gdb", "--", program(t, "small_faults"), "null")
	expectCause(t, answer.diagnosis, finding{"invalid-address", "touch", "small_faults.cu", 6})
}

func TestRunTimeout(t *testing.T) {
	answer := runJSON(t, 1, "--timeout", "2", "--", program(t, "slow_kernel"), "gpu", "8")
	expectCause(t, answer.diagnosis, finding{"hang", "await_flag", "slow_kernel.cu", bugLine(t, "slow_kernel.cu")})
	traceTriage(t, "run", "--timeout", "2", "--", program(t, "slow_kernel"), "host", "8").exits(t, 1).prints(t, "the GPU was idle")
}

func TestRunMPI(t *testing.T) {
	dir := folder(t)
	evidence := filepath.Join(dir, "evidence")
	// The lock keeps the ranks off the GPU together, and the true keeps mpirun from ending the job early.
	argv := []string{binary, "run", "-o", evidence, "--", needs(t, "mpirun"), "-n", "2",
		"sh", "-c", `flock "$@"; true`, "sh", filepath.Join(dir, "lock"), program(t, "late_memcpy")}
	env := []string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_rmaps_base_oversubscribe=1"}
	command{argv: argv, env: env}.run(t).exits(t, 1).prints(t, "late_memcpy.cu:12")
	for _, name := range []string{"02-memcheck.rank-0.log", "02-memcheck.rank-1.log"} {
		if log, err := os.ReadFile(filepath.Join(evidence, name)); strings.Count(string(log), "Invalid __global__ write") != 1 {
			t.Errorf("%s should hold one report: %v\n%s", name, err, log)
		}
	}
}

func TestDoctor(t *testing.T) {
	traceTriage(t, "doctor").exits(t, 0)
}
