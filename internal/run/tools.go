package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"trace-triage/internal/coredump"
	"trace-triage/internal/sanitizer"
	"trace-triage/internal/toolkit"
)

// A Tool is a way to run the program.
type Tool string

// The tools.
const (
	Native    Tool = "native"
	Memcheck  Tool = "memcheck"
	Initcheck Tool = "initcheck"
	Racecheck Tool = "racecheck"
	Synccheck Tool = "synccheck"
	GDB       Tool = "gdb"
	Coredump  Tool = "coredump"
)

var (
	// Corrupt memory misleads the later tools, so memcheck is the first.
	usualTools = []Tool{Native, Memcheck, Initcheck, Racecheck, Synccheck}
	allTools   = append(slices.Clone(usualTools), GDB, Coredump)
)

// sanitizerChecks says what each of compute-sanitizer's tools looks for.
var sanitizerChecks = map[Tool]string{
	Memcheck:  "invalid addresses",
	Initcheck: "reads of unwritten global memory",
	Racecheck: "races in shared memory",
	Synccheck: "misused barriers",
}

// ParseTools checks names, and puts them in the order in which they must run.
func ParseTools(names []string) ([]Tool, error) {
	for _, name := range names {
		if !slices.Contains(allTools, Tool(name)) {
			return nil, fmt.Errorf("there is no tool %q: choose from %s", name, listTools(allTools))
		}
	}
	return slices.DeleteFunc(slices.Clone(allTools), func(tool Tool) bool { return !slices.Contains(names, string(tool)) }), nil
}

func listTools(tools []Tool) string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = string(tool)
	}
	return english.WordSeries(names, "and")
}

func (t Tool) isSanitizer() bool { return sanitizerChecks[t] != "" }

// isNative reports whether the program runs by itself, at its own speed.
func (t Tool) isNative() bool { return t == Native || t == Coredump }

// wrapper returns the words that go before the program.
func (o *Options) wrapper(tool Tool) ([]string, error) {
	switch {
	case tool.isSanitizer():
		path, err := toolkit.Sanitizer()
		return append([]string{path}, o.sanitizerArgs(tool)...), err
	case tool == GDB:
		debugger, err := toolkit.Debugger()
		return append(coredump.Batch(debugger, "run", "backtrace", "info cuda kernels"), "-return-child-result", "--args"), err
	default:
		return nil, nil
	}
}

func (o *Options) sanitizerArgs(tool Tool) []string {
	settings := append(sanitizer.Settings(string(tool)), sanitizer.Setting{Option: "--strip-paths", Value: "no"}) // See quoteSources.
	// A rank without GPU work must not fail the job.
	if isLauncher(o.Command) || o.isRank() {
		settings = append(settings, sanitizer.Setting{Option: "--require-cuda-init", Value: "no"})
	}
	if o.Suppressions != "" {
		settings = append(settings, sanitizer.Setting{Option: "--suppressions", Value: o.Suppressions})
	}
	args := sanitizer.Args(settings, o.SanitizerArgs...)
	for _, filter := range o.Kernels {
		args = append(args, "--kernel-name", kernelFilter(filter))
	}
	for _, filter := range o.ExcludedKernels {
		args = append(args, "--kernel-name-exclude", kernelFilter(filter))
	}
	return append(args, o.SanitizerArgs...)
}

// kernelFilter takes a plain word as a part of a kernel's name.
func kernelFilter(filter string) string {
	if strings.Contains(filter, "=") {
		return filter
	}
	return "kernel_substring=" + filter
}
