package kernels

import (
	"context"
	"slices"

	"trace-triage/minimize"
	"trace-triage/replay/trace"
)

// zeroHazards is what a search has learnt about faults that zeros cause.
type zeroHazards struct {
	// zerosFail says that zeroed inputs make the faulting launch fail by themselves.
	// It then runs a control, a block that does not fail in the original.
	zerosFail bool
	control   minimize.Set
	// protected holds the operations without which zeros spread the fault to more threads. No pass drops them.
	protected         minimize.Set
	protectedNarrowed bool
}

// tryZeros runs the faulting launch alone on zeroed inputs, and reports whether that is
// now the best candidate.
//
// If it fails there, either the fault does not depend on data, or zeros cause
// it by themselves, as in a division. A control block tells which: in the second
// case it fails on zeros too, and not on the original's data.
func (s *search) tryZeros(ctx context.Context, alone candidate) (bool, error) {
	suspect := s.suspectShapes()[0]
	zeroed := s.reshaped(alone.withZeros(s.those(alone, hasData)), suspect, s.faulting)
	if s.traits.AnyValues {
		return s.guess(ctx, zeroed)
	}
	seen, err := s.observe(ctx, zeroed)
	if _, found := s.judge.targetIn(seen); err != nil || !found {
		return false, err
	}
	verdict, err := s.judge.verdict(ctx, zeroed, seen)
	if err != nil {
		return false, err
	}
	if s.control, err = s.findControl(ctx, zeroed, suspect); err != nil {
		return false, err
	}
	if s.zerosFail = verdict != minimize.Fails || s.control != nil; s.zerosFail {
		return false, nil
	}
	s.latest, s.latestOf = seen, zeroed.key()
	return true, s.accept(zeroed)
}

// findControl returns a block that fails on zeros and not in the original, if it finds one.
func (s *search) findControl(ctx context.Context, zeroed candidate, suspect shape) (minimize.Set, error) {
	whole := s.shape(s.best, s.faulting)
	unreported := whole.blocks.Minus(suspect.blocks)
	for _, sample := range s.target.Samples {
		unreported = unreported.Minus(minimize.Of(int(whole.grid.Index(trace.Dim(sample.Block)))))
	}
	if len(unreported) == 0 || !s.canIsolate(s.faulting) {
		return nil, nil
	}
	// Blocks at an edge of the grid often take another path.
	widest := slices.MaxFunc(unreported, func(a, b minimize.Span) int { return a.End - a.Start - (b.End - b.Start) })
	control := s.around(s.faulting, minimize.Of((widest.Start+widest.End)/2))
	if fails, err := s.showsTarget(ctx, zeroed.withShape(control, s.faulting)); err != nil || !fails {
		return nil, err
	}
	if fails, err := s.showsTarget(ctx, s.best.withShape(control, s.faulting)); err != nil || fails {
		return nil, err
	}
	return control.blocks, nil
}

func (s *search) showsTarget(ctx context.Context, c candidate) (bool, error) {
	seen, err := s.observe(ctx, c)
	_, found := s.judge.targetIn(seen)
	return found, err
}

// dropControl ends a search in which zeros cause the fault by themselves. Delta debugging would zero the
// failing block's own inputs, so it only guesses which part of each producer and input a block reads.
// A guess with which the control block still passes is right, and is then applied to the failing block alone.
func (s *search) dropControl(ctx context.Context) error {
	s.OnPass("blocks")
	both := s.shape(s.best, s.faulting)
	if both.blocks.Len() > s.suspectShapes()[0].blocks.Len() {
		return s.reduceBlocksOf(ctx, []int{s.faulting}) // the suspect was not enough
	}
	failing := shape{both.grid, both.blocks.Minus(s.control)}
	final := s.reshaped(s.best, failing, s.faulting)
	for _, narrow := range []func(candidate, shape, mapping) candidate{s.producersUnder, s.inputsUnder} {
		for _, under := range mappings {
			holds, err := s.guess(ctx, narrow(s.best, both, under))
			if err != nil {
				return err
			}
			if holds {
				final = narrow(final, failing, under)
				break
			}
		}
	}
	_, err := s.guess(ctx, final, s.reshaped(s.best, failing, s.faulting))
	return err
}

// findProtected marks the operations whose loss, as just tried, made more threads
// fail. They must stay even when the other threads' inputs are gone and no longer
// show it: in sqrt(a - b), a zero for a makes a NaN of any b.
func (s *search) findProtected() {
	const maxTried = 64
	ops := s.free(func(*trace.Op) bool { return true })
	if s.traits.AnyValues || s.traits.AnyProducer || len(ops) > maxTried {
		return
	}
	// For an overrun a launch needs no protection: if zeros in its place cause one, the judge sees that by its size.
	overrun := extentOf(s.target).farthest > 0
	for _, i := range ops {
		if s.judge.spread[s.best.without([]int{i}).key()] && (!overrun || !isLaunch(&s.Ops[i])) {
			s.protected = union(s.protected, minimize.Of(i))
		}
	}
}

// narrowProtected zeroes the parts of the protected uploads that the failing block does not read. It runs before any other
// data is zeroed: a wrong guess then makes more of the block's threads fail, so the judge rejects it.
// If each thread proves to read its own element, it goes on to keep only the failing thread's element of every input.
func (s *search) narrowProtected(ctx context.Context) error {
	uploads := slices.DeleteFunc(s.inputs(s.best), func(i int) bool { return !s.protected.Contains(i) || s.held.Contains(i) })
	if len(uploads) == 0 || s.protectedNarrowed {
		return nil
	}
	s.protectedNarrowed = true
	blocks := s.faultRegions()[len(s.faultRegions())-1]
	for n, under := range mappings {
		holds, err := s.guess(ctx, s.someInputsUnder(s.best, uploads, blocks, under))
		if thread, known := s.faultingThread(); err == nil && holds && n == 0 && known {
			one := s.best
			for _, i := range slices.DeleteFunc(s.inputs(one), s.held.Contains) {
				if size := s.inputType(i).Size; s.Ops[i].Size >= int64((thread+1)*size) {
					one = one.withBytes(scaled(minimize.Of(thread), size), i)
				}
			}
			_, err = s.guess(ctx, one)
		}
		if holds || err != nil {
			return err
		}
	}
	return nil
}
