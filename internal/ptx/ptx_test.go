package ptx

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = `
.version 8.0
.target sm_90
.address_size 64
// .entry in_a_comment() {
.file 1 "http://a//b.cu"
.visible .entry other(.param .u64 p)
{
	{ // callseq }
	}
	ret;
}
.entry plain()
{
	ret;
}
.visible .entry bounded( // -- Begin (function)
	.param .u64 .ptr .global .align 1 p,
	.param .u32 n
)
.maxntid 128, 1, 1
{
	.reg .b32 %r<2>;
	ld.param.u32 %r1, [n];
	ret;
}
`

func TestGuardKeepsOnlyTheNamedKernels(t *testing.T) {
	guarded, err := Guard(module, []string{"plain", "bounded"})
	if err != nil {
		t.Fatal(err)
	}
	if got := Kernels(guarded); !slices.Equal(got, []string{"plain", "bounded"}) {
		t.Errorf("kernels are %v", got)
	}
	for text, want := range map[string]int{guardCode: 2, ".maxntid 128": 1, "http://a//b.cu": 1, "n,\n.param .align 8": 1, "(\n.param .align 8": 1} {
		if got := strings.Count(guarded, text); got != want {
			t.Errorf("%.30q occurs %d times, want %d", text, got, want)
		}
	}
}

func TestGuardKeepsKernelsThatDebugInfoNames(t *testing.T) {
	guarded, err := Guard(module+".section .debug_info { }", []string{"plain"})
	if got := Kernels(guarded); err != nil || len(got) != 3 {
		t.Errorf("kernels are %v, %v", got, err)
	}
}

func TestGuardNeedsTheKernel(t *testing.T) {
	if _, err := Guard(module, []string{"in_a_comment"}); !errors.Is(err, ErrNone) {
		t.Errorf("got %v", err)
	}
}

func TestNewerPTXThanTheGPUIsNone(t *testing.T) {
	fatbin, err := os.ReadFile("../cubin/testdata/sample.size.fatbin")
	if err != nil {
		t.Fatal(err)
	}
	for architecture, want := range map[string]error{"sm_80": ErrNone, "sm_90": nil, "sm_120": nil} {
		if text, err := In(fatbin, architecture); !errors.Is(err, want) || (len(Kernels(text)) == 2) != (want == nil) {
			t.Errorf("%s: got %v, %v", architecture, Kernels(text), err)
		}
	}
}

func TestGuardedCodeAssembles(t *testing.T) {
	ptxas, err := exec.LookPath("ptxas")
	if err != nil {
		t.Skip("ptxas is not on PATH")
	}
	guarded, err := Guard(module, []string{"plain", "bounded"})
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "guarded.ptx")
	if err := os.WriteFile(file, []byte(guarded), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command(ptxas, "-arch=sm_90", file, "-o", file+".cubin").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}
