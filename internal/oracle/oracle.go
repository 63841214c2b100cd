// Package oracle holds the ways in which a replayed trace can be seen to fail:
// a sanitizer's report, a native fault, a NaN, or a result that depends on the
// schedule. Each runs one GPU process at a time.
package oracle

import (
	"context"
	"fmt"
	"math"
	"path"
	"slices"
	"time"

	"trace-triage/parser"
	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// The names of the oracles.
const (
	Memcheck  = string(replay.Memcheck)
	Initcheck = string(replay.Initcheck)
	Racecheck = string(replay.Racecheck)
	Synccheck = string(replay.Synccheck)
	Native    = string(replay.Native)
	NaN       = "nan"
	Schedule  = "schedule"
)

var (
	// Tools lists the oracles that need compute-sanitizer.
	Tools = []string{Memcheck, Initcheck, Racecheck, Synccheck}
	// Names lists all oracles.
	Names = append(slices.Clone(Tools), Native, NaN, Schedule)
)

// An Oracle replays traces and says what went wrong.
type Oracle interface {
	// Name is what a minimized trace's header calls the oracle.
	Name() string
	// Find looks for the earliest failure of a whole trace.
	Find(ctx context.Context, t *trace.Trace) (Observation, error)
	// Observe runs a part of the trace in which Find saw a failure.
	Observe(ctx context.Context, t *trace.Trace) (Observation, error)
	// Read replays a trace and returns what the probes saw. What a replay did not reach is nil.
	Read(ctx context.Context, t *trace.Trace, probes []replay.Probe) ([][]byte, error)
	// Present adds to such a part what Find needs to see the failure there too.
	Present(t *trace.Trace) *trace.Trace
	// Instrumentation says in a sentence how the replays differ from the program's run.
	Instrumentation() string
	// Close ends the GPU process. The next call starts a fresh one.
	Close()
}

// Options configure an oracle.
type Options struct {
	// Timeout limits a replay. If it is zero, the limit follows from how long Find took.
	Timeout time.Duration
	// Element, one of ElementNames, is the type of buffers that no kernel declares.
	Element string
	// Code is as in [replay.Options].
	Code map[trace.ModuleID]string
	// OnTrial, if set, is called before each replay.
	OnTrial func()
}

// New returns the oracle of a name. It starts no process yet.
func New(name string, options Options) (Oracle, error) {
	if !slices.Contains(Names, name) {
		return nil, fmt.Errorf("unknown oracle %.40q", name)
	}
	tool := replay.Native
	if slices.Contains(Tools, name) {
		tool = replay.Tool(name)
	}
	runner, err := replay.NewRunner(replay.Options{Tool: tool, Code: options.Code})
	if err != nil {
		return nil, err
	}
	p := &player{name: name, runner: runner, options: options, limit: options.Timeout}
	switch name {
	case NaN:
		return &nanOracle{player: p}, nil
	case Schedule:
		return &scheduleOracle{player: p}, nil
	default:
		return &toolOracle{player: p}, nil
	}
}

// An Observation is what one replay showed.
type Observation struct {
	// Faults are in cause order.
	Faults []Fault
	// Unresolved says why the absence of a fault proves nothing.
	Unresolved string
	// Moot says why the oracle has nothing to look at in this trace.
	Moot string
	Log  string
}

// A Fault is a finding, placed in the trace. The Places of a NaN are the first and the last.
type Fault struct {
	replay.Fault
	// Rival is the operation that Op races with, if any.
	Rival trace.OpID
	// Flood says that the replay was stopped before the reports ended.
	Flood bool
	// Unnamed says that Kernel is only inferred, from there being no other.
	Unnamed bool
}

// An Identity is what makes two faults the same failure. It leaves out the
// exact address, the instruction, the thread and the block.
type Identity struct {
	Kind   cause.Kind
	Kernel string
	Site   string
	Access parser.Access
	Buffer trace.BufferID
	Side   replay.Side
	// Width tells a stale or stray pointer from one that lost all or half of itself with the dropped data.
	Width addressWidth
	// Detail tells apart failures that have no site: a driver's error, or NaN from Inf.
	Detail string
}

// Identity returns the failure that f is a case of.
func (f Fault) Identity() Identity {
	id := Identity{Kind: f.Kind, Kernel: f.Kernel, Site: f.Function, Access: f.Access, Buffer: f.Buffer, Side: f.Side, Width: f.width()}
	if f.File == "" {
		id.Detail = f.Error
	} else {
		id.Site = fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
	}
	if f.Unnamed {
		id.Kernel = ""
	}
	if f.Kind == cause.Race {
		id.Access = "" // a tool may name either side first
	}
	return id
}

// An addressWidth is how much of a pointer the highest bad address needs.
type addressWidth int

const (
	wholeAddress addressWidth = iota // or none is known
	halfAddress
	nullAddress // plus an offset
)

func (f Fault) width() addressWidth {
	const lowestAllocation = 1 << 20
	var highest parser.Address
	for _, sample := range f.Samples {
		highest = max(highest, sample.Address)
	}
	switch {
	case f.Address == nil || f.Buffer != 0 || f.Space == parser.Shared || f.Space == parser.Local || highest > math.MaxUint32:
		return wholeAddress
	case highest >= lowestAllocation:
		return halfAddress
	default:
		return nullAddress
	}
}
