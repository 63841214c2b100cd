package inputs

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const (
	searchedLines = 200 // from the end of each stream
	maxLineLength = 400
)

var (
	// "error: ...", "ValueError: ...", "panic: ...", "Assertion `n > 0' failed".
	statedError = regexp.MustCompile(`(?i)(error|exception|panic|fatal)\]?\s*[:(]|\bassert|^\w+(error|exception)$`)
	failureWord = regexp.MustCompile(`(?i)error|fail|wrong|mismatch|invalid|illegal|abort|fault\b|crash|panic|\bbad\b|\bnan\b`)
	// A warning, and the sanitizer's own lines, are not the program's error.
	aside = regexp.MustCompile(`(?i)^=========|warning\b|\bwarn\b`)
)

// errorText picks the line that says why a program failed: the last that states
// an error, or else the last with a word of failure, or else the very last.
// At each step standard error comes before standard output.
func errorText(stdout, stderr []byte) string {
	lines := slices.Concat(lastLines(stderr), lastLines(stdout))
	for _, pattern := range []*regexp.Regexp{statedError, failureWord} {
		if i := slices.IndexFunc(lines, pattern.MatchString); i >= 0 {
			return lines[i]
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return lines[0]
}

// lastLines returns the last lines that say something, the last one first.
func lastLines(text []byte) []string {
	var lines []string
	for len(text) > 0 && len(lines) < searchedLines {
		start := bytes.LastIndexAny(text, "\r\n") + 1
		line := strings.TrimSpace(ansi.Strip(string(text[start:min(len(text), start+maxLineLength)])))
		if line != "" && !aside.MatchString(line) {
			lines = append(lines, strings.ToValidUTF8(line, "?"))
		}
		text = text[:max(start-1, 0)]
	}
	return lines
}

var (
	temporaryPath = regexp.MustCompile(`[^\s'"]*/(?:tmp|var/folders)/[^\s'":]*`)
	siteOrNumber  = regexp.MustCompile(`(?i)([\w.+-]+\.(?:c|cc|cpp|cxx|cu|cuh|h|hpp|py|go|rs|f90))[:(]\d+` +
		`|((?-i:\b[A-Z]{1,2}\d{3,5}\b)|\b(?:errno|code|status|signal)[ =:]+-?\d+)` +
		`|[-+]?(?:0x[\da-f]+|\b[\da-f]{8,}\b|\d+\.?\d*(?:e[-+]?\d+)?)`)
	numberList  = regexp.MustCompile(`#(?:[, ]+#)+`)
	countedNoun = regexp.MustCompile(`(# [a-z]+?)e?s?\b`)
)

// shape returns what stays of an error text when sizes, indices and addresses
// change. An error code stays, and so does a source line's number, unless that
// source is being reduced.
func shape(text, reducedFile string) string {
	text = temporaryPath.ReplaceAllString(strings.Join(strings.Fields(text), " "), "PATH")
	text = siteOrNumber.ReplaceAllStringFunc(text, func(found string) string {
		parts := siteOrNumber.FindStringSubmatch(found)
		if file, code := parts[1], parts[2]; code != "" || file != "" && file != reducedFile {
			return found
		}
		return "#"
	})
	return countedNoun.ReplaceAllString(numberList.ReplaceAllString(text, "#"), "$1")
}
