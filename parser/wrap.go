package parser

import (
	"bytes"
	"slices"
)

// A heldLine is a statement that a terminal, a mail program or cuda-gdb seems
// to have wrapped. It waits for the rest.
type heldLine struct {
	line  *line
	body  []byte
	first int // its line number
	width int // of its last part
	parts int
}

const (
	maxWrappedParts = 32
	maxWrappedSize  = 8 << 10
	// A terminal cuts at its margin, even inside a word. Mail cuts at a space, and earlier.
	narrowestTerminal = 79
)

// unwrap joins l to the line that a holds, or holds l. It returns l if that is a line of its own.
func (r *reader) unwrap(a *assembler, l *line, raw []byte) *line {
	p := splitPrefix(raw)
	body := bytes.TrimSpace(raw[p.end:])
	if held := a.held; held != nil && len(body) > 0 && !l.startsAfresh() {
		if held.width < narrowestTerminal || bytes.HasSuffix(raw[:p.end], []byte("  ")) || endsInKeyword(held.line) {
			held.body = append(held.body, ' ')
		}
		held.body, held.width = append(held.body, body...), len(raw)
		joined := r.parse(held.body, prefix{marked: held.line.marked})
		if joined.rule == held.line.rule {
			held.line = joined
		}
		if held.parts++; !held.line.unfinished || held.parts == maxWrappedParts || len(held.body) > maxWrappedSize {
			r.release(a)
		}
		r.attend()
		return nil
	}
	r.release(a)
	if !l.unfinished || len(body) > maxWrappedSize {
		return l
	}
	// l is a template, whose numbers the next line can overwrite.
	own := *l
	own.numbers = slices.Clone(l.numbers)
	a.held = &heldLine{line: &own, body: slices.Clone(body), first: r.number, width: len(raw)}
	r.attend()
	return nil
}

// release applies the line that a holds, as it stands.
func (r *reader) release(a *assembler) {
	if held := a.held; held != nil {
		a.held, a.line = nil, held.first
		a.take(held.line)
	}
}

// startsAfresh says that l cannot be the rest of another line.
func (l *line) startsAfresh() bool {
	if l.marked || l.rule == nil {
		return l.marked
	}
	switch l.statement.(type) {
	case *numberedFrame, *addressedFrame, *threadLine:
		return l.start == 0
	case *errorLine:
		return false
	}
	return l.rule.reach == anywhere
}

func endsInKeyword(l *line) bool { return l.tokens[len(l.tokens)-1].symbol >= firstKeyword }
