package schedule

import (
	"testing"

	"trace-triage/replay/trace"
)

// A builder writes a trace the way a program would.
type builder struct {
	*trace.Trace
	tb      testing.TB
	kernels map[string]trace.KernelID
}

func newBuilder(tb testing.TB) *builder {
	tb.Helper()
	t := trace.New(trace.Header{}, trace.BlobsOf(tb.TempDir()))
	code, err := t.Blobs.Put([]byte("code"))
	if err != nil {
		tb.Fatal(err)
	}
	t.Modules[1] = trace.Module{ID: 1, Cubin: code}
	return &builder{t, tb, map[string]trace.KernelID{}}
}

func (b *builder) valid() *trace.Trace {
	b.tb.Helper()
	if err := b.Validate(); err != nil {
		b.tb.Fatal(err)
	}
	return b.Trace
}

func (b *builder) add(op trace.Op) *trace.Op {
	op.ID = trace.OpID(len(b.Ops) + 1)
	b.Ops = append(b.Ops, op)
	return &b.Ops[len(b.Ops)-1]
}

func (b *builder) stream(nonBlocking bool) trace.StreamID {
	id := trace.StreamID(len(b.Streams) + 1)
	b.Streams[id] = trace.Stream{ID: id, NonBlocking: nonBlocking}
	return id
}

func (b *builder) alloc(size int64) trace.BufferID {
	id := trace.BufferID(len(b.Buffers) + 1)
	b.Buffers[id] = trace.Buffer{ID: id, Memory: trace.Device, Size: size}
	b.add(trace.Op{Kind: trace.Alloc, Dst: trace.Pointer{Buffer: id}})
	return id
}

func (b *builder) allocIn(stream trace.StreamID, size int64, address uint64) trace.BufferID {
	id := trace.BufferID(len(b.Buffers) + 1)
	b.Buffers[id] = trace.Buffer{ID: id, Memory: trace.Pooled, Size: size, Address: address}
	b.add(trace.Op{Kind: trace.Alloc, Stream: stream, Dst: trace.Pointer{Buffer: id}})
	return id
}

// launch passes each pointer as a parameter of its own.
func (b *builder) launch(stream trace.StreamID, name string, pointers ...trace.Pointer) *trace.Op {
	launch := &trace.KernelLaunch{Grid: trace.Dim{1, 1, 1}, Block: trace.Dim{32, 1, 1}, Args: make([]byte, 8*len(pointers))}
	var params []trace.Param
	for i, pointer := range pointers {
		params = append(params, trace.Param{Offset: 8 * i, Size: 8})
		launch.Pointers = append(launch.Pointers, trace.Relocation{At: int64(8 * i), To: pointer})
	}
	if b.kernels[name] == 0 {
		id := trace.KernelID(len(b.Kernels) + 1)
		b.kernels[name], b.Kernels[id] = id, trace.Kernel{ID: id, Module: 1, Name: name, Params: params}
	}
	launch.Kernel = b.kernels[name]
	return b.add(trace.Op{Kind: trace.Launch, Stream: stream, Launch: launch})
}

func (b *builder) record(stream trace.StreamID, event trace.EventID) {
	b.add(trace.Op{Kind: trace.RecordEvent, Stream: stream, Event: event})
}

func (b *builder) wait(stream trace.StreamID, event trace.EventID) {
	b.add(trace.Op{Kind: trace.WaitEvent, Stream: stream, Event: event})
}

// pipeline has a producer and a consumer take turns on a slot. One round,
// counted from 1, lacks the consumer's wait.
func pipeline(tb testing.TB, rounds, racyRound int) *trace.Trace {
	b := newBuilder(tb)
	slot, total := trace.Pointer{Buffer: b.alloc(4096)}, trace.Pointer{Buffer: b.alloc(4)}
	producer, consumer := b.stream(true), b.stream(true)
	for round := 1; round <= rounds; round++ {
		b.launch(producer, "_Z7producePi", slot)
		b.record(producer, 1)
		if round != racyRound {
			b.wait(consumer, 1)
		}
		b.launch(consumer, "_Z7consumePiPKi", total, slot)
		b.record(consumer, 2)
		b.wait(producer, 2)
	}
	b.add(trace.Op{Kind: trace.SyncDevice})
	b.add(trace.Op{Kind: trace.ReadBack, Src: total, Size: 4, Blocking: true})
	return b.valid()
}

func launchesOf(t *trace.Trace) []int {
	var launches []int
	for i := range t.Ops {
		if t.Ops[i].Kind == trace.Launch {
			launches = append(launches, i)
		}
	}
	return launches
}
