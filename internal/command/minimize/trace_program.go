package minimize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"trace-triage/internal/failure/oracle"
	"trace-triage/internal/gpu/edit"
	"trace-triage/internal/host/toolkit"
	"trace-triage/internal/program/recording"
	"trace-triage/replay/trace"
)

// DefaultMaxSize is about where one snapshot gets quicker than a whole recording.
const DefaultMaxSize = 2 << 30

func (j *traceJob) findInTrace(ctx context.Context) (*oracle.Detection, error) {
	processes, err := recording.OpenAll(j.Trace)
	if err != nil {
		return nil, err
	}
	traces, err := j.survey(processes)
	if err != nil {
		return nil, err
	}
	oracles := j.oracles(oracle.MemoryStage, traces)
	if j.death == "" {
		oracles = slices.Concat(oracles, j.oracles(oracle.KernelStage, traces), j.oracles(oracle.StreamStage, nil))
	}
	if name := traces[0].Header.Oracle; name != "" && j.Oracle == nil { // The one that it was minimized for comes first.
		kept, err := oracle.Named(name)
		if err != nil {
			return nil, err
		}
		oracles = slices.Insert(slices.DeleteFunc(oracles, func(d *oracle.Definition) bool { return d == kept }), 0, kept)
	}
	found, err := j.detect(ctx, traces, oracles...)
	if found == nil && err == nil && j.death == "" {
		found, err = j.findInPool(ctx, traces)
	}
	for _, t := range traces {
		if skipped := firstUnsupported(t, found); skipped != nil {
			j.noteLeftOut(skipped)
		}
	}
	return found, err
}

// survey orders the traces of a recording so that a process that failed comes first.
func (j *traceJob) survey(processes []recording.Process) ([]*trace.Trace, error) {
	var failed, others []*trace.Trace
	for _, p := range processes {
		if oracle.Crashed(p.Trace) {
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
	if len(failed) == 0 && j.Oracle == nil {
		j.death = hostDeath(traces[0].Outcome)
	}
	var err error
	j.state.Before, err = sizeOf(traces[0])
	return traces, err
}

func accountOf(outcome *trace.Outcome) string {
	line := fmt.Sprintf("the program exited with status %d", outcome.ExitStatus)
	if own := logged(outcome).Cause; own != nil {
		line += ": " + own.Title
	}
	return line
}

func (j *traceJob) findInProgram(ctx context.Context) (*oracle.Detection, error) {
	j.Progress.Set("recording")
	processes, found, err := j.checkMemory(ctx)
	if noWork, ok := errors.AsType[*recording.NoWorkError](err); ok {
		if j.death = hostDeath(noWork.Ending); j.death != "" {
			return nil, nil
		}
	}
	if found != nil || err != nil || j.death != "" {
		return found, err
	}
	pooled := tracesOf(processes)
	needsPool := slices.ContainsFunc(pooled, hasGraph) ||
		slices.ContainsFunc(j.pools, func(pool toolkit.Pool) bool { return pool.Followed && pool.Off == "" })
	if needsPool {
		if found, err = j.findInPool(ctx, pooled); found != nil || err != nil {
			return found, err
		}
	}
	traces, checkedWithoutPools, found, err := j.checkWithoutPools(ctx, pooled)
	if found != nil || err != nil {
		return found, err
	}
	if found, err = j.detectFaithful(ctx, traces, j.oracles(oracle.KernelStage, traces)...); found != nil || err != nil {
		return found, err
	}
	if found, err = j.detectFaithful(ctx, pooled, j.oracles(oracle.StreamStage, nil)...); found != nil || err != nil {
		return found, err
	} else if checkedWithoutPools || needsPool {
		return nil, nil
	}
	return j.findInPool(ctx, pooled)
}

// checkMemory records the program and looks for a memory fault, in a snapshot
// if the whole is too big or does not replay as the program ran.
func (j *traceJob) checkMemory(ctx context.Context) ([]recording.Process, *oracle.Detection, error) {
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
	found, err := j.detectFaithful(ctx, traces, j.oracles(oracle.MemoryStage, traces)...)
	if found != nil || err != nil {
		return nil, found, err
	}
	for _, t := range traces {
		if skipped := firstUnsupported(t, nil); skipped != nil {
			found, err = j.findInSnapshot(ctx, cannotReplay(skipped))
			break
		} else if oracle.Crashed(t) {
			found, err = j.findInSnapshot(ctx, "A replay of the whole recording does not fail as the program did")
			break
		}
	}
	return processes, found, err
}

// detectFaithful is detect, except that a fault after work which the replay left
// out must show in a snapshot too: it may come from the data that is missing.
func (j *traceJob) detectFaithful(ctx context.Context, traces []*trace.Trace, oracles ...*oracle.Definition) (*oracle.Detection, error) {
	found, err := j.detect(ctx, traces, oracles...)
	if found == nil {
		return nil, err
	}
	fault, skipped := found.Fault(), firstUnsupported(found.Trace, found)
	switch {
	case skipped == nil:
		return found, nil
	case fault.Op == 0 || fault.Traits().InHistory:
		j.noteLeftOut(skipped) // a snapshot would hide these
		return found, nil
	}
	found.Close()
	return j.snapshot(ctx, cannotReplay(skipped), found.Trace, fault.Op, found.Definition())
}

func cannotReplay(op *trace.Op) string {
	return fmt.Sprintf("The program's %s cannot be replayed (%s)", op.Call, op.Detail)
}

func (j *traceJob) noteLeftOut(op *trace.Op) {
	j.state.note(cannotReplay(op) + ", so the data after it may differ from the program's.")
}

// record runs the program once. A program that does no GPU work is an error.
func (j *traceJob) record(ctx context.Context, options recording.Options) (_ []recording.Process, err error) {
	// Only memcheck sees what happens in the padding, which would hide a crash from a native replay.
	options.Program, options.Padded = j.Program, j.NoSanitizer == nil && j.Oracle != oracle.Native
	options.Program.Stdin = j.stdin.Reader()
	if options.StartAt = cmp.Or(options.StartAt, j.begunAt); options.StartAt == 0 {
		options.Trigger = j.Trigger
	}
	if options.Trigger.Signal != nil {
		j.Progress.Notef("the recording begins when process %d gets the signal", os.Getpid())
	}
	j.Program.Stdout, j.Program.Stderr = nil, nil // once is enough
	if options.Dir, err = os.MkdirTemp(j.out.Scratch(), "recording-"); err != nil {
		return nil, err
	}
	recorded, err := j.Record(ctx, options)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(options.Dir))
	}
	j.result.ProgramSeconds += recorded.Outcome.Elapsed.Seconds()
	if options.Trigger.Signal != nil { // Nobody could send it again at the same moment.
		j.begunAt = recorded.Processes[0].Trace.Header.StartAt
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
func firstUnsupported(t *trace.Trace, found *oracle.Detection) *trace.Op {
	op := edit.FirstUnsupported(t)
	if op != nil && found != nil && (found.Trace != t || found.Fault().Op != 0 && found.Fault().Op <= op.ID) {
		return nil
	}
	return op
}
