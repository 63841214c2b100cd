//go:build gpu

package gputest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// minimizePython returns the answer for a script of testdata, and the output folder.
func minimizePython(t testing.TB, argv []string) (result, string) {
	t.Helper()
	out := filepath.Join(folder(t), "out")
	return traceTriage(t, append([]string{"minimize", "-o", out, "--"}, argv...)...).exits(t, 0), out
}

// These programs are written after public bug reports. Each answer is worked out from the source.
func TestBugsFromReports(t *testing.T) {
	for _, c := range []struct {
		script, module string
		says           []string // the first follows the place of the bug
		reproducer     bool
	}{
		{"hf_positions.py", "transformers", []string{": embedding: assertion failed", "130"}, true},
		{"vision_mask_label.py", "torchvision",
			[]string{": cross_entropy_loss: assertion failed on 21 at [1, 20, 33] of int64[2, 64, 64], and the input has 21 classes"}, true},
		{"vision_roi_index.py", "torchvision", []string{"", "roi_align", "out-of-bounds read", "float32[3, 8, 16, 16]"}, false},
		{"amp_attention.py", "torch", []string{": matmul: Inf first made at [2, 19, 19] of float16[4, 32, 32]", "7th time"}, true},
		{"compiled_nan.py", "triton", []string{": the compiled loss_of: NaN first made at [20] of float32[32]", "time that"}, false},
		{"extension_gradient.py", "ninja", []string{"", "out-of-bounds read", "triple", "expanded"}, false},
		{"cupy_narrow_output.py", "cupy", []string{": out-of-bounds write in kernel ramp", "(2,048 bytes)", "output.py:18"}, false},
	} {
		t.Run(c.script, func(t *testing.T) {
			argv := python(t, c.script, c.module)
			answer, out := minimizePython(t, argv)
			answer.stdout = strings.Join(strings.Fields(answer.stdout), " ")
			answer.prints(t, append(c.says[1:], fmt.Sprintf("%s:%d%s", c.script, bugLine(t, c.script), c.says[0]))...)
			if _, err := os.Stat(filepath.Join(out, "repro.py")); (err == nil) != c.reproducer {
				t.Errorf("want a repro.py: %v, from %v", c.reproducer, answer)
			}
		})
	}
}
