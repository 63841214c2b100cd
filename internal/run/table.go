package run

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"trace-triage/internal/report"
)

// table returns what ran and how each ended, headings first.
func (r *Result) table() [][]string {
	if len(r.Sweep) > 0 {
		return r.sweepTable()
	}
	// Repeated runs that ended alike share a row.
	var groups [][]*Run
	for _, run := range r.Runs {
		i := slices.IndexFunc(groups, func(group []*Run) bool {
			return group[0].title() == run.title() && group[0].Ended == run.Ended && group[0].Result == run.Result
		})
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], run)
	}
	rows := [][]string{{"Run", "Ended", "Time", "Result"}}
	for _, group := range groups {
		title, seconds := group[0].title(), 0.0
		if len(group) > 1 {
			title += fmt.Sprintf(" x%d", len(group))
		}
		for _, run := range group {
			seconds += run.Seconds
		}
		rows = append(rows, []string{title, group[0].Ended, fmt.Sprintf("%.1f s", seconds), group[0].Result})
	}
	return rows
}

func (r *Result) sweepTable() [][]string {
	var heading []string
	for _, param := range r.Sweep[0].point {
		heading = append(heading, param.Name)
	}
	rows := [][]string{append(heading, "Result")}
	for _, outcome := range r.Sweep {
		var row []string
		for _, param := range outcome.point {
			row = append(row, param.Value)
		}
		result := outcome.Result
		for _, rate := range outcome.Rates {
			result += fmt.Sprintf("; %d of %d %s runs failed (%s to %s)", rate.Failures, rate.Runs, rate.Tool, percent(rate.Low), percent(rate.High))
		}
		rows = append(rows, append(row, result))
	}
	return rows
}

// WriteText writes what follows the diagnosis on a terminal: the runs, the rates, and where the evidence is.
func (r *Result) WriteText(w io.Writer) error {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range r.table() {
		fmt.Fprintf(columns, "\n  %s", strings.Join(escaped(row, report.TerminalSafe), "\t"))
	}
	fmt.Fprintln(columns)
	if err := columns.Flush(); err != nil {
		return err
	}
	for _, rate := range r.Rates {
		fmt.Fprintf(&text, "\n  %s\n", strings.Join(rate.sentences(), "\n  "))
	}
	if r.Evidence != "" {
		fmt.Fprintf(&text, "\n  The logs and %s are in %s\n", reportName, report.TerminalSafe(r.Evidence))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// WriteMarkdown writes the runs and the rates.
func (r *Result) WriteMarkdown(w io.Writer) error {
	var text strings.Builder
	text.WriteString("\n### Runs\n\n")
	writeMarkdownTable(&text, r.table())
	for _, rate := range r.Rates {
		fmt.Fprintf(&text, "\n%s\n", strings.Join(rate.sentences(), " "))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func writeMarkdownTable(text *strings.Builder, rows [][]string) {
	for i, row := range rows {
		fmt.Fprintf(text, "| %s |\n", strings.Join(escaped(row, report.MarkdownSafe), " | "))
		if i == 0 {
			fmt.Fprintf(text, "|%s\n", strings.Repeat("---|", len(row)))
		}
	}
}

func escaped(cells []string, escape func(string) string) []string {
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = escape(cell)
	}
	return safe
}
