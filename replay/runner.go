// Package replay runs traces on a GPU, under a sanitizer or not.
//
// A [Runner] owns a worker process, and keeps it from trial to trial because
// starting one takes far longer than a trial does. It starts another whenever a
// fault kills the context. One trial runs at a time, and each has a time limit.
package replay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"trace-triage/replay/trace"
	"trace-triage/replay/wire"
)

// Defaults of Options.
const (
	DefaultTimeLimit = 10 * time.Minute
	// DefaultMaxReports lets every thread of two full blocks report. The
	// sanitizer makes a few thousand reports a second, printed or not.
	DefaultMaxReports = 2048
)

// ErrCannotRun means that the driver refused a trace: its code does not load,
// memory ran out, or a launch is not valid here. The runner is still usable.
var ErrCannotRun = errors.New("cannot replay")

// Options configure a Runner. The zero value replays natively.
type Options struct {
	Tool      Tool
	TimeLimit time.Duration // of each trial
	// MaxReports is the number of reports after which a trial is Flooded.
	MaxReports int
	// Code gives files to load in the place of recorded modules. See [Swap].
	Code map[trace.ModuleID]string
	// Kernels, if any, are the mangled names of the only kernels that the tool checks.
	Kernels []string
	// Log gets all that the workers print, also between trials.
	Log io.Writer
}

// A Runner runs trials. It is not safe for concurrent use, and only one should
// be open on a GPU at a time.
type Runner struct {
	options Options
	command []string
	worker  *workerProcess // nil until needed
	gpu     trace.GPU
	starts  int
	// mayMove is set once several workers in a row could not have the recorded addresses.
	mayMove bool
	// catchingFails is set once a trial that caught asserts has ended otherwise than one that did not.
	catchingFails bool
}

// NewRunner checks that the GPU, the worker and the tool are there.
func NewRunner(options Options) (*Runner, error) {
	options.Tool = cmp.Or(options.Tool, Native)
	options.TimeLimit = cmp.Or(options.TimeLimit, DefaultTimeLimit)
	options.MaxReports = cmp.Or(options.MaxReports, DefaultMaxReports)
	if options.Log == nil {
		options.Log = io.Discard
	}
	command, err := options.Tool.command(options.Kernels)
	if err != nil {
		return nil, err
	}
	return &Runner{options: options, command: command}, nil
}

// Close ends the worker. A later Run starts a fresh one.
func (r *Runner) Close() {
	if r.worker != nil {
		r.worker.end()
		r.worker = nil
	}
}

// GPU describes the card, once a trial has run.
func (r *Runner) GPU() trace.GPU { return r.gpu }

// Starts counts the worker processes so far.
func (r *Runner) Starts() int { return r.starts }

// Run runs a valid trace once. A fault, a time-out and a crash are results. An
// error means that the trial could not be made, or that the device was lost.
func (r *Runner) Run(ctx context.Context, t *trace.Trace, trial Trial) (*Result, error) {
	if trial.CatchAsserts = trial.CatchAsserts && trial.Serial && r.options.Tool == Native && !r.catchingFails; !trial.CatchAsserts {
		return r.runSeparated(ctx, t, trial)
	}
	caught, err := r.runSeparated(ctx, t, trial)
	// Chosen blocks that wait for the others would hang again.
	chosen := slices.ContainsFunc(t.Ops, func(op trace.Op) bool { return op.Launch != nil && op.Launch.Blocks != nil })
	if err == nil && (caught.caught || caught.Ending == Completed || caught.Ending == TimedOut && chosen) ||
		err != nil && !errors.Is(err, ErrCannotRun) {
		return caught, err
	}
	// Threads that an assert would have stopped may have crashed or hung without those that failed it.
	trial.CatchAsserts = false
	plain, err := r.runSeparated(ctx, t, trial)
	r.catchingFails = err == nil && (caught == nil || !endsAlike(caught, plain))
	return plain, err
}

func endsAlike(a, b *Result) bool {
	return a.Ending == b.Ending && slices.EqualFunc(a.Faults, b.Faults, func(a, b Fault) bool { return a.Kind == b.Kind && a.Op == b.Op })
}

// runPlaced runs a trace with some buffers moved. Addresses that one worker finds taken,
// as by its own libraries, are most likely free in the next, so it tries a few.
func (r *Runner) runPlaced(ctx context.Context, t *trace.Trace, trial Trial, moved map[trace.BufferID]bool) (*Result, error) {
	const workersTried = 3
	request, err := newRequest(t, trial, r.options)
	if err != nil {
		return nil, err
	}
	for id := range moved {
		request.Moved = append(request.Moved, int(id))
	}
	for tried := 1; ; tried++ {
		r.mayMove = r.mayMove || tried == workersTried
		request.MayMove = r.mayMove
		if result, err := r.runRequest(ctx, t, trial, *request); err != nil || !result.addressTaken {
			return result, err
		}
	}
}

func (r *Runner) runRequest(ctx context.Context, t *trace.Trace, trial Trial, request wire.Trial) (*Result, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if err := r.ready(ctx, limitsOf(t)); err != nil {
		return nil, err
	}
	began := time.Now()
	watch := newWatch(r.worker, trial, r.options)
	r.worker.requests <- wire.Request{Trial: &request}
	ending, err := watch.follow(ctx)
	switch {
	case watch.done == nil:
		r.worker.kill()
		r.worker = nil
	case watch.done.Spent:
		r.Close()
	}
	if err != nil {
		return nil, err
	}
	result, err := watch.result(t, ending)
	if err != nil {
		return nil, r.explain(err, t)
	}
	result.Elapsed = time.Since(began)
	return result, nil
}

func (r *Runner) ready(ctx context.Context, limits []trace.Limit) (err error) {
	if r.worker != nil && !slices.Equal(r.worker.limits, limits) {
		r.Close()
	}
	if r.worker == nil {
		if r.worker, err = startWorker(ctx, r.command, r.options.Log); err != nil {
			return err
		}
		r.worker.limits, r.gpu = limits, r.worker.gpu
		r.starts++
	}
	return nil
}

func limitsOf(t *trace.Trace) []trace.Limit {
	var limits []trace.Limit
	for i := range t.Ops {
		if limit := t.Ops[i].Limit; limit != nil {
			limits = append(limits, *limit)
		}
	}
	return limits
}

func (r *Runner) explain(err error, t *trace.Trace) error {
	if recorded := t.Header.GPU.Architecture; errors.Is(err, errBadCode) && recorded != "" && recorded != r.gpu.Architecture {
		return fmt.Errorf("%w: the trace was recorded on %s and holds no code that runs on this GPU, which is %s (%s)",
			ErrCannotRun, recorded, r.gpu.Architecture, r.gpu.Name)
	}
	return err
}

// withoutHost drops what tells of the program's host code, which the worker would decode in every trial and never use.
func withoutHost(t *trace.Trace) *trace.Trace {
	ops := slices.Clone(t.Ops)
	for i := range ops {
		ops[i].Site, ops[i].Framework = 0, nil
	}
	return t.WithOps(ops)
}

func newRequest(t *trace.Trace, trial Trial, options Options) (*wire.Trial, error) {
	if t.Header.NoData {
		return nil, fmt.Errorf("%w a trace that was recorded with --no-data", ErrCannotRun)
	}
	var text bytes.Buffer
	sent := withoutHost(t).Trimmed()
	for id, buffer := range sent.Buffers {
		if trial.Zeroed && options.Tool == Initcheck && buffer.Fill == nil {
			buffer.Fill = new(byte)
			sent.Buffers[id] = buffer
		}
	}
	if err := sent.Encode(&text); err != nil {
		return nil, err
	}
	blobs, err := filepath.Abs(string(t.Blobs))
	if err != nil {
		return nil, err
	}
	request := &wire.Trial{
		Trace: text.Bytes(), Blobs: blobs, Serial: trial.Serial, CatchAsserts: trial.CatchAsserts,
		Unwritten: options.Tool == Initcheck,
		Bounded:   options.Tool == Memcheck || options.Tool == Initcheck, MayMove: true, Code: map[int]string{}, Watches: trial.Watches,
	}
	if trial.Code != nil {
		options.Code = trial.Code
	}
	for module, file := range options.Code {
		request.Code[int(module)] = file
	}
	for _, probe := range trial.Probes {
		rest := t.Buffers[probe.At.Buffer].Size - probe.At.Offset
		if probe.At.Offset < 0 || rest <= 0 || probe.Size < 0 || probe.Size > rest {
			return nil, fmt.Errorf("the probe of %d bytes at %v lies outside its buffer", probe.Size, probe.At)
		}
		request.Probes = append(request.Probes, wire.Probe{
			After: int(probe.After), Buffer: int(probe.At.Buffer), Offset: probe.At.Offset,
			Size: cmp.Or(probe.Size, rest), WantBytes: probe.WantBytes,
		})
	}
	return request, nil
}
