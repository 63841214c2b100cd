package schedule

import (
	"cmp"
	"slices"

	"trace-triage/replay/trace"
)

// A lane is operations whose order does not depend on how host threads
// interleave: those of one stream, or of one thread in one stream.
type lane struct {
	laneID
	ops []int
	// The fingerprints tell lanes apart, from the most exacting to the least.
	inContext, detail, outline key
}

type laneID struct {
	stream trace.StreamID
	thread int
}

// lanes splits the trace. A wait of the host goes with the stream that it waits
// for, and any other call of the host with the stream that its thread used last.
func (s *side) lanes(byThread bool) []*lane {
	current := map[int]trace.StreamID{}
	for i := range slices.Backward(s.Ops) {
		if op := &s.Ops[i]; s.InStream(op) {
			current[op.Thread] = op.Stream
		}
	}
	var lanes []*lane
	byID := map[laneID]*lane{}
	for i := range s.Ops {
		op := &s.Ops[i]
		id := laneID{stream: current[op.Thread]}
		switch record := s.order.edges[i].record; {
		case s.InStream(op):
			id.stream, current[op.Thread] = op.Stream, op.Stream
		case op.Kind == trace.SyncStream:
			id.stream = op.Stream
		case record != none:
			id.stream = s.Ops[record].Stream
		}
		if byThread {
			id.thread = op.Thread
		}
		if byID[id] == nil {
			byID[id] = &lane{laneID: id}
			lanes = append(lanes, byID[id])
		}
		byID[id].ops = append(byID[id].ops, i)
	}
	s.fingerprint(lanes)
	return lanes
}

// sharesStreams reports whether several threads put work into one stream.
func (s *side) sharesStreams() bool {
	users := map[trace.StreamID]int{}
	for i := range s.Ops {
		op := &s.Ops[i]
		if user, used := users[op.Stream]; used && user != op.Thread {
			return true
		}
		users[op.Stream] = op.Thread
	}
	return false
}

// fingerprint tells even lanes of equal work apart, by who else uses their
// buffers and whom they wait for.
func (s *side) fingerprint(lanes []*lane) {
	// place names an operation by its lane's work and its position in that.
	place := make([]key, len(s.Ops))
	users := map[trace.BufferID]key{}
	for _, l := range lanes {
		for _, i := range l.ops {
			if s.Ops[i].IsWork() {
				l.outline, l.detail = l.outline.with(s.outline[i]), l.detail.with(s.detail[i])
			}
			place[i] = l.outline
		}
		for _, i := range l.ops {
			if place[i] = place[i].with(l.detail); s.Ops[i].IsWork() {
				for slot, pointer := range s.Ops[i].Pointers() {
					users[pointer.Buffer] += place[i].with(key(slot)) // a sum has no order
				}
			}
		}
	}
	for _, l := range lanes {
		l.inContext = l.detail
		for _, i := range l.ops {
			if op := &s.Ops[i]; op.IsWork() {
				for _, pointer := range op.Pointers() {
					l.inContext = l.inContext.with(users[pointer.Buffer])
				}
			} else if record := s.order.edges[i].record; record != none && op.Kind == trace.WaitEvent {
				l.inContext = l.inContext.with(place[record])
			}
		}
	}
}

// maxLikenesses bounds the pairs of unequal lanes that are weighed against each other.
const maxLikenesses = 1 << 16

// lanePairing finds each lane's counterpart, since stream and thread ids depend on timing.
type lanePairing struct {
	a, b    []*lane
	partner map[*lane]*lane // both ways
}

// pairLanes lists every lane once, with its counterpart or an empty lane.
func pairLanes(a, b *side, byThread bool) [][2]*lane {
	p := lanePairing{a.lanes(byThread), b.lanes(byThread), map[*lane]*lane{}}
	p.pairEqual(func(l *lane) key { return l.inContext })
	p.pairEqual(func(l *lane) key { return l.detail })
	p.pairEqual(func(l *lane) key { return l.outline })
	p.pairAlike(a, b)
	p.pairEqual(func(l *lane) key { return keyOf(l.laneID) })

	var pairs [][2]*lane
	for _, l := range p.a {
		pairs = append(pairs, [2]*lane{l, cmp.Or(p.partner[l], &lane{})})
	}
	for _, l := range p.single(p.b) {
		pairs = append(pairs, [2]*lane{{}, l})
	}
	return pairs
}

func (p lanePairing) single(lanes []*lane) []*lane {
	return slices.DeleteFunc(slices.Clone(lanes), func(l *lane) bool { return p.partner[l] != nil })
}

func (p lanePairing) pair(a, b *lane) {
	if p.partner[a] == nil && p.partner[b] == nil {
		p.partner[a], p.partner[b] = b, a
	}
}

// pairEqual pairs lanes of one fingerprint, in the order of their first operations.
func (p lanePairing) pairEqual(fingerprint func(*lane) key) {
	class := func(l *lane) key { return fingerprint(l).with(keyOf(l.stream == trace.LegacyStream)) }
	waiting := map[key][]*lane{}
	for _, l := range p.single(p.b) {
		waiting[class(l)] = append(waiting[class(l)], l)
	}
	for _, l := range p.single(p.a) {
		if queue := waiting[class(l)]; len(queue) > 0 {
			p.pair(l, queue[0])
			waiting[class(l)] = queue[1:]
		}
	}
}

// pairAlike pairs first the lanes that have the most work in common.
func (p lanePairing) pairAlike(a, b *side) {
	inA, inB := p.single(p.a), p.single(p.b)
	if len(inA)*len(inB) > maxLikenesses {
		return
	}
	type likeness struct {
		a, b   *lane
		shared int
	}
	var likenesses []likeness
	censusB := make([]map[key]int, len(inB))
	for i, l := range inB {
		censusB[i] = b.census(l)
	}
	for _, l := range inA {
		census := a.census(l)
		for i, other := range inB {
			shared := 0
			for k, count := range census {
				shared += min(count, censusB[i][k])
			}
			if shared > 0 && (l.stream == trace.LegacyStream) == (other.stream == trace.LegacyStream) {
				likenesses = append(likenesses, likeness{l, other, shared})
			}
		}
	}
	slices.SortStableFunc(likenesses, func(x, y likeness) int { return y.shared - x.shared })
	for _, l := range likenesses {
		p.pair(l.a, l.b)
	}
}

func (s *side) census(l *lane) map[key]int {
	counts := map[key]int{}
	for _, i := range l.ops {
		if s.Ops[i].IsWork() {
			counts[s.outline[i]]++
			counts[s.detail[i]]++
		}
	}
	return counts
}
