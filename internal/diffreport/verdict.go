package diffreport

import (
	"fmt"

	"trace-triage/internal/proof"
	"trace-triage/internal/words"
)

// conclude sets the verdict and the summary from all that is known so far.
func (r *Report) conclude() {
	r.Verdict = "differ"
	if r.Tool != nil {
		r.Summary = r.Tool.difference()
	} else {
		r.Summary = r.difference()
	}
	if r.Summary == "" {
		r.Verdict, r.Summary = "same", r.sameness()
	}
}

// difference says the most important thing that differs, or nothing.
func (r *Report) difference() string {
	differences := r.comparison.Differences()
	switch {
	case len(r.Confirmed) > 0:
		summary := r.Cause.Title
		if r.vanishes() {
			summary = "the failure vanishes under synchronisation: " + summary
		}
		return summary
	case r.Interval != nil && r.Interval.Faulted != nil && (differences > 0 || r.instrumented()):
		return r.Cause.Title
	case r.vanishes():
		return "the failure vanishes under synchronisation"
	case r.Proof != nil && r.Proof.Verdict == proof.Unexplained:
		return "the result depends on the schedule, and no added wait mends it"
	case r.ReadBack != nil && r.Proof != nil && r.Proof.Varies != "":
		return "the results differ, as they do between runs of one schedule"
	case r.ReadBack != nil:
		return "the results differ, first in the " + r.ReadBack.Op.String()
	case r.outcomesDiffer():
		return "the two runs end differently"
	case r.Unlocated() != nil && r.instrumented():
		return fmt.Sprintf("%s in one of %s", r.Interval.Error, words.Count(r.Interval.PendingCount, "launch"))
	case differences > 0:
		return "the traces differ in " + words.Count(differences, "operation")
	default:
		return ""
	}
}

func (r *Report) instrumented() bool { return r.A.Instrument != r.B.Instrument }

// vanishes reports whether the plain run failed and the instrumented one did not.
func (r *Report) vanishes() bool {
	plain, instrumented := r.A, r.B
	if plain.Instrument != "" {
		plain, instrumented = instrumented, plain
	}
	return plain.Instrument == "" && instrumented.Instrument != "" && r.outcomesDiffer() && !instrumented.failed()
}

// failed needs a run whose end was recorded.
func (r *Run) failed() bool { return r.Outcome.ExitStatus != 0 || r.Outcome.Signal != "" }

func (r *Report) sameness() string {
	switch {
	case r.Tool != nil:
		return "the results are the same under " + r.Tool.Name
	case r.instrumented():
		return "the same work, results and outcome, with and without the instrumentation"
	default:
		return "the two traces are the same"
	}
}

func (t *ToolEffect) difference() string {
	switch {
	case t.Changed != nil && t.Changed.After != nil:
		return fmt.Sprintf("%s gives another result under %s", t.Changed.After.short(), t.Name)
	case t.Changed != nil:
		return fmt.Sprintf("the result changes under %s, because the schedule does", t.Name)
	case t.Varies != nil:
		return fmt.Sprintf("the results differ between plain runs, so %s is not the cause", t.Name)
	case t.Finding != "":
		return fmt.Sprintf("%s reports a fault, and no result that it got to differs", t.Name)
	default:
		return ""
	}
}

// BlamesSchedule reports whether results differ only while streams run together.
func (t *ToolEffect) BlamesSchedule() bool {
	return t.Changed != nil && t.Changed.After == nil || t.Varies != nil && t.Varies.After == nil
}
