package oracle

import (
	"maps"
	"math"
	"slices"

	"trace-triage/internal/signature"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

var elements = map[string]signature.Scalar{
	"f16": signature.Float16, "bf16": signature.BFloat16, "f32": signature.Float32, "f64": signature.Float64,
}

// ElementNames lists the values of Options.Element.
var ElementNames = slices.Sorted(maps.Keys(elements))

// ElementOf returns the type that a read-back added by the NaN oracle has.
func ElementOf(readBack *trace.Op) signature.Scalar { return elements[readBack.Detail] }

func elementName(element signature.Scalar) string {
	return ElementNames[slices.IndexFunc(ElementNames, func(name string) bool { return elements[name] == element })]
}

// floatBuffers returns the buffers that are known to hold floating-point numbers.
func floatBuffers(t *trace.Trace, undeclared string) map[trace.BufferID]signature.Scalar {
	types := signature.Elements(t)
	for i := range t.Ops {
		if op := &t.Ops[i]; op.Kind == trace.ReadBack && ElementOf(op).Known() {
			types[op.Src.Buffer] = ElementOf(op)
		}
	}
	for id, buffer := range t.Buffers {
		if !types[id].Known() && buffer.Memory != trace.Virtual {
			types[id] = elements[undeclared]
		}
	}
	maps.DeleteFunc(types, func(_ trace.BufferID, element signature.Scalar) bool { return element.Class != signature.Float })
	return types
}

// A class is a way of not being finite.
type class int

const (
	nan class = iota
	infinity
)

func (c class) other() class { return 1 - c }

func (c class) String() string { return [...]string{nan: "NaN", infinity: "Inf"}[c] }

// IsInfinity reports whether a finding of the NaN oracle is about an infinity.
func IsInfinity(f *cause.Finding) bool { return f.Kind == cause.NaN && f.Error == infinity.String() }

func classOf(value float64) (c class, bad bool) {
	if math.IsInf(value, 0) {
		return infinity, true
	}
	return nan, math.IsNaN(value)
}

// A census counts the non-finite elements in a part of a buffer.
type census struct {
	taken bool
	of    [2]tally // by class
}

// A tally counts the elements of one class. They are indexed from the start of the buffer.
type tally struct {
	count, first, last int64
	// middle is one near the middle of them, which is where a spreading NaN began.
	middle int64
}

func censusOf(content []byte, element signature.Scalar, firstIndex int64) census {
	counted := census{taken: content != nil}
	each := func(visit func(*tally, int64)) {
		for at := 0; at+element.Size <= len(content); at += element.Size {
			// In every format, the top byte of such a number has these exponent bits set.
			if content[at+element.Size-1]&0x7c != 0x7c {
				continue
			}
			if c, bad := classOf(element.Float(content[at:])); bad {
				visit(&counted.of[c], firstIndex+int64(at/element.Size))
			}
		}
	}
	each(func(t *tally, index int64) {
		if t.count++; t.count == 1 {
			t.first = index
		}
		t.last = index
	})
	if counted.of != [2]tally{} {
		each(func(t *tally, index int64) {
			if 2*index <= t.first+t.last {
				t.middle = index
			}
		})
	}
	return counted
}

func (c census) exceeds(other census) bool {
	return c.of[nan].count > other.of[nan].count || c.of[infinity].count > other.of[infinity].count
}
