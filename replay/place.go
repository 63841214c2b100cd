package replay

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/dustin/go-humanize"

	"trace-triage/internal/signature"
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
	best, bestRival, nearest := unplaced, unplaced, cause.Sample{}
	for _, sample := range fault.Samples {
		chosen, rival := l.choose(uint64(sample.Address), candidates)
		fault.Places = append(fault.Places, chosen.Pointer)
		if chosen.weight() < best.weight() {
			best, bestRival, nearest = chosen, rival, sample
		}
	}
	fault.Buffer, fault.Offset = best.Buffer, best.Offset
	switch {
	case len(suspects) == 0:
		return
	case fault.Buffer == 0:
		if stored := l.throughStoredPointer(fault, unplaced, suspects[len(suspects)-1]); stored != "" {
			fault.Notes = append(fault.Notes, stored)
		}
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
	if doubt := l.doubt(fault, best, bestRival, suspects[len(suspects)-1]); doubt != "" {
		fault.Notes = []string{doubt}
	}
}

// doubt gives another reading of an address that lies outside its buffer, if there is one.
func (l locator) doubt(fault *Fault, chosen, rival placing, launch int) string {
	if !fault.OnDevice || fault.Side != Before && fault.Side != After {
		return ""
	}
	if stored := l.throughStoredPointer(fault, chosen, launch); stored != "" || rival.Buffer == 0 {
		return stored
	}
	return fmt.Sprintf("The address also lies %s bytes before %v, so it may be a negative index into that.", humanize.Comma(rival.outside), rival.Buffer)
}

// throughStoredPointer names a buffer that fits the address far better than the
// chosen one. A trace shows no pointer that a kernel stored, so any buffer that
// an earlier kernel had may be the target.
func (l locator) throughStoredPointer(fault *Fault, chosen placing, launch int) string {
	if !fault.OnDevice || fault.Kind != cause.InvalidAddress {
		return ""
	}
	earlier := slices.Compact(slices.Sorted(slices.Values(slices.Concat(l.reach[:launch]...))))
	other, _ := l.choose(uint64(*fault.Address), targets{buffers: earlier})
	switch {
	case other.outside >= chosen.outside/decisiveRatio:
		return ""
	case other.outside == 0 && l.freedBefore(other.Buffer, launch):
		return fmt.Sprintf("The address is also %v, which was freed before the launch: a use after free, if a kernel stored a pointer to that.", other.Pointer)
	case other.outside > 0 && !slices.Contains(l.reach[launch], other.Buffer):
		return fmt.Sprintf("The address is also %v, just outside that buffer, which is the target if a kernel stored a pointer to it.", other.Pointer)
	default:
		return ""
	}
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

func (l locator) freedBefore(id trace.BufferID, index int) bool {
	return slices.ContainsFunc(l.Ops[:index], func(op trace.Op) bool { return op.Kind == trace.Free && op.Dst.Buffer == id })
}

// describe replaces what a log alone could say, which rests on the sanitizer's
// nearest allocation, with what the trace knows.
func (l locator) describe(fault *Fault, sample cause.Sample) {
	at, size := trace.Pointer{Buffer: fault.Buffer, Offset: fault.Offset}, l.Buffers[fault.Buffer].Size
	buffer := fmt.Sprintf("%v (%s bytes)", fault.Buffer, humanize.Comma(size))
	var where string
	switch {
	case fault.Side == Inside || !fault.OnDevice:
		fault.Notes = append(fault.Notes, fmt.Sprintf("In the trace that is %v, in a buffer of %s bytes.", at, humanize.Comma(size)))
		return
	case fault.Side == Freed:
		fault.Kind, fault.Title = cause.UseAfterFree, "use after free in kernel "+fault.Kernel
		where = fmt.Sprintf("at %v, which was freed before the launch", at)
	case fault.Side == Before:
		where = fmt.Sprintf("%s bytes before the start of %s", humanize.Comma(-fault.Offset), buffer)
	case fault.Offset < size:
		where = "across the end of " + buffer
	case fault.Offset == size:
		where = "just past the end of " + buffer
	default:
		where = fmt.Sprintf("%s bytes past the end of %s", humanize.Comma(fault.Offset-size), buffer)
	}
	if width := int64(fault.Size); width > 0 && fault.Offset%width == 0 && size%width == 0 {
		where += fmt.Sprintf(": element %s of %s", humanize.Comma(fault.Offset/width), humanize.Comma(size/width))
	}
	fault.Thread, fault.Block, fault.Address = &sample.Thread, &sample.Block, &sample.Address
	if nearest := fault.Allocation; nearest == nil || uint64(nearest.Base) != l.addresses[fault.Buffer] || fault.Side == Freed {
		fault.Notes = nil // they are about another buffer
	}
	fault.Allocation = nil
	fault.Explanation = fmt.Sprintf("Thread %v of block %v made a %d-byte %s %s.",
		trace.Dim(sample.Thread), trace.Dim(sample.Block), fault.Size, accessName(fault.Access), where)
}

func accessName(access parser.Access) string {
	if access == parser.Read || access == parser.Write {
		return string(access)
	}
	return "access"
}
