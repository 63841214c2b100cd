package shrink

import (
	"context"
	"slices"

	"trace-triage/minimize"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// zeroHazards is what a search has learnt about faults that zeros cause.
type zeroHazards struct {
	// zerosFail says that zeroed inputs make the anchor fail by themselves.
	// It then runs a control, a block that does not fail in the original.
	zerosFail bool
	control   minimize.Set
	// props are the operations without which zeros spread the fault.
	props         minimize.Set
	propsNarrowed bool
}

// tryZeros runs the anchor alone on zeroed inputs, and reports whether that is
// now the best candidate.
//
// If it fails there, either the fault does not depend on data, or zeros cause
// it by themselves, as in a division. A control block tells which: in the second
// case it fails on zeros too, and not on the original's data.
func (s *search) tryZeros(ctx context.Context, alone candidate) (bool, error) {
	suspect := s.suspectShapes()[0]
	zeroed := s.reshaped(alone.withZeros(s.those(alone, hasData)), suspect, s.anchor)
	if slices.Contains([]cause.Kind{cause.Uninitialized, cause.Race, cause.Schedule}, s.target.Kind) {
		return s.guess(ctx, zeroed) // no value is to blame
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
	s.latest = seen
	return true, s.accept(zeroed)
}

// findControl returns a block that fails on zeros and not in the original, if it finds one.
func (s *search) findControl(ctx context.Context, zeroed candidate, suspect shape) (minimize.Set, error) {
	whole := s.shape(s.best, s.anchor)
	unreported := whole.blocks.Minus(suspect.blocks)
	for _, sample := range s.target.Samples {
		unreported = unreported.Minus(minimize.Of(int(whole.grid.Index(trace.Dim(sample.Block)))))
	}
	if len(unreported) == 0 || !s.canIsolate(s.anchor) {
		return nil, nil
	}
	// Blocks at an edge of the grid often take another path.
	widest := slices.MaxFunc(unreported, func(a, b minimize.Span) int { return a.End - a.Start - (b.End - b.Start) })
	control := s.around(s.anchor, minimize.Of((widest.Start+widest.End)/2))
	if fails, err := s.showsTarget(ctx, zeroed.withShape(control, s.anchor)); err != nil || !fails {
		return nil, err
	}
	if fails, err := s.showsTarget(ctx, s.best.withShape(control, s.anchor)); err != nil || fails {
		return nil, err
	}
	return control.blocks, nil
}

func (s *search) showsTarget(ctx context.Context, c candidate) (bool, error) {
	seen, err := s.observe(ctx, c)
	_, found := s.judge.targetIn(seen)
	return found, err
}

// dropControl ends a search in which zeros fail. Delta debugging would zero the
// failing block's own inputs, so it only tries to keep the part of each producer
// and input that lies under the anchor's blocks. If that leaves the control
// sound, it holds for the failing block too.
func (s *search) dropControl(ctx context.Context) error {
	s.onPass("blocks")
	both := s.shape(s.best, s.anchor)
	if both.blocks.Len() > s.suspectShapes()[0].blocks.Len() {
		return s.reduceBlocksOf(ctx, []int{s.anchor}) // the suspect was not enough
	}
	failing := shape{both.grid, both.blocks.Minus(s.control)}
	final := s.reshaped(s.best, failing, s.anchor)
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
	_, err := s.guess(ctx, final, s.reshaped(s.best, failing, s.anchor))
	return err
}

// findProps marks the operations whose loss, as just tried, made more threads
// fail. They must stay even when the other threads' inputs are gone and no longer
// show it: in sqrt(a - b), a zero for a makes a NaN of any b.
func (s *search) findProps() {
	const maxTried = 64
	ops := s.free(func(*trace.Op) bool { return true })
	if s.target.Kind == cause.Uninitialized || len(ops) > maxTried {
		return
	}
	// An overrun's own size tells whether it is still the original's, once a launch is gone.
	overrun := extentOf(s.target).farthest > 0
	for _, i := range ops {
		if s.judge.spread[s.best.without([]int{i}).key()] && (!overrun || !isLaunch(&s.Ops[i])) {
			s.props = union(s.props, minimize.Of(i))
		}
	}
}

// narrowProps zeroes the props' data outside the failing block, while the
// block's other threads can still object to a wrong guess. If their elements are
// the threads' own, it then tries the failing thread's element of every input.
func (s *search) narrowProps(ctx context.Context) error {
	props := slices.DeleteFunc(s.inputs(s.best), func(i int) bool { return !s.props.Contains(i) })
	if len(props) == 0 || s.propsNarrowed {
		return nil
	}
	s.propsNarrowed = true
	blocks := s.foci()[len(s.foci())-1]
	for n, under := range mappings {
		holds, err := s.guess(ctx, s.someInputsUnder(s.best, props, blocks, under))
		if thread, known := s.faultingThread(); err == nil && holds && n == 0 && known {
			one := s.best
			for _, i := range s.inputs(one) {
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
