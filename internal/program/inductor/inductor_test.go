package inductor

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

func sketch(source string) (launches []string) {
	found := Launches(source)
	roles := map[[2]bool]string{{true, false}: "in", {false, true}: "out", {true, true}: "changes", {}: "unknown"}
	for _, line := range slices.Sorted(maps.Keys(found)) {
		var tensors []string
		for _, tensor := range found[line] {
			tensors = append(tensors, strings.TrimSuffix(roles[[2]bool{tensor.Input, tensor.Output}]+" "+tensor.String(), " []"))
		}
		launches = append(launches, fmt.Sprintf("%d: %s", line, strings.Join(tensors, ", ")))
	}
	return launches
}

// PyTorch 2.11 generated that file for testdata/programs/compiled_nan.py.
func TestARealWrapper(t *testing.T) {
	source, err := os.ReadFile("testdata/loss.txt")
	want := []string{"146: out float32[32], in float32[32, 8], in float32[32, 8], out float32[32, 1], out float32[32, 1]"}
	if got := sketch(string(source)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestViewsReuseAndSymbols(t *testing.T) {
	const source = `k = async_compile.triton('triton_', '''
def _helper(a, b):
    triton_meta={'signature': {0: '*bf16', 1: '*i64', 2: '*fp32', 3: 'i32'}, 'device': 0},
    inductor_meta={'mutated_arg_names': ['out_ptr0'], 'x': ['in_ptr0']},
def triton_(in_out_ptr0, in_ptr0, out_ptr0, xnumel, XBLOCK : tl.constexpr):
''')
def call(args):
    assert_size_stride(ids, (), ())
    assert_size_stride(batch, (s0, 4), (4, 1))
    buf0 = empty_strided_cuda((2, 4), (4, 1), torch.bfloat16)
    buf1 = empty_strided_cuda((8, ), (1, ), torch.float32)
    extern_kernels.mm(a, b, out=buf0)
    buf2 = reinterpret_tensor(buf0, (4, 2), (1, 4), 0); del buf0  # reuse
    k.run(buf2, ids, reinterpret_tensor(buf1, (2, 2), (2, 1), 4), 8, grid=grid(8), stream=stream0)
    buf2 = torch.ops.aten.sort.default(buf2)
    k.run(buf2, batch, buf1, 8, stream=stream0)
    unknown.run(buf1)`
	want := []string{"14: changes bfloat16[4, 2], in int64[], out float32[2, 2]", "16: unknown, unknown, changes float32[8]"}
	if got := sketch(source); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAUsersOwnKernelGetsNoGuess(t *testing.T) {
	const source = `k = async_compile.triton('k', '''
    triton_meta={'signature': {'in_ptr0': '*fp32', 'n': 'i32', 'ids_ptr': '*i64', 'out_ptr': '*fp16'}},
def k(in_ptr0, n, ids_ptr, out_ptr):
''')
assert_size_stride(x, (8, ), (1, ))
k.run(x, 8, x, x)`
	if got := sketch(source); !slices.Equal(got, []string{"6: in float32[8]"}) {
		t.Errorf("got %q", got)
	}
}
