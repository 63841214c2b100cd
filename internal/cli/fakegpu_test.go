package cli

import (
	"os"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"trace-triage/internal/fakegpu"
	"trace-triage/internal/toolkit"
)

const remap, gather = "_Z5remapPil", "_Z6gatherPiPKiS1_"

var exampleKernels = []fakegpu.Kernel{
	{Name: remap, File: "example.cu", Run: func(t *fakegpu.Thread) {
		t.Store(4, t.Arg(0), t.Global(), t.Load(4, t.Arg(0), t.Global())+int32(t.Arg(1)))
	}},
	{Name: gather, File: "example.cu", Run: func(t *fakegpu.Thread) {
		t.Store(9, t.Arg(0), t.Global(), t.Load(9, t.Arg(1), int(t.Load(9, t.Arg(2), t.Global()))))
	}},
}

// testKey is where a script finds the test that runs it.
type testKey struct{}

// useFakeGPU is the script command "fakegpu". It installs a simulated GPU, and
// saves two traces: in bad.trace remap leaves an index past the end for gather,
// and in good.trace it does not. both.cubin defines their kernels.
func useFakeGPU(ts *testscript.TestScript, _ bool, _ []string) {
	helpers := ts.MkAbs(".helpers")
	ts.Check(os.Mkdir(helpers, 0o777))
	ts.Check(fakegpu.Link(helpers))
	ts.Setenv(toolkit.HelpersVariable, helpers)
	ts.Setenv("PATH", helpers+string(os.PathListSeparator)+ts.Getenv("PATH"))

	const blocks, threads, n = 8, 4, 32
	for name, shift := range map[string]int{"bad.trace": 5, "good.trace": 4} {
		p := fakegpu.NewProgram(ts.Value(testKey{}).(*testing.T))
		index, table, out := p.Alloc(n), p.Alloc(n), p.Alloc(n)
		indices := slices.Repeat([]int32{1}, n)
		indices[21] = n - 5
		p.Upload(index, indices)
		p.Upload(table, indices)
		p.Launch(remap, blocks, threads, index, shift)
		for range 10 {
			p.Launch(remap, blocks, threads, table, 1)
		}
		p.Launch(gather, blocks, threads, out, table, index)
		ts.Check(p.Trace().Save(ts.MkAbs(name)))
	}
	ts.Check(os.WriteFile(ts.MkAbs("both.cubin"), fakegpu.Cubin([]string{remap, gather}, nil), 0o600))
}
