//go:build gpu

package gputest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// says checks an answer's text, however its lines are wrapped.
func (r result) says(t testing.TB, texts ...string) {
	t.Helper()
	r.stdout = strings.Join(strings.Fields(r.stdout), " ")
	r.prints(t, texts...)
	if strings.Contains(r.stdout, "-lineinfo") {
		t.Errorf("it advises a flag of nvcc: %v", r)
	}
}

var pyTorchAnswers = []struct {
	script, module string
	says           []string
	// holds is a part of repro.py, and fails of what that prints.
	holds, fails string
}{
	{"hf_tokens.py", "transformers",
		[]string{"hf_tokens.py:13: embedding: assertion failed on 50257 at [5, 77] of int64[8, 128], and the table has 50,257 rows"},
		"indices[5, 77] = 50257\nresult = torch.ops.aten.embedding.default(weight, indices", "device-side assert"},
	{"pyg_edges.py", "torch_geometric",
		[]string{"pyg_edges.py:12: scatter_add_: assertion failed on 2000, from [1, 4321] of the uploaded int64[2, 9000]"}, "", ""},
	{"compiled_gather.py", "triton", []string{"compiled_gather.py:11: the compiled lookup: assertion failed on 500 at [100]"}, "", ""},
	{"torch_nan.py", "torch", []string{"torch_nan.py:10: the gradient of sqrt: Inf first made at [41] of float32[128]", "24th time"},
		"other[41] = 0.0", "AssertionError: div made an infinity at [41]"},
	{"graph_pool.py", "triton", graphPoolAnswer, "", ""},
}

func TestPyTorchAnswers(t *testing.T) {
	for _, c := range pyTorchAnswers {
		t.Run(c.script, func(t *testing.T) {
			argv := python(t, c.script, c.module)
			answer, out := minimizePython(t, argv)
			if answer.says(t, c.says...); c.holds == "" {
				return
			}
			path := filepath.Join(out, "repro.py")
			text, err := os.ReadFile(path)
			if err != nil || !strings.Contains(string(text), c.holds) || strings.Count(string(text), "\n") > 15 {
				t.Fatalf("want a few lines with %q, and got %v:\n%s", c.holds, err, text)
			}
			if ran := execute(t, argv[0], path); ran.status == 0 || !strings.Contains(ran.stderr, c.fails) {
				t.Errorf("want %q from %v", c.fails, ran)
			}
		})
	}
}

// BenchmarkMinimizePyTorch reports how much longer minimize takes than the program by itself. Warm the caches of compiled code first.
func BenchmarkMinimizePyTorch(b *testing.B) {
	for _, c := range pyTorchAnswers {
		b.Run(c.script, func(b *testing.B) {
			argv := python(b, c.script, c.module)
			var plain, whole time.Duration
			for b.Loop() {
				plain += execute(b, argv...).elapsed
				answer, _ := minimizePython(b, argv)
				answer.says(b, c.says...)
				whole += answer.elapsed
			}
			b.ReportMetric(plain.Seconds()/float64(b.N), "s-program")
			b.ReportMetric((whole-plain).Seconds()/float64(b.N), "s-more")
		})
	}
}

func TestPyTorchLacksRecordStream(t *testing.T) {
	traceTriage(t, append([]string{"diff", "--"}, python(t, "torch_prefetch.py", "torch")...)...).exits(t, 1).
		says(t, "made at torch_prefetch.py:9 is reused while mean (torch_prefetch.py:13)", "record_stream")
}

// The checks share their recordings of a correct model.
func TestPyTorchOnACorrectModel(t *testing.T) {
	argv := python(t, "resnet_ok.py", "torchvision")
	followed := recordingOf(t, argv...)
	t.Run("it runs the same work when it is not followed", func(t *testing.T) {
		traceTriage(t, "show", "--all", followed).prints(t, "from conv2d (resnet_ok.py:", "from the gradient of conv2d")
		plain := filepath.Join(folder(t), "trace")
		command{argv: append([]string{binary, "record", "-o", plain, "--"}, argv...), env: []string{"TRACE_TRIAGE_FRAMEWORKS=off"}}.run(t)
		traceTriage(t, "diff", followed, plain).exits(t, 0)
	})
	t.Run("it keeps to its tensors", func(t *testing.T) {
		traceTriage(t, "replay", followed).says(t, "Also checked tensor by tensor") // Its read-backs may vary, and so its verdict.
	})
	t.Run("the values of two runs agree", func(t *testing.T) {
		traceTriage(t, "diff", "--values", followed, recordingOf(t, argv...)).exits(t, 0)
	})
}
