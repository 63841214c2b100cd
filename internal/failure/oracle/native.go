package oracle

import (
	"slices"

	"trace-triage/internal/failure"
	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// Native sees what kills the context without a sanitizer: an assert, a trap or a wild access.
var Native = &Definition{Name: "native", Tool: replay.Native, Stage: MemoryStage, new: newToolOracle}

// withNative adds Native to the sanitizer's oracles of its stage, where that is worth a replay.
func withNative(others []*Definition, traces []*trace.Trace) []*Definition {
	switch {
	case len(others) == 0 || slices.ContainsFunc(traces, AssertedLate):
		return append([]*Definition{Native}, others...)
	case slices.ContainsFunc(traces, Crashed): // memcheck may hide that fault
		return append(others, Native)
	default:
		return others
	}
}

// Crash returns the index of the call at which the recorded program met a fault on the device, or -1.
func Crash(t *trace.Trace) int {
	return slices.IndexFunc(t.Ops, func(op trace.Op) bool { return op.Kind == trace.Failure && failure.ByKernel(op.Detail) })
}

// Crashed reports whether there is such a call.
func Crashed(t *trace.Trace) bool { return Crash(t) >= 0 }

// Failed reports whether the recorded program is known to have ended with an error or a signal.
func Failed(t *trace.Trace) bool {
	return t.Outcome != nil && (t.Outcome.ExitStatus != 0 || t.Outcome.Signal != "")
}

// AssertedLate reports whether a program died of an assert, after more launches than memcheck checks in a few seconds.
func AssertedLate(t *trace.Trace) bool {
	const manyLaunches = 2000
	return asserted(t) && LaunchNumber(t, t.Ops[Crash(t)].ID) > manyLaunches
}

func asserted(t *trace.Trace) bool {
	crash := Crash(t)
	if crash < 0 {
		return false
	}
	kind, _ := failure.Kind(t.Ops[crash].Detail)
	return kind == cause.Assert
}

// LaunchNumber counts the launches up to an operation, as the recorder does.
func LaunchNumber(t *trace.Trace, id trace.OpID) int {
	number := 0
	for i := 0; i < len(t.Ops) && t.Ops[i].ID <= id; i++ {
		if t.Ops[i].Kind == trace.Launch {
			number++
		}
	}
	return number
}
