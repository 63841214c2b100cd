package shrink

import (
	"context"
	"slices"

	"trace-triage/minimize"
	"trace-triage/replay/trace"
)

// suspects lists blocks of the anchor that may be the one at fault, the likeliest first.
func (s *search) suspects() []int {
	launch := s.Ops[s.anchor].Launch
	fault, _ := s.judge.targetIn(s.latest)
	runs := shapeOf(launch).blocks
	var blocks []int
	switch {
	case fault.Block != nil:
		blocks = []int{int(launch.Grid.Index(trace.Dim(*fault.Block)))}
	case fault.Size > 0 && fault.Buffer != 0:
		// Only the element is known: whoever owns it probably wrote it.
		share := float64(fault.Offset) / float64(s.Buffers[fault.Buffer].Size)
		blocks = []int{int(fault.Offset / int64(fault.Size) / launch.Block.Count()), int(share * float64(launch.Grid.Count()))}
	}
	if blocks = slices.DeleteFunc(slices.Compact(blocks), func(block int) bool { return !runs.Contains(block) }); len(blocks) == 0 {
		return []int{runs[0].Start}
	}
	return blocks
}

// suspectShapes narrows the anchor to each suspect, with the control if there is one.
func (s *search) suspectShapes() []shape {
	var shapes []shape
	for _, block := range s.suspects() {
		shapes = append(shapes, s.around(s.anchor, union(minimize.Of(block), s.control)))
	}
	return shapes
}

// foci lists the blocks of the anchor under which to look for what feeds the fault.
func (s *search) foci() []shape {
	if s.anchor == none {
		return nil
	}
	grid := s.Ops[s.anchor].Launch.Grid
	foci := []shape{{grid, minimize.Of(s.suspects()[0])}}
	if runs := s.shape(s.best, s.anchor); runs.grid == grid && runs.blocks.Len() > 1 {
		foci = append(foci, runs)
	}
	return foci
}

// reduceBlocks narrows the anchor, then the launches that are alike together, and then each by itself.
func (s *search) reduceBlocks(ctx context.Context) error {
	const maxSingly = 16
	if s.anchor != none {
		if err := s.reduceBlocksOf(ctx, []int{s.anchor}); err != nil {
			return err
		}
		for _, together := range s.underFoci(s.producersUnder) {
			if fails, err := s.guess(ctx, together); err != nil {
				return err
			} else if fails || s.jointlyFailed {
				break
			}
		}
	}
	groups := s.producers(s.best)
	slices.Reverse(groups)
	for _, alike := range groups {
		if err := s.reduceBlocksOf(ctx, alike); err != nil {
			return err
		}
	}
	repeated := slices.Concat(slices.DeleteFunc(groups, func(alike []int) bool { return len(alike) == 1 })...)
	if len(repeated) > maxSingly {
		s.cutShort = true
		return nil
	}
	for single := range slices.Chunk(repeated, 1) {
		if err := s.reduceBlocksOf(ctx, single); err != nil {
			return err
		}
	}
	return nil
}

// underFoci applies one way of narrowing with each focus and mapping, and
// returns the results that differ from the best candidate.
func (s *search) underFoci(narrow func(candidate, shape, mapping) candidate) []candidate {
	var guesses []candidate
	for _, focus := range s.foci() {
		for _, under := range mappings {
			if c := narrow(s.best, focus, under); c.key() != s.best.key() {
				guesses = append(guesses, c)
			}
		}
	}
	return guesses
}

func (s *search) reduceBlocksOf(ctx context.Context, alike []int) error {
	i := alike[0]
	launch := s.Ops[i].Launch
	cluster := clusterOf(launch)
	if !s.best.ops.Contains(i) || launch.Cooperative || int64(s.shape(s.best, i).blocks.Len()) <= cluster.Count() || s.outOfPatience() {
		return nil
	}
	guesses := s.underFoci(func(c candidate, focus shape, under mapping) candidate {
		if i == s.anchor {
			return s.reshaped(c, s.around(i, focus.blocks), i)
		}
		return s.producerUnder(c, alike, focus, under)
	})
	if _, err := s.guess(ctx, guesses...); err != nil {
		return err
	}
	if !s.canIsolate(i) {
		return s.lowerGrid(ctx, alike)
	}
	base := s.best
	start := clustersOf(s.shape(base, i).blocks, launch.Grid, cluster)
	if start.Len() == 1 {
		return nil
	}
	return s.reduce(ctx, "the blocks of "+s.describeOp(i), start, func(keep minimize.Set) candidate {
		return base.withShape(shape{launch.Grid, blocksOf(keep, launch.Grid, cluster)}, alike...)
	})
}

// lowerGrid shrinks a grid from the top, which needs no PTX but changes gridDim.
func (s *search) lowerGrid(ctx context.Context, alike []int) error {
	i := alike[0]
	base, cluster := s.best, clusterOf(s.Ops[i].Launch)
	lowered := func(clusters []int) candidate {
		return s.reshaped(base, wholeGrid(product(trace.Dim(clusters), cluster)), alike...)
	}
	start := quotient(s.shape(base, i).grid, cluster)
	// If no row of blocks can go, bisection would only repeat that.
	var lower []candidate
	for axis := range start {
		if fewer := start; fewer[axis] > 1 {
			fewer[axis]--
			lower = append(lower, lowered(fewer[:]))
		}
	}
	if fails, err := s.guess(ctx, lower...); err != nil || !fails {
		return err
	}
	start = quotient(s.shape(s.best, i).grid, cluster)
	shrunk, err := s.engine.Shrink(ctx, minimize.Numbers{
		Start: start[:],
		Least: []int{1, 1, 1},
		Test: func(ctx context.Context, clusters []int) (minimize.Verdict, error) {
			return s.test(ctx, lowered(clusters))
		},
		OnBest: func(clusters []int) error { return s.accept(lowered(clusters)) },
		Key:    func(clusters []int) string { return lowered(clusters).key() },
	})
	s.doubtful = s.doubtful || !shrunk.Minimal
	return err
}
