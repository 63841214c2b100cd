package recording

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"trace-triage/internal/gpu/fakegpu"
	"trace-triage/internal/gpu/gpucode"
	"trace-triage/replay/schedule"
	"trace-triage/replay/trace"
)

// A script writes a spool as the recorder library would.
type script struct {
	facts, data strings.Builder
}

// newScript starts with a process that has one kernel, of a pointer and an int.
func newScript() *script {
	s := new(script)
	s.say("process", `"driver":13000`)
	s.say("module", `"id":1,"image":%s`, s.store("ptx"))
	s.say("kernel", `"id":1,"module":1,"name":"work","offsets":[0,8],"sizes":[8,4]`)
	return s
}

func (s *script) say(kind, fields string, args ...any) {
	if fields != "" {
		fields = "," + fmt.Sprintf(fields, args...)
	}
	fmt.Fprintf(&s.facts, "{\"fact\":%q%s}\n", kind, fields)
}

func (s *script) store(content string) string {
	s.data.WriteString(content)
	return fmt.Sprintf("[%d,%d]", s.data.Len()-len(content), len(content))
}

func (s *script) launch(number int, pointer, stream uint64) {
	args := binary.LittleEndian.AppendUint32([]byte(word(pointer)), uint32(number))
	s.say("launch", `"id":1,"grid":[1,1,1],"block":[1,1,1],"args":"%x","stream":%d`, args, stream)
}

func word(value uint64) string { return string(binary.LittleEndian.AppendUint64(nil, value)) }

func section(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

func (s *script) trace(t testing.TB, header trace.Header) *trace.Trace {
	t.Helper()
	in, err := interpret(section(s.facts.String()), section(s.data.String()), header, trace.Blobs(t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	return in.trace
}

const low, high = 0x7f0000000000, 0x7f0000100000

func TestRunsAtOtherAddressesGiveEqualTraces(t *testing.T) {
	var texts []string
	for _, base := range []uint64{low, high} {
		s := newScript()
		s.say("alloc", `"memory":"device","dst":%d,"size":64`, base)
		s.say("upload", `"dst":%d,"size":16,"data":%s`, base, s.store("12345678"+word(base+64)))
		s.launch(1, base-8, 0)
		s.say("read-back", `"id":1,"src":%d,"size":8`, base+8)
		s.say("arrived", `"id":1,"data":%s`, s.store(word(base+64)))
		got := s.trace(t, trace.Header{})
		wantOps(t, got, "alloc buf1", "upload buf1 buf1+64 16B", "launch #1 buf1-8", "read-back buf1+8 8B")
		wantHash(t, got, 4, word(0))
		ops, _ := json.Marshal(got.Ops)
		texts = append(texts, string(ops))
	}
	if texts[0] != texts[1] {
		t.Errorf("the operations differ:\n%s\n%s", texts[0], texts[1])
	}
}

func TestReusedHandlesGetNewIDs(t *testing.T) {
	s := newScript()
	for range 2 {
		s.say("stream", `"stream":4096`)
		s.say("alloc", `"memory":"pooled","dst":%d,"size":8,"stream":4096`, low)
		s.say("wait-event", `"event":9`) // never recorded
		s.say("record-event", `"event":9,"stream":4096`)
		s.say("event-destroyed", `"event":9`)
		s.say("free", `"dst":%d,"stream":4096`, low)
	}
	s.say("sync-stream", `"stream":2,"thread":1`)
	s.say("sync-stream", `"stream":2,"thread":2`)
	wantOps(t, s.trace(t, trace.Header{}), "alloc buf1 s1", "record-event e1 s1", "free buf1 s1",
		"alloc buf2 s2", "record-event e2 s2", "free buf2 s2", "sync-stream s3", "sync-stream s4")
}

func TestOnlyMappedPartsOfAReservationHoldPointers(t *testing.T) {
	const base = 0x302000000
	s := newScript()
	s.say("alloc", `"memory":"virtual","dst":%d,"size":%d`, base, int64(90<<30))
	s.say("map", `"dst":%d,"size":4096`, base)
	s.launch(1, base+16, 0)
	s.launch(2, 8<<32|1024, 0) // two ints
	wantOps(t, s.trace(t, trace.Header{}), "alloc buf1", "map buf1 4096B", "launch #1 buf1+16", "launch #2")
}

func TestASnapshotKeepsAFreedBufferThatIsStillUsed(t *testing.T) {
	s := newScript()
	for _, base := range []uint64{low, high} {
		s.say("alloc", `"memory":"device","dst":%d,"size":8`, base)
		s.say("free", `"dst":%d,"blocking":true`, base)
	}
	s.say("other-call", `"name":"cuIpcGetMemHandle"`)
	s.say("other-call", `"name":"cuTexObjectCreate"`)
	s.say("start", `"value":3`)
	s.launch(3, high, 0)
	wantOps(t, s.trace(t, trace.Header{StartAt: 3}), "alloc buf2", "free buf2 blocking", "unsupported cuTexObjectCreate", "launch #3 buf2")
}

func TestASnapshotStoresNoPageOfZeros(t *testing.T) {
	for seed := range uint64(20) {
		random, content := rand.New(rand.NewPCG(seed, 0)), make([]byte, 1<<20+seed)
		for range 1 + seed/4 {
			content[random.IntN(len(content))] = 1
		}
		content[len(content)-1] = byte(seed % 2)
		s := newScript()
		s.say("alloc", `"memory":"device","dst":%d,"size":%d`, low, len(content))
		s.say("start", `"value":3`)
		s.say("upload", `"dst":%d,"size":%d,"data":%s`, low, len(content), s.store(string(content)))
		got := s.trace(t, trace.Header{StartAt: 3})
		stored, _ := got.Blobs.Size(got.Ops[1].Data.Blob)
		if read, err := got.Bytes(&got.Ops[1]); err != nil || !bytes.Equal(read, content) || stored > 6<<16 {
			t.Errorf("seed %d: %d bytes are stored, and read back wrong or not at all: %v", seed, stored, err)
		}
	}
}

func TestALargeCubinIsStoredOnlyInItsFatbin(t *testing.T) {
	large := func(last byte) []byte {
		return append(append(fakegpu.Cubin([]string{"work"}, nil), make([]byte, 1<<20)...), last)
	}
	for ran, blobs := range map[byte]int{1: 1, 2: 2} {
		s := newScript()
		s.say("module", `"id":1,"image":%s,"cubin":%s`, s.store(string(fakegpu.Fatbin(large(1)))), s.store(string(large(ran))))
		s.launch(1, 0, 0)
		got := s.trace(t, trace.Header{GPU: trace.GPU{Architecture: fakegpu.Architecture}})
		if code, err := gpucode.For(got, 1, fakegpu.Architecture); !bytes.Equal(code, large(ran)) || len(got.BlobNames()) != blobs {
			t.Errorf("the trace has %d blobs, want %d and the code that ran: %v", len(got.BlobNames()), blobs, err)
		}
	}
}

func TestDroppedPinnedMemoryLeavesItsWait(t *testing.T) {
	s := newScript()
	s.say("alloc", `"memory":"pinned","dst":%d,"size":8`, low)
	s.say("free", `"dst":%d,"blocking":true`, low)
	wantOps(t, s.trace(t, trace.Header{}), "sync-device")
}

func TestTheGPUIsTheFirstThatWorks(t *testing.T) {
	s := newScript()
	s.say("context", `"context":1,"name":"idle","value":75`)
	s.say("context", `"context":2,"device":1,"name":"busy","value":90`)
	for _, context := range []int{2, 2, 1, 1} {
		s.say("launch", `"id":1,"grid":[1,1,1],"block":[1,1,1],"args":"%024d","context":%d`, 0, context)
	}
	got := s.trace(t, trace.Header{})
	wantOps(t, got, "launch #0", "launch #0", "unsupported cuCtxSetCurrent", "launch #0", "launch #0")
	if want := (trace.GPU{Name: "busy", Architecture: "sm_90", Driver: "13.0"}); got.Header.GPU != want {
		t.Errorf("the GPU is %+v", got.Header.GPU)
	}
}

func TestCallsWithoutAHandler(t *testing.T) {
	for name, want := range map[string]string{
		"cuStreamCreateWithPriority": "", "cuEventCreate": "", "cuGraphAddKernelNode_v2": "", "cuTensorMapEncodeTiled": "",
		"cuMemSetAccess": "", "cuDevicePrimaryCtxRetain": "", "cuMemPrefetchAsync_v2": "",
		"cuMemcpyHtoA_v2": "textures", "cuArray3DCreate_v2": "textures", "cuIpcOpenEventHandle": "IPC",
		"cuMemImportFromShareableHandle": "IPC", "cuGraphicsMapResources": "graphics", "cuStreamWaitValue32_v2": "through memory",
		"cuCtxWaitEvent": "does not know", "cuSomethingNew": "does not know",
		"cuGraphUpload": "", "cuGraphAddNode_v2": "", "cuGraphRetainUserObject": "", "cuDeviceSetGraphMemAttribute": "",
		"cuGraphLaunch_v2": "does not know", "cuGraphCreateWithArguments": "does not know", "cuGraphNodeAddRelocation": "does not know",
	} {
		s := newScript()
		s.say("other-call", `"name":%q`, name)
		if ops := s.trace(t, trace.Header{}).Ops; (len(ops) == 0) != (want == "") || len(ops) > 0 && !strings.Contains(ops[0].Detail, want) {
			t.Errorf("%s gives %+v, want %q", name, ops, want)
		}
	}
}

func TestALibrarysProbeIsNoFailure(t *testing.T) {
	s := newScript()
	s.say("failure", `"call":1,"name":"cuMemCreate","detail":"CUDA_ERROR_NOT_PERMITTED"`)
	s.say("failure", `"call":2,"name":"cuMemCreate","detail":"CUDA_ERROR_OUT_OF_MEMORY"`)
	wantOps(t, s.trace(t, trace.Header{}), "failure cuMemCreate")
}

func TestTimesGoToTheirOperations(t *testing.T) {
	s := newScript()
	s.say("alloc", `"memory":"device","dst":%d,"size":8`, low)
	s.say("memset", `"correlation":7,"dst":%d,"size":8,"fill":"00"`, low)
	s.say("launch", `"correlation":7,"id":1,"grid":[1,1,1],"block":[1,1,1],"args":"%024d"`, 0)
	s.say("time", `"correlation":7,"start":1500,"end":1600`)
	s.say("time", `"correlation":7,"start":1000,"end":1200,"name":"work"`)
	got := s.trace(t, trace.Header{})
	if got.Op(2).Time != (trace.Interval{Start: 500, End: 600}) || got.Op(3).Time != (trace.Interval{End: 200}) {
		t.Errorf("the times are %v and %v", got.Op(2).Time, got.Op(3).Time)
	}
}

// CUPTI gives work that a fault cut short a zero, or all ones, for either end.
func TestWorkWithoutATimeIsStillRecorded(t *testing.T) {
	const unknown = math.MaxUint64
	for _, ends := range [][2]uint64{{0, 0}, {1000, 0}, {0, 1000}, {unknown, unknown}, {unknown, 0}, {unknown, 1000}, {1000, unknown}} {
		s := newScript()
		s.say("launch", `"correlation":7,"id":1,"grid":[1,1,1],"block":[1,1,1],"args":"%024d"`, 0)
		s.say("time", `"correlation":7,"start":%d,"end":%d,"name":"work"`, ends[0], ends[1])
		if got := s.trace(t, trace.Header{}).Op(1); got.Launch == nil || got.Time != (trace.Interval{}) {
			t.Errorf("the ends %d give %+v", ends, got)
		}
	}
}

// randomGraph launches one, and returns for each node all that it depends on.
func (s *script) randomGraph(random *rand.Rand, size int, stream uint64) []map[int]bool {
	s.say("graph", `"id":1,"stream":%d`, stream)
	ancestors := make([]map[int]bool, size)
	for i := range size {
		after := slices.DeleteFunc(random.Perm(i), func(int) bool { return random.IntN(4) > 0 })
		ancestors[i] = map[int]bool{}
		for _, earlier := range after {
			ancestors[i][earlier] = true
			for further := range ancestors[earlier] {
				ancestors[i][further] = true
			}
		}
		list, _ := json.Marshal(after)
		s.say("node", `"after":%s`, list)
		s.launch(i, 0, stream)
	}
	s.say("graph-end", "")
	return ancestors
}

func TestGraphsKeepTheirOrderAndAddNone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		size, s := 1+random.IntN(9), newScript()
		s.launch(0, 0, 16)
		first := s.randomGraph(random, size, 16)
		second := s.randomGraph(random, size, 16+16*random.Uint64N(2))
		got := s.trace(t, trace.Header{})
		order, launches, ancestors := schedule.NewOrder(got), launchesOf(got), slices.Concat(first, second)
		for b := range 2 * size {
			for a := -1; a < b; a++ {
				want := a < 0 || a/size != b/size || ancestors[b][a%size]
				if order.Before(launches[a+1], launches[b+1]) != want {
					t.Fatalf("launch %d before launch %d: want %v in\n%s", a+2, b+2, want, s.facts.String())
				}
			}
		}
	}
}

const maxNodes = 7

// mixedGraph launches a graph with edges of every kind. It returns for each node
// those that it follows to their end, and the pairs that may overlap.
func (s *script) mixedGraph(random *rand.Rand, size int) (follows [][maxNodes]bool, early map[schedule.Pair]bool) {
	s.say("graph", `"id":1,"stream":16`)
	follows, early = make([][maxNodes]bool, size), map[schedule.Pair]bool{}
	for i := range size {
		after, kinds := slices.DeleteFunc(random.Perm(i), func(int) bool { return random.IntN(2) > 0 }), []edgeKind{}
		var known [maxNodes]int // the edges that bring word of each node
		for _, from := range after {
			kind := edgeKind(random.IntN(3))
			if kinds = append(kinds, kind); kind != completionEdge {
				known[from]++
			}
			for further := range from {
				if follows[from][further] {
					known[further]++
				}
			}
		}
		for from := range i {
			follows[i][from] = known[from] > 0
		}
		for k, from := range after {
			early[schedule.Pair{First: from, Second: i}] = kinds[k] == programmaticEdge && known[from] == 1
		}
		list, _ := json.Marshal(after)
		edges, _ := json.Marshal(kinds)
		s.say("node", `"after":%s,"edges":%s`, list, edges)
		s.launch(i, 0, 16)
	}
	s.say("graph-end", "")
	return follows, early
}

func TestGraphsKeepTheKindsOfTheirEdges(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		size, s := 1+random.IntN(maxNodes), newScript()
		follows, early := s.mixedGraph(random, size)
		s.launch(size, 0, 16)
		got := s.trace(t, trace.Header{})
		order, launches := schedule.NewOrder(got), launchesOf(got)
		for b := range size + 1 {
			for a := range b {
				pair := schedule.Pair{First: launches[a], Second: launches[b]}
				if order.Before(pair.First, pair.Second) != (b == size || follows[b][a]) ||
					slices.Contains(order.EarlyStarts(), pair) != early[schedule.Pair{First: a, Second: b}] {
					t.Fatalf("the nodes %d and %d are ordered wrongly in\n%s", a, b, s.facts.String())
				}
			}
		}
	}
}

func launchesOf(t *trace.Trace) (launches []int) {
	for i := range t.Ops {
		if t.Ops[i].Launch != nil {
			launches = append(launches, i)
		}
	}
	return launches
}

func BenchmarkInterpretLaunches(b *testing.B) {
	for _, launches := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(launches), func(b *testing.B) {
			s := newScript()
			s.say("alloc", `"memory":"device","dst":%d,"size":8`, low)
			for i := range launches {
				s.launch(i, low, 0)
			}
			for b.Loop() {
				s.trace(b, trace.Header{})
			}
		})
	}
}
