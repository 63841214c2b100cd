package schedule

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"trace-triage/replay/trace"
)

// A Change is one way in which an operation differs from its counterpart.
type Change struct {
	Kind ChangeKind `json:"kind"`
	// What names the part that changed: "grid", "argument 2".
	What string `json:"what"`
	A    string `json:"a"`
	B    string `json:"b"`
}

// A ChangeKind classifies a change.
type ChangeKind string

// The kinds of change.
const (
	ShapeChange    ChangeKind = "shape"    // of a launch or a transfer
	ArgumentChange ChangeKind = "argument" // or an operand
	CodeChange     ChangeKind = "code"
	InputChange    ChangeKind = "input"  // the data of an upload
	ResultChange   ChangeKind = "result" // the data of a read-back
	OrderChange    ChangeKind = "order"  // what a wait is for, or whether the host waited
	// PaddingChange is in bytes of an argument that the kernel may never read.
	PaddingChange ChangeKind = "padding"
)

// A changeFinder compares matched operations.
type changeFinder struct {
	a, b *side
	// inB and inA pair buffers, as the first operations that use them suggest.
	inB, inA map[trace.BufferID]trace.BufferID
	opInB    []int
	changes  []Change
}

func (c *Comparison) findChanges() {
	f := changeFinder{a: c.a, b: c.b, inB: map[trace.BufferID]trace.BufferID{}, inA: map[trace.BufferID]trace.BufferID{}}
	f.opInB, _ = c.Counterparts()
	rows := make([]*Row, len(c.a.Ops))
	for row := range c.Rows {
		if row.A != Absent && row.B != Absent {
			rows[row.A] = row
		}
	}
	for _, row := range rows {
		if row == nil {
			continue
		}
		f.changes = nil
		f.compare(row.A, row.B)
		row.Changes = f.changes
		row.Minor = len(f.changes) > 0 && !slices.ContainsFunc(f.changes, func(c Change) bool { return c.Kind != PaddingChange })
	}
}

func (f *changeFinder) add(kind ChangeKind, what string, a, b any) {
	f.changes = append(f.changes, Change{kind, what, fmt.Sprint(a), fmt.Sprint(b)})
}

func note[T comparable](f *changeFinder, kind ChangeKind, what string, a, b T) {
	if a != b {
		f.add(kind, what, a, b)
	}
}

// noteDeep is note for the rare fields that hold slices or pointers.
func (f *changeFinder) noteDeep(kind ChangeKind, what string, a, b any) {
	if !reflect.DeepEqual(a, b) {
		f.add(kind, what, asRecorded(a), asRecorded(b))
	}
}

// asRecorded writes a field as the trace format does.
func asRecorded(field any) string {
	if text, err := json.Marshal(field); err == nil && string(text) != "null" {
		return string(text)
	}
	return "none"
}

func (f *changeFinder) compare(i, j int) {
	a, b := &f.a.Ops[i], &f.b.Ops[j]
	if a.Launch == nil || f.a.Header.Instrument == "" && f.b.Header.Instrument == "" {
		note(f, OrderChange, "blocking", a.Blocking, b.Blocking)
	}
	switch {
	case a.Launch != nil:
		f.compareLaunches(a.Launch, b.Launch)
	case a.IsWork():
		f.compareTransfers(a, b)
	case a.Kind == trace.WaitEvent:
		f.compareWaits(f.a.order.edges[i].record, f.b.order.edges[j].record)
	case a.Kind == trace.SetLimit:
		f.noteDeep(ArgumentChange, "limit", a.Limit, b.Limit)
	case a.Kind == trace.Failure:
		note(f, ResultChange, "error", a.Detail, b.Detail)
	}
}

func (f *changeFinder) compareWaits(a, b int) {
	if a == none && b == none || a != none && b != none && f.opInB[a] == b {
		return
	}
	describe := func(s *side, record int) string {
		if record == none {
			return "none"
		}
		return fmt.Sprintf("operation %d", s.Ops[record].ID)
	}
	f.add(OrderChange, "record waited for", describe(f.a, a), describe(f.b, b))
}

func (f *changeFinder) compareTransfers(a, b *trace.Op) {
	note(f, ShapeChange, "size", a.Size, b.Size)
	f.noteDeep(ShapeChange, "layout", a.Shape, b.Shape)
	if !f.samePlace(a.Dst, b.Dst) {
		f.add(ArgumentChange, "destination", a.Dst, b.Dst)
	}
	if !f.samePlace(a.Src, b.Src) {
		f.add(ArgumentChange, "source", a.Src, b.Src)
	}
	if !bytes.Equal(a.Fill, b.Fill) {
		f.add(ArgumentChange, "value", fmt.Sprintf("%#x", a.Fill), fmt.Sprintf("%#x", b.Fill))
	}
	if a.Hash != "" && b.Hash != "" {
		note(f, ResultChange, "contents", shortHash(a.Hash), shortHash(b.Hash))
	}
	if a.Data == nil || b.Data == nil {
		return
	}
	note(f, InputChange, "data", shortHash(a.Data.Blob), shortHash(b.Data.Blob))
	if !slices.Equal(a.Data.Pieces, b.Data.Pieces) {
		f.add(InputChange, "pieces of data", len(a.Data.Pieces), len(b.Data.Pieces))
	}
	if !slices.EqualFunc(a.Data.Pointers, b.Data.Pointers,
		func(p, q trace.Relocation) bool { return p.At == q.At && f.samePlace(p.To, q.To) }) {
		f.add(InputChange, "pointers in the data", len(a.Data.Pointers), fmt.Sprintf("%d others", len(b.Data.Pointers)))
	}
}

func (f *changeFinder) compareLaunches(a, b *trace.KernelLaunch) {
	note(f, ShapeChange, "grid", a.Grid, b.Grid)
	note(f, ShapeChange, "block", a.Block, b.Block)
	note(f, ShapeChange, "cluster", a.Cluster, b.Cluster)
	note(f, ShapeChange, "shared memory", a.Shared, b.Shared)
	note(f, ShapeChange, "cooperative", a.Cooperative, b.Cooperative)
	if len(a.Attributes)+len(b.Attributes)+len(a.Blocks)+len(b.Blocks) > 0 {
		f.noteDeep(ShapeChange, "attributes", a.Attributes, b.Attributes)
		f.noteDeep(ShapeChange, "blocks that run", a.Blocks, b.Blocks)
	}
	kernelA, kernelB := f.a.Kernels[a.Kernel], f.b.Kernels[b.Kernel]
	switch moduleA, moduleB := f.a.Modules[kernelA.Module], f.b.Modules[kernelB.Module]; {
	case moduleA.Cubin != "" && moduleB.Cubin != "":
		note(f, CodeChange, "code", shortHash(moduleA.Cubin), shortHash(moduleB.Cubin))
	case moduleA.Image != "" && moduleB.Image != "" && !f.a.Header.NoData && !f.b.Header.NoData:
		note(f, CodeChange, "code", shortHash(moduleA.Image), shortHash(moduleB.Image))
	}
	if len(a.Args) != len(b.Args) || !slices.Equal(kernelA.Params, kernelB.Params) {
		f.add(ArgumentChange, "layout of arguments", asRecorded(kernelA.Params), asRecorded(kernelB.Params))
		return
	}
	f.compareArguments(a, b)
}

// samePlace pairs the two buffers if neither has a partner yet.
func (f *changeFinder) samePlace(a, b trace.Pointer) bool {
	if a.Buffer == 0 || b.Buffer == 0 {
		return a == b
	}
	if f.inB[a.Buffer] == 0 && f.inA[b.Buffer] == 0 && a.Offset == b.Offset {
		f.inB[a.Buffer], f.inA[b.Buffer] = b.Buffer, a.Buffer
	}
	return f.inB[a.Buffer] == b.Buffer && a.Offset == b.Offset
}

func shortHash(hash trace.Hash) string {
	if hash == "" {
		return "zeros"
	}
	return string(hash[:min(len(hash), 12)])
}
