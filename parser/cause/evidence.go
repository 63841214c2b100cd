package cause

import (
	"cmp"
	"slices"
	"strings"

	"trace-triage/parser"
)

// Limits on what is kept, whatever the size of the logs.
const (
	// MaxFindings bounds the findings of each kind, so that a flood of leaks cannot hide a later fault.
	MaxFindings = 200
	maxMessages = 200 // distinct echoes, and as much noise
	maxRemarks  = 8   // of each other list
)

// evidence is all that the logs have shown so far.
type evidence struct {
	options      Options
	cutOnPurpose bool
	inputs       []*input

	tallies    []*tally
	byIdentity map[identity]*tally
	perKind    map[Kind]int
	innermost  map[parser.Frame]bool // the file and line of each finding's first frame
	dropped    int                   // reports beyond MaxFindings
	recent     recentReport
	names      nameCache

	echoes, noise messages
	sticky        parser.Error // the first echo of a failed kernel
	outcome
	debugger debuggerLog
	details  []string // the driver's words on API errors
	warnings []string
	cores    []string
	program  program
	job      job

	saidJob       bool // a next step has [wholeJob] in it
	fall          fall // once the logs have ended
	unknownErrors []string
	raised        string   // the first Python exception that is no CUDA error
	region        string   // the offloaded one that a runtime named after an error
	failedLaunch  string   // the kernel whose launch a framework says got the error
	nanFunction   string   // the backward function that anomaly detection named
	switchErrors  []string // the SXids of which the log has details
	hasDriverLog  bool
	watched       bool // the logs have a line of "trace-triage watch"
	stalled       bool // and a process made no progress, which is one of the failures
	dumping       bool // the driver began a core dump

	focus *test // that the next steps are about

	lines, shortenedLines int
}

func newEvidence(options Options) *evidence {
	return &evidence{
		options: options, byIdentity: map[identity]*tally{}, perKind: map[Kind]int{},
		innermost: map[parser.Frame]bool{}, names: nameCache{},
		job: job{ranks: map[string]*process{}, byPID: map[hostAndPID]*process{}, troubles: map[parser.Trouble]*commTrouble{}},
	}
}

func (e *evidence) take(in *input, event parser.Event) {
	if e.options.OnEvent != nil {
		e.options.OnEvent(event)
	}
	if mark, ok := event.(*parser.TestMark); ok {
		e.takeTestMark(in, mark)
		return
	}
	if member, ok := event.(*parser.Member); ok {
		e.job.takeMember(member)
		return
	}
	r := e.runOf(in, event)
	switch event := event.(type) {
	case *parser.Report:
		e.takeReport(r, event)
	case *parser.Assert:
		e.takeAssert(r, event)
	case *parser.Exception:
		e.count(r, e.fromException(event), event.Span, sampleOf(event.Position, 0))
	case *parser.APIError:
		e.takeAPIError(r, event)
	case *parser.RuntimeError:
		e.takeRuntimeError(r, event)
	case *parser.ErrorSite:
		e.takeErrorSite(r, event)
	case *parser.Xid:
		e.takeXid(r, event)
	case *parser.KernelMessage:
		e.count(r, e.fromKernelMessage(event), event.Span, sampleOf(event.Position, 0))
	case *parser.Raised:
		e.takeRaised(r, event)
	case *parser.Wait, *parser.Exit, *parser.CommError:
		e.takeJobEvent(r, event)
	case *parser.Watched:
		e.takeWatched(r, event)
	case *parser.Stop:
		e.takeStop(r, event)
	case *parser.Value:
		e.debugger.takeValue(event)
	case *parser.KernelEvent:
		e.debugger.takeKernel(event)
	case *parser.Banner:
		r.started++
	case *parser.Summary:
		e.takeSummary(r, event)
	case *parser.PrintLimit:
		e.unprinted += event.Omitted
	case *parser.Notice:
		e.takeNotice(r, event)
	}
}

// recoveryReach is how many lines after an error a program may say that it goes on.
const recoveryReach = 30

func (e *evidence) takeNotice(r *run, notice *parser.Notice) {
	switch notice.Kind {
	case parser.ProgramFailed:
		kind := FailedProgram
		if notice.Returned {
			kind = ExitStatus
		} else if notice.Segfault {
			kind = HostCrash
		}
		e.takeFailure(r, kind, notice.Text, notice.Line)
	case parser.UnknownError:
		e.unknownErrors = remember(e.unknownErrors, notice.Text)
		e.suspect(r, StrayError, notice.Text, notice.Line)
	case parser.NaNGradient:
		e.nanFunction = cmp.Or(e.nanFunction, clip(notice.Text))
		e.takeFailure(r, FailedProgram, notice.Text+" returned NaN", notice.Line)
		e.job.takeError(r, notice.Span, "got NaN from "+notice.Text, false)
	case parser.Recovered:
		if t := r.joinAttempt().printed; t != nil && r.printedAt > 0 && notice.Line-r.printedAt <= recoveryReach {
			t.recovered, r.printedAt = t.recovered+1, -recoveryReach
		}
	case parser.ExceptionChained:
		r.handlesFinding = r.faulted && r.exception == nil
	case parser.FailedLaunch:
		e.failedLaunch = cmp.Or(e.failedLaunch, clip(notice.Text))
	case parser.CoreDumpBegun:
		e.dumping = true
	case parser.StartMissing:
		e.addGap(r.input, HeadlessLog, notice.Text, 0)
	case parser.ProgramExited:
		r.exited = true
	case parser.NotChecked:
		r.unchecked, e.obstacle = true, cmp.Or(e.obstacle, notice.Obstacle)
		e.unchecked = remember(e.unchecked, notice.Text)
		e.suspect(r, Unchecked, notice.Text, notice.Line)
	case parser.ToolWarning:
		if notice.Obstacle == parser.UnsupportedCheck {
			r.harmless++ // A summary counts warnings too.
		}
		e.warnings = remember(e.warnings, notice.Text)
	case parser.DriverDetail:
		if !r.poisoned {
			e.details = remember(e.details, notice.Text)
		}
	case parser.CoreDump:
		e.cores = remember(e.cores, notice.Text)
	case parser.Program:
		r.scope.program.suggest(namedByTool, strings.Fields(clip(notice.Text))...)
	case parser.ToolCommand:
		e.program.takeCommand(clip(notice.Text))
	}
}

func (e *evidence) takeRaised(r *run, raised *parser.Raised) {
	text := clipTo(raised.Text, 300)
	if name, _, _ := strings.Cut(text, ":"); containsAny(name, "ChildFailedError", "CalledProcessError") {
		return // A launcher only passes on its child's status.
	}
	if e.job.isBeingStopped(r.input) {
		return
	}
	if at := e.userFrame(raised.Python, ""); at != nil {
		text += " (" + siteOf(at.File, at.Line, "") + ")"
	}
	if !r.failed && len(raised.Python) > 0 { // A script that does not compile has a frame, but no traceback's heading.
		e.takeFailure(r, FailedProgram, text, raised.Line)
	}
	e.raised = cmp.Or(e.raised, text)
	r.takeException(text, raised.Line)
	e.job.takeError(r, raised.Span, "raised "+text, false)
}

// remember adds text to a short list without repeats.
func remember(list []string, text string) []string {
	if len(list) == maxRemarks {
		return list
	}
	if text = clip(text); slices.Contains(list, text) {
		return list
	}
	return append(list, text)
}

func clip(text string) string { return clipTo(text, 1024) }

// clipTo copies text, so that the line it came from can be freed.
func clipTo(text string, limit int) string {
	if len(text) <= limit {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// messages are echoes or noise, grouped by error and call.
type messages struct {
	list  []Message
	index map[[3]string]int
}

func (m *messages) add(message Message) {
	key := [3]string{message.Error, message.Call, message.From}
	at, known := m.index[key]
	if !known && len(m.list) >= maxMessages {
		message = Message{Error: "other errors", Count: message.Count}
		key = [3]string{message.Error}
		at, known = m.index[key]
	}
	if known {
		m.list[at].Count += message.Count
		return
	}
	if m.index == nil {
		m.index = map[[3]string]int{}
	}
	message.Error, message.Call = clip(message.Error), clip(message.Call)
	m.index[[3]string{message.Error, message.Call, message.From}] = len(m.list)
	m.list = append(m.list, message)
}
