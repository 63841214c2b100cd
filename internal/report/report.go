// Package report writes a diagnosis as text, JSON, SARIF or Markdown. All text
// from a log is untrusted, and stays text in each.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"trace-triage/parser/cause"
)

// A Format is a way to write a diagnosis.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	SARIF    Format = "sarif"
	Markdown Format = "markdown"
)

// ParseFormat checks a format's name.
func ParseFormat(name string) (Format, error) {
	if !slices.Contains([]Format{Text, JSON, SARIF, Markdown}, Format(name)) {
		return "", fmt.Errorf("unknown format %q: use text, json, sarif or markdown", name)
	}
	return Format(name), nil
}

// Options say how to write. The zero value is plain text.
type Options struct {
	Format Format
	Color  bool
	// Table is preformatted text, already safe, that the text format prints after the cause.
	Table   string
	Version string // of trace-triage, for SARIF
}

// Write writes d.
func Write(w io.Writer, d *cause.Diagnosis, options Options) error {
	var text string
	switch options.Format {
	case JSON:
		return WriteJSON(w, d)
	case SARIF:
		return WriteJSON(w, sarifOf(d, options.Version))
	case Markdown:
		text = markdownOf(d)
	default:
		text = textOf(d, options)
	}
	_, err := io.WriteString(w, text)
	return err
}

// WriteJSON writes any answer as indented JSON that is safe to show on a terminal.
func WriteJSON(w io.Writer, answer any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(answer); err != nil {
		return err
	}
	// The encoder escapes only the control characters of ASCII.
	_, err := io.WriteString(w, escapeRunes(text.String(), func(c rune) bool { return c != '\n' && isControl(c) }, `\u%04x`))
	return err
}
