package inputs

import (
	"context"
	"errors"
	"fmt"
	"io"

	"trace-triage/internal/process"
	"trace-triage/internal/sanitizer"
	"trace-triage/internal/toolkit"
	"trace-triage/parser/cause"
)

// Sanitizer returns the Wrapper and the Env that run a command under one of compute-sanitizer's tools.
func Sanitizer(tool string) (wrapper, env []string, err error) {
	switch tool {
	case "memcheck", "initcheck":
		env = toolkit.PoolsOff() // A pool hides small overruns, and hands out memory that was written before.
	case "racecheck", "synccheck":
	default:
		return nil, nil, fmt.Errorf("--param and --lines have no tool %q: choose memcheck, racecheck, initcheck or synccheck", tool)
	}
	path, err := toolkit.Sanitizer()
	return append([]string{path}, sanitizer.Args(sanitizer.Settings(tool))...), env, err
}

// runProgram stops a sanitizer that has reported enough. What
// --match looks for may come after a flood, so then the flood is waited out.
func (o *Options) runProgram(ctx context.Context, spec process.Spec) (process.Outcome, error) {
	if len(o.Wrapper) == 0 || o.Match != nil {
		return process.Run(ctx, spec)
	}
	gate := sanitizer.NewFloodGate()
	spec.Stdout = io.MultiWriter(spec.Stdout, cause.NewAnalyzer(cause.Options{OnReport: gate.Count}))
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		select {
		case <-gate.Enough:
			stop(errFlood)
		case <-running.Done():
		}
	}()
	outcome, err := process.Run(running, spec)
	if errors.Is(err, errFlood) {
		err = nil
	}
	return outcome, err
}

var errFlood = errors.New("the sanitizer has reported enough")
