package cause

import (
	"cmp"
	"slices"
	"strings"
)

// merged folds each poorer view of a fault into the best one: a cut record, the
// sanitizer's "Warp assert" beside the program's own line, an exception or an
// Xid beside memcheck's report, an error that the program printed again.
func (e *evidence) merged() []*tally {
	// Best first, so that a poor view never takes in a better one.
	views := slices.Clone(e.tallies)
	slices.SortStableFunc(views, func(a, b *tally) int { return b.richness() - a.richness() })
	var kept []*tally
	for _, t := range views {
		best := -1
		if t.partial || t.printed {
			best = slices.IndexFunc(kept, func(other *tally) bool { return t.isViewOf(other) && t.sharesThread(other) })
			if best < 0 {
				best = slices.IndexFunc(kept, t.isViewOf)
			}
		}
		switch {
		case best < 0:
			kept = append(kept, t)
		case t.printed:
			e.echoes.add(Message{Error: t.Error, Call: t.Call, From: t.Tool, Count: t.Count, Log: t.Log, LogLine: t.LogLine})
		default:
			kept[best].absorb(t)
		}
	}
	return kept
}

func (t *tally) richness() (score int) {
	for _, has := range []bool{!t.partial, !t.partial, !t.partial, !t.partial, !t.printed, t.Kind != Other, t.File != "", t.Kernel != "", t.problem != ""} {
		if has {
			score++
		}
	}
	return score
}

func (t *tally) isViewOf(other *tally) bool {
	agrees := func(mine, theirs string) bool { return mine == "" || theirs == "" || mine == theirs }
	switch {
	case t.printed:
		return t.Error == other.Error
	case t.Tool == toolDriver && other.Tool == toolDriver:
		return t.Error == other.Error && t.problem == ""
	case t.OnDevice != other.OnDevice || !t.OnDevice:
		return false
	case other.Assertion != "" && !strings.HasPrefix(other.Assertion, t.Assertion):
		return false
	}
	// A record cut before its address line cannot tell out of bounds from misaligned.
	unsure := t.Kind == Other && (t.Error == "" || t.problem == "" && t.Tool == toolDriver) || t.Kind == InvalidAddress && other.Kind == Misaligned && t.Error == ""
	sameLine := t.File == "" || other.File == "" || t.site() == other.site() || t.precision >= stopFrame
	// An assert's own line names the innermost function, not the kernel.
	sameKernel := agrees(t.Kernel, other.Kernel) || t.Kind == Assert || t.File != "" && t.site() == other.site()
	return (t.Kind == other.Kind || unsure) && sameLine && sameKernel && agrees(string(t.Access), string(other.Access)) && agrees(string(t.Space), string(other.Space))
}

func (t *tally) sharesThread(other *tally) bool {
	return len(t.Samples) > 0 && slices.Contains(other.Samples, t.Samples[0])
}

// absorb takes what a poorer view adds.
func (t *tally) absorb(view *tally) {
	if t.Kind == Assert && view.Kernel != "" || t.Kernel == "" {
		t.Kernel, t.Signature, t.Functor, t.Stack, t.launcher = view.Kernel, view.Signature, view.Functor, view.Stack, view.launcher
	}
	if t.File == "" && view.File != "" {
		t.File, t.Line, t.Function, t.precision = view.File, view.Line, view.Function, view.precision
	}
	if t.site() == view.site() {
		t.Source = cmp.Or(t.Source, view.Source)
	}
	t.Caller, t.GridDim, t.BlockDim = cmp.Or(t.Caller, view.Caller), cmp.Or(t.GridDim, view.GridDim), cmp.Or(t.BlockDim, view.BlockDim)
	t.Assertion = cmp.Or(t.Assertion, view.Assertion)
	t.process = cmp.Or(t.process, view.process)
	if view.Tool == t.Tool && t.Tool != toolDriver || view.Tool == "" && view.Kind == Other {
		t.Count += view.Count
	}
	if view.input == t.input {
		t.firstLine = min(t.firstLine, view.firstLine)
	}
	for _, rank := range view.Ranks {
		t.Ranks = addRank(t.Ranks, rank)
	}
	t.addLog(view.Log)
}

func isMemoryFault(kind Kind) bool {
	return kind == InvalidAddress || kind == Misaligned || kind == UseAfterFree || kind == BadFree
}

// isSymptom says that a memory fault can produce reports of this kind.
func isSymptom(kind Kind) bool { return kind == Race || kind == Barrier || kind == Uninitialized }

// sortByCause puts what can explain other findings before them, and then the earlier first.
func sortByCause(tallies []*tally) {
	memoryFault := slices.ContainsFunc(tallies, func(t *tally) bool { return isMemoryFault(t.Kind) })
	precedence := func(t *tally) int {
		return slices.Index([]bool{
			t.Kind == Hardware,
			t.OnDevice && t.Tool != toolDriver && !t.warning && (!memoryFault || !isSymptom(t.Kind)) || !t.OnDevice && isMemoryFault(t.Kind),
			t.OnDevice && t.Tool == toolDriver,
			t.OnDevice && !t.warning,
			t.OnDevice || t.Kind == Uninitialized,
			t.Kind == APIError || t.Kind == Other,
			t.Kind == Leak,
			true,
		}, true)
	}
	slices.SortStableFunc(tallies, func(a, b *tally) int {
		return cmp.Or(precedence(a)-precedence(b), a.input-b.input, a.firstLine-b.firstLine)
	})
}
