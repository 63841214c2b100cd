package shrink

import (
	"slices"

	"trace-triage/internal/oracle"
	"trace-triage/internal/signature"
	"trace-triage/minimize"
	"trace-triage/replay/schedule"
	"trace-triage/replay/trace"
)

// none stands for the index of an operation that is not known.
const none = -1

// A subject is the original trace, with what is known of its structure.
type subject struct {
	*trace.Trace
	order      *schedule.Order
	reach      [][]trace.BufferID
	signatures map[trace.KernelID][]signature.Param // filled on demand
}

func newSubject(t *trace.Trace) *subject {
	return &subject{t, schedule.NewOrder(t), t.Reach(), map[trace.KernelID][]signature.Param{}}
}

func (s *subject) indexOf(id trace.OpID) int { return oracle.IndexOf(s.Trace, id) }

// upTo returns the candidate with all work and allocations before end.
func (s *subject) upTo(end int) candidate {
	all := candidate{ops: minimize.All(end)}
	return all.withOps(minimize.Of(s.those(all, func(op *trace.Op) bool { return op.IsWork() || op.Kind == trace.Alloc })...))
}

// those lists the operations of c that match.
func (s *subject) those(c candidate, match func(*trace.Op) bool) []int {
	var found []int
	for i := range c.ops.Indices() {
		if match(&s.Ops[i]) {
			found = append(found, i)
		}
	}
	return found
}

func isLaunch(op *trace.Op) bool    { return op.Kind == trace.Launch }
func isNotLaunch(op *trace.Op) bool { return op.Kind != trace.Launch }
func hasData(op *trace.Op) bool     { return op.Data != nil && op.Data.Blob != "" }

func (s *subject) shape(c candidate, launch int) shape {
	if narrowed, ok := c.shapes[launch]; ok {
		return narrowed
	}
	return shapeOf(s.Ops[launch].Launch)
}

// op returns an operation as c has it.
func (s *subject) op(c candidate, i int) trace.Op {
	op := s.Ops[i]
	if narrowed, ok := c.shapes[i]; ok {
		op.Launch = narrowed.applyTo(*op.Launch)
	}
	if kept, ok := c.bytes[i]; ok {
		op.Data = masked(*op.Data, op.Size, kept)
	}
	op.Hash, op.Time = "", trace.Interval{} // they belong to the whole program's run
	return op
}

// build returns the trace that runs c.
func (s *subject) build(c candidate) *trace.Trace {
	t := s.order.Subtrace(slices.Collect(c.ops.Indices()))
	for n := range t.Ops {
		if t.Ops[n].IsWork() {
			t.Ops[n] = s.op(c, s.indexOf(t.Ops[n].ID))
		}
	}
	return t
}

// slice keeps the roots, and the earlier work of c that can change a buffer which they reach.
func (s *subject) slice(c candidate, roots minimize.Set) candidate {
	needed := map[trace.BufferID]bool{}
	isNeeded := func(id trace.BufferID) bool { return needed[id] }
	var kept []int
	for _, i := range slices.Backward(slices.Collect(c.ops.Indices())) {
		op := &s.Ops[i]
		writes := op.IsWork() && needed[op.Dst.Buffer] || isLaunch(op) && slices.ContainsFunc(s.reach[i], isNeeded)
		if writes || roots.Contains(i) {
			kept = append(kept, i)
			for _, id := range s.reach[i] {
				needed[id] = true
			}
		}
	}
	return c.withOps(minimize.Of(kept...))
}
