package minimize

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"trace-triage/internal/failure/oracle"
	"trace-triage/internal/program/recording"
	"trace-triage/internal/text/words"
	"trace-triage/replay/trace"
)

// This file looks for the faults that a memory pool hides: with the pool off, or else in a replay that knows its blocks.

// poolsOff returns the settings that turn off the memory pools in use, and
// whose pools those are. It notes the pools that no setting turns off.
func (j *traceJob) poolsOff() (settings []string, owners string) {
	var names []string
	for _, pool := range j.pools {
		switch {
		case pool.Off == "":
			j.state.note(fmt.Sprintf("%s's memory pool can hide an overrun: %s.", pool.Name, pool.Advice))
		case !pool.IsOff() && !slices.Contains(settings, pool.Off):
			settings, names = append(settings, pool.Off), append(names, pool.Name)
		}
	}
	return settings, strings.Join(names, " and ")
}

// checkWithoutPools is checkMemory with the pools turned off. It returns the traces to go on with, and
// whether that run did all the program's work. One that captures a graph cannot, through no fault of its own.
func (j *traceJob) checkWithoutPools(ctx context.Context, pooled []*trace.Trace) ([]*trace.Trace, bool, *oracle.Detection, error) {
	settings, names := j.poolsOff()
	if len(settings) == 0 || j.Oracle != nil && j.Oracle.Stage == oracle.StreamStage {
		return pooled, false, nil, nil
	}
	with, account, before, env := strings.Join(settings, " "), len(j.account), j.state.Before, j.Program.Env
	j.Progress.Notef("no fault so far, but %s's caching allocator can hide one: recording again with %s", names, with)
	j.Program.Env = append(j.Program.Env, settings...)
	processes, found, err := j.checkMemory(ctx)
	if found != nil {
		j.state.note(fmt.Sprintf("%s's caching allocator hides this fault. It shows with %s, as recorded here.", names, with))
	}
	_, endedEarly := errors.AsType[*recording.NoWorkError](err)
	if found != nil || err != nil && !endedEarly {
		return nil, false, found, err
	}
	traces := tracesOf(processes)
	if endedEarly || slices.ContainsFunc(traces, oracle.Failed) && launchesIn(traces) < launchesIn(pooled) {
		j.death, j.account, j.state.Before, j.Program.Env = "", j.account[:account], before, env
		j.state.note(fmt.Sprintf("With %s the program fails after fewer launches, which is not counted against it.", with))
		return pooled, false, nil, nil
	}
	return traces, len(traces) > 0, nil, nil
}

// hasGraph reports whether a program launches a graph. PyTorch cannot capture one without its pool.
func hasGraph(t *trace.Trace) bool {
	return slices.ContainsFunc(t.Ops, func(op trace.Op) bool { return op.Graph != 0 })
}

func launchesIn(traces []*trace.Trace) (count int) {
	for _, t := range traces {
		count += oracle.LaunchNumber(t, math.MaxInt)
	}
	return count
}

// findInPool checks each launch against its own blocks of the pool.
func (j *traceJob) findInPool(ctx context.Context, traces []*trace.Trace) (*oracle.Detection, error) {
	if !slices.Contains(j.oracles(oracle.MemoryStage, nil), oracle.Memcheck) {
		return nil, nil
	}
	j.Progress.Set("checking each launch against its own tensors")
	for _, t := range traces {
		check, err := oracle.CheckPool(ctx, t, j.oracleOptions())
		if err != nil {
			return nil, err
		}
		if check.Counts() {
			if found, err := j.detect(ctx, []*trace.Trace{check.Isolated}, oracle.Memcheck); found != nil || err != nil {
				j.state.note("The memory pool hides this fault, so the result gives the launch's tensors buffers of their own.")
				return found, err
			}
		}
		if caveat := check.Caveat(); caveat != "" {
			j.state.note(caveat)
		} else if check.Launches > 0 && check.Fault == nil {
			j.account = append(j.account, fmt.Sprintf("memcheck, tensor by tensor: nothing found in %s", words.Count(check.Launches, "launch")))
		}
	}
	return nil, nil
}
