package shrink

import (
	"cmp"
	"context"
	"slices"

	"trace-triage/internal/ptx"
	"trace-triage/minimize"
	"trace-triage/replay/trace"
)

// canIsolate reports whether chosen blocks of a launch can run without the others.
func (s *search) canIsolate(i int) bool {
	launch := s.Ops[i].Launch
	module := s.Kernels[launch.Kernel].Module
	if launch.Cooperative {
		return false
	}
	has, known := s.hasPTX[module]
	if !known {
		_, err := ptx.Of(s.Trace, module)
		has = err == nil
		s.hasPTX[module] = has
	}
	return has
}

// clusterOf returns the blocks that must run together.
func clusterOf(launch *trace.KernelLaunch) trace.Dim {
	return cmp.Or(launch.Cluster, trace.Dim{1, 1, 1})
}

// around returns the least of a launch that can run and holds the given blocks.
func (s *search) around(i int, blocks minimize.Set) shape {
	launch := s.Ops[i].Launch
	cluster := clusterOf(launch)
	switch {
	case launch.Cooperative:
		return shapeOf(launch)
	case s.canIsolate(i):
		return shape{launch.Grid, blocksOf(clustersOf(blocks, launch.Grid, cluster), launch.Grid, cluster)}
	}
	var grid trace.Dim
	for block := range blocks.Indices() {
		for axis, at := range launch.Grid.At(int64(block)) {
			grid[axis] = max(grid[axis], (at/cluster[axis]+1)*cluster[axis])
		}
	}
	return wholeGrid(grid)
}

// clustersOf numbers the clusters that hold the blocks.
func clustersOf(blocks minimize.Set, grid, cluster trace.Dim) minimize.Set {
	if cluster.Count() == int64(cluster[0]) {
		return coarsened(blocks, cluster[0])
	}
	var clusters []int
	for block := range blocks.Indices() {
		clusters = append(clusters, int(quotient(grid, cluster).Index(quotient(grid.At(int64(block)), cluster))))
	}
	return minimize.Of(clusters...)
}

// blocksOf is the inverse of clustersOf.
func blocksOf(clusters minimize.Set, grid, cluster trace.Dim) minimize.Set {
	if cluster.Count() == int64(cluster[0]) {
		return scaled(clusters, cluster[0])
	}
	var blocks []int
	for n := range clusters.Indices() {
		corner := product(quotient(grid, cluster).At(int64(n)), cluster)
		for member := range cluster.Count() {
			blocks = append(blocks, int(grid.Index(corner)+grid.Index(cluster.At(member))))
		}
	}
	return minimize.Of(blocks...)
}

func quotient(a, b trace.Dim) trace.Dim { return trace.Dim{a[0] / b[0], a[1] / b[1], a[2] / b[2]} }
func product(a, b trace.Dim) trace.Dim  { return trace.Dim{a[0] * b[0], a[1] * b[1], a[2] * b[2]} }

// reshaped is withShape, except that it leaves a launch alone which runs no more than that already.
func (s *subject) reshaped(c candidate, launch int, to shape) candidate {
	if to.blocks.Len() >= s.shape(c, launch).blocks.Len() {
		return c
	}
	return c.withShape(launch, to)
}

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

func (s *search) reduceBlocks(ctx context.Context) error {
	if s.anchor != none {
		if err := s.reduceBlocksOf(ctx, s.anchor); err != nil {
			return err
		}
		if _, err := s.guess(ctx, s.underFoci(s.producersUnder)...); err != nil {
			return err
		}
	}
	for _, i := range slices.Backward(s.those(s.best, isLaunch)) {
		if i == s.anchor || !s.best.ops.Contains(i) || s.outOfPatience() {
			continue
		}
		if err := s.reduceBlocksOf(ctx, i); err != nil {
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

func (s *search) reduceBlocksOf(ctx context.Context, i int) error {
	launch := s.Ops[i].Launch
	cluster := clusterOf(launch)
	if launch.Cooperative || int64(s.shape(s.best, i).blocks.Len()) <= cluster.Count() {
		return nil
	}
	guesses := s.underFoci(func(c candidate, focus shape, under mapping) candidate {
		if i == s.anchor {
			return s.reshaped(c, i, s.around(i, focus.blocks))
		}
		return s.producerUnder(c, i, focus, under)
	})
	if _, err := s.guess(ctx, guesses...); err != nil {
		return err
	}
	if !s.canIsolate(i) {
		return s.lowerGrid(ctx, i)
	}
	base := s.best
	start := clustersOf(s.shape(base, i).blocks, launch.Grid, cluster)
	if start.Len() == 1 {
		return nil
	}
	return s.reduce(ctx, "the blocks of "+s.describeOp(i), start, func(keep minimize.Set) candidate {
		return base.withShape(i, shape{launch.Grid, blocksOf(keep, launch.Grid, cluster)})
	})
}

// lowerGrid shrinks a grid from the top, which needs no PTX but changes gridDim.
func (s *search) lowerGrid(ctx context.Context, i int) error {
	base, cluster := s.best, clusterOf(s.Ops[i].Launch)
	lowered := func(clusters []int) candidate {
		return s.reshaped(base, i, wholeGrid(product(trace.Dim(clusters), cluster)))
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
