package schedule

import (
	"math/rand/v2"
	"slices"
	"testing"

	"trace-triage/replay/trace"
)

func TestSubtraceKeepsExactlyTheOrder(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 1))
		length := 60
		if seed%40 == 0 {
			length = 3 * polishLimit
		}
		whole := randomTrace(t, random, length)
		share := random.Float64()
		var chosen []int
		for i := range whole.Ops {
			if whole.Ops[i].IsWork() && random.Float64() < share {
				chosen = append(chosen, i)
			}
		}
		part := NewOrder(whole).Subtrace(chosen)
		if err := part.Validate(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if work := len(slices.DeleteFunc(slices.Clone(part.Ops), func(op trace.Op) bool { return !op.IsWork() })); work != len(chosen) {
			t.Fatalf("seed %d: %d of %d chosen operations are left", seed, work, len(chosen))
		}
		if a, b, changed := changedOrder(whole, part); changed {
			t.Fatalf("seed %d: the order of operations %d and %d changed", seed, a, b)
		}
	}
}

func changedOrder(whole, part *trace.Trace) (a, b trace.OpID, changed bool) {
	matters := func(op *trace.Op) bool {
		return op.IsWork() || op.Kind == trace.Free || op.Kind == trace.Alloc && part.InStream(op)
	}
	want, got := bruteForce(whole), bruteForce(part)
	for i := range part.Ops {
		for j := range part.Ops {
			if a, b := &part.Ops[i], &part.Ops[j]; matters(a) && matters(b) && want[a.ID-1][b.ID-1] != got[i][j] {
				return a.ID, b.ID, true
			}
		}
	}
	return 0, 0, false
}

func TestSubtraceDropsWhatNoSurvivorNeeds(t *testing.T) {
	whole := pipeline(t, 300, 19)
	launches := launchesOf(whole)
	for name, test := range map[string]struct {
		chosen []int
		want   []trace.Kind
	}{
		"the racing pair": {launches[36:38], []trace.Kind{trace.Alloc, trace.Alloc, trace.Launch, trace.Launch}},
		"one stream":      {[]int{launches[0], launches[598]}, []trace.Kind{trace.Alloc, trace.Launch, trace.Launch}},
		"two streams": {
			[]int{launches[0], launches[599]},
			[]trace.Kind{trace.Alloc, trace.Alloc, trace.Launch, trace.RecordEvent, trace.WaitEvent, trace.Launch},
		},
		"nothing": {},
	} {
		if got := kindsOf(NewOrder(whole).Subtrace(test.chosen)); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

func TestSubtraceKeepsLimitsAndTheFreeBeforeADanglingUse(t *testing.T) {
	b := newBuilder(t)
	b.add(trace.Op{Kind: trace.SetLimit, Limit: &trace.Limit{Value: 1}})
	b.alloc(8)
	freed := trace.Pointer{Buffer: b.alloc(8)}
	b.add(trace.Op{Kind: trace.Free, Dst: freed, Blocking: true})
	b.launch(trace.LegacyStream, "late", freed)
	got := kindsOf(NewOrder(b.valid()).Subtrace(launchesOf(b.Trace)))
	if want := []trace.Kind{trace.SetLimit, trace.Alloc, trace.Free, trace.Launch}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func kindsOf(t *trace.Trace) []trace.Kind {
	var kinds []trace.Kind
	for _, op := range t.Ops {
		kinds = append(kinds, op.Kind)
	}
	return kinds
}

func BenchmarkSubtraceOf10000Launches(b *testing.B) {
	whole := pipeline(b, 5_000, 19)
	order, half := NewOrder(whole), launchesOf(whole)[:5_000]
	for b.Loop() {
		order.Subtrace(half)
	}
}
