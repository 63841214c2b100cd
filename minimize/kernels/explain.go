package kernels

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"trace-triage/internal/gpu/dataflow"
	"trace-triage/internal/gpu/edit"
	"trace-triage/internal/gpu/signature"
	"trace-triage/parser"
	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// Limits on the work of explaining a result.
const (
	maxLinks      = 4 // launches followed back from the fault
	maxProbedSize = 64 << 20
	maxInputs     = 8 // elements listed
)

// A write is what one launch changed in one tensor, or else in one buffer.
type write struct {
	launch  int
	start   trace.Pointer
	element elementType
	changed []int // elements
	content []byte
}

func (s *search) chain(ctx context.Context) ([]Link, error) {
	if s.faulting == none || s.traits.InHistory {
		return nil, nil // no written value is to blame
	}
	writes, err := s.writes(ctx)
	if err != nil {
		return nil, err
	}
	var links []Link
	for _, w := range writes {
		kernel := parser.BareName(s.Kernels[s.Ops[w.launch].Launch.Kernel].Name)
		link := Link{Op: s.Ops[w.launch].ID, Kernel: kernel, Buffer: s.pointerName(w.start), Elements: len(w.changed)}
		if tensor, _, known := s.Ops[w.launch].TensorAt(w.start); known {
			link.Tensor = tensor.String()
		}
		bad, err := s.onlyBadElement(ctx, w)
		if err != nil {
			return links, err
		}
		if bad != none {
			link.Bad = new(s.value(w.launch, w.start, bad, w.element, w.content[bad*w.element.Size:]))
		}
		links = append(links, link)
	}
	return links, nil
}

// writes compares each array that a producer reaches before and after it.
func (s *search) writes(ctx context.Context) ([]write, error) {
	producers := slices.DeleteFunc(s.those(s.best, isLaunch), func(i int) bool { return s.pinned.Contains(i) || s.setsUpTiles(i) })
	producers = producers[max(0, len(producers)-maxLinks):]
	t := s.build(s.best.without([]int{s.faulting}))
	var writes []write
	var reads []replay.Probe
	for _, i := range producers {
		place := edit.IndexOf(t, s.Ops[i].ID)
		if place < 1 {
			continue
		}
		typed := slices.DeleteFunc(slices.Clone(s.Ops[i].Tensors()), func(t trace.Tensor) bool { return !signature.OfTensor(t).Known() })
		for _, a := range dataflow.Arrays(s.Trace, typed, s.reach[i]) {
			again := slices.ContainsFunc(writes, func(w write) bool { return w.launch == i && w.start == a.At })
			if again || a.Size > maxProbedSize || a.Tensor == nil && !edit.IsLive(t, a.At.Buffer, place) {
				continue
			}
			element := elementType{Scalar: a.Element}
			if a.Tensor == nil {
				element = s.bufferType(a.At.Buffer)
			}
			for _, op := range t.Ops[place-1 : place+1] {
				reads = append(reads, replay.Probe{After: op.ID, At: a.At, Size: a.Size})
			}
			writes = append(writes, write{launch: i, start: a.At, element: element})
		}
	}
	if len(reads) == 0 {
		return nil, nil
	}
	contents, err := s.oracle.Read(ctx, t, reads)
	if err != nil {
		return nil, err
	}
	for n := range writes {
		w := &writes[n]
		w.content, w.changed = contents[2*n+1], changedElements(contents[2*n], contents[2*n+1], w.element.Size)
	}
	return slices.DeleteFunc(writes, func(w write) bool { return len(w.changed) == 0 }), nil
}

func changedElements(before, after []byte, size int) []int {
	var changed []int
	for at := 0; at+size <= min(len(before), len(after)); at += size {
		if !bytes.Equal(before[at:at+size], after[at:at+size]) {
			changed = append(changed, at/size)
		}
	}
	return changed
}

// onlyBadElement is badElement, unless the fault needs others too. Where a count
// overflows, zeroing any one element cures it, and none of them is to blame.
func (s *search) onlyBadElement(ctx context.Context, w write) (int, error) {
	bad, err := s.badElement(ctx, w)
	if bad == none || err != nil {
		return none, err
	}
	at := slices.Index(w.changed, bad)
	for _, others := range [][]int{w.changed[:at], w.changed[at+1:]} {
		if len(others) == 0 {
			continue
		}
		if cured, err := s.cures(ctx, w, others[0], others[len(others)-1]); cured || err != nil {
			return none, err
		}
	}
	return bad, nil
}

// badElement finds one changed element whose zeroing cures the fault, or none.
func (s *search) badElement(ctx context.Context, w write) (int, error) {
	if s.reducer.Flaky() || s.zerosFail {
		return none, nil // One clean run of a flaky failure proves nothing, and zeros cannot cure what zeros cause.
	}
	suspects := w.changed
	if thread, known := s.faultingThread(); known && slices.Contains(suspects, thread) {
		if cured, err := s.cures(ctx, w, thread, thread); err != nil || cured {
			return thread, err
		}
	}
	for {
		half := suspects[:(len(suspects)+1)/2]
		cured, err := s.cures(ctx, w, half[0], half[len(half)-1])
		switch {
		case err != nil || !cured && len(suspects) == 1:
			return none, err
		case cured && len(half) == 1:
			return half[0], nil
		case cured:
			suspects = half
		default:
			suspects = suspects[len(half):]
		}
	}
}

// cures reports whether the result runs clean with some elements zeroed right after they are written.
func (s *search) cures(ctx context.Context, w write, first, last int) (bool, error) {
	t, writer := s.build(s.best), s.Ops[w.launch]
	zeroing := trace.Op{
		Kind: trace.Memset, Stream: writer.Stream, Fill: []byte{0},
		Dst:  trace.Pointer{Buffer: w.start.Buffer, Offset: w.start.Offset + int64(first*w.element.Size)},
		Size: int64((last - first + 1) * w.element.Size),
	}
	place := edit.IndexOf(t, writer.ID)
	seen, err := s.oracle.Observe(ctx, edit.Insert(t, place+1, zeroing))
	return len(seen.Faults) == 0 && seen.Unresolved == "", err
}

// An inputElement is one element of an upload.
type inputElement struct {
	upload, index int
	content       []byte
}

// inputElements lists the non-zero input elements of the best candidate, unless they are many.
func (s *search) inputElements() ([]inputElement, error) {
	var elements []inputElement
	for _, i := range s.inputs(s.best) {
		op, size := s.op(s.best, i), s.inputType(i).Size
		content, err := s.Bytes(&op)
		if err != nil {
			return nil, err
		}
		kept := nonZero(content, size)
		if len(elements)+kept.Len() > maxInputs || op.Shape != nil {
			return nil, nil
		}
		for index := range kept.Indices() {
			elements = append(elements, inputElement{i, index, content[index*size:][:size]})
		}
	}
	return elements, nil
}

// value names an element of the array at start. It counts from the nearest
// pointer that a remaining launch takes, since the array may be a whole pool.
func (s *search) value(writer int, start trace.Pointer, index int, element elementType, content []byte) Value {
	at := start.Offset + int64(index*element.Size)
	base, found := start, false
	for _, i := range s.those(s.best, isLaunch) {
		for _, pointer := range s.Ops[i].Pointers() {
			aligned := (at-pointer.Offset)%int64(element.Size) == 0
			if pointer.Buffer == start.Buffer && pointer.Offset <= at && aligned && (!found || pointer.Offset > base.Offset) {
				base, found = pointer, true
			}
		}
	}
	value := Value{Buffer: s.pointerName(base), Index: (at - base.Offset) / int64(element.Size), Value: element.Format(content),
		Op: s.Ops[writer].ID, place: trace.Pointer{Buffer: start.Buffer, Offset: at}}
	if tensor, index, known := s.Ops[writer].TensorAt(value.place); known && tensor.ElementSize == int64(element.Size) {
		value.Tensor, value.At, value.start = tensor.String(), index, tensor.At
	}
	if op := &s.Ops[writer]; op.Delivery != nil {
		value.Collective, value.Sender = op.Delivery.Collective, op.Delivery.Sender(at-op.Dst.Offset, op.Size)
	}
	return value
}

// received returns the one bad value that the faulting launch was given, as an element of its own tensor, or nil.
func (s *search) received(links []Link) (*Value, error) {
	var bad *Value
	for _, link := range links {
		bad = cmp.Or(link.Bad, bad)
	}
	if s.faulting != none && len(s.those(s.best, isLaunch)) == 1 && !s.zerosFail && !s.traits.AnyValues && !s.traits.Computed {
		facts, err := s.facts()
		if err != nil || len(facts.Inputs) != 1 {
			return nil, err
		}
		bad = &facts.Inputs[0]
	}
	if bad == nil || bad.Tensor == "" {
		return nil, nil
	}
	got, op := *bad, &s.Ops[s.faulting]
	if tensor, index, known := op.TensorAt(bad.place); known && !dataflow.IsFresh(tensor) {
		got.Tensor, got.At = tensor.String(), index
	} else if known || !slices.Contains(op.Pointers(), bad.start) { // Compiled code has pointers, but no tensors.
		return nil, nil
	}
	got.Moved = s.valueHasMoved()
	return &got, nil
}

// valueHasMoved reports whether the bad value is now at a thread that did not fail in the program.
func (s *search) valueHasMoved() bool {
	if s.Header.Rearranged {
		return true
	}
	kept := s.kept()
	return s.valueMayMove && len(kept.Samples) > 0 && !slices.ContainsFunc(s.target.Samples, func(sample cause.Sample) bool {
		return sample.Block == kept.Samples[0].Block && sample.Thread == kept.Samples[0].Thread
	})
}

// pointerName names a pointer in a form that an index can follow.
func (s *subject) pointerName(p trace.Pointer) string {
	switch symbol := s.Buffers[p.Buffer].Symbol; {
	case p.Offset != 0:
		return "(" + p.String() + ")"
	case symbol != "":
		return parser.BareName(symbol)
	default:
		return p.String()
	}
}
