package page

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"trace-triage/internal/text/secrets"
	"trace-triage/internal/text/shell"
)

type markdown struct {
	blocks []string
	words  []string // of commands, which may hold secrets
}

func (p *markdown) add(lead, text string) {
	if text = strings.TrimSpace(markdownSafe(text)); text == "" {
		return
	}
	// Keep the text from starting a list.
	if digits := len(text) - len(strings.TrimLeft(text, "0123456789")); digits < len(text) && strings.IndexByte("-+.)", text[digits]) >= 0 {
		text = text[:digits] + `\` + text[digits:]
	}
	p.blocks = append(p.blocks, lead+text)
}

func (p *markdown) code(language string, lines ...string) {
	text, fence := strings.Join(each(lines, Safe), "\n"), "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if text != "" {
		p.blocks = append(p.blocks, fence+language+"\n"+text+"\n"+fence)
	}
}

func (p *markdown) Headline(_ Tone, text string) { p.add("### ", text) }

func (p *markdown) Section(title string) { p.add("### ", title) }

func (p *markdown) Source(number int, code string) {
	p.code("", fmt.Sprintf("%d | %s", number, strings.TrimSpace(code)))
}

func (p *markdown) Paragraphs(label string, texts ...string) {
	if label != "" {
		label = "**" + label + ":** "
	}
	for _, text := range texts {
		p.add(label, text)
	}
}

func (p *markdown) Aside(headline, text string) {
	p.add("#### Also: ", headline)
	p.add("", text)
}

// Lines makes a paragraph of each statement, and a block of the indented lines under it.
func (p *markdown) Lines(lines ...string) {
	for len(lines) > 0 {
		end := 1
		for end < len(lines) && indentOf(lines[end]) != "" {
			end++
		}
		p.add("", lines[0])
		p.code("", lines[1:end]...)
		lines = lines[end:]
	}
}

func (p *markdown) Table(rows [][]string) {
	var lines []string
	for _, row := range rows {
		lines = append(lines, "| "+strings.Join(each(row, markdownSafe), " | ")+" |")
	}
	p.blocks = append(p.blocks, strings.Join(slices.Insert(lines, 1, "|"+strings.Repeat("---|", len(rows[0]))), "\n"))
}

func (p *markdown) Listing(language string, lines ...string) {
	p.words = append(p.words, lines...)
	p.code(language, lines...)
}

func (p *markdown) Command(label, command string) {
	p.add("", label)
	p.Listing("sh", Pasteable(command))
}

func (p *markdown) Next(why, command string) {
	p.Paragraphs("Next", why)
	p.Listing("sh", Pasteable(command))
}

// insideQuotes spells a part of a word as a printed command has it.
func insideQuotes(text string) string {
	return Pasteable(strings.TrimSuffix(strings.TrimPrefix(shell.Quote(text), "'"), "'"))
}

// String masks each secret in every spelling that a page can give it.
// One that is too short to be told from other text is masked only behind its name.
func (p *markdown) String() string {
	const shortest = 6
	masks := map[string]string{}
	for _, secret := range secrets.In(p.words...) {
		leads := []string{secret.Lead, secret.Lead + "'"}
		if len(secret.Value) >= shortest {
			leads = append(leads, "")
		}
		if strings.Contains(secret.Lead, "'") {
			leads = append(leads, insideQuotes(secret.Lead))
		}
		for _, lead := range leads {
			for _, value := range []string{secret.Value, insideQuotes(secret.Value)} {
				masks[lead+value], masks[markdownSafe(lead+value)] = lead+secrets.Mask, markdownSafe(lead)+secrets.Mask
			}
		}
	}
	var pairs []string // the longest first, since one secret may start with another
	for _, spelled := range slices.SortedFunc(maps.Keys(masks), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, spelled, masks[spelled])
	}
	return strings.NewReplacer(pairs...).Replace(strings.Join(p.blocks, "\n\n")) + "\n"
}
