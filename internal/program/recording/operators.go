package recording

import (
	"slices"
	"strings"

	"trace-triage/internal/host/toolkit"
	"trace-triage/internal/program/inductor"
	"trace-triage/replay/trace"
)

// operators is the state for giving work its Python stack, its operator and its tensors. See cuda/record/origin.cc.
type operators struct {
	frames  map[wrapping]trace.Frame
	places  map[uint64]trace.Forward
	calls   map[uint64]*operatorCall
	made    madeTensors
	work    []issuedWork
	sites   map[siteKey]trace.SiteID
	schemas map[uint64]*schema
	// generated has the launches of torch.compile's files, by path and line.
	generated map[string]map[int]inductor.Launch
}

// An origin is the place that issued some work, and for the backward pass the one that it differentiates.
type origin struct{ place, forward uint64 }

type siteKey struct {
	native trace.SiteID
	origin
}

// An operatorCall is one that issued work, by itself or through the operators that it called.
type operatorCall struct {
	// chain runs from the call that the user made to this one.
	chain   []*operatorCall
	id      uint64
	tensors []tensor
	// described is nil where the recorder found no schema, as for a custom function.
	described *trace.OperatorCall
}

// An issuedWork waits for the outputs of its operator, which are known only when that has returned.
type issuedWork struct {
	op *trace.Op
	origin
	call *operatorCall
	// made holds the tensors that were last made where the work points, as far as they may still be there.
	made []*madeTensor
}

// applyToOperators reports whether the fact is about the program's framework.
func (in *interpreter) applyToOperators(f *fact) (bool, error) {
	o := &in.operators
	switch f.Kind {
	case "unknown-framework":
		in.trace.Header.Unseen = append(in.trace.Header.Unseen, f.Detail)
	case "python-frame":
		o.frames[wrapping(f.ID)] = decodeFrame(f.Numbers)
	case "place":
		place := trace.Forward{Operator: f.Name}
		for _, id := range f.Numbers {
			place.Python = append(place.Python, o.frames[id])
		}
		o.places[f.ID] = place
	case "interpreter":
		in.trace.Header.Python = decodeText(f.Numbers)
	case "schema":
		return true, in.declareSchema(f)
	case "operator":
		return true, in.called(f)
	case "returned":
		return true, in.returned(f)
	default:
		return false, nil
	}
	return true, nil
}

// decodeFrame reads the characters of cuda/record/python.h.
func decodeFrame(numbers []wrapping) (frame trace.Frame) {
	if len(numbers) > 0 {
		frame.Line = int(numbers[0])
		frame.File, frame.Function, _ = strings.Cut(decodeText(numbers[1:]), "\x00")
	}
	return frame
}

func decodeText(characters []wrapping) string {
	var text strings.Builder
	for _, character := range characters {
		text.WriteRune(rune(character))
	}
	return text.String()
}

func (in *interpreter) called(f *fact) error {
	o := &in.operators
	inputs, arguments, err := in.decodeValues(f)
	call := &operatorCall{id: f.ID, tensors: inputs, described: o.schemas[f.Schema].bind(arguments)}
	if outer := o.calls[f.Operator]; outer != nil {
		call.chain = slices.Clone(outer.chain)
	}
	call.chain, o.calls[f.ID] = append(call.chain, call), call
	for i := range call.tensors {
		input := &call.tensors[i]
		input.Input = true
		if made := o.made.at(input.storage); made != nil && made.storage == input.storage && made.end >= input.end {
			input.madeAt = made.madeAt
		}
	}
	return err
}

func (in *interpreter) returned(f *fact) error {
	o := &in.operators
	made, err := decodeTensors(f.Made)
	if err != nil {
		return err
	}
	for _, t := range slices.DeleteFunc(slices.Clone(made), tensor.isZero) {
		t.madeAt = origin{f.Place, f.Forward}
		o.made.replace(t.At.Offset, t.end, &madeTensor{t, f.ID})
	}
	call := o.calls[f.ID]
	outputs, results, err := in.decodeValues(f)
	if call == nil {
		return err
	}
	if call.described != nil {
		call.described.Results = results
	}
	for _, output := range outputs {
		same := func(t tensor) bool { return t.At == output.At && t.end == output.end }
		if i := slices.IndexFunc(call.tensors, same); i >= 0 {
			call.tensors[i].Output = true
			continue
		}
		if output.Output = true; slices.ContainsFunc(made, same) {
			output.madeAt = origin{f.Place, f.Forward}
		}
		call.tensors = append(call.tensors, output)
	}
	return err
}

// noteOrigin keeps what is known, as it is issued, of where some work came from.
func (in *interpreter) noteOrigin(f *fact, op *trace.Op) {
	o := &in.operators
	if f.Place == 0 && f.Forward == 0 {
		return
	}
	work := issuedWork{op: op, origin: origin{f.Place, f.Forward}, call: o.calls[f.Operator]}
	caller, compiled := generatedCaller(o.places[f.Place].Python)
	if compiled && op.Launch != nil && work.call == nil {
		work.call = &operatorCall{tensors: in.compiledTensors(caller, op.Launch)}
		work.call.chain = []*operatorCall{work.call}
	}
	for _, pointer := range op.Pointers() {
		buffer := in.trace.Buffers[pointer.Buffer]
		switch made := o.made.at(in.addressOf(pointer)); {
		case made == nil || in.graphs.flattening: // A node's tensors are those of its capture.
		case made.storage == int64(buffer.Address) && made.end == made.storage+buffer.Size:
			work.made = append(work.made, made) // No pool is involved, and a free would have shown.
		case compiled: // Such code takes memory from the pool with no operator, so this may be another tensor by now.
			if !slices.ContainsFunc(work.tensorsAt(made.At.Offset), made.isReadAs) {
				o.made.replace(made.At.Offset, made.end)
			}
		case work.call == nil || made.call >= work.call.chain[0].id:
			work.made = append(work.made, made)
		case work.tensorsAt(in.addressOf(pointer)) == nil: // It is no input, so the operator got this memory anew.
			o.made.replace(made.At.Offset, made.end)
		}
	}
	o.work = append(o.work, work)
}

func (in *interpreter) addressOf(p trace.Pointer) int64 {
	return int64(in.trace.Buffers[p.Buffer].Address) + p.Offset
}

// tensorsAt returns those that the work may mean by an address, as the outermost call that has any saw them.
func (w issuedWork) tensorsAt(address int64) (found []tensor) {
	if w.call != nil {
		for _, call := range w.call.chain {
			for _, t := range call.tensors {
				if t.At.Offset == address {
					found = append(found, t)
				}
			}
			if found != nil {
				return found
			}
			if i := slices.IndexFunc(call.tensors, func(t tensor) bool { return t.spans(address) }); i >= 0 {
				return call.tensors[i : i+1]
			}
		}
	}
	if i := slices.IndexFunc(w.made, func(t *madeTensor) bool { return t.spans(address) }); i >= 0 {
		return []tensor{w.made[i].tensor}
	}
	return nil
}

// describedCalls returns the outermost call that has a schema, and the innermost if that has one and is another.
func (w issuedWork) describedCalls() []*trace.OperatorCall {
	if w.call == nil || w.call.described == nil || w.op.Launch == nil && w.op.Kind != trace.Copy {
		return nil
	}
	outermost := slices.IndexFunc(w.call.chain, func(call *operatorCall) bool { return call.described != nil })
	return slices.Compact([]*trace.OperatorCall{w.call.chain[outermost].described, w.call.described})
}

// assignOrigins completes the sites, the calls and the tensors of all work, once the native sites have their names.
func (in *interpreter) assignOrigins() {
	o, sites, firstFree := &in.operators, in.trace.Sites, trace.SiteID(1)
	for id := range in.frames {
		firstFree = max(firstFree, id+1)
	}
	usesPyTorch := slices.ContainsFunc(in.pools, func(pool toolkit.Pool) bool { return pool.Name == toolkit.PyTorch })
	if header := &in.trace.Header; usesPyTorch && len(o.frames) > 0 && len(o.calls) == 0 && len(o.made) == 0 && header.Unseen == nil {
		header.Unseen = []string{"no operator of PyTorch was seen, as happens when it is imported after CUDA has started"}
	}
	siteOf := func(key siteKey) trace.SiteID {
		if key.origin != (origin{}) && o.sites[key] == 0 {
			site := trace.Site{ID: firstFree + trace.SiteID(len(o.sites)), Frames: sites[key.native].Frames}
			site.Python, site.Operator = o.places[key.place].Python, o.places[key.place].Operator
			if forward, known := o.places[key.forward]; known {
				site.Forward = &forward
			}
			o.sites[key], sites[site.ID] = site.ID, site
		}
		return o.sites[key]
	}
	in.namePoolSites(siteOf)
	callCount := 0
	for _, work := range o.work {
		op, told := work.op, work.op.Annotate()
		told.Operators = work.describedCalls()
		for _, call := range told.Operators {
			if call.ID == 0 {
				callCount++
				call.ID = callCount
			}
		}
		op.Site = siteOf(siteKey{op.Site, work.origin})
		for _, pointer := range op.Pointers() {
			for _, t := range work.tensorsAt(in.addressOf(pointer)) {
				buffer := in.trace.Buffers[pointer.Buffer]
				t.At = trace.Pointer{Buffer: buffer.ID, Offset: t.At.Offset - int64(buffer.Address)}
				listed := slices.ContainsFunc(told.Tensors, func(other trace.Tensor) bool {
					return other.At == t.At && other.Type == t.Type && slices.Equal(other.Shape, t.Shape)
				})
				if !listed && t.At.Offset >= 0 && t.At.Offset+t.Extent() <= buffer.Size {
					t.Made = siteOf(siteKey{origin: t.madeAt})
					told.Tensors = append(told.Tensors, t.Tensor)
				}
			}
		}
	}
}
