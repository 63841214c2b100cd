// Package minimize shrinks whatever makes a test fail: a set of items, or some
// integers. It knows nothing of what they stand for.
//
// One [Search] serves all the passes over one failure:
//
//	var search minimize.Search
//	search.Establish(ctx, testOriginal) // is there a failure?
//	for redo := true; redo; {
//		search.Try(...); search.Reduce(...); search.Shrink(...) // in any order
//		rate, redo, err = search.Confirm(ctx, testBest)
//	}
//
// The oracle is one-sided: one failure proves that a candidate is enough, and a
// pass proves nothing if the failure is flaky. A search starts out trusting
// passes, and checks that trust by running the best candidate again when passes
// pile up. Once a candidate has both passed and failed, it measures the rate
// and repeats trials as far as that rate requires. So an oracle must run every
// time that it is called, and leave caching to the search.
//
// Whatever error ends a search, the result that comes with it is the best so far.
package minimize

import (
	"context"
	"errors"
)

// A Verdict is the outcome of one trial.
type Verdict uint8

// Only Fails makes a candidate the new best.
const (
	Unresolved     Verdict = iota // the trial says nothing: a time-out, a dead worker
	Passes                        // nothing went wrong
	Fails                         // the failure that is being kept
	FailsOtherwise                // another failure, or a candidate that is not valid
)

// A Test runs one fixed candidate. An error ends the search.
type Test func(context.Context) (Verdict, error)

var (
	// ErrBudget means that the search has used its MaxTrials.
	ErrBudget = errors.New("the budget of trials is spent")
	// ErrVanished means that a candidate which once failed no longer does.
	ErrVanished = errors.New("the failure no longer shows")
)

// A Search holds what is known about one failure: the verdicts so far, and
// whether it is flaky. The zero value is ready. It runs one trial at a time.
type Search struct {
	// MaxTrials bounds the trials of Try, Reduce and Shrink together. Zero means no bound.
	MaxTrials int
	// Attempts is how often Establish looks for the failure. Zero means 20,
	// which misses a failure of rate 30% less than once in a thousand.
	Attempts int

	trials   int
	failures int
	doubt    int // recent misses, less two for each failure
	controls int // reruns of the best candidate that failed, as they should
	flaky    bool
	rate     Rate // over the trials of candidates that are known to be enough
	tallies  map[string]*tally
	scopes   int // calls of Reduce and Shrink, whose default keys must not collide
}

// A tally is what the trials of one candidate have shown.
type tally struct {
	failed             bool
	misses, unresolved int
	otherwise          bool
}

// Trials returns how many times an oracle has been called.
func (s *Search) Trials() int { return s.trials }

// Flaky reports whether one candidate has been seen both to fail and to pass.
func (s *Search) Flaky() bool { return s.flaky }

// Try reports whether one candidate fails, repeating it as far as the rate of
// the failure requires. The key names the candidate in the cache of verdicts,
// which the Key functions of [Items] and [Numbers] share. An empty key is not cached.
func (s *Search) Try(ctx context.Context, key string, test Test) (bool, error) {
	seen := s.tally(key)
	err := s.settle(ctx, seen, test)
	return seen.failed, err
}

func (s *Search) tally(key string) *tally {
	if key == "" {
		return &tally{}
	}
	if s.tallies == nil {
		s.tallies = map[string]*tally{}
	}
	if s.tallies[key] == nil {
		s.tallies[key] = &tally{}
	}
	return s.tallies[key]
}

// settle runs a candidate until it fails, or further trials would be wasted.
func (s *Search) settle(ctx context.Context, seen *tally, test Test) error {
	for !s.settled(seen) {
		if err := s.sample(ctx, seen, test); err != nil {
			return err
		}
	}
	return nil
}

func (s *Search) settled(seen *tally) bool {
	return seen.failed || s.refuted(seen) || seen.unresolved >= min(s.repeats(), maxUnresolved)
}

// refuted reports whether a candidate has missed often enough to be believed.
func (s *Search) refuted(seen *tally) bool { return !seen.failed && seen.misses >= s.repeats() }

// sample runs a candidate once, within the budget.
func (s *Search) sample(ctx context.Context, seen *tally, test Test) error {
	if s.MaxTrials > 0 && s.trials >= s.MaxTrials {
		return ErrBudget
	}
	verdict, err := s.run(ctx, test)
	if err != nil {
		return err
	}
	switch verdict {
	case Fails:
		s.flaky = s.flaky || seen.misses > 0
		s.rate = s.rate.plus(Rate{Failures: 1, Trials: 1 + seen.misses})
		seen.failed, seen.misses = true, 0
	case Unresolved:
		seen.unresolved++
	default:
		seen.misses++
		seen.otherwise = seen.otherwise || verdict == FailsOtherwise
	}
	return nil
}

func (s *Search) run(ctx context.Context, test Test) (Verdict, error) {
	if err := ctx.Err(); err != nil {
		return Unresolved, err
	}
	s.trials++
	verdict, err := test(ctx)
	if err != nil {
		return Unresolved, err
	}
	if verdict == Fails {
		s.failures, s.doubt = s.failures+1, max(0, s.doubt-2)
		return Fails, nil
	}
	s.doubt++
	// A trial that was cut short may look like a pass.
	return verdict, ctx.Err()
}
