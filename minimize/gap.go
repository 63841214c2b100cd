package minimize

import (
	"math"
	"slices"
	"sort"
)

// A gap is the number of unneeded items between the edge of a sweep and the
// next needed one. A layout predicts the next gap from the earlier ones. It
// mixes three guesses and shifts its weight to whichever has been right.
type layout struct {
	weights      [guesses]float64
	total        int // items when the sweep began
	swept, found int // items decided so far, and the needed ones among them
	lastGap      int
}

const (
	scattered = iota // needed items lie anywhere, at a density that is learnt
	clustered        // a gap is as likely to have any number of digits
	regular          // the last gap repeats: a run, or a stride
	guesses
)

var firstWeights = [guesses]float64{scattered: 0.86, clustered: 0.08, regular: 0.06}

func newLayout(total int) *layout { return &layout{weights: firstWeights, total: total} }

// atLeast returns the chance, by each guess, that the next gap is n or more.
func (l *layout) atLeast(n int) (chances [guesses]float64) {
	open := l.total - l.swept
	if n > open {
		return chances
	}
	// A geometric prior on the number of needed items, with a mean of two.
	seen := float64(l.total)/2 + float64(l.swept)
	chances[scattered] = math.Pow(seen/(seen+float64(n)), float64(l.found+1))
	if l.found == 0 {
		// It is rare that nothing at all is needed.
		const discount = 0.9 / 3
		chances[scattered] = (chances[scattered] - discount) / (1 - discount)
	}
	chances[clustered] = 1 - 0.75*math.Log1p(float64(n))/math.Log1p(float64(open))
	if n <= l.lastGap {
		chances[regular] = 1
	}
	return chances
}

func (l *layout) chanceAtLeast(n int) float64 {
	sum := 0.0
	for guess, chance := range l.atLeast(n) {
		sum += l.weights[guess] * chance
	}
	return sum
}

// learn records a gap, and the needed item that ended it.
func (l *layout) learn(gap int) {
	from, beyond := l.atLeast(gap), l.atLeast(gap+1)
	evidence := l.chanceAtLeast(gap) - l.chanceAtLeast(gap+1)
	// No guess is ever ruled out: a run ends, and another begins.
	const renewal = 0.1
	for guess := range l.weights {
		posterior := l.weights[guess] * (from[guess] - beyond[guess]) / max(evidence, math.SmallestNonzeroFloat64)
		l.weights[guess] = (1-renewal)*posterior + renewal*(firstWeights[guess]+1.0/guesses)/2
	}
	l.swept, l.found, l.lastGap = l.swept+gap+1, l.found+1, gap
}

// A gapBelief is the posterior over one gap. A trial cuts some items from the
// edge: a failure proves that the gap is at least that long, and a miss makes
// it less likely, by the chance of a miss.
type gapBelief struct {
	prior  *layout
	proven int   // the gap is at least this
	limit  int   // and at most this
	missed []int // cuts beyond proven that did not fail, ascending
}

// next returns the cut whose trial tells the most, or false if the gap is known.
func (b *gapBelief) next(missChance float64) (cut int, ok bool) {
	// A wrong stop only keeps one item too many, which the last stage removes.
	const doubt = 0.05
	all := b.weightFrom(b.proven, missChance)
	further := b.weightFrom(b.proven+1, missChance)
	if b.proven == b.limit || slices.Contains(b.missed, b.proven+1) && further <= doubt*all {
		return 0, false
	}
	// The best odds for a one-sided test fall from 1/2 to 1/e as misses get common.
	target := all * (0.5 - (0.5-1/math.E)*missChance)
	cut = b.proven + 1 + sort.Search(b.limit-b.proven-1, func(i int) bool {
		return b.weightFrom(b.proven+1+i, missChance) <= target
	})
	worth := func(cut int) float64 { return information(b.weightFrom(cut, missChance)/all, missChance) }
	if cut > b.proven+1 && worth(cut-1) >= worth(cut) {
		cut--
	}
	return cut, true
}

// information returns what a trial tells on average, given the chance that its candidate is enough.
func information(enough, missChance float64) float64 {
	return entropy(enough*(1-missChance)) - enough*entropy(missChance)
}

func entropy(p float64) float64 {
	if p <= 0 || p >= 1 {
		return 0
	}
	return -p*math.Log2(p) - (1-p)*math.Log2(1-p)
}

// weightFrom returns the posterior weight, not normalised, of gaps of n or more.
func (b *gapBelief) weightFrom(n int, missChance float64) float64 {
	weight, likelihood, tail := 0.0, 1.0, b.prior.chanceAtLeast(n)
	for _, cut := range b.missed {
		if cut > n {
			beyond := b.prior.chanceAtLeast(cut)
			weight += likelihood * (tail - beyond)
			n, tail = cut, beyond
		}
		likelihood *= missChance
	}
	return weight + likelihood*tail
}

func (b *gapBelief) miss(cut int) {
	i, _ := slices.BinarySearch(b.missed, cut)
	b.missed = slices.Insert(b.missed, i, cut)
}

// prove records a failure, and returns how many misses of smaller cuts it shows to be false.
func (b *gapBelief) prove(cut int) int {
	smaller, _ := slices.BinarySearch(b.missed, cut)
	covered, _ := slices.BinarySearch(b.missed, cut+1)
	b.proven, b.missed = cut, b.missed[covered:]
	return smaller
}
