package report

import (
	"fmt"
	"strings"
	"unicode"
)

// TerminalSafe makes untrusted text one line that cannot move the cursor, set
// colours or reorder what is shown. Such characters appear as escapes.
func TerminalSafe(text string) string {
	return escapeRunes(strings.ReplaceAll(text, "\t", " "), isControl, `\u%04x`)
}

func isControl(c rune) bool {
	return unicode.IsControl(c) || unicode.In(c, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escapeRunes also replaces bytes that are not UTF-8.
func escapeRunes(text string, escapes func(rune) bool, format string) string {
	var safe strings.Builder
	for _, c := range text {
		if escapes(c) {
			fmt.Fprintf(&safe, format, c)
		} else {
			safe.WriteRune(c)
		}
	}
	return safe.String()
}

// markdownEscapes also breaks up what GitHub would turn into a link, a mention or an emoji.
var markdownEscapes = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "$", `\$`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;", "#", "\\#&#8203;", "@", "@&#8203;", "://", ":&#8203;//", "www.", "www&#8203;.",
)

// MarkdownSafe makes untrusted text show as itself inside a line of Markdown.
func MarkdownSafe(text string) string { return markdownEscapes.Replace(TerminalSafe(text)) }

// MarkdownCode makes untrusted text a code span.
func MarkdownCode(text string) string {
	text = TerminalSafe(text)
	fence := fenceFor(text, "`")
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}

// fenceFor lengthens fence until text cannot close it.
func fenceFor(text, fence string) string {
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence
}
