package run

import (
	"context"
	"slices"
	"time"

	"trace-triage/parser/cause"
)

// An investigation takes one command through the tools.
type investigation struct {
	*session
	command []string
	own     []*Run // the runs of this command
	rates   []*Rate

	native   *Run // the first native run, to compare the tools' with
	unsteady bool // the native runs differ among themselves
	poolsOff bool // memcheck passed without the pools
}

func (s *session) investigate(ctx context.Context, command []string) (*Result, error) {
	in := &investigation{session: s, command: command}
	for _, tool := range s.tools() {
		if err := in.apply(ctx, tool); err != nil {
			return nil, err
		}
		if in.interrupted || !s.All && in.settled(tool) {
			break
		}
	}
	return &Result{Diagnosis: in.conclude(), Rates: in.rates}, nil
}

// settled reports whether the tools after this one have nothing to add.
func (in *investigation) settled(tool Tool) bool {
	return slices.ContainsFunc(in.own, func(run *Run) bool {
		if !run.discounted && (run.ending == timedOut || run.Tool == Memcheck && !run.completed()) {
			return true // The next tool is slower still, or fails to start in the same way.
		}
		// A native finding, such as an assert, may follow from an overrun that only memcheck sees.
		found := run.finding()
		return found != nil && (tool != Native || found.Kind == cause.Hardware)
	})
}

func (in *investigation) apply(ctx context.Context, tool Tool) error {
	variant, env := "", []string(nil)
	switch {
	case tool == Native && in.Poison:
		variant, env = poisoned, in.poison
	case tool == Initcheck && in.poolsOff: // A pool's reused memory counts as written.
		variant, env = noPool, in.poolSettings()
	}
	if err := in.repeat(ctx, tool, variant, env); err != nil {
		return err
	}
	last := in.own[len(in.own)-1]
	switch {
	case in.interrupted:
		return nil
	case last.discounted:
		return in.repeat(ctx, tool, "", nil)
	case tool == Memcheck && in.poolsMayHide():
		err := in.repeat(ctx, tool, noPool, in.poolSettings())
		in.poolsOff = err == nil && in.own[len(in.own)-1].completed()
		return err
	}
	return nil
}

// repeat runs the command under one tool as often as was asked.
func (in *investigation) repeat(ctx context.Context, tool Tool, variant string, env []string) error {
	wanted, finished, failures := in.repeats(tool), 0, 0
	reported := time.Now()
	in.begin(&Run{Tool: tool, Variant: variant}, wanted)
	for range wanted {
		run, err := in.execute(ctx, in.command, tool, variant, env)
		if err != nil {
			return err
		}
		in.weigh(run)
		if in.interrupted || run.discounted {
			break
		}
		if run.Failed {
			failures++
		}
		// A run that a tool did not finish neither passed nor failed.
		if run.Failed || run.completed() {
			finished++
		}
		if wanted > 1 && time.Since(reported) > 5*time.Second {
			in.Progress("%d of %d runs done, %d failed", finished, wanted, failures)
			reported = time.Now()
		}
	}
	if in.isRepeated(tool) && finished > 0 {
		in.rates = append(in.rates, newRate(tool, failures, finished, in.TargetRate))
	}
	return nil
}

func (in *investigation) begin(run *Run, times int) {
	switch {
	case len(in.Sweep) > 0: // A sweep reports by point.
	case times > 1:
		in.Progress("running %s, %d times", run.title(), times)
	default:
		in.Progress("running %s", run.title())
	}
}

// weigh sets a run against the earlier ones.
func (in *investigation) weigh(run *Run) {
	if run.Variant == noPool && in.causedByRetry(run) {
		run.discounted = true
		run.Result = "not counted: " + run.Result
	}
	in.own = append(in.own, run)
	switch {
	case in.native == nil:
		if run.Tool == Native {
			in.native = run
			return
		}
	case run.Tool == Native:
		in.unsteady = in.unsteady || run.ending == byItself && (run.printed.digest != in.native.printed.digest || run.outcome.Status != in.native.outcome.Status)
	case !in.unsteady:
		run.compare(in.native)
	}
	run.printed.head, run.printed.stdout = nil, nil // Many repeats must not fill the memory.
}
