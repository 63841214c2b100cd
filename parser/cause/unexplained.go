package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"trace-triage/parser"
)

// A verdict of clean, or a baseline's pass, needs every sign of failure in the logs to be accounted for.

// An attempt is the nth run of every rank in a scope. The ranks fall together, so a fault in one accounts for the others' ends.
type attempt struct {
	number   int
	fatal    bool   // a finding broke the context
	harmful  bool   // a finding can have changed the results, as a leak cannot
	printed  *tally // the last error that the program printed as its own
	culprit  *tally // the first finding that broke the context
	failures []*failure
}

// A failure is a sign of failure that a finding may yet explain.
type failure struct {
	Failure
	attempt *attempt
	test    *test
}

// joinAttempt returns the attempt that r is a part of.
func (r *run) joinAttempt() *attempt {
	if r.attempt == nil {
		if r.scope.attempt == nil || r.scope.attempt.number < r.number {
			r.scope.attempt = &attempt{number: r.number}
		}
		r.attempt = r.scope.attempt
	}
	return r.attempt
}

// suspect notes a sign of failure. Its repeats in one attempt are only counted.
func (e *evidence) suspect(r *run, kind FailureKind, text string, line int) {
	a := r.joinAttempt()
	for t := r.test; t != nil && t.detail == "" && (kind == FailedProgram || kind == HostCrash || kind == Unchecked); t = t.parent {
		t.detail = clip(text)
	}
	for _, f := range a.failures {
		if f.Kind == kind {
			f.Count++
			return
		}
	}
	if len(e.suspects) == MaxTests {
		e.tooManyTests = true
		return
	}
	f := &failure{Failure{Kind: kind, Text: clip(text), Count: 1, Rank: r.rank, Log: r.input.name, LogLine: line}, a, r.test}
	a.failures, e.suspects = append(a.failures, f), append(e.suspects, f)
}

func (e *evidence) takeFailure(r *run, kind FailureKind, text string, line int) {
	r.failed = true
	e.failures = remember(e.failures, text)
	e.suspect(r, kind, text, line)
}

// An exception is one of Python's that is no CUDA error.
type exception struct {
	text      string
	line      int
	afterTool bool // the tool's summary came first, so another process raised it
}

// takeException passes over those in tests, whose results tell whether they mattered.
func (r *run) takeException(text string, line int) {
	if !r.handlesFinding && r.test == nil {
		r.exception = &exception{text, line, r.toolHasEnded()}
	}
	r.handlesFinding = false
}

// suspectException notes the exception that ended a run, if a finding would otherwise pass for its cause.
// A program can survive an error that it prints, such as running out of memory, and die of something else.
func (e *evidence) suspectException(r *run) {
	if x, a := r.exception, r.attempt; x != nil && a != nil && (a.fatal && x.afterTool || !a.fatal && a.printed != nil) {
		e.suspect(r, LaterException, x.text, x.line)
	}
}

func (e *evidence) addGap(in *input, kind FailureKind, text string, line int) {
	if len(e.gaps) < MaxTests {
		e.gaps = append(e.gaps, Failure{Kind: kind, Text: text, Count: 1, Log: in.name, LogLine: line})
	}
}

func (e *evidence) addUnnamedTests(in *input, n, line int) {
	if e.testsEnded = e.testsEnded || line > 0; n > 0 {
		e.addGap(in, FailedTest, count(n, "test")+" failed that the log does not name", line)
	}
}

// isExplained says that a finding of the same attempt accounts for f.
func (f *failure) isExplained() bool {
	printed := f.attempt.printed != nil && !f.attempt.printed.dismissed
	switch f.Kind {
	case HostCrash, CutLog, LaterException:
		return false
	case FailedProgram, StrayError, FailedJob:
		return f.attempt.fatal || printed
	case ExitStatus:
		return f.attempt.fatal || printed || f.attempt.harmful
	case Unchecked: // cuda-memcheck says so whenever the program dies
		return f.attempt.fatal && strings.HasPrefix(f.Text, "No CUDA-MEMCHECK")
	default:
		return f.attempt.fatal
	}
}

// isExplained says that the failure of t needs no cause beyond the findings.
func (t *test) isExplained() bool {
	switch {
	case t.segfault:
		return false
	case t.fatal || t.DiedOf != "":
		return true
	case t.hasFailedPart:
		return t.Result != parser.TestTimedOut
	case t.sticky != "":
		return false
	case slices.ContainsFunc(t.findings, func(f *tally) bool { return f.printed && !f.dismissed }):
		return t.Result != parser.TestTimedOut
	}
	// With --error-exitcode, any finding fails a test of ctest.
	return t.Runner == parser.CTest && t.Result == parser.TestFailed && t.detail == "" &&
		slices.ContainsFunc(t.findings, func(f *tally) bool { return !f.dismissed })
}

var howTestsFail = map[parser.TestResult]string{
	parser.TestFailed: "failed", parser.TestTimedOut: "timed out", parser.TestCrashed: "crashed",
	parser.TestNotRun: "could not be run", parser.TestUnfinished: "did not finish",
}

func (t *test) failure() Failure {
	text := "test " + t.Name + " " + howTestsFail[t.Result]
	if detail := cmp.Or(t.sticky, t.detail); detail != "" {
		text += " (" + strings.TrimRight(detail, ". ") + ")"
	}
	return Failure{Kind: FailedTest, Text: text, Count: 1 + t.Victims, Test: t.Name, Log: t.Log, LogLine: t.LogLine}
}

// unaccounted lists what no finding explains: failed tests first, then in the order of the logs.
func (e *evidence) unaccounted() (list []Failure) {
	told := map[*test]bool{}
	for _, t := range e.tests {
		if t.hasFailed() && !t.isExplained() {
			list, told[t], told[t.parent] = append(list, t.failure()), true, true
		}
	}
	delete(told, nil)
	for _, f := range e.suspects {
		if !f.isExplained() && !told[f.test] && (f.test == nil || !told[f.test.parent]) {
			if f.test != nil {
				f.Test = f.test.Name
			}
			list = append(list, f.Failure)
		}
	}
	list = append(list, e.gaps...)
	if e.tooManyTests {
		list = append(list, Failure{Kind: FailedTest, Text: "more than " + commas(MaxTests) + " tests or runs failed", Count: 1})
	}
	return list
}

// hasNoGaps says that no test failed, and that no log is missing a part.
func (e *evidence) hasNoGaps() bool {
	return len(e.gaps) == 0 && !e.tooManyTests && !slices.ContainsFunc(e.tests, (*test).hasFailed)
}

// tellFailures writes the first few failures as one sentence.
func tellFailures(failures []Failure) string {
	const most = 5
	var parts []string
	for _, f := range failures[:min(len(failures), most)] {
		parts = append(parts, f.Text+f.where())
	}
	if len(failures) > most {
		parts = append(parts, fmt.Sprintf("and %s more, which --json lists", commas(len(failures)-most)))
	}
	return sentence(strings.Join(parts, "; "))
}

func (f Failure) where() string {
	switch {
	case f.Kind == FailedTest && f.Test != "" || f.LogLine == 0:
		return ""
	case f.Log == "":
		return fmt.Sprintf(", at log line %d", f.LogLine)
	}
	return fmt.Sprintf(", at line %d of %s", f.LogLine, f.Log)
}

// worthTelling leaves out the ends of programs that the verdict's own words cover.
func worthTelling(failures []Failure) []Failure {
	return slices.DeleteFunc(slices.Clone(failures), func(f Failure) bool {
		return f.Test == "" && !slices.Contains([]FailureKind{FailedTest, LaterException, EmptyLog, BrokenLog, HeadlessLog}, f.Kind)
	})
}
