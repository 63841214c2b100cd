package schedule

import (
	"slices"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"
)

const (
	// exactTime is what one comparison may spend on shortest edit scripts, which
	// take quadratic time where much differs.
	exactTime = time.Second
	// window is the number of operations aligned at once after that.
	window = 512
	// maxRunes is how many keys fit in runes, less the 2,048 surrogates.
	maxRunes = utf8.MaxRune + 1 - 2048
)

// A key stands for all that is compared of an operation.
type key uint64

// A match pairs a position in one sequence with a position in another.
type match struct{ a, b int }

// An aligner finds common subsequences with go-diff.
type aligner struct {
	left time.Duration
	// approximate says that some subsequence may not be the longest.
	approximate bool
}

// common returns rising matches between equal keys, as many as there can be.
func (al *aligner) common(a, b []key) []match {
	shorter := min(len(a), len(b))
	if slices.Equal(a[:shorter], b[:shorter]) {
		return appendRun(nil, match{}, shorter)
	}
	// Keys that only one side has cannot match, and cost the most time.
	runes := sharedRunes(a, b)
	textA, fromA := encode(a, runes)
	textB, fromB := encode(b, runes)
	matches := al.commonRunes(textA, textB)
	for i, m := range matches {
		matches[i] = match{fromA[m.a], fromB[m.b]}
	}
	return matches
}

func sharedRunes(a, b []key) map[key]rune {
	inA := make(map[key]bool, len(a))
	for _, k := range a {
		inA[k] = true
	}
	runes := map[key]rune{}
	var next rune
	for _, k := range b {
		if _, named := runes[k]; named || !inA[k] || len(runes) == maxRunes {
			continue
		}
		// go-diff passes runes through strings, in which all surrogates are equal.
		for utf16.IsSurrogate(next) {
			next++
		}
		runes[k] = next
		next++
	}
	return runes
}

func encode(keys []key, runes map[key]rune) (text []rune, from []int) {
	for i, k := range keys {
		if r, shared := runes[k]; shared {
			text, from = append(text, r), append(from, i)
		}
	}
	return text, from
}

func (al *aligner) commonRunes(a, b []rune) []match {
	if len(a)+len(b) <= 2*window || min(len(a), len(b)) < 2 {
		return matchesOf(differ().DiffMainRunes(a, b, false), match{})
	}
	if al.left > 0 {
		// DiffBisect takes a deadline without the heuristics that DiffTimeout turns
		// on. Past it, go-diff calls the rest deleted and does not say so.
		deadline := time.Now().Add(al.left)
		diffs := differ().DiffBisect(string(a), string(b), deadline)
		if al.left = time.Until(deadline); al.left > 0 {
			return matchesOf(diffs, match{})
		}
	}
	al.approximate = true
	return commonInWindows(a, b)
}

// commonInWindows takes linear time. Each window's later matches are found
// again in the next, where they are not near an edge.
func commonInWindows(a, b []rune) []match {
	var matches []match
	for at := (match{}); at.a < len(a) && at.b < len(b); {
		end := match{min(at.a+window, len(a)), min(at.b+window, len(b))}
		found := matchesOf(differ().DiffMainRunes(a[at.a:end.a], b[at.b:end.b], false), at)
		switch {
		case end == match{len(a), len(b)}:
			return append(matches, found...)
		case len(found) > 0:
			matches = append(matches, found[:(len(found)+1)/2]...)
			at = match{matches[len(matches)-1].a + 1, matches[len(matches)-1].b + 1}
		case len(a)-at.a > len(b)-at.b:
			at.a = end.a
		default:
			at.b = end.b
		}
	}
	return matches
}

func differ() *diffmatchpatch.DiffMatchPatch {
	differ := diffmatchpatch.New()
	differ.DiffTimeout = 0
	return differ
}

func matchesOf(diffs []diffmatchpatch.Diff, at match) []match {
	var matches []match
	for _, diff := range diffs {
		length := utf8.RuneCountInString(diff.Text)
		if diff.Type == diffmatchpatch.DiffEqual {
			matches = appendRun(matches, at, length)
		}
		if diff.Type != diffmatchpatch.DiffInsert {
			at.a += length
		}
		if diff.Type != diffmatchpatch.DiffDelete {
			at.b += length
		}
	}
	return matches
}

func appendRun(matches []match, from match, length int) []match {
	matches = slices.Grow(matches, length)
	for i := range length {
		matches = append(matches, match{from.a + i, from.b + i})
	}
	return matches
}

// fillGaps adds to rising matches of a and b what align finds between them.
func fillGaps(matches []match, a, b []int, align func(a, b []int) []match) []match {
	filled := make([]match, 0, min(len(a), len(b)))
	var from match
	for i := 0; i <= len(matches); i++ {
		to := match{len(a), len(b)}
		if i < len(matches) {
			to = matches[i]
		}
		if from.a < to.a && from.b < to.b {
			for _, m := range align(a[from.a:to.a], b[from.b:to.b]) {
				filled = append(filled, match{from.a + m.a, from.b + m.b})
			}
		}
		if i < len(matches) {
			filled = append(filled, to)
		}
		from = match{to.a + 1, to.b + 1}
	}
	return filled
}
