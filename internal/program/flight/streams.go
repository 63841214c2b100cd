package flight

import (
	"slices"
	"time"

	"trace-triage/parser"
)

// A Stream is the last work of one stream.
type Stream struct {
	// Number is 0 for the default stream. The others count from 1, in the order of their first use in the ring.
	Number int `json:"number"`
	// Finished says that the host has seen all its work end.
	Finished bool `json:"finished"`
	// Unfinished counts the launches of kernels and graphs that were not seen to end, and Oldest is the first of them.
	Unfinished int   `json:"unfinished,omitempty"`
	Oldest     *Work `json:"oldest_unfinished,omitempty"`
	// Running is a kernel that is known to run, and that the stream has such a launch of.
	Running string `json:"running,omitempty"`
	// WaitsFor is a stream whose running kernel this one has been told to wait for. If none is known, any unfinished launch counts.
	WaitsFor *int   `json:"waits_for,omitempty"`
	Last     []Work `json:"last"`
}

// A Work is a launch of a kernel or of a graph, or an operation of NCCL.
type Work struct {
	Kernel string `json:"kernel,omitempty"`
	// Graph is the number of kernels in a graph.
	Graph      *int          `json:"graph,omitempty"`
	Collective string        `json:"collective,omitempty"`
	Caller     *parser.Frame `json:"caller,omitempty"`
	Time       time.Time     `json:"time"`
}

// A Wait is a call that has not returned.
type Wait struct {
	Call   string        `json:"call"`
	Caller *parser.Frame `json:"caller,omitempty"`
	Since  time.Time     `json:"since"`
}

// A Collective is an operation of NCCL.
type Collective struct {
	Name string `json:"name"`
	// Number counts those of the whole job from 1. It is zero for a send, a receive, and the collective of a subgroup.
	Number uint64        `json:"number,omitempty"`
	Ranks  int           `json:"ranks"`
	Caller *parser.Frame `json:"caller,omitempty"`
}

// A streamSet numbers streams as they are met.
type streamSet struct {
	byQueue  map[queue]*Stream
	numbered int
	// stuckSince has, for some, a call that what follows it must wait for.
	stuckSince map[*Stream]uint64
}

func (set *streamSet) of(c *call) *Stream {
	if set.byQueue[c.queue()] == nil {
		set.byQueue[c.queue()] = &Stream{Finished: true}
		if c.Stream != 0 {
			set.numbered++
			set.byQueue[c.queue()].Number = set.numbered
		}
	}
	return set.byQueue[c.queue()]
}

// Streams lists those that had work by some time, each with its last few. The most recent comes first.
// Running names the kernels that are known to run.
func (s *Snapshot) Streams(until time.Time, few int, running []string) []*Stream {
	set := &streamSet{byQueue: map[queue]*Stream{}, stuckSince: map[*Stream]uint64{}}
	var last []*call
	for i := range s.calls {
		c := &s.calls[i]
		if !c.isWork() || c.Time > until.UnixNano() {
			continue
		}
		stream := set.of(c)
		stream.Finished, last = c.finished, append(last, c)
		if c.finished || c.Kind == collectiveCall { // That has a launch too.
			continue
		}
		if stream.Unfinished++; stream.Oldest == nil {
			stream.Oldest, set.stuckSince[stream] = new(s.work(c)), c.Number
		}
	}
	s.markRunning(set, running)
	var streams []*Stream
	for _, c := range slices.Backward(last) {
		stream := set.of(c)
		if len(stream.Last) == 0 {
			streams = append(streams, stream)
		}
		if len(stream.Last) < few {
			stream.Last = slices.Insert(stream.Last, 0, s.work(c))
		}
	}
	return streams
}

// markRunning finds the streams of the running kernels, and those that wait for them.
func (s *Snapshot) markRunning(set *streamSet, running []string) {
	if len(running) > 0 {
		clear(set.stuckSince)
	}
	// Which of a kernel's launches is running is not known. What follows the last of them has not started.
	for _, kernel := range running {
		for _, launch := range s.Unfinished(kernel) {
			issue := launch.issues[len(launch.issues)-1]
			set.of(issue).Running, set.stuckSince[set.of(issue)] = kernel, issue.Number
		}
	}
	for i := range s.calls {
		if c := &s.calls[i]; c.Kind == waitEvent && !c.finished && c.record != nil {
			waiter, other := set.of(c), set.of(c.record)
			if since, stuck := set.stuckSince[other]; stuck && waiter != other && waiter.Running == "" && c.record.Number > since {
				waiter.WaitsFor = &other.Number
			}
		}
	}
}

func (s *Snapshot) work(c *call) Work {
	work := Work{Caller: s.frame(c.Where), Time: time.Unix(0, c.Time).UTC()}
	switch c.Kind { //nolint:exhaustive // No other call is work.
	case launchCall:
		work.Kernel, work.Caller = s.kernelName(&c.entry), Suspect{snapshot: s, launch: &c.entry}.Caller()
	case graphCall:
		work.Graph = new(len(s.nodes[c.Subject]))
	case collectiveCall:
		work.Collective = c.name()
	}
	return work
}

// Waits lists the calls that threads are in. A launch is one when its stream's queue is full.
func (s *Snapshot) Waits() (waits []Wait) {
	for i := range s.calls {
		c := &s.calls[i]
		if c.State != entered {
			continue
		}
		wait := Wait{Call: "cuLaunchKernel", Caller: s.frame(c.Where), Since: time.Unix(0, c.Time).UTC()}
		if c.Kind == graphCall {
			wait.Call = "cuGraphLaunch"
		} else if c.Kind != launchCall {
			wait.Call = c.name()
		}
		waits = append(waits, wait)
	}
	return waits
}

// hasAllUnfinished reports whether the ring still has every launch that was not seen to end.
func (s *Snapshot) hasAllUnfinished() bool {
	waitedForAll := func(c call) bool { return c.Kind == syncDevice && c.finished }
	return len(s.calls) > 0 && s.Calls < maxCalls || slices.ContainsFunc(s.calls, waitedForAll)
}

// IsIdle reports whether the host has seen all work end.
func (s *Snapshot) IsIdle() bool {
	return s.hasAllUnfinished() && !slices.ContainsFunc(s.calls, func(c call) bool { return c.isWork() && !c.finished })
}

// AwaitsUnfinished reports whether a thread has been waiting since some time, for work that the ring has as unfinished.
func (s *Snapshot) AwaitsUnfinished(since time.Time) bool {
	return slices.ContainsFunc(s.calls, func(wait call) bool {
		if wait.State != entered || wait.Time > since.UnixNano() {
			return false
		}
		// What a stream had before a launch that has ended is over too, however long ago that was.
		return s.hasAllUnfinished() || wait.Kind == syncStream &&
			slices.ContainsFunc(s.calls, func(c call) bool { return c.finished && c.queue() == wait.queue() })
	})
}

func (c *call) isWork() bool {
	return c.Kind == launchCall || c.Kind == graphCall || c.Kind == collectiveCall
}

// LastCollective returns the last operation of NCCL that the process entered, or nil.
func (s *Snapshot) LastCollective() *Collective {
	for _, c := range slices.Backward(s.calls) {
		if c.Kind == collectiveCall {
			return s.collective(&c.entry)
		}
	}
	return s.JobCollective
}

func (s *Snapshot) collective(e *entry) *Collective {
	return &Collective{Name: e.name(), Number: e.Subject, Ranks: int(e.Count), Caller: s.frame(e.Where)}
}
