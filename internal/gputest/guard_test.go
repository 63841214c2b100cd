//go:build gpu

package gputest

import (
	"path/filepath"
	"slices"
	"testing"

	"trace-triage/replay/trace"
)

func (m minimized) keepsOnlyBlock(t *testing.T, x int) {
	t.Helper()
	if len(m.Launches) != 1 || !slices.Equal(m.Launches[0].Blocks, [][3]int{{x, 0, 0}}) {
		t.Errorf("want block %d alone, got %+v", x, m)
	}
}

func TestGuardIsolatesABlockOfTheCodeThatRan(t *testing.T) {
	for _, name := range []string{"other_ptx", "kernel_table"} {
		t.Run(name, func(t *testing.T) {
			if arch, _ := architecture(); name == "other_ptx" && arch != "sm_90" {
				t.Skip("its bug is only in the code for sm_90")
			}
			m := minimizeProgram(t, program(t, name))
			m.keeps(t, "invalid-address", "fill")
			m.keepsOnlyBlock(t, 3)
			if want := bugLine(t, name+".cu"); m.Cause.Line != want {
				t.Errorf("the fault is at line %d, want %d", m.Cause.Line, want)
			}
			t.Run("standalone", m.failsStandalone)
		})
	}
}

// Only block 3 of kernel_table faults.
func TestGuardInARebuiltModule(t *testing.T) {
	arch, err := architecture()
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(folder(t), "trace")
	traceTriage(t, "record", "-o", dir, "--", program(t, "kernel_table"))
	for name, flags := range map[string][]string{"cubin": {"-cubin", "-lineinfo"}, "debug": {"-cubin", "-G"}, "ptx": {"-ptx"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			module := filepath.Join(folder(t), name)
			build(t, "nvcc", append(flags, "-arch="+arch, source(t, "kernel_table.cu"), "-o", module)...)
			traceTriage(t, "replay", "--block", "3", "--module", module, dir).exits(t, 1)
			traceTriage(t, "replay", "--block", "2", "--module", module, dir).exits(t, 0)
		})
	}
}

// Every launch runs through a guard, with its whole grid as two spans of chosen blocks.
func TestGuardLeavesTheResultsOfLibrariesAlone(t *testing.T) {
	dir, _ := recordProgram(t, nil, python(t, "libraries.py", "torch")...)
	recorded, err := trace.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, op := range recorded.Ops {
		if launch := op.Launch; launch != nil && !launch.Cooperative {
			count := launch.Grid.Count()
			halves := []trace.BlockSpan{{Count: count / 2}, {First: count / 2, Count: count - count/2}}
			launch.Blocks = slices.DeleteFunc(halves, func(span trace.BlockSpan) bool { return span.Count == 0 })
		}
	}
	if err := recorded.Save(dir); err != nil {
		t.Fatal(err)
	}
	replaysFaithfully(t, dir)
}
