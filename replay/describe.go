package replay

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"trace-triage/parser"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// describe words a fault from its place in the trace. That is surer than
// the log, which knows only the sanitizer's nearest allocation.
func (l locator) describe(fault *Fault, sample cause.Sample, other otherReading) {
	at, size := trace.Pointer{Buffer: fault.Buffer, Offset: fault.Offset}, l.Buffers[fault.Buffer].Size
	switch {
	case fault.Buffer == 0:
	case fault.Side == Inside || !fault.OnDevice:
		fault.Notes = append(fault.Notes, fmt.Sprintf("In the trace that is %v, in a buffer of %s bytes.", at, humanize.Comma(size)))
	default:
		logged := fault.Allocation
		if logged == nil || uint64(logged.Base) != l.addresses[fault.Buffer] || fault.Side == Freed || other.Buffer != 0 {
			fault.Notes = nil // The log's inferences may be about another buffer.
		}
		if fault.Side == Freed {
			fault.Kind, fault.Title = cause.UseAfterFree, "use after free in kernel "+fault.Kernel
		}
		fault.Thread, fault.Block, fault.Address, fault.Allocation = &sample.Thread, &sample.Block, &sample.Address, nil
		fault.Explanation = fmt.Sprintf("Thread %v of block %v made a %d-byte %s %s.",
			trace.Dim(sample.Thread), trace.Dim(sample.Block), fault.Size, accessName(fault.Access), where(fault, size))
	}
	if op := l.Op(fault.Op); op != nil {
		fault.Explanation = strings.TrimSpace(fault.Explanation + " " + strings.Join(l.aboutTensor(fault, op), " "))
	}
	if other.Buffer != 0 {
		fault.Notes = append(fault.Notes, other.String())
	}
}

// where completes "Thread T made a 4-byte read ...", for a buffer of some size.
func where(fault *Fault, size int64) (text string) {
	buffer := fmt.Sprintf("%v (%s bytes)", fault.Buffer, humanize.Comma(size))
	switch {
	case fault.Side == Freed:
		text = fmt.Sprintf("at %v, which was freed before the launch", trace.Pointer{Buffer: fault.Buffer, Offset: fault.Offset})
	case fault.Side == Before:
		text = fmt.Sprintf("%s bytes before the start of %s", humanize.Comma(-fault.Offset), buffer)
	case fault.Offset < size:
		text = "across the end of " + buffer
	case fault.Offset == size:
		text = "just past the end of " + buffer
	default:
		text = fmt.Sprintf("%s bytes past the end of %s", humanize.Comma(fault.Offset-size), buffer)
	}
	if width := int64(fault.Size); width > 0 && fault.Offset%width == 0 && size%width == 0 {
		text += fmt.Sprintf(": element %s of %s", humanize.Comma(fault.Offset/width), humanize.Comma(size/width))
	}
	return text
}

func (r otherReading) String() string {
	switch {
	case !r.stored && r.Offset > 0:
		return fmt.Sprintf("The address also lies %s bytes past the end of the input %v, so it may be an overrun of that.",
			humanize.Comma(r.outside-1), r.Buffer)
	case !r.stored:
		return fmt.Sprintf("The address also lies %s bytes before %v, so it may be a negative index into that.",
			humanize.Comma(r.outside), r.Buffer)
	case r.outside == 0:
		return fmt.Sprintf("The address is also %v, which was freed before the launch: a use after free, if a kernel stored a pointer to that.",
			r.Pointer)
	default:
		return fmt.Sprintf("The address is also %v, just outside that buffer, which is the target if a kernel stored a pointer to it.", r.Pointer)
	}
}

func accessName(access parser.Access) string {
	if access == parser.Read || access == parser.Write {
		return string(access)
	}
	return "access"
}
