package schedule

import (
	"cmp"
	"maps"
	"slices"

	"trace-triage/replay/trace"
)

// A Pool is how the stream-ordered allocator reused memory in one run.
type Pool struct {
	// Places puts each Pooled buffer in an arena: a stretch of addresses that
	// overlapping buffers took turns in. An arena has the id of one of them.
	Places map[trace.BufferID]trace.Pointer
	// Sizes holds the size of each arena.
	Sizes map[trace.BufferID]int64
	// Handovers pairs each Free with the Allocs that got its memory next. The
	// driver orders the two, though no call of the program says so.
	Handovers []Pair
}

func newPool(t *trace.Trace) Pool {
	pool := Pool{Places: map[trace.BufferID]trace.Pointer{}, Sizes: map[trace.BufferID]int64{}}
	pooled := slices.DeleteFunc(slices.Collect(maps.Values(t.Buffers)), func(b trace.Buffer) bool { return b.Memory != trace.Pooled })
	slices.SortFunc(pooled, func(a, b trace.Buffer) int { return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.ID, b.ID)) })
	var arena trace.Buffer
	for _, buffer := range pooled {
		if arena.Address == 0 || buffer.Address-arena.Address >= uint64(pool.Sizes[arena.ID]) {
			arena = buffer
		}
		offset := int64(buffer.Address - arena.Address)
		pool.Places[buffer.ID] = trace.Pointer{Buffer: arena.ID, Offset: offset}
		pool.Sizes[arena.ID] = max(pool.Sizes[arena.ID], offset+buffer.Size)
	}
	pool.findHandovers(t)
	return pool
}

// Place returns where a pointer leads: into an arena, if its buffer is Pooled.
func (p Pool) Place(pointer trace.Pointer) trace.Pointer {
	if place, pooled := p.Places[pointer.Buffer]; pooled {
		return trace.Pointer{Buffer: place.Buffer, Offset: place.Offset + pointer.Offset}
	}
	return pointer
}

// A span is the bytes from start up to end.
type span struct{ start, end int64 }

func (s span) overlaps(other span) bool { return s.start < other.end && other.start < s.end }

func (p *Pool) findHandovers(t *trace.Trace) {
	type vacancy struct {
		span
		free int
	}
	vacant := map[trace.BufferID][]vacancy{}
	for i := range t.Ops {
		op := &t.Ops[i]
		place, pooled := p.Places[op.Dst.Buffer]
		if !pooled || op.IsWork() {
			continue
		}
		bytes := span{place.Offset, place.Offset + t.Buffers[op.Dst.Buffer].Size}
		if op.Kind == trace.Free {
			vacant[place.Buffer] = append(vacant[place.Buffer], vacancy{bytes, i})
			continue
		}
		var left []vacancy
		for _, v := range vacant[place.Buffer] {
			if v.overlaps(bytes) {
				p.Handovers = append(p.Handovers, Pair{v.free, i})
			}
			for _, rest := range []span{{v.start, min(v.end, bytes.start)}, {max(v.start, bytes.end), v.end}} {
				if rest.start < rest.end {
					left = append(left, vacancy{rest, v.free})
				}
			}
		}
		vacant[place.Buffer] = left
	}
}
