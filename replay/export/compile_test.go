package export

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"trace-triage/internal/host/toolkit"
	"trace-triage/replay/trace"
)

func nvcc(t *testing.T) string {
	t.Helper()
	path, err := toolkit.Tool("nvcc", "cuda-nvcc")
	if err != nil || runtime.GOOS != "linux" {
		t.Skipf("compiling a reproducer needs nvcc on Linux: %v", err)
	}
	return path
}

// compile runs the Makefile. More words for nvcc may follow.
func compile(t *testing.T, dir string, more ...string) {
	t.Helper()
	compiler := strings.Join(append([]string{nvcc(t), "-Werror=all-warnings"}, more...), " ")
	if output, err := exec.Command("make", "-C", dir, "NVCC="+compiler).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s\n%s", err, output, read(t, dir, "repro.cu"))
	}
}

// compileForHost links the reproducer with a driver that needs no GPU.
func compileForHost(t *testing.T, dir string) {
	t.Helper()
	driver, err := filepath.Abs("testdata/driver.cpp")
	must(t, err)
	compile(t, dir, "'"+driver+"'", "-Xlinker=--as-needed")
}

func TestExamplesCompileWithoutWarnings(t *testing.T) {
	for name, example := range examples {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			recorded, options := example(t)
			compile(t, exported(t, recorded, options))
		})
	}
}

// awkwardBytes favours the values that are hard to write as literals, and runs of them.
func awkwardBytes(random *rand.Rand, size int, density float64) []byte {
	words := []uint64{1, 1 << 15, 1 << 31, 1 << 63, math.MaxUint64, 0x7f800000, 0x7fa00001, 0x7f7fffff, 0x7ff0 << 48, 0x4059 << 48, 0x42c80000}
	var content []byte
	for len(content) < size {
		var word uint64
		if random.Float64() < density {
			word = append(words, random.Uint64(), random.Uint64(), random.Uint64())[random.IntN(len(words)+3)]
		}
		content = append(content, bytes.Repeat(binary.LittleEndian.AppendUint64(nil, word), 1+random.IntN(2))...)
	}
	return content[:size]
}

// hostAddress is where the test's driver has a place.
func hostAddress(at trace.Pointer) []byte {
	return binary.LittleEndian.AppendUint64(nil, uint64(int64(at.Buffer)<<32+at.Offset))
}

func relocated(content []byte, pointers []trace.Relocation) []byte {
	content = slices.Clone(content)
	for _, pointer := range pointers {
		copy(content[pointer.At:], hostAddress(pointer.To))
	}
	return content
}

func TestEveryBitReachesTheDriver(t *testing.T) {
	t.Parallel()
	// Pointers to nine types, the same types as values, and two structs.
	const hostile = "\"); exit(3); // ??/\n\xff */ \\"
	name := fmt.Sprintf("_Z%d%sPfPdPiPjPlPmPsPaP6__halffdijlmsaS7_4Tiny4Wide", len(hostile), hostile)
	sizes := []int{8, 8, 8, 8, 8, 8, 8, 8, 8, 4, 8, 4, 4, 8, 8, 2, 1, 2, 3, 400}
	b, random := newBuilder(t, "native"), rand.New(rand.NewPCG(1, 7))
	b.Header.Command = []string{hostile}
	kernel, want := b.kernel(name, sizes...), fmt.Appendf(nil, "%x\n", name)
	var buffers []trace.Pointer
	for range 10 {
		buffers = append(buffers, b.buffer(trace.Device, 1024))
	}
	place := func() trace.Pointer { return plus(buffers[random.IntN(len(buffers))], random.Int64N(64)-8) }
	for round := range 12 {
		var arguments []any
		for i, size := range sizes {
			if i < 9 && (round > 0 || i > 0) {
				arguments = append(arguments, plus(buffers[i], int64(round)))
			} else {
				arguments = append(arguments, awkwardBytes(random, size, 1/float64(1+size/100*round)))
			}
		}
		for _, buffer := range buffers {
			var pointers []trace.Relocation
			for i := range []int64{0, 2, maxStatements + 1}[round%3] {
				pointers = append(pointers, trace.Relocation{At: 16 * i, To: place()})
			}
			to, content := plus(buffer, int64(round/10*3+round*8)), awkwardBytes(random, 800-round/11, []float64{0.05, 1}[round/4%2])
			b.add(b.upload(to, content, pointers...))
			want = fmt.Appendf(want, "%x\n%x\n", hostAddress(to), relocated(content, pointers))
		}
		op := b.launch(kernel, trace.Dim{1, 1, 1}, arguments...)
		op.Launch.Pointers = append(op.Launch.Pointers, trace.Relocation{At: int64(len(op.Launch.Args) - 16), To: place()})
		b.add(op)
		for _, param := range b.Kernels[kernel].Params {
			want = fmt.Appendf(want, "%x\n", relocated(op.Launch.Args, op.Launch.Pointers)[param.Offset:][:param.Size])
		}
	}
	dir := exported(t, b.Trace, Options{Notes: []string{hostile, "trailing \\"}})
	for _, form := range []string{"device_buffer<double>", "device_buffer<uint16_t>", "from_bits<float>", "fill_n", "put_file",
		"put_pointers"} {
		if !bytes.Contains(read(t, dir, "repro.cu"), []byte(form)) {
			t.Errorf("the test does not cover %s", form)
		}
	}
	compileForHost(t, dir)
	repro := exec.Command(filepath.Join(dir, "repro"))
	repro.Env = append(repro.Environ(), "PARAM_SIZES="+strings.Trim(fmt.Sprint(sizes), "[]"))
	got, err := repro.CombinedOutput()
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("%v\n%.3000s", err, diff.Diff("want", want, "got", got))
	}
}

func TestRecordedAddressesAndLookalikesReachTheDriver(t *testing.T) {
	t.Parallel()
	const address = 0x5e00_001f_ff00 // just before the end of a page
	b := newBuilder(t, "native")
	kernel, want := b.kernel("_Z5remapPiii", 8, 4, 4), fmt.Appendf(nil, "%x\n", "_Z5remapPiii")
	for range 2 { // The second buffer lies where the first did.
		at := b.buffer(trace.Device, 1024)
		b.Buffers[at.Buffer] = trace.Buffer{ID: at.Buffer, Memory: trace.Device, Size: 1024, Address: address}
		launch := b.launch(kernel, trace.Dim{1, 1, 1}, at, make([]byte, 4), make([]byte, 4))
		launch.Launch.Pointers = append(launch.Launch.Pointers, trace.Relocation{At: 8, To: plus(at, 7)})
		b.add(b.upload(plus(at, 1016), make([]byte, 8), trace.Relocation{To: plus(at, 3)}), launch, trace.Op{Kind: trace.Free, Dst: at})
		word := func(offset uint64) []byte { return binary.LittleEndian.AppendUint64(nil, address+offset) }
		want = fmt.Appendf(want, "%x\n%x\n%x\n%x\n%x\n", word(1016), word(3), word(0), word(7)[:4], word(7)[4:])
	}
	dir := exported(t, b.Trace, Options{})
	compileForHost(t, dir)
	repro := exec.Command(filepath.Join(dir, "repro"))
	repro.Env = append(repro.Environ(), "PARAM_SIZES=8 4 4")
	if got, err := repro.CombinedOutput(); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%v\n%s", err, diff.Diff("want", want, "got", got))
	}
}

func TestCheckStartsAnotherProcessWhereTheAddressesAreTaken(t *testing.T) {
	for _, oracle := range []string{"native", "racecheck", "schedule"} {
		t.Run(oracle, func(t *testing.T) {
			t.Parallel()
			b := newBuilder(t, oracle)
			at := b.buffer(trace.Device, 4)
			placed := b.Buffers[at.Buffer]
			placed.Address = 0x7e0000000000
			b.Buffers[at.Buffer] = placed
			b.add(b.upload(at, []byte{1, 2, 3, 4}))
			b.add(trace.Op{Kind: trace.ReadBack, Src: at, Size: 4})
			dir := exported(t, b.Trace, Options{})
			compileForHost(t, dir)
			for times, passes := range map[int]bool{4: true, 5: false} {
				must(t, os.RemoveAll(filepath.Join(dir, "tries")))
				check := exec.Command("make", "-C", dir, "check", "SANITIZER=sh -c ./repro", fmt.Sprint("TAKEN_TIMES=", times))
				output, err := check.CombinedOutput()
				if (err == nil) != passes || bytes.Count(output, []byte("run it again")) != times {
					t.Errorf("with the addresses taken %d times, got %v:\n%s", times, err, output)
				}
			}
		})
	}
}

func TestCheckFindsNaN(t *testing.T) {
	for _, c := range []struct {
		options Options
		content []uint16
		want    string
	}{
		{Options{Element: Float16}, []uint16{0xfc00, 0x7bff, 0, 0xfe00}, "NaN in buf1, first at element 3"},
		{Options{Element: Float32}, []uint16{0, 0xff80, 0xffff, 0x7f7f}, "The fault did not show"},
		{Options{Element: BFloat16, Inf: true}, []uint16{0x7e00, 0xff80}, "Inf in buf1, first at element 1"},
	} {
		t.Run(string(c.options.Element), func(t *testing.T) {
			t.Parallel()
			b := newBuilder(t, "nan")
			content, _ := binary.Append(nil, binary.LittleEndian, c.content)
			at := b.buffer(trace.Device, int64(len(content)))
			b.add(b.upload(at, content), trace.Op{Kind: trace.ReadBack, Src: at, Size: int64(len(content))})
			dir := exported(t, b.Trace, c.options)
			compileForHost(t, dir)
			output, err := exec.Command("make", "-C", dir, "check").CombinedOutput()
			if !bytes.Contains(output, []byte(c.want)) || (err == nil) != strings.Contains(c.want, "did not") {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}

func TestTheTwoBuildsAreComparedAsNumbers(t *testing.T) {
	t.Parallel()
	const one, nearlyOne, two, infinity, nan, otherNaN = 0x3c00, 0x3c01, 0x4000, 0x7c00, 0x7e00, 0x7e01 // as float16
	halves := func(bits ...uint16) []byte {
		content, _ := binary.Append(nil, binary.LittleEndian, bits)
		return content
	}
	b, rebuilt := newBuilder(t, "values"), filepath.Join(t.TempDir(), "new.ptx")
	must(t, os.WriteFile(rebuilt, []byte(testPTX), 0o600))
	array, single := b.buffer(trace.Device, 6), trace.Dim{1, 1, 1}
	b.add(trace.Op{Kind: trace.Upload, Dst: array, Size: 6, Data: &trace.Data{Blob: b.blob(halves(one, infinity, nan))}},
		trace.Op{Kind: trace.Launch, Launch: &trace.KernelLaunch{Kernel: b.kernel("double"), Grid: single, Block: single}},
		trace.Op{Kind: trace.ReadBack, Src: array, Size: 6, Blocking: true})
	dir := exported(t, b.Trace, Options{Element: Float16, Rebuilt: map[trace.ModuleID]string{1: rebuilt}, RTol: 2e-3})
	compileForHost(t, dir)
	run := func(argv ...string) (string, error) {
		command := exec.Command(argv[0], argv[1:]...)
		command.Env = append(os.Environ(), "PARAM_SIZES=")
		output, err := command.CombinedOutput()
		return string(output), err
	}
	if output, err := run("make", "-C", dir, "check"); err != nil {
		t.Fatalf("a build differs from itself: %v\n%s", err, output)
	}
	for _, c := range []struct {
		recorded []byte
		says     string
	}{
		{halves(nearlyOne, infinity, otherNaN), ""}, {halves(two, infinity, nan), "element 0: 1 rebuilt, against 2 recorded"},
		{halves(one, two, nan), "element 1: inf rebuilt"}, {halves(one, infinity, one), "element 2: nan rebuilt"},
	} {
		must(t, os.WriteFile(filepath.Join(dir, "recorded.out"), c.recorded, 0o600))
		if output, err := run(filepath.Join(dir, "repro"), "--rebuilt"); (err == nil) != (c.says == "") || !strings.Contains(output, c.says) {
			t.Errorf("against %x it says %s (%v)", c.recorded, output, err)
		}
	}
}
