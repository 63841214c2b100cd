package kernels

import (
	"context"
	"slices"

	"trace-triage/internal/failure/oracle"
	"trace-triage/internal/gpu/dataflow"
	"trace-triage/internal/gpu/signature"
	"trace-triage/minimize"
	"trace-triage/replay/trace"
)

// guessLaunches tries what the trace's structure suggests, each with only the reported block before any
// with the whole grid. The smallest come first, since a passing trial is cheap and a failing one may cost a process.
func (s *search) guessLaunches(ctx context.Context) error {
	if len(s.pinned) == 0 || len(s.held) > 0 {
		return nil
	}
	slice := s.slice(s.best, s.pinned)
	producers := slices.DeleteFunc(s.those(slice, isLaunch), s.pinned.Contains)
	alone := slice.without(producers)
	if s.faulting == none {
		_, err := s.guess(ctx, s.best.withOps(s.pinned), alone, slice)
		return err
	}
	if done, err := s.tryZeros(ctx, alone); err != nil || done {
		return err
	}
	// An assert or an overrun comes of an index far more often than of the numbers that a model computes.
	byIndex := s.feeding(func(t trace.Tensor) bool { return signature.OfTensor(t).Class != signature.Float })
	if done, err := s.guessComputedIndex(ctx, byIndex); err != nil || done {
		return err
	}
	nearest := slices.Concat([]candidate{s.recent(slice, 0)}, byIndex, []candidate{alone})
	if done, err := s.guess(ctx, s.narrowed(nearest...)...); err != nil || done {
		return err
	}
	// In a long trace, these take a while to work out.
	farther := slices.Concat([]candidate{
		s.recent(slice, 1), s.recent(slice, 3), s.folded(slice, producers, s.byBuffers), s.folded(slice, producers, s.byArguments),
	}, s.feeding(func(trace.Tensor) bool { return true }))
	guesses := s.narrowed(farther...)
	// With the whole grid, a wrong guess costs a flood of reports if the original had one, or if zeros cause the fault.
	if !s.target.Flood && !s.zerosFail {
		guesses = slices.Concat(guesses, nearest, farther)
	}
	_, err := s.guess(ctx, slices.Concat(guesses, s.narrowed(slice), []candidate{slice})...)
	return err
}

// narrowed returns the candidates with only a suspect block of the faulting launch.
func (s *search) narrowed(candidates ...candidate) (guesses []candidate) {
	for _, c := range candidates {
		for _, blocks := range s.suspectShapes() {
			guesses = append(guesses, s.reshaped(c, blocks, s.faulting))
		}
	}
	return guesses
}

// guessComputedIndex keeps the whole grid, where operators made an index out of an upload. They may filter or sort it.
// The bad value then moves as the others are zeroed, and its block is known only after that.
func (s *search) guessComputedIndex(ctx context.Context, feeding []candidate) (_ bool, err error) {
	if len(feeding) == 0 || len(s.those(feeding[0], isLaunch)) < 2 || len(s.inputs(feeding[0])) == 0 ||
		s.target.Flood || s.zerosFail || s.traits != (oracle.Traits{}) {
		return false, nil
	}
	s.valueMayMove, err = s.guess(ctx, feeding[0])
	return s.valueMayMove, err
}

// feeding keeps the faulting launch and the work that feeds it through some of the tensors, if it has any.
func (s *search) feeding(follow func(trace.Tensor) bool) []candidate {
	if len(s.Ops[s.faulting].Tensors()) == 0 {
		return nil
	}
	return []candidate{s.best.withOps(union(s.pinned, minimize.Of(dataflow.Slice(s.Trace, s.faulting, follow)...)))}
}

// recent keeps, for each place that a pinned launch points to, the last transfer
// to it and, to some depth, the last launch that points there too. A framework's
// pool is one buffer, so this tells its tensors apart where the trace does not.
func (s *search) recent(c candidate, depth int) candidate {
	wanted := map[trace.Pointer]int{} // how many launches further back to follow each
	var kept []int
	for _, i := range slices.Backward(slices.Collect(c.ops.Indices())) {
		op, further := &s.Ops[i], none
		for place, left := range wanted {
			if isLaunch(op) && left > 0 && slices.Contains(op.Pointers(), place) {
				further = max(further, left-1)
			} else if op.Dst.Buffer == place.Buffer && op.Dst.Offset <= place.Offset && place.Offset < op.Dst.Offset+op.Size {
				further = max(further, left)
				delete(wanted, place)
			}
		}
		if s.pinned.Contains(i) {
			further = depth
		}
		if further == none {
			continue
		}
		kept = append(kept, i)
		for _, place := range op.Pointers() {
			if left, known := wanted[place]; place != op.Dst && (!known || isLaunch(op) && left > further) {
				wanted[place] = further
			}
		}
	}
	return c.withOps(minimize.Of(kept...))
}

// folded keeps the last launch of each kind, so that a loop runs once.
func (s *search) folded(c candidate, launches []int, kind func(int) string) candidate {
	var repeats []int
	for _, group := range s.group(launches, kind) {
		repeats = append(repeats, group[:len(group)-1]...)
	}
	return s.slice(c.without(repeats), s.pinned)
}
