//go:build cuda

package recording

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"trace-triage/internal/gputest/mockdriver"
	"trace-triage/internal/program/userline"
	"trace-triage/replay/trace"
)

// These tests run the recorder inside each real Python that PYTHONS lists, and its PyTorch on the CPU.

func eachPython(t *testing.T, test func(t *testing.T, python string)) {
	pythons := strings.Fields(os.Getenv("PYTHONS"))
	if len(pythons) == 0 {
		t.Skip("PYTHONS lists no interpreter")
	}
	gpu := filepath.Join(t.TempDir(), "gpu.so")
	mustCompile(t, "testdata/python/gpu.cc", filepath.Join(filepath.Dir(mockProgram), "libcuda.so.1"), "-o", gpu)
	t.Setenv("MOCK_GPU", gpu)
	t.Setenv("PYTHONDONTWRITEBYTECODE", "1")
	for _, python := range pythons {
		t.Run(python, func(t *testing.T) { test(t, python) })
	}
}

func mustCompile(t *testing.T, args ...string) {
	t.Helper()
	if err := mockdriver.Compile(append([]string{"-shared", "-fPIC"}, args...)...); err != nil {
		t.Fatal(err)
	}
}

func recordScene(t *testing.T, python, scene string) *trace.Trace {
	t.Helper()
	var o Options
	o.Dir, o.Program.Argv = filepath.Join(t.TempDir(), "trace"), []string{python, "testdata/python/" + scene}
	made, err := Record(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	got := made.Processes[0].Trace
	if got.Outcome.ExitStatus != 0 || got.Header.Unseen != nil || got.Header.Incomplete != "" {
		t.Fatalf("%s ended with %+v, and the header is %+v", scene, got.Outcome, got.Header)
	}
	return got
}

func launchOps(t *trace.Trace) []trace.Op {
	return slices.DeleteFunc(slices.Clone(t.Ops), func(op trace.Op) bool { return op.Launch == nil })
}

func TestLibraryReadsTheStacksThatPythonSees(t *testing.T) {
	eachPython(t, func(t *testing.T, python string) {
		printed, err := exec.Command(python, "testdata/python/stacks.py").Output()
		if err != nil {
			t.Fatal(err)
		}
		got, stacks := recordScene(t, python, "stacks.py"), slices.Collect(strings.Lines(string(printed)))
		executable, err := exec.Command(python, "-c", "import sys; print(end=sys.executable)").Output()
		if got.Header.Python != string(executable) {
			t.Errorf("the interpreter is %q, and Python says %q (%v)", got.Header.Python, executable, err)
		}
		launches := launchOps(got)
		if len(launches) != len(stacks) || len(stacks) < 300 {
			t.Fatalf("there are %d launches and %d stacks", len(launches), len(stacks))
		}
		for i, op := range launches {
			var want []trace.Frame
			if err := json.Unmarshal([]byte(stacks[i]), &want); err != nil || !reflect.DeepEqual(got.Sites[op.Site].Python, want) {
				t.Fatalf("launch %d has %v, and Python saw %v (%v)", i, got.Sites[op.Site].Python, want, err)
			}
		}
	})
}

// labelOf returns the comment on a site's line of a scene.
func labelOf(site trace.Site) (string, userline.Line) {
	line, _ := userline.Of(site)
	source, err := os.ReadFile(line.File)
	if err != nil {
		return "", line
	}
	_, label, _ := strings.Cut(strings.Split(string(source), "\n")[line.Line-1], "# ")
	return label, line
}

// account tells each launch by the comments on the lines of a scene: "lookup: embedding in int64[8, 16] of ids".
func account(t *testing.T, got *trace.Trace) (launches []string) {
	t.Helper()
	roles := map[[2]bool]string{{true, false}: "in", {false, true}: "out", {true, true}: "changes", {}: "has"}
	for _, op := range launchOps(got) {
		label, line := labelOf(got.Sites[op.Site])
		for _, tensor := range op.Tensors() {
			made, _ := labelOf(got.Sites[tensor.Made])
			if tensor.Made == 0 {
				made = "nowhere"
			}
			told := fmt.Sprintf("%s: %s %s %v of %s", label, line.Work(), roles[[2]bool{tensor.Input, tensor.Output}], tensor, made)
			if tensor.Strides != nil {
				told += fmt.Sprint(" by ", tensor.Strides)
			}
			launches = append(launches, told)
		}
	}
	return launches
}

func wantAccount(t *testing.T, got *trace.Trace, wanted ...string) {
	t.Helper()
	told := account(t, got)
	if missing := slices.DeleteFunc(wanted, func(want string) bool { return slices.Contains(told, want) }); len(missing) > 0 {
		t.Errorf("no launch is %q among:\n%s", missing, strings.Join(told, "\n"))
	}
}

// eachPyTorch has the operators of each Python's PyTorch launch mock kernels.
func eachPyTorch(t *testing.T, test func(t *testing.T, python string)) {
	eachPython(t, func(t *testing.T, python string) {
		kernels := filepath.Join(t.TempDir(), "kernels.so")
		mustCompile(t, append(pyTorchFlags(t, python), "testdata/python/kernels.cc", "-o", kernels, "-ltorch_cpu", "-lc10")...)
		t.Setenv("MOCK_KERNELS", kernels)
		test(t, python)
	})
}

func TestLibraryFollowsPyTorch(t *testing.T) {
	eachPyTorch(t, func(t *testing.T, python string) {
		got := recordScene(t, python, "training.py")
		wantAccount(t, got,
			"lookup: embedding in float32[50, 4] of table", "lookup: embedding in int64[8, 16] of ids",
			"lookup: embedding out float32[8, 16, 4] of lookup",
			"loss: neg in float32[8, 8] of norm by [2 16]",
			"norm: the gradient of sqrt in float32[8, 16] of norm", "tanh: the gradient of tanh out float32[8, 16, 4] of tanh by [4 32 1]",
			"own backward: mul in float32[8, 16, 4] of norm by [4 32 1]",
			"lookup: the gradient of embedding out float32[50, 4] of lookup",
			"shift: the gradient of add out float32[1, 7] of shift",
			"step: _foreach_add_ in float32[50, 4] of table",
			"custom:  has bfloat16[3, 5] of half", "captured: add_ changes int64[8, 16] of ids")

		t.Run("a program runs the same operators to the same result", func(t *testing.T) {
			t.Setenv(frameworksVariable, "off")
			plain := recordScene(t, python, "training.py")
			if plain.Outcome.Output != got.Outcome.Output || len(plain.Ops) != len(got.Ops) || account(t, plain) != nil {
				t.Errorf("it printed %q in %d operations, and %q in %d", plain.Outcome.Output, len(plain.Ops), got.Outcome.Output, len(got.Ops))
			}
		})
		t.Run("odd tensors do no harm", func(t *testing.T) {
			odd := recordScene(t, python, "oddities.py")
			wantAccount(t, odd, "last: cos out float32[4, 4] of last")
			if strings.Contains(odd.Outcome.Output, "aoti") || !strings.HasSuffix(odd.Outcome.Output, "0\n") {
				t.Errorf("it printed %q", odd.Outcome.Output)
			}
		})
		t.Run("its calls can be made again", func(t *testing.T) { testScripts(t, python) })
	})
}

func TestLibraryFollowsCuPysPool(t *testing.T) {
	library := filepath.Join(t.TempDir(), "cupy", "cuda", "memory.so")
	if err := os.MkdirAll(filepath.Dir(library), 0o777); err != nil {
		t.Fatal(err)
	}
	mustCompile(t, "-x", "c++", os.DevNull, "-o", library)
	t.Setenv("MOCK_CUPY", library)
	eachPython(t, func(t *testing.T, python string) {
		var got []string
		recorded := recordScene(t, python, "cupy_pool.py")
		for _, op := range launchOps(recorded) {
			var sizes []int64
			for _, block := range op.Pool() {
				if line, _ := userline.Of(recorded.Sites[block.Made]); line.Function == "allocate" {
					sizes = append(sizes, block.Size)
				}
			}
			got = append(got, fmt.Sprint(sizes))
		}
		if want := []string{"[]", "[512 1024]", "[256 1024]", "[2048]", "[]", "[]"}; !slices.Equal(got, want) {
			t.Errorf("the launches have the blocks %v, want %v", got, want)
		}
	})
}
