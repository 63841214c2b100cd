package kernels

import (
	"context"
	"slices"

	"trace-triage/minimize"
)

// reduceData zeroes uploads: whole ones, then elements. It never splits an
// element, since part of a number is a value that the program never had.
func (s *search) reduceData(ctx context.Context) error {
	if err := s.narrowProtected(ctx); err != nil {
		return err
	}
	base, uploads := s.best, slices.DeleteFunc(s.inputs(s.best), s.protected.Contains)
	all := minimize.All(len(uploads))
	if done, err := s.guess(ctx, base.withZeros(uploads)); err != nil || done {
		return err
	}
	err := s.reduce(ctx, Scope{Items: "uploads"}, all, func(keep minimize.Set) candidate {
		return base.withZeros(minimize.Pick(uploads, all.Minus(keep)))
	})
	if err != nil {
		return err
	}
	for _, i := range slices.DeleteFunc(s.inputs(s.best), s.protected.Contains) {
		if s.outOfPatience() {
			break
		}
		if err := s.reduceElements(ctx, i); err != nil {
			return err
		}
	}
	return nil
}

// reduceMovingData is reduceData ahead of its turn, unless some uploads must first be narrowed to the failing block.
func (s *search) reduceMovingData(ctx context.Context) error {
	if !s.valueMayMove || len(s.protected) > 0 {
		return nil
	}
	return s.reduceData(ctx)
}

// inputs lists the uploads of c that are not all zero.
func (s *subject) inputs(c candidate) []int {
	return slices.DeleteFunc(s.those(c, hasData), func(i int) bool {
		op := s.op(c, i)
		return !hasData(&op)
	})
}

func (s *search) reduceElements(ctx context.Context, i int) error {
	what := Scope{"data", s.Ops[i].ID}
	if slices.Contains(s.left.Abandoned, what) {
		return nil
	}
	op := s.op(s.best, i)
	content, err := s.Bytes(&op)
	if err != nil {
		return err
	}
	base, size := s.best, s.inputType(i).Size
	start := nonZero(content, size)
	keeping := func(elements minimize.Set) candidate { return base.withBytes(scaled(elements, size), i) }
	if len(start) == 0 {
		return s.accept(keeping(nil))
	}
	for _, guess := range s.likelyElements(len(content) / size) {
		if guess = intersection(guess, start); len(guess) == 0 || guess.Len() == start.Len() {
			continue
		}
		fails, err := s.guess(ctx, keeping(guess))
		if err != nil {
			return err
		}
		if fails {
			start = guess
			break
		}
	}
	return s.reduce(ctx, what, start, keeping)
}

// likelyElements guesses which of an input's n elements the faulting thread or its block reads.
func (s *search) likelyElements(n int) []minimize.Set {
	var guesses []minimize.Set
	if thread, known := s.faultingThread(); known {
		guesses = append(guesses, minimize.Of(thread))
	}
	for _, region := range s.faultRegions() {
		for _, under := range mappings {
			guesses = append(guesses, s.placesUnder(region, under, n))
		}
	}
	slices.SortStableFunc(guesses, func(a, b minimize.Set) int { return a.Len() - b.Len() })
	return guesses
}

// nonZero returns the elements that are not zero. Among very many it leaves
// short runs of zeros in, to bound the number of spans.
func nonZero(content []byte, size int) minimize.Set {
	const maxSpans = 4096
	var set minimize.Set
	gap := 0
	for at, b := range content {
		if b == 0 {
			continue
		}
		element := at / size
		if last := len(set) - 1; last >= 0 && element <= set[last].End+gap {
			set[last].End = element + 1
			continue
		}
		if set = append(set, minimize.Span{Start: element, End: element + 1}); len(set) > maxSpans {
			gap = 2*gap + 1
			set = bridged(set, gap)
		}
	}
	return set
}

// bridged joins, in place, the spans that are at most gap apart.
func bridged(set minimize.Set, gap int) minimize.Set {
	joined := set[:1]
	for _, span := range set[1:] {
		if last := &joined[len(joined)-1]; span.Start <= last.End+gap {
			last.End = span.End
		} else {
			joined = append(joined, span)
		}
	}
	return joined
}
