package shrink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"trace-triage/internal/driverfault"
	"trace-triage/internal/oracle"
	"trace-triage/minimize"
	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// A detection is a failure, with the oracle that shows it still running.
type detection struct {
	trace  *trace.Trace
	oracle oracle.Oracle
	engine *minimize.Search
	seen   oracle.Observation
}

// memoryOracles come first, since corrupt memory makes the others misleading.
// Native follows where the program met a fault that memcheck may hide.
func (j *job) memoryOracles(traces []*trace.Trace) []string {
	switch {
	case j.Oracle != "":
		return []string{j.Oracle}
	case j.NoSanitizer != nil:
		return []string{oracle.Native}
	case slices.ContainsFunc(traces, crashed):
		return []string{oracle.Memcheck, oracle.Native}
	default:
		return []string{oracle.Memcheck}
	}
}

// otherOracles leaves out the schedule, which needs the program's own allocator.
func (j *job) otherOracles() []string {
	switch {
	case j.Oracle != "":
		return nil
	case j.NoSanitizer != nil:
		return []string{oracle.NaN}
	default:
		return []string{oracle.Initcheck, oracle.Racecheck, oracle.Synccheck, oracle.NaN}
	}
}

func (j *job) scheduleOracles() []string {
	if j.Oracle != "" {
		return nil
	}
	return []string{oracle.Schedule}
}

// detect returns the first failure that one of the oracles sees, or nil.
func (j *job) detect(ctx context.Context, traces []*trace.Trace, names ...string) (*detection, error) {
	for _, name := range names {
		j.Progress.Set("looking for a failure with %s", name)
		for _, t := range traces {
			found, err := j.establish(ctx, t, name)
			if err != nil {
				return nil, err
			}
			if found != nil {
				return j.preferNative(ctx, found)
			}
		}
	}
	return nil, nil
}

// establish looks with one oracle. It leaves the oracle running only if it found a failure.
func (j *job) establish(ctx context.Context, t *trace.Trace, name string) (*detection, error) {
	watcher, err := oracle.New(name, oracle.Options{Timeout: j.Timeout, Element: j.Element, OnTrial: j.countTrial})
	if err != nil {
		return nil, err
	}
	attempts, limit := j.persistence(t, name)
	d := &detection{trace: t, oracle: watcher, engine: &minimize.Search{Attempts: attempts}}
	var last oracle.Observation
	var deadline time.Time
	failed, err := d.engine.Establish(ctx, func(ctx context.Context) (minimize.Verdict, error) {
		if d.seen.Faults == nil && !deadline.IsZero() && (time.Now().After(deadline) || last.Moot != "" || last.Unresolved != "") {
			return minimize.Unresolved, errLookedEnough
		}
		if last, err = watcher.Find(ctx, t); deadline.IsZero() {
			deadline = time.Now().Add(limit)
		}
		return d.note(last), err
	})
	if failed && err == nil {
		return j.settleEndPointers(ctx, d)
	}
	watcher.Close()
	if err != nil && !errors.Is(err, errLookedEnough) {
		return nil, err
	}
	j.looked(name, last)
	return nil, nil
}

// settleEndPointers looks afresh if the failure came only of a pointer's being misread.
func (j *job) settleEndPointers(ctx context.Context, d *detection) (*detection, error) {
	faultsOf := func(seen oracle.Observation) (faults []replay.Fault) {
		for _, fault := range seen.Faults {
			faults = append(faults, fault.Fault)
		}
		return faults
	}
	settled, err := replay.SettleEndPointers(d.trace, faultsOf(d.seen), func(changed *trace.Trace) ([]replay.Fault, bool, error) {
		seen, err := d.oracle.Find(ctx, changed)
		return faultsOf(seen), seen.Unresolved == "", err
	})
	if err == nil && settled == d.trace {
		return d, nil
	}
	d.oracle.Close()
	if err != nil {
		return nil, err
	}
	*d.trace = *settled // for the other oracles too
	j.state.note(replay.EndPointerNote)
	return j.establish(ctx, d.trace, d.oracle.Name())
}

var errLookedEnough = errors.New("the failure did not show in time")

// note keeps the first failure, and tells later ones from it.
func (d *detection) note(seen oracle.Observation) minimize.Verdict {
	switch {
	case len(seen.Faults) == 0 && seen.Unresolved != "":
		return minimize.Unresolved
	case len(seen.Faults) == 0:
		return minimize.Passes
	case d.seen.Faults == nil:
		d.seen = seen
	case seen.Faults[0].Identity() != d.seen.Faults[0].Identity():
		return minimize.FailsOtherwise
	}
	return minimize.Fails
}

// persistence says how often and for how long to repeat a clean replay, in case
// the failure is flaky. Only a fault in memory is often so.
func (j *job) persistence(t *trace.Trace, name string) (attempts int, limit time.Duration) {
	seesMemory := name == oracle.Memcheck || name == oracle.Native
	switch {
	case seesMemory && (crashed(t) || j.Oracle != ""):
		return 100, 10 * time.Second
	case j.Oracle != "":
		return 10, 10 * time.Second
	case seesMemory:
		return 20, time.Second / 2
	default:
		return 1, 0
	}
}

const foundNothing = ": nothing found"

// looked notes a replay without a failure, for the answer that there is none.
func (j *job) looked(name string, seen oracle.Observation) {
	line := name + foundNothing
	if seen.Unresolved != "" {
		line = name + ": no result, since " + seen.Unresolved
		j.state.note(fmt.Sprintf("The replay under %s had no result: %s.", name, seen.Unresolved))
	} else if seen.Moot != "" {
		line = name + ": " + seen.Moot
	}
	if !slices.Contains(j.account, line) {
		j.account = append(j.account, line)
	}
}

// preferNative drops the sanitizer for an assert. Each failing trial then costs
// a process, and a native one starts sooner.
func (j *job) preferNative(ctx context.Context, found *detection) (*detection, error) {
	fault := found.seen.Faults[0]
	if fault.Kind != cause.Assert || found.oracle.Name() == oracle.Native || j.Oracle != "" {
		return found, nil
	}
	found.oracle.Close()
	native, err := j.establish(ctx, found.trace, oracle.Native)
	if err != nil {
		return nil, err
	} else if native == nil {
		return found, nil
	}
	if native.seen.Faults[0].Op != fault.Op || native.seen.Faults[0].Kind != fault.Kind {
		native.oracle.Close()
		return found, nil
	}
	return native, nil
}

func isCrash(op trace.Op) bool {
	return op.Kind == trace.Failure && driverfault.ByKernel(op.Detail)
}

// crashed reports whether the recorded program met a fault on the device.
func crashed(t *trace.Trace) bool { return slices.ContainsFunc(t.Ops, isCrash) }
