package inputs

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"trace-triage/internal/outdir"
	"trace-triage/internal/process"
	"trace-triage/minimize"
)

// A session is one search.
type session struct {
	*Options
	file   *lineFile // nil without Lines
	out    *outdir.Dir
	stdin  *process.Input
	judge  judge
	search minimize.Search

	original, best  candidate
	latest, failing *observation // the last run, and the last that showed the failure
	longest         time.Duration
	timeouts        int
	others          []OtherFailure
	toldFlaky       bool
}

// A checkpoint is what a later search resumes from.
type checkpoint struct {
	Failure *failure  `json:"failure"`
	Best    candidate `json:"best"`
}

var errTimeLimit = errors.New("the time limit was reached")

// Minimize shrinks the inputs until nothing more can go, time runs out or ctx
// ends. The best input so far is in the output folder at all times.
func Minimize(ctx context.Context, options Options) (result *Result, err error) {
	s := &session{Options: &options, judge: judge{match: options.Match}, search: minimize.Search{Attempts: options.Attempts}}
	for _, p := range s.Params {
		s.original.Values = append(s.original.Values, p.Start)
	}
	if s.Lines != "" {
		if s.file, err = readLines(s.Lines); err != nil {
			return nil, err
		}
		s.original.Lines, s.judge.reducedFile = minimize.All(s.file.count()), s.file.name
	}
	if s.stdin, err = process.NewInput(s.Stdin); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.stdin.Close()) }()
	if s.out, err = s.openOutput(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.out.Close()) }()
	if s.TimeLimit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, s.TimeLimit, errTimeLimit)
		defer cancel()
	}
	return s.run(ctx)
}

func (s *session) run(ctx context.Context) (*Result, error) {
	started, result := time.Now(), &Result{Version: 1}
	found, err := s.begin(ctx, result)
	if found && err == nil {
		err = s.shrink(ctx, result)
	}
	switch {
	case err == nil:
	case errors.Is(err, minimize.ErrVanished):
		result.Stopped = Vanished
	case errors.Is(context.Cause(ctx), errTimeLimit):
		result.Stopped = TimeLimit
	case ctx.Err() != nil:
		result.Stopped = Interrupted
	case found:
		return nil, fmt.Errorf("%w; the best result so far is in %s", err, s.out.Path)
	default:
		return nil, err
	}
	s.fill(result, found)
	result.Seconds = time.Since(started).Round(time.Millisecond).Seconds()
	return result, nil
}

// begin finds the failure, in an earlier search's best input or else in the original.
func (s *session) begin(ctx context.Context, result *Result) (found bool, err error) {
	var earlier checkpoint
	resumed, changed := s.out.Resume(&earlier)
	if changed != "" {
		s.Progress.Notef("%s has changed since the search in %s, so this one starts afresh", changed, s.out.Path)
	}
	if resumed && s.fits(earlier) {
		s.best, s.judge.kept = earlier.Best, earlier.Failure
		s.Progress.Notef("resuming from %s: %s", s.out.Path, s.describe(s.best))
		if result.Resumed, err = s.establish(ctx, false); result.Resumed || err != nil {
			return result.Resumed, err
		}
		s.Progress.Notef("that no longer fails, so the search starts afresh")
	}
	s.best, s.judge.kept, s.others = s.original, nil, nil
	return s.establish(ctx, true)
}

// fits guards against a state file that was damaged.
func (s *session) fits(c checkpoint) bool {
	if c.Failure == nil || c.Failure.Oracle == ByDiagnosis && len(c.Failure.Faults) == 0 || len(c.Best.Values) != len(s.Params) {
		return false
	}
	return len(c.Best.Lines.Minus(s.original.Lines)) == 0
}

// establish runs the best input until it fails, and saves it as soon as it does.
func (s *session) establish(ctx context.Context, isOriginal bool) (found bool, err error) {
	_, err = s.search.Establish(ctx, func(ctx context.Context) (minimize.Verdict, error) {
		verdict, err := s.testBest(ctx)
		if err != nil || verdict != minimize.Fails || found {
			return verdict, err
		}
		found = true
		if err := s.save(); err != nil || !isOriginal {
			return verdict, err
		}
		return verdict, s.out.WriteFile(s.ownName("original.log"), s.failing.log, 0o644)
	})
	return found, err
}

// shrink takes numbers and lines in turn, since less of one may need less of the other.
func (s *session) shrink(ctx context.Context, result *Result) error {
	for {
		before := s.key(s.best)
		numbersMinimal, err := s.shrinkParams(ctx)
		if err != nil {
			return err
		}
		linesMinimal, err := s.reduceLines(ctx)
		if err != nil {
			return err
		}
		if s.key(s.best) != before && len(s.Params) > 0 && s.file != nil {
			continue
		}
		rate, redo, err := s.search.Confirm(ctx, s.testBest)
		switch {
		case err != nil:
			return err
		case rate.Failures == 0:
			result.Rate = &rate
			return minimize.ErrVanished
		case !redo:
			result.Rate, result.Minimal = &rate, numbersMinimal && linesMinimal
			return s.save()
		}
	}
}

func (s *session) shrinkParams(ctx context.Context) (minimal bool, err error) {
	if len(s.Params) == 0 {
		return true, nil
	}
	with := func(steps []int) candidate {
		c := candidate{Lines: s.best.Lines}
		for i, p := range s.Params {
			c.Values = append(c.Values, p.value(steps[i]))
		}
		return c
	}
	numbers := minimize.Numbers{
		Test:   func(ctx context.Context, steps []int) (minimize.Verdict, error) { return s.test(ctx, with(steps)) },
		OnBest: func(steps []int) error { return s.improve(with(steps)) },
		Key:    func(steps []int) string { return s.key(with(steps)) },
	}
	for i, p := range s.Params {
		numbers.Start, numbers.Least = append(numbers.Start, p.steps(s.best.Values[i])), append(numbers.Least, p.steps(p.Least))
	}
	shrunk, err := s.search.Shrink(ctx, numbers)
	return shrunk.Minimal, err
}

func (s *session) reduceLines(ctx context.Context) (minimal bool, err error) {
	if s.file == nil {
		return true, nil
	}
	with := func(keep minimize.Set) candidate { return candidate{s.best.Values, keep} }
	reduction, err := s.search.Reduce(ctx, minimize.Items{
		Start:  s.best.Lines,
		Test:   func(ctx context.Context, keep minimize.Set) (minimize.Verdict, error) { return s.test(ctx, with(keep)) },
		OnBest: func(keep minimize.Set) error { return s.improve(with(keep)) },
		Key:    func(keep minimize.Set) string { return s.key(with(keep)) },
	})
	return reduction.Minimal, err
}

func (s *session) key(c candidate) string { return fmt.Sprint(c.Values, c.Lines) }

func (s *session) improve(c candidate) error {
	s.best = c
	return s.save()
}

// save writes the best input, the command that runs it, and what that printed.
func (s *session) save() error {
	if err := s.out.Save(checkpoint{s.judge.kept, s.best}); err != nil {
		return err
	}
	if s.file != nil {
		if err := s.out.WriteFile(s.file.name, s.file.text(s.best.Lines), s.file.mode); err != nil {
			return err
		}
	}
	script := "#!/bin/sh\n" + s.finalSpec().String() + "\n"
	return errors.Join(
		s.out.WriteFile(s.ownName("command.sh"), []byte(script), 0o755),
		s.out.WriteFile(s.ownName("final.log"), s.failing.log, 0o644))
}

// ownName keeps a file of ours from taking the reduced file's name.
func (s *session) ownName(name string) string {
	if s.file != nil && s.file.name == name {
		return "trace-triage-" + name
	}
	return name
}

func (s *session) finalSpec() process.Spec { return s.spec(s.best, s.reducedPath()) }

func (s *session) reducedPath() string {
	if s.file == nil {
		return ""
	}
	path := filepath.Join(s.out.Path, s.file.name)
	if strings.HasPrefix(path, "-") { // The program would take it for a flag.
		return "./" + path
	}
	return path
}
