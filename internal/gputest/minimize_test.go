//go:build gpu

package gputest

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A minimized is the JSON answer of minimize.
type minimized struct {
	Cause         finding
	Oracle        string
	Output        string
	Reproducer    string
	Trials        int
	Seconds       float64
	Before, After struct {
		Launches, Blocks int
		InputBytes       int `json:"input_bytes"`
	}
	Launches []struct {
		Kernel string
		Blocks [][3]int
	}
	Inputs []element
	Chain  []struct {
		Kernel string
		Bad    element `json:"bad_value"`
	}
	Caveats []string
}

type element struct {
	Index int
	Value string
}

func minimizeProgram(t *testing.T, argv ...string) minimized {
	t.Helper()
	args := append([]string{"minimize", "--json", "-o", filepath.Join(folder(t), "out"), "--"}, argv...)
	m := decode[minimized](t, traceTriage(t, args...).exits(t, 0))
	t.Logf("%d trials with %s: from %+v to %+v", m.Trials, m.Oracle, m.Before, m.After)
	return m
}

func (m minimized) keeps(t *testing.T, kind string, kernels ...string) {
	t.Helper()
	var kept []string
	for _, launch := range m.Launches {
		kept = append(kept, launch.Kernel)
	}
	if m.Cause.Kind != kind || !slices.Equal(kept, kernels) {
		t.Errorf("want %s in %v, got %+v", kind, kernels, m)
	}
}

func (m minimized) notes(t *testing.T, text string) {
	t.Helper()
	if !strings.Contains(strings.Join(m.Caveats, "\n"), text) {
		t.Errorf("want %q among %q", text, m.Caveats)
	}
}

// replays checks that the result fails in the same way by itself.
func (m minimized) replays(t *testing.T) {
	t.Helper()
	if got := decode[diagnosis](t, traceTriage(t, "replay", "--json", m.Output).exits(t, 1)).Cause; got != m.Cause {
		t.Errorf("replay shows %+v, want %+v", got, m.Cause)
	}
}

// A fix is a change to a program's BUG line.
type fix struct{ bug, cure string }

// module builds the program's kernels with the fix.
func (f fix) module(t *testing.T, name string) string {
	t.Helper()
	original := source(t, name+".cu")
	text, err := os.ReadFile(original)
	if err != nil || !strings.Contains(string(text), f.bug) {
		t.Fatalf("no %q in %s: %v", f.bug, original, err)
	}
	fixed := filepath.Join(folder(t), name+".cu")
	if err := os.WriteFile(fixed, []byte(strings.ReplaceAll(string(text), f.bug, f.cure)), 0o666); err != nil {
		t.Fatal(err)
	}
	arch, err := architecture()
	if err != nil {
		t.Fatal(err)
	}
	build(t, "nvcc", "-std=c++17", "-arch="+arch, "-lineinfo", "-I", filepath.Dir(original), "-fatbin", fixed, "-o", fixed+".fatbin")
	return fixed + ".fatbin"
}

var minima = []struct {
	argv    []string
	kind    string
	kernels []string
	blocks  int
	fix     fix
	check   func(*testing.T, minimized)
}{
	{[]string{"poisoned_index"}, "invalid-address", []string{"remap", "gather"}, 2, fix{"j > n ?", "j >= n ?"},
		func(t *testing.T, m minimized) {
			if m.Before.Launches != 1002 || m.Cause.Line != 21 || !slices.Equal(m.Inputs, []element{{777777, "1048571"}}) {
				t.Errorf("got %+v", m)
			}
			if len(m.Chain) != 1 || m.Chain[0].Kernel != "remap" || m.Chain[0].Bad != (element{777777, "1048576"}) {
				t.Errorf("the chain is %+v", m.Chain)
			}
		}},
	{[]string{"late_memcpy"}, "invalid-address", []string{"scale"}, 1, fix{"i <= n", "i < n"}, func(t *testing.T, m minimized) {
		if !slices.Equal(m.Launches[0].Blocks, [][3]int{{390, 0, 0}}) {
			t.Errorf("got %+v", m.Launches)
		}
	}},
	{[]string{"conv_last_row"}, "invalid-address", []string{"blur"}, 1, fix{"= x < width ?", "= x < width && y < height ?"},
		func(t *testing.T, m minimized) {
			if blocks := m.Launches[0].Blocks; len(blocks) != 1 || blocks[0][1] != 312 {
				t.Errorf("got %+v", m.Launches)
			}
		}},
	{[]string{"nested_pointers"}, "invalid-address", []string{"bank_sites"}, 16,
		fix{"bank.sites[atomicAdd(bank.next, 1)]", "bank.sites[min(atomicAdd(bank.next, 1), bank.capacity - 1)]"},
		func(t *testing.T, m minimized) { m.notes(t, "nearly all") }},
	{[]string{"shared_race"}, "race", []string{"block_sum"}, 1,
		fix{"if (t < stride) part[t] += part[t + stride];", "{ if (t < stride) part[t] += part[t + stride]; __syncthreads(); }"}, nil},
	{[]string{"uninit_nan", "2"}, "uninitialized", []string{"factor", "apply"}, 2, fix{" + 0 * work[i + 4]", ""}, nil},
	{[]string{"nan_pipeline"}, "nan", []string{"variance", "add_spread"}, 2, fix{"sqrtf(var[i])", "sqrtf(fmaxf(var[i], 0))"},
		func(t *testing.T, m minimized) {
			if !slices.Equal(m.Inputs, []element{{40000, "3"}, {40000, "8.999"}}) {
				t.Errorf("the inputs are %+v", m.Inputs)
			}
		}},
	{[]string{"zero_traps", "clamp"}, "invalid-address", []string{"clamp", "lookup"}, 2, fix{"min(index[i], n)", "min(index[i], n - 1)"}, nil},
	{[]string{"zero_traps", "one-based"}, "invalid-address", []string{"rank_of", "prize"}, 2,
		fix{"= score[i] % 1000", "= 1 + score[i] % 1000"}, nil},
	{[]string{"zero_traps", "divide"}, "nan", []string{"row_weight", "normalise"}, 2, fix{"= score[i] % 1000", "= 1 + score[i] % 1000"}, nil},
	{[]string{"graph_overrun"}, "invalid-address", []string{"shift_left"}, 1, fix{"if (i < n) y[i]", "if (i + 1 < n) y[i]"}, nil},
}

func TestMinimizeReachesTheMinimum(t *testing.T) {
	for _, c := range minima {
		t.Run(strings.Join(c.argv, "-"), func(t *testing.T) {
			t.Parallel()
			m := minimizeProgram(t, append([]string{program(t, c.argv[0])}, c.argv[1:]...)...)
			if m.keeps(t, c.kind, c.kernels...); m.After.Blocks != c.blocks {
				t.Errorf("%d blocks remain, want %d", m.After.Blocks, c.blocks)
			}
			if c.check != nil {
				c.check(t, m)
			}
			t.Run("replay", m.replays)
			t.Run("fixed", func(t *testing.T) {
				traceTriage(t, "replay", "--module", c.fix.module(t, c.argv[0]), m.Output).exits(t, 0)
			})
			t.Run("standalone", m.failsStandalone)
		})
	}
}

// failsStandalone checks that make check in the result shows the same fault.
func (m minimized) failsStandalone(t *testing.T) {
	if m.Reproducer != "fails-alike" {
		t.Errorf("minimize found that its reproducer %s: %q", m.Reproducer, m.Caveats)
	}
	build(t, "make", "-C", m.Output)
	check := execute(t, "make", "-C", m.Output, "check")
	if check.status == 0 {
		t.Fatalf("want a failure from %v", check)
	}
	if m.Cause.Kind == "nan" {
		check.prints(t, "NaN")
		return
	}
	triage := command{argv: []string{binary, "--json"}, stdin: check.stdout + check.stderr}.run(t)
	if got := decode[diagnosis](t, triage).Cause.site(); got != m.Cause.site() {
		t.Errorf("got %+v, want %+v from %v", got, m.Cause, check)
	}
}

func TestMinimizeSmallFaults(t *testing.T) {
	for fault, want := range map[string][2]string{
		"use-after-free": {"use-after-free", "touch"},
		"assert":         {"assert", "lookup"},
		"null":           {"invalid-address", "touch"},
	} {
		t.Run(fault, func(t *testing.T) {
			m := minimizeProgram(t, program(t, "small_faults"), fault)
			if m.keeps(t, want[0], want[1]); m.Reproducer != "fails-alike" {
				t.Errorf("the reproducer %s: %q", m.Reproducer, m.Caveats)
			}
			m.replays(t)
		})
	}
}

// Under memcheck, which comes first, some GPUs stop at this fault as an illegal instruction.
func TestMinimizeABarrierUnderSynccheck(t *testing.T) {
	m := decode[minimized](t, traceTriage(t, "minimize", "--json", "--tool", "synccheck", "-o", filepath.Join(folder(t), "out"),
		"--", program(t, "small_faults"), "warp-mask").exits(t, 0))
	m.keeps(t, "barrier", "half_mask")
	m.replays(t)
}

func TestMinimizeFindsNothingInACleanProgram(t *testing.T) {
	traceTriage(t, "minimize", "--", program(t, "small_faults"), "clean").exits(t, 3)
}

func TestMinimizeStreamRace(t *testing.T) {
	m := minimizeProgram(t, program(t, "stream_race"))
	if m.Cause.Kind != "schedule" || m.After.Launches > 3 {
		t.Errorf("got %+v", m)
	}
}

func TestMinimizeTorchAssert(t *testing.T) {
	m := minimizeProgram(t, python(t, "torch_embedding.py", "torch")...)
	if m.Cause.Kind != "assert" || m.After.Launches != 1 || m.After.Blocks != 1 || len(m.Inputs) != 1 || m.Inputs[0].Value != "1000" {
		t.Errorf("got %+v", m)
	}
	m.replays(t)
}

func TestMinimizeTurnsTheCachingAllocatorOff(t *testing.T) {
	m := minimizeProgram(t, python(t, "triton_mask.py", "torch", "triton")...)
	m.keeps(t, "invalid-address", "double")
	m.notes(t, "caching allocator hides")
	m.keepsOnlyBlock(t, 31)
}

func TestMinimizeSnapshotsABigProgram(t *testing.T) {
	m := minimizeProgram(t, python(t, "heavy_embedding.py", "torch")...)
	var size int64
	err := filepath.Walk(m.Output, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	})
	t.Logf("the result has %d bytes", size)
	if err != nil || m.Cause.Kind != "assert" || m.After.Launches != 1 || size >= 50e6 {
		t.Errorf("got %+v: %v", m, err)
	}
	m.notes(t, "culprit may be earlier")
}

func TestMinimizeSnapshotsAFaultThatDoesNotCrash(t *testing.T) {
	args := []string{"minimize", "--json", "--max-size", "1MB", "--", program(t, "poisoned_index"), "20"}
	m := decode[minimized](t, traceTriage(t, args...).exits(t, 0))
	m.keeps(t, "invalid-address", "gather")
	m.notes(t, "culprit may be earlier")
}
