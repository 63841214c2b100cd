package replay

import (
	"time"

	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
	"trace-triage/replay/wire"
)

// A Trial says how to run a trace once. Every trial starts from fresh module
// variables and zeroed buffers, or unwritten ones under initcheck.
type Trial struct {
	// Serial waits for each piece of work before the next, which ties every
	// fault to its operation and hides every race between streams.
	Serial bool
	// StopAtFault ends a serial trial soon after the first fault on the device.
	StopAtFault bool
	// CatchAsserts makes a failed assert of a native, serial trial far cheaper. It then ends only its own
	// thread, so all the failing threads of its launch report, up to about a thousand.
	CatchAsserts bool
	Probes       []Probe
	// Watches serve this module's comparison of values, and may change with any release.
	Watches []wire.Watch
	// Code, unless nil, replaces that of the Options.
	Code map[trace.ModuleID]string
	// Zeroed zeroes fresh buffers under initcheck too, for comparing results.
	Zeroed bool
	// Apart makes memcheck look again if it finds nothing in a trace whose buffers lie end to
	// end, with those moved apart even by guessed pointers. What it then finds has a Doubt.
	Apart bool
	// TimeLimit, unless zero, replaces that of the Options.
	TimeLimit time.Duration
}

// A Probe reads memory after an operation, or at the end where After is zero.
// It waits for the whole device first. Under initcheck it is itself a read.
type Probe struct {
	After trace.OpID
	At    trace.Pointer
	// Size is zero for the rest of the buffer.
	Size int64
	// WantBytes asks for the content as well as its hash.
	WantBytes bool
}

// A Reading is what a probe saw, with pointer words zeroed. It is empty if the
// trial did not get that far, or the buffer was not allocated.
type Reading struct {
	Hash  trace.Hash
	Bytes []byte
}

// An Ending is why a trial ended.
type Ending string

// Only Completed shows that something did not happen. A fault that was seen
// counts whatever the ending.
const (
	Completed Ending = "completed"
	Stopped   Ending = "stopped"   // by StopAtFault
	Faulted   Ending = "faulted"   // a kernel's fault killed the context
	Flooded   Ending = "flooded"   // too many reports to wait for the rest
	TimedOut  Ending = "timed-out" // the worker was stopped
	Died      Ending = "died"      // the worker crashed
)

// A Result is what one trial showed.
type Result struct {
	Ending Ending
	// Faults holds the first-hand findings, in cause order. In a serial trial
	// those of an earlier operation come first.
	Faults []Fault
	// ReadBacks has the hash of each read-back that finished.
	ReadBacks map[trace.OpID]trace.Hash
	// Readings answers the trial's probes, in their order.
	Readings []Reading
	// Sights answers the watches that the trial got to, by their index.
	Sights map[int]wire.Sight
	// Moved lists the allocations that were not at their recorded addresses.
	Moved []trace.BufferID
	// Doubt, if set, says how that may have changed the data. A fault need then not be the program's.
	Doubt string
	// Log is what the sanitizer and the kernels printed.
	Log     []byte
	Elapsed time.Duration

	addressTaken bool // nothing ran
	caught       bool // it ended with an assert that the worker caught
}

// A Fault is a finding, placed in the trace.
type Fault struct {
	*cause.Finding
	// Op is zero where the trial was not serial and several launches fit the report.
	Op trace.OpID
	// Buffer is the one that a bad access was meant for, judged from the
	// pointers that the launch had. It is zero for Nowhere.
	Buffer trace.BufferID
	Side   Side
	// Offset is that of the reported access that came nearest to the buffer.
	Offset int64
	// Places holds the accesses of the finding's Samples, in their order. One
	// that is near no buffer is zero.
	Places []trace.Pointer
}

// A Side is where an access fell, seen from its buffer.
type Side string

// The sides of a buffer.
const (
	Nowhere Side = "" // no global address, a null pointer, or far from every buffer
	Inside  Side = "inside"
	Before  Side = "before"
	After   Side = "after"
	Freed   Side = "freed"
)

// Fidelity says how well a replay's read-backs matched the program's.
type Fidelity struct {
	Checked        int        `json:"checked"`
	Matched        int        `json:"matched"`
	FirstDifferent trace.OpID `json:"first_different,omitempty"`
}

// Fidelity compares the read-backs that both the trace and the trial have a hash for.
func (r *Result) Fidelity(t *trace.Trace) Fidelity {
	var f Fidelity
	for i := range t.Ops {
		op := &t.Ops[i]
		got, ok := r.ReadBacks[op.ID]
		if !ok || op.Hash == "" {
			continue
		}
		f.Checked++
		if got == op.Hash {
			f.Matched++
		} else if f.FirstDifferent == 0 {
			f.FirstDifferent = op.ID
		}
	}
	return f
}
