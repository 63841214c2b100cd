package minimize

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"trace-triage/internal/host/process"
	"trace-triage/internal/program/launch"
	"trace-triage/replay/trace"
)

// scriptLimit bounds a run of a script. Importing PyTorch from a network file system can take a minute.
var scriptLimit = 2 * time.Minute

// awaitScript imports PyTorch, which does not touch the GPU, and runs the script once its input has ended.
const awaitScript = "import runpy, sys, torch; sys.stdin.read(); runpy.run_path('" + scriptFile + "', run_name='__main__')"

// A python is a fresh interpreter for one script. It starts early, since the import takes longer than most searches.
// It runs in a scratch folder, where it can import none of the user's files by accident.
type python struct {
	dir   string
	input *os.File
	stop  context.CancelFunc
	done  chan struct{}
	ran   *launch.Result
	err   error
}

// interpreterOf names the Python for a trace's scripts, or none if it has no operators.
// A trace may come from anyone, so only one that was just recorded gets to name a program to run.
func (j *traceJob) interpreterOf(t *trace.Trace) string {
	switch {
	case !slices.ContainsFunc(t.Ops, func(op trace.Op) bool { return op.Launch != nil && t.Sites[op.Site].Operator != "" }):
		return ""
	case j.Trace == "" && strings.HasPrefix(filepath.Base(t.Header.Python), "python"): // A program that embeds Python names itself there.
		return t.Header.Python
	default:
		return "python3"
	}
}

func (j *traceJob) startPython(ctx context.Context, interpreter string) *python {
	p := &python{done: make(chan struct{})}
	ctx, p.stop = context.WithCancel(ctx)
	var stdin *os.File
	if p.dir, p.err = os.MkdirTemp(j.out.Scratch(), "script-"); p.err == nil {
		stdin, p.input, p.err = os.Pipe()
	}
	go func() {
		defer close(p.done)
		defer stdin.Close() //nolint:errcheck // only the child read it
		if p.err == nil {
			spec := process.Spec{Argv: []string{interpreter, "-c", awaitScript}, Dir: p.dir, Stdin: stdin}
			p.ran, p.err = launch.Run(ctx, launch.Options{Spec: spec, Stop: launch.AtFirstFault})
		}
	}()
	return p
}

// discard ends one that may not have been used.
func (p *python) discard() {
	p.stop()
	<-p.done
	_ = p.input.Close() // Nothing was written.
}

func (p *python) run(text string) (*launch.Result, error) {
	defer p.discard()
	if p.input != nil {
		if err := errors.Join(os.WriteFile(filepath.Join(p.dir, scriptFile), []byte(text), 0o644), p.input.Close()); err != nil {
			return nil, err
		}
	}
	select {
	case <-p.done:
	case <-time.After(scriptLimit):
		return nil, fmt.Errorf("it did not end within %v", scriptLimit)
	}
	if p.err == nil && p.ran.Ending == launch.Interrupted {
		return nil, errors.New("its trial was interrupted")
	}
	return p.ran, p.err
}
