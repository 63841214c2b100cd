package run

import (
	"bufio"
	"bytes"
	"cmp"
	"hash/maphash"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	longestLine = 64 << 10 // a longer one is broken
	shownWidth  = 200      // of a line that an answer quotes
	keptLines   = 10_000   // of the standard output, to quote a difference from
	headLines   = 200
	tailLines   = 3
)

var (
	sanitizerPrefix    = []byte("========= ")
	sanitizerComplaint = regexp.MustCompile(`^(Error: |Fatal|Internal Sanitizer Error)`)
	debuggerEnd        = regexp.MustCompile(`\[Inferior \d+ .* exited| (received|terminated with) signal `)
	lineSeed           = maphash.MakeSeed()
)

// A transcript merges a run's two streams by whole lines into one log, and
// notes on the way what the program itself printed.
type transcript struct {
	tool     Tool
	analysis io.Writer
	match    *regexp.Regexp
	path     string // of the log, without its extension; empty to keep none
	ranked   bool   // lines have rank tags

	mu    sync.Mutex
	files map[string]*logFile // by rank; "" holds all lines
	err   error
	printed
	toolEnded bool   // the tool saw the program end
	complaint string // why the tool could not check it
}

// printed is what the program wrote, apart from its tool.
type printed struct {
	matched    string // the first line that --match accepts
	hasMatch   bool
	head, tail []string // the first and the last lines of both streams
	stdout     []string // the first lines
	// digest covers all of stdout, in any order: that of kernels' printf and of ranks is not fixed.
	digest uint64
}

type logFile struct {
	*bufio.Writer
	file *os.File
}

// A stream collects one of the program's outputs into lines.
type stream struct {
	transcript *transcript
	isStdout   bool
	echo       io.Writer // may be nil
	partial    []byte
}

func (s *stream) Write(data []byte) (int, error) {
	s.transcript.mu.Lock()
	defer s.transcript.mu.Unlock()
	if s.echo != nil {
		_, _ = s.echo.Write(data) // The run matters more than its echo.
	}
	for piece := range bytes.Lines(data) {
		s.partial = append(s.partial, piece...)
		if piece[len(piece)-1] == '\n' || len(s.partial) >= longestLine {
			s.endLine()
		}
	}
	s.transcript.flush() // The logs can be followed, and survive a launcher that kills this process.
	return len(data), nil
}

func (s *stream) endLine() {
	s.transcript.add(append(bytes.TrimSuffix(s.partial, []byte("\n")), '\n'), s.isStdout)
	s.partial = s.partial[:0]
}

func (t *transcript) add(line []byte, isStdout bool) {
	_, err := t.analysis.Write(line)
	t.err = cmp.Or(t.err, err, t.save("", line))
	untagged := line
	if t.ranked {
		if tag := rankTag.FindSubmatch(line); tag != nil {
			untagged = line[len(tag[0]):]
			t.err = cmp.Or(t.err, t.save(".rank-"+string(tag[1]), untagged))
		}
	}
	own, toolText := cutSanitizerText(untagged)
	t.noteTool(own, bytes.TrimSpace(toolText))
	if t.tool.isSanitizer() {
		t.noteMatch(own)
	} else {
		t.noteMatch(untagged)
	}
	if own = bytes.TrimSpace(own); len(own) > 0 {
		t.note(own, isStdout)
	}
}

// cutSanitizerText splits a line, since the sanitizer's text follows directly
// where the program left one open. A longer rule, such as pytest's, is the program's.
func cutSanitizerText(line []byte) (own, toolText []byte) {
	own, toolText, _ = bytes.Cut(line, sanitizerPrefix)
	if len(own) > 0 && len(bytes.Trim(own, "=")) == 0 {
		return line, nil
	}
	return own, toolText
}

// noteMatch takes a carriage return for the end of a line too, as in a progress bar.
func (t *transcript) noteMatch(text []byte) {
	if t.hasMatch || t.match == nil {
		return
	}
	for line := range bytes.FieldsFuncSeq(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		if trimmed := bytes.TrimSpace(line); t.match.Match(line) || t.match.Match(trimmed) {
			t.matched, t.hasMatch = shorten(trimmed), true
			return
		}
	}
}

func shorten(line []byte) string {
	return strings.ToValidUTF8(string(line[:min(len(line), shownWidth)]), "")
}

// noteTool looks for the tool's word on whether it could do its job.
func (t *transcript) noteTool(line, sanitizerText []byte) {
	switch {
	case t.tool == GDB:
		t.toolEnded = t.toolEnded || debuggerEnd.Match(line)
	case t.complaint != "":
	case t.tool.isNative():
		if at := bytes.Index(line, []byte("CUDA coredump is not supported")); at >= 0 {
			t.complaint = string(bytes.TrimSpace(line[at:]))
		}
	case bytes.Contains(sanitizerText, []byte(" SUMMARY: ")):
		t.toolEnded = true
	case sanitizerComplaint.Match(sanitizerText) && !bytes.Contains(sanitizerText, []byte("terminate successfully")):
		t.complaint = string(sanitizerText)
	}
}

func (t *transcript) note(line []byte, isStdout bool) {
	shown := shorten(line)
	if len(t.head) < headLines {
		t.head = append(t.head, shown)
	}
	t.tail = append(t.tail[max(0, len(t.tail)-tailLines+1):], shown)
	if isStdout {
		t.digest += maphash.Bytes(lineSeed, line)
		if len(t.stdout) < keptLines {
			t.stdout = append(t.stdout, shown)
		}
	}
}

func (t *transcript) save(suffix string, line []byte) error {
	if t.path == "" {
		return nil
	}
	if t.files[suffix] == nil {
		file, err := os.Create(t.path + suffix + ".log")
		if err != nil {
			return err
		}
		t.files[suffix] = &logFile{bufio.NewWriter(file), file}
	}
	_, err := t.files[suffix].Write(line)
	return err
}

// close ends the open lines and the files, and returns the first error.
func (t *transcript) close(streams ...*stream) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range streams {
		if len(s.partial) > 0 {
			if s.echo != nil {
				_, _ = io.WriteString(s.echo, "\n") // What follows starts on its own line.
			}
			s.endLine()
		}
	}
	t.err = cmp.Or(t.err, t.save("", nil)) // A silent run has a log too.
	t.flush()
	for _, log := range t.files {
		t.err = cmp.Or(t.err, log.file.Close())
	}
	return t.err
}

func (t *transcript) flush() {
	for _, log := range t.files {
		t.err = cmp.Or(t.err, log.Flush())
	}
}

// firstLineNotIn returns a line of p's standard output that other's lacks.
func (p *printed) firstLineNotIn(other *printed) (string, bool) {
	known := slices.Sorted(slices.Values(other.stdout))
	for _, line := range p.stdout {
		if _, found := slices.BinarySearch(known, line); !found {
			return line, true
		}
	}
	return "", false
}
