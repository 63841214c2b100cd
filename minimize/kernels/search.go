package kernels

import (
	"context"
	"slices"
	"time"

	"trace-triage/internal/failure/oracle"
	"trace-triage/minimize"
	"trace-triage/replay/trace"
)

// A search is the state behind a [Search].
type search struct {
	*subject
	Hooks
	reducer *minimize.Search
	oracle  oracle.Oracle
	judge   *judge
	target  oracle.Fault
	traits  oracle.Traits // of the target
	// faulting is the launch at fault, or none.
	faulting int
	// No pass drops the operations of three sets. Pinned are those that the failure names. Protected, in zeroHazards,
	// are those without which zeros would cause it. Held are those that an earlier search protected: see held.go.
	pinned, held minimize.Set

	best candidate
	// latest is the last observation of the failure, and latestOf the key of its candidate, which is nearly always best.
	latest   oracle.Observation
	latestOf string

	guessed, finished bool // the guesses are over; so are the passes
	valueMayMove      bool // so data is reduced before blocks
	zeroHazards
	isolation
	inputTypes map[int]elementType
	durations  []time.Duration // of the trials
	culprits   []int           // see culprit.go
	left       Shortfall       // what the passes have noted of it
}

func newSearch(failure *oracle.Detection, hooks Hooks) *search {
	t := failure.Trace
	s := &search{
		subject: newSubject(t), Hooks: hooks, reducer: failure.Search, oracle: failure.Oracle, target: failure.Fault(),
		traits: failure.Fault().Traits(), latest: failure.Seen, inputTypes: map[int]elementType{}, isolation: newIsolation(t),
	}
	s.faulting, s.best = s.indexOf(s.target.Op), s.upTo(len(t.Ops))
	if s.faulting != none {
		s.pinned = intersection(minimize.Of(s.faulting, s.indexOf(s.target.Rival)), s.best.ops)
		s.best = s.upTo(s.pinned[len(s.pinned)-1].End)
		if !isLaunch(&t.Ops[s.faulting]) {
			s.faulting = none // a transfer that races
		}
	}
	s.held = s.heldIn(t.Header)
	s.protected = s.held
	s.latestOf = s.best.key()
	s.judge = &judge{search: s, original: failure.Seen, bounds: map[string]*bound{}, spread: map[string]bool{}}
	return s
}

// kept returns the failure as it was last seen.
func (s *search) kept() oracle.Fault {
	fault, _ := s.judge.targetIn(s.latest)
	return fault
}

// observe replays a candidate.
func (s *search) observe(ctx context.Context, c candidate) (oracle.Observation, error) {
	start := time.Now()
	seen, err := s.oracle.Observe(ctx, s.build(c))
	s.durations = append(s.durations, time.Since(start))
	if seen.Unresolved != "" && len(seen.Faults) == 0 {
		err = s.blameIsolation(ctx, c)
	}
	return seen, err
}

// test is one trial.
func (s *search) test(ctx context.Context, c candidate) (minimize.Verdict, error) {
	if !s.canRun(c) {
		return minimize.Unresolved, nil
	}
	seen, err := s.observe(ctx, c)
	if err != nil {
		return minimize.Unresolved, err
	}
	verdict, err := s.judge.verdict(ctx, c, seen)
	if verdict == minimize.Fails {
		s.latest, s.latestOf = seen, c.key()
	}
	return verdict, err
}

func (s *search) testOf(c candidate) minimize.Test {
	return func(ctx context.Context) (minimize.Verdict, error) { return s.test(ctx, c) }
}

func (s *search) accept(c candidate) error {
	s.best = c
	return s.OnBest()
}

// guess makes the first of the candidates that fails the best, and reports whether one did.
func (s *search) guess(ctx context.Context, guesses ...candidate) (bool, error) {
	for _, c := range guesses {
		key := c.key()
		if key == s.best.key() {
			return true, nil
		}
		fails, err := s.reducer.Try(ctx, key, s.testOf(c))
		if err != nil {
			return false, err
		}
		if fails {
			return true, s.accept(c)
		}
	}
	return false, nil
}

// reduce delta-debugs the items in start. It gives up for good on a scope of which nearly all is needed.
func (s *search) reduce(ctx context.Context, what Scope, start minimize.Set, keeping func(minimize.Set) candidate) error {
	if len(start) == 0 || slices.Contains(s.left.Abandoned, what) {
		return nil
	}
	patience, inseparable := s.patience(), len(s.inseparable)
	reduced, err := s.reducer.Reduce(ctx, minimize.Items{
		Start: start,
		Test: func(ctx context.Context, keep minimize.Set) (minimize.Verdict, error) {
			return s.test(ctx, keeping(keep))
		},
		OnBest:   func(keep minimize.Set) error { return s.accept(keeping(keep)) },
		Key:      func(keep minimize.Set) string { return keeping(keep).key() },
		Patience: patience,
	})
	switch {
	case err != nil || reduced.Minimal:
	case 2*reduced.Keep.Len() > patience && inseparable == len(s.inseparable):
		s.left.Abandoned = append(s.left.Abandoned, what)
	default:
		s.left.Unresolved = true
	}
	return err
}

// reduceGroups delta-debugs groups of operations.
func (s *search) reduceGroups(ctx context.Context, items string, groups [][]int) error {
	base, all := s.best, minimize.All(len(groups))
	err := s.reduce(ctx, Scope{Items: items}, all, func(keep minimize.Set) candidate {
		return base.without(slices.Concat(minimize.Pick(groups, all.Minus(keep))...))
	})
	s.findProtected()
	return err
}

// patience is the number of trials without progress that a pass may spend: a few seconds' worth.
func (s *search) patience() int {
	const (
		worth        = 8 * time.Second
		recent       = 16
		fewest, most = 45, 150
	)
	var spent time.Duration
	last := s.durations[max(0, len(s.durations)-recent):]
	for _, duration := range last {
		spent += duration
	}
	return min(max(int(worth*time.Duration(len(last))/max(spent, 1)), fewest), most)
}

// free lists the operations of the best candidate that match and may go.
func (s *search) free(match func(*trace.Op) bool) []int {
	return slices.DeleteFunc(s.those(s.best, match), union(s.pinned, s.protected).Contains)
}

// outOfPatience reports whether so much has proved needed that the search should not begin on more.
func (s *search) outOfPatience() bool {
	const enough = 4
	return len(s.left.Abandoned) >= enough
}
