package trace

import "slices"

// Reach lists, for each operation by its index in Ops, the buffers that it can
// read or write, in rising order. The lists of launches err on the large side:
// a kernel reaches its module's variables, what its arguments point to, and
// whatever the pointers stored there point to.
//
// A pointer is taken to be stored where it was uploaded or copied. One that a
// kernel stored is not seen, so verify a conclusion that rests on its absence.
func (t *Trace) Reach() [][]BufferID {
	globals := map[ModuleID][]BufferID{}
	for id, buffer := range t.Buffers {
		if buffer.Memory == Global {
			globals[buffer.Module] = append(globals[buffer.Module], id)
		}
	}
	holds := map[BufferID][]BufferID{}
	reach := make([][]BufferID, len(t.Ops))
	for i := range t.Ops {
		op := &t.Ops[i]
		if !op.IsWork() {
			continue
		}
		var pointees []BufferID
		for _, relocation := range op.relocations() {
			pointees = append(pointees, relocation.To.Buffer)
		}
		if op.Kind == Launch {
			reach[i] = closure(append(pointees, globals[t.Kernels[op.Launch.Kernel].Module]...), holds)
			continue
		}
		if pointees = append(pointees, holds[op.Src.Buffer]...); len(pointees) > 0 && op.Dst.Buffer != 0 {
			holds[op.Dst.Buffer] = asSet(append(pointees, holds[op.Dst.Buffer]...))
		}
		reach[i] = asSet([]BufferID{op.Dst.Buffer, op.Src.Buffer})
	}
	return reach
}

func closure(roots []BufferID, holds map[BufferID][]BufferID) []BufferID {
	reached := asSet(roots)
	for {
		wider := slices.Clone(reached)
		for _, id := range reached {
			wider = append(wider, holds[id]...)
		}
		if wider = asSet(wider); len(wider) == len(reached) {
			return reached
		}
		reached = wider
	}
}

// asSet sorts ids in place, and drops repeats and the zero id.
func asSet(ids []BufferID) []BufferID {
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id BufferID) bool { return id == 0 })
}
