package watch

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"trace-triage/internal/failure"
	"trace-triage/internal/program/coredump"
	"trace-triage/internal/program/flight"
	"trace-triage/internal/text/words"
	"trace-triage/parser"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// A Reason is why there is a report.
type Reason string

// The reasons.
const (
	Faulted   Reason = "fault"
	Stalled   Reason = "no progress"
	Requested Reason = "running"
	Killed    Reason = "killed"
	Ended     Reason = "ended" // a rank, with a job that failed
)

// workShown is how much of each stream's last work a report has.
const workShown = 5

// A Report is about one process.
type Report struct {
	*cause.Diagnosis
	Reason Reason `json:"reason"`
	Host   string `json:"host"`
	PID    int    `json:"pid"`
	Rank   string `json:"rank,omitempty"`
	// Time is that of the faulting launch, or else of the last GPU work.
	Time time.Time `json:"time"`
	// Launch is the one that faulted or is running. If Alike counts more than one that may be it, it is the last of those.
	Launch *flight.Launch `json:"launch,omitempty"`
	Alike  int            `json:"alike,omitempty"`

	Streams        []*flight.Stream   `json:"streams,omitempty"`
	Waits          []flight.Wait      `json:"host_waits,omitempty"`
	LastCollective *flight.Collective `json:"last_collective,omitempty"`
	// Core is the path of the core dump.
	Core string `json:"core,omitempty"`

	ring *flight.Snapshot
	made time.Time
	// kind is that of a fault, also where its kernel is unknown.
	kind cause.Kind
	// knowsRunning says that the kernels which run are known.
	knowsRunning bool
}

func (w *watcher) newReport(s *subject, reason Reason) *Report {
	r := &Report{Diagnosis: cause.NewDiagnosis(cause.Inconclusive, ""), Reason: reason, PID: s.PID, Rank: s.Rank, made: time.Now()}
	r.Host, _ = os.Hostname() // A report without it is still of use.
	r.ring = &flight.Snapshot{Status: s.Status}
	if s.ring == nil {
		r.Caveats = append(r.Caveats, "None of this process's launches was seen: LD_PRELOAD did not reach it, or did not take effect.")
	} else if ring, err := s.ring.Snapshot(); err != nil {
		r.Caveats = append(r.Caveats, fmt.Sprintf("The process's launches could not be read: %v.", err))
	} else {
		r.ring = ring
	}
	if r.ring.Incomplete {
		r.Caveats = append(r.Caveats, "The process has more live allocations or graph nodes than are kept, so some are unknown.")
	}
	r.Time, r.LastCollective = cmp.Or(r.ring.Time, r.made).UTC(), r.ring.LastCollective()
	return r
}

func (r *Report) onEnd(summary string) *Report {
	r.Summary = summary + ", and no GPU fault was seen"
	r.Streams, r.Waits = r.ring.Streams(r.Time, workShown, nil), r.ring.Waits()
	return r
}

// runningByRing tells which kernels run, where the ring alone shows it: none, or the only one that a waiting thread can be waiting for.
func (r *Report) runningByRing() (running []*cause.Finding, known bool) {
	const longWait = time.Second / 2
	unfinished := r.ring.Unfinished("")
	if len(unfinished) == 0 {
		return nil, r.ring.IsIdle()
	}
	kernel := unfinished[0].Last().Kernel
	if !r.ring.AwaitsUnfinished(r.made.Add(-longWait)) || kernel == "" || len(r.ring.Unfinished(kernel)) < len(unfinished) {
		return nil, false
	}
	f := coredump.StillRunning(kernel)
	f.Explanation = "A thread is waiting for the GPU, and no other kernel that it waits for is unfinished."
	return []*cause.Finding{f}, true
}

// onLive completes the report on a process that has no fault.
func (r *Report) onLive(running []*cause.Finding, known bool) *Report {
	r.knowsRunning = known
	var kernels []string
	for _, f := range running {
		kernels = append(kernels, f.Kernel)
	}
	r.Streams, r.Waits = r.ring.Streams(r.Time, workShown, kernels), r.ring.Waits()
	r.Summary = "the last GPU work was issued " + span(r.made.Sub(r.Time)) + " ago"
	switch {
	case !known:
	case len(running) == 0:
		r.Summary += ", and no kernel is running"
	case r.Reason == Stalled:
		r.Account = []string{"No GPU work has been issued for " + span(r.made.Sub(r.Time)) + "."}
		r.attribute(running[0], r.ring.Unfinished(running[0].Kernel))
		for _, f := range slices.Backward(running) {
			r.SetCause(f)
		}
	}
	r.Caveats = append(r.Caveats, "This is one moment's picture: a slow program looks the same as a stuck one.")
	return r
}

// onFault joins a core dump's finding with the ring. Without one, it goes by the error and by the launches that had not ended.
func (r *Report) onFault(f *cause.Finding, unread error) {
	fromDump := f != nil
	if !fromDump {
		f = &cause.Finding{Error: r.ring.Error, OnDevice: true, Count: 1}
		f.Kind, _ = failure.Kind(r.ring.Error)
		f.Kind = cmp.Or(f.Kind, cause.Other)
	}
	if unread != nil {
		r.Caveats = append(r.Caveats, fmt.Sprintf("No core dump was read, which would name the kernel and the thread: %v.", unread))
	}
	// These are told again from the ring, or are about a log.
	f.Notes, f.Log, f.LogLine, f.NoticedAt = nil, "", 0, r.ring.NoticedAt
	if f.Kind == cause.Assert && f.Thread != nil && f.Block != nil {
		f.Explanation = fmt.Sprintf("Thread %v of block %v failed an assertion. The program prints its text.",
			trace.Dim(*f.Thread), trace.Dim(*f.Block))
	}
	var suspects []flight.Suspect
	switch {
	case fromDump && isLate(f):
		suspects = r.ring.Issued(f.Kernel)
		r.Caveats = append(r.Caveats, "The core dump names no thread, as when its warp has exited. A wait can succeed just after such a fault.")
	case fromDump && f.Kernel != "", !fromDump && failure.ByKernel(f.Error):
		suspects = withShape(r.ring.Unfinished(f.Kernel), f)
	}
	if !r.blameDangling(f, suspects) && (fromDump || len(suspects) == 1) {
		r.attribute(f, suspects)
	}
	if r.kind = f.Kind; r.Launch != nil {
		r.Time = r.Launch.Time
	}
	r.Streams = r.ring.Streams(r.Time, workShown, nil)

	switch {
	case fromDump:
	case r.Launch != nil:
		f.Kernel, f.Title = r.Launch.Kernel, cmp.Or(f.Title, f.Error+" in kernel "+r.Launch.Kernel)
	default:
		r.Summary = fmt.Sprintf("%s, and %s had not been seen to end",
			cmp.Or(f.Error, "the driver wrote a core dump"), words.Count(len(suspects), "launch"))
		if f.NoticedAt != nil {
			r.Account = []string{"The program got the error at " + place(f.NoticedAt) + "."}
		}
		return
	}
	f.Fingerprint, f.Key = "", "" // They follow from what has changed.
	r.SetCause(f)
}

// isLate reports whether a core dump's fault was found after its warp had exited, as that of a kernel's last store can be.
func isLate(f *cause.Finding) bool { return f.Kernel != "" && f.Thread == nil }

// withShape keeps the launches with a finding's grid and block, if it has those.
func withShape(launches []flight.Suspect, f *cause.Finding) []flight.Suspect {
	return slices.DeleteFunc(launches, func(u flight.Suspect) bool {
		return f.GridDim != nil && f.BlockDim != nil && !u.HasShape(trace.Dim(*f.GridDim), trace.Dim(*f.BlockDim))
	})
}

// blameDangling takes a bad address for a use after free, if a launch that may have faulted was given memory that is gone.
func (r *Report) blameDangling(f *cause.Finding, suspects []flight.Suspect) bool {
	if f.Kind != cause.InvalidAddress {
		return false
	}
	for _, suspect := range suspects {
		if launch := suspect.FirstDangling(); launch != nil && (r.Launch == nil || launch.Time.Before(r.Launch.Time)) {
			r.Launch = launch
		}
	}
	if r.Launch == nil {
		return false
	}
	dangling := r.Launch.Arguments[slices.IndexFunc(r.Launch.Arguments, flight.Argument.IsDangling)]
	f.Kind, f.Title, f.Caller = cause.UseAfterFree, "use after free in kernel "+r.Launch.Kernel, r.Launch.Caller
	f.Notes = []string{fmt.Sprintf("Its argument %d points to %s.", dangling.Position, pointee(dangling.Target))}
	if r.Alike = 1; r.Launch.InGraph {
		r.NextSteps = append(r.NextSteps, cause.Step{
			Why: "a graph keeps the addresses of its capture: write new data into the old memory, or capture again",
		})
	}
	return true
}

// attribute gives a finding the line of the launches that may be its own, if they all have the same.
func (r *Report) attribute(f *cause.Finding, suspects []flight.Suspect) {
	var callers []*parser.Frame
	for _, suspect := range slices.Backward(suspects) {
		r.Alike += suspect.Runs()
		if caller := suspect.Caller(); !slices.ContainsFunc(callers, func(c *parser.Frame) bool { return place(c) == place(caller) }) {
			callers = append(callers, caller)
		}
	}
	switch len(callers) {
	case 0:
		f.Notes = append(f.Notes, "Its launch is not among those that were seen, and that had not ended.")
	case 1:
		r.Launch, f.Caller = suspects[len(suspects)-1].Last(), callers[0]
	default:
		f.Notes = append(f.Notes, fmt.Sprintf("It is one of %s. Latest first, they are from %s.",
			words.Count(r.Alike, "launch"), words.FirstFew(callers, workShown, place)))
	}
}
