package oracle

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"trace-triage/internal/signature"
	"trace-triage/parser"
	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// A nanOracle sees a NaN or an infinity in a read-back, and blames the launch
// that first computed it. In a part of the trace that launch is the last.
type nanOracle struct {
	*player
	types map[trace.BufferID]signature.Scalar

	buffer trace.BufferID // that the launch spoils
	class  class
	shown  trace.Op // a read-back of the bad elements
	// before is what the launch's buffers held in the original. A candidate
	// that has more made them out of zeros.
	before map[trace.BufferID]census
}

var complaint = regexp.MustCompile(`(?i)\bnan\b`)

// complained reports whether a program showed that it did not want its NaN.
func complained(outcome *trace.Outcome) bool {
	return outcome != nil && outcome.ExitStatus != 0 && complaint.MatchString(outcome.Output)
}

func (o *nanOracle) Find(ctx context.Context, t *trace.Trace) (Observation, error) {
	start := time.Now()
	o.types = floatBuffers(t, o.options.Element)
	readBacks := slices.DeleteFunc(slices.Clone(t.Ops), func(op trace.Op) bool { return op.Kind != trace.ReadBack || !o.types[op.Src.Buffer].Known() })
	if len(readBacks) == 0 {
		return Observation{Moot: "no read-back is of a known floating-point type (see --element)"}, nil
	}
	tracker := newTracker(o, t)
	origin, err := tracker.firstOrigin(ctx, readBacks)
	if err != nil {
		return Observation{}, err
	}
	if origin == nil && (t.Header.Oracle == NaN || complained(t.Outcome)) {
		origin = tracker.doubtful
	}
	if origin == nil {
		return Observation{}, nil
	}
	o.pace(time.Since(start))
	o.buffer, o.class, o.before = origin.at.Buffer, origin.class, nil
	seen, err := o.Observe(ctx, t.WithOps(t.Ops[:origin.op+1]))
	if len(seen.Faults) > 0 {
		places, size := seen.Faults[0].Places, int64(o.types[o.buffer].Size)
		o.shown = trace.Op{
			Kind: trace.ReadBack, Stream: t.Ops[origin.op].Stream, Blocking: true, Detail: elementName(o.types[o.buffer]),
			Src: places[0], Size: places[1].Offset - places[0].Offset + size,
		}
	}
	return seen, err
}

func (o *nanOracle) Observe(ctx context.Context, t *trace.Trace) (Observation, error) {
	last := lastLaunch(t)
	launch := &t.Ops[last]
	inputs := o.typed(t.Reach()[last])
	probes := append(probesBefore(t, last, inputs), replay.Probe{After: launch.ID, At: trace.Pointer{Buffer: o.buffer}})
	if _, used := t.Trimmed().Buffers[o.buffer]; !used {
		return Observation{}, nil
	}
	counts, err := o.count(ctx, t, probes)
	if errors.Is(err, replay.ErrCannotRun) {
		return Observation{Unresolved: err.Error()}, nil
	} else if err != nil {
		return Observation{}, err
	}
	after := counts[len(counts)-1]
	if !after.taken {
		return Observation{Unresolved: "the replay did not get to the launch"}, nil
	}
	var seen Observation
	for _, c := range []class{o.class, o.class.other()} {
		if after.of[c].count > 0 {
			seen.Faults = append(seen.Faults, o.fault(t, launch, c, after.of[c]))
			seen.Log += seen.Faults[len(seen.Faults)-1].Explanation + "\n"
		}
	}
	original := o.before == nil
	if original {
		o.before = map[trace.BufferID]census{}
	}
	for i, probe := range probes[:len(probes)-1] {
		if id := probe.At.Buffer; original {
			o.before[id] = counts[i]
		} else if counts[i].exceeds(o.before[id]) {
			finding := &cause.Finding{Kind: cause.NaN, Title: fmt.Sprintf("NaN or infinity in %v before the launch", id), OnDevice: true, Count: 1}
			seen.Faults = append(seen.Faults, Fault{Fault: replay.Fault{Finding: finding, Buffer: id}})
		}
	}
	return seen, nil
}

func (o *nanOracle) fault(t *trace.Trace, launch *trace.Op, c class, bad tally) Fault {
	name, element := t.Kernels[launch.Launch.Kernel].Name, o.types[o.buffer]
	place := func(index int64) trace.Pointer {
		return trace.Pointer{Buffer: o.buffer, Offset: index * int64(element.Size)}
	}
	finding := &cause.Finding{
		Kind: cause.NaN, Title: fmt.Sprintf("%v first made by kernel %s", c, parser.BareName(name)), OnDevice: true,
		Kernel: parser.BareName(name), Signature: parser.Demangle(name), Error: c.String(), Size: uint64(element.Size), Count: int(bad.count),
		Explanation: fmt.Sprintf("After operation %d, %v[%d] is %v, read as %s.", launch.ID, o.buffer, bad.first, c, element.Name),
	}
	if bad.count > 1 {
		finding.Explanation += fmt.Sprintf(" It is the first of %d.", bad.count)
	}
	return Fault{Fault: replay.Fault{
		Finding: finding, Op: launch.ID, Buffer: o.buffer, Side: replay.Inside,
		Offset: place(bad.first).Offset, Places: []trace.Pointer{place(bad.first), place(bad.last)},
	}}
}

// Present reads the bad elements back right after their launch.
func (o *nanOracle) Present(t *trace.Trace) *trace.Trace {
	end := lastLaunch(t) + 1
	return Insert(t.WithOps(t.Ops[:end]), end, o.shown)
}

func (*nanOracle) Instrumentation() string {
	return "The trials ran without a sanitizer, waiting after each operation, which changes the schedule."
}

func (o *nanOracle) typed(buffers []trace.BufferID) []trace.BufferID {
	return slices.DeleteFunc(slices.Clone(buffers), func(id trace.BufferID) bool { return !o.types[id].Known() })
}

// count replays t and counts the non-finite elements under each probe.
func (o *nanOracle) count(ctx context.Context, t *trace.Trace, probes []replay.Probe) ([]census, error) {
	contents, err := o.Read(ctx, t, probes)
	counts := make([]census, len(contents))
	for i, content := range contents {
		element := o.types[probes[i].At.Buffer]
		counts[i] = censusOf(content, element, probes[i].At.Offset/int64(element.Size))
	}
	return counts, err
}

// probesBefore reads whole buffers just before the operation at an index.
func probesBefore(t *trace.Trace, index int, buffers []trace.BufferID) []replay.Probe {
	var probes []replay.Probe
	used := t.Trimmed().Buffers
	for _, id := range buffers {
		if _, ok := used[id]; ok && index > 0 {
			probes = append(probes, replay.Probe{After: t.Ops[index-1].ID, At: trace.Pointer{Buffer: id}})
		}
	}
	return probes
}

func lastLaunch(t *trace.Trace) int {
	last := len(t.Ops) - 1
	for t.Ops[last].Kind != trace.Launch {
		last--
	}
	return last
}
