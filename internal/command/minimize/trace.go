package minimize

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"trace-triage/internal/failure/oracle"
	"trace-triage/internal/failure/values"
	"trace-triage/internal/host/outdir"
	"trace-triage/internal/host/process"
	"trace-triage/internal/host/toolkit"
	"trace-triage/internal/program/recording"
	"trace-triage/internal/report"
	"trace-triage/internal/text/words"
	"trace-triage/minimize"
	"trace-triage/minimize/kernels"
	"trace-triage/replay/trace"
)

// TraceOptions says which GPU work to minimize, and how.
type TraceOptions struct {
	Settings
	// Trace is the folder of a recording. If it is empty, Program is recorded.
	Trace   string
	Program process.Spec
	// Record is [recording.Record].
	Record func(context.Context, recording.Options) (*recording.Recording, error)
	// MaxSize is the size of recording past which a snapshot of one launch takes its place.
	MaxSize int64
	// Trigger begins the program's recordings late.
	Trigger recording.Trigger
	// Oracle is the way to see the failure. If it is nil, each is tried.
	Oracle *oracle.Definition
	// Against goes with the oracle of values. It returns the trace to run, and the rebuilt code for its modules.
	// AgainstFiles names that code as the user did.
	Against      func(*trace.Trace) (*trace.Trace, map[trace.ModuleID]string, error)
	AgainstFiles []string
	Tolerances   values.Tolerances
	// Element is the type of the buffers whose type no kernel declares.
	Element string

	// NoSanitizer says why compute-sanitizer cannot be used, if it cannot.
	NoSanitizer error
	// Compiler is nvcc's path, for trying the standalone reproducer, or NoCompiler says why that cannot be done.
	Compiler   string
	NoCompiler error
}

// identity says what must be the same for a search to resume.
func (o *TraceOptions) identity() outdir.Job {
	id := outdir.Job{Command: append([]string{"minimize", "", o.Element, o.Trace}, o.Program.Argv...)}
	id.Outputs = append([]string{trace.FileName, originalLog, finalLog, versionsFile, scriptFile}, reproducerFiles...)
	if o.Oracle != nil {
		id.Command[1] = o.Oracle.Name
	}
	if o.Trace == "" {
		id.Files = filesOf(o.Program.Argv)
	} else {
		ranks, _ := filepath.Glob(filepath.Join(o.Trace, "*", trace.FileName)) // It fails only for a name that is a bad pattern.
		id.Files = append(ranks, filepath.Join(o.Trace, trace.FileName))
	}
	if o.Against != nil {
		id.Command, id.Files = slices.Concat(id.Command, o.AgainstFiles, o.Tolerances.Flags()), append(id.Files, o.AgainstFiles...)
	}
	return id
}

// A traceJob is the reduction of a trace.
type traceJob struct {
	TraceOptions
	*job
	store    store
	state    state
	versions func() toolkit.Versions

	// What the look for a failure has learnt.
	account  []string       // how the program ended, and what each oracle saw in the place of a failure
	sawClean bool           // some oracle had a whole, clean replay
	pools    []toolkit.Pool // that the program uses
	begunAt  int            // the launch that a signal began the first recording at
	death    string         // the error of a program that died on the host, before any GPU fault

	rebuilt map[trace.ModuleID]string // from Against
	failure *oracle.Detection
	search  *kernels.Search
	result  TraceResult
	python  *python      // waits for a script
	script  *triedScript // for the best candidate, once that is final
	pass    string       // that is running
	status  string       // of the progress line, once the search runs
}

// Trace finds a failure in GPU work, shrinks it, and writes the result to the output
// folder. When ctx ends during the search, the result is the best so far.
func Trace(ctx context.Context, options TraceOptions) (_ *TraceResult, err error) {
	j := &traceJob{TraceOptions: options}
	if j.job, err = openJob(options.Settings, options.identity()); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, j.close()) }()
	j.confirmsLate, j.store.dir = true, j.out
	j.versions = sync.OnceValue(func() toolkit.Versions { return toolkit.FindVersions(ctx) })
	go j.versions() // while the GPU works

	defer func() {
		if j.python != nil {
			j.python.discard()
		}
	}()

	err = j.run(ctx, j, &j.state)
	if j.failure != nil {
		defer j.failure.Close()
	}
	switch {
	case j.found && err != nil:
		_, saveErr := j.save()
		return nil, errors.Join(err, saveErr)
	case j.found:
		return &j.result, j.finish(ctx)
	case err != nil:
		return nil, err
	case j.stopped == Interrupted:
		return nil, context.Cause(ctx)
	}
	return j.nothingFound()
}

func (j *traceJob) resume(ctx context.Context) (bool, error) {
	j.Progress.Notef("resuming the search in %s", j.out.Path)
	t, damage := j.store.load()
	if damage != nil {
		return false, nil //nolint:nilerr // A damaged result is no loss: the search starts afresh.
	}
	kept, err := oracle.Named(j.state.Oracle)
	if err != nil {
		return false, err
	}
	if j.failure, err = j.establish(ctx, t, kept); j.failure == nil {
		return false, err
	}
	return true, j.startSearch()
}

func (j *traceJob) begin(ctx context.Context) (_ bool, err error) {
	j.state, j.account, j.sawClean = state{}, nil, false
	find := j.findInProgram
	if j.Trace != "" {
		find = j.findInTrace
	}
	if j.failure, err = find(ctx); j.failure == nil || err != nil {
		return false, err
	}
	size, err := sizeOf(j.failure.Trace)
	if err != nil {
		return false, err
	}
	j.state.Oracle = j.failure.Definition().Name
	// A snapshot has already put the whole program's launches here.
	j.state.Before = Size{max(size.Launches, j.state.Before.Launches), max(size.Blocks, j.state.Before.Blocks), size.InputBytes}
	if rank := j.failure.Trace.Header.Rank; rank != "" {
		j.state.note("This is the work of rank " + rank + ".")
	}
	if start := j.failure.Trace.Header.StartAt; start > 0 && j.Trigger.IsSet() {
		j.state.note(fmt.Sprintf("The recording began at launch %d, with a snapshot of memory. What wrote that is not in it.", start))
	}
	j.noteOwnFailure()
	for _, why := range j.failure.Trace.Header.Unseen {
		j.state.note("The answer lacks Python lines or tensors: " + why + ".")
	}
	if j.failure, err = j.fromItsInputs(ctx, j.failure); err != nil {
		return false, err
	}
	if err := j.store.claim(&j.state); err != nil {
		return false, err
	}
	if err := j.out.WriteFile(originalLog, []byte(j.failure.Seen.Log), 0o644); err != nil {
		return false, err
	}
	return true, j.startSearch()
}

func (j *traceJob) startSearch() error {
	j.Progress.Notef("shrinking %s (oracle: %s)", report.Headline(j.failure.Fault().Finding), j.state.Oracle)
	j.search, j.pass = kernels.NewSearch(j.failure, kernels.Hooks{OnPass: j.show, OnBest: j.onBest}), "guesses"
	return j.onBest()
}

func (j *traceJob) onBest() (err error) {
	if j.show(j.pass); j.store.due() {
		_, err = j.save()
	}
	return err
}

func (j *traceJob) shrink(ctx context.Context) error {
	if j.state.Ending != nil {
		return nil // The job that this one resumes got to the end.
	}
	left, err := j.search.Shrink(ctx)
	if err == nil {
		j.state.Ending = &ending{Minimal: left.Minimal(), Notes: shortfallNotes(j.failure.Trace, left, j.failure.Fault().Op)}
	}
	return err
}

// confirm also explains the best candidate. If the standalone reproducer fails alike, that is the fresh process.
func (j *traceJob) confirm(ctx context.Context) (rate minimize.Rate, redo bool, err error) {
	if err := j.search.Refresh(ctx); err != nil {
		return rate, false, err
	}
	repro := j.buildReproducer(ctx)
	defer repro.built() //nolint:errcheck // The scratch folder must outlast the build.
	if j.show("explaining"); j.stopped == "" {
		if j.result.Chain, j.result.Got, err = j.search.Explain(ctx); err != nil {
			return rate, false, err
		}
	}
	if err := j.tryScript(ctx); err != nil { // while the reproducer builds
		return rate, false, err
	}
	j.show("confirming")
	if !j.failure.Search.Flaky() {
		if err := j.check(ctx, repro, 1); err != nil {
			return rate, false, err
		} else if j.result.Reproducer == FailsAlike {
			j.countTrial()
			return minimize.Rate{Failures: 1, Trials: 1}, false, nil
		}
	}
	if rate, redo, err = j.search.Confirm(ctx); redo {
		j.state.Ending, j.script = nil, nil
	} else if err == nil && j.failure.Search.Flaky() {
		err = j.check(ctx, repro, attemptsFor(rate))
	}
	return rate, redo, err
}

// attemptsFor says how many runs a flaky failure may need to show, and is zero for a steady one.
func attemptsFor(rate minimize.Rate) int {
	const certainty = 7 // misses the failure about once in a thousand
	if rate.Failures == 0 || rate.Failures == rate.Trials {
		return 0
	}
	return certainty * rate.Trials / rate.Failures
}

func (j *traceJob) best() *trace.Trace {
	t := j.search.Best()
	t.Header.Attempts = j.state.Attempts
	return t
}

// save writes the best candidate to the output folder.
func (j *traceJob) save() (*trace.Trace, error) {
	t := j.best()
	if j.state.Grids == nil {
		j.state.Grids = map[trace.OpID]trace.Dim{}
	}
	for _, op := range t.Ops {
		if _, known := j.state.Grids[op.ID]; op.Launch != nil && !known {
			if grid := j.failure.Trace.Op(op.ID).Launch.Grid; grid != op.Launch.Grid {
				j.state.Grids[op.ID] = grid
			}
		}
	}
	return j.store.save(t, &j.state)
}

func (j *traceJob) countTrial() {
	if j.state.Trials++; j.status != "" {
		j.Progress.Set("%s, trial %d", j.status, j.state.Trials)
	}
}

func (j *traceJob) show(pass string) {
	launches, blocks := j.search.Remaining()
	j.pass, j.status = pass, fmt.Sprintf("%s: %s, %s", pass, words.Count(launches, "launch"), words.Count(blocks, "block"))
	j.Progress.Set("%s, trial %d", j.status, j.state.Trials)
}
