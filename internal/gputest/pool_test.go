//go:build gpu

package gputest

import (
	"path/filepath"
	"testing"
)

var graphPoolAnswer = []string{
	"graph_pool.py:7: out-of-bounds write in kernel append_kv", "the float32[256, 64] made at graph_pool.py:9", "1 row past it",
	"the tensor made at graph_pool.py:10",
}

func TestAnOverrunInAGraphsPool(t *testing.T) {
	program := python(t, "graph_pool.py", "torch", "triton")
	t.Run("expandable segments", func(t *testing.T) {
		t.Setenv("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")
		minimized, out := minimizePython(t, program)
		minimized.says(t, append(graphPoolAnswer, "256 at [7] of int64[8]", "see it without trace-triage")...)
		traceTriage(t, "replay", out).exits(t, 1).says(t, graphPoolAnswer...)
	})
	t.Run("run", func(t *testing.T) {
		traceTriage(t, append([]string{"run", "--"}, program...)...).exits(t, 1).says(t, append(graphPoolAnswer, "not counted")...)
	})
}

func TestAnOverrunInCuPysPool(t *testing.T) {
	answer, _ := minimizePython(t, python(t, "cupy_pool.py", "cupy"))
	answer.prints(t, "out-of-bounds write in kernel fill", "cupy_pool.py:11", "cupy_pool.py:9", "cupy_pool.py:10")
}

func TestTensorsInAGraphsPool(t *testing.T) {
	for mode, c := range map[string]struct {
		status int
		says   []string
	}{
		"correct":  {0, []string{"Also checked tensor by tensor"}},
		"adjacent": {1, []string{"graph_tensors.py:19: out-of-bounds read", "made at graph_tensors.py:27", "made at graph_tensors.py:28"}},
		"reused":   {1, []string{"graph_tensors.py:19: use after free", "made at graph_tensors.py:27", "graph_tensors.py:37 freed it"}},
	} {
		t.Run(mode, func(t *testing.T) {
			dir := filepath.Join(folder(t), "trace")
			record := append([]string{"record", "-o", dir, "--"}, python(t, "graph_tensors.py", "torch", "triton")...)
			traceTriage(t, append(record, mode)...).exits(t, c.status)
			traceTriage(t, "replay", dir).exits(t, c.status).says(t, c.says...)
		})
	}
}
