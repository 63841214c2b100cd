package recording

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"trace-triage/replay/trace"
)

func TestACompiledKernelGetsItsTensorsFromTheGeneratedCode(t *testing.T) {
	const source = `k = async_compile.triton('k', '''
triton_meta={'signature': {'out_ptr0': '*bf16', 'xnumel': 'i32'}}
def k(out_ptr0, xnumel):
''')
buf0 = empty_strided_cuda((2, 4), (1, 2), torch.bfloat16)
k.run(buf0, 8)
k.run(unknown, 8)`
	generated := filepath.Join(t.TempDir(), "c"+strings.Repeat("a", 51)+".py")
	if err := os.WriteFile(generated, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	s := newScript()
	frame := func(id, line int, file string) {
		s.say("python-frame", `"id":%d,"numbers":%s`, id, strings.ReplaceAll(fmt.Sprint(append([]rune{rune(line)}, []rune(file)...)), " ", ","))
	}
	s.say("alloc", `"memory":"device","dst":%d,"size":4096`, low)
	// An operator had that memory before, for another type.
	s.say("returned", `"id":1,"made":[%d,0,6,1,4,1]`, low+512)
	frame(1, 291, "/site-packages/torch/_inductor/runtime/static_triton_launcher.py")
	for _, line := range []int{6, 7} {
		frame(line, line, generated)
		s.say("place", `"id":%d,"numbers":[1,%[1]d]`, line)
		s.say("launch", `"id":1,"grid":[1,1,1],"block":[1,1,1],"args":"%x08000000","place":%d`, word(low+512), line)
	}
	launches := s.trace(t, trace.Header{}).Ops[1:]
	got := launches[0].Tensors()
	if len(got) != 1 || fmt.Sprint(got[0], got[0].At, got[0].Strides, got[0].Output) != "bfloat16[2, 4] buf1+512 [1 2] true" {
		t.Errorf("the launch has %+v", got)
	}
	if got := launches[1].Tensors(); got != nil {
		t.Errorf("a launch of unknown tensors has %v", got)
	}
}
