package kernels

import (
	"slices"
	"strings"

	"trace-triage/minimize"
)

// CUB's scans and selections, and so PyTorch's cumsum, nonzero and indexing by a mask, take one pass. Each block waits
// for the one before it, through a tile state that an earlier launch sets up. Without that block it would never end, and
// without that launch it would read on backwards. So the search tries neither.

func (s *subject) looksBack(i int) bool { return s.isNamed(i, "ScanTileState") && !s.setsUpTiles(i) }

func (s *subject) setsUpTiles(i int) bool {
	return s.isNamed(i, "ScanTileState") && s.isNamed(i, "InitKernel")
}

// isNamed reports whether an operation launches a kernel with some text in its mangled name.
func (s *subject) isNamed(i int, text string) bool {
	return isLaunch(&s.Ops[i]) && strings.Contains(s.Kernels[s.Ops[i].Launch.Kernel].Name, text)
}

// withTileStates adds to c the whole launches that set up the tile states of its own.
func (s *subject) withTileStates(c candidate) candidate {
	for i := range c.ops.Indices() {
		if !s.looksBack(i) || s.shape(c, i).blocks.Len() == 1 {
			continue
		}
		for before := range slices.Backward(s.Ops[:i]) {
			if s.setsUpTiles(before) && s.Ops[before].Stream == s.Ops[i].Stream {
				c = c.withOps(union(c.ops, minimize.Of(before))).withShape(shapeOf(s.Ops[before].Launch), before)
				break
			}
		}
	}
	return c
}
