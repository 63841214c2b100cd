package cause

import (
	"slices"

	"trace-triage/parser"
)

// A tally is a finding while its reports are being counted.
type tally struct {
	Finding
	input     int
	firstLine int // of any view of it

	class        parser.Class // of a sanitizer's report
	problem      string       // its words on the address
	errorKind    parser.ErrorClass
	warning      bool
	hazards      int
	process      string // that an Xid names
	precision    precision
	stopLine     int    // where cuda-gdb's stop frame differs from the exception
	nullArgument string // one that cuda-gdb shows as 0x0
	launchedBy   libraryCall
	inHeaders    bool // no device frame is outside the toolkit's headers
	// partial says that the report could be a poorer view of another finding.
	partial     bool
	printed     bool // only the program's own error message shows it
	mayHaveMore bool // the print limit hid reports
	spread
}

// A precision says how far a finding's place can be trusted.
type precision int

const (
	exact     precision = iota
	warpOnly            // the instruction is right; the thread is any of its warp
	stopFrame           // the instruction may be a little earlier
	imprecise           // neither is certain
)

// A spread is the range of all of a finding's reports, sampled or not.
type spread struct {
	placed    int
	low, high Sample
}

func (s *spread) addSample(sample *Sample) {
	if s.placed++; s.placed == 1 {
		s.low, s.high = *sample, *sample
	}
	for axis := range sample.Thread {
		s.low.Thread[axis] = min(s.low.Thread[axis], sample.Thread[axis])
		s.high.Thread[axis] = max(s.high.Thread[axis], sample.Thread[axis])
		s.low.Block[axis] = min(s.low.Block[axis], sample.Block[axis])
		s.high.Block[axis] = max(s.high.Block[axis], sample.Block[axis])
	}
	s.low.Address, s.high.Address = min(s.low.Address, sample.Address), max(s.high.Address, sample.Address)
}

// A placedSample is a sample, if the report names a thread.
type placedSample struct {
	Sample
	known bool
}

func sampleOf(at parser.Position, address parser.Address) placedSample {
	return placedSample{Sample{at.Thread, at.Block, address}, at.Known}
}

// count adds a report, given as a tally of its own, to the finding with its
// identity. It returns that finding, or nil if there are too many.
func (e *evidence) count(r *run, report *tally, span parser.Span, sample placedSample) *tally {
	id := report.identity()
	t := e.byIdentity[id]
	if t == nil && e.perKind[report.Kind] < MaxFindings {
		t = report
		t.own()
		t.input, t.Log, t.LogLine, t.Title = r.input.index, r.input.name, span.Line, t.title()
		t.firstLine = span.Line
		e.perKind[t.Kind]++
		if len(t.Stack) > 0 {
			e.innermost[parser.Frame{File: baseName(t.Stack[0].File), Line: t.Stack[0].Line}] = true
		}
		e.byIdentity[t.identity()], e.tallies = t, append(e.tallies, t)
		if id != t.identity() { // own has clipped it
			e.byIdentity[id] = t
		}
	} else if t != nil {
		t.warning = t.warning && report.warning
		if report.site() == t.site() && report.Access == t.Access {
			t.addConflicts(report.Conflicts)
		} else if t.Kind == Race && (report.Access != parser.Read || t.Access != parser.Read) {
			t.addConflicts([]Conflict{{report.Access, report.File, report.Line}})
		}
	}
	e.recount(r, t, sample)
	return t
}

// recount is all that a flood pays for each report.
func (e *evidence) recount(r *run, t *tally, sample placedSample) {
	r.faulted, r.reported = true, r.reported || t == nil || !t.printed
	if t == nil {
		e.dropped++
		return
	}
	r.poisoned = r.poisoned || t.isFatal()
	t.Count++
	if sample.known {
		t.addSample(&sample.Sample)
		if len(t.Samples) < MaxSamples {
			t.Samples = append(t.Samples, sample.Sample)
		}
	}
	t.Ranks = addRank(t.Ranks, r.rank)
	if len(t.Runs) < maxListed && !slices.Contains(t.Runs, r.number) {
		t.Runs = append(t.Runs, r.number)
	}
	if r.input.index != t.input {
		t.addLog(r.input.name)
	}
	if e.options.OnReport != nil {
		e.options.OnReport(&t.Finding)
	}
}

// maxListed bounds a finding's runs, logs and conflicts.
const maxListed = 64

func (t *tally) addLog(name string) {
	if name != t.Log && name != "" && len(t.AlsoIn) < maxListed && !slices.Contains(t.AlsoIn, name) {
		t.AlsoIn = append(t.AlsoIn, name)
	}
}

func (t *tally) addConflicts(conflicts []Conflict) {
	for _, conflict := range conflicts {
		if len(t.Conflicts) < maxListed && !slices.Contains(t.Conflicts, conflict) {
			conflict.File = clip(conflict.File)
			t.Conflicts = append(t.Conflicts, conflict)
		}
	}
}

// own replaces what t borrows from an event with bounded copies.
func (t *tally) own() {
	const maxSignature, maxStack = 16 << 10, 16
	t.Signature = clipTo(t.Signature, maxSignature)
	for _, text := range []*string{&t.Kernel, &t.Functor, &t.Function, &t.File, &t.Source, &t.Assertion, &t.Error, &t.Call, &t.problem} {
		*text = clip(*text)
	}
	if t.Stack = slices.Clone(t.Stack); len(t.Stack) > maxStack {
		t.Stack = slices.Clone(slices.Delete(t.Stack, maxStack-1, len(t.Stack)-1))
	}
	for i := range t.Stack {
		frame := &t.Stack[i]
		frame.Function, frame.File = clip(parser.Demangle(frame.Function)), clip(frame.File)
	}
	conflicts := t.Conflicts
	t.Conflicts = nil
	t.addConflicts(conflicts)
}

// isFatal says that the fault destroys the context, so that later calls fail.
func (t *tally) isFatal() bool {
	switch t.Kind {
	case Race, Uninitialized, Leak, UnusedMemory, APIError, UseAfterFree:
		return false
	}
	return true
}

// isNews says that t will not turn out to be a repeat or a detail.
func (t *tally) isNews() bool {
	return t.Kind == Hardware || t.OnDevice && (t.Kind != Assert || t.Assertion != "" || t.File != "")
}
