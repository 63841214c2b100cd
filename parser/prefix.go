package parser

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

const marker = "========="

// A prefix is all that stands before a line's statement.
type prefix struct {
	end      int
	knownEnd int  // where the decorations end, and perhaps the marker starts
	marked   bool // it ends with the sanitizer's marker
	rank     rankName
	// Where the rank's name and number stand in the line.
	nameAt, nameEnd, rankAt int
}

// A rankName is a process's label without its number, which varies from line to line.
type rankName struct {
	name     string
	numbered bool
}

// A decoration is one thing that launchers, CI systems and mail put before a
// line. Most statements are found behind any text, so this list matters only
// for ranks, and for lines that start with a file name or continue another.
type decoration struct {
	starts  string // the bytes that it can start with; "w" is any letter and "0" any digit; empty is all
	pattern *regexp.Regexp
	label   string
}

func decorate(starts, label, pattern string) decoration {
	return decoration{starts, regexp.MustCompile(`^(?:` + pattern + `)`), label}
}

var digitRun = regexp.MustCompile(`\d+`)

// decorationLike matches example with any other numbers in it.
func decorationLike(example string) decoration {
	return decorate("", "", digitRun.ReplaceAllLiteralString(regexp.QuoteMeta(strings.ToValidUTF8(example, "\ufffd")), `\d+`))
}

const (
	clock       = `\d\d?:\d\d:\d\d(?:[.,:]\d+)?`
	progressBar = `\d+%\|[^|]*\| *\S+ \[[^\]]*\]` // tqdm's
)

var mpiTag = regexp.MustCompile(`\[\d+,\d+\]<std(?:out|err)>:`)

var decorations = []decoration{
	decorate("[", "", `\[[^\]\s]*,(?P<rank>\d+)\](?:\[[^\]\s]*\])?<std\w+>:`),                   // mpirun --tag-output
	decorate("[", "", `\[(?i:rank|default|trainer|worker)?[ _]?(?P<rank>\d+)\](?:<std\w+>)?:?`), // torchrun, mpiexec -l, horovod
	decorate("(", "pid ", `\([^()]*pid=(?P<rank>\d+)[^()]*\)`),                                  // ray, vLLM
	decorate("0", "", `\d{4}[-/]\d\d[-/]\d\d[T _]`+clock+`(?:Z|[+-]\d\d:?\d\d| UTC)?:?(?: std(?:out|err) [FP] )?`),
	decorate("0", "", progressBar),
	decorate("0", "", `\d+/\d+ \[[=>.]+\](?: - \w+: [\w.:]+)*`), // Keras's
	decorate("0", "", clock+`\s`),
	decorate("0", "", `(?P<rank>\d+):(?:\s|$)`),                      // srun --label, ctest
	decorate("w", "", `\pL{3} [ \d]\d `+clock),                       // syslog, ts
	decorate("w", "", `[^\s/]+ (?:kernel|[\w.-]+\[\d+\]):(?:\s|$)`),  // syslog and journald, after the date
	decorate("w", "", `(?P<name>[\w.-]*?)(?P<rank>\d*) +\|(?:\s|$)`), // docker compose
	decorate("w", "", `(?P<name>[a-z][a-z.-]*)(?P<rank>\d+):\s`),     // pdsh, DeepSpeed
	decorate("w", "", `(?:ERROR|WARNING|INFO) \d\d-\d\d `+clock),     // vLLM's logger
	decorate("w", "", `(?:ERROR|WARNING|INFO|DEBUG):[\w.]+:`),        // Python's logger
	decorate("w", "", `[\w ./]{1,40}: +`+progressBar),
	decorate("w", "", `[^\t]+\t[^\t]+\t\x{feff}?\d{4}-\d\d-\d\dT`+clock+`Z`), // gh run view: job, step and time
	decorate("E", "", `E(?:\s|$)`),                                           // pytest
	decorate("#", "", `#\d+ \d+\.\d+\s|##\[\w+\]|#+(?:\s|$)`),                // docker build, GitHub Actions, a comment
	decorate(">|", "", `>+(?:\s|$|(?P<text>[\w#/$]))|\|(?:\s|$)`),            // mail, Markdown
	decorate("[", "", `\[[^\[\]]{0,80}\]:?`),                                 // any other tag or time
}

const maxDecorations = 12

func splitPrefix(raw []byte, learned []decoration) prefix {
	var p prefix
	for range maxDecorations {
		for p.end < len(raw) && raw[p.end] <= ' ' {
			p.end++
		}
		if p.end == len(raw) || !p.takeDecoration(raw, learned) && !p.takeDecoration(raw, decorations) {
			break
		}
	}
	p.knownEnd = p.end
	if at := markerAt(raw, p.end); at >= 0 {
		p.end, p.marked = at+len(marker), true
	}
	return p
}

func (p *prefix) takeDecoration(raw []byte, decorations []decoration) bool {
	rest := raw[p.end:min(len(raw), p.end+256)]
	if isDebuggerRemark(rest) || startsWithSourceLine(rest) {
		return false
	}
	for _, d := range decorations {
		if !d.canStartWith(rest[0]) {
			continue
		}
		match := d.pattern.FindSubmatchIndex(rest)
		if match == nil {
			continue
		}
		p.takeRank(d, rest, match)
		if text := 2 * d.pattern.SubexpIndex("text"); text > 0 && match[text] >= 0 {
			match[1] = match[text] // it only looked ahead
		}
		p.end += match[1]
		return true
	}
	return false
}

func (d decoration) canStartWith(c byte) bool {
	switch {
	case d.starts == "":
		return true
	case isDigit(c):
		return d.starts == "0"
	case d.starts == "w":
		return digitValue[c] < 36
	}
	return strings.IndexByte(d.starts, c) >= 0
}

// takeRank lets the innermost label win: a job's container is less telling than its rank.
func (p *prefix) takeRank(d decoration, rest []byte, match []int) {
	rank := 2 * d.pattern.SubexpIndex("rank")
	if rank < 0 {
		return
	}
	p.rank, p.rankAt = rankName{d.label, match[rank] < match[rank+1]}, p.end+match[rank]
	p.nameAt, p.nameEnd = 0, 0
	if name := 2 * d.pattern.SubexpIndex("name"); name > 0 {
		p.rank.name = string(rest[match[name]:match[name+1]])
		p.nameAt, p.nameEnd = p.end+match[name], p.end+match[name+1]
	}
}

// startsWithSourceLine spares an assert's "kernel.cu:14: " the patterns, none of which can match it.
func startsWithSourceLine(rest []byte) bool {
	word, _, _ := bytes.Cut(rest, []byte(" "))
	file, _, found := bytes.Cut(word, []byte(".cu:"))
	return found && !bytes.ContainsAny(file, "[(:|>")
}

// isDebuggerRemark tells cuda-gdb's bracketed lines from tags.
func isDebuggerRemark(rest []byte) bool {
	return rest[0] == '[' && slices.ContainsFunc(debuggerRemarks, func(cue string) bool { return bytes.HasPrefix(rest[1:], []byte(cue)) })
}

// pieces cuts a line that holds several: a progress bar's carriage returns, a
// log whose line breaks were lost, or output that mpirun tagged in mid-line.
// Each piece keeps the prefix. It returns nil for an ordinary line.
func pieces(raw []byte, p prefix) [][]byte {
	head, body := raw[:p.knownEnd], raw[p.knownEnd:]
	if bytes.Contains(body, []byte("<std")) && mpiTag.Match(body) {
		return untag(head, body)
	}
	var parts [][]byte
	if bytes.IndexByte(body, '\r') >= 0 {
		parts = bytes.Split(body, []byte("\r"))
	} else if parts = cutBefore(body, markerAt); parts == nil {
		parts = cutBefore(body, coredumpAt)
	}
	for i, part := range parts {
		parts[i] = slices.Concat(head, part)
	}
	return parts
}

// untag drops tags that repeat the line's own, and starts a new line at any other.
func untag(head, body []byte) [][]byte {
	parts, from := [][]byte{slices.Clone(head)}, 0
	for _, tag := range mpiTag.FindAllIndex(body, -1) {
		last := len(parts) - 1
		parts[last] = append(parts[last], body[from:tag[0]]...)
		if name := body[tag[0]:tag[1]]; !bytes.Contains(parts[last], name) {
			parts = append(parts, slices.Clone(name))
		}
		from = tag[1]
	}
	parts[len(parts)-1] = append(parts[len(parts)-1], body[from:]...)
	return parts
}

// cutBefore cuts body before each find but the first, if there are several.
func cutBefore(body []byte, find func([]byte, int) int) (parts [][]byte) {
	from := 0
	for at := find(body, 0); at >= 0; {
		if at = find(body, at+len(marker)); at >= 0 {
			parts, from = append(parts, body[from:at]), at
		}
	}
	if parts == nil {
		return nil
	}
	return append(parts, body[from:])
}

func coredumpAt(raw []byte, from int) int {
	if at := bytes.Index(raw[from:], []byte("coredump: ")); at >= 0 {
		return from + at
	}
	return -1
}
