package replay

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"trace-triage/internal/gpu/signature"
	"trace-triage/parser"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

const (
	// An access counts as an overrun of a buffer within this distance, or the buffer's own size.
	minOverrunRange = 64 << 10
	// Between two buffers, distance decides only if one is this many times nearer.
	decisiveRatio = 8
)

// A placing is one way to read an address.
type placing struct {
	trace.Pointer
	outside int64 // how far from the buffer's bytes
}

var unplaced = placing{outside: math.MaxInt64}

// targets are the buffers that an access may have been meant for.
type targets struct {
	buffers []trace.BufferID
	// unlikely ones are those that a write would have reached through a const pointer.
	unlikely map[trace.BufferID]bool
}

func (l locator) targetsOf(fault *Fault, suspects []int) targets {
	writes := fault.OnDevice && fault.Access != "" && fault.Access != parser.Read
	unlikely, params := map[trace.BufferID]bool{}, map[trace.KernelID][]signature.Param{}
	for _, i := range suspects {
		launch, onlyRead := l.Ops[i].Launch, map[trace.BufferID]bool{}
		if writes && launch != nil {
			kernel := l.Kernels[launch.Kernel]
			if params[kernel.ID] == nil {
				params[kernel.ID] = signature.Params(kernel)
			}
			for _, pointer := range launch.Pointers {
				n := signature.IndexAt(kernel, pointer.At)
				narrow(onlyRead, pointer.To.Buffer, n >= 0 && params[kernel.ID][n].Const)
			}
		}
		for _, id := range l.reach[i] {
			narrow(unlikely, id, onlyRead[id])
		}
	}
	return targets{slices.Sorted(maps.Keys(unlikely)), unlikely}
}

// narrow keeps a buffer true only while all that is said of it is.
func narrow(always map[trace.BufferID]bool, id trace.BufferID, holds bool) {
	before, known := always[id]
	always[id] = holds && (before || !known)
}

// place finds the buffer of a fault among those that the suspects could reach.
func (l locator) place(fault *Fault, suspects []int) {
	candidates := l.targetsOf(fault, suspects)
	if fault.Kind == cause.Uninitialized && len(suspects) == 1 {
		candidates = targets{buffers: l.liveAt(suspects[0])} // The address is inside its buffer, however it was reached.
	}
	best, bestRival, nearest := l.placeSamples(fault, candidates)
	input, certain := l.inputBelow(fault, best, suspects)
	if certain {
		best, bestRival, nearest = l.placeSamples(fault, targets{buffers: []trace.BufferID{input}})
	} else if input != 0 && bestRival.Buffer == 0 {
		bestRival, _ = l.choose(uint64(nearest.Address), targets{buffers: []trace.BufferID{input}})
	}
	fault.Buffer, fault.Offset = best.Buffer, best.Offset
	switch {
	case len(suspects) == 0:
		return
	case fault.Buffer == 0:
		l.describe(fault, nearest, l.throughStoredPointer(fault, unplaced, suspects[len(suspects)-1]))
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
	var other otherReading
	if fault.OnDevice && (fault.Side == Before || fault.Side == After) {
		other = cmp.Or(l.throughStoredPointer(fault, best, suspects[len(suspects)-1]), otherReading{placing: bestRival})
	}
	l.describe(fault, nearest, other)
}

// placeSamples sets the fault's places, and returns the access that came nearest to a buffer.
func (l locator) placeSamples(fault *Fault, candidates targets) (best, bestRival placing, nearest cause.Sample) {
	best, bestRival, fault.Places = unplaced, unplaced, nil
	for _, sample := range fault.Samples {
		chosen, rival := l.choose(uint64(sample.Address), candidates)
		fault.Places = append(fault.Places, chosen.Pointer)
		if chosen.weight() < best.weight() {
			best, bestRival, nearest = chosen, rival, sample
		}
	}
	return best, bestRival, nearest
}

// inputBelow is for a read near an operator's new output, which kernels seldom read. It finds an input from which
// an overrun would reach there. That is certain if other reads of the fault lie between the two.
func (l locator) inputBelow(fault *Fault, best placing, suspects []int) (input trace.BufferID, certain bool) {
	if len(suspects) != 1 || fault.Access != parser.Read || best.outside == 0 || best.Buffer == 0 {
		return 0, false
	}
	var inputs targets
	tensors := l.Ops[suspects[0]].Tensors()
	for _, tensor := range tensors {
		if tensor.Input && l.addresses[tensor.At.Buffer] <= l.addresses[best.Buffer] {
			inputs.buffers = append(inputs.buffers, tensor.At.Buffer)
		}
	}
	isNew := slices.ContainsFunc(tensors, func(t trace.Tensor) bool { return t.At.Buffer == best.Buffer && t.Output })
	if !isNew || slices.Contains(inputs.buffers, best.Buffer) {
		return 0, false
	}
	below, _ := l.choose(l.addresses[best.Buffer]+uint64(best.Offset), inputs)
	return below.Buffer, below.Buffer != 0 && slices.ContainsFunc(fault.Places, func(p trace.Pointer) bool { return p.Buffer == below.Buffer })
}

// An otherReading is a second buffer that an address may have been meant for. It has none if Buffer is zero.
type otherReading struct {
	placing
	stored bool // only a pointer that a kernel stored could lead there
}

// throughStoredPointer finds a buffer that fits the address far better than the
// chosen one. A trace shows no pointer that a kernel stored, so any buffer that
// an earlier kernel had may be the target.
func (l locator) throughStoredPointer(fault *Fault, chosen placing, launch int) otherReading {
	if !fault.OnDevice || fault.Kind != cause.InvalidAddress {
		return otherReading{}
	}
	earlier := slices.Compact(slices.Sorted(slices.Values(slices.Concat(l.reach[:launch]...))))
	other, _ := l.choose(uint64(*fault.Address), targets{buffers: earlier})
	switch {
	case other.outside >= chosen.outside/decisiveRatio || l.sharedMemory(other.Buffer, chosen.Buffer):
		return otherReading{}
	case other.outside == 0 && l.freedBefore(other.Buffer, launch), other.outside > 0 && !slices.Contains(l.reach[launch], other.Buffer):
		return otherReading{other, true}
	default:
		return otherReading{}
	}
}

// sharedMemory reports whether one buffer was given some of the other's addresses.
func (l locator) sharedMemory(a, b trace.BufferID) bool {
	return l.addresses[a] < l.addresses[b]+uint64(l.Buffers[b].Size) && l.addresses[b] < l.addresses[a]+uint64(l.Buffers[a].Size)
}

// weight ranks the accesses of one fault. A long overrun crosses the gap to the
// next buffer, and must not pass for that one's underrun.
func (p placing) weight() int64 {
	if p.Offset < 0 {
		return p.outside * decisiveRatio
	}
	return p.outside
}

// choose reads an address as an overrun of the buffer below it or an underrun of
// the one above. The rival is the other reading, unless something rules that out.
func (l locator) choose(address uint64, candidates targets) (chosen, rival placing) {
	over, under := unplaced, unplaced
	for _, id := range candidates.buffers {
		start, placed := l.addresses[id]
		at, size := trace.Pointer{Buffer: id, Offset: int64(address - start)}, l.Buffers[id].Size
		switch limit := max(size, minOverrunRange); {
		case !placed || at.Offset < -limit || at.Offset > size+limit:
		case at.Offset < 0 && -at.Offset < under.outside:
			under = placing{at, -at.Offset}
		case at.Offset >= 0 && max(0, at.Offset-size+1) < over.outside:
			over = placing{at, max(0, at.Offset-size+1)}
		}
	}
	switch {
	case over.outside <= under.outside/decisiveRatio:
		return over, unplaced
	case under.outside <= over.outside/decisiveRatio:
		return under, unplaced
	case candidates.unlikely[over.Buffer] == candidates.unlikely[under.Buffer]:
		return over, under // overruns are far more common
	case candidates.unlikely[over.Buffer]:
		return under, unplaced
	default:
		return over, unplaced
	}
}

// liveAt lists the buffers that exist at the operation with an index.
func (l locator) liveAt(index int) []trace.BufferID {
	live := map[trace.BufferID]bool{}
	for id, buffer := range l.Buffers {
		live[id] = buffer.Memory == trace.Global
	}
	for i := range l.Ops[:index] {
		if op := &l.Ops[i]; op.Kind == trace.Alloc || op.Kind == trace.Free {
			live[op.Dst.Buffer] = op.Kind == trace.Alloc
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(live)), func(id trace.BufferID) bool { return !live[id] })
}

func (l locator) freedBefore(id trace.BufferID, index int) bool {
	return slices.ContainsFunc(l.Ops[:index], func(op trace.Op) bool { return op.Kind == trace.Free && op.Dst.Buffer == id })
}
