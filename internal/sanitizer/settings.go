// Package sanitizer runs a user's own program under compute-sanitizer: with
// which options, and for how long. A replay's worker has other needs.
package sanitizer

import (
	"slices"
	"strconv"
	"strings"

	"trace-triage/replay"
)

// A Setting is an option of compute-sanitizer, and its value.
type Setting struct{ Option, Value string }

// Settings returns what every run under tool needs. It lifts the print limit,
// so the run must be stopped in a flood: see [FloodGate].
func Settings(tool string) []Setting {
	settings := []Setting{
		{"--tool", tool},
		// Harmless API errors would use up a limit before the fault came.
		{"--print-limit", "0"},
		// A program may load data for minutes before its first CUDA call.
		{"--launch-timeout", "0"},
		{"--target-processes", "all"},
	}
	if tool == string(replay.Memcheck) {
		settings = append(settings, Setting{"--padding", strconv.Itoa(replay.Padding)})
	}
	return settings
}

// Args spells out the settings that the user's own arguments leave open, since
// the sanitizer refuses an option that is given twice.
func Args(settings []Setting, users ...string) (args []string) {
	for _, s := range settings {
		if !slices.ContainsFunc(users, func(arg string) bool { return arg == s.Option || strings.HasPrefix(arg, s.Option+"=") }) {
			args = append(args, s.Option, s.Value)
		}
	}
	return args
}
