package replay

import (
	"slices"

	"trace-triage/replay/trace"
)

// EndPointerNote tells a user that [SettleEndPointers] changed the trace.
const EndPointerNote = "Where one buffer ended just where the next began, a pointer was taken for the end of the first: as the start of the second it caused a fault."

// A Retry replays a changed trace. It returns the faults in cause order, and
// whether the replay went far enough for the absence of others to count.
type Retry func(*trace.Trace) (faults []Fault, conclusive bool, err error)

// SettleEndPointers undoes faults that a replay makes by moving buffers apart.
//
// In the program, a pointer to the end of one buffer may also be the start of the
// next, and it is recorded as that. A fault at such a seam is tried again with the
// other reading, for each of those pointers that directly follows one into the first
// buffer, as end follows begin. The reading is kept if the fault is gone. A true
// overrun stays, because a true start faults when it is read as an end.
//
// It returns t itself if nothing changed.
func SettleEndPointers(t *trace.Trace, faults []Fault, retry Retry) (*trace.Trace, error) {
	// With only some blocks running, a true start need not be used near its first byte.
	if t.Header.Oracle != "" || slices.ContainsFunc(t.Ops, func(op trace.Op) bool { return op.Launch != nil && len(op.Launch.Blocks) > 0 }) {
		return t, nil
	}
	for len(faults) > 0 {
		settled, later, err := settle(t, faults[0], retry)
		if settled == nil || err != nil {
			return t, err
		}
		t, faults = settled, later
	}
	return t, nil
}

func settle(t *trace.Trace, fault Fault, retry Retry) (*trace.Trace, []Fault, error) {
	launch := t.Op(fault.Op)
	inArguments := func(op *trace.Op) bool {
		return op.Launch != nil && (launch == nil || launch.Launch == nil || op.Launch.Kernel == launch.Launch.Kernel)
	}
	inUploads := func(op *trace.Op) bool { return op.Data != nil }
	for _, where := range []func(*trace.Op) bool{inArguments, inUploads} {
		s := seam{Trace: t, fault: fault}
		changed := s.reread(where)
		if changed == nil {
			continue
		}
		later, conclusive, err := retry(changed)
		if err != nil {
			return nil, nil, err
		}
		if (conclusive || len(later) > 0) && !slices.ContainsFunc(later, s.stillFails) {
			return changed, later, nil
		}
	}
	return nil, nil, nil
}

// A seam is where a fault fell between two buffers that touched in the program.
type seam struct {
	*trace.Trace
	fault   Fault
	buffers []trace.BufferID // on its two sides, once found
}

// reread returns the trace with the seam's pointers as ends, or nil if it has none.
func (s *seam) reread(where func(*trace.Op) bool) *trace.Trace {
	var ops []trace.Op
	for i := range s.Ops {
		op := s.Ops[i]
		switch {
		case !where(&op):
			continue
		case op.Launch != nil:
			op.Launch = new(*op.Launch)
			if op.Launch.Pointers = s.asEnds(op.Launch.Pointers); op.Launch.Pointers == nil {
				continue
			}
		default:
			op.Data = new(*op.Data)
			if op.Data.Pointers = s.asEnds(op.Data.Pointers); op.Data.Pointers == nil {
				continue
			}
		}
		if ops == nil {
			ops = slices.Clone(s.Ops)
		}
		ops[i] = op
	}
	if ops == nil {
		return nil
	}
	return s.WithOps(ops)
}

// asEnds returns a changed copy of relocations, or nil.
func (s *seam) asEnds(relocations []trace.Relocation) (changed []trace.Relocation) {
	const pointerSize = 8
	for i := 1; i < len(relocations); i++ {
		begin, end := relocations[i-1], relocations[i]
		first, second := s.Buffers[begin.To.Buffer], s.Buffers[end.To.Buffer]
		atFault := s.fault.Side == After && s.fault.Buffer == first.ID || s.fault.Side == Before && s.fault.Buffer == second.ID
		if !atFault || end.At != begin.At+pointerSize || end.To.Offset != 0 || first.Address+uint64(first.Size) != second.Address {
			continue
		}
		if changed == nil {
			changed = slices.Clone(relocations)
		}
		changed[i].To = trace.Pointer{Buffer: first.ID, Offset: first.Size}
		s.buffers = append(s.buffers, first.ID, second.ID)
	}
	return changed
}

// stillFails reports a fault that is at the seam, or cannot be told from the first, or comes before it.
func (s *seam) stillFails(later Fault) bool {
	return later.Buffer == 0 && later.Op <= s.fault.Op || later.Op < s.fault.Op || slices.Contains(s.buffers, later.Buffer)
}
