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

	started, ended int // banners and summaries; untagged ranks share a run
	counted        int // errors in the summaries
	harmless       int // of those, the ones known to be noise
	exited         bool
	failed         bool
	unchecked      bool
	faulted        bool // it has a finding or an echo
	reported       bool // and the program did not merely print it
	poisoned       bool // a kernel has failed, and so will every later call

	lastError    string // cudaGetLastError reads it back
	lastHarmless string // why that one is noise, if it is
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

	failures, unchecked     []string
	failedRanks, cleanRanks []string
}

// runOf returns the run that event belongs to, which a banner may start.
func (e *evidence) runOf(in *input, event parser.Event) *run {
	rank, r := event.Where().Rank, in.last
	if r == nil || r.rank != rank {
		r = in.runs[rank]
	}
	if r == nil {
		r = &run{input: in, rank: rank, number: 1}
		in.runs[rank] = r
	} else if startsRun(event) && r.isOver() {
		e.endRun(r)
		*r = run{input: in, rank: rank, number: r.number + 1}
	}
	in.last = r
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

func (r *run) isOver() bool {
	return r.exited || r.ended > 0 && r.ended >= r.started || r.poisoned && r.started <= 1 && r.lastError != ""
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
	if !r.reported {
		e.unexplained += max(r.counted-r.harmless, 0)
	}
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
	if found || len(ranks) == parser.MaxRanks {
		return ranks
	}
	return slices.Insert(ranks, at, rank)
}

func compareRanks(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }
