package fakegpu

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"trace-triage/internal/gpu/worker"
	"trace-triage/replay/trace"
)

// Architecture is the simulated GPU's.
const Architecture = "sm_90"

// A device simulates time: each piece of work starts when its stream lets it,
// and takes effect, in the order of finishing, when the host next waits.
type device struct {
	memory
	kernels []Kernel
	tool    string
	reports int
	failure error // sticky
	caught  []worker.FailedAssert

	now     time.Duration
	streams []stream
	events  []time.Duration
	queued  []work
}

type stream struct {
	nonBlocking bool
	busyUntil   time.Duration
	// triggered is when the last entry let dependents start, if it is a kernel that does.
	triggered *time.Duration
}

type work struct {
	end    time.Duration
	effect func()
}

func newDevice(kernels []Kernel) *device {
	return &device{kernels: kernels, streams: []stream{{}}, memory: newMemory()}
}

func (d *device) Describe() (trace.GPU, error) {
	return trace.GPU{Name: "Simulated GPU", Architecture: Architecture, Driver: "13.0"}, nil
}

func (d *device) SetLimit(trace.Limit) error { return d.failure }

func (d *device) NewStream(kind trace.Stream) (worker.Stream, error) {
	d.streams = append(d.streams, stream{nonBlocking: kind.NonBlocking})
	return worker.Stream(len(d.streams) - 1), d.failure
}

func (d *device) NewEvent() (worker.Event, error) {
	d.events = append(d.events, 0)
	return worker.Event(len(d.events) - 1), d.failure
}

// readyAt is when a stream's next work may start, by the legacy stream's rules too.
func (d *device) readyAt(id worker.Stream) time.Duration {
	ready := max(d.now, d.streams[id].busyUntil)
	for other, s := range d.streams {
		if (id == 0 || other == 0) && !s.nonBlocking && !d.streams[id].nonBlocking {
			ready = max(ready, s.busyUntil)
		}
	}
	return ready
}

func (d *device) enqueue(id worker.Stream, duration time.Duration, effect func()) error {
	return d.enqueueUntil(id, d.readyAt(id)+duration, effect)
}

func (d *device) enqueueUntil(id worker.Stream, end time.Duration, effect func()) error {
	d.streams[id].busyUntil, d.streams[id].triggered = max(d.streams[id].busyUntil, end), nil
	d.queued = append(d.queued, work{end, effect})
	return d.failure
}

func (d *device) enqueueKernel(id worker.Stream, kernel Kernel, startsEarly bool, effect func()) error {
	start := d.readyAt(id)
	released := start
	if triggered := d.streams[id].triggered; startsEarly && triggered != nil {
		if start = max(d.now, *triggered); !kernel.Waits {
			released = start
		}
	}
	err := d.enqueueUntil(id, released+cmp.Or(kernel.Duration, time.Microsecond), effect)
	if kernel.Triggers {
		d.streams[id].triggered = &start
	}
	return err
}

func (d *device) advance(until time.Duration) error {
	d.now = max(d.now, until)
	slices.SortStableFunc(d.queued, func(a, b work) int { return cmp.Compare(a.end, b.end) })
	for len(d.queued) > 0 && d.queued[0].end <= d.now && d.failure == nil {
		d.queued[0].effect()
		d.queued = d.queued[1:]
	}
	return d.failure
}

func (d *device) Record(event worker.Event, id worker.Stream) error {
	d.events[event] = d.readyAt(id)
	return d.enqueue(id, 0, func() {})
}

func (d *device) Wait(id worker.Stream, event worker.Event) error {
	d.streams[id].busyUntil, d.streams[id].triggered = max(d.readyAt(id), d.events[event]), nil
	return d.failure
}

func (d *device) SyncStream(id worker.Stream) error  { return d.advance(d.readyAt(id)) }
func (d *device) SyncEvent(event worker.Event) error { return d.advance(d.events[event]) }

func (d *device) SyncDevice() error {
	return d.advance(slices.MaxFunc(d.streams, func(a, b stream) int { return cmp.Compare(a.busyUntil, b.busyUntil) }).busyUntil)
}

// eachRow queues a transfer, which visits each row by its offsets in dst, src and packed memory.
func (d *device) eachRow(shape trace.Shape, id worker.Stream, visit func(dst, src worker.Address, packed int64)) error {
	return d.enqueue(id, time.Microsecond, func() {
		for row := range shape.Height * shape.Depth {
			offset := func(s trace.Stride) worker.Address {
				return worker.Address(row/shape.Height*s.Slice + row%shape.Height*s.Row)
			}
			visit(offset(shape.Dst), offset(shape.Src), row*shape.Width)
		}
	})
}

func (d *device) Upload(dst worker.Address, src []byte, shape trace.Shape, id worker.Stream) error {
	return d.eachRow(shape, id, func(to, _ worker.Address, packed int64) { d.write(dst+to, src[packed:][:shape.Width]) })
}

func (d *device) Download(dst []byte, src worker.Address, shape trace.Shape, id worker.Stream) error {
	return d.eachRow(shape, id, func(_, from worker.Address, packed int64) { copy(dst[packed:], d.read(src+from, shape.Width)) })
}

func (d *device) Copy(dst, src worker.Address, shape trace.Shape, id worker.Stream) error {
	return d.eachRow(shape, id, func(to, from worker.Address, _ int64) { d.write(dst+to, d.read(src+from, shape.Width)) })
}

func (d *device) Fill(dst worker.Address, element []byte, shape trace.Shape, id worker.Stream) error {
	row := bytes.Repeat(element, int(shape.Width)/len(element))
	return d.eachRow(shape, id, func(to, _ worker.Address, _ int64) { d.write(dst+to, row) })
}
