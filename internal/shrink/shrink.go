package shrink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"trace-triage/internal/outdir"
	"trace-triage/internal/process"
	"trace-triage/internal/progress"
	"trace-triage/internal/recording"
	"trace-triage/internal/report"
	"trace-triage/internal/toolkit"
	"trace-triage/internal/words"
	"trace-triage/minimize"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// Options says what to minimize, and how.
type Options struct {
	// Trace is the folder of a recording. If it is empty, Program is recorded.
	Trace   string
	Program process.Spec
	// Record is [recording.Record].
	Record func(context.Context, recording.Options) (*recording.Recording, error)
	// Input is given to each run of the program.
	Input *process.Input
	// MaxSize is the size of recording past which a snapshot of one launch takes its place.
	MaxSize int64

	// Oracle names the way to see the failure. If it is empty, each is tried.
	Oracle string
	// NoSanitizer says why compute-sanitizer cannot be used, if it cannot.
	NoSanitizer error
	// Element is the type of the buffers whose type no kernel declares.
	Element string

	TimeLimit time.Duration // of the search
	Timeout   time.Duration // of one trial

	Out      *outdir.Dir
	Progress *progress.Line
}

// A job is one call of Minimize.
type job struct {
	Options
	store    store
	state    state
	start    time.Time
	versions func() toolkit.Versions
	account  []string       // what each oracle found, if that was nothing
	pools    []toolkit.Pool // that the program uses
	status   string         // of the progress line, once the search runs
}

var errTimeLimit = errors.New("the time limit has passed")

// Minimize finds a failure, shrinks it, and writes the result to the output
// folder. When ctx ends during the search, the result is the best so far.
func Minimize(ctx context.Context, options Options) (*Result, error) {
	j := &job{Options: options, store: store{dir: options.Out}, start: time.Now()}
	j.versions = sync.OnceValue(func() toolkit.Versions { return toolkit.FindVersions(ctx) })
	go j.versions() // while the GPU works
	limited := ctx
	if j.TimeLimit > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(ctx, j.TimeLimit, errTimeLimit)
		defer cancel()
	}
	found, err := j.find(limited)
	switch {
	case err != nil && errors.Is(context.Cause(limited), errTimeLimit):
		result := j.nothingFound("the time limit passed before a failure was found")
		result.Stopped = TimeLimit
		return result, nil
	case err != nil:
		return nil, err
	case found == nil && j.Oracle == "" && j.NoSanitizer != nil:
		return nil, fmt.Errorf("a native replay shows no failure, and %w", j.NoSanitizer)
	case found == nil:
		return j.nothingFound("no replay showed a failure to keep"), nil
	}
	defer found.oracle.Close()
	return j.minimize(ctx, limited, found)
}

// find returns the failure to keep, or nil.
func (j *job) find(ctx context.Context) (*detection, error) {
	if found, err := j.resume(ctx); found != nil || err != nil {
		return found, err
	}
	find := j.findInProgram
	if j.Trace != "" {
		find = j.findInTrace
	}
	found, err := find(ctx)
	if found == nil || err != nil {
		return nil, err
	}
	if err := j.begin(found); err != nil {
		found.oracle.Close()
		return nil, err
	}
	return found, nil
}

// resume goes on from the result that the same command left, if that still fails.
func (j *job) resume(ctx context.Context) (*detection, error) {
	resumed, changed := j.Out.Resume(&j.state)
	if changed != "" {
		j.Progress.Notef("%s has changed since the last search: starting afresh", changed)
	}
	if !resumed {
		j.state = state{}
		return nil, nil
	}
	j.Progress.Notef("resuming the search in %s", j.Out.Path)
	var found *detection
	if t, damaged := j.store.load(); damaged == nil {
		var err error
		if found, err = j.establish(ctx, t, j.state.Oracle); err != nil {
			return nil, err
		}
	}
	if found == nil {
		j.Progress.Notef("what is there no longer shows the failure: starting afresh")
		j.state, j.account = state{}, nil
	}
	return found, nil
}

// begin claims the output folder for a failure that was just found.
func (j *job) begin(found *detection) error {
	j.state.Oracle = found.oracle.Name()
	size, err := sizeOf(found.trace)
	if err != nil {
		return err
	}
	// A snapshot has already put the whole program's launches here.
	j.state.Before = Size{max(size.Launches, j.state.Before.Launches), max(size.Blocks, j.state.Before.Blocks), size.InputBytes}
	if rank := found.trace.Header.Rank; rank != "" {
		j.state.note("This is the work of rank " + rank + ".")
	}
	if err := j.store.claim(&j.state); err != nil {
		return err
	}
	return j.Out.WriteFile(originalLog, []byte(found.seen.Log), 0o644)
}

// minimize searches until limited ends, and confirms and explains until ctx does.
func (j *job) minimize(ctx, limited context.Context, found *detection) (*Result, error) {
	s := newSearch(found.trace, found)
	j.Progress.Notef("shrinking %s (oracle: %s)", report.Headline(s.target.Finding), s.oracle.Name())
	pass := "guesses"
	s.onPass = func(name string) { pass = name; j.show(s, pass) }
	s.onBest = func() error {
		if j.show(s, pass); !j.store.due() {
			return nil
		}
		_, err := j.save(s)
		return err
	}
	result := &Result{}
	err := s.onBest()
	if err == nil && j.state.Ending == nil {
		err = s.guessLaunches(limited)
	}
	for redo := true; redo && err == nil; {
		if j.state.Ending == nil {
			err = s.shrink(limited)
		}
		if err == nil {
			j.state.Ending = cmp.Or(j.state.Ending, s.ending())
			redo, err = j.conclude(ctx, s, result)
		}
		if redo {
			j.state.Ending = nil
		}
	}
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		result.Stopped = TimeLimit
		_, err = j.conclude(ctx, s, result)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		result.Stopped = Interrupted
	case err != nil && !errors.Is(err, minimize.ErrVanished):
		_, saveErr := j.save(s)
		return nil, errors.Join(fmt.Errorf("%w (the best result so far is in %s)", err, j.Out.Path), saveErr)
	}
	return result, j.finish(s, result)
}

// conclude explains the best candidate, and confirms it in a fresh process.
// Redo says that the failure is rarer than the search took it to be.
func (j *job) conclude(ctx context.Context, s *search, result *Result) (redo bool, err error) {
	if s.onPass("explaining"); result.Stopped == "" {
		if result.Chain, err = s.chain(ctx); err != nil {
			return false, err
		}
	}
	s.onPass("confirming")
	s.oracle.Close()
	result.Rate, redo, err = s.engine.Confirm(ctx, s.testOf(s.best))
	return redo, err
}

// save writes the best candidate to the output folder.
func (j *job) save(s *search) (*trace.Trace, error) {
	for i, narrowed := range s.best.shapes {
		op := &s.Ops[i]
		if _, known := j.state.Grids[op.ID]; !known && narrowed.grid != op.Launch.Grid {
			j.state.Grids = with(j.state.Grids, op.Launch.Grid, op.ID)
		}
	}
	return j.store.save(s.oracle.Present(s.build(s.best)), &j.state)
}

func (j *job) countTrial() {
	if j.state.Trials++; j.status != "" {
		j.Progress.Set("%s, trial %d", j.status, j.state.Trials)
	}
}

func (j *job) show(s *search, pass string) {
	launches, blocks := s.those(s.best, isLaunch), 0
	for _, i := range launches {
		blocks += s.shape(s.best, i).blocks.Len()
	}
	j.status = fmt.Sprintf("%s: %s, %s", pass, words.Count(len(launches), "launch"), words.Count(blocks, "block"))
	j.Progress.Set("%s, trial %d", j.status, j.state.Trials)
}

func (j *job) nothingFound(summary string) *Result {
	d := cause.NewDiagnosis(cause.Inconclusive, summary)
	d.Account = j.account
	d.Caveats = append(d.Caveats, j.state.Notes...)
	if slices.ContainsFunc(j.account, func(line string) bool { return strings.HasSuffix(line, foundNothing) }) {
		d.Caveats = append(d.Caveats, "A clean replay is evidence, not proof: it covers this one run's work and data.")
	}
	if j.Trace == "" {
		d.NextSteps = []cause.Step{{Why: "run the program itself under each tool", Command: process.Quote(append([]string{"trace-triage", "run", "--"}, j.Program.Argv...)...)}}
	}
	return &Result{Diagnosis: d, Trials: j.state.Trials, Seconds: time.Since(j.start).Seconds(), Before: j.state.Before}
}
