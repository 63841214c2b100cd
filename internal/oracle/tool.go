package oracle

import (
	"context"
	"errors"
	"slices"

	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// A toolOracle sees what a sanitizer reports, or natively what kills the context.
type toolOracle struct {
	*player
	found bool
	// concurrent says that the failure needs streams to overlap, so that no launch can be blamed.
	concurrent bool
}

func (o *toolOracle) Find(ctx context.Context, t *trace.Trace) (Observation, error) {
	result, err := o.run(ctx, t, replay.Trial{Serial: !o.concurrent, StopAtFault: !o.concurrent})
	if err != nil {
		return Observation{}, err
	}
	seen := o.read(result)
	if len(seen.Faults) == 0 && seen.Unresolved == "" && !o.found && (o.name == Memcheck || o.name == Native) && hasStreams(t) {
		if result, err = o.run(ctx, t, replay.Trial{}); err != nil {
			return Observation{}, err
		}
		o.concurrent = len(observationOf(result).Faults) > 0
		seen = o.read(result)
	}
	if len(seen.Faults) > 0 {
		o.found = true
		o.pace(result.Elapsed)
	}
	return seen, nil
}

func (o *toolOracle) Observe(ctx context.Context, t *trace.Trace) (Observation, error) {
	result, err := o.run(ctx, t, replay.Trial{Serial: !o.concurrent})
	if errors.Is(err, replay.ErrCannotRun) {
		return Observation{Unresolved: err.Error()}, nil
	} else if err != nil {
		return Observation{}, err
	}
	return o.read(result), nil
}

func (o *toolOracle) read(result *replay.Result) Observation {
	seen := observationOf(result)
	for i := range seen.Faults {
		// Without waits, what a replay can tell of a fault depends on how few launches are left.
		if fault := &seen.Faults[i]; o.concurrent {
			fault.Op, fault.Unnamed = 0, fault.Tool == "driver"
		}
	}
	return seen
}

func (o *toolOracle) Instrumentation() string {
	how := "The trials ran under " + o.name
	switch o.name {
	case Native:
		how = "The trials ran without a sanitizer"
	case Memcheck:
		how += " with padded buffers"
	}
	if o.concurrent {
		return how + ". The fault shows only when streams overlap: see trace-triage diff."
	}
	return how + ", waiting after each operation, which changes the schedule."
}

// hasStreams reports whether work is in more than one stream.
func hasStreams(t *trace.Trace) bool {
	first := slices.IndexFunc(t.Ops, func(op trace.Op) bool { return op.IsWork() })
	return slices.ContainsFunc(t.Ops, func(op trace.Op) bool { return op.IsWork() && op.Stream != t.Ops[first].Stream })
}
