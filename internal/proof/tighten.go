package proof

import (
	"context"
	"slices"
	"sort"

	"trace-triage/replay/schedule"
)

// maxTightened bounds the waits whose two ends are searched for.
const maxTightened = 16

// tighten moves each wait onto the two operations that need it. A wait also
// works from any later operation of the one stream to any earlier one of the
// other, and in a caching allocator's buffer those are suspects too.
func (s *waitSearch) tighten(ctx context.Context, waits []schedule.Pair) error {
	for i := range min(len(waits), maxTightened) {
		wait := &waits[i]
		earlier := s.neighbours(wait.First, -1, func(op int) bool { return !s.races.Before(op, wait.Second) })
		if err := s.slide(ctx, waits, &wait.First, earlier); err != nil {
			return err
		}
		if !s.source.InStream(&s.source.Ops[wait.Second]) {
			continue
		}
		later := s.neighbours(wait.Second, +1, func(op int) bool { return !s.races.Before(wait.First, op) })
		if err := s.slide(ctx, waits, &wait.Second, later); err != nil {
			return err
		}
	}
	return nil
}

// neighbours lists the work of an operation's stream in one direction from it,
// nearest first, while that is unordered.
func (s *waitSearch) neighbours(from, step int, unordered func(int) bool) []int {
	var found []int
	for i := from + step; 0 <= i && i < len(s.ops); i += step {
		if op := &s.source.Ops[i]; op.IsWork() && op.Stream == s.ops[from].Stream && s.source.InStream(op) {
			if !unordered(i) {
				break
			}
			found = append(found, i)
		}
	}
	return found
}

// slide sets one end of a wait to the farthest place at which the waits still mend the trace.
func (s *waitSearch) slide(ctx context.Context, waits []schedule.Pair, end *int, places []int) (err error) {
	start := *end
	tooFar := func(i int) bool {
		mended := false
		if *end = places[i]; err == nil {
			mended, err = s.mends(ctx, waits)
		}
		return !mended
	}
	reached := 0
	// Mostly the suspect was right, and one trial shows that.
	if len(places) > 0 && !tooFar(0) {
		reached = 1 + sort.Search(len(places)-1, func(i int) bool { return tooFar(i + 1) })
	}
	*end = slices.Insert(places, 0, start)[reached]
	return err
}
