package kernels

import (
	"cmp"
	"context"
	"slices"

	"trace-triage/internal/gpu/gpucode"
	"trace-triage/minimize"
	"trace-triage/replay/trace"
)

// isolation is what a search has learnt about running blocks without the others.
type isolation struct {
	guards *gpucode.Checker
	// inseparable holds the kernels that gave no result with only some of their blocks.
	inseparable map[trace.KernelID]bool
	// inseparableTogether says that narrowing several kernels at once gave no result, so that none could be singled out.
	inseparableTogether bool
}

func newIsolation(t *trace.Trace) isolation {
	return isolation{guards: gpucode.NewChecker(t, t.Header.GPU.Architecture), inseparable: map[trace.KernelID]bool{}}
}

// obstacle returns why chosen blocks of a launch cannot run without the others, or zero.
func (s *search) obstacle(i int) (Obstacle, error) {
	launch := s.Ops[i].Launch
	if launch.Cooperative {
		return Cooperative, nil
	} else if s.looksBack(i) {
		return LooksBack, nil
	} else if s.inseparable[launch.Kernel] {
		return Inseparable, nil
	} else if err := s.guards.Check(launch); err != nil {
		return Unguardable, err
	}
	return 0, nil
}

func (s *search) canIsolate(i int) bool {
	obstacle, _ := s.obstacle(i)
	return obstacle == 0
}

// newlyIsolated lists the launches of which c runs only chosen blocks, and not the same ones as the best candidate.
func (s *search) newlyIsolated(c candidate) []int {
	var launches []int
	for i, narrowed := range c.shapes {
		isolated := int64(narrowed.blocks.Len()) < narrowed.grid.Count()
		if c.ops.Contains(i) && isolated && !slices.Equal(narrowed.blocks, s.shape(s.best, i).blocks) {
			launches = append(launches, i)
		}
	}
	return launches
}

func (s *search) canRun(c candidate) bool {
	return !slices.ContainsFunc(s.newlyIsolated(c), func(i int) bool {
		return !s.canIsolate(i) || len(c.shapes[i].blocks) > trace.MaxBlockSpans
	})
}

// blameIsolation learns from a trial without a result. Blocks that wait for one
// another, as in a single-pass scan, hang without the others, and each hang costs a time-out.
func (s *search) blameIsolation(ctx context.Context, c candidate) error {
	kernels := s.group(s.newlyIsolated(c), s.byKernel)
	if len(kernels) != 1 {
		s.inseparableTogether = s.inseparableTogether || len(kernels) > 1
		return nil
	}
	launches := kernels[0]
	if onlyIsolated := s.best.withShape(c.shapes[launches[0]], launches...); onlyIsolated.key() != c.key() {
		_, err := s.reducer.Try(ctx, onlyIsolated.key(), s.testOf(onlyIsolated)) // missing data can hang a kernel too
		return err
	}
	s.inseparable[s.Ops[launches[0]].Launch.Kernel] = true
	return nil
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

// reshaped is withShape for launches of one shape, except that it leaves them alone if they run no more than that.
func (s *subject) reshaped(c candidate, to shape, alike ...int) candidate {
	if to.blocks.Len() >= s.shape(c, alike[0]).blocks.Len() {
		return c
	}
	return c.withShape(to, alike...)
}
