package replay

import (
	"fmt"
	"slices"

	"trace-triage/internal/toolkit"
)

// A Tool is what watches a replay: one of compute-sanitizer's, or none.
type Tool string

// The tools, by compute-sanitizer's names.
const (
	Native    Tool = "native"
	Memcheck  Tool = "memcheck"
	Initcheck Tool = "initcheck"
	Racecheck Tool = "racecheck"
	Synccheck Tool = "synccheck"
)

// Padding is the gap that memcheck leaves after each buffer. Without it a small
// overrun lands in the next one, unseen.
const Padding = 256

// ParseTool checks a tool's name.
func ParseTool(name string) (Tool, error) {
	if !slices.Contains([]Tool{Native, Memcheck, Initcheck, Racecheck, Synccheck}, Tool(name)) {
		return "", fmt.Errorf("unknown tool %q: choose native, memcheck, initcheck, racecheck or synccheck", name)
	}
	return Tool(name), nil
}

// command returns the command that starts a worker under the tool.
func (tool Tool) command() ([]string, error) {
	needs := []func() (string, error){toolkit.Worker}
	if tool != Native {
		needs = append(needs, toolkit.Sanitizer)
	}
	if err := toolkit.Require(needs...); err != nil {
		return nil, err
	}
	worker, err := toolkit.Worker()
	if err != nil || tool == Native {
		return []string{worker}, err
	}
	sanitizer, err := toolkit.Sanitizer()
	// Ending only the kernel keeps the context, so a failing trial costs
	// milliseconds, not a new process. The worker reports its own API errors.
	command := []string{
		sanitizer, "--tool", string(tool), "--destroy-on-device-error", "kernel", "--print-limit", "0",
		"--show-backtrace", "device", "--report-api-errors", "no",
	}
	if tool == Memcheck {
		command = append(command, "--padding", fmt.Sprint(Padding))
	}
	return append(command, worker), err
}
