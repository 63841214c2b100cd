package cause

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"trace-triage/internal/words"
)

func commas[N int | uint64](n N) string { return humanize.BigComma(new(big.Int).SetUint64(uint64(n))) }

// count is [words.Count] for sizes too, which a log may give up to 2^64.
func count[N int | uint64](n N, noun string) string {
	return commas(n) + " " + words.Plural(int(min(n, 2)), noun)
}

// sentence ends text with a full stop.
func sentence(text string) string { return strings.TrimRight(text, ". ") + "." }

// RankList writes sorted ranks for a reader: "rank 3", "ranks 0-7 and 9".
func RankList(ranks []string) string {
	const most = 12
	var parts []string
	for i := 0; i < len(ranks); i++ {
		if len(parts) >= most {
			parts = append(parts, commas(len(ranks)-i)+" more")
			break
		}
		first := i
		for start, err := strconv.Atoi(ranks[i]); err == nil && i+1 < len(ranks) && ranks[i+1] == strconv.Itoa(start+i+1-first); {
			i++
		}
		if i-first < 2 {
			parts = append(parts, ranks[first:i+1]...)
		} else {
			parts = append(parts, ranks[first]+"-"+ranks[i])
		}
	}
	return english.PluralWord(len(ranks), "rank", "") + " " + english.WordSeries(parts, "and")
}
