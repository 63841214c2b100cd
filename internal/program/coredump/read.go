package coredump

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"trace-triage/internal/host/process"
	"trace-triage/internal/host/toolkit"
	"trace-triage/internal/text/shell"
	"trace-triage/parser/cause"
)

const readLimit = 5 * time.Minute

// Batch returns the command that has cuda-gdb run commands and exit.
func Batch(debugger string, commands ...string) []string {
	argv := []string{debugger, "-nx", "-q", "-batch"}
	for _, command := range commands {
		argv = append(argv, "-ex", command)
	}
	return argv
}

// OpenStep suggests a look at a dump.
func OpenStep(path string) cause.Step {
	return cause.Step{Why: "open the core dump", Command: shell.Quote("cuda-gdb", "-ex", "target cudacore "+path)}
}

// A Description is cuda-gdb's account of a dump: its exception, if it has one,
// the running kernels, and where their threads are.
type Description string

// Describe has cuda-gdb read a dump.
func Describe(ctx context.Context, path string) (Description, error) {
	debugger, err := toolkit.Debugger()
	if err != nil {
		return "", fmt.Errorf("%s is a GPU core dump, and %w", path, err)
	}
	// A link gives the dump a name that gdb's command line cannot misread.
	dir, err := os.MkdirTemp("", "trace-triage-core-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	target, err := filepath.Abs(path)
	if err == nil {
		err = os.Symlink(target, filepath.Join(dir, "core"))
	}
	if err != nil {
		return "", err
	}
	ask := func(commands ...string) (Description, error) {
		var text strings.Builder
		outcome, err := process.Run(ctx, process.Spec{
			Argv: Batch(debugger, append([]string{"target cudacore core", "backtrace", "info cuda kernels"}, commands...)...),
			Dir:  dir, Stdout: &text, Stderr: &text, Limit: readLimit,
		})
		description := Description(text.String())
		// gdb's status is only that of its last command.
		if err == nil && (outcome.TimedOut || !description.opened()) {
			err = fmt.Errorf("cuda-gdb could not read %s (%v): %s", path, outcome, strings.TrimSpace(text.String()))
		}
		return description, err
	}
	description, err := ask()
	if err != nil || len(description.kernels()) == 0 || description.Fault("", nil).Cause != nil {
		return description, err
	}
	// Listing a full GPU's threads is slow, and only a dump without a fault needs it.
	return ask("info cuda threads")
}

// opened tells a dump of an idle GPU from one that gdb could not open: both have no kernels.
// On a fault whose warp has exited, cuda-gdb 13.0 prints the exception and its line, and then crashes.
func (d Description) opened() bool {
	return strings.Contains(string(d), "[Current focus set to") || strings.Contains(string(d), "No CUDA focus") ||
		len(d.kernels()) > 0 || d.Fault("", nil).Cause != nil
}

// Fault diagnoses the description as a log with this name, from this command.
func (d Description) Fault(log string, command []string) *cause.Diagnosis {
	analyzer := cause.NewAnalyzer(cause.Options{Command: command})
	_, _ = io.WriteString(analyzer.Input(log), string(d)) // An analyzer takes any text.
	return analyzer.Diagnosis()
}
