package minimize

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"trace-triage/internal/gpu/fakegpu"
	"trace-triage/internal/host/process"
	"trace-triage/internal/program/recording"
	"trace-triage/parser"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// calling gives each launch the call of its operator, with its inputs as the arguments.
func calling(write func(program)) func(program) {
	return func(p program) {
		write(p)
		t := p.Trace()
		for i := range t.Ops {
			op := &t.Ops[i]
			call := &trace.OperatorCall{ID: int(op.ID), Name: t.Sites[op.Site].Operator}
			if op.Launch == nil {
				continue
			} else if call.Name != "aten::embedding" {
				call.Overload = "Tensor"
			}
			for _, tensor := range op.Tensors() {
				value := trace.Value{Kind: trace.TensorValue, Tensor: &tensor}
				if tensor.Input {
					call.Arguments = append(call.Arguments, trace.Argument{Name: "self", Value: value})
				}
				if tensor.Output {
					call.Results = append(call.Results, value)
				}
			}
			op.Annotate().Operators = []*trace.OperatorCall{call}
		}
	}
}

func badToken(p program) { lookUps(p, 2, 0) }

// asserts is what a shell script says to fail as lookUp does.
var asserts = "echo '/pytorch/aten/src/ATen/Gather.cu:16: " + parser.Demangle(lookUp) +
	": block: [9,0,0], thread: [5,0,0] Assertion `index < rows` failed.' >&2; exit 1"

// fakePython writes a shell script named python3.
func fakePython(t *testing.T, commands string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "python3")
	if err := os.WriteFile(path, []byte("#!/bin/sh\ncat; set -- repro.py\n"+commands+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func putOnPath(t *testing.T, program string) {
	t.Setenv("PATH", filepath.Dir(program)+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// wantScript checks what came of repro.py, and that the text is in the file if there should be one, or else in the answer.
func (r *run) wantScript(want Check, text string) {
	r.t.Helper()
	result := r.minimize()
	script, err := os.ReadFile(filepath.Join(r.out, scriptFile))
	offered := slices.ContainsFunc(result.NextSteps, func(step cause.Step) bool { return strings.HasSuffix(step.Command, scriptFile) })
	if result.Script != want || offered != (want == FailsAlike) || offered != (err == nil) ||
		!strings.Contains(map[bool]string{true: string(script), false: says(result)}[offered], text) {
		r.t.Errorf("got %q, offered: %v, and want %q with %q:\n%s\n%s", result.Script, offered, want, text, script, says(result))
	}
}

func TestAScriptIsOfferedOnlyIfItFailsAlike(t *testing.T) {
	r := newRun(t, calling(badToken))
	putOnPath(t, fakePython(t, `grep -q 'x2.9, 5. = 64' "$1" && grep -q 'no operator on tensors' "$1" || exit 0; `+asserts))
	r.wantScript(FailsAlike, "torch.ops.aten.embedding.default(x, x2)")

	// Each of these resumes, and the first must take the earlier script away.
	for commands, why := range map[string]string{
		"exit 0": "it did not fail",
		strings.Replace(asserts, ":16:", ":17:", 1):                       "failed in another way: /pytorch/aten/src/ATen/Gather.cu:17",
		`echo "ModuleNotFoundError: No module named 'torch'" >&2; exit 1`: "No module named 'torch'",
	} {
		putOnPath(t, fakePython(t, commands))
		r.wantScript(Differs, why)
	}
	defer func(limit time.Duration) { scriptLimit = limit }(scriptLimit)
	scriptLimit = 100 * time.Millisecond
	putOnPath(t, fakePython(t, "sleep 60"))
	r.wantScript(Unchecked, "it did not end within 100ms")
}

func TestTheFailingCallAloneIsTheLastResort(t *testing.T) {
	r := newRun(t, calling(func(p program) { lookUps(p, 2, 3) }))
	putOnPath(t, fakePython(t, asserts))
	r.wantScript(FailsAlike, "[9, 5] = 61\nresult = torch.ops.aten.add.Tensor(")
	r.out = t.TempDir()
	putOnPath(t, fakePython(t, `grep -q aten.add "$1" && exit 0; `+asserts))
	r.wantScript(FailsAlike, "[9, 5] = 64\nresult = torch.ops.aten.embedding.default(")
}

// x[rows, columns] takes two tensors that print alike.
func TestTheBadValueStaysInItsOwnTensor(t *testing.T) {
	for _, badIsFirst := range []bool{true, false} {
		r := newRun(t, calling(func(p program) {
			s := newScript(p)
			table, rows := fakegpu.Tensor(s.pool, 0, "float32", 64, 2), s.tensor(4, "float32")
			tokens, other, ids := s.to(10, s.tensor(2, "int32"), 7, 61), s.to(11, s.tensor(3, "int32"), 1, 1), *s.tensor(5, "int32")
			s.Operator(s.Launch(add, blocks, threads, ids.At, tokens.At, 3), "add", 12, &ids, tokens)
			inputs := map[bool][]trace.Tensor{true: {table, ids, other}, false: {table, other, ids}}[badIsFirst]
			s.Operator(s.Launch(lookUp, blocks, threads, rows.At, table.At, ids.At, 64), "embedding", 13, rows, inputs...)
		}))
		putOnPath(t, fakePython(t, `grep -q aten.add "$1" && exit 0; `+asserts))
		r.wantScript(FailsAlike, map[bool]string{true: "x2[9, 5] = 64", false: "x3[9, 5] = 64"}[badIsFirst])
	}
}

func TestWhyThereIsNoScript(t *testing.T) {
	newRun(t, badToken).wantScript(Unchecked, "There is no repro.py: the trace has no operator's call for embedding (train.py:13).")
	r := newRun(t, func(p program) { poisoned(p, 3) })
	if result := r.minimize(); result.Script != "" || strings.Contains(says(result), scriptFile) {
		t.Errorf("a program without PyTorch got %q: %s", result.Script, says(result))
	}
}

func TestOnlyAProgramChoosesTheInterpreter(t *testing.T) {
	own := fakePython(t, asserts)
	r := newRun(t, calling(func(p program) { badToken(p); p.Trace().Header.Python = own }))
	putOnPath(t, fakePython(t, "exit 0"))
	r.wantScript(Differs, "when python3 ran it")

	recorded, err := trace.Open(r.options.Trace)
	if err != nil {
		t.Fatal(err)
	}
	r.options.Trace, r.options.Program, r.out = "", process.Spec{Argv: []string{"torchrun"}}, t.TempDir()
	r.options.Record = func(context.Context, recording.Options) (*recording.Recording, error) {
		return &recording.Recording{Processes: []recording.Process{{Trace: recorded}}}, nil
	}
	r.wantScript(FailsAlike, "embedding")

	recorded.Header.Python, r.out = filepath.Join(filepath.Dir(own), "frozen-server"), t.TempDir()
	r.wantScript(Differs, "when python3 ran it")
}

func TestTheUsersOwnScriptStays(t *testing.T) {
	r := newRun(t, calling(badToken))
	path := filepath.Join(r.out, scriptFile)
	write := func() {
		if err := os.WriteFile(path, []byte("mine"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	putOnPath(t, fakePython(t, "exit 0"))
	r.minimize()
	write()
	putOnPath(t, fakePython(t, asserts))
	result := r.minimize()
	if text, _ := os.ReadFile(path); string(text) != "mine" || !strings.Contains(says(result), "Your own repro.py stays") {
		t.Errorf("the file holds %q: %s", text, says(result))
	}
	r.options.Force = true
	r.wantScript(FailsAlike, "embedding")
	write()
	r.options.Force = false
	if _, err := r.try(t.Context()); err == nil || !strings.Contains(err.Error(), "your changes to repro.py") {
		t.Errorf("got %v", err)
	}
}

func TestAScriptMakesTheInfinityInRealPyTorch(t *testing.T) {
	pythons := slices.DeleteFunc(strings.Fields(os.Getenv("PYTHONS")), func(python string) bool {
		return exec.Command(python, "-c", "import importlib.util as u; u.find_spec('torch').name").Run() != nil
	})
	if len(pythons) == 0 {
		t.Skip("PYTHONS lists no interpreter that has PyTorch")
	}
	r := newRun(t, calling(func(p program) { training(p, 2, func(s script, loss trace.Tensor) { s.item(16, loss) }) }))
	for _, python := range pythons {
		putOnPath(t, fakePython(t, `sed 's/"cuda"/"cpu"/' "$1" | `+python+` -`))
		r.wantScript(FailsAlike, `assert not result[9, 5].isinf(), "div made an infinity at [9, 5]"`)
	}
	script, _ := os.ReadFile(filepath.Join(r.out, scriptFile))
	t.Logf("\n%s", script)
}
