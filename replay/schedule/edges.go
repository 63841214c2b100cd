package schedule

import (
	"slices"

	"trace-triage/replay/trace"
)

// none stands for the index of an operation that does not exist.
const none = -1

// edges are the operations that one directly follows.
type edges struct {
	// host is the last one that the host had seen finish when it issued this one.
	host int
	// stream is the one before it in its stream.
	stream int
	// record is the record of the event that it waits for.
	record int
	// others are the ends of other streams that it waits for.
	others []int
}

func (e edges) all(yield func(int) bool) {
	for _, op := range [...]int{e.stream, e.host, e.record} {
		if op != none && !yield(op) {
			return
		}
	}
	for _, op := range e.others {
		if !yield(op) {
			return
		}
	}
}

// queues applies CUDA's ordering rules to operations as the host issues them.
type queues struct {
	trace   *trace.Trace
	host    int
	tails   map[trace.StreamID]int
	records map[trace.EventID]int
	// The streams that have grown since the legacy stream, and since the host,
	// last waited for all of them. They keep the number of edges linear.
	sinceLegacy, sinceDevice map[trace.StreamID]bool
}

func edgesOf(t *trace.Trace) []edges {
	q := queues{
		trace: t, host: none, tails: map[trace.StreamID]int{}, records: map[trace.EventID]int{},
		sinceLegacy: map[trace.StreamID]bool{}, sinceDevice: map[trace.StreamID]bool{},
	}
	all := make([]edges, len(t.Ops))
	for i := range t.Ops {
		op := &t.Ops[i]
		all[i] = edges{host: q.host, stream: none, record: none}
		if op.Kind == trace.WaitEvent || op.Kind == trace.SyncEvent {
			all[i].record = indexIn(q.records, op.Event)
		}
		if t.InStream(op) {
			q.enqueue(i, op, &all[i])
		} else {
			q.waitOnHost(op, &all[i])
		}
		if holdsHost(t, op) {
			q.host = i
		}
	}
	return all
}

func (q *queues) enqueue(i int, op *trace.Op, e *edges) {
	e.stream = indexIn(q.tails, op.Stream)
	switch {
	case waitsForDevice(op):
		e.others = q.drain(&q.sinceDevice)
	case op.Stream == trace.LegacyStream:
		e.others = q.drain(&q.sinceLegacy)
	}
	if op.Stream != trace.LegacyStream && !q.trace.Streams[op.Stream].NonBlocking {
		if legacy := indexIn(q.tails, trace.LegacyStream); legacy > e.stream {
			e.others = append(e.others, legacy)
		}
		q.sinceLegacy[op.Stream] = true
	}
	q.tails[op.Stream], q.sinceDevice[op.Stream] = i, true
	if op.Kind == trace.RecordEvent {
		q.records[op.Event] = i
	}
}

func (q *queues) waitOnHost(op *trace.Op, e *edges) {
	switch {
	case waitsForDevice(op):
		e.others = q.drain(&q.sinceDevice)
	case op.Kind == trace.SyncStream:
		if op.Stream == trace.LegacyStream {
			e.others = q.drain(&q.sinceLegacy)
		}
		if tail, used := q.tails[op.Stream]; used {
			e.others = append(e.others, tail)
		}
	}
}

// drain returns the last operations of a set of streams, and empties the set.
func (q *queues) drain(streams *map[trace.StreamID]bool) []int {
	if len(*streams) == 0 {
		return nil
	}
	tails := make([]int, 0, len(*streams))
	for stream := range *streams {
		tails = append(tails, q.tails[stream])
	}
	// A cleared map would cost its largest size at every later walk.
	*streams = map[trace.StreamID]bool{}
	slices.Sort(tails)
	return tails
}

func indexIn[K comparable](indexes map[K]int, key K) int {
	if i, ok := indexes[key]; ok {
		return i
	}
	return none
}

// holdsHost reports whether op is over by the time the host issues the next one.
func holdsHost(t *trace.Trace, op *trace.Op) bool { return op.Blocking || !t.InStream(op) }

func waitsForDevice(op *trace.Op) bool {
	return op.Kind == trace.SyncDevice || op.Kind == trace.Free && op.Blocking
}
