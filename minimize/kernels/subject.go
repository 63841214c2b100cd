package kernels

import (
	"fmt"
	"slices"

	"trace-triage/internal/gpu/edit"
	"trace-triage/internal/gpu/signature"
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

func (s *subject) indexOf(id trace.OpID) int { return edit.IndexOf(s.Trace, id) }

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
	c = s.withTileStates(c)
	t := s.order.Subtrace(slices.Collect(c.ops.Indices()))
	for n := range t.Ops {
		if kept := t.Ops[n]; kept.IsWork() {
			if t.Ops[n] = s.op(c, s.indexOf(kept.ID)); kept.Launch != nil {
				t.Ops[n].Launch = t.Ops[n].Launch.WithEarlyStart(kept.Launch.StartsEarly())
			}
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

func (s *subject) byKernel(launch int) string { return fmt.Sprint(s.Ops[launch].Launch.Kernel) }

func (s *subject) byBuffers(launch int) string {
	return fmt.Sprint(s.Ops[launch].Launch.Kernel, s.reach[launch])
}

func (s *subject) byArguments(launch int) string {
	l := s.Ops[launch].Launch
	return fmt.Sprint(l.Kernel, l.Grid, l.Pointers, string(l.Args))
}

// group sorts operations into kinds, in order of first appearance.
func (*subject) group(ops []int, kind func(int) string) [][]int {
	var groups [][]int
	places := map[string]int{}
	for _, i := range ops {
		key := kind(i)
		place, known := places[key]
		if !known {
			place, places[key], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[place] = append(groups[place], i)
	}
	return groups
}

// ids returns the ids of some operations, or nil.
func (s *subject) ids(ops minimize.Set) (ids []trace.OpID) {
	for i := range ops.Indices() {
		ids = append(ids, s.Ops[i].ID)
	}
	return ids
}
