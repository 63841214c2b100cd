package oracle

import (
	"cmp"
	"slices"

	"trace-triage/replay/trace"
)

// Insert returns t with more operations before the one at an index. The ids from there on change.
func Insert(t *trace.Trace, index int, ops ...trace.Op) *trace.Trace {
	all := slices.Concat(t.Ops[:index], ops, t.Ops[index:])
	for i := index; i < len(all); i++ {
		if all[i].ID = 1; i > 0 {
			all[i].ID = all[i-1].ID + 1
		}
	}
	return t.WithOps(all)
}

// IsLive reports whether a whole buffer can be read just before the operation at an index.
func IsLive(t *trace.Trace, id trace.BufferID, index int) bool {
	live := t.Buffers[id].Memory == trace.Global
	for _, op := range t.Ops[:index] {
		if op.Dst.Buffer == id && (op.Kind == trace.Alloc || op.Kind == trace.Free) {
			live = op.Kind == trace.Alloc
		}
	}
	return live && t.Buffers[id].Memory != trace.Virtual
}

// IndexOf returns the index of an operation, or -1.
func IndexOf(t *trace.Trace, id trace.OpID) int {
	i, found := slices.BinarySearchFunc(t.Ops, id, func(op trace.Op, id trace.OpID) int { return cmp.Compare(op.ID, id) })
	if !found {
		return -1
	}
	return i
}
