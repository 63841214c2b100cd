//go:build cuda

package cuda

import (
	"encoding/binary"
	"time"

	"gorgonia.org/cu"

	"trace-triage/internal/worker"
	"trace-triage/replay/trace"
)

func (d *device) NewStream(kind trace.Stream) (worker.Stream, error) {
	flags := cu.DefaultStream
	if kind.NonBlocking {
		flags = cu.NonBlocking
	}
	stream, err := cu.MakeStreamWithPriority(kind.Priority, flags)
	d.streams = append(d.streams, stream)
	return worker.Stream(len(d.streams) - 1), check(err)
}

func (d *device) NewEvent() (worker.Event, error) {
	event, err := cu.MakeEvent(cu.DisableTiming)
	d.events = append(d.events, event)
	return worker.Event(len(d.events) - 1), check(err)
}

func (d *device) Record(event worker.Event, stream worker.Stream) error {
	return check(d.events[event].Record(d.streams[stream]))
}

func (d *device) Wait(stream worker.Stream, event worker.Event) error {
	return check(d.streams[stream].Wait(d.events[event], 0))
}

func (d *device) SyncStream(stream worker.Stream) error {
	return check(d.streams[stream].Synchronize())
}

func (d *device) SyncEvent(event worker.Event) error { return check(d.events[event].Synchronize()) }

func (d *device) SyncDevice() error { return check(cu.Synchronize()) }

const holdKernel = `
.version 6.0
.target sm_50
.address_size 64
.visible .entry hold(.param .u64 nanoseconds)
{
	.reg .b64 end, now;
	.reg .pred early;
	ld.param.u64 end, [nanoseconds];
	mov.u64 now, %globaltimer;
	add.u64 end, end, now;
again:
	mov.u64 now, %globaltimer;
	setp.lt.u64 early, now, end;
	@early bra again;
	ret;
}
`

func (d *device) Hold(stream worker.Stream, duration time.Duration) error {
	if d.hold == nil {
		module, err := d.Load([]byte(holdKernel))
		if err != nil {
			return err
		}
		if d.hold, err = module.Function("hold"); err != nil {
			return err
		}
	}
	oneThread := &trace.KernelLaunch{Grid: trace.Dim{1, 1, 1}, Block: trace.Dim{1, 1, 1}}
	return d.hold.Launch(oneThread, binary.LittleEndian.AppendUint64(nil, uint64(duration)), stream)
}
