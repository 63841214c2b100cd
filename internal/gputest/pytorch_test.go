//go:build gpu

package gputest

import (
	"path/filepath"
	"strings"
	"testing"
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

func TestPyTorchAnswers(t *testing.T) {
	for _, c := range []struct {
		script, module string
		says           []string
	}{
		{"hf_tokens.py", "transformers",
			[]string{"hf_tokens.py:13: embedding: assertion failed on 50257 at [5, 77] of int64[8, 128], and the table has 50,257 rows"}},
		{"pyg_edges.py", "torch_geometric", []string{"pyg_edges.py:12: scatter", "2000 at [1, 4321] of int64[2, 9000]"}},
		{"compiled_gather.py", "triton", []string{"compiled_gather.py:11: the compiled lookup: assertion failed on 500 at [100]"}},
		{"torch_nan.py", "torch", []string{"torch_nan.py:10: the gradient of sqrt: Inf first made at [41] of float32[128]", "24th time"}},
	} {
		t.Run(c.script, func(t *testing.T) {
			traceTriage(t, append([]string{"minimize", "--"}, python(t, c.script, c.module)...)...).exits(t, 0).says(t, c.says...)
		})
	}
}

func TestPyTorchLacksRecordStream(t *testing.T) {
	traceTriage(t, append([]string{"diff", "--"}, python(t, "torch_prefetch.py", "torch")...)...).exits(t, 1).
		says(t, "made at torch_prefetch.py:9 is reused while mean (torch_prefetch.py:13)", "record_stream")
}

func TestPyTorchRunsTheSameWorkWhenItIsFollowed(t *testing.T) {
	var traces []string
	for _, frameworks := range []string{"on", "off"} {
		dir := filepath.Join(folder(t), frameworks)
		argv := append([]string{binary, "record", "-o", dir, "--"}, python(t, "resnet_ok.py", "torchvision")...)
		command{argv: argv, env: []string{"TRACE_TRIAGE_FRAMEWORKS=" + frameworks}}.run(t).exits(t, 0)
		traces = append(traces, dir)
	}
	traceTriage(t, "show", traces[0]).prints(t, "from conv2d (resnet_ok.py:", "from the gradient of conv2d")
	traceTriage(t, "diff", traces[0], traces[1]).exits(t, 0)
}
