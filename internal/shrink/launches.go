package shrink

import (
	"context"
	"fmt"
	"slices"

	"trace-triage/minimize"
	"trace-triage/replay/trace"
)

// guessLaunches tries what the trace's structure suggests, smallest first, each
// with only the reported block before any with the whole grid.
func (s *search) guessLaunches(ctx context.Context) error {
	if len(s.pinned) == 0 {
		return nil
	}
	slice := s.slice(s.best, s.pinned)
	producers := slices.DeleteFunc(s.those(slice, isLaunch), s.pinned.Contains)
	alone := slice.without(producers)
	if s.anchor == none {
		_, err := s.guess(ctx, s.best.withOps(s.pinned), alone, slice)
		return err
	}
	if done, err := s.tryZeros(ctx, alone); err != nil || done {
		return err
	}
	cheap := []candidate{
		s.recent(slice, 0), alone, s.recent(slice, 1), s.recent(slice, 3),
		s.folded(slice, producers, s.byBuffers), s.folded(slice, producers, s.byArguments),
	}
	var guesses []candidate
	focus := func(candidates ...candidate) {
		for _, c := range candidates {
			for _, blocks := range s.suspectShapes() {
				guesses = append(guesses, s.reshaped(c, blocks, s.anchor))
			}
		}
	}
	focus(cheap...)
	// Over the whole grid, these two would answer a wrong guess with a flood.
	if !s.target.Flood && !s.zerosFail {
		guesses = append(guesses, cheap...)
	}
	focus(slice)
	_, err := s.guess(ctx, append(guesses, slice)...)
	return err
}

// recent keeps, for each place that a pinned launch points to, the last transfer
// to it and, to some depth, the last launch that points there too. A framework's
// pool is one buffer, so a slice cannot tell its tensors apart.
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

func (s *subject) byKernel(launch int) string { return fmt.Sprint(s.Ops[launch].Launch.Kernel) }

func (s *subject) byBuffers(launch int) string {
	return fmt.Sprint(s.Ops[launch].Launch.Kernel, s.reach[launch])
}

func (s *subject) byArguments(launch int) string {
	l := s.Ops[launch].Launch
	return fmt.Sprint(l.Kernel, l.Grid, l.Pointers, string(l.Args))
}

// group sorts operations into kinds, in order of first appearance.
func (*subject) group(ops []int, kind func(int) string) [][]int {
	var groups [][]int
	places := map[string]int{}
	for _, i := range ops {
		key := kind(i)
		place, known := places[key]
		if !known {
			place, places[key], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[place] = append(groups[place], i)
	}
	return groups
}

func (s *search) reduceLaunches(ctx context.Context) error {
	launches := s.free(isLaunch)
	if kernels := s.group(launches, s.byKernel); 2*len(kernels) <= len(launches) {
		if err := s.reduceGroups(ctx, "the kernels", kernels); err != nil {
			return err
		}
	}
	return s.reduceGroups(ctx, "the launches", slices.Collect(slices.Chunk(s.free(isLaunch), 1)))
}

// reduceTransfers drops copies, memsets, and allocations that nothing points to.
func (s *search) reduceTransfers(ctx context.Context) error {
	transfers := s.free(isNotLaunch)
	if done, err := s.guess(ctx, s.best.without(transfers)); err != nil || done {
		return err
	}
	if len(s.pinned) > 0 {
		if _, err := s.guess(ctx, s.slice(s.best, union(s.pinned, s.props, minimize.Of(s.those(s.best, isLaunch)...)))); err != nil {
			return err
		}
	}
	return s.reduceGroups(ctx, "the transfers", slices.Collect(slices.Chunk(s.free(isNotLaunch), 1)))
}

func (s *search) reduceGroups(ctx context.Context, what string, groups [][]int) error {
	base, all := s.best, minimize.All(len(groups))
	err := s.reduce(ctx, what, all, func(keep minimize.Set) candidate {
		return base.without(slices.Concat(minimize.Pick(groups, all.Minus(keep))...))
	})
	s.findProps()
	return err
}
