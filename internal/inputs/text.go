package inputs

import (
	"fmt"
	"io"
	"strings"

	"trace-triage/internal/report"
	"trace-triage/internal/words"
	"trace-triage/minimize"
)

// WriteText prints the result for a person: the failure, the sizes, how far to trust them, and the command.
func (r *Result) WriteText(w io.Writer) error {
	if r.Cause == nil {
		_, err := fmt.Fprintf(w, "no failure to keep: %s\n", report.TerminalSafe(r.Summary))
		return err
	}
	lines := []string{report.Headline(r.Cause), "", "  Before: " + r.Before.text, "  After:  " + r.After.text + r.keptLines(), ""}
	for _, sentence := range r.account() {
		lines = append(lines, "  "+sentence)
	}
	if len(r.Others) > 0 {
		lines = append(lines, "", "  Other failures on the way, which were not kept:")
		for _, other := range r.Others {
			lines = append(lines, fmt.Sprintf("    %s (%s)", other.Title, words.Count(other.Runs, "run")))
		}
	}
	lines = append(lines, "", "  Saved in: "+r.Output, "  Run it:   "+r.Shell)
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(report.TerminalSafe(line) + "\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (r *Result) keptLines() string {
	const maxShown = 12
	if kept := minimize.Of(r.KeptLines...); len(kept) > 0 && len(kept) <= maxShown {
		return fmt.Sprintf(" (%s of the original)", strings.ReplaceAll(kept.String(), ",", ", "))
	}
	return ""
}

func (r *Result) account() []string {
	sentences := []string{r.minimality()}
	if r.Flaky && r.Rate != nil {
		sentences = append(sentences, fmt.Sprintf("The failure is flaky: the result failed in %v.", r.Rate))
	}
	if r.Timeouts > 0 {
		sentences = append(sentences, words.Count(r.Timeouts, "run")+" took too long and had to be stopped; --timeout allows more time.")
	}
	same := map[Oracle]string{
		ByMatch:     "output that matches --match",
		ByDiagnosis: "the same fault at the same place, and no new one",
		ByExit:      "the same exit status, and an error text of the same shape",
	}
	return append(sentences, "Kept: "+same[r.Oracle]+".", fmt.Sprintf("%s in %.1f s.", words.Count(r.Trials, "run"), r.Seconds))
}

func (r *Result) minimality() string {
	const resume = " ended the search, so the result may not be minimal. The same command resumes it."
	switch {
	case r.Stopped == TimeLimit:
		return "The time limit" + resume
	case r.Stopped == Interrupted:
		return "An interrupt" + resume
	case r.Stopped == Vanished:
		return "Not confirmed: this input failed so once, and then no more. If the program keeps state between runs, reset it; if its error text varies, use --match."
	case r.File != "" && len(r.KeptLines) == 0:
		return "An empty file fails in the same way. If that is not the failure you mean, name it with --match."
	case !r.Minimal:
		return "Not shown to be 1-minimal: some smaller inputs gave no answer in time."
	case r.File == "":
		return "1-minimal: each value is at its bound, or the failure goes when it is one step lower."
	case len(r.Params) == 0:
		return "1-minimal: the failure goes when any one line does."
	default:
		return "1-minimal: no one line can go, and no one value can be a step lower."
	}
}
