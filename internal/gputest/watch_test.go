//go:build gpu

package gputest

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// watched runs a program under watch, and returns the result with the reports in the place of the output.
func watched(t testing.TB, flags []string, program ...string) result {
	t.Helper()
	r := traceTriage(t, slices.Concat([]string{"watch"}, flags, []string{"--"}, program)...)
	r.stdout = strings.ReplaceAll(r.stderr, "trace-triage|", "")
	return r
}

func TestWatchNamesTheLaunch(t *testing.T) {
	t.Run("late_free", func(t *testing.T) {
		watched(t, nil, python(t, "late_free.py", "torch")...).exits(t, 1).says(t, "use-after-free in kernel vectorized_gather_kernel",
			"launched at late_free.py:10", "tensor made at late_free.py:8", "freed at late_free.py:17", "driver at late_free.py:18")
	})
	t.Run("hf_tokens", func(t *testing.T) {
		watched(t, nil, python(t, "hf_tokens.py", "transformers")...).exits(t, 1).says(t, "assert in kernel", "launched at hf_tokens.py:13")
	})
	t.Run("conv_last_row", func(t *testing.T) {
		arch, _ := architecture()
		built := filepath.Join(folder(t), "conv_last_row")
		build(t, "nvcc", "-std=c++17", "-g", "-lineinfo", "-arch="+arch, source(t, "conv_last_row.cu"), "-o", built)
		watched(t, nil, built).exits(t, execute(t, built).status).says(t, fmt.Sprintf("invalid-address in kernel blur at conv_last_row.cu:%d",
			bugLine(t, "conv_last_row.cu")), "launched at conv_last_row.cu:21")
	})
}

// Whether or not the wait misses the fault, it is named and the status is a failure.
func TestWatchNamesAFaultInAKernelsLastStore(t *testing.T) {
	for _, then := range []string{"exit", "reset", "linger"} {
		watched(t, nil, program(t, "last_store"), then).exits(t, 1).
			says(t, fmt.Sprintf("invalid-address in kernel store at last_store.cu:%d", bugLine(t, "last_store.cu")), "argument 1 0x0")
	}
}

// The programs come by every way to the driver: the runtime, libraries, Triton's launcher and CuPy.
func TestWatchIsSilentOnCorrectPrograms(t *testing.T) {
	for script, module := range map[string]string{"libraries.py": "triton", "cupy_ok.py": "cupy", "resnet_ok.py": "torchvision"} {
		t.Run(script, func(t *testing.T) {
			if r := watched(t, nil, python(t, script, module)...).exits(t, 0); strings.Contains(r.stderr, "trace-triage") {
				t.Error(r)
			}
		})
	}
}

func TestWatchReportsAStallAndTheProgramGoesOn(t *testing.T) {
	watched(t, []string{"--timeout", "1s"}, program(t, "slow_kernel"), "gpu", "2").exits(t, 0).
		says(t, ": no progress", "is running await_flag", "A thread has been in cuCtxSynchronize")
	watched(t, []string{"--timeout", "1s"}, program(t, "slow_kernel"), "host", "2").exits(t, 0).says(t, "no kernel is running")
	watched(t, []string{"--timeout", "1s", "--dump"}, program(t, "slow_kernel"), "gpu").exits(t, 1).
		says(t, fmt.Sprintf("slow_kernel.cu:%d: kernel await_flag is still running", bugLine(t, "slow_kernel.cu")), "has ended this")
}

// twoRanks may be given "ok". Otherwise rank 1 faults, after the last collective.
func twoRanks(t *testing.T, args ...string) []string {
	script := python(t, "nccl_index.py", "torch")
	launcher := strings.Fields("-m torch.distributed.run --nnodes 1 --master-addr 127.0.0.1 --nproc-per-node 2")
	return slices.Concat(script[:1], launcher, script[1:], args)
}

func TestRanksReplayAlone(t *testing.T) {
	dir := filepath.Join(folder(t), "ranks")
	traceTriage(t, append([]string{"record", "-o", dir, "--"}, twoRanks(t, "ok")...)...).exits(t, 0)
	for _, process := range []string{"process-1", "process-2"} {
		traceTriage(t, "show", "--all", filepath.Join(dir, process)).exits(t, 0).prints(t, "delivered by all-gather")
		traceTriage(t, "replay", filepath.Join(dir, process)).exits(t, 0)
	}
}

func TestRanksFaultIsTracedToItsCollective(t *testing.T) {
	traceTriage(t, append([]string{"minimize", "--"}, twoRanks(t)...)...).exits(t, 0).
		says(t, "the work of rank 1", "1000 at [99]", "the all-gather at nccl_index.py:16 brought it from rank 0")
	traceTriage(t, append([]string{"run", "--tool", "native", "--"}, twoRanks(t)...)...).exits(t, 1).says(t, "from rank 1")
}

// The driver loses that assert's error, and nothing but one read-back follows it.
func TestWatchLeavesAFailedRankFailed(t *testing.T) {
	watched(t, nil, twoRanks(t)...).exits(t, 1).
		says(t, "rank 1: assert in kernel", "launched at nccl_index.py:20; last collective 16 (all-gather)")
}

func TestWatchTakesNoMoreRoomForMoreLaunches(t *testing.T) {
	var shared []string
	for _, launches := range []string{"6000", "60000"} {
		out := folder(t)
		r := traceTriage(t, slices.Concat([]string{"watch", "-o", out, "--"}, python(t, "graph_loop.py", "torch"), []string{launches})...)
		_, size, _ := strings.Cut(r.exits(t, 0).stdout, ", ")
		if files, _ := os.ReadDir(out); len(files) > 0 {
			t.Errorf("it wrote %v", files)
		}
		shared = append(shared, size)
	}
	if t.Log(shared); shared[0] != shared[1] {
		t.Error("the ring grew")
	}
}

func TestALateNaNFromATrigger(t *testing.T) {
	dir := filepath.Join(folder(t), "trace")
	record := append([]string{binary, "record", "-o", dir, "--start-on", "^step 19990", "--"}, python(t, "late_nan.py", "torch")...)
	command{argv: record, limit: 4 * time.Minute}.run(t).exits(t, 1)
	var size int64
	err := filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if info, unread := entry.Info(); unread == nil {
			size += info.Size()
		}
		return err
	})
	if t.Logf("the trace has %d MB", size/1e6); err != nil || size > 100e6 {
		t.Errorf("the trace is too big (%v)", err)
	}
	traceTriage(t, "minimize", dir).exits(t, 0).says(t, fmt.Sprintf("late_nan.py:%d: the gradient of sqrt", bugLine(t, "late_nan.py")))
}

// BenchmarkWatch runs each program with and without watch, in turn, and compares the least times that they print.
func BenchmarkWatch(b *testing.B) {
	for name, argv := range map[string][]string{
		"launch_bound": python(b, "launch_bound.py", "torch"), "graph_loop": append(python(b, "graph_loop.py", "torch"), "20000"),
	} {
		b.Run(name, func(b *testing.B) {
			least := [2]float64{math.Inf(1), math.Inf(1)}
			for b.Loop() {
				for i, prefix := range [][]string{nil, {binary, "watch", "--"}} {
					var milliseconds float64
					r := execute(b, append(prefix, argv...)...).exits(b, 0)
					if _, err := fmt.Sscan(r.stdout, &milliseconds); err != nil {
						b.Fatal(r)
					}
					b.Log(r.stdout)
					least[i] = min(least[i], milliseconds)
				}
			}
			b.ReportMetric(100*(least[1]/least[0]-1), "%slower")
		})
	}
}
