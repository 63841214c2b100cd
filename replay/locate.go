package replay

import (
	"fmt"
	"math"
	"slices"

	"trace-triage/parser"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

const (
	// An access counts as an overrun of a buffer within this distance, or the buffer's own size.
	minOverrunRange = 64 << 10
	// Overruns are far more common than underruns, so between two buffers an
	// access must be this many times nearer to the second to count against it.
	underrunPenalty = 8
)

// A locator places faults among a trial's launches and buffers.
type locator struct {
	*trace.Trace
	addresses map[trace.BufferID]uint64
	reach     [][]trace.BufferID
}

func locate(faults []Fault, t *trace.Trace, addresses map[trace.BufferID]uint64) {
	if len(faults) == 0 {
		return
	}
	l := locator{t, addresses, t.Reach()}
	for i := range faults {
		fault := &faults[i]
		suspects := l.suspects(fault)
		if len(suspects) == 1 {
			fault.Op = t.Ops[suspects[0]].ID
			l.nameKernel(fault, t.Ops[suspects[0]].Launch)
		}
		if fault.Address != nil && fault.Space != parser.Shared && fault.Space != parser.Local {
			l.place(fault, suspects)
		}
	}
}

// suspects lists the indexes of the operations that may have made a fault.
func (l locator) suspects(fault *Fault) []int {
	named := map[trace.KernelID]bool{}
	for id, kernel := range l.Kernels {
		named[id] = fault.Op == 0 && fault.Kernel != "" && parser.BareName(kernel.Name) == fault.Kernel
	}
	var all, fitting []int
	for i := range l.Ops {
		switch op := &l.Ops[i]; {
		case op.ID == fault.Op:
			return []int{i}
		case fault.OnDevice && op.Launch != nil:
			all = append(all, i)
			if named[op.Launch.Kernel] {
				fitting = append(fitting, i)
			}
		case !fault.OnDevice && (op.Kind == trace.ReadBack || op.Kind == trace.Copy):
			all = append(all, i)
		}
	}
	if len(fitting) > 0 {
		return fitting
	}
	return all // an assert names its function, which need not be the kernel
}

func (l locator) nameKernel(fault *Fault, launch *trace.KernelLaunch) {
	if launch == nil || !fault.OnDevice {
		return
	}
	fault.GridDim, fault.BlockDim = new(parser.Dim3(launch.Grid)), new(parser.Dim3(launch.Block))
	if name := l.Kernels[launch.Kernel].Name; fault.Kernel == "" {
		fault.Kernel, fault.Signature = parser.BareName(name), parser.Demangle(name)
		fault.Title += " in kernel " + fault.Kernel
	}
}

// place finds the buffer of a fault among those that the suspects could reach.
func (l locator) place(fault *Fault, suspects []int) {
	var reached []trace.BufferID
	for _, i := range suspects {
		reached = append(reached, l.reach[i]...)
	}
	slices.Sort(reached)
	reached = slices.Compact(reached)

	best, nearest := int64(math.MaxInt64), cause.Sample{}
	for _, sample := range fault.Samples {
		place, distance := l.nearest(uint64(sample.Address), reached)
		fault.Places = append(fault.Places, place)
		if distance < best {
			best, nearest, fault.Buffer, fault.Offset = distance, sample, place.Buffer, place.Offset
		}
	}
	switch {
	case fault.Buffer == 0:
		return
	case fault.Kind == cause.InvalidAddress && l.freedBefore(fault.Buffer, suspects[len(suspects)-1]):
		fault.Side = Freed
	case fault.Offset < 0:
		fault.Side = Before
	case fault.Offset+max(1, int64(fault.Size)) > l.Buffers[fault.Buffer].Size:
		fault.Side = After
	default:
		fault.Side = Inside
	}
	l.describe(fault, nearest)
}

// nearest returns the place of an address in the nearest of some buffers, and how far outside it lies.
func (l locator) nearest(address uint64, buffers []trace.BufferID) (place trace.Pointer, distance int64) {
	distance = math.MaxInt64
	for _, id := range buffers {
		start, placed := l.addresses[id]
		offset, size := int64(address-start), l.Buffers[id].Size
		if limit := max(size, minOverrunRange); !placed || offset < -limit || offset > size+limit {
			continue
		}
		if outside := max(0, offset-size+1, -offset*underrunPenalty); outside < distance {
			place, distance = trace.Pointer{Buffer: id, Offset: offset}, outside
		}
	}
	return place, distance
}

func (l locator) freedBefore(id trace.BufferID, index int) bool {
	return slices.ContainsFunc(l.Ops[:index], func(op trace.Op) bool { return op.Kind == trace.Free && op.Dst.Buffer == id })
}

// describe replaces what a log alone could say, which rests on the sanitizer's
// nearest allocation, with what the trace knows.
func (l locator) describe(fault *Fault, sample cause.Sample) {
	at, size := trace.Pointer{Buffer: fault.Buffer, Offset: fault.Offset}, l.Buffers[fault.Buffer].Size
	var where string
	switch {
	case fault.Side == Inside || !fault.OnDevice:
		fault.Notes = append(fault.Notes, fmt.Sprintf("In the trace that is %v, in a buffer of %d bytes.", at, size))
		return
	case fault.Side == Freed:
		fault.Kind, fault.Title = cause.UseAfterFree, "use after free in kernel "+fault.Kernel
		where = "which was freed before the launch"
	case fault.Side == Before:
		where = fmt.Sprintf("%d bytes before its start", -fault.Offset)
	case fault.Offset < size:
		where = "which runs over its end"
	case fault.Offset == size:
		where = "just past its end"
	default:
		where = fmt.Sprintf("%d bytes past its end", fault.Offset-size)
	}
	fault.Thread, fault.Block, fault.Address = &sample.Thread, &sample.Block, &sample.Address
	fault.Allocation, fault.Notes = nil, nil
	fault.Explanation = fmt.Sprintf("Thread %v of block %v made a %d-byte %s at %v, %s. %v has %d bytes.",
		trace.Dim(sample.Thread), trace.Dim(sample.Block), fault.Size, accessName(fault.Access), at, where, fault.Buffer, size)
}

func accessName(access parser.Access) string {
	if access == parser.Read || access == parser.Write {
		return string(access)
	}
	return "access"
}
