package shrink

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"trace-triage/internal/report"
	"trace-triage/internal/words"
	"trace-triage/parser/cause"
)

// maxListed bounds the launches in the text. The JSON answer has them all.
const maxListed = 12

// WriteText writes the report: the kept fault as a diagnosis shows it, and then what is left of the program.
func (r *Result) WriteText(w io.Writer, options report.Options) error {
	told := *r.Diagnosis
	if r.Cause != nil {
		options.Table = r.table()
		told.Account = []string{strings.Join(r.story(), " "), r.otherFaults(), r.standing()}
	}
	return report.Write(w, &told, options)
}

// table compares the sizes, and lists the launches that remain.
func (r *Result) table() string {
	text := &strings.Builder{}
	fmt.Fprintf(text, "\n  %-22s%15s%15s\n", "", "before", "after")
	row := func(name string, before, after int64) {
		fmt.Fprintf(text, "  %-22s%15s%15s\n", name, humanize.Comma(before), humanize.Comma(after))
	}
	row("launches", int64(r.Before.Launches), int64(r.After.Launches))
	row("blocks", r.Before.Blocks, r.After.Blocks)
	row("non-zero input bytes", r.Before.InputBytes, r.After.InputBytes)

	text.WriteString("\n")
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	skipped := max(0, len(r.Launches)-maxListed)
	if skipped > 0 {
		fmt.Fprintf(text, "  %s, and then:\n", words.Count(skipped, "launch"))
	}
	for _, launch := range r.Launches[skipped:] {
		fmt.Fprintf(table, "  operation %d\t%s\t%s\n", launch.Op, report.TerminalSafe(launch.Kernel), launch.blocksText())
	}
	_ = table.Flush() // into memory
	return text.String()
}

func (l Launch) blocksText() string {
	switch {
	case l.OriginalGrid.Count() > 0:
		return fmt.Sprintf("grid %v, from %v", l.Grid, l.OriginalGrid)
	case l.Blocks == nil:
		return fmt.Sprintf("grid %v", l.Grid)
	}
	var names []string
	for _, block := range l.Blocks {
		names = append(names, block.String())
	}
	if more := int(l.BlockCount) - len(names); more > 0 {
		names = append(names, humanize.Comma(int64(more))+" more")
	}
	return fmt.Sprintf("%s %s of grid %v", english.PluralWord(int(l.BlockCount), "block", ""), english.WordSeries(names, "and"), l.Grid)
}

// story follows the data from the inputs to the fault.
func (r *Result) story() []string {
	var lines, inputs []string
	for _, value := range r.Inputs {
		inputs = append(inputs, value.String())
	}
	if len(inputs) > 0 {
		lines = append(lines, "The only non-zero "+english.PluralWord(len(inputs), "input is ", "inputs are ")+english.WordSeries(inputs, "and")+".")
	}
	for n, link := range r.Chain {
		switch {
		case r.isRewritten(n):
		case link.Bad == nil:
			lines = append(lines, fmt.Sprintf("%s wrote %s of %s.", link.Kernel, words.Count(link.Elements, "element"), link.Buffer))
		case n == r.lastBadLink() && r.Cause.Kind == cause.NaN:
			lines = append(lines, fmt.Sprintf("%s wrote %v, and %s makes the %s of it.", link.Kernel, link.Bad, r.Cause.Kernel, r.Cause.Error))
		case n == r.lastBadLink():
			lines = append(lines, fmt.Sprintf("%s wrote %v, and %s faults on it.", link.Kernel, link.Bad, r.Cause.Kernel))
		default:
			lines = append(lines, fmt.Sprintf("%s wrote %v.", link.Kernel, link.Bad))
		}
	}
	var arguments []string
	for _, argument := range r.Arguments {
		arguments = append(arguments, fmt.Sprintf("#%d = %s", argument.Position, argument.Value))
	}
	if len(arguments) > 0 {
		lines = append(lines, fmt.Sprintf("The scalar arguments of %s are %s.", r.Cause.Kernel, strings.Join(arguments, ", ")))
	}
	return lines
}

// isRewritten reports a link that the next repeats and outdates, as in a loop.
func (r *Result) isRewritten(n int) bool {
	return n != r.lastBadLink() && n+1 < len(r.Chain) && r.Chain[n+1].Kernel == r.Chain[n].Kernel && r.Chain[n+1].Buffer == r.Chain[n].Buffer
}

func (r *Result) lastBadLink() int {
	last := len(r.Chain) - 1
	for last >= 0 && r.Chain[last].Bad == nil {
		last--
	}
	return last
}

func (r *Result) otherFaults() string {
	if len(r.Met) == 0 {
		return ""
	}
	var headlines []string
	for _, f := range r.Met {
		headlines = append(headlines, report.Headline(f))
	}
	return "Rejected candidates failed in other ways, perhaps only for lack of what they dropped: " + strings.Join(headlines, "; ") + "."
}

// standing says how far the result can be trusted, and how far the search got.
func (r *Result) standing() string {
	var confirmed, minimal string
	switch {
	case r.Rate.Trials == 0:
		confirmed = "Not confirmed in a fresh process."
	case r.Rate.Failures == 0:
		confirmed = fmt.Sprintf("Not confirmed: in a fresh process it failed in %v.", r.Rate)
	case r.Rate.Trials == 1:
		confirmed = "Confirmed in a fresh process."
	default:
		confirmed = fmt.Sprintf("Confirmed in a fresh process: it fails in %v.", r.Rate)
	}
	switch {
	case r.Stopped == TimeLimit:
		minimal = "The time limit ended the search."
	case r.Stopped == Interrupted:
		minimal = "The search was interrupted."
	case r.Minimal:
		minimal = "It is 1-minimal: no one launch, transfer, block or input element can go."
	default:
		minimal = "It is not known to be 1-minimal."
	}
	return fmt.Sprintf("The result is in %s, after %s in %.1f s. %s %s", r.Output, words.Count(r.Trials, "trial"), r.Seconds, confirmed, minimal)
}
