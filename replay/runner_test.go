package replay_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"trace-triage/internal/gpu/fakegpu"
	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

type thread = fakegpu.Thread

func TestMain(m *testing.M) {
	kernel := func(name string, run func(*thread)) fakegpu.Kernel {
		return fakegpu.Kernel{Name: name, File: "test.cu", Run: run}
	}
	increment := func(t *thread, array, i int) { t.Store(3, array, i, t.Load(2, array, i)+1) }
	fakegpu.Main(
		kernel("bump", func(t *thread) { increment(t, t.Arg(0), t.Global()+t.Arg(1)) }),
		fakegpu.Kernel{Name: "slow", Duration: time.Millisecond, Run: func(t *thread) { t.Store(1, t.Arg(0), 0, 7) }},
		kernel("follow", func(t *thread) {
			increment(t, int(uint32(t.Load(1, t.Arg(0), 0)))|int(t.Load(1, t.Arg(0), 1))<<32, 0)
		}),
		kernel("count", func(t *thread) {
			increment(t, t.Variable("calls"), 0)
			t.Store(4, t.Arg(0), 0, t.Load(4, t.Variable("calls"), 0))
		}),
		kernel("up_to", func(t *thread) {
			if t.Arg(0)+4*t.Global() < t.Arg(1) {
				increment(t, t.Arg(0), t.Global())
			}
		}),
		kernel("index", func(t *thread) {
			t.Assert(7, int(t.Load(7, t.Arg(1), 1)) == t.Arg(2), "the id is as it was uploaded")
			increment(t, t.Arg(0), int(t.Load(7, t.Arg(1), 0)))
		}),
		kernel("decode", func(t *thread) { t.Load(8, ^t.Arg(0), 0) }),
		kernel("backwards", func(t *thread) { increment(t, t.Arg(1), -1-t.Global()) }),
		kernel("assign", func(t *thread) { t.Store(2, t.Arg(0), t.Global(), t.Load(1, t.Arg(1), t.Global())) }),
		kernel("check", func(t *thread) { t.Assert(9, t.Arg(0) == 0, "n == 0") }),
		kernel("check_and_share", func(t *thread) {
			if t.Assert(9, t.Global() > 0, "it has data"); t.Global() > 0 && t.AssertsAreCaught() {
				t.Fail("CUDA_ERROR_ILLEGAL_ADDRESS")
			}
		}),
		kernel("chatter", func(*thread) { fmt.Print("no newline") }),
		kernel("hang", func(*thread) { time.Sleep(time.Hour) }),
		kernel("crash", func(*thread) { os.Exit(9) }),
		kernel("unplug", func(t *thread) { t.Fail("CUDA_ERROR_NO_DEVICE") }),
	)
	m.Run()
}

func newRunner(t *testing.T, tool replay.Tool) *replay.Runner {
	t.Helper()
	fakegpu.Install(t)
	runner, err := replay.NewRunner(replay.Options{Tool: tool, MaxReports: 100})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(runner.Close)
	return runner
}

func run(t *testing.T, runner *replay.Runner, program *trace.Trace, trial replay.Trial) *replay.Result {
	t.Helper()
	result, err := runner.Run(t.Context(), program, trial)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantFaithful(t *testing.T, runner *replay.Runner, p *fakegpu.Program, readBacks int) {
	t.Helper()
	program := p.Trace()
	result := run(t, runner, program, replay.Trial{})
	want := replay.Fidelity{Checked: readBacks, Matched: readBacks}
	if got := result.Fidelity(program); got != want || result.Ending != replay.Completed || len(result.Faults) > 0 {
		t.Errorf("got %+v, ending %s, log:\n%s", got, result.Ending, result.Log)
	}
}

func oneLaunch(t *testing.T, kernel string, args ...any) *trace.Trace {
	p := fakegpu.NewProgram(t)
	p.Launch(kernel, 1, 1, args...)
	return p.Trace()
}

func TestEachTrialStartsFreshInOneWorker(t *testing.T) {
	runner, p := newRunner(t, replay.Memcheck), fakegpu.NewProgram(t)
	p.Declare(trace.Buffer{Memory: trace.Global, Module: 1, Symbol: "calls", Size: fakegpu.VariableSize})
	x := p.Alloc(2)
	p.Launch("count", 1, 1, x)
	p.Launch("bump", 1, 2, x, 0)
	p.Launch("chatter", 1, 1)
	p.ReadBack(x, 2, 1)
	for range 3 {
		wantFaithful(t, runner, p, 1)
	}
	if runner.Starts() != 1 {
		t.Errorf("%d workers were started", runner.Starts())
	}
}

func TestACaughtAssertKeepsTheWorker(t *testing.T) {
	runner, catching := newRunner(t, replay.Native), replay.Trial{Serial: true, CatchAsserts: true}
	failing, passing := oneLaunch(t, "check", 1), oneLaunch(t, "check", 0)
	var caught *replay.Result
	for range 3 {
		if caught = run(t, runner, failing, catching); len(run(t, runner, passing, catching).Faults) > 0 || runner.Starts() != 1 {
			t.Fatalf("an assert outlived its trial, or %d workers were started", runner.Starts())
		}
	}
	plain := run(t, runner, failing, replay.Trial{Serial: true})
	if !reflect.DeepEqual(caught.Faults, plain.Faults) || len(plain.Faults) != 1 {
		t.Errorf("caught %+v, but the driver gives %+v", caught.Faults, plain.Faults)
	}
}

func TestCatchingAnAssertMakesNoOtherFault(t *testing.T) {
	runner, p := newRunner(t, replay.Native), fakegpu.NewProgram(t)
	p.Launch("check_and_share", 1, 2)
	for range 2 {
		if faults := run(t, runner, p.Trace(), replay.Trial{Serial: true, CatchAsserts: true}).Faults; faults[0].Kind != cause.Assert {
			t.Errorf("got %+v", faults[0].Finding)
		}
	}
	if runner.Starts() != 3 {
		t.Errorf("%d workers were started, though catching is given up after the first", runner.Starts())
	}
}

func TestPointersInsideUploadsAreRelocated(t *testing.T) {
	p := fakegpu.NewProgram(t)
	target, holder := p.Alloc(2), p.Alloc(2)
	second := trace.Pointer{Buffer: target.Buffer, Offset: 4}
	p.Add(trace.Op{Kind: trace.Upload, Dst: holder, Size: 8, Data: &trace.Data{Pointers: []trace.Relocation{{To: second}}}})
	p.Launch("follow", 1, 1, holder)
	p.ReadBack(target, 0, 1)
	p.ReadBack(holder, 0, 0) // a hash leaves pointers out
	wantFaithful(t, newRunner(t, replay.Memcheck), p, 2)
}

func TestPitchedAndVirtualMemory(t *testing.T) {
	p := fakegpu.NewProgram(t)
	image, reserved := p.Alloc(6), p.Declare(trace.Buffer{Memory: trace.Virtual, Size: 1 << 40})
	reserved.Offset = 1 << 30
	p.Add(trace.Op{Kind: trace.Map, Dst: reserved, Size: 4096})
	p.Add(trace.Op{Kind: trace.Memset, Dst: reserved, Size: 16, Fill: fakegpu.Bytes(5)})
	rows := &trace.Shape{Width: 8, Height: 2, Depth: 1, Dst: trace.Stride{Row: 12}, Src: trace.Stride{Row: 8}}
	p.Add(trace.Op{Kind: trace.Copy, Dst: image, Src: reserved, Size: 16, Shape: rows})
	p.ReadBack(image, 5, 5, 0, 5, 5, 0)
	wantFaithful(t, newRunner(t, replay.Native), p, 1)
}

func TestBuffersThatDoNotFitTogetherAreMadeInTurn(t *testing.T) {
	p := fakegpu.NewProgram(t)
	for range 3 {
		big := p.Declare(trace.Buffer{Memory: trace.Pooled, Size: fakegpu.Capacity * 3 / 5})
		p.Add(trace.Op{Kind: trace.Free, Dst: big})
	}
	wantFaithful(t, newRunner(t, replay.Initcheck), p, 0)
}

func TestReplayKeepsOrderAndAddsNone(t *testing.T) {
	runner := newRunner(t, replay.Native)
	for waits, want := range map[bool]int32{true: 8, false: 1} {
		p := fakegpu.NewProgram(t)
		x, producer, consumer := p.Alloc(1), p.NewStream(), p.NewStream()
		p.Stream = producer
		p.Launch("slow", 1, 1, x)
		p.Add(trace.Op{Kind: trace.RecordEvent, Event: 1})
		// None of these makes the host wait.
		scratch := p.Declare(trace.Buffer{Memory: trace.Pooled, Size: 4})
		p.Add(trace.Op{Kind: trace.ReadBack, Src: scratch, Size: 4})
		p.Add(trace.Op{Kind: trace.Free, Dst: scratch})
		if p.Stream = consumer; waits {
			p.Add(trace.Op{Kind: trace.WaitEvent, Event: 1})
		}
		p.Launch("bump", 1, 1, x, 0)
		p.ReadBack(x, want)
		wantFaithful(t, runner, p, 1)
	}
}

func TestFaultsArePlacedByTheLaunchsOwnPointers(t *testing.T) {
	runner := newRunner(t, replay.Memcheck)
	for _, c := range []struct {
		index int
		freed bool
		kind  cause.Kind
		side  replay.Side
	}{
		{4, false, cause.InvalidAddress, replay.After},
		{250, false, cause.InvalidAddress, replay.After}, // nearer to the next buffer
		{-1, false, cause.InvalidAddress, replay.Before},
		{1, true, cause.UseAfterFree, replay.Freed},
		{1 << 28, false, cause.InvalidAddress, replay.Nowhere},
	} {
		p := fakegpu.NewProgram(t)
		x := p.Alloc(4)
		if p.Alloc(4); c.freed {
			p.Free(x)
		}
		launch := p.Launch("bump", 1, 1, x, c.index)
		fault := run(t, runner, p.Trace(), replay.Trial{}).Faults[0]
		placed := fault.Buffer == x.Buffer && fault.Offset == 4*int64(c.index)
		if fault.Kind != c.kind || fault.Side != c.side || fault.Op != launch || fault.Line != 2 || placed == (c.side == replay.Nowhere) {
			t.Errorf("%+v: got %+v: %s", c, fault, fault.Explanation)
		}
	}
}

func TestOnlyASerialTrialTellsLaunchesOfOneKernelApart(t *testing.T) {
	for tool, index := range map[replay.Tool]int{replay.Memcheck: 1, replay.Native: 1 << 28} {
		runner, p := newRunner(t, tool), fakegpu.NewProgram(t)
		x := p.Alloc(1)
		p.Launch("bump", 1, 1, x, 0)
		bad := p.Launch("bump", 1, 1, x, index)
		for serial, want := range map[bool]trace.OpID{true: bad, false: 0} {
			faults := run(t, runner, p.Trace(), replay.Trial{Serial: serial}).Faults
			if len(faults) != 1 || faults[0].Op != want || faults[0].Kind != cause.InvalidAddress || serial && faults[0].Kernel != "bump" {
				t.Errorf("%s, serial %v: got %+v", tool, serial, faults)
			}
		}
	}
}

func TestInitcheckSeesUnwrittenMemory(t *testing.T) {
	runner, p := newRunner(t, replay.Initcheck), fakegpu.NewProgram(t)
	x := p.Alloc(3)
	p.Upload(x, []int32{1, 2})
	p.Launch("bump", 1, 3, x, 0)
	faults := run(t, runner, p.Trace(), replay.Trial{}).Faults
	if len(faults) != 1 || faults[0].Kind != cause.Uninitialized || faults[0].Places[0].Offset != 8 {
		t.Errorf("got %+v", faults)
	}
	if faults := run(t, runner, p.Trace(), replay.Trial{Zeroed: true}).Faults; len(faults) > 0 {
		t.Errorf("with zeroed buffers, got %+v", faults)
	}
}

func TestTheRunnerOutlivesEveryEnding(t *testing.T) {
	runner, flood := newRunner(t, replay.Memcheck), fakegpu.NewProgram(t)
	flood.Launch("bump", 100, 100, 0, 0)
	for want, program := range map[replay.Ending]*trace.Trace{
		replay.Faulted: oneLaunch(t, "check", 1), replay.TimedOut: oneLaunch(t, "hang"),
		replay.Died: oneLaunch(t, "crash"), replay.Flooded: flood.Trace(),
	} {
		var trial replay.Trial
		if want == replay.TimedOut {
			trial.TimeLimit = 50 * time.Millisecond
		}
		result := run(t, runner, program, trial)
		if hasFault := want == replay.Faulted || want == replay.Flooded; result.Ending != want || (len(result.Faults) == 1) != hasFault {
			t.Errorf("want %s, got %s with %+v", want, result.Ending, result.Faults)
		}
		if result := run(t, runner, oneLaunch(t, "check", 0), replay.Trial{}); result.Ending != replay.Completed || len(result.Faults) > 0 {
			t.Errorf("after %s, got %s with %+v", want, result.Ending, result.Faults)
		}
	}
}

func TestTroubleIsAnErrorAndNeverAResult(t *testing.T) {
	runner, huge, foreign := newRunner(t, replay.Native), fakegpu.NewProgram(t), oneLaunch(t, "check", 0)
	huge.Alloc(fakegpu.Capacity)
	code, err := foreign.Blobs.Put(fakegpu.Machine{SM: 70}.Cubin([]string{"check"}, nil))
	if err != nil {
		t.Fatal(err)
	}
	foreign.Header.GPU.Architecture, foreign.Modules[1] = "sm_70", trace.Module{ID: 1, Cubin: code}
	for want, program := range map[string]*trace.Trace{
		"the GPU was lost": oneLaunch(t, "unplug"), "out of memory": huge.Trace(),
		"recorded on sm_70 and holds no code that runs on this GPU, which is sm_90": foreign,
	} {
		_, err := runner.Run(t.Context(), program, replay.Trial{})
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, replay.ErrCannotRun) == (want == "the GPU was lost") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAChosenBlockKeepsItsCoordinates(t *testing.T) {
	p := fakegpu.NewProgram(t)
	x := p.Alloc(6)
	launch := p.Launch("bump", 3, 2, x, 0)
	narrowed, err := replay.OnlyBlock(p.Trace(), "bump", trace.Dim{1, 0, 0})
	if err != nil {
		t.Fatal(err)
	}
	trial := replay.Trial{Probes: []replay.Probe{{After: launch, At: x, WantBytes: true}}}
	if got := run(t, newRunner(t, replay.Native), narrowed, trial).Readings[0].Bytes; !bytes.Equal(got, fakegpu.Bytes(0, 0, 1, 1, 0, 0)) {
		t.Errorf("got %v", got)
	}
}

func TestALateStopNeverReachesTheNextTrial(t *testing.T) {
	runner, program := newRunner(t, replay.Memcheck), oneLaunch(t, "bump", 0, 0)
	for i := range 200 {
		if result := run(t, runner, program, replay.Trial{Serial: true, StopAtFault: true}); len(result.Faults) != 1 {
			t.Fatalf("trial %d ended %s without its fault", i, result.Ending)
		}
	}
}
