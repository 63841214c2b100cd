package cause

import (
	"cmp"
	"slices"

	"trace-triage/parser"
)

// A tally is a finding while its reports are being counted.
type tally struct {
	Finding
	input     int
	firstLine int           // of any view of it
	origin    parser.Origin // of the first report
	otherLogs map[string]bool
	rival     string // see [identity]
	spread

	// What a sanitizer or a debugger has said.
	class        parser.Class
	problem      string // its words on the address
	warning      bool
	hazards      int
	precision    precision
	stopLine     int    // where cuda-gdb's stop frame differs from the exception
	nullArgument string // one that cuda-gdb shows as 0x0
	launchedBy   libraryCall
	inHeaders    bool // no device frame is outside the toolkit's headers
	mayHaveMore  bool // the print limit hid reports

	// What the program has printed.
	printed   bool // only its own error message shows the finding
	errorKind parser.ErrorClass
	trap      parser.TrapReason // of a kernel's message
	trouble   parser.Trouble    // of an error of NCCL
	message   string            // the text of either, or what an Xid of no known kind means
	recovered int               // reports after which it said that it goes on
	dismissed bool              // it did go on

	// What the driver has logged.
	process    string
	engine     string // of a bad access that no kernel made: "copy", "NVDEC"
	sightings  []sighting
	secondHand bool   // only another Xid names this one
	unrelated  string // why it is probably not the job's

	watched      bool   // "trace-triage watch" saw it end a process, and origin is from there
	partial      bool   // the report could be a poorer view of another finding
	viewOf       *tally // the finding that it was merged into
	test         *test  // the first that it occurred in
	outsideTests bool   // a report came while no test ran
}

func (t *tally) whole() *tally { return cmp.Or(t.viewOf, t) }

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

// sampleOf returns nil if the report names no thread.
func sampleOf(at parser.Position, address parser.Address) *Sample {
	if !at.Known {
		return nil
	}
	return &Sample{at.Thread, at.Block, address}
}

// count adds a report, given as a tally of its own, to the finding with its
// identity. It returns that finding, or nil if there are too many.
func (e *evidence) count(r *run, report *tally, span parser.Span, sample *Sample) *tally {
	id := report.identity()
	t := e.byIdentity[id]
	if t == nil && e.perKind[report.Kind] < MaxFindings {
		t = report
		t.own()
		t.input, t.Log, t.LogLine, t.Title = r.input.index, r.input.name, span.Line, t.title()
		t.firstLine, t.origin = span.Line, span.Origin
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
	if t != nil {
		t.addUser(report.Caller)
		t.addUser(report.NoticedAt)
		if t.Tool != toolDriver && t.trap != parser.PeerTimeout && (t.isFatal() || t.printed) {
			e.job.takeError(r, span, "", t.isFatal())
		}
	}
	e.recount(r, t, sample)
	return t
}

// recount is all that a flood pays for each report.
func (e *evidence) recount(r *run, t *tally, sample *Sample) {
	r.faulted, r.reported = true, r.reported || t == nil || !t.printed
	if t == nil {
		e.dropped++
		return
	}
	attempt, fatal := r.joinAttempt(), t.isFatal()
	r.exception = nil
	r.poisoned, attempt.fatal, r.found = r.poisoned || fatal, attempt.fatal || fatal, t
	if fatal && attempt.culprit == nil {
		attempt.culprit = t
	}
	if t.printed {
		attempt.printed = t
	} else if t.Kind != Leak && t.Kind != UnusedMemory {
		attempt.harmful = true
	}
	e.blame(r, t)
	t.Count++
	if sample != nil {
		t.addSample(sample)
		if len(t.Samples) < MaxSamples {
			t.Samples = append(t.Samples, *sample)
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

// maxListed bounds a finding's runs, users and conflicts.
const maxListed = 64

func (t *tally) addLog(name string) {
	if name != t.Log && name != "" && !t.otherLogs[name] {
		if t.otherLogs == nil {
			t.otherLogs = map[string]bool{}
		}
		t.AlsoIn, t.otherLogs[name] = append(t.AlsoIn, name), true
	}
}

// addUser notes a frame that used a framework's kernel, or that printed an error.
func (t *tally) addUser(frame *parser.Frame) {
	if frame == nil || !isPython(*frame) && !t.printed || len(t.Users) == maxListed {
		return
	}
	t.listUser(userOf(frame))
}

func (t *tally) listUser(user string) {
	if !slices.Contains(t.Users, user) {
		t.Users = append(t.Users, user)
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
	for _, text := range []*string{&t.Kernel, &t.Functor, &t.Function, &t.File, &t.Source, &t.Assertion, &t.Error, &t.Call, &t.problem,
		&t.message} {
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
	case Race, Uninitialized, Leak, UnusedMemory, APIError:
		return false
	case UseAfterFree: // The sanitizer's report of one lets the program go on.
		return t.watched
	case InvalidAddress, Misaligned, BadFree, Barrier, Assert, Trap, StackOverflow, IllegalInstruction, Hardware, Other:
	case NaN, Hang, Schedule, ProgramFailure, WrongValue: // No log shows these.
	}
	return true
}

// isNews says that t will not turn out to be a repeat or a detail.
func (t *tally) isNews() bool {
	return t.Kind == Hardware || t.OnDevice && (t.Kind != Assert || t.Assertion != "" || t.File != "")
}
