package recording

import (
	"context"
	"errors"

	"trace-triage/replay/trace"
)

// Record runs a program and records its GPU work. A failing program is not an error.
func Record(context.Context, Options) (*Recording, error) {
	return nil, errors.New("recording is not built yet")
}

// Open opens the trace in dir, after finishing it if its recording was
// interrupted. For a recording of several processes, the error lists their traces.
func Open(dir string) (*trace.Trace, error) { return trace.Open(dir) }

// OpenAll is Open for a recording of any number of processes.
func OpenAll(dir string) ([]Process, error) {
	t, err := Open(dir)
	return []Process{{Dir: dir, Trace: t}}, err
}

// PoisonEnvironment returns the settings, NAME=VALUE, under which a program's
// fresh device allocations are filled with 0xFF, and nothing is recorded.
func PoisonEnvironment([]string) ([]string, error) {
	return nil, errors.New("recording is not built yet")
}
