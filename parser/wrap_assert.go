package parser

import (
	"bytes"
	"regexp"
	"slices"
)

// A device's assertion has its cue near its end. Where the line was wrapped, the
// parts with the file and the kernel have gone by as program output, so they
// are looked for behind.

const (
	maxPartsBehind = 16
	widestTerminal = 256
)

// recentLines are the last lines, back to one that cannot be a part of another.
type recentLines struct {
	ring        [maxPartsBehind][]byte
	next, count int
	// inAssert says that the last one had an assertion's cue, and perhaps half of a word.
	inAssert bool
}

func (r *recentLines) add(raw []byte) {
	if len(raw) == 0 || len(raw) > widestTerminal {
		r.count = 0
		return
	}
	r.ring[r.next] = append(r.ring[r.next][:0], raw...)
	r.next, r.count = (r.next+1)%maxPartsBehind, min(r.count+1, maxPartsBehind)
}

// back returns the nth line from the last, which is 1.
func (r *recentLines) back(n int) []byte { return r.ring[(r.next-n+maxPartsBehind)%maxPartsBehind] }

// mayEndAssert says that l could be the later part of an assertion's line.
func mayEndAssert(l *line) bool {
	if _, isAssert := l.statement.(*assertLine); isAssert {
		return true
	}
	return !l.marked && containsAny(l.raw, "], thread", "Assertion `")
}

// readAssertFromItsStart reads raw together with the lines before it, if that
// gives an assertion the start that it lacks.
func (r *reader) readAssertFromItsStart(l *line, raw []byte) bool {
	var whole *line
	text, last, parts := raw, raw, 0
	for n := 1; n <= r.recent.count; n++ {
		before := r.recent.back(n)
		if hasAssertStart(l) && !isStartOfPath(before, last) || !wouldWrap(before, last) {
			break
		}
		text, last = joinParts(before, text), before
		if l = r.parse(text, splitPrefix(text, r.learned)); hasAssertStart(l) {
			whole, raw, parts = l, text, n
		}
	}
	if parts == 0 {
		return false
	}
	width := len(r.recent.back(1))
	r.recent.count = 0
	r.number -= parts
	a := r.deliver(whole, raw)
	r.number += parts
	if a.held != nil {
		a.held.width, a.held.text = width, width
	}
	return true
}

var sourceFile = regexp.MustCompile(`\.[a-z]\w*$`)

func hasAssertStart(l *line) bool {
	s, isAssert := l.statement.(*assertLine)
	return isAssert && captured(&s.Line) && (len(s.File) == 0 || sourceFile.MatchString(l.text(s.File)))
}

// wouldWrap says that next's first word did not fit on the line before it.
func wouldWrap(before, next []byte) bool {
	word, _, _ := bytes.Cut(bytes.TrimSpace(next), []byte(" "))
	return len(before)+len(word) >= narrowestMail
}

// isStartOfPath says that a terminal cut a long path between two lines.
func isStartOfPath(before, next []byte) bool {
	if len(before) < max(narrowestTerminal, len(next)) {
		return false
	}
	text := before[splitPrefix(before, nil).end:]
	return bytes.ContainsAny(text, `/\`) && !bytes.Contains(text, []byte(" "))
}

func joinParts(before, rest []byte) []byte {
	if len(before) >= narrowestTerminal {
		return slices.Concat(before, rest)
	}
	return slices.Concat(before, []byte(" "), rest)
}
