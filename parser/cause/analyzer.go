package cause

import (
	"io"
	"sync"

	"trace-triage/parser"
)

// Options adjust an [Analyzer]. The zero value is fine.
type Options struct {
	// Command is the program that ran, for the commands in the next steps.
	// Without it the log's own hints are used.
	Command []string
	// OnReport is called for each first-hand report, with the finding that it
	// was counted to. The finding has its site, title and count, but no
	// explanation yet. OnReport must not call the analyzer.
	OnReport func(*Finding)
}

// An Analyzer diagnoses logs as they are written to it. It is cheap to create,
// and safe for concurrent use.
type Analyzer struct {
	mu        sync.Mutex
	evidence  *evidence
	unnamed   *input
	diagnosis *Diagnosis
}

// NewAnalyzer returns an analyzer that has seen nothing.
func NewAnalyzer(options Options) *Analyzer {
	return &Analyzer{evidence: newEvidence(options)}
}

// Diagnose reads one log to its end. Only reading can fail.
func Diagnose(log io.Reader) (*Diagnosis, error) {
	a := NewAnalyzer(Options{})
	if _, err := io.Copy(a, log); err != nil {
		return nil, err
	}
	return a.Diagnosis(), nil
}

// Write adds to a log without a name.
func (a *Analyzer) Write(p []byte) (int, error) {
	a.mu.Lock()
	if a.unnamed == nil {
		a.unnamed = a.newInput("")
	}
	a.mu.Unlock()
	return a.unnamed.Write(p)
}

// Input starts another log, such as one rank's or one tool's. Between equal
// faults, the earlier input's is the cause. Closing it is optional.
func (a *Analyzer) Input(name string) io.WriteCloser {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.newInput(name)
}

// Earliest returns the first finding so far that is worth announcing, or nil.
// It includes a report whose last lines are still to come.
func (a *Analyzer) Earliest() *Finding {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, t := range a.evidence.tallies {
		if t.isNews() {
			found := t.Finding
			return &found
		}
	}
	for _, in := range a.evidence.inputs {
		for _, event := range in.unfinished() {
			if t := a.evidence.preview(event); t != nil && t.isNews() && (t.File != "" || t.Thread != nil && t.Kernel != "") {
				return &t.Finding
			}
		}
	}
	return nil
}

// CutOnPurpose says that the caller stopped the tool, and so needs no caveat
// that its summary is missing.
func (a *Analyzer) CutOnPurpose() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.evidence.cutOnPurpose = true
}

// Diagnosis ends all inputs and returns the answer. Later writes are dropped.
func (a *Analyzer) Diagnosis() *Diagnosis {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.diagnosis == nil {
		for _, in := range a.evidence.inputs {
			in.end()
		}
		a.diagnosis = a.evidence.diagnose()
	}
	return a.diagnosis
}

// An input is one log.
type input struct {
	analyzer *Analyzer
	name     string
	index    int
	stream   *parser.Stream // nil once it has ended
	runs     map[string]*run
	last     *run
}

func (a *Analyzer) newInput(name string) *input {
	in := &input{analyzer: a, name: name, index: len(a.evidence.inputs), runs: map[string]*run{}}
	if a.diagnosis == nil {
		in.stream = parser.NewStream(func(event parser.Event) { a.evidence.take(in, event) })
		a.evidence.inputs = append(a.evidence.inputs, in)
	}
	return in
}

func (in *input) Write(p []byte) (int, error) {
	in.analyzer.mu.Lock()
	defer in.analyzer.mu.Unlock()
	if in.stream == nil {
		return len(p), nil
	}
	return in.stream.Write(p)
}

func (in *input) Close() error {
	in.analyzer.mu.Lock()
	defer in.analyzer.mu.Unlock()
	in.end()
	return nil
}

func (in *input) unfinished() []parser.Event {
	if in.stream == nil {
		return nil
	}
	return in.stream.Unfinished()
}

func (in *input) end() {
	if in.stream == nil {
		return
	}
	_ = in.stream.Close() // at worst, half a character is lost at the end of a cut log
	e := in.analyzer.evidence
	lines, shortened := in.stream.Lines()
	e.lines += lines
	e.shortenedLines += shortened
	for _, r := range in.runs {
		e.endRun(r)
	}
	in.stream, in.runs = nil, nil
}
