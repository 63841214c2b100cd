package worker

import (
	"bytes"
	"errors"
	"fmt"

	"trace-triage/internal/gpu/addresses"
	"trace-triage/replay/trace"
	"trace-triage/replay/wire"
)

// A trial is the state of one run of a trace.
type trial struct {
	*server
	request *wire.Trial
	trace   *trace.Trace
	done    wire.Done
	current trace.OpID

	kernels  map[trace.KernelID]kernel
	streamOf map[trace.StreamID]Stream
	eventOf  map[trace.EventID]Event

	buffers
	recordedMemory
	movedMemory
	// addresses follows the allocations and frees as the recorder did, so that their hashes agree.
	addresses addresses.Map
	staging   []byte // what is left of it
	// pending holds the read-backs that are still on their way.
	pending map[trace.OpID][]byte
}

func (s *server) run(request *wire.Trial) *wire.Done {
	t := &trial{
		server:   s,
		request:  request,
		done:     wire.Done{ReadBacks: map[int]string{}, Probes: map[int]wire.Reading{}, Watches: map[int]wire.Sight{}},
		kernels:  map[trace.KernelID]kernel{},
		streamOf: map[trace.StreamID]Stream{},
		eventOf:  map[trace.EventID]Event{},
		pending:  map[trace.OpID][]byte{},
		buffers: buffers{
			placed: map[trace.BufferID]Address{}, held: map[trace.BufferID]bool{}, retired: map[trace.BufferID]*trace.Op{},
			mapped: map[trace.BufferID][]mapping{}, lastUse: map[trace.BufferID]trace.OpID{},
		},
		movedMemory: movedMemory{moved: map[trace.BufferID]bool{}},
	}
	if err := inTurn(t.prepare, t.play, t.finish); err != nil {
		t.done.Failure = &wire.Failure{Op: int(t.current), Message: err.Error(), AddressTaken: errors.Is(err, errAddressTaken)}
		if driver, ok := errors.AsType[*DriverError](err); ok {
			t.done.Failure.Name = driver.Name
		}
		// After a kernel's fault not even a new context works.
		t.done.Failure.Caught = errors.Is(err, errCaught)
		s.spent = s.spent || !t.done.Failure.Caught
	}
	t.done.Spent = s.spent
	return &t.done
}

func inTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// prepare does ahead of time all that would hold up the host or wait for the
// device, because either could hide a race.
func (t *trial) prepare() (err error) {
	if t.trace, err = trace.Decode(bytes.NewReader(t.request.Trace), trace.Blobs(t.request.Blobs)); err != nil {
		return err
	}
	return inTurn(t.claimZones, t.loadCode, t.makeQueues, t.reserveStaging, t.planMemory, t.device.SyncDevice)
}

func (t *trial) makeQueues() (err error) {
	t.streams.returnAll()
	t.events.returnAll()
	for i := range t.trace.Ops {
		op := &t.trace.Ops[i]
		if _, made := t.streamOf[op.Stream]; !made && op.Stream != trace.LegacyStream {
			kind := t.trace.Streams[op.Stream]
			kind.ID = 0
			if t.streamOf[op.Stream], err = t.streams.take(kind, func() (Stream, error) { return t.device.NewStream(kind) }); err != nil {
				return err
			}
		}
		if _, made := t.eventOf[op.Event]; !made && op.Event != 0 {
			if t.eventOf[op.Event], err = t.events.take(struct{}{}, t.device.NewEvent); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *trial) play() error {
	probesAfter := map[trace.OpID][]int{}
	for i, probe := range t.request.Probes {
		probesAfter[trace.OpID(probe.After)] = append(probesAfter[trace.OpID(probe.After)], i)
	}
	watches := newWatcher(t)
	for i := range t.trace.Ops {
		if t.done.Stopped = t.stop.Load(); t.done.Stopped {
			return nil
		}
		op := &t.trace.Ops[i]
		t.current = op.ID
		if err := watches.around(op); err != nil {
			return err
		}
		if err := t.probe(probesAfter[op.ID]); err != nil {
			return err
		}
	}
	t.current = 0
	return t.probe(probesAfter[0])
}

func (t *trial) step(op *trace.Op) error {
	stream := t.streamOf[op.Stream]
	alone := t.request.Serial && op.IsWork()
	if alone {
		if err := t.reply(wire.Reply{Begin: int(op.ID)}); err != nil {
			return err
		}
	}
	if err := t.issue(op, stream); err != nil {
		return err
	}
	switch {
	case alone:
		return inTurn(t.device.SyncDevice, func() error { return t.reportCaught(op.Launch) })
	case op.Blocking && t.trace.InStream(op):
		return t.device.SyncStream(stream)
	default:
		return nil
	}
}

func (t *trial) issue(op *trace.Op, stream Stream) error {
	switch op.Kind {
	case trace.Alloc:
		return t.alloc(op)
	case trace.Free:
		return t.free(op)
	case trace.Map:
		return t.mapRange(op)
	case trace.Unmap:
		return t.unmapRange(op)
	case trace.Upload:
		return t.upload(op, stream)
	case trace.HostWrite:
		return inTurn(func() error { return t.upload(op, t.aside) }, t.syncAside)
	case trace.ReadBack:
		return t.readBack(op, stream)
	case trace.Copy:
		return t.device.Copy(t.address(op.Dst), t.address(op.Src), shapeOf(op), stream)
	case trace.Memset:
		return t.device.Fill(t.address(op.Dst), op.Fill, shapeOf(op), stream)
	case trace.Launch:
		return t.launch(op.Launch, stream)
	case trace.RecordEvent:
		return t.device.Record(t.eventOf[op.Event], stream)
	case trace.WaitEvent:
		return t.device.Wait(stream, t.eventOf[op.Event])
	case trace.SyncEvent:
		return t.device.SyncEvent(t.eventOf[op.Event])
	case trace.SyncStream:
		return t.device.SyncStream(stream)
	case trace.SyncDevice:
		return t.device.SyncDevice()
	case trace.SetLimit:
		return t.device.SetLimit(*op.Limit)
	case trace.Failure, trace.Unsupported:
		return nil
	default:
		return fmt.Errorf("unknown kind of operation %q", op.Kind)
	}
}

func (t *trial) syncAside() error { return t.device.SyncStream(t.aside) }

func (t *trial) finish() error {
	if err := t.device.SyncDevice(); err != nil {
		return err
	}
	for op, content := range t.pending {
		t.done.ReadBacks[int(op)] = t.hash(content)
	}
	return t.releaseAll()
}
