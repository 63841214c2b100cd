package minimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"trace-triage/internal/program/launch"
	"trace-triage/internal/program/pyrepro"
	"trace-triage/internal/report"
	"trace-triage/internal/text/shell"
	"trace-triage/minimize/kernels"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// scriptFile is the reproducer that needs only PyTorch.
const scriptFile = "repro.py"

// A triedScript is what came of looking for a script. It is empty if the result is not PyTorch's work.
type triedScript struct {
	python, text string
	caveat       string // why there is no text
}

// tryScript looks for a script that fails like the best candidate, unless that has been done.
func (j *traceJob) tryScript(ctx context.Context) (err error) {
	if j.script != nil {
		return nil
	}
	r, t := &j.result, j.best()
	if j.script = (&triedScript{python: j.interpreterOf(t)}); j.script.python == "" {
		return nil
	}
	r.Script = Unchecked
	if _, err := os.Lstat(filepath.Join(j.out.Path, scriptFile)); err == nil && !j.Force && !j.out.Wrote(scriptFile) {
		j.script.caveat = "Your own " + scriptFile + " stays. With --force, a new one may replace it."
		return nil
	}
	if r.Facts, err = j.search.Facts(); err != nil {
		return err
	}
	r.trace = t
	var why error
	if j.script.text, why = j.findScript(ctx, t, j.script.python); why != nil {
		j.script.caveat = fmt.Sprintf("There is no %s: %v.", scriptFile, why)
	}
	return nil
}

// offerScript writes repro.py if a script failed alike, and else says why there is none.
func (j *traceJob) offerScript(ctx context.Context) error {
	r, path := &j.result, filepath.Join(j.out.Path, scriptFile)
	if err := j.tryScript(ctx); err != nil {
		return err
	}
	if j.script.caveat != "" {
		r.Caveats = append(r.Caveats, j.script.caveat)
	}
	switch {
	case j.script.text != "":
		r.Script = FailsAlike
		r.suggest("see it with PyTorch alone", shell.Quote(j.script.python, asOperand(path)))
		return j.out.WriteFile(scriptFile, []byte(j.script.text), 0o644)
	case j.out.Wrote(scriptFile): // It is an earlier result's.
		return os.Remove(path)
	default:
		return nil
	}
}

// findScript returns the first script for the result that fails alike.
func (j *traceJob) findScript(ctx context.Context, t *trace.Trace, python string) (string, error) {
	fault, _ := j.search.Fault()
	options := pyrepro.Options{Notes: []string{report.Headline(j.diagnosis().Cause)}}
	if fault.Kind == cause.NaN && len(fault.Places) > 0 {
		_, exported := j.failure.Export(t, fault.Finding)
		options.NonFinite, options.Inf = &fault.Places[0], exported.Inf
	} else if fault.Kind == cause.Assert {
		options.Got = elementOf(t.Op(fault.Op), j.result.Got)
	} else {
		return "", errors.New("a script can show only an assert, a NaN or an infinity")
	}
	scripts, err := pyrepro.Scripts(t, options)
	if refusal, ok := errors.AsType[*pyrepro.Refusal](err); ok {
		return "", j.whyNoScript(t, refusal)
	}
	if got := j.result.Got; got != nil && got.Moved && options.Got != nil && len(scripts) > 0 {
		scripts = scripts[len(scripts)-1:] // The calls before it filter their data, so with zeros their shapes would not fit.
	}
	j.failure.Close() // One process uses the GPU at a time.
	j.Progress.Set("trying %s", scriptFile)
	for _, script := range scripts {
		var ran *launch.Result
		if ran, err = j.runScript(ctx, t, script.Guarded); err != nil {
			break
		}
		complained := ran.Died() && strings.Contains(ran.ErrorText, "AssertionError: "+script.Complaint)
		if options.NonFinite != nil && complained || options.NonFinite == nil && j.failure.Reproduced(fault.Finding, ran.Diagnosis, ran.Died()) {
			return script.Text, nil
		}
		j.result.Script, err = Differs, fmt.Errorf("when %s ran it, it %s", python, endingOf(ran))
	}
	return "", err
}

// elementOf returns a value as an element of the inputs of the launch that got it, if it is one. Either may be nil.
func elementOf(op *trace.Op, got *kernels.Value) *pyrepro.Element {
	holdsIt := func(t trace.Tensor) bool {
		_, isElement := t.IndexAt(got.Place())
		return t.Input && isElement
	}
	if op == nil || got == nil || !slices.ContainsFunc(op.Tensors(), holdsIt) {
		return nil
	}
	return &pyrepro.Element{At: got.Place(), Text: got.Value}
}

// preparePython starts an interpreter for the first script, if the trace may get one.
func (j *traceJob) preparePython(ctx context.Context, t *trace.Trace) {
	if interpreter := j.interpreterOf(t); j.python == nil && interpreter != "" {
		j.python = j.startPython(ctx, interpreter)
	}
}

func (j *traceJob) runScript(ctx context.Context, t *trace.Trace, text string) (*launch.Result, error) {
	if ctx.Err() != nil {
		return nil, errors.New("the search was interrupted")
	}
	j.preparePython(ctx, t)
	defer context.AfterFunc(ctx, j.python.stop)()
	defer func() { j.python = nil }()
	return j.python.run(text)
}

func endingOf(ran *launch.Result) string {
	switch {
	case ran.Diagnosis.Cause != nil:
		return "failed in another way: " + report.Headline(ran.Diagnosis.Cause)
	case ran.Died():
		return "failed in another way: " + cmp.Or(ran.ErrorText, ran.Outcome.String())
	default:
		return "did not fail"
	}
}

func (j *traceJob) whyNoScript(t *trace.Trace, refusal *pyrepro.Refusal) error {
	work := j.result.nameOf(refusal.Op, "")
	if _, known := j.result.lineOf(refusal.Op); !known || t.Sites[t.Op(refusal.Op).Site].Operator == "" {
		work = describeOp(t, refusal.Op)
	}
	return errors.New(map[pyrepro.Obstacle]string{
		pyrepro.NoOperator:  "the trace has no operator's call for " + work,
		pyrepro.NotPyTorchs: work + " is not an operator of PyTorch itself",
		pyrepro.BadArgument: fmt.Sprintf("the argument %q of %s cannot be written in Python", refusal.Argument, work),
		pyrepro.Overlap:     fmt.Sprintf("the argument %q of %s is no plain view of an earlier result", refusal.Argument, work),
		pyrepro.NotReturned: work + " does not return the tensor that has the value",
		pyrepro.TooLong:     "the operators and their data would not fit in a few lines",
	}[refusal.Obstacle])
}
