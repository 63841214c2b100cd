package inputs

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"trace-triage/internal/process"
	"trace-triage/minimize"
)

// Without --timeout, a run may take slowdown times the longest one that ended by itself.
const (
	slowdown   = 10
	minTimeout = 5 * time.Second
)

// A candidate is one input to the program.
type candidate struct {
	Values []int        `json:"values"` // in the order of Params
	Lines  minimize.Set `json:"lines"`
}

// spec returns the command that runs a candidate whose lines are at linesPath.
func (o *Options) spec(c candidate, linesPath string) process.Spec {
	values := map[string]string{}
	if o.Lines != "" {
		values[linesName] = linesPath
	}
	for i, p := range o.Params {
		values[p.Name] = strconv.Itoa(c.Values[i])
	}
	return process.Spec{Argv: slices.Concat(o.Wrapper, Substitute(o.Command, values)), Env: o.Env}
}

// test runs the program on a candidate.
func (s *session) test(ctx context.Context, c candidate) (minimize.Verdict, error) {
	s.Progress.Set("run %d; best so far: %s", s.search.Trials(), s.describe(s.best))
	o, err := s.execute(ctx, c)
	if err != nil {
		return minimize.Unresolved, err
	}
	s.latest = o
	verdict, err := s.judge.verdict(o)
	switch verdict {
	case minimize.Fails:
		s.failing = o
	case minimize.FailsOtherwise:
		s.noteOther(o)
	case minimize.Unresolved:
		s.timeouts++
	case minimize.Passes:
	}
	if flaky := s.search.Flaky(); flaky && !s.toldFlaky {
		s.toldFlaky = true
		s.Progress.Notef("the failure does not show in every run, so runs are repeated")
	}
	return verdict, err
}

func (s *session) testBest(ctx context.Context) (minimize.Verdict, error) { return s.test(ctx, s.best) }

func (s *session) execute(ctx context.Context, c candidate) (*observation, error) {
	var linesPath string
	if s.file != nil {
		var err error
		if linesPath, err = s.file.stage(filepath.Join(s.out.Scratch(), linesName), c.Lines); err != nil {
			return nil, err
		}
	}
	var stdout, stderr capture
	spec := s.spec(c, linesPath)
	spec.Stdin, spec.Stdout, spec.Stderr, spec.Limit = s.stdin.Reader(), &stdout, &stderr, s.timeout()
	outcome, err := s.runProgram(ctx, spec)
	if err != nil {
		return nil, err
	}
	if !outcome.TimedOut {
		s.longest = max(s.longest, outcome.Elapsed)
	}
	return observe(outcome, s.withoutScratch(stdout.text(), linesPath), s.withoutScratch(stderr.text(), linesPath))
}

// withoutScratch calls the copy by its name alone, since its folder is soon gone.
func (s *session) withoutScratch(output []byte, linesPath string) []byte {
	if s.file == nil {
		return output
	}
	return bytes.ReplaceAll(output, []byte(linesPath), []byte(s.file.name))
}

func (s *session) timeout() time.Duration {
	if s.Timeout > 0 || s.longest == 0 {
		return s.Timeout
	}
	return max(minTimeout, slowdown*s.longest)
}

// noteOther counts a failure that is not the one being kept.
func (s *session) noteOther(o *observation) {
	const maxOthers = 10
	key := shape(o.title(), s.judge.reducedFile)
	i := slices.IndexFunc(s.others, func(other OtherFailure) bool { return other.key == key })
	switch {
	case i >= 0:
		s.others[i].Runs++
	case len(s.others) < maxOthers:
		s.others = append(s.others, OtherFailure{Title: o.title(), Runs: 1, key: key})
	}
}
