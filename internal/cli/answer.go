package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"trace-triage/internal/process"
	"trace-triage/internal/report"
	"trace-triage/internal/toolkit"
	"trace-triage/parser/cause"
)

// reportFlags are the flags of every command whose answer is a diagnosis.
type reportFlags struct {
	flags        *pflag.FlagSet
	formatName   string
	sources      []string
	baselinePath string

	format   report.Format
	baseline report.Baseline
}

func declareReportFlags(flags *pflag.FlagSet) *reportFlags {
	r := &reportFlags{flags: flags}
	flags.StringVar(&r.formatName, "format", string(report.Text), "print the answer as `FORMAT`: text, json, sarif or markdown")
	flags.StringArrayVar(&r.sources, "source", nil, "look under `DIR` for the source line; may be repeated")
	flags.StringVar(&r.baselinePath, "baseline", "", "exit 0 if every finding is in `FILE`, an earlier --json answer")
	return r
}

// prepare checks the flags before any work is done.
func (r *reportFlags) prepare(call *invocation) (err error) {
	if r.format, err = report.ParseFormat(r.formatName); err != nil {
		return usageError(err.Error())
	}
	if call.json && r.flags.Changed("format") && r.format != report.JSON {
		return usageError("--json and --format " + r.formatName + " contradict each other")
	} else if call.json {
		r.format = report.JSON
	}
	// The program's own output would spoil any answer that is meant for a file.
	call.json = r.format != report.Text
	for _, dir := range r.sources {
		if info, err := os.Stat(dir); err != nil {
			return fmt.Errorf("--source: %w", err)
		} else if !info.IsDir() {
			return usageError("--source takes a directory, and " + dir + " is a file")
		}
	}
	if r.baselinePath != "" {
		r.baseline, err = report.ReadBaseline(r.baselinePath)
	}
	return err
}

// answer prints d and returns the exit status for it.
func (r *reportFlags) answer(call *invocation, d *cause.Diagnosis) (exitStatus, error) {
	return r.answerWith(call, d, d)
}

// answerWith is like answer, but prints asJSON, which embeds d, for the JSON format.
func (r *reportFlags) answerWith(call *invocation, d *cause.Diagnosis, asJSON any) (exitStatus, error) {
	report.AddSource(d, r.sources)
	status := statusOf(d.Verdict)
	if r.baseline != nil && r.baseline.Mark(d) {
		status = exitOK
	}
	if r.format == report.JSON {
		return status, call.writeJSON(asJSON)
	}
	return status, report.Write(call.stdout, d, report.Options{Format: r.format, Color: wantsColor(call.stdout), Version: toolkit.Version})
}

func statusOf(verdict cause.Verdict) exitStatus {
	switch verdict {
	case cause.Clean:
		return exitOK
	case cause.Fault:
		return exitFault
	}
	return exitInconclusive
}

func wantsColor(w io.Writer) bool {
	return process.IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
