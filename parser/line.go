package parser

import (
	"bytes"
	"math"
)

// A line is a parsed line of the log. It doubles as a template: a later line
// that differs only in its numbers is matched against it without being lexed,
// and overwrites those numbers. That is all that a flood pays.
type line struct {
	*shape
	raw     string
	body    int // where the prefix ends
	marked  bool
	rank    rankName
	tokens  []token
	numbers []uint64 // by token offset; then the rank's number, then a slot for those nobody reads

	mayEndAssert bool

	// The CUDA error that the line prints, once it has been judged.
	printed *RuntimeError

	holes []hole
	tail  string // the text after the last hole
	next  [2]*line
}

// A hole is a number that may vary, and the fixed text before it.
type hole struct {
	before   string
	slot     int32
	inPrefix bool // plain digits, as in a timestamp
}

func (l *line) number(n *number) uint64 { return l.numbers[n.Pos.Offset] }

func (l *line) int(n *number) int { return int(min(l.number(n), math.MaxInt)) }

func (l *line) text(t text) string {
	if len(t) == 0 {
		return ""
	}
	return l.raw[l.tokens[t[0].Pos.Offset-1].start:l.tokens[t[len(t)-1].Pos.Offset-1].end]
}

func captured(n *number) bool { return n.Pos.Offset != 0 }

func (l *line) rankSlot() int { return len(l.numbers) - 2 }

func newLine(raw []byte, p prefix, tokens []token, s *shape) *line {
	l := &line{
		shape: s, raw: string(raw), body: p.end, marked: p.marked, rank: p.rank,
		tokens: append([]token(nil), tokens...), numbers: make([]uint64, len(tokens)+3),
	}
	l.holes = make([]hole, 0, 8)
	fixedFrom := 0
	addHole := func(start, end, slot int, value uint64) {
		l.holes = append(l.holes, hole{l.raw[fixedFrom:start], int32(slot), start < p.end})
		l.numbers[slot], fixedFrom = value, end
	}
	for at := 0; at < p.end; at++ {
		value, end := scanDigits(raw[:p.end], at)
		switch {
		case end == at:
			continue
		case p.rank.numbered && at == p.rankAt:
			addHole(at, end, l.rankSlot(), value)
		case at < p.nameAt || at >= p.nameEnd:
			addHole(at, end, l.rankSlot()+1, value)
		}
		at = end
	}
	for i, t := range tokens {
		if t.symbol != symbolNumber {
			continue
		}
		value, _ := scanNumber(raw, int(t.start))
		// Numbers in a name are part of it.
		if l.numbers[i+1] = value; !s.inText[i] {
			addHole(int(t.start), int(t.end), i+1, value)
		}
	}
	l.tail, l.mayEndAssert = l.raw[fixedFrom:], mayEndAssert(l)
	return l
}

func scanDigits(raw []byte, at int) (value uint64, end int) {
	for end = at; end < len(raw) && isDigit(raw[end]); end++ {
		value = value*10 + uint64(raw[end]-'0')
	}
	return value, end
}

// match reports whether raw is l with other numbers, and takes them over. After
// a failure l's numbers mean nothing until it matches again.
func (l *line) match(raw []byte) bool {
	at := 0
	for i := range l.holes {
		h := &l.holes[i]
		start := at + len(h.before)
		if start >= len(raw) {
			return false
		}
		if len(h.before) == 1 { // the comma between coordinates is not worth a call
			if raw[at] != h.before[0] {
				return false
			}
		} else if string(raw[at:start]) != h.before {
			return false
		}
		if h.inPrefix {
			l.numbers[h.slot], at = scanDigits(raw, start)
		} else {
			l.numbers[h.slot], at = scanNumber(raw, start)
		}
		if at == start {
			return false
		}
	}
	return string(raw[at:]) == l.tail
}

// A lineCache finds the template for a line: first among those that followed
// the last one before, then by a hash that ignores numbers.
type lineCache struct {
	byHash map[uint64][]*line
	size   int
	last   *line
}

const (
	maxLinesSize = 2 << 20 // bytes
	maxBucket    = 8
)

func (c *lineCache) predict(raw []byte) *line {
	if c.last == nil {
		return nil
	}
	for _, next := range &c.last.next {
		if next != nil && next.match(raw) {
			c.last = next
			return next
		}
	}
	return nil
}

func (c *lineCache) find(raw []byte) (*line, uint64) {
	hash := hashWithoutNumbers(raw)
	for _, l := range c.byHash[hash] {
		if l.match(raw) {
			c.follow(l)
			return l, hash
		}
	}
	return nil, hash
}

func (c *lineCache) add(l *line, hash uint64) {
	const perLine, perToken = 256, 48
	if c.size += perLine + len(l.raw) + perToken*len(l.tokens); c.size > maxLinesSize || c.byHash == nil {
		*c = lineCache{byHash: map[uint64][]*line{}}
	}
	bucket := c.byHash[hash]
	if len(bucket) == maxBucket {
		bucket = append(bucket[:0], bucket[1:]...)
	}
	c.byHash[hash] = append(bucket, l)
	c.follow(l)
}

func (c *lineCache) follow(l *line) {
	if c.last != nil {
		c.last.next = [2]*line{l, c.last.next[0]}
	}
	c.last = l
}

func hashWithoutNumbers(raw []byte) (hash uint64) {
	for _, c := range raw {
		if digitValue[c] >= 16 && c != ',' {
			hash = hash*31 + uint64(c)
		}
	}
	return hash
}

// markerAt finds the sanitizer's marker: nine equals signs and no more.
func markerAt(raw []byte, from int) int {
	for {
		at := bytes.Index(raw[from:], []byte(marker))
		if at < 0 {
			return -1
		}
		start := from + at
		for from = start; from < len(raw) && raw[from] == '='; {
			from++
		}
		if from-start == len(marker) {
			return start
		}
	}
}
