package shrink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"trace-triage/internal/oracle"
	"trace-triage/minimize"
	"trace-triage/replay/trace"
)

// A search shrinks one trace around one failure.
type search struct {
	*subject
	engine *minimize.Search
	oracle oracle.Oracle
	judge  *judge
	target oracle.Fault
	// anchor is the launch at fault, or none. It is among the pinned operations, which always stay.
	anchor int
	pinned minimize.Set

	best   candidate
	latest oracle.Observation // of best
	onBest func() error
	onPass func(name string)

	zeroHazards
	isolation
	shortfall
	inputTypes map[int]elementType
	durations  []time.Duration // of the trials
}

// A shortfall is why a result may not be 1-minimal.
type shortfall struct {
	abandoned []string // what the search gave up on: "the launches", "the data of buf3"
	doubtful  bool     // a trial that minimality rests on had no result
	culprits  []int    // launches that stay though the failure does without them
	cutShort  bool     // too many launches are left to narrow each by itself
}

func newSearch(t *trace.Trace, failure *detection) *search {
	s := &search{
		subject: newSubject(t), engine: failure.engine, oracle: failure.oracle, target: failure.seen.Faults[0],
		latest: failure.seen, inputTypes: map[int]elementType{},
		isolation: isolation{hasPTX: map[trace.ModuleID]bool{}, inseparable: map[trace.KernelID]bool{}},
	}
	s.anchor, s.best = s.indexOf(s.target.Op), s.upTo(len(t.Ops))
	if s.anchor != none {
		s.pinned = intersection(minimize.Of(s.anchor, s.indexOf(s.target.Rival)), s.best.ops)
		s.best = s.upTo(s.pinned[len(s.pinned)-1].End)
		if !isLaunch(&t.Ops[s.anchor]) {
			s.anchor = none // a transfer that races
		}
	}
	s.judge = newJudge(s, failure.seen)
	return s
}

// shrink runs the passes until none of them removes anything.
func (s *search) shrink(ctx context.Context) error {
	passes := []pass{{"launches", s.reduceLaunches}, {"transfers", s.reduceTransfers}}
	if !s.zerosFail {
		passes = append(passes, pass{"blocks", s.reduceBlocks}, pass{"data", s.reduceData})
	}
	for before, blamed := "", 0; before != s.best.key() || blamed != len(s.inseparable); {
		before, blamed = s.best.key(), len(s.inseparable)
		s.shortfall = shortfall{abandoned: s.abandoned}
		for _, p := range passes {
			s.onPass(p.name)
			if err := p.run(ctx); err != nil {
				return err
			}
		}
	}
	if s.zerosFail {
		return s.dropControl(ctx)
	}
	return s.restoreCulprit(ctx)
}

type pass struct {
	name string
	run  func(context.Context) error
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
		s.latest = seen
	}
	return verdict, err
}

func (s *search) testOf(c candidate) minimize.Test {
	return func(ctx context.Context) (minimize.Verdict, error) { return s.test(ctx, c) }
}

func (s *search) accept(c candidate) error {
	s.best = c
	return s.onBest()
}

// guess makes the first of the candidates that fails the best, and reports whether one did.
func (s *search) guess(ctx context.Context, guesses ...candidate) (bool, error) {
	for _, c := range guesses {
		key := c.key()
		if key == s.best.key() {
			return true, nil
		}
		fails, err := s.engine.Try(ctx, key, s.testOf(c))
		if err != nil {
			return false, err
		}
		if fails {
			return true, s.accept(c)
		}
	}
	return false, nil
}

// reduce delta-debugs the items in start. It gives up for good on a subject of
// which nearly all is needed.
func (s *search) reduce(ctx context.Context, what string, start minimize.Set, keeping func(minimize.Set) candidate) error {
	if len(start) == 0 || slices.Contains(s.abandoned, what) {
		return nil
	}
	patience, blamed := s.patience(), len(s.inseparable)
	reduced, err := s.engine.Reduce(ctx, minimize.Items{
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
	case 2*reduced.Keep.Len() > patience && blamed == len(s.inseparable):
		s.abandoned = append(s.abandoned, what)
	default:
		s.doubtful = true
	}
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
	return slices.DeleteFunc(s.those(s.best, match), union(s.pinned, s.props).Contains)
}

func (s *search) kernelName(launch int) string {
	return bareName(s.Kernels[s.Ops[launch].Launch.Kernel])
}

func (s *search) describeOp(i int) string {
	if isLaunch(&s.Ops[i]) {
		return fmt.Sprintf("%s (operation %d)", s.kernelName(i), s.Ops[i].ID)
	}
	return fmt.Sprintf("%v (operation %d)", s.Ops[i].Dst, s.Ops[i].ID)
}

// outOfPatience reports whether so much has proved needed that the search should not begin on more.
func (s *search) outOfPatience() bool {
	const enough = 4
	return len(s.abandoned) >= enough
}
