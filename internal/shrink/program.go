package shrink

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"trace-triage/internal/oracle"
	"trace-triage/internal/recording"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// DefaultMaxSize is about where one snapshot gets quicker than a whole recording.
const DefaultMaxSize = 2 << 30

func (j *job) findInTrace(ctx context.Context) (*detection, error) {
	processes, err := recording.OpenAll(j.Trace)
	if err != nil {
		return nil, err
	}
	traces, err := j.survey(processes)
	if err != nil {
		return nil, err
	}
	names := slices.Concat(j.memoryOracles(traces), j.otherOracles(), j.scheduleOracles())
	if kept := traces[0].Header.Oracle; kept != "" && j.Oracle == "" {
		names = append([]string{kept}, slices.DeleteFunc(names, func(name string) bool { return name == kept })...)
	}
	found, err := j.detect(ctx, traces, names...)
	for _, t := range traces {
		if skipped := firstUnsupported(t, found); skipped != nil {
			j.noteLeftOut(skipped)
		}
	}
	return found, err
}

// survey orders the traces of a recording so that a process that failed comes first.
func (j *job) survey(processes []recording.Process) ([]*trace.Trace, error) {
	var failed, others []*trace.Trace
	for _, p := range processes {
		if crashed(p.Trace) {
			failed = append(failed, p.Trace)
		} else {
			others = append(others, p.Trace)
		}
		if why := p.Trace.Header.Incomplete; why != "" {
			j.state.note("The trace ends early: " + why + ".")
		}
	}
	traces := append(failed, others...)
	if outcome := traces[0].Outcome; outcome != nil && outcome.ExitStatus != 0 && len(j.account) == 0 {
		j.account = append(j.account, accountOf(outcome))
	}
	var err error
	j.state.Before, err = sizeOf(traces[0])
	return traces, err
}

func accountOf(outcome *trace.Outcome) string {
	line := fmt.Sprintf("the program exited with status %d", outcome.ExitStatus)
	if d, err := cause.Diagnose(strings.NewReader(outcome.Output)); err == nil && d.Cause != nil {
		line += ": " + d.Cause.Title
	}
	return line
}

func (j *job) findInProgram(ctx context.Context) (*detection, error) {
	j.Progress.Set("recording")
	processes, found, err := j.checkMemory(ctx)
	if found != nil || err != nil {
		return found, err
	}
	pooled := tracesOf(processes)
	traces := pooled
	if settings, names := j.poolsOff(); len(settings) > 0 && j.Oracle != oracle.Schedule {
		j.Progress.Notef("no fault so far, but %s's caching allocator can hide one: recording again with %s", names, strings.Join(settings, " "))
		j.Program.Env = append(j.Program.Env, settings...)
		if processes, found, err = j.checkMemory(ctx); found != nil {
			j.state.note(fmt.Sprintf("%s's caching allocator hides this fault. It shows with %s, as recorded here.", names, strings.Join(settings, " ")))
		}
		if found != nil || err != nil {
			return found, err
		}
		traces = tracesOf(processes)
	}
	if found, err = j.detectFaithful(ctx, traces, j.otherOracles()...); found != nil || err != nil {
		return found, err
	}
	return j.detectFaithful(ctx, pooled, j.scheduleOracles()...)
}

// checkMemory records the program and looks for a memory fault, in a snapshot
// if the whole is too big or does not replay as the program ran.
func (j *job) checkMemory(ctx context.Context) ([]recording.Process, *detection, error) {
	processes, err := j.record(ctx, recording.Options{MaxSize: j.MaxSize, GiveUp: true})
	if errors.Is(err, recording.ErrTooBig) {
		found, err := j.findInSnapshot(ctx, "The whole recording would pass --max-size")
		return nil, found, err
	} else if err != nil {
		return nil, nil, err
	}
	traces, err := j.survey(processes)
	if err != nil {
		return nil, nil, err
	}
	found, err := j.detectFaithful(ctx, traces, j.memoryOracles(traces)...)
	if found != nil || err != nil {
		return nil, found, err
	}
	for _, t := range traces {
		if skipped := firstUnsupported(t, nil); skipped != nil {
			found, err = j.findInSnapshot(ctx, cannotReplay(skipped))
			break
		} else if crashed(t) {
			found, err = j.findInSnapshot(ctx, "A replay of the whole recording does not fail as the program did")
			break
		}
	}
	return processes, found, err
}

// detectFaithful is detect, except that a fault after work which the replay left
// out must show in a snapshot too: it may come from the data that is missing.
func (j *job) detectFaithful(ctx context.Context, traces []*trace.Trace, names ...string) (*detection, error) {
	found, err := j.detect(ctx, traces, names...)
	if found == nil {
		return nil, err
	}
	fault, skipped := found.seen.Faults[0], firstUnsupported(found.trace, found)
	switch {
	case skipped == nil:
		return found, nil
	case fault.Op == 0 || fault.Kind == cause.Uninitialized || fault.Kind == cause.Schedule:
		j.noteLeftOut(skipped) // a snapshot would hide these
		return found, nil
	}
	found.oracle.Close()
	return j.snapshot(ctx, cannotReplay(skipped), found.trace, fault.Op, found.oracle.Name())
}

func cannotReplay(op *trace.Op) string {
	return fmt.Sprintf("The program's %s cannot be replayed (%s)", op.Call, op.Detail)
}

func (j *job) noteLeftOut(op *trace.Op) {
	j.state.note(cannotReplay(op) + ", so the data after it may differ from the program's.")
}

// record runs the program once. A program that does no GPU work is an error.
func (j *job) record(ctx context.Context, options recording.Options) (_ []recording.Process, err error) {
	options.Program = j.Program
	options.Program.Stdin = j.Input.Reader()
	j.Program.Stdout, j.Program.Stderr = nil, nil // once is enough
	if options.Dir, err = os.MkdirTemp(j.Out.Scratch(), "recording-"); err != nil {
		return nil, err
	}
	recorded, err := j.Record(ctx, options)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(options.Dir))
	}
	for _, p := range recorded.Processes {
		j.pools = append(j.pools, p.Pools...)
	}
	return recorded.Processes, nil
}

func tracesOf(processes []recording.Process) []*trace.Trace {
	traces := make([]*trace.Trace, len(processes))
	for i, p := range processes {
		traces[i] = p.Trace
	}
	return traces
}

// firstUnsupported returns the first work of t that cannot be replayed and may
// bear on what was found, which may be nothing.
func firstUnsupported(t *trace.Trace, found *detection) *trace.Op {
	if found != nil && found.trace != t {
		return nil
	}
	for i := range t.Ops {
		if found != nil && t.Ops[i].ID == found.seen.Faults[0].Op {
			break
		}
		if t.Ops[i].Kind == trace.Unsupported {
			return &t.Ops[i]
		}
	}
	return nil
}

// poolsOff returns the settings that turn off the memory pools in use, and
// whose pools those are. It notes the pools that no setting turns off.
func (j *job) poolsOff() (settings []string, owners string) {
	var names []string
	for _, pool := range j.pools {
		name, value, _ := strings.Cut(pool.Off, "=")
		switch {
		case pool.Off == "":
			j.state.note(fmt.Sprintf("%s's memory pool can hide an overrun: %s.", pool.Name, pool.Advice))
		case os.Getenv(name) != value && !slices.Contains(settings, pool.Off):
			settings, names = append(settings, pool.Off), append(names, pool.Name)
		}
	}
	return settings, strings.Join(names, " and ")
}
