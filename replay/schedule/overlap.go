package schedule

import (
	"cmp"
	"slices"
	"time"

	"trace-triage/replay/trace"
)

// An Overlap says how much of a run's work was on the device at the same time.
type Overlap struct {
	// Busy is the time during which anything ran.
	Busy time.Duration `json:"busy_ns"`
	// Shared is the time during which several streams did.
	Shared time.Duration `json:"shared_ns"`
}

// MeasureOverlap adds up a trace's device times. Without any, it is zero.
func MeasureOverlap(t *trace.Trace) Overlap {
	type moment struct {
		time   int64
		stream trace.StreamID
		change int
	}
	var moments []moment
	for i := range t.Ops {
		if op := &t.Ops[i]; op.Time.Start < op.Time.End {
			moments = append(moments, moment{op.Time.Start, op.Stream, +1}, moment{op.Time.End, op.Stream, -1})
		}
	}
	slices.SortFunc(moments, func(a, b moment) int { return cmp.Compare(a.time, b.time) })
	var overlap Overlap
	running := map[trace.StreamID]int{}
	for i, m := range moments {
		if len(running) > 0 {
			overlap.Busy += time.Duration(m.time - moments[i-1].time)
		}
		if len(running) > 1 {
			overlap.Shared += time.Duration(m.time - moments[i-1].time)
		}
		if running[m.stream] += m.change; running[m.stream] == 0 {
			delete(running, m.stream)
		}
	}
	return overlap
}
