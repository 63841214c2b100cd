package minimize

import (
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"trace-triage/internal/gpu/fakegpu"
	"trace-triage/internal/report"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// untyped is a kernel whose signature tells nothing, as PyTorch's do not. It maps two arrays to a third.
func untyped(name string, f func(a, b float64) float64) string {
	return kernel("at_"+name, "PvS_S_", func(t *fakegpu.Thread, i int) {
		load := func(array int) float64 { return float64(math.Float32frombits(uint32(t.Load(1, t.Arg(array), i)))) }
		t.Store(1, t.Arg(0), i, bits(f(load(1), load(2))))
	})
}

var (
	sum        = untyped("sum", func(a, b float64) float64 { return a + b })
	difference = untyped("difference", func(a, b float64) float64 { return a - b })
	product    = untyped("product", func(a, b float64) float64 { return a * b })
	quotient   = untyped("quotient", func(a, b float64) float64 { return a / b })
	weight     = untyped("weight", func(a, _ float64) float64 { return math.Exp(a - 200) })
	// fill writes zeros or a mask, as one kernel does for every value.
	fill = kernel("at_fill", "Pvl", func(t *fakegpu.Thread, i int) { t.Store(1, t.Arg(0), i, int32(t.Arg(1))) })
	// lookUp checks each index against the rows of a table.
	lookUp = "_ZN2at6gatherEPvS0_S0_l"
)

// As in CUB, one launch sets up a tile state, and the next moves the non-zero elements to the front, block by block.
var (
	initTiles = kernel("DeviceCompactInitKernel", "P13ScanTileState", func(t *fakegpu.Thread, _ int) { t.Store(1, t.Arg(0), 0, -1) })
	sweep     = kernel("DeviceSelectSweepKernel", "PvS_P13ScanTileState", func(t *fakegpu.Thread, i int) {
		if done := t.Load(1, t.Arg(2), 0); t.GridDim[0] > 1 && int(done) != i-1 {
			t.Fail("CUDA_ERROR_NO_DEVICE") // stands for a hang, and ends the search with an error
		}
		t.Store(1, t.Arg(2), 0, int32(i))
		if id, count := t.Load(1, t.Arg(1), i), t.Load(1, t.Arg(2), 1); id != 0 {
			t.Store(1, t.Arg(0), int(count), id)
			t.Store(1, t.Arg(2), 1, count+1)
		}
	})
)

func init() {
	declared = append(declared, fakegpu.Kernel{Name: lookUp, File: "/pytorch/aten/src/ATen/Gather.cu", Run: func(t *fakegpu.Thread) {
		t.Assert(16, int(t.Load(16, t.Arg(2), t.Global())) < t.Arg(3), "index < rows")
	}})
}

// A script is a program of operators on tensors of n elements, in the slots of one pool.
type script struct {
	program
	pool trace.Pointer
}

func newScript(p program) script { return script{p, p.Alloc(16 * n)} }

func (s script) tensor(slot int64, elementType string) *trace.Tensor {
	return new(fakegpu.Tensor(s.pool, slot*n, elementType, blocks, threads))
}

func (s script) to(line int, tensor *trace.Tensor, usual, special int32) trace.Tensor {
	elements := slices.Repeat([]int32{usual}, n)
	elements[planted] = special
	s.Operator(s.Upload(tensor.At, elements), "to", line, tensor)
	return *tensor
}

func (s script) apply(line int, operator, kernel string, slot int64, a, b trace.Tensor) trace.Tensor {
	out := s.tensor(slot, "float32")
	s.Operator(s.Launch(kernel, blocks, threads, out.At, a.At, b.At), operator, line, out, a, b)
	return *out
}

func (s script) full(line int, slot int64, value float64) trace.Tensor {
	out := s.tensor(slot, "float32")
	s.Operator(s.Launch(fill, blocks, threads, out.At, int(bits(value))), "full", line, out)
	return *out
}

func (s script) item(line int, tensor trace.Tensor) {
	s.Operator(s.Add(trace.Op{Kind: trace.ReadBack, Src: tensor.At, Size: 4 * n, Blocking: true}), "to", line, nil, tensor)
}

// lookUps is a training loop in which one step has a bad token, perhaps only after adding to it.
func lookUps(p program, steps int, shift int) {
	s := newScript(p)
	table := fakegpu.Tensor(s.pool, 0, "float32", 64, 2)
	weights := s.to(1, s.tensor(1, "float32"), bits(1), bits(2))
	for step := range steps {
		ids := s.to(10, s.tensor(2, "int32"), 7, map[bool]int32{true: int32(64 - shift), false: 8}[step == steps-1])
		if shift > 0 {
			shifted := s.tensor(3, "int32")
			s.Operator(s.Launch(add, blocks, threads, shifted.At, ids.At, shift), "add", 11, shifted, ids)
			ids = *shifted
		}
		rows := s.tensor(4, "float32")
		s.Operator(s.Launch(lookUp, blocks, threads, rows.At, table.At, ids.At, 64), "embedding", 13, rows, table, ids)
		gradient := s.apply(14, "mul", product, 2, *rows, weights) // in the memory that the ids had
		s.apply(15, "add_", sum, 1, weights, gradient)
	}
}

func wantAnswer(t *testing.T, r *run, headline string, parts ...string) *TraceResult {
	t.Helper()
	result := r.minimize()
	if result.Cause == nil {
		t.Fatalf("no failure: %s", says(result))
	}
	var page strings.Builder
	if err := report.WriteAnswer(&page, result, result.Diagnosis, report.Options{Format: report.Text}); err != nil {
		t.Fatal(err)
	}
	t.Log("\n", page.String())
	text := strings.Join(strings.Fields(page.String()), " ")
	if got := report.Headline(result.Cause); got != fakegpu.Script+headline || strings.Contains(text, "-lineinfo") {
		t.Errorf("got %s, want %s and no advice for nvcc", got, headline)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("the answer lacks %q", part)
		}
	}
	return result
}

func TestABadIndexByItsLineAndTensor(t *testing.T) {
	const headline = ":13: embedding: assertion failed on 64 at [9, 5] of int32[16, 8], and the table has 64 rows"
	wantAnswer(t, newRun(t, func(p program) { lookUps(p, 5, 0) }), headline,
		"input is 64 at [9, 5] of int32[16, 8] (uploaded at train.py:10).", "Gather.cu:16")
	var trials []int
	for _, steps := range []int{3, 300} {
		trials = append(trials, wantAnswer(t, newRun(t, func(p program) { lookUps(p, steps, 3) }), headline,
			"input is 61 at [9, 5]", "add (train.py:11) wrote 64 at [9, 5] of int32[16, 8], and embedding faults on it.").Trials)
	}
	if trials[0] != trials[1] {
		t.Errorf("a longer loop took %v trials", trials)
	}
}

func TestABadIndexThatAFilterMoves(t *testing.T) {
	r := newRun(t, func(p program) {
		s := newScript(p)
		table, kept, rows, tiles := s.tensor(0, "float32"), s.tensor(3, "int32"), s.tensor(4, "float32"), s.tensor(5, "int32").At
		ids := s.to(10, s.tensor(2, "int32"), 7, 64)
		s.Operator(s.Launch(initTiles, 1, 1, tiles), "index", 11, nil)
		s.Operator(s.Launch(sweep, blocks, threads, kept.At, ids.At, tiles), "index", 11, kept, ids)
		s.Operator(s.Launch(lookUp, blocks, threads, rows.At, table.At, kept.At, 64), "scatter", 12, rows, *table, *kept)
	})
	for _, turn := range []string{"first", "resumed", "of the result"} {
		if turn == "of the result" {
			r.options.Trace, r.out = r.out, t.TempDir()
		}
		result := wantAnswer(t, r, ":12: scatter: assertion failed on 64, from [9, 5] of the uploaded int32[16, 8]",
			"at other indices than in the program", "each waits for the one before it")
		if last := result.Launches[len(result.Launches)-1]; len(result.Launches) != 3 || last.BlockCount != 1 || len(result.Inputs) != 1 {
			t.Errorf("%s: got %+v with %v", turn, result.Launches, result.Inputs)
		}
	}
}

// training divides by a distance in its backward pass, under a deliberate mask. The loss shows that a step later.
func training(p program, badStep int, noticed func(script, trace.Tensor)) {
	s := newScript(p)
	weights := s.to(1, s.tensor(0, "float32"), bits(1), bits(1))
	s.full(2, 1, 0)
	for step := range 12 {
		s.to(3, s.tensor(5, "int32"), -1, -1) // bits that would be a NaN, where the gradient will be
		masked := s.apply(5, "add", sum, 2, s.full(4, 1, math.Inf(-1)), weights)
		s.item(6, masked)
		noticed(s, s.apply(8, "add", sum, 1, s.apply(7, "exp", weight, 3, masked, masked), weights))
		a := s.to(9, s.tensor(2, "float32"), bits(3), bits(map[bool]float64{true: 1, false: 2}[step == badStep]))
		distance := s.apply(10, "sub", difference, 3, a, s.full(11, 4, 1))
		gradient := s.apply(12, "div", quotient, 5, s.full(13, 6, 0.5), distance)
		s.Backward(12, "sqrt", 10)
		s.apply(15, "add_", sum, 0, weights, s.apply(14, "mul", product, 6, gradient, distance))
	}
	s.Exit(1, "the loss is nan")
}

func TestWhereANaNIsBorn(t *testing.T) {
	readBack := func(s script, loss trace.Tensor) { s.item(16, loss) }
	tested := func(s script, loss trace.Tensor) {
		flags := s.tensor(7, "int32")
		s.Operator(s.Launch(relax, blocks, threads, flags.At, loss.At, 0), "isnan", 16, flags, loss)
	}
	throughPinned := func(s script, loss trace.Tensor) {
		pinned := s.Declare(trace.Buffer{Memory: trace.Pinned, Size: 4 * n})
		s.Operator(s.Add(trace.Op{Kind: trace.Copy, Src: loss.At, Dst: pinned, Size: 4 * n}), "item", 16, nil, loss)
		s.Add(trace.Op{Kind: trace.ReadBack, Src: pinned, Size: 4 * n, Blocking: true})
	}
	for name, noticed := range map[string]func(script, trace.Tensor){
		"read back": readBack, "tested on the device": tested, "read through pinned memory": throughPinned,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRun(t, func(p program) { training(p, 7, noticed) })
			before, _ := trace.Open(r.options.Trace)
			result := wantAnswer(t, r, ":10: the gradient of sqrt: Inf first made at [9, 5] of float32[16, 8]",
				"At that index its inputs held 0.5 and 0.", "the 8th time")
			if result.After.Launches != 1 || result.Before.Launches < 100 || result.Rate.Failures == 0 || len(result.Account) > 0 {
				t.Errorf("got %+v from %+v at a rate of %v, after %q", result.After, result.Before, result.Rate, result.Account)
			}
			r.saved(result)
			if entries, _ := os.ReadDir(string(before.Blobs)); len(entries) != len(before.BlobNames()) {
				t.Errorf("the user's recording now has %d blobs", len(entries))
			}
		})
	}
	t.Run("masks and stale bits are not blamed", func(t *testing.T) {
		if result := newRun(t, func(p program) { training(p, -1, readBack) }).minimize(); result.Verdict != cause.Inconclusive {
			t.Errorf("got %s", report.Headline(result.Cause))
		}
	})
	t.Run("a launch that only passes one on is not blamed", func(t *testing.T) {
		result := newRun(t, func(p program) {
			s := newScript(p)
			zeros, hidden := s.full(1, 0, 0), s.tensor(1, "float32")
			s.Launch(quotient, blocks, threads, hidden.At, zeros.At, zeros.At) // as compiled code, without tensors
			s.item(3, s.apply(2, "add", sum, 2, *hidden, zeros))
			s.Exit(1, "the loss is nan")
		}).minimize()
		if result.Cause != nil || !strings.Contains(says(result), "whose tensors are not known") {
			t.Errorf("got %+v: %s", result.Cause, says(result))
		}
	})
}

func TestAnOverrunNamesItsTensor(t *testing.T) {
	result := newRun(t, func(p program) {
		in, out := new(fakegpu.Tensor(p.Alloc(n), 0, "int32", blocks, threads)), new(fakegpu.Tensor(p.Alloc(n), 0, "int32", n))
		p.Operator(p.Upload(in.At, make([]int32, n)), "to", 9, in)
		p.Operator(p.Launch(shifted, blocks, threads, out.At, in.At, 1), "roll", 10, out, *in)
	}).minimize()
	if f := result.Cause; f == nil || f.Caller.Line != 10 || !strings.Contains(f.Explanation, "is the int32[16, 8] made at train.py:9.") {
		t.Errorf("got %+v", f)
	}
}
