package replay

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"trace-triage/internal/gpu/placement"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
	"trace-triage/replay/wire"
)

// maxLog bounds the text kept of one trial. A kernel's printf can flood too.
const maxLog = 256 << 20

// A watch follows one trial through the worker's output.
type watch struct {
	worker   *workerProcess
	trial    Trial
	options  Options
	analyzer *cause.Analyzer

	log []byte
	// segments divide the log among the operations that printed something.
	segments  []segment
	current   trace.OpID
	addresses map[trace.BufferID]uint64
	reports   int
	stopping  bool
	done      *wire.Done
}

type segment struct {
	op         trace.OpID
	start, end int
}

func newWatch(s *workerProcess, trial Trial, options Options) *watch {
	w := &watch{worker: s, trial: trial, options: options, addresses: map[trace.BufferID]uint64{}}
	w.analyzer = cause.NewAnalyzer(cause.Options{OnReport: w.onReport})
	return w
}

func (w *watch) onReport(finding *cause.Finding) {
	w.reports++
	if finding.OnDevice && w.trial.StopAtFault && !w.stopping && w.done == nil {
		w.stopping = true
		w.worker.requests <- wire.Request{}
	}
}

// follow returns when the trial is done, or must be cut short.
func (w *watch) follow(ctx context.Context) (Ending, error) {
	deadline := time.NewTimer(cmp.Or(w.trial.TimeLimit, w.options.TimeLimit))
	defer deadline.Stop()
	for w.done == nil {
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-deadline.C:
			return TimedOut, nil
		case out, alive := <-w.worker.output:
			if !alive {
				return Died, nil
			}
			if err := cmp.Or(out.err, w.take(out)); err != nil {
				return "", err
			}
			if w.reports > w.options.MaxReports || len(w.log) > maxLog {
				return Flooded, nil
			}
		}
	}
	if w.done.Stopped {
		return Stopped, nil
	}
	return Completed, nil
}

func (w *watch) take(out output) error {
	if len(out.text) > 0 {
		if len(w.segments) == 0 || w.segments[len(w.segments)-1].op != w.current {
			w.segments = append(w.segments, segment{op: w.current, start: len(w.log)})
		}
		w.log = append(w.log, out.text...)
		w.segments[len(w.segments)-1].end = len(w.log)
		if _, err := w.analyzer.Write(out.text); err != nil {
			return err
		}
	}
	if out.reply != nil {
		for _, placed := range out.reply.Placed {
			w.addresses[trace.BufferID(placed.Buffer)] = placed.Address
		}
		w.current, w.done = cmp.Or(trace.OpID(out.reply.Begin), w.current), out.reply.Done
	}
	return nil
}

func (w *watch) result(t *trace.Trace, ending Ending) (*Result, error) {
	result := &Result{Ending: ending, Log: w.log, ReadBacks: map[trace.OpID]trace.Hash{}, Readings: make([]Reading, len(w.trial.Probes))}
	done := cmp.Or(w.done, &wire.Done{})
	w.done = done // nothing more is sent to the worker
	if result.addressTaken = done.Failure != nil && done.Failure.AddressTaken; result.addressTaken {
		return result, nil
	}
	for id, buffer := range t.Buffers {
		if _, moved := w.addresses[id]; moved && placement.HasAddress(buffer) {
			result.Moved = append(result.Moved, id)
		} else if !moved && placement.HasAddress(buffer) {
			w.addresses[id] = buffer.Address
		}
	}
	slices.Sort(result.Moved)
	for op, hash := range done.ReadBacks {
		result.ReadBacks[trace.OpID(op)] = trace.Hash(hash)
	}
	result.Sights = done.Watches
	for i, reading := range done.Probes {
		result.Readings[i] = Reading{trace.Hash(reading.Hash), reading.Bytes}
	}
	var err error
	if result.Faults, err = w.faults(); err != nil {
		return nil, err
	}
	if done.Failure != nil {
		result.Ending, result.caught = Faulted, done.Failure.Caught
		if result.Faults, err = withFailure(result.Faults, done.Failure, w.current); err != nil {
			return nil, err
		}
	}
	locate(result.Faults, t, w.addresses)
	return result, nil
}

func (w *watch) faults() ([]Fault, error) {
	var faults []Fault
	diagnosis := w.analyzer.Diagnosis()
	for _, part := range w.segments {
		if len(w.segments) > 1 {
			var err error
			if diagnosis, err = cause.Diagnose(bytes.NewReader(w.log[part.start:part.end])); err != nil {
				return nil, err
			}
		}
		for _, finding := range diagnosis.Findings() {
			finding.LogLine += bytes.Count(w.log[:part.start], []byte("\n"))
			faults = append(faults, Fault{Finding: finding, Op: part.op})
		}
	}
	return faults, nil
}
