package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"trace-triage/internal/host/outdir"
	"trace-triage/internal/host/toolkit"
	"trace-triage/internal/program/launch"
	"trace-triage/internal/report"
	"trace-triage/internal/text/page"
	"trace-triage/internal/text/shell"
)

// The files of the evidence, besides the logs.
const (
	reportName      = "report.md"
	commandsName    = "commands.sh"
	diagnosisName   = "diagnosis.json"
	environmentName = "environment.json"
)

// A setting is where the runs happened.
type setting struct {
	Version     int               `json:"version"`
	Environment map[string]string `json:"environment"`
	Versions    toolkit.Versions  `json:"versions"`
}

// ClaimEvidence takes the folder for the evidence, or this rank's part of it, until release is called.
func (o *Options) ClaimEvidence() (release func() error, err error) {
	if o.Evidence == "" {
		return func() error { return nil }, nil
	}
	if rank, _ := launch.OwnRank(); o.isRank() {
		o.Evidence = filepath.Join(o.Evidence, fmt.Sprint("rank-", rank))
	}
	dir, err := outdir.Claim(o.Evidence)
	return dir.Close, err
}

// IsEvidence reports whether a path is one that the evidence may take.
func (o *Options) IsEvidence(path string) bool {
	names := []string{reportName, commandsName, diagnosisName, environmentName}
	return outdir.Within(o.Evidence, path) && (filepath.Ext(path) == ".log" || slices.Contains(names, filepath.Base(path)))
}

// isRank reports whether a launcher has started this process once for each rank.
func (o *Options) isRank() bool {
	_, ok := launch.OwnRank()
	return ok && !shell.IsLauncher(o.Command)
}

// WriteEvidence adds the report, the commands and the versions to the logs, if those were kept.
func (r *Result) WriteEvidence(ctx context.Context) error {
	if r.Evidence == "" {
		return nil
	}
	where := setting{Version: 1, Environment: toolkit.Environment(), Versions: toolkit.FindVersions(ctx)}
	var markdown, commands strings.Builder
	if err := page.Write(&markdown, page.Style{Markdown: true, Command: r.Command},
		func(p page.Page) { where.layoutReport(p, r) }); err != nil {
		return err
	}
	for _, run := range r.Runs {
		fmt.Fprintf(&commands, "# %s: %s\n%s\n", filepath.Base(run.Log), run.Ended, run.Command)
	}
	write := func(name, text string) error {
		return os.WriteFile(filepath.Join(r.Evidence, name), []byte(text), 0o666)
	}
	writeJSON := func(name string, value any) error {
		var text strings.Builder
		return errors.Join(report.WriteJSON(&text, value), write(name, text.String()))
	}
	return errors.Join(write(reportName, markdown.String()), write(commandsName, commands.String()),
		writeJSON(diagnosisName, r), writeJSON(environmentName, where))
}

// layoutReport makes the text for a bug report.
func (where setting) layoutReport(p page.Page, result *Result) {
	result.layoutFindings(p)
	p.Section("To reproduce")
	for _, command := range telling(result.Runs) {
		p.Command("", command)
	}
	p.Section("Environment")
	rows := [][]string{
		{"Part", "Version or value"},
		{"GPU", strings.Join(where.Versions.GPUs, ", ")},
		{"Driver", where.Versions.Driver},
		{"compute-sanitizer", where.Versions.Sanitizer},
		{"cuda-gdb", where.Versions.Debugger},
		{"trace-triage", where.Versions.TraceTriage},
	}
	rows = slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
	for _, name := range slices.Sorted(maps.Keys(where.Environment)) {
		rows = append(rows, []string{name, shell.Quote(where.Environment[name])})
	}
	p.Table(rows)
}

// telling returns the commands worth quoting: for each tool, its first failing run, or else its first.
func telling(runs []*Run) []string {
	chosen := map[string]*Run{}
	for _, run := range runs {
		if first := chosen[run.title()]; first == nil || run.Failed && !first.Failed {
			chosen[run.title()] = run
		}
	}
	var commands []string
	for _, run := range runs {
		if chosen[run.title()] == run {
			commands = append(commands, run.Command)
		}
	}
	return commands
}
