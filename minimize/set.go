package minimize

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// A Span is the indices from Start up to, but not including, End.
type Span struct {
	Start int `json:"start"`
	End   int `json:"end"`
}

// A Set is a set of indices, as spans that ascend, are not empty and do not
// touch. Its cost depends on the number of spans, not of indices. No function
// here changes a Set that it is given.
type Set []Span

// All returns the indices from 0 to n-1.
func All(n int) Set { return NewSet(Span{0, n}) }

// NewSet returns the union of spans, which may be in any order and overlap.
func NewSet(spans ...Span) Set {
	spans = slices.Clone(spans)
	slices.SortFunc(spans, func(a, b Span) int { return a.Start - b.Start })
	var set Set
	for _, span := range spans {
		set = set.extend(span)
	}
	return set
}

// Of returns the set of the given indices.
func Of(indices ...int) Set {
	spans := make([]Span, len(indices))
	for i, index := range indices {
		spans[i] = Span{index, index + 1}
	}
	return NewSet(spans...)
}

// Pick returns the items whose indices are in the set, in order.
func Pick[T any](items []T, set Set) []T {
	picked := make([]T, 0, set.Len())
	for _, span := range set {
		picked = append(picked, items[span.Start:span.End]...)
	}
	return picked
}

// Len returns the number of indices.
func (s Set) Len() int {
	n := 0
	for _, span := range s {
		n += span.End - span.Start
	}
	return n
}

// Contains reports whether index is in the set.
func (s Set) Contains(index int) bool {
	i, _ := slices.BinarySearchFunc(s, index+1, func(span Span, end int) int { return span.End - end })
	return i < len(s) && s[i].Start <= index
}

// Indices yields the indices in ascending order.
func (s Set) Indices() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, span := range s {
			for index := span.Start; index < span.End; index++ {
				if !yield(index) {
					return
				}
			}
		}
	}
}

// Minus returns the indices of s that are not in other.
func (s Set) Minus(other Set) Set {
	rest := make(Set, 0, len(s)+1)
	for _, span := range s {
		for len(other) > 0 && other[0].Start < span.End {
			rest = rest.extend(Span{span.Start, other[0].Start})
			span.Start = max(span.Start, other[0].End)
			if other[0].End > span.End {
				break
			}
			other = other[1:]
		}
		rest = rest.extend(span)
	}
	return rest
}

// String lists the indices, as in "3,7-9".
func (s Set) String() string {
	parts := make([]string, len(s))
	for i, span := range s {
		parts[i] = fmt.Sprint(span.Start)
		if span.End-span.Start > 1 {
			parts[i] += fmt.Sprint("-", span.End-1)
		}
	}
	return strings.Join(parts, ",")
}

// slice returns the members whose ranks are from first up to, but not including, end.
func (s Set) slice(first, end int) Set {
	var part Set
	for _, span := range s {
		if end <= 0 {
			break
		}
		n := span.End - span.Start
		part = part.extend(Span{span.Start + max(first, 0), span.Start + min(end, n)})
		first, end = first-n, end-n
	}
	return part
}

// extend appends a span that starts no earlier than the last one does.
func (s Set) extend(span Span) Set {
	last := len(s) - 1
	switch {
	case span.End <= span.Start:
	case last >= 0 && span.Start <= s[last].End:
		s[last].End = max(s[last].End, span.End)
	default:
		s = append(s, span)
	}
	return s
}
