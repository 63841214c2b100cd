package kernels

import (
	"bytes"
	"context"
	"slices"

	"trace-triage/minimize"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// restoreCulprit puts back a launch that wrote the bad value in the original,
// where the value that it replaced happens to fail too: an index that is clamped
// to one past the end, say. An overrun's size tells those apart, but an assert
// or a NaN has none.
func (s *search) restoreCulprit(ctx context.Context) error {
	elements, err := s.inputElements()
	if err != nil || s.faulting == none || s.zerosFail || s.traits.AnyProducer {
		return err
	}
	for _, element := range elements {
		suspects := s.droppedBeforeUse(element)
		if len(suspects) == 0 {
			continue
		}
		writers, err := s.writersOf(ctx, s.slice(s.upTo(suspects[len(suspects)-1]+1), minimize.Of(suspects...)), element, suspects)
		if err != nil {
			return err
		}
		// The rounds of a loop all change the value, and none is more to blame than the input.
		once := slices.DeleteFunc(s.group(writers, s.byKernel), func(launches []int) bool { return len(launches) > 1 })
		if len(once) > 0 {
			return s.restore(ctx, once[len(once)-1][0], element)
		}
	}
	return nil
}

// droppedBeforeUse lists the dropped launches that could change an input element before a remaining one reads it.
func (s *search) droppedBeforeUse(element inputElement) []int {
	var dropped []int
	for i := element.upload; i < s.faulting; i++ {
		if !isLaunch(&s.Ops[i]) || !slices.Contains(s.reach[i], s.Ops[element.upload].Dst.Buffer) {
			continue
		}
		if s.best.ops.Contains(i) {
			break
		}
		dropped = append(dropped, i)
	}
	return dropped
}

// writersOf returns those of some launches of c that change an element.
func (s *search) writersOf(ctx context.Context, c candidate, element inputElement, launches []int) ([]int, error) {
	upload, size := &s.Ops[element.upload], int64(len(element.content))
	at := trace.Pointer{Buffer: upload.Dst.Buffer, Offset: upload.Dst.Offset + int64(element.index)*size}
	var probes []replay.Probe
	for _, i := range launches {
		probes = append(probes, replay.Probe{After: s.Ops[i].ID, At: at, Size: size})
	}
	contents, err := s.oracle.Read(ctx, s.build(c), probes)
	var writers []int
	before := element.content
	for n, after := range contents {
		if after != nil && !bytes.Equal(before, after) {
			writers, before = append(writers, launches[n]), after
		}
	}
	return writers, err
}

// restore adds a launch to the best candidate, with only the block that writes the element if a guess finds that.
func (s *search) restore(ctx context.Context, launch int, element inputElement) error {
	whole := s.best.withOps(union(s.best.ops, minimize.Of(launch))).withShape(shapeOf(s.Ops[launch].Launch), launch)
	restored := s.producerUnder(whole, []int{launch}, s.faultRegions()[0], oneToOne)
	writers, err := s.writersOf(ctx, restored.without([]int{s.faulting}), element, []int{launch})
	if err != nil {
		return err
	}
	if len(writers) == 0 {
		restored = whole
	}
	fails, err := s.guess(ctx, restored)
	if fails {
		s.culprits = append(s.culprits, launch)
	}
	return err
}
