package shrink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	"trace-triage/internal/inputs"
	"trace-triage/internal/oracle"
	"trace-triage/internal/process"
	"trace-triage/internal/recording"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// findInSnapshot finds the failing launch by running the program itself, and
// looks for the failure in a snapshot taken just before it.
func (j *job) findInSnapshot(ctx context.Context, why string) (*detection, error) {
	j.Progress.Notef("%s: looking for the failing launch, to record only that", lowerFirst(why))
	processes, err := j.record(ctx, recording.Options{NoData: true, Instrument: recording.Sync})
	if err != nil {
		return nil, err
	}
	listings, err := j.survey(processes)
	if err != nil {
		return nil, err
	}
	listing := listings[0]
	failing := launchBeforeCrash(listing)
	if failing == 0 && j.NoSanitizer == nil {
		if listing, failing, err = j.launchUnderSanitizer(ctx, listings); err != nil {
			return nil, err
		}
	}
	if failing == 0 {
		j.state.note(why + ", and no launch faulted when the program ran with a wait after each.")
		return nil, nil
	}
	return j.snapshot(ctx, why, listing, failing, j.memoryOracles(listings)...)
}

// launchBeforeCrash returns the launch that faulted in a run with a wait after each, or zero.
func launchBeforeCrash(t *trace.Trace) trace.OpID {
	for _, op := range slices.Backward(t.Ops[:max(slices.IndexFunc(t.Ops, isCrash), 0)]) {
		if isLaunch(&op) {
			return op.ID
		}
	}
	return 0
}

// launchUnderSanitizer finds a fault that does not crash the program. The
// sanitizer names only the kernel, so this bisects how many of its launches to check.
func (j *job) launchUnderSanitizer(ctx context.Context, listings []*trace.Trace) (*trace.Trace, trace.OpID, error) {
	fault, err := j.sanitize(ctx)
	if fault == nil || fault.Kernel == "" {
		return nil, 0, err
	}
	listing := listings[max(0, slices.IndexFunc(listings, func(t *trace.Trace) bool { return slices.Contains(fault.Ranks, t.Header.Rank) }))]
	var launches []trace.OpID
	for i := range listing.Ops {
		if op := &listing.Ops[i]; isLaunch(op) && strings.Contains(listing.Kernels[op.Launch.Kernel].Name, fault.Kernel) {
			launches = append(launches, op.ID)
		}
	}
	if len(launches) == 0 {
		return nil, 0, nil
	}
	first := sort.Search(len(launches)-1, func(last int) bool {
		var early *cause.Finding
		if err == nil {
			early, err = j.sanitize(ctx, "--kernel-name", "kns="+fault.Kernel, "--launch-count", strconv.Itoa(last+1))
		}
		return early != nil && early.Kernel == fault.Kernel
	})
	return listing, launches[first], err
}

// sanitize runs the program itself under a sanitizer tool, up to its first fault on the device.
func (j *job) sanitize(ctx context.Context, filter ...string) (*cause.Finding, error) {
	tool := j.memoryOracles(nil)[0]
	if !slices.Contains(oracle.Tools, tool) || tool == oracle.Initcheck { // a snapshot leaves nothing unwritten
		return nil, nil
	}
	sanitizer, _, err := inputs.Sanitizer(tool) // pools stay as they were when the launches were listed
	if err != nil {
		return nil, err
	}
	j.Progress.Set("running the program under %s", tool)
	j.countTrial()
	running, stop := context.WithCancel(ctx)
	defer stop()
	analyzer := cause.NewAnalyzer(cause.Options{OnReport: func(f *cause.Finding) {
		if f.OnDevice {
			stop()
		}
	}})
	spec := j.Program
	spec.Argv = slices.Concat(sanitizer, filter, spec.Argv)
	spec.Stdin, spec.Stdout, spec.Stderr = j.Input.Reader(), analyzer, analyzer
	if _, err := process.Run(running, spec); ctx.Err() != nil || running.Err() == nil && err != nil {
		return nil, err
	}
	if found := analyzer.Diagnosis().Cause; found != nil && found.OnDevice {
		return found, nil
	}
	return nil, nil
}

// snapshot records one launch of a listing, with the buffers that it reaches, and looks for a failure there.
func (j *job) snapshot(ctx context.Context, why string, listing *trace.Trace, launch trace.OpID, oracles ...string) (*detection, error) {
	number := launchNumber(listing, launch)
	j.Progress.Set("recording launch %d", number)
	processes, err := j.record(ctx, recording.Options{StartAt: number, Reached: true})
	if _, endedSooner := errors.AsType[*recording.NoWorkError](err); err != nil && !endedSooner {
		return nil, err
	}
	traces := slices.DeleteFunc(tracesOf(processes), func(t *trace.Trace) bool { return t.Header.Rank != listing.Header.Rank })
	found, err := j.detect(ctx, traces, oracles...)
	if found == nil {
		j.state.note(fmt.Sprintf("%s, and a snapshot taken just before launch %d does not fail.", why, number))
		return nil, err
	}
	j.state.note(fmt.Sprintf("%s, so the search began with a snapshot taken just before launch %d. "+
		"The culprit may be earlier: whatever wrote the inputs that remain.", why, found.trace.Header.StartAt))
	return found, nil
}

// launchNumber counts the launches up to an operation, as the recorder does.
func launchNumber(t *trace.Trace, id trace.OpID) int {
	number := 0
	for i := 0; i < len(t.Ops) && t.Ops[i].ID <= id; i++ {
		if isLaunch(&t.Ops[i]) {
			number++
		}
	}
	return number
}

func lowerFirst(sentence string) string { return strings.ToLower(sentence[:1]) + sentence[1:] }
