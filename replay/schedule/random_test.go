package schedule

import (
	"math/rand/v2"
	"testing"

	"trace-triage/replay/trace"
)

// randomTrace makes a valid trace that mixes every rule of ordering.
func randomTrace(tb testing.TB, random *rand.Rand, length int) *trace.Trace {
	tb.Helper()
	b := newBuilder(tb)
	streams := []trace.StreamID{trace.LegacyStream}
	for range random.IntN(6) {
		streams = append(streams, b.stream(random.IntN(2) == 0))
	}
	live := []trace.BufferID{b.alloc(64)}
	for len(b.Ops) < length {
		stream, event := streams[random.IntN(len(streams))], trace.EventID(1+random.IntN(3))
		at := random.IntN(len(live))
		buffer := trace.Pointer{Buffer: live[at]}
		switch roll := random.IntN(40); {
		case roll < 14:
			b.launch(stream, "work", buffer).Blocking = roll == 0
		case roll < 17:
			b.add(trace.Op{Kind: trace.ReadBack, Stream: stream, Src: buffer, Size: 8, Blocking: roll > 14})
		case roll < 18:
			b.add(trace.Op{Kind: trace.HostWrite, Dst: buffer, Size: 8, Data: &trace.Data{}})
		case roll < 25:
			b.record(stream, event)
		case roll < 32:
			b.wait(stream, event)
		case roll < 34:
			b.add(trace.Op{Kind: trace.SyncStream, Stream: stream})
		case roll < 35:
			b.add(trace.Op{Kind: trace.SyncEvent, Event: event})
		case roll < 36:
			b.add(trace.Op{Kind: trace.SyncDevice})
		case roll < 37:
			live = append(live, b.alloc(64))
		case roll < 38:
			live = append(live, b.allocIn(stream, 64, 0))
		case at > 0:
			pooled := b.Buffers[buffer.Buffer].Memory == trace.Pooled
			b.add(trace.Op{Kind: trace.Free, Stream: stream, Dst: buffer, Blocking: !pooled || roll == 38})
			live = append(live[:at], live[at+1:]...)
		}
	}
	return b.valid()
}

// bruteForce states the rules pair by pair, and closes them transitively.
func bruteForce(t *trace.Trace) [][]bool {
	before := make([][]bool, len(t.Ops))
	for a := range before {
		before[a] = make([]bool, len(t.Ops))
		for b := a + 1; b < len(t.Ops); b++ {
			before[a][b] = directlyBefore(t, a, b)
		}
	}
	for via := range before {
		for a := range via {
			for b := via; before[a][via] && b < len(before); b++ {
				before[a][b] = before[a][b] || before[via][b]
			}
		}
	}
	return before
}

func directlyBefore(t *trace.Trace, i, j int) bool {
	a, b := &t.Ops[i], &t.Ops[j]
	if a.Blocking || !t.InStream(a) || b.Kind == trace.SyncDevice || b.Kind == trace.Free && b.Blocking {
		return true
	}
	if a.Kind == trace.RecordEvent && a.Event == b.Event && b.Kind != trace.RecordEvent {
		latest := true
		for _, between := range t.Ops[i+1 : j] {
			latest = latest && (between.Kind != trace.RecordEvent || between.Event != a.Event)
		}
		if latest {
			return true
		}
	}
	if !t.InStream(b) && b.Kind != trace.SyncStream {
		return false
	}
	return a.Stream == b.Stream ||
		b.Stream == trace.LegacyStream && !t.Streams[a.Stream].NonBlocking ||
		a.Stream == trace.LegacyStream && !t.Streams[b.Stream].NonBlocking && t.InStream(b)
}
