package recording

import (
	"fmt"
	"io"
	"maps"
	"slices"

	"trace-triage/internal/gpu/addresses"
	"trace-triage/internal/host/toolkit"
	"trace-triage/internal/program/inductor"
	"trace-triage/replay/trace"
)

// perThreadStream is the driver's handle for the calling thread's own default stream.
const perThreadStream = 2

// An interpreter turns one process's facts into its trace.
type interpreter struct {
	trace *trace.Trace
	ops   []*trace.Op // numbered only at the end, once some have been dropped
	data  *io.SectionReader
	// scratch holds the latest bytes read from data.
	scratch []byte

	failed          map[uint64]bool // by call
	launchesBlock   bool
	beforeSnapshot  bool
	stopped         *fact
	pools           []toolkit.Pool
	threads         map[uint64]int
	contexts        map[uint64]int
	devices         map[uint64]*fact // by context
	workingDevices  map[int]bool
	streamHandles   map[streamHandle]trace.Stream // the ID is zero until the stream is used
	records         map[uint64]*trace.Op          // the latest of each event, by handle
	lastEvent       trace.EventID
	addresses       addresses.Map
	live            map[uint64]trace.BufferID // by address
	reservations    map[trace.BufferID]int64  // the end of the highest part ever mapped
	freedBeforehand map[trace.BufferID]bool   // before the snapshot
	readBacks       map[uint64]pendingReadBack
	deliveries      map[uint64]*trace.Op // whose bytes have not arrived
	code            map[trace.ModuleID]*fact
	frames          map[trace.SiteID][]frame
	operators       operators
	graphs          graphs
	times           times
}

type streamHandle struct{ handle, thread uint64 }

func newInterpreter(data *io.SectionReader, header trace.Header, blobs trace.Blobs) *interpreter {
	header.Tools = maps.Collect(maps.All(header.Tools))
	return &interpreter{
		trace:           trace.New(header, blobs),
		data:            data,
		beforeSnapshot:  header.StartAt > 0,
		failed:          map[uint64]bool{},
		threads:         map[uint64]int{},
		contexts:        map[uint64]int{},
		devices:         map[uint64]*fact{},
		workingDevices:  map[int]bool{},
		streamHandles:   map[streamHandle]trace.Stream{},
		records:         map[uint64]*trace.Op{},
		live:            map[uint64]trace.BufferID{},
		reservations:    map[trace.BufferID]int64{},
		freedBeforehand: map[trace.BufferID]bool{},
		readBacks:       map[uint64]pendingReadBack{},
		deliveries:      map[uint64]*trace.Op{},
		code:            map[trace.ModuleID]*fact{},
		frames:          map[trace.SiteID][]frame{},
		graphs:          graphs{lanes: map[trace.StreamID][]trace.StreamID{}, latest: map[uint64]*trace.Op{}},
		times:           times{ops: map[uint32][]*trace.Op{}},
		operators: operators{
			frames: map[wrapping]trace.Frame{}, places: map[uint64]trace.Forward{}, calls: map[uint64]*operatorCall{},
			sites: map[siteKey]trace.SiteID{}, schemas: map[uint64]*schema{}, generated: map[string]map[int]inductor.Launch{},
		},
	}
}

// interpret reads a spool. It stores the trace's blobs, but not the trace.
func interpret(facts, data *io.SectionReader, header trace.Header, blobs trace.Blobs) (*interpreter, error) {
	in := newInterpreter(data, header, blobs)
	var failures []*fact
	err := readFacts(io.NewSectionReader(facts, 0, facts.Size()), `{"fact":"failure"`, func(f *fact) error {
		failures = append(failures, f)
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = readFacts(facts, "", func(f *fact) error {
		if f.Kind == "process" {
			in.describeProcess(f)
			in.noteFailedCalls(failures)
			return nil
		}
		return in.take(f)
	})
	if err != nil {
		return nil, err
	}
	return in, in.finish()
}

func (in *interpreter) describeProcess(f *fact) {
	header := &in.trace.Header
	header.Rank = f.Name
	header.GPU.Driver = fmt.Sprintf("%d.%d", f.Driver/1000, f.Driver%1000/10)
	header.Tools["cupti"] = fmt.Sprint(f.Value)
	in.launchesBlock = f.Blocking
}

// noteFailedCalls spares one call: a blocking launch that returns its own kernel's fault did run.
func (in *interpreter) noteFailedCalls(failures []*fact) {
	fault := slices.IndexFunc(failures, func(f *fact) bool { return f.Sticky })
	for i, f := range failures {
		in.failed[f.Call] = f.Call != 0 && (i != fault || !in.launchesBlock || !launchCall.MatchString(f.Name))
	}
}

func (in *interpreter) take(f *fact) error {
	if applies, err := in.applyToOperators(f); applies {
		return err
	}
	switch {
	case in.failed[f.Call] && f.Kind != "failure":
		return nil
	case f.Kind == "graph-end":
		return in.endGraph()
	case in.graphs.collect(f):
		return nil
	default:
		return in.apply(f)
	}
}

func (in *interpreter) apply(f *fact) error {
	switch f.Kind {
	case "context":
		in.devices[f.Context] = f
	case "stream":
		in.streamHandles[streamHandle{handle: f.Stream}] = trace.Stream{NonBlocking: f.NonBlocking, Priority: f.Priority}
	case "maps":
		in.pools = toolkit.PoolsIn(f.Detail)
	case "frame":
		in.frames[f.Site] = append(in.frames[f.Site], frame{f.Name, f.Value})
	case "time":
		in.times.measured = append(in.times.measured,
			measurement{f.Correlation, f.Name, trace.Interval{Start: int64(f.Start), End: int64(f.End)}})
	case "start":
		in.beforeSnapshot, in.trace.Header.StartAt = false, int(f.Value)
	case "stopped":
		in.stopped = f
	case "module":
		in.code[trace.ModuleID(f.ID)] = f
	case "kernel":
		return in.declareKernel(f)
	case "launch":
		return in.launch(f)
	case "graph-destroyed":
		delete(in.graphs.latest, f.ID)
	case "event-destroyed":
		delete(in.records, f.Event)
	case "record-event":
		in.recordEvent(f, f.Event, "")
	case "wait-event", "sync-event":
		in.waitFor(f, trace.Kind(f.Kind), in.records[f.Event])
	case "hidden-wait":
		in.hiddenWait(f)
	case "sync-stream", "sync-device":
		in.add(f, trace.Op{Kind: trace.Kind(f.Kind), Added: f.Added})
	case "limit":
		in.add(f, trace.Op{Kind: trace.SetLimit, Limit: &trace.Limit{ID: int(f.ID), Value: f.Value}})
	case "failure":
		in.failure(f)
	case "unsupported":
		in.unsupported(f, f.Name, f.Detail)
	case "other-call":
		in.otherCall(f)
	default:
		return in.applyToMemory(f)
	}
	return nil
}

// add appends an operation, in the stream, thread and context of a fact.
func (in *interpreter) add(f *fact, op trace.Op) *trace.Op {
	op.Thread, op.Context = numberOf(in.threads, f.Thread), numberOf(in.contexts, f.Context)
	switch {
	case in.graphs.flattening:
		op.Graph = in.graphs.count
		if in.trace.InStream(&op) {
			op.Stream = in.graphs.lane
		}
	case in.trace.InStream(&op) || op.Kind == trace.SyncStream || op.Kind == trace.Failure:
		op.Stream = in.stream(f)
	}
	if op.IsWork() {
		in.noteDevice(f)
		in.noteOrigin(f, &op)
		in.times.expect(f.Correlation, &op)
	}
	in.ops = append(in.ops, &op)
	return &op
}

func numberOf(numbers map[uint64]int, key uint64) int {
	if _, ok := numbers[key]; !ok {
		numbers[key] = len(numbers)
	}
	return numbers[key]
}

func (in *interpreter) unsupported(f *fact, call, why string) {
	in.add(f, trace.Op{Kind: trace.Unsupported, Call: plainName(call), Detail: why})
}

func (in *interpreter) noteDevice(f *fact) {
	device := in.devices[f.Context]
	if device == nil || in.workingDevices[device.Device] {
		return
	}
	in.workingDevices[device.Device] = true
	if len(in.workingDevices) > 1 {
		in.unsupported(f, "cuCtxSetCurrent", "work on several GPUs in one process")
		return
	}
	gpu := &in.trace.Header.GPU
	gpu.Name, gpu.Architecture = device.Name, fmt.Sprintf("sm_%d", device.Value)
}

func (in *interpreter) stream(f *fact) trace.StreamID {
	if f.Stream == 0 {
		return trace.LegacyStream
	}
	key := streamHandle{handle: f.Stream}
	if f.Stream == perThreadStream {
		key.thread = f.Thread
	}
	if stream := in.streamHandles[key]; stream.ID == 0 {
		in.streamHandles[key] = in.declareStream(stream)
	}
	return in.streamHandles[key].ID
}

func (in *interpreter) declareStream(stream trace.Stream) trace.Stream {
	stream.ID = trace.StreamID(len(in.trace.Streams) + 1)
	in.trace.Streams[stream.ID] = stream
	return stream
}

func (in *interpreter) newEvent() trace.EventID {
	in.lastEvent++
	return in.lastEvent
}

func (in *interpreter) recordEvent(f *fact, handle uint64, early trace.EarlyEvent) {
	record := trace.Op{Kind: trace.RecordEvent, Early: early}
	if last := in.records[handle]; last != nil {
		record.Event = last.Event
	} else {
		record.Event = in.newEvent()
	}
	in.records[handle] = in.add(f, record)
}

// waitFor drops a wait for an event that was never recorded, which waits for nothing.
func (in *interpreter) waitFor(f *fact, kind trace.Kind, record *trace.Op) {
	if record != nil {
		in.add(f, trace.Op{Kind: kind, Event: record.Event, Early: record.Early})
	}
}

// hiddenWait is a call that waits for its turn in a stream, and leaves nothing else to record.
func (in *interpreter) hiddenWait(f *fact) {
	if id := in.stream(f); id != trace.LegacyStream && !in.trace.Streams[id].NonBlocking {
		in.add(f, trace.Op{Kind: trace.RecordEvent, Event: in.newEvent()}) // A turn in this stream follows the legacy stream too.
	}
	in.add(f, trace.Op{Kind: trace.SyncStream, Call: plainName(f.Name)})
}

func (in *interpreter) finish() error {
	if err := in.endGraph(); err != nil {
		return err
	}
	if in.stopped != nil {
		in.trace.Header.Incomplete = "the recording stopped: " + in.stopped.Detail
	}
	in.markUndelivered()
	in.times.assign(in.trace.Kernels)
	in.dropIdleBuffers()
	stored := make(chan error)
	go func() { stored <- in.storeCode() }()
	in.trace.Sites = nameSites(in.frames)
	if err := <-stored; err != nil {
		return err
	}
	in.assignOrigins()
	in.trace.Ops = make([]trace.Op, len(in.ops))
	for i, op := range in.ops {
		op.ID = trace.OpID(i + 1)
		if _, named := in.trace.Sites[op.Site]; !named {
			op.Site = 0
		}
		in.trace.Ops[i] = *op
	}
	in.ops, in.scratch, in.operators = nil, nil, operators{}
	return in.trace.Validate()
}

// read returns spooled bytes, which are good until the next read.
func (in *interpreter) read(s span) ([]byte, error) {
	if s[0] < 0 || s.size() < 0 || s[0] > in.data.Size()-s.size() {
		return nil, fmt.Errorf("the spool's data lacks its %d bytes at %d", s.size(), s[0])
	}
	in.scratch = slices.Grow(in.scratch[:0], int(s.size()))[:s.size()]
	_, err := io.ReadFull(io.NewSectionReader(in.data, s[0], s.size()), in.scratch)
	return in.scratch, err
}
