package cubin_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"trace-triage/internal/gpu/gpucode/cubin"
	"trace-triage/internal/gpu/gpucode/ptx"
	"trace-triage/replay/trace"
)

// tool runs a program of the CUDA toolkit, or skips the test.
func tool(t *testing.T, name string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("%s is not on PATH", name)
	}
	var complaints strings.Builder
	command := exec.Command(name, args...)
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, &complaints)
	}
	return string(output)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func written(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// assemble runs ptxas, and links what the flag -c leaves relocatable, as nvcc -rdc does.
func assemble(t *testing.T, text, architecture, flag string, more ...string) []byte {
	t.Helper()
	source := written(t, "module.ptx", []byte(text))
	tool(t, "ptxas", append(more, "-arch="+architecture, flag, source, "-o", source+".cubin")...)
	if flag != "-c" {
		return read(t, source+".cubin")
	}
	tool(t, "nvlink", "-arch="+architecture, source+".cubin", "-o", source+".linked")
	return read(t, source+".linked")
}

// paramBytes is the size of the parameters of each kernel in kernels.ptx that can be guarded.
var paramBytes = map[string]int{"empty": 0, "store": 9, "calls": 8, "full": 4216, "large": 32624}

func TestGuardOnEveryArchitecture(t *testing.T) {
	_, choices, _ := strings.Cut(tool(t, "ptxas", "--help"), "\n--gpu-name")
	choices, _, _ = strings.Cut(choices, "\n--")
	offered := regexp.MustCompile(`sm_(?:[7-9]|1\d)\d[af]?\b`).FindAllString(choices, -1)
	if !slices.Contains(offered, "sm_90") {
		t.Fatalf("ptxas offers only %v", offered)
	}
	for _, architecture := range slices.Compact(slices.Sorted(slices.Values(offered))) {
		flags := []string{"-lineinfo"}
		if slices.Contains([]string{"sm_75", "sm_90", "sm_120"}, architecture) {
			flags = append(flags, "-g", "-c")
		}
		for _, flag := range flags {
			t.Run(architecture+flag, func(t *testing.T) {
				t.Parallel()
				checkGuard(t, architecture, flag)
			})
		}
	}
}

func checkGuard(t *testing.T, architecture, flag string) {
	text, kernels := string(read(t, "testdata/kernels.ptx")), []string{"empty", "store", "calls", "full", "large"}
	original := assemble(t, text, architecture, flag)
	if target, err := cubin.TargetOf(original); err != nil || target.String() != strings.TrimSuffix(architecture, "f") {
		t.Errorf("the target is %v, %v", target, err)
	}
	wantRefusal(t, original, "too_full", "no room")
	wantRefusal(t, original, "too_large", "no room")

	guardedText, err := ptx.Guard(text, kernels)
	if err != nil {
		t.Fatal(err)
	}
	guarded := guard(t, original, kernels...)
	patched, declared := cubin.LayoutOf(t, guarded), cubin.LayoutOf(t, assemble(t, guardedText, architecture, flag))
	before, after := disassemble(t, original), disassemble(t, guarded)
	for _, kernel := range kernels {
		if got, want := patched.Declaration(kernel), declared.Declaration(kernel); !slices.Equal(got, want) {
			t.Errorf("%s is declared as\n%q, and by ptxas as\n%q", kernel, got, want)
		}
		if counts := patched.Registers(kernel); len(counts) == 0 || slices.Min(counts) < 6 || slices.Min(counts) != slices.Max(counts) {
			t.Errorf("%s has %v registers", kernel, counts)
		}
		old, code := before[kernel], after[kernel]
		if !slices.Equal(old[1:], code[1:len(old)]) {
			t.Errorf("%s changed from\n%q to\n%q", kernel, old, code)
		}
		if exit := 16 * slices.Index(code[len(old):], "@!P0 EXIT"); !slices.Contains(patched.Exits(kernel), 16*len(old)+exit) {
			t.Errorf("the exits of %s are %v", kernel, patched.Exits(kernel))
		}
		for _, launch := range launches() {
			bank := append(make([]byte, patched.ParamsAt(kernel)), cubin.GuardedArgs(make([]byte, paramBytes[kernel]), nil, launch)...)
			checkBlocks(t, launch, func(block trace.Dim) bool { return reachesKernel(t, code, old[0], bank, block) })
		}
	}
}

func TestGuardRefusesWhatTheDriverFillsIn(t *testing.T) {
	const module = `.version 8.0
.target sm_75
.address_size 64
.global .texref image;
.entry fetch(.param .u64 p) {
	.reg .b64 %p; .reg .b32 %r<4>;
	ld.param.u64 %p, [p]; tex.1d.v4.s32.s32 {%r0, %r1, %r2, %r3}, [image, {0}]; st.global.u32 [%p], %r0; ret;
}`
	wantRefusal(t, assemble(t, module, "sm_75", "-lineinfo"), "fetch", "texture")

	code := assemble(t, string(read(t, "testdata/kernels.ptx")), "sm_75", "-g")
	relocations := cubin.LayoutOf(t, code).Section(".rel.text.calls")
	clear(code[relocations.Offset:][:8]) // now the first instruction is relocated
	wantRefusal(t, code, "calls", "first instruction")
}

var (
	instructionLine = regexp.MustCompile(`^\s+/\*[0-9a-f]+\*/\s+(.*?)\s*;`)
	labels          = regexp.MustCompile(`\.L_\w+`)
)

// disassemble returns the instructions of each kernel, with the number of an instruction for each label.
func disassemble(t *testing.T, code []byte) map[string][]string {
	t.Helper()
	listings, places, kernel := map[string][]string{}, map[string]int{}, ""
	for line := range strings.Lines(tool(t, "nvdisasm", "--print-code", written(t, "module.cubin", code))) {
		label, isLabel := strings.CutSuffix(line, ":\n")
		if match := instructionLine.FindStringSubmatch(line); match != nil {
			listings[kernel] = append(listings[kernel], match[1])
		} else if name, ok := strings.CutPrefix(label, ".text."); ok && isLabel {
			kernel = name
		} else if isLabel {
			places[label] = len(listings[kernel])
		}
	}
	for _, listing := range listings {
		for i := range listing {
			listing[i] = labels.ReplaceAllStringFunc(listing[i], func(label string) string { return fmt.Sprint(places[label]) })
		}
	}
	return listings
}
