package parser

import "strconv"

// Horovod's coordinator names the ranks that have not joined a collective.
var horovodDialect = dialect{opening[missingRanksLine](anywhere, "missing ranks: ")}

// HorovodAllreduce_loss_0 [missing ranks: 1, 2]
type missingRanksLine struct {
	First number `parser:"'missing' 'ranks' ':' @Number (',' | ']')"`
}

func (s *missingRanksLine) apply(a *assembler, l *line) {
	a.emit(&Wait{Span: a.here(), From: "Horovod", Awaited: []string{strconv.Itoa(l.int(&s.First))}})
}
