package oracle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"trace-triage/internal/proof"
	"trace-triage/minimize"
	"trace-triage/parser"
	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// A scheduleOracle sees results that depend on the order in which streams run.
type scheduleOracle struct {
	*player
	fault Fault
}

func (o *scheduleOracle) replay(ctx context.Context, t *trace.Trace, serial bool, limit time.Duration) (*replay.Result, error) {
	return o.run(ctx, t, replay.Trial{Serial: serial, TimeLimit: limit})
}

func (o *scheduleOracle) Find(ctx context.Context, t *trace.Trace) (Observation, error) {
	proved, err := proof.FindMissingWaits(ctx, o.replay, t)
	if err != nil {
		return Observation{}, err
	}
	finding := &cause.Finding{Kind: cause.Schedule, Title: "the result depends on the schedule", OnDevice: true, Count: 1}
	o.fault = Fault{Fault: replay.Fault{Finding: finding}}
	switch proved.Verdict {
	case proof.Ordered:
		return Observation{Moot: "the trace allows only one order"}, nil
	case proof.Independent:
		return Observation{}, nil
	case proof.Undecided:
		return Observation{Unresolved: proved.Reason}, nil
	case proof.Unexplained:
		finding.Explanation = "Another order that the streams allow gives another result, and no added wait mends that."
	case proof.Confirmed:
		wait := proved.Waits[0]
		first, second := &t.Ops[wait.First], &t.Ops[wait.Second]
		o.fault.Op, o.fault.Rival, o.fault.Buffer = second.ID, first.ID, wait.FirstAccess.At.Buffer
		if second.Launch != nil {
			finding.Kernel = nameOf(t, second)
		}
		finding.Title = fmt.Sprintf("%s does not wait for %s", nameOf(t, second), nameOf(t, first))
		finding.Explanation = fmt.Sprintf("Nothing orders operation %d in stream %d after operation %d in stream %d, and the result depends on which runs first.",
			second.ID, second.Stream, first.ID, first.Stream)
		if o.fault.Buffer != 0 {
			finding.Explanation += fmt.Sprintf(" Both reach %v.", o.fault.Buffer)
		}
	}
	return o.seen(), nil
}

func (o *scheduleOracle) seen() Observation {
	return Observation{Faults: []Fault{o.fault}, Log: o.fault.Explanation + "\n"}
}

func nameOf(t *trace.Trace, op *trace.Op) string {
	if op.Launch == nil {
		return "the " + string(op.Kind)
	}
	return parser.BareName(t.Kernels[op.Launch.Kernel].Name)
}

func (o *scheduleOracle) Observe(ctx context.Context, t *trace.Trace) (Observation, error) {
	verdict, err := proof.DependsOnSchedule(ctx, o.replay, t)
	switch {
	case errors.Is(err, replay.ErrCannotRun):
		return Observation{Unresolved: err.Error()}, nil
	case err != nil:
		return Observation{}, err
	case verdict == minimize.Unresolved:
		return Observation{Unresolved: "a replay did not end"}, nil
	case verdict == minimize.Fails:
		return o.seen(), nil
	default:
		return Observation{}, nil
	}
}

// Present reads back, at the end, the buffers that are still there.
func (*scheduleOracle) Present(t *trace.Trace) *trace.Trace {
	const largest = 64 << 20
	reached := slices.Concat(t.Reach()...)
	slices.Sort(reached)
	added := []trace.Op{{Kind: trace.SyncDevice}}
	for _, id := range slices.Compact(reached) {
		if size := t.Buffers[id].Size; size <= largest && IsLive(t, id, len(t.Ops)) {
			added = append(added, trace.Op{Kind: trace.ReadBack, Src: trace.Pointer{Buffer: id}, Size: size, Blocking: true})
		}
	}
	return Insert(t, len(t.Ops), added...)
}

func (*scheduleOracle) Instrumentation() string {
	return "The trials forced orders that the streams allow, and compared each with the serialised result. Left to itself, the race may show less often."
}
