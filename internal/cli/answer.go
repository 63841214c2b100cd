package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/pflag"

	"trace-triage/internal/host/outdir"
	"trace-triage/internal/host/process"
	"trace-triage/internal/host/toolkit"
	"trace-triage/internal/report"
	"trace-triage/internal/text/page"
	"trace-triage/parser/cause"
)

// A formatFlag is --format, of every command that has more formats than text and JSON.
type formatFlag struct {
	flags   *pflag.FlagSet
	name    string
	offered []string
}

func declareFormat(flags *pflag.FlagSet, formats ...report.Format) *formatFlag {
	f := &formatFlag{flags: flags}
	for _, format := range formats {
		f.offered = append(f.offered, string(format))
	}
	flags.StringVar(&f.name, "format", string(report.Text), "print the answer as `FORMAT`: "+english.WordSeries(f.offered, "or"))
	return f
}

// choose checks the flag, and sets the format of the answer.
func (f *formatFlag) choose(call *invocation) error {
	switch {
	case !slices.Contains(f.offered, f.name):
		return usageError(fmt.Sprintf("unknown format %q: use %s", f.name, english.WordSeries(f.offered, "or")))
	case call.json && f.flags.Changed("format") && report.Format(f.name) != report.JSON:
		return usageError("--json and --format " + f.name + " contradict each other")
	case call.json:
		call.format = report.JSON
	default:
		call.format = report.Format(f.name)
	}
	// The program's own output would spoil any answer that is meant for a file.
	call.json = call.format != report.Text
	return nil
}

// print writes an answer in the chosen format. See [report.WriteAnswer].
func (call *invocation) print(answer any, d *cause.Diagnosis) error {
	style := page.Style{Command: call.program, Width: process.TerminalWidth(call.stdout)}
	style.Color = process.IsTerminal(call.stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return report.WriteAnswer(call.stdout, answer, d, report.Options{Format: call.format, Style: style, Version: toolkit.Version})
}

// reportFlags are the flags of every command whose answer is a diagnosis.
type reportFlags struct {
	format       *formatFlag
	sources      []string
	baselinePath string
	baseline     *report.Baseline
	reports      []string // FORMAT=FILE
	files        []reportFile
}

type reportFile struct{ format, path string }

func declareReportFlags(flags *pflag.FlagSet) *reportFlags {
	r := &reportFlags{format: declareFormat(flags, report.Text, report.JSON, report.SARIF, report.Markdown, report.JUnit, report.GitHub)}
	flags.StringArrayVar(&r.reports, "report", nil, "also write the answer to a file, as `FORMAT=FILE` says; may be repeated")
	flags.StringArrayVar(&r.sources, "source", nil, "look under `FOLDER` for the source line; may be repeated")
	flags.StringVar(&r.baselinePath, "baseline", "", "exit 0 if all that failed is in `FILE`, an earlier --json answer")
	return r
}

// prepare checks the flags before any work is done. No report may replace an operand, or one of the other inputs.
func (r *reportFlags) prepare(call *invocation, inputs ...string) error {
	if err := r.format.choose(call); err != nil {
		return err
	}
	return r.prepareFiles(call, inputs...)
}

// prepareFiles is prepare without the choice of the format.
func (r *reportFlags) prepareFiles(call *invocation, inputs ...string) (err error) {
	for _, dir := range r.sources {
		if info, err := os.Stat(dir); err != nil {
			return fmt.Errorf("--source: %w", err)
		} else if !info.IsDir() {
			return usageError("--source takes a directory, and " + dir + " is a file")
		}
	}
	for _, spec := range r.reports {
		format, path, _ := strings.Cut(spec, "=")
		if path == "" || !slices.Contains(r.format.offered, format) {
			return usageError(fmt.Sprintf("--report takes FORMAT=FILE, such as junit=gpu.xml, with %s; not %q",
				english.WordSeries(r.format.offered, "or"), spec))
		}
		inputs := slices.Concat(call.operands, call.program, inputs, []string{r.baselinePath, "/dev/stdin"})
		if err := outdir.CheckFile("--report", path, inputs, true, nil); err != nil {
			return err
		}
		r.files = append(r.files, reportFile{format, path})
	}
	if r.baselinePath != "" {
		r.baseline, err = report.ReadBaseline(r.baselinePath)
	}
	return err
}

// answer prints an answer that is, or embeds, the diagnosis d. It returns the exit status for it.
func (r *reportFlags) answer(call *invocation, answer any, d *cause.Diagnosis) (exitStatus, error) {
	report.AddSource(d, r.sources)
	if r.baseline.Compare(d) {
		return r.write(call, answer, d, exitOK)
	}
	return r.write(call, answer, d, statusOf(d.Verdict))
}

// write prints an answer and writes its reports, each even if another fails.
func (r *reportFlags) write(call *invocation, answer any, d *cause.Diagnosis, status exitStatus) (exitStatus, error) {
	err := call.print(answer, d)
	for _, file := range r.files {
		options := report.Options{Format: report.Format(file.format), Style: page.Style{Command: call.program}, Version: toolkit.Version}
		err = errors.Join(err, writeFile(file.path, func(w io.Writer) error { return report.WriteAnswer(w, answer, d, options) }))
	}
	return status, err
}

// writeFile does nothing without a path.
func writeFile(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o666)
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
