package userline

import (
	"os"
	"path/filepath"
	"testing"

	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

func stack(files ...string) (frames []trace.Frame) {
	for i, file := range files {
		frames = append(frames, trace.Frame{File: file, Line: i + 1})
	}
	return frames
}

func TestTheInnermostLineOfTheUser(t *testing.T) {
	const (
		functional = "/venv/lib/python3.12/site-packages/torch/nn/functional.py"
		module     = "/venv/lib/python3.12/site-packages/torch/nn/modules/module.py"
		model      = "/venv/lib/python3.12/site-packages/transformers/modeling_gpt2.py"
		dynamo     = "/venv/lib/python3.12/site-packages/torch/_dynamo/eval_frame.py"
		generated  = "/tmp/torchinductor_me/ab/cab.py"
	)
	for _, c := range []struct {
		site        trace.Site
		want, below string
	}{
		{trace.Site{Operator: "aten::embedding", Python: stack(functional, model, module, "/app/net.py", "/app/main.py")},
			"embedding (net.py:4)", model},
		{trace.Site{Operator: "aten::embedding", Python: stack(functional, model, "<frozen runpy>")},
			"embedding (modeling_gpt2.py:2)", functional},
		{trace.Site{Python: stack(generated, module, "/app/main.py")}, "main.py:3", ""},
		{trace.Site{Python: append(stack(generated, dynamo), trace.Frame{File: "/app/main.py", Line: 3, Function: "lookup"},
			trace.Frame{File: dynamo}, trace.Frame{File: "/app/main.py", Line: 11})}, "the compiled lookup (main.py:11)", ""},
		{trace.Site{Python: append(stack(functional, model), trace.Frame{File: "/venv/site-packages/a.py", Function: "cached.<locals>.call"},
			trace.Frame{File: "/venv/site-packages/b.py", Function: "wrapper"}, trace.Frame{File: "/app/main.py", Line: 2})}, "main.py:2", model},
		{trace.Site{Operator: "mine::blur", Forward: &trace.Forward{Operator: "Blur", Python: stack("/app/loss.py")}, Python: []trace.Frame{
			{File: "/app/blur.py", Line: 9, Function: "Blur.backward"}, {File: "/venv/site-packages/torch/autograd/function.py"},
		}}, "mine::blur (blur.py:9)", ""},
		{trace.Site{Operator: "mine::blur", Python: stack("<stdin>")}, "mine::blur (<stdin>:1)", ""},
		{trace.Site{Operator: "aten::div", Python: stack("/app/main.py"),
			Forward: &trace.Forward{Operator: "aten::sqrt", Python: stack("/app/loss.py")}}, "the gradient of sqrt (loss.py:1)", ""},
	} {
		if got, ok := Of(c.site); !ok || got.String() != c.want || got.Below.File != c.below {
			t.Errorf("got %v above %q, want %s above %q", got, got.Below.File, c.want, c.below)
		}
	}
	for _, site := range []trace.Site{{}, {Frames: []string{"main (app)"}}, {Python: stack(functional, generated)}} {
		if got, ok := Of(site); ok {
			t.Errorf("%+v has the line %v", site, got)
		}
	}
}

func TestAKernelsFileGetsItsFoldersOnlyFromItself(t *testing.T) {
	path := filepath.Join(t.TempDir(), "attention.py")
	if err := os.WriteFile(path, []byte("def own(x): pass"), 0o600); err != nil {
		t.Fatal(err)
	}
	recorded := trace.New(trace.Header{}, "")
	recorded.Sites[1] = trace.Site{Python: stack(path)}
	for kernel, want := range map[string]string{"own": path, "of_a_namesake": "attention.py"} {
		f := &cause.Finding{File: "attention.py", Kernel: kernel}
		if Attribute(f, recorded, &trace.Op{Site: 1}); f.File != want {
			t.Errorf("%s is in %s, want %s", kernel, f.File, want)
		}
	}
}
