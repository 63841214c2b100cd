package diffreport

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"trace-triage/internal/listing"
	"trace-triage/parser/cause"
	"trace-triage/replay/schedule"
	"trace-triage/replay/trace"
)

// maxReordered bounds the count of pairs that only one trace orders.
const maxReordered = 1_000_000

func newReport(a, b *Run) *Report {
	return &Report{
		Version: 1, A: a, B: b, subject: a,
		Changes: []Changed{}, Suspects: []Race{}, Confirmed: []Race{}, Caveats: []string{}, NextSteps: []cause.Step{},
	}
}

// Compare reports on two traces, without a GPU.
func Compare(a, b *Run) *Report {
	r := newReport(a, b)
	var racesA, racesB *schedule.Races
	var finding sync.WaitGroup
	finding.Go(func() { racesA, racesB = schedule.FindRaces(a.trace), schedule.FindRaces(b.trace) })
	r.comparison = schedule.Compare(a.trace, b.trace)
	r.tally()

	added, removed := r.comparison.Reordered(maxReordered)
	r.Ordering = Ordering{listed(added, a.pair), len(added), listed(removed, a.pair), len(removed)}

	finding.Wait()
	r.races = racesA
	if a.Instrument != "" && b.Instrument == "" || len(racesA.Suspects) == 0 && len(racesB.Suspects) > 0 && b.Instrument == "" {
		r.subject, r.races = b, racesB
	}
	r.listSuspects(r.races.Suspects)
	r.locate(map[*Run]*schedule.Order{a: racesA.Order, b: racesB.Order})
	r.addCaveats()
	r.conclude()
	return r
}

// Same reports whether the verdict is that nothing differs.
func (r *Report) Same() bool { return r.Verdict == "same" }

// Subject returns the run to look further into: the one with the suspects, and
// not an instrumented one if the other is plain.
func (r *Report) Subject() *Run { return r.subject }

func listed[From, To any](all []From, convert func(From) To) []To {
	list := make([]To, min(len(all), maxListed))
	for i := range list {
		list[i] = convert(all[i])
	}
	return list
}

func (r *Report) tally() {
	r.Counts.Changed = map[schedule.ChangeKind]int{}
	var changed []*schedule.Row
	for row := range r.comparison.Rows {
		if row.Differs() {
			r.A.mark(differing, row.A)
			r.B.mark(differing, row.B)
		}
		switch {
		case row.A != schedule.Absent && row.B != schedule.Absent:
			r.Counts.Matched++
			r.hashesCompared = r.hashesCompared || r.A.trace.Ops[row.A].Hash != "" && r.B.trace.Ops[row.B].Hash != ""
		case row.Minor:
		case row.B == schedule.Absent:
			r.Counts.OnlyInA++
		default:
			r.Counts.OnlyInB++
		}
		for i, change := range row.Changes {
			if !hasChange(row.Changes[:i], change.Kind) {
				r.Counts.Changed[change.Kind]++
			}
		}
		if len(row.Changes) > 0 {
			changed = append(changed, row)
		}
	}
	slices.SortFunc(changed, func(x, y *schedule.Row) int { return cmp.Compare(x.A, y.A) })
	// Each kind has its own share of the list, so that a common one hides no other.
	shown := map[schedule.ChangeKind]int{}
	for _, row := range changed {
		if r.ReadBack == nil && r.A.trace.Ops[row.A].Kind == trace.ReadBack && hasChange(row.Changes, schedule.ResultChange) {
			r.ReadBack = &Changed{r.A.op(row.A), row.Changes}
		}
		if slices.ContainsFunc(row.Changes, func(c schedule.Change) bool { return shown[c.Kind] < maxListed }) {
			r.Changes = append(r.Changes, Changed{r.A.op(row.A), row.Changes})
		}
		for _, change := range row.Changes {
			shown[change.Kind]++
		}
	}
}

func hasChange(changes []schedule.Change, kind schedule.ChangeKind) bool {
	return slices.ContainsFunc(changes, func(c schedule.Change) bool { return c.Kind == kind })
}

func (r *Report) runs() []*Run {
	if r.B == nil {
		return []*Run{r.A}
	}
	return []*Run{r.A, r.B}
}

// Caveatf adds something that the reader should know before trusting the answer.
func (r *Report) Caveatf(format string, args ...any) {
	if caveat := fmt.Sprintf(format, args...); !slices.Contains(r.Caveats, caveat) {
		r.Caveats = append(r.Caveats, caveat)
	}
}

func (r *Report) addCaveats() {
	for _, run := range r.runs() {
		if run.Instrument != "" {
			r.Caveatf("The instrumentation changed the schedule of %s. A failure can move, vanish or appear with that.", run.Name)
		}
		if why := run.trace.Header.Incomplete; why != "" {
			r.Caveatf("%s is incomplete: %s.", run.Name, why)
		} else if listing.MayBeCut(run.trace) {
			r.Caveatf("%s may be cut short: it does not say how the program ended.", run.Name)
		}
		if i := slices.IndexFunc(run.trace.Ops, func(op trace.Op) bool { return op.Kind == trace.Unsupported }); i >= 0 {
			r.Caveatf("%s has work that the recorder cannot follow (%s: %s), whose order and buffers are unknown.",
				run.Name, run.trace.Ops[i].Call, run.trace.Ops[i].Detail)
		}
	}
	if r.comparison.Approximate {
		r.Caveatf("So much differs that the traces were aligned piece by piece. Some operations may be shown as unmatched that do have a match.")
	}
}

// outcomesDiffer goes by exit status. Output often holds times.
func (r *Report) outcomesDiffer() bool {
	if r.B == nil || r.A.Outcome == nil || r.B.Outcome == nil {
		return false
	}
	return r.A.Outcome.ExitStatus != r.B.Outcome.ExitStatus || r.A.Outcome.Signal != r.B.Outcome.Signal
}
