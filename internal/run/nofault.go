package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"trace-triage/parser/cause"
)

// noFault is the diagnosis where no run has a finding.
func (in *investigation) noFault() *cause.Diagnosis {
	if failed := in.first(func(run *Run) bool { return run.Failed && !run.discounted }); failed != nil {
		return in.unexplained(failed)
	}
	if unfinished := in.unfinished(); unfinished != nil {
		return in.unchecked(unfinished)
	}
	// A tool may count errors in words that the analysis does not know.
	if doubtful := in.first(func(run *Run) bool {
		return run.Tool.isSanitizer() && !run.discounted && run.diagnosis.Verdict != cause.Clean
	}); doubtful != nil {
		return doubtful.diagnosis
	}
	tools := in.toolsThatRan()
	if len(tools) == 0 {
		diagnosis := cause.NewDiagnosis(cause.Inconclusive, "the program passed, but no tool checked it")
		diagnosis.NextSteps = append(diagnosis.NextSteps, in.step("check it with the sanitizer's tools", "run"))
		return diagnosis
	}
	diagnosis := cause.NewDiagnosis(cause.Clean, fmt.Sprintf("the program passed, and %s found nothing", listTools(tools)))
	diagnosis.Noise = in.first(func(run *Run) bool { return run.Tool == tools[0] }).diagnosis.Noise
	diagnosis.Caveats = append(diagnosis.Caveats, uncovered(tools))
	if in.isRank() && len(in.Tools) == 0 {
		diagnosis.Caveats = append(diagnosis.Caveats, `Under a launcher each rank runs only once. For every tool, put the launcher after "--".`)
	}
	return diagnosis
}

func (in *investigation) unfinished() *Run {
	return in.first(func(run *Run) bool { return !run.discounted && !run.completed() })
}

// toolsThatRan lists the tools that watched the program to its end.
func (in *investigation) toolsThatRan() []Tool {
	return slices.DeleteFunc(slices.Clone(allTools), func(tool Tool) bool {
		return tool == Native || in.first(func(run *Run) bool { return run.Tool == tool && run.completed() }) == nil
	})
}

func uncovered(tools []Tool) string {
	var gaps []string
	for _, tool := range usualTools {
		if tool.isSanitizer() && !slices.Contains(tools, tool) {
			gaps = append(gaps, fmt.Sprintf("%s (%s)", sanitizerChecks[tool], tool))
		}
	}
	gaps = append(gaps, "races in global memory or between streams", "wrong results", "code that this input does not reach")
	if !slices.ContainsFunc(tools, Tool.isSanitizer) {
		return "Only a fault that stops the GPU shows in this way. Not covered: small overruns and other " + english.WordSeries(gaps, "and") + "."
	}
	return "Not covered: " + english.WordSeries(gaps, "and") + "."
}

// unexplained is the diagnosis of a program that fails although no tool says why.
func (in *investigation) unexplained(failed *Run) *cause.Diagnosis {
	summary := "the program fails"
	if in.native != nil && failed.Tool != Native {
		summary += " only under " + failed.title()
	}
	if tools := in.toolsThatRan(); len(tools) > 0 {
		summary += fmt.Sprintf(", but %s found no fault", listTools(tools))
	} else {
		summary += ", and no tool has said why"
	}
	diagnosis := cause.NewDiagnosis(cause.Inconclusive, summary)
	diagnosis.FollowOn, diagnosis.Noise = failed.diagnosis.FollowOn, failed.diagnosis.Noise
	diagnosis.Account = failed.account()
	if unfinished := in.unfinished(); unfinished != nil && unfinished.ending != interrupted {
		diagnosis.Caveats = append(diagnosis.Caveats, in.whyUnfinished(unfinished)+".")
	}
	diagnosis.NextSteps = in.stepsAfter(failed)
	return diagnosis
}

func (r *Run) account() []string {
	if r.printed.hasMatch {
		return []string{fmt.Sprintf("The %s run printed: %s", r.title(), r.printed.matched)}
	}
	if r.Tool == GDB && r.watched && len(r.diagnosis.Account) > 0 {
		return r.diagnosis.Account
	}
	if len(r.printed.tail) == 0 {
		return []string{fmt.Sprintf("The %s run ended with %s, and printed nothing.", r.title(), r.Ended)}
	}
	return []string{fmt.Sprintf("The %s run ended with %s, after: %s", r.title(), r.Ended, strings.Join(r.printed.tail, " | "))}
}

func (in *investigation) stepsAfter(failed *Run) []cause.Step {
	steps, tools := []cause.Step{}, in.toolsThatRan()
	if !slices.Contains(tools, Initcheck) && !in.isRank() && in.unfinished() == nil {
		steps = append(steps, in.step("try every tool", "run"))
	}
	if len(failed.diagnosis.FollowOn) > 0 && !slices.Contains(tools, Coredump) {
		steps = append(steps, in.step("catch the device fault at native speed", "run", "--tool", "coredump"))
	}
	if failed.outcome.Signal != 0 && len(failed.diagnosis.FollowOn) == 0 && !slices.Contains(tools, GDB) {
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
	switch run.ending {
	case timedOut:
		diagnosis.Account = []string{"A tool can slow a program down a hundredfold, so this is no sign of a hang. Raise --timeout, or check fewer kernels with --kernel-name."}
		diagnosis.NextSteps = append(diagnosis.NextSteps, in.step("watch for device faults at native speed", "run", "--tool", "coredump"))
	case byItself:
		diagnosis.Account = run.account()
		diagnosis.NextSteps = append(diagnosis.NextSteps, cause.Step{Why: "if the program does use the GPU, check the tools", Command: "trace-triage doctor"})
	}
	return diagnosis
}

func (in *investigation) whyUnfinished(run *Run) string {
	switch {
	case run.ending == timedOut:
		return fmt.Sprintf("%s did not finish within %v", run.title(), in.Timeout)
	case run.ending == interrupted:
		return "interrupted before anything failed"
	case run.complaint != "":
		return fmt.Sprintf("%s could not check the program (%s)", run.title(), run.complaint)
	default:
		return run.title() + " did not check the program to its end"
	}
}

func (in *investigation) filterCaveats() []string {
	var caveats []string
	if len(in.Kernels)+len(in.ExcludedKernels) > 0 {
		caveats = append(caveats, "Only the kernels that the filters select were checked.")
	}
	if in.Suppressions != "" {
		caveats = append(caveats, fmt.Sprintf("The errors listed in %s were suppressed.", in.Suppressions))
	}
	return caveats
}
