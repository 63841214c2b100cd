package recording

import (
	"errors"
	"slices"

	"trace-triage/replay/trace"
)

// graphs is the state for turning graph launches into ordinary operations.
//
// A graph's nodes are laid out in lanes. A node continues the lane of a
// dependency where it can, and waits by events for the others. The first lane
// is the stream of the launch, so a chain needs no events at all.
type graphs struct {
	launch *fact // whose nodes are being collected
	nodes  []node

	count      int // of launches so far
	flattening bool
	lane       trace.StreamID // of the node being flattened

	// lanes holds the lanes after the first, for each stream that launches graphs.
	// Its launches are in order anyway, so sharing lanes orders nothing more.
	lanes map[trace.StreamID][]trace.StreamID
	// latest holds the last operation of each executable graph's latest launch.
	latest map[uint64]*trace.Op
}

type node struct {
	after []int
	facts []*fact
}

// collect reports whether the fact is a part of a graph's launch, and keeps it if so.
func (g *graphs) collect(f *fact) bool {
	switch {
	case f.Kind == "graph":
		g.launch, g.nodes = f, nil
	case g.launch == nil:
		return false
	case f.Kind == "node":
		g.nodes = append(g.nodes, node{after: f.After})
	case len(g.nodes) == 0:
		return false
	default:
		last := &g.nodes[len(g.nodes)-1]
		last.facts = append(last.facts, f)
	}
	return true
}

// A layout says in which lane each node runs.
type layout struct {
	lanes   []int  // by node
	awaited []bool // by node: whether another lane waits for it
	tails   []int  // by lane: its last node
	// forks says that a lane after the first starts with a node that depends on nothing.
	forks bool
}

func layOut(nodes []node) (layout, error) {
	l := layout{lanes: make([]int, len(nodes)), awaited: make([]bool, len(nodes))}
	for i, n := range nodes {
		if slices.ContainsFunc(n.after, func(earlier int) bool { return earlier < 0 || earlier >= i }) {
			return l, errors.New("a graph's nodes are out of order")
		}
		lane := len(l.tails)
		for _, earlier := range n.after {
			if l.tails[l.lanes[earlier]] == earlier {
				lane = min(lane, l.lanes[earlier])
			}
		}
		if lane == len(l.tails) {
			l.tails = append(l.tails, i)
		}
		l.lanes[i], l.tails[lane] = lane, i
		l.forks = l.forks || lane > 0 && len(n.after) == 0
		for _, earlier := range n.after {
			l.awaited[earlier] = l.awaited[earlier] || l.lanes[earlier] != lane
		}
	}
	return l, nil
}

func (in *interpreter) endGraph() error {
	g := &in.graphs
	launch, nodes := g.launch, g.nodes
	if g.launch, g.nodes = nil, nil; launch == nil {
		return nil
	}
	l, err := layOut(nodes)
	if err != nil {
		return err
	}
	origin := in.stream(launch)
	for len(g.lanes[origin]) < len(l.tails)-1 {
		stream := in.declareStream(trace.Stream{NonBlocking: true, Priority: in.trace.Streams[origin].Priority})
		g.lanes[origin] = append(g.lanes[origin], stream.ID)
	}
	g.count++
	g.flattening, g.lane = true, origin
	defer func() { g.flattening = false }()

	first := len(in.ops)
	in.followLatestLaunch(launch)
	if err := in.flatten(launch, nodes, l, append([]trace.StreamID{origin}, g.lanes[origin]...)); err != nil {
		return err
	}
	for _, op := range in.ops[first:] {
		if op.Stream == origin && in.trace.InStream(op) {
			g.latest[launch.ID] = op
		}
	}
	return nil
}

// followLatestLaunch keeps CUDA's rule that a graph never runs beside itself.
func (in *interpreter) followLatestLaunch(launch *fact) {
	latest := in.graphs.latest[launch.ID]
	if latest == nil || latest.Stream == in.graphs.lane {
		return
	}
	at := len(in.ops)
	for in.ops[at-1] != latest {
		at--
	}
	done := &trace.Op{Kind: trace.RecordEvent, Event: in.newEvent(), Stream: latest.Stream, Thread: latest.Thread, Context: latest.Context, Graph: latest.Graph}
	in.ops = slices.Insert(in.ops, at, done)
	in.add(launch, trace.Op{Kind: trace.WaitEvent, Event: done.Event})
}

func (in *interpreter) flatten(launch *fact, nodes []node, l layout, streams []trace.StreamID) error {
	record := func() trace.EventID {
		return in.add(launch, trace.Op{Kind: trace.RecordEvent, Event: in.newEvent()}).Event
	}
	wait := func(event trace.EventID) { in.add(launch, trace.Op{Kind: trace.WaitEvent, Event: event}) }

	var start trace.EventID
	if l.forks {
		start = record()
	}
	done := make([]trace.EventID, len(nodes))
	for i, n := range nodes {
		in.graphs.lane = streams[l.lanes[i]]
		if len(n.after) == 0 && l.lanes[i] > 0 {
			wait(start)
		}
		for _, earlier := range n.after {
			if l.lanes[earlier] != l.lanes[i] {
				wait(done[earlier])
			}
		}
		for _, f := range n.facts {
			if err := in.apply(f); err != nil {
				return err
			}
		}
		if l.awaited[i] || l.lanes[i] > 0 && l.tails[l.lanes[i]] == i {
			done[i] = record()
		}
	}
	in.graphs.lane = streams[0]
	for lane, tail := range l.tails {
		if lane > 0 && !l.awaited[tail] {
			wait(done[tail])
		}
	}
	return nil
}
