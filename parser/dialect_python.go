package parser

import (
	"bytes"
	"regexp"
	"slices"
)

// Python's tracebacks, which give the error below them a stack.
var pythonDialect = dialect{
	lastResort(opening[pythonFrameLine](anywhere, `File "/`)),
	lastResort(opening[tracebackLine](anywhere, "Traceback (most")),
	opening[chainLine](anywhere, "During handling of the above", "The above exception was"),
}

// A traceback is the Python frames seen last, outermost first.
type traceback struct {
	frames []Frame
	line   int
	raised bool // its last line has come

	inNotebook bool
}

// Traceback (most recent call last):
type tracebackLine struct {
	Text text `parser:"@'Traceback' '(' 'most' 'recent'"`
}

func (*tracebackLine) apply(a *assembler, l *line) {
	a.traceback = traceback{frames: a.traceback.frames[:0], line: a.line, inNotebook: notebookHeading.MatchString(l.raw)}
	a.notice(ProgramFailed, "a Python traceback")
}

// During handling of the above exception, another exception occurred:
// The above exception was the direct cause of the following exception:
type chainLine struct {
	Text text `parser:"@(('During' 'handling' 'of')? 'the' 'above' 'exception')"`
}

func (*chainLine) apply(a *assembler, _ *line) { a.notice(ExceptionChained, "") }

// File "train.py", line 18, in <module>
type pythonFrameLine struct {
	File     text   `parser:"'File' Quote @(~Quote+) Quote"`
	Line     number `parser:"',' 'line' @Number"`
	Function text   `parser:"(',' 'in' @(~EOF+))?"`
}

func (s *pythonFrameLine) apply(a *assembler, l *line) {
	frame := Frame{Function: l.text(s.Function), File: l.text(s.File), Line: l.int(&s.Line)}
	a.traceback = traceback{frames: pushFrame(a.traceback.frames, frame), line: a.line}
}

func (a *assembler) inTraceback() bool {
	return a.traceback.line > 0 && a.line-a.traceback.line <= a.reader.attentionSpan()
}

// endTraceback returns the frames just above the current line, innermost first.
func (a *assembler) endTraceback() (frames []Frame) {
	if a.inTraceback() {
		frames = slices.Clone(a.traceback.frames)
		slices.Reverse(frames)
	}
	a.traceback = traceback{frames: a.traceback.frames[:0]}
	return frames
}

func (a *assembler) runtimeError(event RuntimeError) {
	event.Span, event.Python = a.here(), a.endTraceback()
	if l := a.current; l != nil && l.has(groupRankField) && !l.inSubgroup() {
		event.JobRank = true
	}
	a.emit(&event)
}

// pythonException has no cue and no keyword for the grammar to go by: only its place after a traceback tells it.
var pythonException = regexp.MustCompile(`^(?:(?:\w+\.)*\w*(?:Error|Exception|Interrupt)(?:: |$)|(?:\w+\.)+[A-Z]\w+: )`)

// takeException reads program output that may end a traceback. The frames stay, since a CUDA error may follow on the next line.
func (a *assembler) takeException(raw []byte) {
	text := bytes.TrimSpace(raw[splitPrefix(raw, a.reader.learned).end:])
	if above := a.traceback; !above.raised && pythonException.Match(text) {
		a.emit(&Raised{Span: a.here(), Text: string(text), Python: a.endTraceback()})
		a.traceback, a.traceback.raised = above, true
	}
	a.takeNotebookLine(text)
}
