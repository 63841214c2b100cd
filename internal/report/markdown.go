package report

import (
	"fmt"
	"strings"

	"trace-triage/parser/cause"
)

func markdownOf(d *cause.Diagnosis) string {
	var blocks []string
	add := func(lead string, texts ...string) {
		for _, text := range texts {
			if text != "" {
				blocks = append(blocks, lead+paragraphStart(MarkdownSafe(text)))
			}
		}
	}
	if f := d.Cause; f == nil {
		add("### ", verdictLine(d))
	} else {
		add("### ", headline(f))
		if f.Source != "" {
			blocks = append(blocks, codeBlock("", fmt.Sprintf("%d | %s", placeOf(f).Line, strings.TrimSpace(f.Source))))
		}
		add("", paragraphs(f)...)
	}
	add("", d.Account...)
	for _, f := range shown(d) {
		add("#### Also: ", headline(f))
		add("", brief(f, d.Cause))
	}
	add("", notShown(d))
	add("", asides(d)...)
	add("**Note:** ", d.Caveats...)
	for _, step := range d.NextSteps {
		add("**Next:** ", step.Why)
		if step.Command != "" {
			blocks = append(blocks, codeBlock("sh", step.Command))
		}
	}
	return strings.Join(blocks, "\n\n") + "\n"
}

// paragraphStart keeps text from starting a list or a block of code.
func paragraphStart(text string) string {
	text = strings.TrimSpace(text)
	if digits := len(text) - len(strings.TrimLeft(text, "0123456789")); digits < len(text) && strings.IndexByte("-+.)", text[digits]) >= 0 {
		return text[:digits] + `\` + text[digits:]
	}
	return text
}

func codeBlock(language, line string) string {
	fence := fenceFor(line, "```")
	return fence + language + "\n" + TerminalSafe(line) + "\n" + fence
}
