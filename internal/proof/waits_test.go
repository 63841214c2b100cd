package proof

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"trace-triage/minimize"
	"trace-triage/replay"
	"trace-triage/replay/schedule"
	"trace-triage/replay/trace"
)

func rounds(p *program, count int, racy func(round int) bool) (missing []schedule.Pair) {
	for round := 1; round <= count; round++ {
		produce := p.in(p.one, "slow_set", p.slot, round)
		if !racy(round) {
			p.waitFor(p.two, p.one)
		}
		if consume := p.in(p.two, "add", p.total, p.slot); racy(round) {
			missing = append(missing, schedule.Pair{First: produce, Second: consume})
		}
		p.waitFor(p.one, p.two)
	}
	return missing
}

func onePair(first, second int) []schedule.Pair {
	return []schedule.Pair{{First: first, Second: second}}
}

var noWaits []schedule.Pair

// hazards are programs, each of which returns the waits that it lacks.
var hazards = map[string]func(p *program) []schedule.Pair{
	"one round":   func(p *program) []schedule.Pair { return rounds(p, 30, func(r int) bool { return r == 19 }) },
	"every round": func(p *program) []schedule.Pair { return rounds(p, 6, func(int) bool { return true }) },
	"no round":    func(p *program) []schedule.Pair { return rounds(p, 6, func(int) bool { return false }) },
	"a race that timing hides": func(p *program) []schedule.Pair {
		return onePair(p.in(p.one, "set", p.slot, 1), p.in(p.two, "slow_add", p.total, p.slot))
	},
	"a race that ends in a fault": func(p *program) []schedule.Pair {
		return onePair(p.in(p.one, "slow_set", p.slot, 1), p.in(p.two, "check", p.slot))
	},
	"a result that is freed and never read back": func(p *program) []schedule.Pair {
		defer p.Free(p.slot)
		return onePair(p.in(p.one, "set", p.slot, 1), p.in(p.two, "set", p.slot, 2))
	},
	"separate parts of one buffer": func(p *program) []schedule.Pair {
		p.in(p.one, "slow_set", element(p.slot, 0), 1)
		p.in(p.two, "set", element(p.slot, 1), 2)
		return noWaits
	},
	"noise beside a race": func(p *program) []schedule.Pair {
		p.in(p.one, "noise", p.Alloc(1))
		return onePair(p.in(p.one, "slow_set", p.slot, 1), p.in(p.two, "add", p.total, p.slot))
	},
	"noise alone": func(p *program) []schedule.Pair {
		p.in(p.one, "noise", p.total)
		p.in(p.two, "noise", p.total)
		return noWaits
	},
	"bystanders in the same buffer": func(p *program) []schedule.Pair {
		p.in(p.one, "stash", p.slot)
		p.waitFor(p.two, p.one)
		writer := p.in(p.one, "set_stashed", element(p.slot, 1))
		for i := range int64(4) {
			p.in(p.one, "set", element(p.slot, 2+i), 1)
			p.in(p.two, "set", element(p.slot, 8+i), 1)
		}
		return onePair(writer, p.in(p.two, "add", p.total, p.slot))
	},
	"a pointer that no argument shows": func(p *program) []schedule.Pair {
		p.in(p.one, "stash", p.slot)
		p.waitFor(p.two, p.one)
		return onePair(p.in(p.one, "set_stashed"), p.in(p.two, "add", p.total, p.slot))
	},
	"a buffer that goes back to the pool too soon": func(p *program) []schedule.Pair {
		pooled := trace.Buffer{Memory: trace.Pooled, Size: 64, Address: 0x1000}
		p.Stream = p.one
		old := p.Declare(pooled)
		p.in(p.one, "set", old, 1)
		p.waitFor(p.two, p.one)
		reader := p.in(p.two, "slow_add", p.total, old)
		p.Stream = p.one
		p.Add(trace.Op{Kind: trace.Free, Dst: old})
		return onePair(reader, p.in(p.one, "set", p.Declare(pooled), 2))
	},
	"reuse that the driver orders": func(p *program) []schedule.Pair {
		pooled := trace.Buffer{Memory: trace.Pooled, Size: 64, Address: 0x1000}
		p.Stream = p.one
		old := p.Declare(pooled)
		p.in(p.one, "slow_set", old, 1)
		p.Add(trace.Op{Kind: trace.Free, Dst: old})
		p.in(p.one, "set", p.slot, 1)
		p.Stream = p.two
		p.in(p.two, "set", p.Declare(pooled), 2)
		return noWaits
	},
	"the host's own store": func(p *program) []schedule.Pair {
		pinned := p.Declare(trace.Buffer{Memory: trace.Pinned, Size: 4})
		writer := p.in(p.one, "slow_set", pinned, 1)
		return onePair(writer, int(p.Add(trace.Op{Kind: trace.HostWrite, Dst: pinned, Size: 4, Data: &trace.Data{}}))-1)
	},
}

func TestFindsExactlyTheMissingWaits(t *testing.T) {
	replayer := fakeReplayer(t)
	for name, hazard := range hazards {
		t.Run(name, func(t *testing.T) {
			p := newProgram(t)
			want := hazard(p)
			found, err := FindMissingWaits(t.Context(), validating(t, replayer), p.end())
			if err != nil {
				t.Fatal(err)
			}
			if got := pairsOf(found.Waits); !slices.Equal(got, want) {
				t.Errorf("got %v, want %v: %+v", got, want, found)
			}
			if len(want) > 0 && (found.Verdict != Confirmed || !found.Minimal) || len(want) == 0 && found.Verdict != Independent && found.Verdict != Ordered {
				t.Errorf("got %+v", found)
			}
			if noisy := strings.Contains(name, "noise"); noisy != (len(found.Varies) > 0) {
				t.Errorf("these results vary: %v", found.Varies)
			}
		})
	}
}

func TestTheOracleFailsWhereAWaitIsMissing(t *testing.T) {
	replayer := fakeReplayer(t)
	for name, hazard := range hazards {
		p, want := newProgram(t), minimize.Passes
		if len(hazard(p)) > 0 {
			want = minimize.Fails
		}
		if got, err := DependsOnSchedule(t.Context(), replayer, p.end()); got != want || err != nil {
			t.Errorf("%s: got %v and %v, want %v", name, got, err, want)
		}
	}
}

func TestTheRacingPairAloneStillFails(t *testing.T) {
	p := newProgram(t)
	pair := hazards["one round"](p)[0]
	alone := schedule.NewOrder(p.end()).Subtrace([]int{pair.First, pair.Second})
	if got, err := DependsOnSchedule(t.Context(), fakeReplayer(t), alone); got != minimize.Fails || err != nil {
		t.Errorf("got %v and %v", got, err)
	}
}

func validating(t *testing.T, replayer Replayer) Replayer {
	return func(ctx context.Context, variant *trace.Trace, serial bool, limit time.Duration) (*replay.Result, error) {
		if err := variant.Validate(); err != nil {
			t.Error(err)
		}
		return replayer(ctx, variant, serial, limit)
	}
}

func TestNothingIsDecidedWithoutASerialisedResult(t *testing.T) {
	replayer := fakeReplayer(t)
	for want, spoil := range map[string]func(*program){
		"fails even when serialised":  func(p *program) { p.in(p.one, "check", p.Alloc(1)) },
		"leave out cuStreamWaitValue": func(p *program) { p.Add(trace.Op{Kind: trace.Unsupported, Call: "cuStreamWaitValue"}) },
	} {
		p := newProgram(t)
		spoil(p)
		hazards["one round"](p)
		found, err := FindMissingWaits(t.Context(), replayer, p.end())
		if err != nil || found.Verdict != Undecided || !strings.Contains(found.Reason, want) {
			t.Errorf("want %q, got %+v and %v", want, found, err)
		}
	}
}

func TestAnOrderThatHangsIsForcedOnlyOnce(t *testing.T) {
	p, replayer, hangs := newProgram(t), fakeReplayer(t), 0
	want := onePair(p.in(p.one, "slow_set", p.slot, 1), p.in(p.two, "add", p.total, p.slot))
	spinning := func(ctx context.Context, variant *trace.Trace, serial bool, limit time.Duration) (*replay.Result, error) {
		if first := slices.IndexFunc(variant.Ops, func(op trace.Op) bool { return op.Launch != nil }); variant.Ops[first].Stream == p.two {
			hangs++
			return &replay.Result{Ending: replay.TimedOut}, nil
		}
		return replayer(ctx, variant, serial, limit)
	}
	found, err := FindMissingWaits(t.Context(), spinning, p.end())
	if err != nil || hangs != 1 || !found.Hung || !slices.Equal(pairsOf(found.Waits), want) {
		t.Errorf("after %d hangs, got %+v and %v", hangs, found, err)
	}
}
