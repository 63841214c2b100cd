package minimize

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"trace-triage/internal/gpu/gpucode/cubin"
	"trace-triage/internal/text/words"
	"trace-triage/minimize/kernels"
	"trace-triage/parser"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// shortfallNotes tells what a finished search of t left untried.
func shortfallNotes(t *trace.Trace, left kernels.Shortfall, faulting trace.OpID) (notes []string) {
	add := func(applies bool, format string, args ...any) {
		if applies {
			notes = appendNew(notes, fmt.Sprintf(format, args...))
		}
	}
	for _, id := range left.Culprits {
		add(true, "%s stays because it wrote the bad value in the original, though the value that it replaced fails too.",
			describeOp(t, id))
	}
	var abandoned, protected []string
	for _, scope := range left.Abandoned {
		what := "the " + scope.Items
		if scope.Op != 0 {
			what += " of " + describeOp(t, scope.Op)
		}
		abandoned = append(abandoned, what)
	}
	for _, id := range left.Protected {
		protected = append(protected, describeOp(t, id))
	}
	add(abandoned != nil, "The search gave up on %s: nearly all of that is needed.", strings.Join(abandoned, ", and on "))
	add(left.Unresolved, "Some smaller candidates had no result: they ran out of time, or could not be run.")
	add(left.NarrowedTogether, "So many launches remain that those of one kernel were narrowed only together.")
	if left.ZerosFail {
		add(true, "Zeroed inputs make %s fail by themselves, so what feeds the failing block stays whole.", kernelName(t, faulting))
	} else {
		add(protected != nil, "Zeros in the place of %s would cause such a fault by themselves, so that stays.",
			strings.Join(protected, " or "))
	}
	if held := words.Count(len(left.Held), "operation"); t.Header.Held == nil {
		add(left.Held != nil, "An earlier release minimized this trace, and did not note what must stay, so %s stayed untried.", held)
	} else {
		add(left.Held != nil, "An earlier search found that %s must stay, or zeros would cause the fault by themselves.", held)
	}
	for _, launch := range left.Unsplit {
		add(true, "Taking out single blocks of %s was not tried, since %s.", kernelName(t, launch.Op), whyUnsplit(launch))
	}
	return notes
}

func whyUnsplit(launch kernels.Unsplit) string {
	if refusal, ok := errors.AsType[*cubin.GuardError](launch.Err); ok {
		return refusal.Reason
	} else if launch.Err != nil {
		return launch.Err.Error()
	}
	return map[kernels.Obstacle]string{
		kernels.Cooperative: "its launch is cooperative",
		kernels.Clustered:   "the blocks of a cluster run together",
		kernels.Inseparable: "chosen blocks of it did not run alone",
		kernels.LooksBack:   "each waits for the one before it",
	}[launch.Obstacle]
}

func kernelName(t *trace.Trace, launch trace.OpID) string {
	return parser.BareName(t.Kernels[t.Op(launch).Launch.Kernel].Name)
}

func describeOp(t *trace.Trace, id trace.OpID) string {
	if t.Op(id).Launch != nil {
		return fmt.Sprintf("%s (operation %d)", kernelName(t, id), id)
	}
	if tensor, _, known := t.Op(id).TensorAt(t.Op(id).Dst); known {
		return fmt.Sprintf("the %v (operation %d)", tensor, id)
	}
	return fmt.Sprintf("%v (operation %d)", t.Op(id).Dst, id)
}

// caveats says how the result and its runs differ from the program's.
func (j *traceJob) caveats() []string {
	r, notes := &j.result, append([]string{}, j.state.Notes...)
	if j.state.Ending != nil {
		notes = append(notes, j.state.Ending.Notes...)
	}
	for _, launch := range r.Launches {
		if launch.OriginalGrid != (trace.Dim{}) {
			notes = appendNew(notes, "gridDim of "+launch.Kernel+" changed: "+
				"its blocks could not be chosen, so its grid shrank from the top.")
		}
	}
	if r.Got != nil && r.Got.Moved {
		notes = append(notes, "With the other inputs zeroed, the operators put the bad value at other indices than in the program.")
	}
	if r.RoughlyJudged {
		notes = append(notes, "The fault is not tied to one launch, so only a rough count of its reports shows that zeros in the place of "+
			"dropped data do not cause it. Test a fix on the whole program too.")
	}
	changes := j.failure.Instrumentation()
	if slices.ContainsFunc(r.Launches, func(launch Launch) bool { return launch.Blocks != nil }) {
		changes += " A guard added to the kernel lets only the chosen blocks run, with their original blockIdx and gridDim."
	}
	if r.After.InputBytes < r.Before.InputBytes || r.After.Launches < r.Before.Launches {
		dropped := "zeroed"
		if j.failure.Definition().Tool == replay.Initcheck { // Only its replays leave fresh memory as it is.
			dropped = "zeroed or unwritten"
		}
		changes += " Dropped data is " + dropped + "; sizes and arguments are as recorded."
	}
	return append(notes, changes)
}
