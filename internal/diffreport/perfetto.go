package diffreport

import (
	"encoding/json"
	"io"

	"trace-triage/parser"
	"trace-triage/replay/trace"
)

// An event is one entry of Chrome's trace event format. Times are in microseconds.
type event struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"`
	Category string         `json:"cat,omitempty"`
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Time     float64        `json:"ts"`
	Duration float64        `json:"dur,omitempty"`
	Flow     int            `json:"id,omitempty"`
	Binding  string         `json:"bp,omitempty"`
	Args     map[string]any `json:"args,omitempty"`
}

// WritePerfetto writes Chrome trace JSON: a process for each run, a thread for
// each stream, and an arrow for each confirmed race.
func (r *Report) WritePerfetto(w io.Writer) error {
	var events []event
	for i, run := range r.runs() {
		line, process := run.timeline(), i+1
		events = append(events, event{Name: "process_name", Phase: "M", Process: process, Args: map[string]any{"name": run.Name}})
		for _, stream := range line.streams() {
			events = append(events, event{
				Name: "thread_name", Phase: "M", Process: process, Thread: threadOf(stream), Args: map[string]any{"name": streamName(stream)},
			})
		}
		slices := map[trace.OpID]event{}
		for _, s := range line.slots {
			e := line.event(s, process)
			events, slices[run.trace.Ops[s.op].ID] = append(events, e), e
		}
		for flow := 0; run == r.subject && flow < len(r.Confirmed); flow++ {
			events = append(events, arrow(flow+1, slices[r.Confirmed[flow].First.ID], slices[r.Confirmed[flow].Second.ID])...)
		}
	}
	return json.NewEncoder(w).Encode(map[string]any{"displayTimeUnit": "ns", "otherData": map[string]string{"generator": generator}, "traceEvents": events})
}

// threadOf avoids thread 0, which Perfetto takes for the idle task.
func threadOf(stream trace.StreamID) int { return int(stream) + 1 }

func (t timeline) event(s slot, process int) event {
	op := t.run.op(s.op)
	args := map[string]any{"operation": op.ID}
	if launch := t.run.trace.Ops[s.op].Launch; launch != nil {
		args["launch"], args["grid"], args["block"] = op.Launch, launch.Grid.String(), launch.Block.String()
		if mangled := t.run.trace.Kernels[launch.Kernel].Name; op.Occurrence == 1 {
			args["signature"] = parser.Demangle(mangled)
		}
	}
	if m := t.run.marks[s.op]; m != unmarked {
		args["mark"] = m.String()
	}
	if t.run.trace.Ops[s.op].Time.End == 0 {
		args["time"] = "not recorded"
	}
	return event{
		Name: op.short(), Phase: "X", Category: string(op.Kind), Process: process, Thread: threadOf(op.Stream),
		Time: float64(s.start) / 1e3, Duration: float64(s.end-s.start) / 1e3, Args: args,
	}
}

// arrow joins two slices. A flow must run forward in time, whichever came first.
func arrow(flow int, from, to event) []event {
	if to.Time < from.Time {
		from, to = to, from
	}
	end := func(on event, phase string) event {
		return event{Name: "missing wait", Phase: phase, Category: "race", Process: on.Process, Thread: on.Thread, Time: on.Time, Flow: flow, Binding: "e"}
	}
	return []event{end(from, "s"), end(to, "f")}
}
