package proof

import (
	"cmp"
	"maps"
	"slices"

	"trace-triage/replay/schedule"
	"trace-triage/replay/trace"
)

// maxWatched bounds the bytes of buffers that one replay hashes besides its read-backs.
const maxWatched = 512 << 20

// A stage turns a trace into the variants that experiments replay.
//
// In all of them the stream-ordered pool's arenas are plain buffers. So memory
// is reused just as it was in the recorded run, whatever the driver would do now.
type stage struct {
	source  *trace.Trace
	races   *schedule.Races
	buffers map[trace.BufferID]trace.Buffer
	ops     []trace.Op         // the source's, pointing into arenas
	reach   [][]trace.BufferID // likewise
	// Events above spare are the stage's own: spare+1+i follows operation i.
	spare trace.EventID
}

func newStage(t *trace.Trace) *stage {
	s := &stage{source: t, races: schedule.FindRaces(t), buffers: maps.Clone(t.Buffers), ops: slices.Clone(t.Ops)}
	for id, size := range s.races.Pool.Sizes {
		s.buffers[id] = trace.Buffer{ID: id, Memory: trace.Device, Size: size}
	}
	for i := range s.ops {
		s.spare = max(s.spare, s.ops[i].Event+1)
		s.ops[i].Hash, s.ops[i].Time = "", trace.Interval{}
		if len(s.races.Pool.Sizes) > 0 && s.ops[i].IsWork() {
			s.moveIntoArenas(&s.ops[i])
		}
	}
	s.reach = t.WithOps(s.ops).Reach()
	return s
}

func (s *stage) moveIntoArenas(op *trace.Op) {
	move := func(relocations []trace.Relocation) []trace.Relocation {
		moved := slices.Clone(relocations)
		for i := range moved {
			moved[i].To = s.races.Pool.Place(moved[i].To)
		}
		return moved
	}
	op.Dst, op.Src = s.races.Pool.Place(op.Dst), s.races.Pool.Place(op.Src)
	if op.Launch != nil {
		op.Launch = new(*op.Launch)
		op.Launch.Pointers = move(op.Launch.Pointers)
	}
	if op.Data != nil {
		op.Data = new(*op.Data)
		op.Data.Pointers = move(op.Data.Pointers)
	}
}

// A watch says which buffers to read, and when.
type watch struct {
	// after holds, by operation, the Result.After at which to read what it reached.
	after map[int]int
	// skip holds the buffers that are too large for that.
	skip map[trace.BufferID]bool
}

// watchEnd watches the last contents of what the work from one operation on reaches.
func (s *stage) watchEnd(from int) watch {
	w, reached := watch{map[int]int{}, map[trace.BufferID]bool{}}, map[trace.BufferID]bool{}
	for i := from; i < len(s.ops); i++ {
		for _, buffer := range s.reach[i] {
			w.after[i], reached[buffer] = AtEnd, true
		}
	}
	sizes, total := s.sizes(), int64(0)
	for _, id := range slices.SortedFunc(maps.Keys(reached), func(a, b trace.BufferID) int {
		return cmp.Or(cmp.Compare(sizes[a], sizes[b]), cmp.Compare(a, b))
	}) {
		if total += sizes[id]; total > maxWatched {
			w.skip[id] = true
		}
	}
	return w
}

// sizes gives the most bytes that each buffer can hold.
func (s *stage) sizes() map[trace.BufferID]int64 {
	sizes := map[trace.BufferID]int64{}
	for id, buffer := range s.buffers {
		if buffer.Memory != trace.Virtual {
			sizes[id] = buffer.Size
		}
	}
	for i := range s.ops {
		if op := &s.ops[i]; op.Kind == trace.Map {
			sizes[op.Dst.Buffer] += op.Size
		}
	}
	return sizes
}

// issued lists the first count operations in the order of the recording.
func issued(count int) []int {
	sequence := make([]int, count)
	for i := range sequence {
		sequence[i] = i
	}
	return sequence
}

// concurrent is the trace as it was recorded, with some waits more.
func (s *stage) concurrent(waits []schedule.Pair, w watch) *variant {
	awaited, awaits := map[int]bool{}, map[int][]int{}
	for _, wait := range slices.Concat(waits, s.races.Pool.Handovers) {
		awaited[wait.First], awaits[wait.Second] = true, append(awaits[wait.Second], wait.First)
	}
	v := s.newVariant(w, false)
	for i := range s.ops {
		op, kind := &s.ops[i], trace.SyncEvent
		if s.source.InStream(op) {
			kind = trace.WaitEvent
		}
		for _, first := range awaits[i] {
			v.add(trace.Op{Kind: kind, Stream: op.Stream, Event: s.spare + 1 + trace.EventID(first)})
		}
		v.copyOp(i)
		if awaited[i] {
			v.add(trace.Op{Kind: trace.RecordEvent, Stream: op.Stream, Event: s.spare + 1 + trace.EventID(i)})
		}
	}
	v.readDue()
	return v
}

// serial runs operations one at a time, in the given order.
func (s *stage) serial(sequence []int, w watch) *variant {
	v := s.newVariant(w, true)
	for _, i := range sequence {
		v.copyOp(i)
	}
	v.readDue()
	return v
}
