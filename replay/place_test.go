package replay

import (
	"strings"
	"testing"

	"trace-triage/parser"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// Two buffers of 4,000 bytes lie 640 bytes apart, and the kernel takes a pointer to each.
func TestAnAccessBetweenTwoBuffers(t *testing.T) {
	const start, size, gap = 1 << 32, 4000, 640
	const constFirst, constSecond, neither = "_Z1kPKiPi", "_Z1kPiPKi", "_Z1kPiS_"
	for _, c := range []struct {
		name, kernel string
		access       parser.Access
		pastEnd      []int64 // of the first buffer
		want         string
		hedged       bool
	}{
		{"next to the first", neither, parser.Read, []int64{0}, "just past the end of buf1 (4,000 bytes): element 1,000 of 1,000", false},
		{"next to the second", neither, parser.Read, []int64{636}, "4 bytes before the start of buf2 (4,000 bytes): element -1 of", false},
		{"midway", neither, parser.Write, []int64{420}, "420 bytes past the end of buf1", true},
		{"a write, and the first is const", constFirst, parser.Write, []int64{420}, "220 bytes before the start of buf2", false},
		{"an atomic, and the first is const", constFirst, parser.Atomic, []int64{200}, "440 bytes before the start of buf2", false},
		{"a write, and the second is const", constSecond, parser.Write, []int64{420}, "420 bytes past the end of buf1", false},
		{"a read, which const allows", constFirst, parser.Read, []int64{420}, "420 bytes past the end of buf1", true},
		{"const that is cast away", constFirst, parser.Write, []int64{4}, "4 bytes past the end of buf1", false},
		{"an overrun across the gap", neither, parser.Write, []int64{636, 320, 0}, "just past the end of buf1", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			program := trace.New(trace.Header{}, "")
			program.Buffers[1], program.Buffers[2] = trace.Buffer{ID: 1, Size: size}, trace.Buffer{ID: 2, Size: size}
			program.Kernels[1] = trace.Kernel{ID: 1, Name: c.kernel, Params: []trace.Param{{Size: 8}, {Offset: 8, Size: 8}}}
			pointers := []trace.Relocation{{To: trace.Pointer{Buffer: 1}}, {At: 8, To: trace.Pointer{Buffer: 2}}}
			program.Ops = []trace.Op{{ID: 1, Kind: trace.Launch, Launch: &trace.KernelLaunch{Kernel: 1, Pointers: pointers}}}
			found := &cause.Finding{Kind: cause.InvalidAddress, OnDevice: true, Kernel: "k", Access: c.access, Size: 4}
			for _, offset := range c.pastEnd {
				found.Samples = append(found.Samples, cause.Sample{Address: parser.Address(start + size + offset)})
			}
			found.Address = &found.Samples[0].Address
			locate([]Fault{{Finding: found}}, program, map[trace.BufferID]uint64{1: start, 2: start + size + gap})
			if !strings.Contains(found.Explanation, c.want) || (len(found.Notes) > 0) != c.hedged {
				t.Errorf("got %q with %q, want %q, hedged: %v", found.Explanation, found.Notes, c.want, c.hedged)
			}
		})
	}
}

// An operator's output lies just above its input, which a bad index overruns by far.
func TestAReadPastAnInputIsNotTakenForOnePastTheOutput(t *testing.T) {
	const start, inputSize, outputAt, outputSize = 1 << 32, 24576, 25088, 1152
	for _, c := range []struct {
		access     parser.Access
		at         []int64
		want, note string
	}{
		{parser.Read, []int64{outputAt + outputSize, inputSize + 136, outputAt + 5000}, "136 bytes past the end of buf1", ""},
		{parser.Read, []int64{outputAt + outputSize}, "just past the end of buf2", "1,664 bytes past the end of the input buf1"},
		{parser.Write, []int64{outputAt + outputSize}, "just past the end of buf2", ""},
	} {
		program := trace.New(trace.Header{}, "")
		program.Buffers[1], program.Buffers[2] = trace.Buffer{ID: 1, Size: inputSize}, trace.Buffer{ID: 2, Size: outputSize}
		input, output := trace.Pointer{Buffer: 1}, trace.Pointer{Buffer: 2}
		launch := &trace.KernelLaunch{Pointers: []trace.Relocation{{To: input}, {To: output}}}
		program.Ops = []trace.Op{{ID: 1, Kind: trace.Launch, Launch: launch}}
		program.Ops[0].Annotate().Tensors = []trace.Tensor{{At: input, Input: true}, {At: output, Output: true}}
		found := &cause.Finding{Kind: cause.InvalidAddress, OnDevice: true, Access: c.access, Size: 4}
		for _, offset := range c.at {
			found.Samples = append(found.Samples, cause.Sample{Address: parser.Address(start + offset)})
		}
		found.Address = &found.Samples[0].Address
		locate([]Fault{{Finding: found}}, program, map[trace.BufferID]uint64{1: start, 2: start + outputAt})
		if notes := strings.Join(found.Notes, ""); !strings.Contains(found.Explanation, c.want) || !strings.Contains(notes, c.note) ||
			c.note == "" && notes != "" {
			t.Errorf("got %q with %q, want %q with %q", found.Explanation, notes, c.want, c.note)
		}
	}
}

// The second launch is given only buf1, in which the first may have stored a pointer to buf2.
func TestAnAccessThroughAStoredPointer(t *testing.T) {
	for _, gap := range []uint64{640, 1 << 30} { // too far for an overrun of buf1
		testStoredPointer(t, gap)
	}
}

func testStoredPointer(t *testing.T, gap uint64) {
	t.Helper()
	const start, size = 1 << 32, 4000
	launch := func(id trace.OpID, buffers ...trace.BufferID) trace.Op {
		op := trace.Op{ID: id, Kind: trace.Launch, Launch: &trace.KernelLaunch{Kernel: 1}}
		for i, buffer := range buffers {
			op.Launch.Pointers = append(op.Launch.Pointers, trace.Relocation{At: int64(8 * i), To: trace.Pointer{Buffer: buffer}})
		}
		return op
	}
	free := trace.Op{ID: 2, Kind: trace.Free, Dst: trace.Pointer{Buffer: 2}}
	for _, c := range []struct {
		ops     []trace.Op
		pastEnd uint64 // of buf1
		want    string
	}{
		{[]trace.Op{launch(1, 1, 2), free, launch(3, 1)}, gap + 8, "also buf2+8, which was freed"},
		{[]trace.Op{launch(1, 1, 2), launch(3, 1)}, gap + size, "also buf2+4000, just outside"},
		{[]trace.Op{launch(1, 1, 2), free, launch(3, 1)}, 0, ""},
		{[]trace.Op{launch(1, 1), launch(3, 1)}, gap + size, ""},
	} {
		program := trace.New(trace.Header{}, "")
		program.Buffers[1], program.Buffers[2] = trace.Buffer{ID: 1, Size: size}, trace.Buffer{ID: 2, Size: size}
		program.Ops = c.ops
		address := parser.Address(start + size + c.pastEnd)
		found := &cause.Finding{Kind: cause.InvalidAddress, OnDevice: true, Size: 4, Address: &address,
			Samples: []cause.Sample{{Address: address}}}
		locate([]Fault{{Finding: found, Op: 3}}, program, map[trace.BufferID]uint64{1: start, 2: start + size + gap})
		if got := strings.Join(found.Notes, " "); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%d bytes past buf1: got %q, want %q", c.pastEnd, got, c.want)
		}
	}
}
