package shrink

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"trace-triage/internal/oracle"
	"trace-triage/internal/process"
	"trace-triage/internal/report"
	"trace-triage/internal/signature"
	"trace-triage/internal/toolkit"
	"trace-triage/minimize"
	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/export"
	"trace-triage/replay/trace"
)

// The files that stand beside the result.
const (
	originalLog  = "original.log"
	finalLog     = "final.log"
	versionsFile = "versions.json"
)

// A machine is the content of versionsFile.
type machine struct {
	RecordedOn    trace.GPU         `json:"recorded_on"`
	RecordedWith  map[string]string `json:"recorded_with,omitempty"`
	MinimizedWith toolkit.Versions  `json:"minimized_with"`
}

// ending says what a search that reached its fixed point left undone.
func (s *search) ending() *ending {
	e := &ending{}
	for _, i := range s.culprits {
		e.Notes = append(e.Notes, s.describeOp(i)+" stays because it wrote the bad value in the original, though the value that it replaced fails too.")
	}
	if len(s.abandoned) > 0 {
		e.Notes = append(e.Notes, "The search gave up on "+strings.Join(s.abandoned, ", and on ")+": nearly all of that is needed.")
	}
	if s.doubtful {
		e.Notes = append(e.Notes, "Some smaller candidates had no result: they ran out of time, or could not be run.")
	}
	if s.cutShort {
		e.Notes = append(e.Notes, "So many launches remain that those of one kernel were narrowed only together.")
	}
	if s.zerosFail {
		e.Notes = append(e.Notes, "Zeroed inputs make "+s.kernelName(s.anchor)+" fail by themselves, so what feeds the failing block stays whole.")
	} else if len(s.props) > 0 {
		var names []string
		for i := range s.props.Indices() {
			names = append(names, s.describeOp(i))
		}
		e.Notes = append(e.Notes, "Zeros in the place of "+strings.Join(names, " or ")+" would cause such a fault by themselves, so that stays.")
	}
	e.Minimal = len(e.Notes) == 0
	return e
}

// finish saves the best candidate with all that goes beside it, and fills in the result.
func (j *job) finish(s *search, result *Result) error {
	j.state.Attempts = attemptsFor(result.Rate)
	saved, err := j.save(s)
	if err != nil {
		return err
	}
	result.Oracle, result.Output, result.Before, result.Trials = j.state.Oracle, j.Out.Path, j.state.Before, j.state.Trials
	result.Launches, result.Minimal = j.launches(saved), j.state.Ending != nil && j.state.Ending.Minimal && result.Rate.Failures > 0
	if result.After, err = sizeOf(saved); err != nil {
		return err
	}
	if result.Inputs, err = s.inputValues(); err != nil {
		return err
	}
	if s.anchor != none && s.target.Kind == cause.Assert {
		result.Arguments = s.scalarArguments(s.anchor)
	}
	for _, fault := range s.judge.met {
		result.Met = append(result.Met, fault.Finding)
	}
	result.Diagnosis = s.diagnosis(j.Out.Path)
	result.Caveats = j.caveats(s, result)
	result.NextSteps = j.nextSteps(s, result)

	if err := export.Write(j.Out.Path, saved, exportOptions(saved, result)); err != nil {
		result.Caveats = append(result.Caveats, fmt.Sprintf("There is no standalone reproducer: %v.", err))
	} else {
		result.NextSteps = append(result.NextSteps, cause.Step{Why: "see it without trace-triage", Command: process.Quote("make", "-C", j.Out.Path, "check")})
	}
	versions, err := json.MarshalIndent(machine{saved.Header.GPU, saved.Header.Tools, j.versions()}, "", "  ")
	if err != nil {
		return err
	}
	result.Seconds = time.Since(j.start).Seconds()
	return errors.Join(j.Out.WriteFile(finalLog, []byte(s.latest.Log), 0o644), j.Out.WriteFile(versionsFile, append(versions, '\n'), 0o644))
}

// attemptsFor says how many runs a flaky failure may need to show, and is zero for a steady one.
func attemptsFor(rate minimize.Rate) int {
	const certainty = 7 // misses the failure about once in a thousand
	if rate.Failures == 0 || rate.Failures == rate.Trials {
		return 0
	}
	return certainty * rate.Trials / rate.Failures
}

func exportOptions(saved *trace.Trace, result *Result) export.Options {
	options := export.Options{Notes: append([]string{report.Headline(result.Cause)}, result.story()...), Padding: replay.Padding}
	options.Inf = oracle.IsInfinity(result.Cause)
	options.Runs = saved.Header.Attempts
	options.Element = map[signature.Scalar]export.Element{
		signature.Float16: export.Float16, signature.BFloat16: export.BFloat16, signature.Float32: export.Float32, signature.Float64: export.Float64,
	}[oracle.ElementOf(&saved.Ops[len(saved.Ops)-1])]
	return options
}

// diagnosis is that of the result's latest failing run.
func (s *search) diagnosis(out string) *cause.Diagnosis {
	d := cause.NewDiagnosis(cause.Fault, "")
	kept, _ := s.judge.targetIn(s.latest)
	// Only the whole grid's reports show a pattern.
	kept.Pattern, kept.Log = s.target.Pattern, filepath.Join(out, finalLog)
	if kept.Pattern != "" && kept.Count != s.target.Count {
		kept.Pattern = "In the original: " + kept.Pattern
	}
	d.SetCause(kept.Finding)
	// The original's later faults are not in the result, but are as real.
	for _, fault := range s.judge.original {
		if fault.Identity() != kept.Identity() && !slices.ContainsFunc(d.OtherFindings, func(f *cause.Finding) bool { return f.Fingerprint == fault.Fingerprint }) {
			fault.Log = filepath.Join(out, originalLog)
			d.OtherFindings = append(d.OtherFindings, fault.Finding)
		}
	}
	return d
}

func (j *job) launches(t *trace.Trace) []Launch {
	const listed = 4
	var launches []Launch
	for _, op := range t.Ops {
		if !isLaunch(&op) {
			continue
		}
		launch := Launch{Op: op.ID, Kernel: bareName(t.Kernels[op.Launch.Kernel]), Grid: op.Launch.Grid, BlockCount: op.Launch.BlockCount()}
		if original := j.state.Grids[op.ID]; original != launch.Grid {
			launch.OriginalGrid = original
		}
		for block := range shapeOf(op.Launch).blocks.Indices() {
			if len(op.Launch.Blocks) == 0 || len(launch.Blocks) == listed {
				break
			}
			launch.Blocks = append(launch.Blocks, op.Launch.Grid.At(int64(block)))
		}
		if frames := t.Sites[op.Site].Frames; len(frames) > 0 {
			launch.Caller = frames[0]
		}
		launches = append(launches, launch)
	}
	return launches
}

// caveats says how the result and its runs differ from the program's.
func (j *job) caveats(s *search, result *Result) []string {
	notes := append([]string{}, j.state.Notes...)
	if j.state.Ending != nil {
		notes = append(notes, j.state.Ending.Notes...)
	}
	add := func(note string) {
		if !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	for _, launch := range result.Launches {
		switch op := s.Ops[s.indexOf(launch.Op)]; {
		case launch.OriginalGrid != trace.Dim{} && s.inseparable[op.Launch.Kernel]:
			add("gridDim of " + launch.Kernel + " changed: chosen blocks of it did not run alone, so its grid could shrink only from the top.")
		case launch.OriginalGrid != trace.Dim{}:
			add("gridDim of " + launch.Kernel + " changed: its module has no PTX, so its grid could shrink only from the top.")
		case op.Launch.Cooperative && launch.BlockCount > 1:
			add("All blocks of " + launch.Kernel + " stay, since its launch is cooperative.")
		}
	}
	changes := []string{s.oracle.Instrumentation()}
	if slices.ContainsFunc(result.Launches, func(launch Launch) bool { return launch.Blocks != nil }) {
		changes = append(changes, "Chosen blocks run from PTX, with their original blockIdx and gridDim.")
	}
	if result.After.InputBytes < result.Before.InputBytes || result.After.Launches < result.Before.Launches {
		dropped := "zeroed"
		if j.state.Oracle == oracle.Initcheck {
			dropped = "zeroed or unwritten"
		}
		changes = append(changes, "Dropped data is "+dropped+"; sizes and arguments are as recorded.")
	}
	return append(notes, strings.Join(changes, " "))
}

func (j *job) nextSteps(s *search, result *Result) []cause.Step {
	out := j.Out.Path
	if strings.HasPrefix(out, "-") {
		out = "." + string(filepath.Separator) + out
	}
	steps := []cause.Step{{Why: "see it fail again", Command: process.Quote("trace-triage", "replay", out)}}
	if s.target.Kind != cause.Schedule {
		steps = append(steps, cause.Step{Why: "check a fix, built with nvcc -fatbin -lineinfo", Command: process.Quote("trace-triage", "replay", "--module", "fixed.fatbin", out)})
	}
	if result.Stopped != "" {
		steps = append(steps, cause.Step{Why: "give the same command again to go on with the search"})
	}
	return steps
}
