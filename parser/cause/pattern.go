package cause

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"trace-triage/internal/program/framework"
)

// minForPattern is the fewest reports in which a likeness is more than chance.
const minForPattern = 4

// pattern says what all the reports of a flood have in common.
func (t *tally) pattern() string {
	if t.placed < minForPattern || t.Kind == Race || t.low == t.high {
		return ""
	}
	facts, edge := t.sharedCoordinates()
	var sentences []string
	if len(facts) > 0 {
		sentences = append(sentences, "Every report has "+english.WordSeries(facts, "and")+t.question(edge))
	}
	if span := uint64(t.high.Address - t.low.Address); t.low.Address != 0 && span == 0 {
		sentences = append(sentences, "All use the same address.")
	} else if t.Size > 0 && t.Address != nil && span/t.Size+1 == uint64(t.placed) {
		sentences = append(sentences, fmt.Sprintf("The addresses span %s.", count(t.placed, "consecutive element")))
	}
	return strings.Join(sentences, " ")
}

var axisNames = []string{"x", "y", "z"}

// sharedCoordinates lists the bounds that every report keeps. If on some axis
// only the later threads of one block fail, that edge is all that it lists:
// the other axes are then an accident of which reports came first.
func (t *tally) sharedCoordinates() (facts []string, edge int) {
	for axis, name := range slices.Backward(axisNames) {
		var block, thread []string
		oneBlock := t.low.Block[axis] == t.high.Block[axis]
		if oneBlock {
			block = []string{fmt.Sprintf("blockIdx.%s = %d", name, t.low.Block[axis])}
		}
		switch low, high := t.low.Thread[axis], t.high.Thread[axis]; {
		case low == high && (low > 0 || axis == 0):
			thread = []string{fmt.Sprintf("threadIdx.%s = %d", name, low)}
		case low > 0:
			thread = []string{fmt.Sprintf("threadIdx.%s ≥ %d", name, low)}
			if oneBlock {
				return append(block, thread...), axis
			}
		}
		if t.low.Block[axis] == 0 {
			block = nil // it may be the only block
		}
		facts = slices.Concat(block, thread, facts)
	}
	return facts, -1
}

func (t *tally) question(edge int) string {
	// A sample from one block in the middle of the grid proves nothing about the last.
	inner := edge >= 0 && t.GridDim != nil && t.low.Block[edge] != t.GridDim[edge]-1
	// A library's kernel checks its own grid, and overruns because of what it is given.
	theirs := t.inClosedLibrary() || framework.ShipsKernel(t.File, t.Signature)
	if edge < 0 || inner || theirs || t.Kind != InvalidAddress || t.Space != "global" || t.isNull() {
		return "."
	}
	if t.high.Thread[1]+t.high.Block[1] == 0 {
		return ": a missing bounds check in the last block?"
	}
	return fmt.Sprintf(": a missing %s check in the last tile?", []string{"column", "row", "depth"}[edge])
}
