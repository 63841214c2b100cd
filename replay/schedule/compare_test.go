package schedule

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"trace-triage/replay/trace"
)

// differences describes each row that counts.
func differences(c *Comparison) []string {
	var lines []string
	for row := range c.Rows {
		switch {
		case !row.Differs():
		case row.B == Absent:
			lines = append(lines, fmt.Sprintf("-%s %d", c.a.Ops[row.A].Kind, c.a.Ops[row.A].ID))
		case row.A == Absent:
			lines = append(lines, fmt.Sprintf("+%s %d", c.b.Ops[row.B].Kind, c.b.Ops[row.B].ID))
		default:
			lines = append(lines, fmt.Sprint(row.Changes))
		}
	}
	return lines
}

func expectDifferences(t *testing.T, a, b *trace.Trace, want ...string) {
	t.Helper()
	if got := differences(Compare(a, b)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// threads runs workers that do equal work on their own buffers, in a random
// interleaving, which decides every id. The main thread then reads each result.
func threads(t *testing.T, random *rand.Rand, shareStream bool) *trace.Trace {
	const workers, steps = 4, 12
	b := newBuilder(t)
	var streams [workers]trace.StreamID
	var buffers [workers]trace.Pointer
	var thread, done [workers]int
	turns := slices.Repeat([]int{0, 1, 2, 3}, steps)
	random.Shuffle(len(turns), func(i, j int) { turns[i], turns[j] = turns[j], turns[i] })
	for _, w := range turns {
		switch done[w]++; {
		case done[w] == 1:
			thread[w], buffers[w].Buffer = slices.Max(thread[:])+1, b.alloc(64)
			if !shareStream {
				streams[w] = b.stream(true)
			}
		case done[w]%4 == 0:
			b.add(trace.Op{Kind: trace.SyncStream, Stream: streams[w]})
		default:
			b.launch(streams[w], fmt.Sprint("step", done[w]%3), buffers[w])
		}
		b.Ops[len(b.Ops)-1].Thread = thread[w]
	}
	for w, buffer := range buffers {
		b.add(trace.Op{Kind: trace.ReadBack, Src: buffer, Size: 8, Blocking: true, Hash: trace.HashOf([]byte{byte(w)})})
	}
	return b.valid()
}

func TestThreadsMayInterleaveInAnyWay(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 4))
		expectDifferences(t, threads(t, random, seed%2 == 0), threads(t, random, seed%2 == 0))
	}
}

func TestEveryOperationOfAnyTwoTracesIsInOneRow(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 6))
		a, b := randomTrace(t, random, random.IntN(80)), randomTrace(t, random, random.IntN(80))
		inA, inB := make([]int, len(a.Ops)+1), make([]int, len(b.Ops)+1)
		for row := range Compare(a, b).Rows {
			inA[row.A+1]++
			inB[row.B+1]++
		}
		if slices.ContainsFunc(slices.Concat(inA[1:], inB[1:]), func(rows int) bool { return rows != 1 }) {
			t.Fatalf("seed %d: the operations are in %v and %v rows", seed, inA[1:], inB[1:])
		}
		expectDifferences(t, a, a)
	}
}

func TestAMissingWaitIsFoundInItsRound(t *testing.T) {
	expectDifferences(t, pipeline(t, 30, 0), pipeline(t, 30, 19), fmt.Sprint("-wait-event ", 2+18*6+3))
}

// counting launches a kernel once for each value.
func counting(tb testing.TB, name string, values ...uint64) *builder {
	b := newBuilder(tb)
	buffer := trace.Pointer{Buffer: b.alloc(64)}
	for _, value := range values {
		launch := b.launch(trace.LegacyStream, name, buffer, buffer).Launch
		launch.Pointers = launch.Pointers[:1]
		binary.LittleEndian.PutUint64(launch.Args[8:], value)
	}
	return b
}

func TestALoopThatLacksATurn(t *testing.T) {
	const step = "_Z4stepPil"
	expectDifferences(t, counting(t, step, 1, 2, 3, 4, 5).valid(), counting(t, step, 1, 3, 4, 5).valid(), "-launch 3")
}

func TestChanges(t *testing.T) {
	for want, change := range map[string]func(*trace.Op){
		"[{shape grid (1,1,1) (2,1,1)}]":      func(op *trace.Op) { op.Launch.Grid[0] = 2 },
		"[{shape shared memory 0 16}]":        func(op *trace.Op) { op.Launch.Shared = 16 },
		"[{argument argument 2 2 7}]":         func(op *trace.Op) { op.Launch.Args[8] = 7 },
		"[{argument argument 1 buf1 buf1+4}]": func(op *trace.Op) { op.Launch.Pointers[0].To.Offset = 4 },
		"[{order blocking false true}]":       func(op *trace.Op) { op.Blocking = true },
	} {
		changed := counting(t, "_Z4stepPil", 1, 2, 3)
		change(&changed.Ops[2])
		expectDifferences(t, counting(t, "_Z4stepPil", 1, 2, 3).valid(), changed.valid(), want)
	}
}

func TestSwappedBuffersOfOneSizeDiffer(t *testing.T) {
	program := func(last trace.BufferID) *trace.Trace {
		b := newBuilder(t)
		b.launch(0, "first", trace.Pointer{Buffer: b.alloc(8)}, trace.Pointer{Buffer: b.alloc(8)})
		b.launch(0, "second", trace.Pointer{Buffer: last})
		return b.valid()
	}
	expectDifferences(t, program(1), program(2), "[{argument argument 1 buf1 buf2}]")
}

func TestWhichArgumentsMayDifferByChance(t *testing.T) {
	const pointer, number, object = "_Z4stepPiPv", "_Z4stepPil", "_Z4stepPi6Params"
	for _, test := range []struct {
		kernel                string
		a, b                  uint64
		otherCommand, differs bool
	}{
		{pointer, 0x7ffc_1234_5678, 0x7ffd_9abc_de08, true, false},
		{pointer, 0x2b08_2630, 0x1f6f_30c0, true, false},
		{pointer, 0, 0x1f6f_30c0, false, true},
		{number, 0x7ffc_1234_5678, 0x7ffd_9abc_de08, false, true},
		{"triton", 0x7ffc_1234_5678, 0x7ffd_9abc_de08, false, false},
		{"triton", 1, 2, false, true},
		{object, 0x7f12_0000_0010, 0x7fab_0000_0010, true, false},
		{object, 0x1_2b08_2630, 0x1_1f6f_30c0, true, false},
		{object, 6, 1, false, false},
		{object, 6, 1, true, true},
		{object, math.Float64bits(0.1), math.Float64bits(0.25), true, true},
		{object, uint64(math.Float32bits(0.1))<<32 | 64, uint64(math.Float32bits(2))<<32 | 64, true, true},
	} {
		a, b := counting(t, test.kernel, test.a).valid(), counting(t, test.kernel, test.b).valid()
		if test.otherCommand {
			b.Header.Command = []string{"app", "--fast"}
		}
		if differs := Compare(a, b).Differences() > 0; differs != test.differs {
			t.Errorf("%+v: it differs: %v", test, differs)
		}
	}
}

// withSyncs puts a wait after each launch.
func withSyncs(t *trace.Trace, sync trace.Op) *trace.Trace {
	var ops []trace.Op
	for _, op := range t.Ops {
		if ops = append(ops, op); op.Launch != nil {
			if sync.Kind == trace.SyncStream {
				sync.Stream = op.Stream
			}
			ops = append(ops, sync)
		}
	}
	for i := range ops {
		ops[i].ID = trace.OpID(i + 1)
	}
	return t.WithOps(ops)
}

func TestTheRecordersWaitsAddOrderButAreNoDifference(t *testing.T) {
	racy := pipeline(t, 30, 19)
	c := Compare(racy, withSyncs(racy, trace.Op{Kind: trace.SyncDevice, Added: true}))
	added, removed := c.Reordered(10)
	launches := launchesOf(racy)
	if c.Differences() != 0 || !slices.Equal(added, []Pair{{launches[36], launches[37]}}) || len(removed) != 0 {
		t.Errorf("got %q, with the order of %v added and of %v removed", differences(c), added, removed)
	}
	if own := Compare(racy, withSyncs(racy, trace.Op{Kind: trace.SyncDevice})); own.Differences() == 0 {
		t.Error("the program's own waits are no difference")
	}
}

func longestCommon(a, b []key) int {
	row := make([]int, len(b)+1)
	for _, x := range a {
		diagonal := 0
		for j, y := range b {
			best := max(row[j], row[j+1])
			if x == y {
				best = diagonal + 1
			}
			diagonal, row[j+1] = row[j+1], best
		}
	}
	return row[len(b)]
}

func TestAlignmentIsLongestUnlessItSaysOtherwise(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 5))
		var sides [2][]key
		for i := range sides {
			for range random.IntN(3 * window) {
				sides[i] = append(sides[i], key(random.IntN(6)+i))
			}
		}
		al := aligner{left: time.Duration(seed%2) * time.Hour}
		matches, last := al.common(sides[0], sides[1]), match{-1, -1}
		for _, m := range matches {
			if m.a <= last.a || m.b <= last.b || sides[0][m.a] != sides[1][m.b] {
				t.Fatalf("seed %d: %v follows %v", seed, m, last)
			}
			last = m
		}
		want := longestCommon(sides[0], sides[1])
		if len(matches) != want && (!al.approximate || len(matches) < want*8/10) {
			t.Fatalf("seed %d: %d matches of %d", seed, len(matches), want)
		}
	}
}

func TestKeysPastTheSurrogatesStayApart(t *testing.T) {
	a := make([]key, 60_000)
	for i := range a {
		a[i] = key(i)
	}
	b := slices.Clone(a)
	b[0], b[1], b[0xd900], b[0xd901] = b[1], b[0], b[0xd901], b[0xd900]
	matches := (&aligner{left: time.Hour}).common(a, b)
	if len(matches) != len(a)-2 || slices.ContainsFunc(matches, func(m match) bool { return a[m.a] != b[m.b] }) {
		t.Errorf("got %d matches, or a false one", len(matches))
	}
}

func TestOverlap(t *testing.T) {
	b := newBuilder(t)
	b.launch(b.stream(true), "long").Time = trace.Interval{Start: 10, End: 100}
	b.launch(b.stream(true), "short").Time = trace.Interval{Start: 80, End: 110}
	b.launch(2, "late").Time = trace.Interval{Start: 200, End: 205}
	if got, want := MeasureOverlap(b.valid()), (Overlap{Busy: 105, Shared: 20}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func BenchmarkCompare100000LaunchesWithSyncs(b *testing.B) {
	plain := pipeline(b, 50_000, 19)
	for name, sync := range map[string]trace.Op{
		"added":  {Kind: trace.SyncDevice, Added: true},
		"device": {Kind: trace.SyncDevice},
		"stream": {Kind: trace.SyncStream},
	} {
		synced := withSyncs(plain, sync)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				inB, _ := Compare(plain, synced).Counterparts()
				if slices.Contains(inB, Absent) {
					b.Fatal("a false deletion")
				}
			}
		})
	}
}

func TestAddedOrderIsFoundBehindWorkThatIsNotWaitedFor(t *testing.T) {
	for fills := range 3 {
		b := newBuilder(t)
		first, second, buffer := b.stream(true), b.stream(true), trace.Pointer{Buffer: b.alloc(64)}
		b.launch(first, "produce", buffer)
		for range fills {
			b.add(trace.Op{Kind: trace.Memset, Stream: first, Dst: buffer, Size: 64, Fill: []byte{0}})
		}
		b.launch(second, "consume", buffer)
		racy := b.valid()
		added, _ := Compare(racy, withSyncs(racy, trace.Op{Kind: trace.SyncDevice, Added: true})).Reordered(10)
		if launches := launchesOf(racy); !slices.Equal(added, []Pair{{launches[0], launches[1]}}) {
			t.Errorf("behind %d fills, the order of %v was added", fills, added)
		}
	}
}
