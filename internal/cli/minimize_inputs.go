package cli

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"trace-triage/internal/inputs"
	"trace-triage/internal/progress"
)

// inputFlags are the flags of minimize that shrink a program's own inputs.
type inputFlags struct {
	params   []string
	lines    []string
	attempts int
}

func declareInputFlags(flags *pflag.FlagSet) *inputFlags {
	own := &inputFlags{}
	flags.StringArrayVar(&own.params, "param", nil,
		"shrink the integer that {NAME} stands for, down to 1: `NAME=VALUE`; with bounds, NAME=MIN..VALUE or NAME=MIN..VALUE:STEP")
	flags.StringArrayVar(&own.lines, "lines", nil, "shrink the lines of `FILE`; the program gets a copy where {lines} stands")
	flags.IntVar(&own.attempts, "attempts", 20, "with --param or --lines, run the original up to `N` times to see it fail")
	return own
}

func (f *inputFlags) given() bool { return len(f.params)+len(f.lines) > 0 }

func (f *inputFlags) minimize(ctx context.Context, call *invocation, shared *minimizeFlags) (exitStatus, error) {
	options, err := f.options(call, shared)
	if err != nil {
		return exitTrouble, usageError(err.Error())
	}
	if shared.tool != "" && shared.tool != "native" {
		if options.Wrapper, options.Env, err = inputs.Sanitizer(shared.tool); err != nil {
			return exitTrouble, err
		}
	}
	options.Progress = progress.Start(call.stderr)
	result, err := inputs.Minimize(ctx, options)
	options.Progress.Close()
	if err != nil {
		return exitTrouble, err
	}
	if call.json {
		err = call.writeJSON(result)
	} else {
		err = result.WriteText(call.stdout)
	}
	switch {
	case result.Stopped == inputs.Interrupted:
		return exitTrouble, err
	case result.Cause == nil || result.Stopped == inputs.Vanished:
		return exitInconclusive, err
	default:
		return exitOK, err
	}
}

func (f *inputFlags) options(call *invocation, shared *minimizeFlags) (inputs.Options, error) {
	options := inputs.Options{
		Command: call.program, Match: shared.match, Stdin: call.stdin, Out: shared.out, Force: shared.force,
		Attempts: f.attempts, TimeLimit: shared.timeLimit, Timeout: shared.timeout,
	}
	switch {
	case len(call.program) == 0 || len(call.operands) > 0:
		return options, errors.New("--param and --lines run a program: give it after --, and no trace")
	case len(f.lines) > 1 || len(f.lines) == 1 && f.lines[0] == "":
		return options, errors.New("--lines takes one file")
	case f.attempts < 1:
		return options, errors.New("--attempts must be 1 or more")
	case len(f.lines) == 1:
		options.Lines = f.lines[0]
	}
	for _, text := range f.params {
		param, err := inputs.ParseParam(text)
		if err != nil {
			return options, err
		}
		options.Params = append(options.Params, param)
	}
	return options, options.Check()
}
