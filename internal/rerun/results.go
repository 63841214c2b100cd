package rerun

import (
	"context"
	"fmt"
	"time"

	"trace-triage/internal/oracle"
	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// cleanResults says what is absent where a failure that lies in a trace's results does not show.
var cleanResults = map[string]string{
	oracle.NaN:      "the replay computed no NaN or infinity",
	oracle.Schedule: "every order that was tried gave the same result",
}

// checkResults replays a trace that was minimized for a failure which no tool reports.
func checkResults(ctx context.Context, t *trace.Trace, options Options) (*Report, error) {
	start := time.Now()
	watcher, err := oracle.New(t.Header.Oracle, oracle.Options{Code: options.Code, Timeout: options.TimeLimit})
	if err != nil {
		return nil, err
	}
	defer watcher.Close()
	seen, err := watcher.Find(ctx, t)
	for n := 1; n < t.Header.Attempts && err == nil && seen.Unresolved == "" && len(seen.Faults) == 0; n++ {
		seen, err = watcher.Find(ctx, t)
	}
	if err != nil {
		return nil, err
	}
	report := &Report{Tool: replay.Native, Ending: replay.Completed, Unsupported: omissions(t), Seconds: time.Since(start).Seconds()}
	switch {
	case len(seen.Faults) > 0:
		report.Diagnosis, report.CauseOp = cause.NewDiagnosis(cause.Fault, ""), seen.Faults[0].Op
		report.SetCause(seen.Faults[0].Finding)
		judge{trace: t, options: options, Report: report}.suggestAfterFault()
	case seen.Unresolved != "":
		report.Diagnosis = cause.NewDiagnosis(cause.Inconclusive, fmt.Sprintf("the replay had no result: %s", seen.Unresolved))
	case len(options.Code) == 0:
		report.Diagnosis = cause.NewDiagnosis(cause.Inconclusive, "the failure that this trace was minimized for did not show")
	default:
		report.Diagnosis = cause.NewDiagnosis(cause.Clean, cleanResults[t.Header.Oracle])
		report.Caveats = append(report.Caveats, "No tool watched it: small overruns, races and reads of unwritten memory go unseen.")
	}
	return report, nil
}
