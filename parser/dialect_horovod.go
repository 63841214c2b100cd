package parser

import "strconv"

// Horovod's coordinator names the ranks that have not joined a collective.
var horovodDialect = dialect{opening[missingRanksLine](anywhere, "missing ranks: ")}

// HorovodAllreduce_loss_0 [missing ranks: 1, 2]
type missingRanksLine struct {
	Ranks []missingRank `parser:"'missing' 'ranks' ':' @@+"`
}

// Horovod ends a long list with dots.
type missingRank struct {
	Rank number `parser:"@Number (',' | ']' | '.')"`
}

func (s *missingRanksLine) apply(a *assembler, l *line) {
	wait := &Wait{Span: a.here(), From: "Horovod"}
	for i := range s.Ranks {
		wait.Awaited = append(wait.Awaited, strconv.Itoa(l.int(&s.Ranks[i].Rank)))
	}
	a.emit(wait)
}
