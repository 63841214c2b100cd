package minimize

import (
	"context"
	"fmt"
	"slices"

	"trace-triage/internal/failure/oracle"
	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// oracles lists those to try in a stage. One that the user chose takes the place of all, in the first stage.
func (j *traceJob) oracles(stage oracle.Stage, traces []*trace.Trace) []*oracle.Definition {
	switch {
	case j.Oracle == nil:
		return oracle.InStage(stage, traces, j.NoSanitizer == nil)
	case stage == oracle.MemoryStage:
		return []*oracle.Definition{j.Oracle}
	default:
		return nil
	}
}

// detect returns the first failure that one of the oracles sees, or nil.
func (j *traceJob) detect(ctx context.Context, traces []*trace.Trace, oracles ...*oracle.Definition) (*oracle.Detection, error) {
	for _, definition := range oracles {
		j.Progress.Set("looking for a failure with %s", definition.Name)
		for _, t := range traces {
			j.preparePython(context.WithoutCancel(ctx), t) // It must outlast the search's time limit.
			found, err := j.establish(ctx, t, definition)
			if err != nil {
				return nil, err
			} else if found == nil {
				continue
			}
			if isReal, err := j.corroborated(ctx, found); isReal {
				return j.preferNative(ctx, found)
			} else if found.Close(); err != nil {
				return nil, err
			}
		}
	}
	return nil, nil
}

func (j *traceJob) oracleOptions() oracle.Options {
	return oracle.Options{
		Timeout: j.Timeout, Element: j.Element, Tolerances: j.Tolerances, Code: j.rebuilt, Chosen: j.Oracle != nil, OnTrial: j.countTrial,
	}
}

// establish looks with one oracle. Without a failure it returns nil, and notes what it saw for the answer.
func (j *traceJob) establish(ctx context.Context, t *trace.Trace, with *oracle.Definition) (*oracle.Detection, error) {
	if j.Against != nil {
		swapped, code, err := j.Against(t)
		if err != nil {
			return nil, err
		}
		t, j.rebuilt = swapped, code
	}
	d, err := oracle.Detect(ctx, t, with, j.oracleOptions())
	if err != nil {
		return nil, err
	}
	if d.ReadAsEnds {
		j.state.note(replay.EndPointerNote)
	}
	for _, dismissal := range d.Seen.Dismissed {
		j.state.note(dismissal.Caveat())
	}
	var saw string
	switch {
	case d.Found():
		return d, nil
	case d.Seen.Unresolved != "":
		saw = "no result, since " + d.Seen.Unresolved
		j.state.note(fmt.Sprintf("The replay under %s had no result: %s.", with.Name, d.Seen.Unresolved))
	case d.Seen.Moot != "":
		saw = d.Seen.Moot
	default:
		saw, j.sawClean = "nothing found", true
	}
	j.account = appendNew(j.account, with.Name+": "+saw)
	return nil, nil
}

// preferNative drops the sanitizer for an assert. Under it each failing trial costs a process.
func (j *traceJob) preferNative(ctx context.Context, found *oracle.Detection) (*oracle.Detection, error) {
	fault := found.Fault()
	if fault.Kind != cause.Assert || found.Definition() == oracle.Native || j.Oracle != nil {
		return found, nil
	}
	found.Close()
	native, err := j.establish(ctx, found.Trace, oracle.Native)
	switch {
	case err != nil:
		return nil, err
	case native == nil:
		return found, nil
	case native.Fault().Op != fault.Op || native.Fault().Kind != fault.Kind:
		native.Close()
		return found, nil
	}
	return native, nil
}

func appendNew(lines []string, line string) []string {
	if slices.Contains(lines, line) {
		return lines
	}
	return append(lines, line)
}
