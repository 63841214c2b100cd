package minimize_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"trace-triage/minimize"
)

// A shape is a kind of problem: which of n items are needed, and how often they fail.
type shape struct {
	name   string
	n      int
	rate   float64
	needed func(random *rand.Rand, n int) minimize.Set
}

func scattered(k int) func(*rand.Rand, int) minimize.Set {
	return func(random *rand.Rand, n int) minimize.Set {
		var indices []int
		for len(indices) < k {
			if index := random.IntN(n); !slices.Contains(indices, index) {
				indices = append(indices, index)
			}
		}
		return minimize.Of(indices...)
	}
}

func adjacent(k int) func(*rand.Rand, int) minimize.Set {
	return func(random *rand.Rand, n int) minimize.Set {
		start := random.IntN(n - k + 1)
		return minimize.NewSet(minimize.Span{Start: start, End: start + k})
	}
}

func strided(k, stride int) func(*rand.Rand, int) minimize.Set {
	return func(random *rand.Rand, n int) minimize.Set {
		indices := []int{random.IntN(n - k*stride)}
		for len(indices) < k {
			indices = append(indices, indices[len(indices)-1]+stride)
		}
		return minimize.Of(indices...)
	}
}

type oracle = func(context.Context, minimize.Set) (minimize.Verdict, error)

// needs fails, at the given rate, when all the needed items are kept.
func needs(needed minimize.Set, rate float64, random *rand.Rand) oracle {
	return func(_ context.Context, keep minimize.Set) (minimize.Verdict, error) {
		if len(needed.Minus(keep)) == 0 && (rate == 1 || random.Float64() < rate) {
			return minimize.Fails, nil
		}
		return minimize.Passes, nil
	}
}

// An outcome is the end of a whole search, with the first run and the confirmation.
type outcome struct {
	minimize.Reduction
	rate   minimize.Rate
	trials int
	flaky  bool
}

func solve(t testing.TB, items minimize.Items) outcome {
	t.Helper()
	var search minimize.Search
	end := outcome{Reduction: minimize.Reduction{Keep: items.Start}}
	best := func(ctx context.Context) (minimize.Verdict, error) { return items.Test(ctx, end.Keep) }
	redo, err := search.Establish(t.Context(), best)
	for redo && err == nil {
		items.Start = end.Keep
		if end.Reduction, err = search.Reduce(t.Context(), items); err == nil {
			end.rate, redo, err = search.Confirm(t.Context(), best)
		}
	}
	if err != nil {
		t.Log(err)
	}
	end.trials, end.flaky = search.Trials(), search.Flaky()
	return end
}

// simulate returns the sorted trial counts of many seeds, and how many ended at exactly the needed items.
func (s shape) simulate(t testing.TB, seeds int) (trials []int, exact int) {
	t.Helper()
	for seed := range seeds {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		needed := s.needed(random, s.n)
		end := solve(t, minimize.Items{Start: minimize.All(s.n), Test: needs(needed, s.rate, random)})
		if len(needed.Minus(end.Keep)) > 0 {
			t.Fatalf("seed %d: kept %v, which lacks some of %v", seed, end.Keep, needed)
		}
		if slices.Equal(end.Keep, needed) && end.Minimal {
			exact++
		}
		trials = append(trials, end.trials)
	}
	slices.Sort(trials)
	return trials, exact
}

// costs bounds the median and the ninth decile of the number of trials, and the share of exact results.
var costs = []struct {
	shape
	median, ninthDecile int
	exact               float64
}{
	{shape{"0_of_1000", 1000, 1, scattered(0)}, 9, 9, 1},
	{shape{"1_of_1000", 1000, 1, scattered(1)}, 16, 22, 1},
	{shape{"3_of_1000", 1000, 1, scattered(3)}, 38, 44, 1},
	{shape{"10_of_1000", 1000, 1, scattered(10)}, 100, 110, 1},
	{shape{"100_of_1000", 1000, 1, scattered(100)}, 640, 680, 1},
	{shape{"20_adjacent_of_1000", 1000, 1, adjacent(20)}, 70, 80, 1},
	{shape{"20_strided_of_1000", 1000, 1, strided(20, 16)}, 100, 110, 1},
	{shape{"200_of_200", 200, 1, adjacent(200)}, 220, 220, 1},
	{shape{"1_of_50_million", 50_000_000, 1, scattered(1)}, 32, 38, 1},
	{shape{"3_of_1000_at_90%", 1000, 0.9, scattered(3)}, 130, 170, 0.9},
	{shape{"3_of_1000_at_60%", 1000, 0.6, scattered(3)}, 200, 300, 0.95},
	{shape{"3_of_1000_at_30%", 1000, 0.3, scattered(3)}, 340, 450, 0.95},
	{shape{"3_of_1000_at_10%", 1000, 0.1, scattered(3)}, 1000, 1500, 0.75},
	{shape{"1_of_4_at_30%", 4, 0.3, scattered(1)}, 100, 300, 0.95},
	{shape{"10_of_1000_at_30%", 1000, 0.3, scattered(10)}, 850, 1100, 0.95},
}

// BenchmarkTrials reports trials, all told, over 1,000 seeds of each shape.
func BenchmarkTrials(b *testing.B) {
	const seeds = 1000
	for _, cost := range costs {
		b.Run(cost.name, func(b *testing.B) {
			for b.Loop() {
				trials, exact := cost.simulate(b, seeds)
				b.ReportMetric(float64(trials[seeds/2]), "median-trials")
				b.ReportMetric(float64(trials[seeds*9/10]), "p90-trials")
				b.ReportMetric(float64(trials[seeds*99/100]), "p99-trials")
				b.ReportMetric(100*float64(exact)/seeds, "%exact")
			}
		})
	}
}
