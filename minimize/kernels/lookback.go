package kernels

import (
	"slices"
	"strings"

	"trace-triage/minimize"
)

// CUB's scans and selections, and so PyTorch's cumsum, nonzero and indexing by a mask, take one pass. Each block waits
// for the one before it, through a tile state that an earlier launch sets up. Without that block it would never end, and
// without that launch it would read on backwards. So the search tries neither.

func (s *subject) hasTileState(i int) (has, setsUp bool) {
	if !isLaunch(&s.Ops[i]) {
		return false, false
	}
	name := s.Kernels[s.Ops[i].Launch.Kernel].Name
	return strings.Contains(name, "ScanTileState"), strings.Contains(name, "InitKernel")
}

func (s *subject) looksBack(i int) bool {
	has, setsUp := s.hasTileState(i)
	return has && !setsUp
}

// withTileStates adds to c the whole launches that set up the tile states of its own.
func (s *subject) withTileStates(c candidate) candidate {
	for i := range c.ops.Indices() {
		if !s.looksBack(i) || s.shape(c, i).blocks.Len() == 1 {
			continue
		}
		for before := range slices.Backward(s.Ops[:i]) {
			if has, setsUp := s.hasTileState(before); has && setsUp && s.Ops[before].Stream == s.Ops[i].Stream {
				c = c.withOps(union(c.ops, minimize.Of(before))).withShape(shapeOf(s.Ops[before].Launch), before)
				break
			}
		}
	}
	return c
}
