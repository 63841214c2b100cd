package run

import (
	"context"
	"fmt"
	"slices"
	"time"

	"trace-triage/internal/failure/oracle"
	"trace-triage/internal/host/toolkit"
	"trace-triage/internal/program/tool"
	"trace-triage/internal/text/shell"
	"trace-triage/internal/text/words"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// byTensor is the variant of a run that is recorded, and then replayed under memcheck with each launch held to its own tensors.
const byTensor = "by tensor"

// needsTensorCheck reports whether nothing explains the program so far, and a pool that recordings follow could not be turned off.
func (in *investigation) needsTensorCheck() bool {
	filtered := len(in.Check.Kernels)+len(in.Check.ExcludedKernels) > 0 || in.Check.Suppressions != "" // A replay knows no filter.
	return !in.interrupted && !filtered && len(in.Sweep) == 0 && in.mostTelling(in.ownFailure()) == nil &&
		slices.ContainsFunc(in.pools, func(pool toolkit.Pool) bool {
			return pool.Followed && (in.failedRetry() != nil || pool.Off == "" && in.ownFailure() != nil)
		})
}

// checkTensors adds that run. Where it cannot be made, a caveat says why.
func (in *investigation) checkTensors(ctx context.Context) {
	in.Progress("the pool cannot be turned off: checking each launch against its own tensors, on a recording")
	began := time.Now()
	var check oracle.PoolCheck
	var outcome trace.Outcome
	err := in.onRecording(ctx, nil, func(t *trace.Trace) error {
		if check.Fault != nil {
			return nil
		}
		next, err := oracle.CheckPool(ctx, t, oracle.Options{Timeout: in.Timeout})
		if next.Launches += check.Launches; next.Unresolved == "" {
			next.Unresolved = check.Unresolved
		}
		if check = next; t.Outcome != nil {
			outcome = *t.Outcome
		}
		return err
	})
	if in.interrupted = ctx.Err() != nil; err != nil {
		in.tensorCaveat = fmt.Sprintf("Its launches could not be checked against their own tensors: %v.", err)
		return
	}
	check.ProgramPassed = check.ProgramPassed && in.ownFailure() == nil // It may fail by what it prints.
	if in.tensorCaveat = check.Caveat(); check.Launches == 0 {
		return
	}
	run := &Run{Tool: tool.Memcheck, Variant: byTensor, Command: shell.SelfOn(in.command, "record"), watched: true, Ended: "replayed"}
	run.Status, run.Seconds = &outcome.ExitStatus, time.Since(began).Seconds()
	switch {
	case check.Fault == nil:
		run.Diagnosis, run.Result = cause.NewDiagnosis(cause.Clean, ""), "no finding in "+words.Count(check.Launches, "launch")
	case check.ProgramPassed:
		run.Diagnosis = cause.NewDiagnosis(cause.Inconclusive, "the program passed, but a replay has a fault that its memory pool would hide")
		run.Result = "doubtful: " + describe(check.Fault.Finding)
	default:
		found := withoutLog(check.Fault.Finding)
		found.Notes = append(found.Notes, "The memory pool hides this: it shows in a replay that holds each launch to its own tensors.")
		run.blame(found)
		run.Failed, run.Diagnosis.NextSteps = true, []cause.Step{in.step("shrink it", "minimize")}
	}
	in.own, in.runs = append(in.own, run), append(in.runs, run)
}
