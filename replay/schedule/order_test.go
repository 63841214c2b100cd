package schedule

import (
	"math/rand/v2"
	"slices"
	"testing"

	"trace-triage/replay/trace"
)

func TestOrderMatchesBruteForceClosure(t *testing.T) {
	for seed := range uint64(400) {
		recorded := randomTrace(t, rand.New(rand.NewPCG(seed, 0)), 70)
		order := NewOrder(recorded)
		for a, row := range bruteForce(recorded) {
			for b, want := range row {
				if order.Before(a, b) != want {
					t.Fatalf("seed %d: Before(%d, %d) is not %v", seed, a, b, want)
				}
			}
		}
	}
}

func TestShortLivedStreamsKeepClocksNarrow(t *testing.T) {
	b := newBuilder(t)
	for range 500 {
		for range 3 {
			b.launch(b.stream(true), "work")
		}
		b.add(trace.Op{Kind: trace.SyncDevice})
	}
	if width := slices.Max(NewOrder(b.valid()).chain) + 1; width != 3 {
		t.Errorf("1,500 streams, three at a time, took %d chains", width)
	}
}

func BenchmarkOrder100000Launches(b *testing.B) {
	recorded := pipeline(b, 50_000, 19)
	for b.Loop() {
		NewOrder(recorded)
	}
}
