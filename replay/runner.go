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
	// Log gets all that the workers print, also between trials.
	Log io.Writer
}

// A Runner runs trials. It is not safe for concurrent use, and only one should
// be open on a GPU at a time.
type Runner struct {
	options Options
	command []string
	session *session // nil until needed
	gpu     trace.GPU
	starts  int
}

// NewRunner checks that the GPU, the worker and the tool are there.
func NewRunner(options Options) (*Runner, error) {
	options.Tool = cmp.Or(options.Tool, Native)
	options.TimeLimit = cmp.Or(options.TimeLimit, DefaultTimeLimit)
	options.MaxReports = cmp.Or(options.MaxReports, DefaultMaxReports)
	if options.Log == nil {
		options.Log = io.Discard
	}
	command, err := options.Tool.command()
	if err != nil {
		return nil, err
	}
	return &Runner{options: options, command: command}, nil
}

// Close ends the worker. A later Run starts a fresh one.
func (r *Runner) Close() {
	if r.session != nil {
		r.session.end()
		r.session = nil
	}
}

// GPU describes the card, once a trial has run.
func (r *Runner) GPU() trace.GPU { return r.gpu }

// Starts counts the worker processes so far.
func (r *Runner) Starts() int { return r.starts }

// Run runs a valid trace once. A fault, a time-out and a crash are results. An
// error means that the trial could not be made, or that the device was lost.
func (r *Runner) Run(ctx context.Context, t *trace.Trace, trial Trial) (*Result, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	request, err := newRequest(t, trial, r.options)
	if err != nil {
		return nil, err
	}
	if err := r.ready(ctx, limitsOf(t)); err != nil {
		return nil, err
	}
	began := time.Now()
	watch := newWatch(r.session, trial, r.options)
	r.session.requests <- wire.Request{Trial: request}
	ending, err := watch.follow(ctx)
	switch {
	case watch.done == nil:
		r.session.kill()
		r.session = nil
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
	if r.session != nil && !slices.Equal(r.session.limits, limits) {
		r.Close()
	}
	if r.session == nil {
		if r.session, err = startSession(ctx, r.command, r.options.Log); err != nil {
			return err
		}
		r.session.limits, r.gpu = limits, r.session.gpu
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

func newRequest(t *trace.Trace, trial Trial, options Options) (*wire.Trial, error) {
	if t.Header.NoData {
		return nil, fmt.Errorf("%w a trace that was recorded with --no-data", ErrCannotRun)
	}
	var text bytes.Buffer
	if err := t.Trimmed().Encode(&text); err != nil {
		return nil, err
	}
	blobs, err := filepath.Abs(string(t.Blobs))
	if err != nil {
		return nil, err
	}
	request := &wire.Trial{
		Trace: text.Bytes(), Blobs: blobs, Serial: trial.Serial, Unwritten: options.Tool == Initcheck && !trial.Zeroed,
		Code: map[int]string{},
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
