package recording

import (
	"cmp"
	"errors"
	"slices"

	"trace-triage/replay/trace"
)

// scalarTypes is indexed by PyTorch's ScalarType, which only ever grows at its end.
var scalarTypes = map[int64]struct {
	name string
	size int64
}{
	0: {"uint8", 1}, 1: {"int8", 1}, 2: {"int16", 2}, 3: {"int32", 4}, 4: {"int64", 8},
	5: {"float16", 2}, 6: {"float32", 4}, 7: {"float64", 8}, 8: {"complex32", 4}, 9: {"complex64", 8}, 10: {"complex128", 16},
	11: {"bool", 1}, 15: {"bfloat16", 2},
	23: {"float8_e5m2", 1}, 24: {"float8_e4m3fn", 1}, 25: {"float8_e5m2fnuz", 1}, 26: {"float8_e4m3fnuz", 1},
	27: {"uint16", 2}, 28: {"uint32", 4}, 29: {"uint64", 8},
}

// A tensor is at the program's own addresses: the offset of its At is one, and there is no buffer.
type tensor struct {
	trace.Tensor
	storage, end int64
	madeAt       origin
}

// decodeTensors reads the numbers of cuda/record/pytorch.h. Empty tensors, and those of unknown types, are left zero.
func decodeTensors(numbers []wrapping) ([]tensor, error) {
	const fixed = 4
	var tensors []tensor
	for rest := signed(numbers); len(rest) > 0; {
		if len(rest) < fixed || rest[3] < 0 || rest[3] > int64(len(rest)-fixed)/2 {
			return nil, errors.New("a list of tensors is damaged")
		}
		storage, offset, scalar, axes := rest[0], rest[1], scalarTypes[rest[2]], rest[3]
		t := trace.Tensor{Type: scalar.name}
		shape, strides := rest[fixed:fixed+axes], rest[fixed+axes:fixed+2*axes]
		if rest = rest[fixed+2*axes:]; axes > 0 {
			t.Shape = shape
		}
		if t = packed(t, scalar.size, strides); t.Validate() == nil {
			t.At.Offset = storage + offset*scalar.size
			tensors = append(tensors, tensor{Tensor: t, storage: storage, end: t.At.Offset + t.Extent()})
		} else {
			tensors = append(tensors, tensor{})
		}
	}
	return tensors, nil
}

// packed completes a tensor. It has its strides only if they are not those of row-major order.
func packed(t trace.Tensor, elementSize int64, strides []int64) trace.Tensor {
	t.ElementSize, t.Strides = elementSize, nil
	for axis, stride := range strides {
		if t.Shape[axis] > 1 && stride != t.Stride(axis) {
			t.Strides = strides
		}
	}
	return t
}

// elementSize is zero for an unknown type.
func elementSize(name string) int64 {
	for _, scalar := range scalarTypes {
		if scalar.name == name {
			return scalar.size
		}
	}
	return 0
}

func signed(numbers []wrapping) []int64 {
	all := make([]int64, len(numbers))
	for i, number := range numbers {
		all[i] = int64(number)
	}
	return all
}

func (t tensor) isZero() bool { return t.storage == 0 }

func (t *tensor) spans(address int64) bool { return t.At.Offset <= address && address < t.end }

// isReadAs reports whether another tensor is an input with the same bytes and type.
func (t *tensor) isReadAs(other tensor) bool {
	return other.Input && other.At == t.At && other.end == t.end && other.Type == t.Type
}

// A madeTensor is an operator's output that has new memory.
type madeTensor struct {
	tensor
	call uint64
}

// madeTensors holds the latest tensor that was made at each address, in rising order.
// Nothing tells when a pool takes one back, so it stays until another takes its place.
type madeTensors []*madeTensor

// overlapping returns the indexes of the first that has a part in a range of addresses, and of the one after the last.
func (m madeTensors) overlapping(start, end int64) (from, to int) {
	from, _ = slices.BinarySearchFunc(m, start+1, func(t *madeTensor, address int64) int { return cmp.Compare(t.end, address) })
	for to = from; to < len(m) && m[to].At.Offset < end; {
		to++
	}
	return from, to
}

func (m madeTensors) at(address int64) *madeTensor {
	if from, to := m.overlapping(address, address+1); from < to {
		return m[from]
	}
	return nil
}

// replace puts tensors, or none, in the place of those in a range of addresses.
func (m *madeTensors) replace(start, end int64, with ...*madeTensor) {
	from, to := m.overlapping(start, end)
	*m = slices.Replace(*m, from, to, with...)
}
