package cause

import (
	"cmp"
	"slices"

	"trace-triage/parser"
)

// A run is one life of one process: a rank of a log, between a start and the next.
type run struct {
	input  *input
	rank   string
	number int // counted from 1

	scope   *scope
	attempt *attempt
	label   string // of its lines: the rank, or the number of a test
	suite   *suite
	test    *test // the one that is running, if any

	started, ended int // banners and summaries; untagged ranks share a run
	counted        int // errors in the summaries
	harmless       int // of those, the ones known to be noise
	exited         bool
	isPlaced       bool // the job has heard of its rank
	failed         bool
	unchecked      bool
	faulted        bool // it has a finding or an echo
	reported       bool // and the program did not merely print it
	poisoned       bool // a kernel has failed, and so will every later call

	printedAt    int    // the line of the last error that it printed and may recover from
	lastError    string // cudaGetLastError reads it back
	found        *tally // its last finding
	lastHarmless string // why that one is noise, if it is

	exception      *exception // the last that Python raised, unless a CUDA error came after it
	handlesFinding bool       // the next is raised while Python handles a CUDA error
}

// An outcome sums up the runs that have ended.
type outcome struct {
	finished, cut int
	unexplained   int // errors that a summary counts but the log does not show
	unprinted     int
	racecheck     bool
	otherTool     bool
	debugged      bool // the program ran to its end under cuda-gdb
	mostRuns      int

	obstacle parser.Obstacle // the first that was named

	tests                    []*test
	testsEnded, tooManyTests bool
	unwatchedTests           int // that passed in ctest, with no tool's summary in their output
	suspects                 []*failure
	gaps                     []Failure // what no finding could explain

	failures, unchecked     []string
	failedRanks, cleanRanks []string
}

// runOf returns the run that event belongs to, which a banner may start.
func (e *evidence) runOf(in *input, event parser.Event) *run {
	label, r := event.Where().Rank, in.last
	if r == nil || r.label != label {
		r = in.runWith(label)
	}
	if startsRun(event) && r.isOver() {
		e.endRun(r)
		*r = run{input: in, rank: r.rank, number: r.number + 1, scope: r.scope, label: label, suite: r.suite, test: r.test}
	}
	if in.last = r; label != "" && !r.isPlaced {
		r.isPlaced = true
		e.job.takeLabel(r.rank, event.Where().Origin)
	}
	return r
}

func (in *input) runWith(label string) *run {
	scope, rank := in.scopeOf(label)
	r := scope.runs[rank]
	if r == nil {
		r = &run{input: in, rank: rank, number: 1, scope: scope}
		scope.runs[rank] = r
	}
	// A rank that runs no tests of its own is a child of the process that does.
	if r.label, r.suite = label, scope.suites[rank]; r.suite == nil {
		r.suite = scope.suiteOf("")
	}
	r.test = cmp.Or(r.suite.current, scope.owner, in.ctest.onlyRunning())
	return r
}

func startsRun(event parser.Event) bool {
	switch event := event.(type) {
	case *parser.Banner:
		return true
	case *parser.Notice:
		return event.Kind == parser.Program || event.Kind == parser.ToolCommand
	}
	return false
}

// toolHasEnded says that there is a summary, and one for each banner.
func (r *run) toolHasEnded() bool { return r.ended > 0 && r.ended >= r.started }

func (r *run) isOver() bool {
	return r.exited || r.toolHasEnded() || r.poisoned && r.started <= 1 && r.lastError != ""
}

func (e *evidence) takeSummary(r *run, summary *parser.Summary) {
	r.ended++
	r.counted += summary.Errors + summary.Warnings
	e.racecheck = e.racecheck || summary.Racecheck
	e.otherTool = e.otherTool || !summary.Racecheck
}

func (e *evidence) endRun(r *run) {
	e.finished += r.ended
	e.cut += max(r.started-r.ended, 0)
	e.debugged = e.debugged || r.exited
	e.mostRuns = max(e.mostRuns, r.number)
	if r.started > r.ended && !e.cutOnPurpose {
		e.suspect(r, CutLog, "the log ends before the tool's summary", 0)
	}
	if unshown := r.counted - r.harmless; !r.reported && unshown > 0 {
		e.unexplained += unshown
		e.suspect(r, UnshownErrors, "a summary counts "+count(unshown, "error")+" that the log does not show", 0)
	}
	e.suspectException(r)
	if r.faulted {
		e.failedRanks = addRank(e.failedRanks, r.rank)
	} else if r.ended > 0 && !r.failed && !r.unchecked && r.counted <= r.harmless {
		e.cleanRanks = addRank(e.cleanRanks, r.rank)
	}
}

// addRank keeps ranks in their natural order, without repeats.
func addRank(ranks []string, rank string) []string {
	if rank == "" {
		return ranks
	}
	at, found := slices.BinarySearchFunc(ranks, rank, compareRanks)
	if found || len(ranks) == maxJobRanks {
		return ranks
	}
	return slices.Insert(ranks, at, rank)
}

func compareRanks(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }
