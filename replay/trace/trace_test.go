package trace_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"trace-triage/replay/trace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// sample uploads a pointer to buf2 into buf1, launches on buf1, and reads buf2 back.
func sample(dir string) *trace.Trace {
	t := trace.New(trace.Header{Command: []string{"./app"}}, trace.BlobsOf(dir))
	t.Modules[1] = trace.Module{ID: 1, Cubin: must(t.Blobs.Put([]byte("code")))}
	t.Kernels[1] = trace.Kernel{ID: 1, Module: 1, Name: "scale", Params: []trace.Param{{Size: 8}}}
	t.Buffers[1] = trace.Buffer{ID: 1, Memory: trace.Device, Size: 16}
	t.Buffers[2] = trace.Buffer{ID: 2, Memory: trace.Device, Size: 64}
	t.Buffers[3] = trace.Buffer{ID: 3, Memory: trace.Global, Size: 4, Module: 1, Symbol: "count"}
	one, two := trace.Pointer{Buffer: 1}, trace.Pointer{Buffer: 2}
	t.Ops = []trace.Op{
		{ID: 1, Kind: trace.Alloc, Dst: one},
		{ID: 2, Kind: trace.Alloc, Dst: two},
		{ID: 3, Kind: trace.Upload, Dst: one, Size: 16, Data: &trace.Data{
			Blob: must(t.Blobs.Put([]byte("abcd"))), Pieces: []trace.Piece{{At: 12, Size: 2, From: 1}}, Pointers: []trace.Relocation{{To: two}},
		}},
		{ID: 5, Kind: trace.Launch, Time: trace.Interval{Start: 1, End: 2}, Launch: &trace.KernelLaunch{
			Kernel: 1, Grid: trace.Dim{4, 1, 1}, Block: trace.Dim{32, 1, 1}, Args: make([]byte, 8), Pointers: []trace.Relocation{{To: one}},
		}},
		{ID: 6, Kind: trace.ReadBack, Src: two, Size: 64, Hash: trace.HashOf(nil)},
	}
	return t
}

func TestSaveAndOpen(t *testing.T) {
	want, dir := sample(t.TempDir()), t.TempDir()
	want.Outcome = &trace.Outcome{ExitStatus: 1}
	if err := want.Save(dir); err != nil {
		t.Fatal(err)
	}
	got := must(trace.Open(dir))
	if want.Blobs = got.Blobs; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	if content := must(got.Bytes(got.Op(3))); string(content[11:15]) != "\x00bc\x00" {
		t.Errorf("the upload holds %q", content)
	}
}

func TestACutFileOpensUpToItsLastWholeOperation(t *testing.T) {
	whole := sample(t.TempDir())
	var text bytes.Buffer
	if err := whole.Encode(&text); err != nil {
		t.Fatal(err)
	}
	for size := bytes.IndexByte(text.Bytes(), '\n') + 1; size <= text.Len(); size++ {
		part := text.String()[:size]
		got := must(trace.Decode(strings.NewReader(part), whole.Blobs))
		if err := got.Validate(); err != nil {
			t.Fatalf("cut at %d: %v", size, err)
		}
		if wholeLines := part[:strings.LastIndexByte(part, '\n')]; len(got.Ops) < strings.Count(wholeLines, `"kind"`) {
			t.Fatalf("cut at %d: only %d operations", size, len(got.Ops))
		}
	}
}

func TestValidateRefuses(t *testing.T) {
	for want, damage := range map[string]func(*trace.Trace){
		"is not a SHA-256":      func(t *trace.Trace) { t.Ops[2].Data.Blob = "../../etc/passwd" },
		"is missing":            func(t *trace.Trace) { t.Ops[2].Data.Blob = trace.HashOf(nil) },
		"does not hold":         func(t *trace.Trace) { t.Ops[2].Data.Pieces = nil },
		"is not between":        func(t *trace.Trace) { t.Buffers[2] = trace.Buffer{ID: 2, Memory: trace.Device, Size: math.MaxInt64} },
		"do not fit in":         func(t *trace.Trace) { t.Ops[4].Src.Offset = math.MaxInt64 },
		"absurd":                func(t *trace.Trace) { t.Ops[4].Shape = &trace.Shape{Width: 64, Height: 1 << 32, Depth: 1 << 32} },
		"its grid":              func(t *trace.Trace) { t.Ops[3].Launch.Grid[1] = 0 },
		"outside the grid":      func(t *trace.Trace) { t.Ops[3].Launch.Blocks = []trace.BlockSpan{{First: 3, Count: 2}} },
		"lies outside":          func(t *trace.Trace) { t.Ops[3].Launch.Pointers[0].At = 4 },
		"never allocated":       func(t *trace.Trace) { t.Ops = slices.Delete(t.Ops, 1, 2) },
		"follows operation":     func(t *trace.Trace) { t.Ops[1].ID = 1 },
		"do not fit its kind":   func(t *trace.Trace) { t.Ops[3].Launch = nil },
		"stream 7 is not decla": func(t *trace.Trace) { t.Ops[3].Stream = 7 },
	} {
		damaged := sample(t.TempDir())
		damage(damaged)
		if err := damaged.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	const header = `{"format":"trace-triage","version":1,"header":{}}` + "\n"
	for want, text := range map[string]string{
		"is empty":            "",
		"not the header":      "hello\n",
		"use a newer release": `{"format":"trace-triage","version":2,"header":7}` + "\n",
		"line 2 is damaged":   header + "{\"op\n{}\n",
		"no known record":     header + "{}\n",
		"no operation 4":      header + `{"later":{"op":4}}` + "\n",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, trace.FileName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := trace.Open(dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestBlobsRefuseLinksAndDamage(t *testing.T) {
	blobs := trace.BlobsOf(t.TempDir())
	hash := must(blobs.Put([]byte("data")))
	path, link := filepath.Join(string(blobs), string(hash)), trace.HashOf(nil)
	if err := os.Symlink(path, filepath.Join(string(blobs), string(link))); err != nil {
		t.Skip("no symbolic links here:", err)
	}
	if _, err := blobs.Open(link); err == nil {
		t.Error("a link was opened")
	}
	if err := os.WriteFile(path, []byte("date"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := blobs.Get(hash); err == nil {
		t.Error("a changed blob was read")
	}
}

func TestReachFollowsStoredPointersAndGlobals(t *testing.T) {
	if got, want := sample(t.TempDir()).Reach(), [][]trace.BufferID{nil, nil, {1}, {1, 2, 3}, {2}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// BenchmarkOpen shows that loading is linear in a trace's length.
func BenchmarkOpen(b *testing.B) {
	for name, launches := range map[string]int{"100k": 100_000, "1M": 1_000_000} {
		b.Run(name, func(b *testing.B) {
			dir := b.TempDir()
			long := sample(dir)
			for id := range trace.OpID(launches) {
				long.Ops = append(long.Ops, trace.Op{ID: 10 + id, Kind: trace.Launch, Launch: long.Ops[3].Launch})
			}
			if err := long.Save(dir); err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for b.Loop() {
				must(trace.Open(dir))
			}
		})
	}
}
