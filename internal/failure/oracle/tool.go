package oracle

import (
	"context"
	"slices"

	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// A toolOracle sees what a sanitizer reports, or natively what kills the context.
type toolOracle struct {
	*player
	found bool
	// concurrent says that the failure needs streams to overlap, so that no launch can be blamed.
	concurrent bool
	apart      bool // it showed only in a replay that was not exact
	asserts    bool // the failure is an assert
	// confirming says that the next trial is the first of a fresh process, which runs the driver's own assert.
	confirming bool
}

func newToolOracle(p *player) Oracle { return &toolOracle{player: p} }

func (o *toolOracle) Find(ctx context.Context, t *trace.Trace) (Observation, error) {
	result, err := o.run(ctx, t, replay.Trial{Serial: !o.concurrent, StopAtFault: !o.concurrent, Apart: true, CatchAsserts: asserted(t)})
	if err != nil {
		return Observation{}, err
	}
	seen := o.read(result)
	if len(seen.Faults) == 0 && seen.Unresolved == "" && !o.found && o.definition.Stage == MemoryStage && hasStreams(t) {
		if result, err = o.run(ctx, t, replay.Trial{}); err != nil {
			return Observation{}, err
		}
		o.concurrent = len(observationOf(result).Faults) > 0
		seen = o.read(result)
	}
	if len(seen.Faults) > 0 {
		o.found, o.apart, o.asserts = true, seen.Doubt != "", seen.Faults[0].Kind == cause.Assert
		o.pace(result.Elapsed)
	}
	return seen, nil
}

func (o *toolOracle) Observe(ctx context.Context, t *trace.Trace) (Observation, error) {
	result, err := o.run(ctx, t, replay.Trial{Serial: !o.concurrent, Apart: o.apart, CatchAsserts: o.asserts && !o.confirming})
	if o.confirming = false; err != nil {
		return refused(err)
	}
	return o.read(result), nil
}

func (o *toolOracle) Close() {
	o.confirming = true
	o.player.Close()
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
	if o.concurrent {
		return o.trialsRan() + ". The fault shows only when streams overlap: see trace-triage diff."
	}
	if o.asserts && o.definition.Tool == replay.Native {
		return o.player.Instrumentation() + " In the search, a failed assert ended only its own thread."
	}
	return o.player.Instrumentation()
}

// hasStreams reports whether work is in more than one stream.
func hasStreams(t *trace.Trace) bool {
	first := slices.IndexFunc(t.Ops, func(op trace.Op) bool { return op.IsWork() })
	return slices.ContainsFunc(t.Ops, func(op trace.Op) bool { return op.IsWork() && op.Stream != t.Ops[first].Stream })
}
