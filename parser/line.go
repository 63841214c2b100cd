package parser

import (
	"bytes"
	"math"
	"slices"
)

// A line is a parsed line of the log. It doubles as a template: a later line
// that differs only in its numbers is matched against it without being lexed,
// and overwrites those numbers. That is all that a flood pays.
type line struct {
	*shape
	raw       string
	body      int // where the prefix ends
	marked    bool
	rank      rankName
	tokens    []token
	numbers   []uint64 // by token offset; then by field of the prefix
	fields    uint16   // a bit for each that the prefix has
	rankField field
	host      string
	labelled  bool // with a rank or a host

	mayEndAssert bool

	// The CUDA error that the line prints, once it has been judged.
	printed *judgement
	// The file of its assertion, once that has been read.
	assertFile *assertFile

	holes []hole
	tail  string // the text after the last hole
	next  [2]*line
}

// A hole is a number or a host's name that may vary, and the fixed text before it.
type hole struct {
	before string
	slot   int32
	kind   holeKind
}

type holeKind uint8

const (
	numberHole   holeKind = iota // decimal or hexadecimal
	digitsHole                   // plain digits, as in a timestamp
	fractionHole                 // of a second
	hostHole
)

func (l *line) number(n *number) uint64 { return l.numbers[n.Pos.Offset] }

func (l *line) int(n *number) int { return int(min(l.number(n), math.MaxInt)) }

func (l *line) text(t text) string {
	if len(t) == 0 {
		return ""
	}
	return l.raw[l.tokens[t[0].Pos.Offset-1].start:l.tokens[t[len(t)-1].Pos.Offset-1].end]
}

// intAt returns the number that is the token at an index.
func (l *line) intAt(token int) int { return int(min(l.numbers[token+1], math.MaxInt32)) }

// numberAfter returns the last number before the statement that follows the given word or sign.
func (l *line) numberAfter(word string) (n int, found bool) {
	for i := l.start - 1; i > 0; i-- {
		if before := l.tokens[i-1]; l.tokens[i].symbol == symbolNumber && l.raw[before.start:before.end] == word {
			return l.intAt(i), true
		}
	}
	return 0, false
}

// numbersBefore returns the list of numbers, with commas between them, that ends where the statement starts.
func (l *line) numbersBefore() (list []int) {
	for i := l.start - 1; i >= 0 && l.tokens[i].symbol == symbolNumber; i -= 2 {
		if list = slices.Insert(list, 0, l.intAt(i)); i == 0 || l.tokens[i-1].symbol != ',' {
			break
		}
	}
	return list
}

func captured(n *number) bool { return n.Pos.Offset != 0 }

// field returns a number of the prefix, or zero.
func (l *line) field(f field) uint64 { return l.numbers[len(l.numbers)-int(fieldCount)+int(f)] }

// rankNumber is the number in the line's label, which can also be its pid or its rank in a group.
func (l *line) rankNumber() uint64 { return l.field(l.rankField) }

func (l *line) has(f field) bool { return l.fields&(1<<f) != 0 }

func newLine(raw []byte, p prefix, tokens []token, s *shape) *line {
	l := &line{
		shape: s, raw: string(raw), body: p.end, marked: p.marked, rank: p.rank,
		tokens: append([]token(nil), tokens...), numbers: make([]uint64, 1+len(tokens)+int(fieldCount)),
	}
	if l.holes, l.rankField = make([]hole, 0, 16), rankField; p.rank.numbered {
		l.rankField = p.fieldAt(p.fields[rankField].start)
	}
	fixedFrom := 0
	addHole := func(start, end, slot int, kind holeKind, value uint64) {
		l.holes = append(l.holes, hole{l.raw[fixedFrom:start], int32(slot), kind})
		l.numbers[slot], fixedFrom = value, end
	}
	slotOf := func(f field) int { return 1 + len(tokens) + int(f) }
	for at := 0; at < p.end; at++ {
		f := p.fieldAt(at)
		l.fields |= 1 << f
		value, end := scanDigits(raw[:p.end], at)
		switch {
		case f == nameField: // its digits are part of it
			end = p.fields[f].end
		case f == hostField:
			end = p.fields[f].end
			l.host = l.raw[at:end]
			addHole(at, end, slotOf(f), hostHole, 0)
		case f == monthField && end == at:
			l.numbers[slotOf(f)] = monthNumber(l.raw[at:p.fields[f].end])
		case f == fractionField:
			value, end = scanMilliseconds(raw[:p.end], at)
			addHole(at, end, slotOf(f), fractionHole, value)
		case end > at:
			addHole(at, end, slotOf(f), digitsHole, value)
		}
		at = max(at, end-1)
	}
	for i, t := range tokens {
		if t.symbol != symbolNumber {
			continue
		}
		value, _ := scanNumber(raw, int(t.start))
		// Numbers in a name are part of it.
		if l.numbers[i+1] = value; !s.inText[i] {
			addHole(int(t.start), int(t.end), i+1, numberHole, value)
		}
	}
	l.tail, l.mayEndAssert, l.labelled = l.raw[fixedFrom:], mayEndAssert(l), l.rank != rankName{} || l.host != ""
	return l
}

func scanDigits(raw []byte, at int) (value uint64, end int) {
	for end = at; end < len(raw) && isDigit(raw[end]); end++ {
		value = value*10 + uint64(raw[end]-'0')
	}
	return value, end
}

// scanHost takes over a host's name that differs from l's only in its digits.
func (l *line) scanHost(raw []byte, at int) (end int) {
	if end = at + len(l.host); end > len(raw) {
		return at
	}
	for i, c := range raw[at:end] {
		if c != l.host[i] && (!isDigit(c) || !isDigit(l.host[i])) {
			return at
		}
	}
	if string(raw[at:end]) != l.host {
		l.host = string(raw[at:end])
	}
	return end
}

// origin is what the prefix says of where and when l was written.
func (l *line) origin() Origin {
	if l.fields <= 1<<unreadField {
		return Origin{}
	}
	return Origin{Host: l.host, PID: int(min(l.field(pidField), math.MaxInt32)), Time: l.time(), JobRank: l.rank.scope == wholeJob}
}

// match returns the length of the start of raw that is l with other numbers, and takes them over.
// It returns -1 if there is none. Then l's numbers mean nothing until it matches again.
func (l *line) match(raw []byte) int {
	at := 0
	for i := range l.holes {
		h := &l.holes[i]
		start := at + len(h.before)
		if start >= len(raw) {
			return -1
		}
		if len(h.before) == 1 { // the comma between coordinates is not worth a call
			if raw[at] != h.before[0] {
				return -1
			}
		} else if string(raw[at:start]) != h.before {
			return -1
		}
		switch h.kind {
		case numberHole:
			l.numbers[h.slot], at = scanNumber(raw, start)
		case digitsHole:
			l.numbers[h.slot], at = scanDigits(raw, start)
		case fractionHole:
			l.numbers[h.slot], at = scanMilliseconds(raw, start)
		case hostHole:
			at = l.scanHost(raw, start)
		}
		if at == start {
			return -1
		}
	}
	if end := at + len(l.tail); end <= len(raw) && string(raw[at:end]) == l.tail {
		return end
	}
	return -1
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
	maxBucket    = 16
)

// predict tries the lines that followed the last one before on the first line of text, and returns where that ends.
// isLine says that text is one whole line, and so needs no line break.
func (c *lineCache) predict(text []byte, isLine bool) (*line, int) {
	if c.last == nil {
		return nil, 0
	}
	for _, next := range &c.last.next {
		if next == nil {
			break
		}
		if end := next.match(text); end >= 0 && end < len(text) && text[end] == '\n' || isLine && end == len(text) {
			c.last = next
			return next, end
		}
	}
	return nil, 0
}

func (c *lineCache) find(raw []byte) (*line, uint64) {
	hash := hashWithoutNumbers(raw)
	for _, l := range c.byHash[hash] {
		if l.match(raw) == len(raw) {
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
