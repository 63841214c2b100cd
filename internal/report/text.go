package report

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/mitchellh/go-wordwrap"

	"trace-triage/parser/cause"
)

const textWidth = 80

var (
	bold          = ansi.Style{}.Bold()
	verdictStyles = map[cause.Verdict]ansi.Style{
		cause.Fault:        ansi.Style{}.Bold().ForegroundColor(ansi.Red),
		cause.Clean:        ansi.Style{}.Bold().ForegroundColor(ansi.Green),
		cause.Inconclusive: ansi.Style{}.Bold().ForegroundColor(ansi.Yellow),
	}
)

// A page is text for a terminal. Every method escapes what it is given.
type page struct {
	strings.Builder
	color bool
}

func textOf(d *cause.Diagnosis, options Options) string {
	p := &page{color: options.Color}
	if d.Cause == nil {
		p.line("", verdictStyles[d.Verdict], verdictLine(d))
	} else {
		p.line("", verdictStyles[d.Verdict], headline(d.Cause))
		p.source(d.Cause)
		p.paragraphs("", paragraphs(d.Cause))
	}
	p.WriteString(options.Table)
	p.paragraphs("", d.Account)
	for _, f := range shown(d) {
		p.WriteString("\n")
		p.line("  Also: ", bold, headline(f))
		p.wrap("    ", "    ", brief(f, d.Cause))
	}
	p.paragraphs("", append([]string{notShown(d)}, asides(d)...))
	p.paragraphs("Note: ", d.Caveats)
	p.steps(d.NextSteps)
	return p.String()
}

func (p *page) line(lead string, style ansi.Style, text string) {
	if text = TerminalSafe(text); p.color {
		text = style.Styled(text)
	}
	p.WriteString(lead + text + "\n")
}

func (p *page) source(f *cause.Finding) {
	if f.Source != "" {
		fmt.Fprintf(p, "\n  %d |   %s\n", placeOf(f).Line, TerminalSafe(strings.TrimSpace(f.Source)))
	}
}

func (p *page) paragraphs(label string, texts []string) {
	for _, text := range texts {
		if text != "" {
			p.WriteString("\n")
			p.wrap("  "+label, "  "+strings.Repeat(" ", len(label)), text)
		}
	}
}

// A tie is a space at which no line is broken.
const tie = "\u00a0"

var tieNumbers = strings.NewReplacer("Log line ", "Log"+tie+"line"+tie, "Line ", "Line"+tie, " = ", tie+"="+tie, " ≥ ", tie+"≥"+tie)

func (p *page) wrap(first, rest, text string) {
	if text != "" {
		wrapped := wordwrap.WrapString(tieNumbers.Replace(TerminalSafe(text)), uint(textWidth-len(first)))
		p.WriteString(first + strings.NewReplacer("\n", "\n"+rest, tie, " ").Replace(wrapped) + "\n")
	}
}

// steps never wraps a command, so that it can be pasted.
func (p *page) steps(steps []cause.Step) {
	label := "\n  Next: "
	for _, step := range steps {
		if step.Why == "" {
			p.line(label, bold, step.Command)
		} else if p.WriteString(label + TerminalSafe(step.Why) + "\n"); step.Command != "" {
			p.line("          ", bold, step.Command)
		}
		label = "        "
	}
}
