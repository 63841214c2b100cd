// Package rerun replays a trace once for a user, and judges what that showed.
package rerun

import (
	"bytes"
	"context"
	"slices"

	"trace-triage/internal/toolkit"
	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// A Report is a diagnosis of a replay, and how faithful that was.
type Report struct {
	*cause.Diagnosis
	Tool   replay.Tool   `json:"tool"`
	Ending replay.Ending `json:"ending"`
	// CauseOp is the operation at fault, where that is known.
	CauseOp     trace.OpID      `json:"cause_op,omitempty"`
	ReadBacks   replay.Fidelity `json:"read_backs"`
	Unsupported []Omission      `json:"unsupported"`
	Seconds     float64         `json:"seconds"`
}

// An Omission is work of the program's that the replay left out.
type Omission struct {
	Call   string `json:"call"`
	Detail string `json:"detail"`
	Count  int    `json:"count"`
}

// Options say how to replay.
type Options struct {
	replay.Options
	// Dir is the trace's name in suggested commands.
	Dir string
	// Serial waits for each operation before the next.
	Serial bool
}

// Run replays a trace in a fresh worker.
func Run(ctx context.Context, t *trace.Trace, options Options) (*Report, error) {
	if options.Tool == "" && cleanResults[t.Header.Oracle] != "" {
		return checkResults(ctx, t, options)
	}
	var log bytes.Buffer
	options.Log = &log
	if options.Tool == "" {
		options.Tool = defaultTool(t)
	}
	runner, err := replay.NewRunner(options.Options)
	if err != nil {
		return nil, err
	}
	defer runner.Close()
	result, err := runner.Run(ctx, t, replay.Trial{Serial: options.Serial})
	for n := 1; n < t.Header.Attempts && err == nil && result.Ending == replay.Completed && len(result.Faults) == 0; n++ {
		result, err = runner.Run(ctx, t, replay.Trial{Serial: options.Serial})
	}
	if err != nil {
		return nil, err
	}
	if !options.Serial && slices.ContainsFunc(result.Faults, namesNoKernel) {
		serial, err := runner.Run(ctx, t, replay.Trial{Serial: true})
		if err != nil {
			return nil, err
		}
		if len(serial.Faults) > 0 && serial.Faults[0].Kind == result.Faults[0].Kind {
			result = serial
		}
	}
	runner.Close() // for the sanitizer's summary
	if settled, err := settleEndPointers(ctx, t, result.Faults, options.Options); err != nil {
		return nil, err
	} else if settled != t {
		report, err := Run(ctx, settled, options)
		if err == nil {
			report.Caveats = append(report.Caveats, replay.EndPointerNote)
		}
		return report, err
	}
	logged, err := cause.Diagnose(&log)
	if err != nil {
		return nil, err
	}
	report := &Report{Tool: options.Tool, Ending: result.Ending, Unsupported: omissions(t), Seconds: result.Elapsed.Seconds()}
	if !isReduced(t) {
		report.ReadBacks = result.Fidelity(t)
	}
	judge{t, options, result, report}.diagnose(logged)
	return report, nil
}

// settleEndPointers starts a worker only if a fault lies between buffers that touched.
func settleEndPointers(ctx context.Context, t *trace.Trace, faults []replay.Fault, options replay.Options) (*trace.Trace, error) {
	options.Log = nil
	runner, err := replay.NewRunner(options)
	if err != nil {
		return nil, err
	}
	defer runner.Close()
	return replay.SettleEndPointers(t, faults, func(changed *trace.Trace) ([]replay.Fault, bool, error) {
		result, err := runner.Run(ctx, changed, replay.Trial{})
		if err != nil {
			return nil, false, err
		}
		return result.Faults, result.Ending == replay.Completed && result.Fidelity(changed).FirstDifferent == 0, nil
	})
}

func defaultTool(t *trace.Trace) replay.Tool {
	if tool, err := replay.ParseTool(t.Header.Oracle); err == nil {
		return tool
	}
	if _, err := toolkit.Sanitizer(); err != nil {
		return replay.Native
	}
	return replay.Memcheck
}

func namesNoKernel(fault replay.Fault) bool { return fault.OnDevice && fault.Kernel == "" }

// isReduced reports whether work was taken out, so that results differ from the program's by design.
func isReduced(t *trace.Trace) bool {
	return t.Header.Oracle != "" || hasChosenBlocks(t)
}

func hasChosenBlocks(t *trace.Trace) bool {
	return slices.ContainsFunc(t.Ops, func(op trace.Op) bool { return op.Launch != nil && len(op.Launch.Blocks) > 0 })
}

func omissions(t *trace.Trace) []Omission {
	all := []Omission{}
	for i := range t.Ops {
		op := &t.Ops[i]
		if op.Kind != trace.Unsupported {
			continue
		}
		at := slices.IndexFunc(all, func(o Omission) bool { return o.Call == op.Call })
		if at < 0 {
			at, all = len(all), append(all, Omission{Call: op.Call, Detail: op.Detail})
		}
		all[at].Count++
	}
	return all
}
