package inputs

import (
	"fmt"
	"strings"

	"trace-triage/internal/words"
	"trace-triage/minimize"
	"trace-triage/parser/cause"
)

// A Stop is a reason why a search ended early.
type Stop string

// The reasons.
const (
	TimeLimit   Stop = "time-limit"
	Interrupted Stop = "interrupted"
	Vanished    Stop = "vanished" // the best input failed once, and then no more
)

// A Result is the answer of a search, and its JSON.
type Result struct {
	Version int           `json:"version"`
	Verdict cause.Verdict `json:"verdict"`
	// Summary says why there is no Cause, in which case most other fields are empty.
	Summary string         `json:"summary,omitempty"`
	Cause   *cause.Finding `json:"cause,omitempty"`
	Oracle  Oracle         `json:"oracle,omitempty"`
	Trials  int            `json:"trials"` // runs of the command, all told
	Seconds float64        `json:"seconds"`
	Before  *Size          `json:"before,omitempty"`
	After   *Size          `json:"after,omitempty"`

	Params    map[string]int `json:"params,omitempty"`
	KeptLines []int          `json:"kept_lines,omitzero"` // their numbers in the original, from 1
	File      string         `json:"file,omitempty"`      // the reduced file
	Output    string         `json:"output,omitempty"`
	Command   []string       `json:"command,omitempty"`
	Shell     string         `json:"shell_command,omitempty"` // Command with its environment, quoted

	Minimal  bool           `json:"minimal"`
	Stopped  Stop           `json:"stopped,omitempty"`
	Resumed  bool           `json:"resumed,omitempty"`
	Flaky    bool           `json:"flaky"`
	Rate     *minimize.Rate `json:"rate,omitempty"` // of the final confirmation
	Timeouts int            `json:"timeouts,omitempty"`
	Others   []OtherFailure `json:"other_failures,omitempty"`
}

// A Size measures an input. Nothing is recorded, so Launches and Blocks are always null.
type Size struct {
	Launches   *int           `json:"launches"`
	Blocks     *int           `json:"blocks"`
	InputBytes *int           `json:"input_bytes"` // of the file; null without one
	Lines      *int           `json:"lines,omitempty"`
	Params     map[string]int `json:"params,omitempty"`

	text string
}

// An OtherFailure is another way in which some smaller inputs failed.
type OtherFailure struct {
	Title string `json:"title"`
	Runs  int    `json:"runs"`

	key string
}

func (s *session) fill(r *Result, found bool) {
	r.Trials, r.Timeouts = s.search.Trials(), s.timeouts
	if !found {
		r.Verdict, r.Summary = cause.Inconclusive, s.whyNone(r.Stopped)
		return
	}
	r.Verdict, r.Cause, r.Oracle = cause.Fault, s.judge.cause(s.failing), s.judge.kept.Oracle
	r.Before, r.After = s.size(s.original), s.size(s.best)
	r.Params, r.File, r.Output = r.After.Params, s.reducedPath(), s.out.Path
	r.Command, r.Shell = s.finalSpec().Argv, s.finalSpec().String()
	r.Flaky, r.Others = s.search.Flaky(), s.others
	if s.file != nil {
		r.KeptLines = []int{}
		for index := range s.best.Lines.Indices() {
			r.KeptLines = append(r.KeptLines, index+1)
		}
	}
}

func (s *session) whyNone(stopped Stop) string {
	runs := words.Count(s.search.Trials(), "run")
	switch {
	case stopped == TimeLimit:
		return "the time limit came before the command had failed"
	case stopped == Interrupted:
		return "the search was interrupted before the command had failed"
	case s.latest.outcome.TimedOut:
		return fmt.Sprintf("the command did not end within %v, and a time-out is not a failure", s.timeout())
	case s.Match != nil:
		return fmt.Sprintf("the output did not match in %s; the last ended with %s", runs, s.latest.title())
	default:
		return "the command did not fail in " + runs
	}
}

func (s *session) size(c candidate) *Size {
	size := &Size{Params: map[string]int{}, text: s.describe(c)}
	for i, p := range s.Params {
		size.Params[p.Name] = c.Values[i]
	}
	if s.file != nil {
		size.Lines, size.InputBytes = new(c.Lines.Len()), new(len(s.file.text(c.Lines)))
	}
	return size
}

// describe reads like "M=3 N=17, 12 lines".
func (s *session) describe(c candidate) string {
	var settings, parts []string
	for i, p := range s.Params {
		settings = append(settings, fmt.Sprintf("%s=%d", p.Name, c.Values[i]))
	}
	if settings != nil {
		parts = append(parts, strings.Join(settings, " "))
	}
	if s.file != nil {
		parts = append(parts, words.Count(c.Lines.Len(), "line"))
	}
	return strings.Join(parts, ", ")
}
