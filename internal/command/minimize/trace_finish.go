package minimize

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"trace-triage/internal/failure"
	"trace-triage/internal/gpu/signature"
	"trace-triage/internal/host/toolkit"
	"trace-triage/internal/program/recording"
	"trace-triage/internal/program/userline"
	"trace-triage/internal/report"
	"trace-triage/internal/text/shell"
	"trace-triage/internal/text/words"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// The files that stand beside the result.
const (
	originalLog  = "original.log"
	finalLog     = "final.log"
	versionsFile = "versions.json"
)

// reproducerFiles are the parts of the reproducer that a user may edit.
var reproducerFiles = []string{"repro.cu", "repro.h", "Makefile"}

// A machine is the content of versionsFile.
type machine struct {
	RecordedOn    trace.GPU         `json:"recorded_on"`
	RecordedWith  map[string]string `json:"recorded_with,omitempty"`
	MinimizedWith toolkit.Versions  `json:"minimized_with"`
}

// finish saves the best candidate with all that goes beside it, and fills in the result.
func (j *traceJob) finish(ctx context.Context) error {
	j.state.Attempts = attemptsFor(j.rate)
	saved, err := j.save()
	if err != nil {
		return err
	}
	r := &j.result
	r.Oracle, r.Output, r.Before, r.Trials, r.Rate = j.state.Oracle, j.out.Path, j.state.Before, j.state.Trials, j.rate
	r.Launches, r.Minimal = j.launches(saved), j.state.Ending != nil && j.state.Ending.Minimal && j.rate.Failures > 0
	if j.stopped != Vanished { // For a trace, the rate tells that.
		r.Stopped = j.stopped
	}
	if r.After, err = sizeOf(saved); err != nil {
		return err
	}
	if r.Facts, err = j.search.Facts(); err != nil {
		return err
	}
	r.trace, r.Diagnosis = saved, j.diagnosis()
	r.Caveats = j.caveats()
	j.suggestNextSteps()

	if err := j.export(j.out.Path, saved, r.Cause, append([]string{report.Headline(r.Cause)}, r.story()...)); err != nil {
		r.Caveats = append(r.Caveats, fmt.Sprintf("There is no standalone reproducer: %v.", err))
	} else if r.Reproducer == Differs {
		r.Caveats = append(r.Caveats, "The standalone reproducer did not fail in the same way when it was tried. Rely on trace-triage replay.")
	} else {
		if r.unbuilt != nil {
			r.Caveats = append(r.Caveats, fmt.Sprintf("The standalone reproducer was not tried: %v.", r.unbuilt))
		}
		r.suggest("see it without trace-triage", shell.Quote("make", "-C", j.out.Path, "check"))
	}
	if err := j.offerScript(ctx); err != nil {
		return err
	}
	versions, err := json.MarshalIndent(machine{saved.Header.GPU, saved.Header.Tools, j.versions()}, "", "  ")
	if err != nil {
		return err
	}
	r.Seconds = time.Since(j.start).Seconds()
	_, log := j.search.Fault()
	return errors.Join(j.out.WriteFile(finalLog, []byte(log), 0o644), j.out.WriteFile(versionsFile, append(versions, '\n'), 0o644),
		j.out.Adopt(reproducerFiles...))
}

// diagnosis is that of the result's latest failing run.
func (j *traceJob) diagnosis() *cause.Diagnosis {
	d, original := cause.NewDiagnosis(cause.Fault, ""), j.failure.Fault()
	kept, _ := j.search.Fault()
	// Only the whole grid's reports show a pattern.
	kept.Pattern, kept.Log = original.Pattern, filepath.Join(j.out.Path, finalLog)
	if kept.Pattern != "" && kept.Count != original.Count {
		kept.Pattern = "In the original: " + kept.Pattern
	}
	if original.Traits().Computed { // The search has zeroed the inputs that do not matter.
		kept.Notes = original.Notes
	}
	if got := j.result.Got; got != nil && kept.Kind == cause.Assert && kept.Operator != "" {
		kept.Title = "assertion failed on " + j.result.badValue() + limitOf(j.failure.Trace, kept.Op)
	}
	d.SetCause(kept.Finding)
	// The original's later faults are not in the result, but are as real.
	for _, fault := range j.failure.Seen.Faults {
		listed := slices.ContainsFunc(d.OtherFindings, failure.Like(fault.Finding, failure.Fingerprint))
		if fault.Identity() != kept.Identity() && !listed {
			fault.Log = filepath.Join(j.out.Path, originalLog)
			d.OtherFindings = append(d.OtherFindings, fault.Finding)
		}
	}
	return d
}

// badValue names what the faulting launch got, by a place that it has in the program too.
func (r *TraceResult) badValue() string {
	switch {
	case !r.Got.Moved:
		return r.Got.String()
	case len(r.Inputs) == 1 && r.Inputs[0].Value == r.Got.Value && r.Inputs[0].Tensor != "":
		return fmt.Sprintf("%s, from %v of the uploaded %s", r.Got.Value, r.Inputs[0].At, r.Inputs[0].Tensor)
	default:
		return r.Got.Value
	}
}

// limitOf tells what an index had to stay below, for the operators where a shape shows that.
func limitOf(t *trace.Trace, id trace.OpID) string {
	op := t.Op(id)
	i := slices.IndexFunc(op.Tensors(), func(tensor trace.Tensor) bool {
		return tensor.Input && len(tensor.Shape) >= 2 && signature.OfTensor(tensor).Class == signature.Float
	})
	switch operator := t.Sites[op.Site].Operator; {
	case i >= 0 && (operator == "aten::embedding" || operator == "aten::embedding_bag"):
		return ", and the table has " + words.Count(int(op.Tensors()[i].Shape[0]), "row")
	case i >= 0 && (operator == "aten::cross_entropy_loss" || operator == "aten::nll_loss_nd"):
		return ", and the input has " + words.Count(int(op.Tensors()[i].Shape[1]), "class")
	default:
		return ""
	}
}

func (j *traceJob) launches(t *trace.Trace) (launches []Launch) {
	const listed = 4
	for _, op := range t.Ops {
		if op.Launch == nil {
			continue
		}
		launch := Launch{Op: op.ID, Kernel: kernelName(t, op.ID), Grid: op.Launch.Grid, BlockCount: op.Launch.BlockCount()}
		if original := j.state.Grids[op.ID]; original != launch.Grid {
			launch.OriginalGrid = original
		}
		for _, span := range op.Launch.Blocks {
			for n := range min(span.Count, int64(listed-len(launch.Blocks))) {
				launch.Blocks = append(launch.Blocks, launch.Grid.At(span.First+n))
			}
		}
		launch.Caller = recording.Caller(t, &op)
		launches = append(launches, launch)
	}
	return launches
}

func (j *traceJob) suggestNextSteps() {
	r, out := &j.result, asOperand(j.out.Path)
	again := []string{"replay"}
	for _, file := range j.AgainstFiles {
		again = append(again, "--module", file)
	}
	r.suggest("see it fail again", shell.Self(append(again, out)...))
	if !j.failure.Fault().Traits().InHostCode && userline.BuildsKernel(r.Cause) {
		r.suggest("check a fix, built with nvcc -fatbin -lineinfo", shell.Self("replay", "--module", "fixed.fatbin", out))
	}
	if r.Stopped != "" {
		r.suggest("give the same command again to go on with the search", "")
	}
}

func (r *TraceResult) suggest(why, command string) {
	r.NextSteps = append(r.NextSteps, cause.Step{Why: why, Command: command})
}

// asOperand keeps a program from taking a path for a flag.
func asOperand(path string) string {
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}

// nothingFound is the answer of a job without a failure to keep.
func (j *traceJob) nothingFound() (*TraceResult, error) {
	r := &TraceResult{Trials: j.state.Trials, Seconds: time.Since(j.start).Seconds(), Before: j.state.Before, Stopped: j.stopped}
	summary, diedOnHost := "no replay showed a failure to keep", j.stopped == "" && j.death != ""
	switch {
	case j.stopped == TimeLimit:
		summary = "the time limit passed before a failure was found"
	case diedOnHost:
		summary = "the program died on the host, before any GPU fault: " + j.death
	case j.Oracle == nil && j.NoSanitizer != nil:
		return nil, fmt.Errorf("a native replay shows no failure, and %w", j.NoSanitizer)
	}
	r.Diagnosis = cause.NewDiagnosis(cause.Inconclusive, summary)
	r.Account, r.Caveats = j.account, append(r.Caveats, j.state.Notes...)
	if j.sawClean {
		r.Caveats = append(r.Caveats, "A clean replay is evidence, not proof: it covers this one run's work and data.")
	}
	if j.Trace == "" && !diedOnHost {
		r.suggest("run the program itself under each tool", shell.SelfOn(j.Program.Argv, "run"))
	}
	return r, nil
}
