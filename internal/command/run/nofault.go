package run

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"trace-triage/internal/program/launch"
	"trace-triage/internal/program/tool"
	"trace-triage/internal/text/shell"
	"trace-triage/parser/cause"
)

// noFault is the diagnosis where no finding is the cause. own is the program's failure, or nil.
func (in *investigation) noFault(own *Run) *cause.Diagnosis {
	if failed := cmp.Or(own, in.first(func(run *Run) bool { return run.Failed && !run.discounted })); failed != nil {
		return in.unexplained(failed)
	}
	if unfinished := in.unfinished(); unfinished != nil {
		return in.unchecked(unfinished)
	}
	// A tool may count errors in words that the analysis does not know.
	if doubtful := in.first(func(run *Run) bool {
		return run.Tool.IsSanitizer() && !run.discounted && run.Diagnosis.Verdict != cause.Clean
	}); doubtful != nil {
		return doubtful.Diagnosis
	}
	tools := in.toolsThatRan()
	if len(tools) == 0 {
		return in.unwatched()
	}
	diagnosis := cause.NewDiagnosis(cause.Clean, fmt.Sprintf("the program passed, and %s found nothing", tool.List(tools, "and")))
	diagnosis.Noise = in.first(func(run *Run) bool { return run.Tool == tools[0] }).Diagnosis.Noise
	diagnosis.Caveats = append(diagnosis.Caveats, uncovered(tools))
	diagnosis.Caveats = append(diagnosis.Caveats, in.toolWarnings()...)
	if in.isRank() && len(in.Tools) == 0 {
		diagnosis.Caveats = append(diagnosis.Caveats, `Under a launcher each rank runs only once. For every tool, put the launcher after "--".`)
	}
	return diagnosis
}

// unwatched is the diagnosis where nothing failed, but no tool was asked for or none supports the program.
func (in *investigation) unwatched() *cause.Diagnosis {
	diagnosis := cause.NewDiagnosis(cause.Inconclusive, "no tool checked the program")
	if in.native != nil {
		diagnosis.Summary = "the program passed, but no tool checked it"
	}
	step := in.step("check it with the sanitizer's tools", "run")
	if in.first(func(run *Run) bool { return run.Tool == tool.Memcheck }) != nil {
		step = in.step("watch for device faults without the sanitizer", "run", "--tool", "coredump")
	}
	diagnosis.NextSteps = append(diagnosis.NextSteps, step)
	return diagnosis
}

func (in *investigation) unfinished() *Run {
	return in.first(func(run *Run) bool { return !run.discounted && !run.completed() })
}

// toolsThatRan lists the tools that watched the program to its end.
func (in *investigation) toolsThatRan() []tool.Tool {
	return slices.DeleteFunc(slices.Clone(tool.All), func(watcher tool.Tool) bool {
		return watcher == tool.Native || in.first(func(run *Run) bool { return run.Tool == watcher && run.completed() }) == nil
	})
}

func uncovered(tools []tool.Tool) string {
	var gaps []string
	for _, watcher := range tool.Usual {
		if watcher.IsSanitizer() && !slices.Contains(tools, watcher) {
			gaps = append(gaps, fmt.Sprintf("%s (%s)", watcher.Coverage().Checks, watcher))
		}
	}
	gaps = append(gaps, "races in global memory or between streams", "wrong results", "code that this input does not reach")
	if len(tools) == 1 && tools[0].Coverage().MissedAlone != "" {
		gaps = append(gaps, tools[0].Coverage().MissedAlone)
	}
	if !slices.ContainsFunc(tools, tool.Tool.IsSanitizer) {
		return "Only a fault that stops the GPU shows in this way. Not covered: small overruns and other " + english.WordSeries(gaps, "and") + "."
	}
	return "Not covered: " + english.WordSeries(gaps, "and") + "."
}

// unexplained is the diagnosis of a program that fails although no tool says why.
func (in *investigation) unexplained(failed *Run) *cause.Diagnosis {
	summary := "the program fails"
	if in.native != nil && failed.Tool != tool.Native {
		summary += " only under " + failed.title()
	}
	switch tools := in.toolsThatRan(); {
	case failed.Remarks.Sticky.Name != "":
		summary += fmt.Sprintf(" with %q, and no tool has shown which kernel failed", failed.stickyText())
	case in.first(func(run *Run) bool { return run.finding() != nil }) != nil:
		summary += ", and no finding explains it"
	case len(tools) > 0:
		summary += fmt.Sprintf(", but %s found no fault", tool.List(tools, "and"))
	default:
		summary += ", and no tool has said why"
	}
	diagnosis := cause.NewDiagnosis(cause.Inconclusive, summary)
	diagnosis.FollowOn, diagnosis.Noise = failed.Diagnosis.FollowOn, failed.Diagnosis.Noise
	diagnosis.Account = failed.account()
	if unfinished := in.unfinished(); unfinished != nil && unfinished.Ending != launch.Interrupted {
		diagnosis.Caveats = append(diagnosis.Caveats, in.whyUnfinished(unfinished)+".")
	}
	diagnosis.NextSteps = in.stepsAfter(failed)
	return diagnosis
}

func (r *Run) account() []string {
	if r.Printed.HasMatch {
		return []string{fmt.Sprintf("The %s run printed: %s", r.title(), r.Printed.Matched)}
	}
	if r.Tool == tool.GDB && r.watched && len(r.Diagnosis.Account) > 0 {
		return r.Diagnosis.Account
	}
	if len(r.Printed.Tail) == 0 {
		return []string{fmt.Sprintf("The %s run ended with %s, and printed nothing.", r.title(), r.Ended)}
	}
	return []string{fmt.Sprintf("The %s run ended with %s, after: %s", r.title(), r.Ended, strings.Join(r.Printed.Tail, " | "))}
}

func (in *investigation) stepsAfter(failed *Run) []cause.Step {
	steps, tools := []cause.Step{}, in.toolsThatRan()
	if !slices.Contains(tools, tool.Initcheck) && !in.isRank() && in.unfinished() == nil {
		steps = append(steps, in.step("try every tool", "run"))
	}
	if len(failed.Diagnosis.FollowOn) > 0 {
		steps = append(steps, in.step("catch the device fault at native speed", "run", "--tool", "coredump"))
	}
	if failed.Outcome.Signal != 0 && len(failed.Diagnosis.FollowOn) == 0 {
		steps = append(steps, in.step("see where the host code crashes", "run", "--tool", "gdb"))
	}
	steps = append(steps, in.step("look for a missing wait between streams", "diff"))
	if !in.Poison {
		steps = append(steps, in.step("see how often it fails, with unwritten memory made NaN", "run", "--poison", "--repeat", "10"))
	}
	return steps
}

// unchecked is the diagnosis where nothing failed, but a tool did not see the program through.
func (in *investigation) unchecked(run *Run) *cause.Diagnosis {
	diagnosis := cause.NewDiagnosis(cause.Inconclusive, in.whyUnfinished(run))
	switch run.Ending {
	case launch.TimedOut:
		diagnosis.Account = []string{"A tool can slow a program down a hundredfold, so this is no sign of a hang. Raise " +
			"--timeout, or check fewer kernels with --kernel-name."}
		diagnosis.NextSteps = append(diagnosis.NextSteps, in.step("watch for device faults at native speed", "run", "--tool", "coredump"))
	case launch.ByItself:
		diagnosis.Account = run.account()
		diagnosis.NextSteps = append(diagnosis.NextSteps,
			cause.Step{Why: "if the program does use the GPU, check the tools", Command: shell.Self("doctor")})
	}
	return diagnosis
}

func (in *investigation) whyUnfinished(run *Run) string {
	switch {
	case run.Ending == launch.TimedOut:
		return fmt.Sprintf("%s did not finish within %v", run.title(), in.Timeout)
	case run.Ending == launch.Interrupted:
		return "interrupted before anything failed"
	case run.complaint != "":
		return fmt.Sprintf("%s could not check the program (%s)", run.title(), run.complaint)
	default:
		return run.title() + " did not check the program to its end"
	}
}

func (in *investigation) filterCaveats() []string {
	var caveats []string
	if len(in.Check.Kernels)+len(in.Check.ExcludedKernels) > 0 {
		caveats = append(caveats, "Only the kernels that the filters select were checked.")
	}
	if in.Check.Suppressions != "" {
		caveats = append(caveats, fmt.Sprintf("The errors listed in %s were suppressed.", in.Check.Suppressions))
	}
	return caveats
}
