// Package oracle holds the ways in which a replayed trace can be seen to fail:
// a sanitizer's report, a native fault, a NaN, or a result that depends on the
// schedule. Each runs one GPU process at a time.
//
// To add one, write a file with its [Definition], and list that in registry.go. One that only reads a
// tool's reports is made by [newToolOracle]. Any other has a type that embeds [player], which has a
// default for every method of [Oracle] but Find and Observe.
package oracle

import (
	"context"
	"time"

	"trace-triage/internal/failure/values"
	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/export"
	"trace-triage/replay/trace"
)

// An Oracle replays traces and says what went wrong.
type Oracle interface {
	Definition() *Definition
	// Find looks for the earliest failure of a whole trace.
	Find(ctx context.Context, t *trace.Trace) (Observation, error)
	// Observe runs a part of the trace in which Find saw a failure.
	Observe(ctx context.Context, t *trace.Trace) (Observation, error)
	// Read replays a trace and returns what the probes saw. What a replay did not reach is nil.
	Read(ctx context.Context, t *trace.Trace, probes []replay.Probe) ([][]byte, error)
	// Within reports whether a part's fault stays in the places where the original had it.
	Within(original, fault Fault) bool
	// ShownByProgram reports whether the recorded program's own output shows a fault.
	ShownByProgram(t *trace.Trace, fault *cause.Finding) bool
	// Present adds to a part of the trace what Find needs to see the failure there too.
	Present(t *trace.Trace) *trace.Trace
	// Export returns what to give to [export.Write] for a presented trace.
	Export(t *trace.Trace, fault *cause.Finding) (*trace.Trace, export.Options)
	// Reproduced reports whether the exported program showed the fault, given its diagnosed output and whether it failed.
	Reproduced(fault *cause.Finding, output *cause.Diagnosis, failed bool) bool
	// Instrumentation tells a user how the replays differ from the program's run.
	Instrumentation() string
	// Close ends the GPU process. The next call starts a fresh one.
	Close()
}

// A Definition is what is known of an oracle before it runs.
type Definition struct {
	// Name is the value of minimize's --tool, and what a minimized trace's header calls the oracle.
	Name string
	// Tool is the sanitizer's tool that its replays run under, if any.
	Tool replay.Tool
	// Stage says when it is tried, if the user names no oracle.
	Stage Stage
	// Finds, if set, is the kind of fault that only this oracle sees, and Traits are those of that kind.
	Finds  cause.Kind
	Traits Traits
	// ChecksResults says that it looks at a replay's data, and that no tool reports its faults.
	// Clean then tells a user what it means that it found none.
	ChecksResults bool
	Clean         string

	new func(*player) Oracle
	// testClaims, if set, settles the tool's reports of a program, given what Find saw in a recording of it.
	testClaims func(ctx context.Context, t *trace.Trace, claims []*cause.Finding, seen *Observation, options Options) error
}

// Traits say how a fault can be shrunk and explained. The zero value fits a fault that bad values cause, such as an overrun.
type Traits struct {
	// AnyValues says that no value is to blame, so zeros in the place of dropped data cannot cause it.
	AnyValues bool
	// AnyCount says that the number of its reports does not tell it from another fault.
	AnyCount bool
	// AnyProducer says that the launch is to blame whatever made its inputs, so no earlier launch need stay.
	AnyProducer bool
	// InHistory says that it comes of which operations ran earlier, and when, not of the bytes that they left.
	// A snapshot of memory hides it.
	InHistory bool
	// InHostCode says that no change to a kernel is expected to fix it.
	InHostCode bool
	// Computed says that it is a value which the launch wrote. The fault names the element, and no thread.
	Computed bool
}

// NeedsSanitizer reports whether its replays run under compute-sanitizer.
func (d *Definition) NeedsSanitizer() bool { return d.Tool != replay.Native }

// Options configure an oracle.
type Options struct {
	// Timeout limits a replay. If it is zero, the limit follows from how long Find took.
	Timeout time.Duration
	// Element, one of ElementNames, is the type of buffers that no kernel declares.
	Element string
	// Tolerances are for [Values]. Where they are not set, those in the trace's header apply.
	Tolerances values.Tolerances
	// Code is as in [replay.Options].
	Code map[trace.ModuleID]string
	// Chosen says that the user named this oracle, so [Detect] looks longer for a flaky failure.
	Chosen bool
	// OnTrial, if set, is called before each replay.
	OnTrial func()
}

// New returns an oracle of this definition. It starts no process yet.
func (d *Definition) New(options Options) (Oracle, error) {
	p, err := newPlayer(d, options)
	if err != nil {
		return nil, err
	}
	return d.new(p), nil
}
