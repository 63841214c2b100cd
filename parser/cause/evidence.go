package cause

import (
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
	session  session
	details  []string // the driver's words on API errors
	warnings []string
	cores    []string
	program  program

	lines, shortenedLines int
}

func newEvidence(options Options) *evidence {
	return &evidence{
		options: options, byIdentity: map[identity]*tally{}, perKind: map[Kind]int{},
		innermost: map[parser.Frame]bool{}, names: nameCache{},
	}
}

func (e *evidence) take(in *input, event parser.Event) {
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
	case *parser.Stop:
		e.takeStop(r, event)
	case *parser.Value:
		e.session.takeValue(event)
	case *parser.KernelEvent:
		e.session.takeKernel(event)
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

func (e *evidence) takeNotice(r *run, notice *parser.Notice) {
	switch notice.Kind {
	case parser.ProgramFailed:
		r.failed = true
		e.failures = remember(e.failures, notice.Text)
	case parser.ProgramExited:
		r.exited = true
	case parser.NotChecked:
		r.unchecked = true
		e.unchecked = remember(e.unchecked, notice.Text)
	case parser.ToolWarning:
		e.warnings = remember(e.warnings, notice.Text)
	case parser.DriverDetail:
		if !r.poisoned {
			e.details = remember(e.details, notice.Text)
		}
	case parser.CoreDump:
		e.cores = remember(e.cores, notice.Text)
	case parser.Program:
		e.program.suggest(namedByTool, strings.Fields(clip(notice.Text))...)
	case parser.ToolCommand:
		e.program.takeCommand(clip(notice.Text))
	}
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
