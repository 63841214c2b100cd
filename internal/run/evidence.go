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

	"trace-triage/internal/process"
	"trace-triage/internal/report"
	"trace-triage/internal/toolkit"
)

const reportName = "report.md"

// A setting is where the runs happened.
type setting struct {
	Version     int               `json:"version"`
	Environment map[string]string `json:"environment"`
	Versions    toolkit.Versions  `json:"versions"`
}

func (s *session) prepareEvidence() error {
	if s.Evidence == "" {
		return nil
	}
	if rank, _ := ownRank(); s.isRank() {
		s.Evidence = filepath.Join(s.Evidence, fmt.Sprint("rank-", rank))
	}
	if err := os.MkdirAll(s.Evidence, 0o777); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.Evidence)
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty: name a new folder, so that no earlier evidence is lost", s.Evidence)
	}
	return err
}

// WriteEvidence adds the report, the commands and the versions to the logs, if those were kept.
func (r *Result) WriteEvidence(ctx context.Context) error {
	if r.Evidence == "" {
		return nil
	}
	where := setting{Version: 1, Environment: toolkit.Environment(), Versions: toolkit.FindVersions(ctx)}
	markdown, err := where.report(r)
	if err != nil {
		return err
	}
	var commands strings.Builder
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
	return errors.Join(write(reportName, markdown), write("commands.sh", commands.String()),
		writeJSON("diagnosis.json", r), writeJSON("environment.json", where))
}

// report is the text for a bug report.
func (where setting) report(result *Result) (string, error) {
	var text strings.Builder
	if err := errors.Join(report.Write(&text, result.Diagnosis, report.Options{Format: report.Markdown}), result.WriteMarkdown(&text)); err != nil {
		return "", err
	}
	text.WriteString("\n### To reproduce\n\n")
	for _, command := range telling(result.Runs) {
		// Indented code has no fence that a command could close.
		fmt.Fprintf(&text, "    %s\n", strings.ReplaceAll(command, "\n", "\n    "))
	}
	text.WriteString("\n### Environment\n\n")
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
		rows = append(rows, []string{name, process.Quote(where.Environment[name])})
	}
	writeMarkdownTable(&text, rows)
	return text.String(), nil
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
