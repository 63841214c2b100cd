package minimize

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSetsAgreeWithPlainLists(t *testing.T) {
	const universe = 40
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() []int {
		density := random.Float64()
		return slices.DeleteFunc(slices.Collect(All(universe).Indices()), func(int) bool { return random.Float64() > density })
	}
	same := func(what string, got Set, want []int) {
		t.Helper()
		if !slices.Equal(got, Of(want...)) || !slices.Equal(slices.Collect(got.Indices()), want) || got.Len() != len(want) {
			t.Fatalf("%s: got %v, want %v", what, got, want)
		}
	}
	for range 2000 {
		a, b := pick(), pick()
		same("minus", Of(a...).Minus(Of(b...)), slices.DeleteFunc(slices.Clone(a), func(i int) bool { return slices.Contains(b, i) }))
		same("union", NewSet(slices.Concat(Of(a...), Of(b...))...), slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))))
		end := random.IntN(len(a) + 1)
		first := random.IntN(end + 1)
		same("slice", Of(a...).slice(first, end), a[first:end])
		if index := random.IntN(universe+2) - 1; Of(a...).Contains(index) != slices.Contains(a, index) {
			t.Fatalf("%v is wrong about %d", a, index)
		}
	}
}

func TestSetString(t *testing.T) {
	if got := Of(9, 3, 8, 7).String(); got != "3,7-9" {
		t.Errorf("got %s", got)
	}
}
