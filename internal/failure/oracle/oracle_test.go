package oracle

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"trace-triage/internal/gpu/fakegpu"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

func bits(value float64) int32 { return int32(math.Float32bits(float32(value))) }

// input uploads ones, and another last element.
func (p program) input(last float64) trace.Pointer {
	array := p.Alloc(n)
	p.Upload(array, append(slices.Repeat([]int32{bits(1)}, n-1), bits(last)))
	return array
}

// An example is a program with the fault that an oracle is for, or else its fixed twin.
type example struct {
	kind   cause.Kind
	kernel string
	write  func(p program, faulty bool)
}

func either[T any](faulty bool, bad, good T) T { return map[bool]T{true: bad, false: good}[faulty] }

var examples = map[*Definition]example{
	Memcheck: {cause.InvalidAddress, "assign", func(p program, faulty bool) {
		p.Launch("assign", 1, n, p.Alloc(either(faulty, n-1, n)), p.input(1))
	}},
	Initcheck: {cause.Uninitialized, "assign", func(p program, faulty bool) { p.result("assign", either(faulty, p.Alloc(n), p.input(1))) }},
	Racecheck: {cause.Race, "race", func(p program, faulty bool) { p.Launch(either(faulty, "race", "diverge"), 1, 1) }},
	Synccheck: {cause.Barrier, "diverge", func(p program, faulty bool) { p.Launch(either(faulty, "diverge", "race"), 1, 1) }},
	Native:    {cause.Assert, "check", func(p program, faulty bool) { p.Launch("check", 1, n, p.input(either(faulty, 0.0, 1))) }},
	NaN: {cause.NaN, "logarithm", func(p program, faulty bool) {
		logarithms := p.Alloc(n)
		p.Launch("logarithm", 1, n, logarithms, p.input(either(faulty, -1.0, 2)))
		p.result("assign", logarithms)
	}},
	Values: {cause.WrongValue, "rectify", func(p program, faulty bool) { p.result("rectify", p.input(either(faulty, -1.0, 2))) }},
	Schedule: {cause.Schedule, "assign", func(p program, faulty bool) {
		slot := p.input(1)
		p.Add(trace.Op{Kind: trace.SyncDevice})
		p.Stream = p.NewStream()
		if p.Launch("nvjet_product", 1, n, slot); faulty {
			p.Stream = p.NewStream()
		}
		p.result("assign", slot)
	}},
}

func traceOf(t *testing.T, write func(program, bool), faulty bool) *trace.Trace {
	p := program{fakegpu.NewProgram(t)}
	write(p, faulty)
	return p.Trace()
}

func detect(t *testing.T, recorded *trace.Trace, with *Definition, options Options) *Detection {
	t.Helper()
	d, err := Detect(t.Context(), recorded, with, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(d.Close)
	return d
}

// TestEveryOracle holds each to what the minimizer needs of it. A new oracle needs a row in examples.
func TestEveryOracle(t *testing.T) {
	for _, name := range Names() {
		t.Run(name, func(t *testing.T) {
			fakegpu.Install(t)
			definition, _ := Named(name)
			want, listed := examples[definition]
			if !listed {
				t.Fatal("it has no example")
			}
			options := Options{Element: "f32"}
			if definition.Stage == OnRequest {
				options.Code = map[trace.ModuleID]string{1: filepath.Join(t.TempDir(), "rebuilt")}
				if err := os.WriteFile(options.Code[1], append(fakegpu.Cubin([]string{want.kernel}, nil), "bug"...), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if fixed := detect(t, traceOf(t, want.write, false), definition, options); fixed.Found() || fixed.Seen.Unresolved != "" {
				t.Errorf("the fixed program shows %+v", fixed.Seen)
			}
			d := detect(t, traceOf(t, want.write, true), definition, options)
			if !d.Found() || d.Fault().Kind != want.kind || d.Fault().Kernel != want.kernel || d.Fault().Op == 0 {
				t.Fatalf("got %+v", d.Seen)
			}
			last := slices.IndexFunc(d.Trace.Ops, func(op trace.Op) bool { return op.ID == max(d.Fault().Op, d.Fault().Rival) })
			part := d.Trace.WithOps(d.Trace.Ops[:last+1])
			seen, err := d.Observe(t.Context(), part)
			if err != nil || len(seen.Faults) == 0 || seen.Faults[0].Identity() != d.Fault().Identity() ||
				!d.Within(d.Fault(), seen.Faults[0]) {
				t.Errorf("the part up to the fault shows %+v: %v", seen, err)
			}
			result := d.Present(part)
			result.Header.Oracle = name
			if again := detect(t, result, definition, Options{Code: options.Code}); !again.Found() ||
				again.Fault().Identity() != d.Fault().Identity() {
				t.Errorf("a result, with no options, shows %+v", again.Seen)
			}
		})
	}
}

func TestOrderOfOracles(t *testing.T) {
	diedOf := func(driverError string, launches int) []*trace.Trace {
		p := fakegpu.NewProgram(t)
		for range launches {
			p.Launch("race", 1, 1)
		}
		p.Add(trace.Op{Kind: trace.Failure, Call: "cuCtxSynchronize", Detail: driverError})
		return []*trace.Trace{p.Trace()}
	}
	const later = " initcheck racecheck synccheck nan schedule" // A new oracle takes its place here.
	for name, c := range map[string]struct {
		traces       []*trace.Trace
		hasSanitizer bool
		want         string
	}{
		"no crash":           {diedOf("CUDA_ERROR_OUT_OF_MEMORY", 1), true, "memcheck" + later},
		"an early assert":    {diedOf("CUDA_ERROR_ASSERT", 1), true, "memcheck native" + later},
		"a late assert":      {diedOf("CUDA_ERROR_ASSERT", 2001), true, "native memcheck" + later},
		"a late wild access": {diedOf("CUDA_ERROR_ILLEGAL_ADDRESS", 2001), true, "memcheck native" + later},
		"no sanitizer":       {nil, false, "native nan schedule"},
	} {
		var names []string
		for stage := range StreamStage + 1 {
			for _, d := range InStage(stage, c.traces, c.hasSanitizer) {
				names = append(names, d.Name)
			}
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestAHangIsNoResultAndIsNotRepeated(t *testing.T) {
	fakegpu.Install(t)
	trials := 0
	options := Options{Timeout: 200 * time.Millisecond, Chosen: true, OnTrial: func() { trials++ }}
	d := detect(t, traceOf(t, func(p program, _ bool) { p.Launch("hang", 1, 1) }, true), Memcheck, options)
	if d.Found() || d.Seen.Unresolved == "" || trials != 1 {
		t.Errorf("got %+v after %d trials", d.Seen, trials)
	}
}

func TestTypeOfAReadBack(t *testing.T) {
	for name, c := range map[string]struct {
		element, detail string
		found           bool
	}{"not given": {}, "given": {element: "f32", found: true}, "given as the first release did": {detail: "f32", found: true}} {
		fakegpu.Install(t)
		recorded := traceOf(t, func(p program, _ bool) { p.result("logarithm", p.input(-1)) }, true)
		readBack := &recorded.Ops[len(recorded.Ops)-1]
		readBack.Element, readBack.Detail, recorded.Header.Oracle = c.element, c.detail, NaN.Name
		if d := detect(t, recorded, NaN, Options{}); d.Found() != c.found || (d.Seen.Moot == "") != c.found || d.Seen.RuledOut {
			t.Errorf("%s: got %+v", name, d.Seen)
		}
	}
}
