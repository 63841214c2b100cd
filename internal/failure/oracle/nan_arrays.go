package oracle

import (
	"cmp"
	"maps"
	"slices"

	"trace-triage/internal/gpu/dataflow"
	"trace-triage/internal/gpu/signature"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// ElementNames lists the values of Options.Element.
var ElementNames = slices.Sorted(slices.Values(signature.ShortNames(signature.Float)))

type array = dataflow.Array

// A look is at an array after an operation, or at the end where that is zero.
type look struct {
	array
	after trace.OpID
}

func (l look) probe() replay.Probe { return replay.Probe{After: l.after, At: l.At, Size: l.Size} }

// floatBuffers holds the types of the buffers that are all floating-point numbers.
type floatBuffers map[trace.BufferID]signature.Scalar

func floatBuffersOf(t *trace.Trace, undeclared string) floatBuffers {
	types, pools := signature.Elements(t), map[trace.BufferID]bool{}
	for i := range t.Ops {
		op := &t.Ops[i]
		if element := declaredElement(op); element.Known() {
			types[op.Src.Buffer] = element
		}
		for _, tensor := range op.Tensors() {
			pools[tensor.At.Buffer] = true
		}
	}
	for id, buffer := range t.Buffers {
		if pools[id] || !types[id].Known() {
			if delete(types, id); buffer.Memory != trace.Virtual {
				types[id] = signature.Named(undeclared)
			}
		}
	}
	maps.DeleteFunc(types, func(_ trace.BufferID, element signature.Scalar) bool { return element.Class != signature.Float })
	return types
}

// declaredElement is the type of a read-back that Present added. The first release wrote it as the Detail.
func declaredElement(op *trace.Op) signature.Scalar {
	if op.Kind != trace.ReadBack {
		return signature.Scalar{}
	}
	return signature.Named(cmp.Or(op.Element, op.Detail))
}

// arraysOf lists those of an operation's arrays that hold floating-point numbers.
func (f floatBuffers) arraysOf(t *trace.Trace, op *trace.Op, reach []trace.BufferID) (arrays []array) {
	for _, a := range dataflow.Arrays(t, op.Tensors(), reach) {
		if a.Tensor == nil {
			a.Element = f[a.At.Buffer]
		}
		if a.Element.Class == signature.Float {
			arrays = append(arrays, a)
		}
	}
	return arrays
}

// readBy returns what a read-back brings to the host, if that is floating-point numbers.
func (f floatBuffers) readBy(t *trace.Trace, op *trace.Op) (array, bool) {
	read := array{Range: dataflow.Range{At: op.Src, Size: op.Size}, Element: cmp.Or(declaredElement(op), f[op.Src.Buffer])}
	if op.Shape != nil {
		read.Size = t.Buffers[op.Src.Buffer].Size - op.Src.Offset
	}
	if tensor, _, known := op.TensorAt(op.Src); known {
		if read.Element = signature.OfTensor(tensor); op.Shape != nil {
			read.Range, read.Tensor = dataflow.RangeOf(tensor), &tensor
		}
	}
	// Where kernels may point to pinned memory, it is a buffer. A copy to that has the tensor, and the read-back from it none.
	toHost := op.Kind == trace.ReadBack || op.Kind == trace.Copy && t.Buffers[op.Dst.Buffer].Memory == trace.Pinned
	return read, toHost && read.Element.Class == signature.Float
}
