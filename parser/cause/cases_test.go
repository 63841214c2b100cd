package cause_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"trace-triage/internal/report"
	"trace-triage/parser/cause"
)

var update = flag.Bool("update", false, "rewrite the answers in testdata")

// TestCases reads each file in testdata: the expected answer, then one or more logs.
func TestCases(t *testing.T) {
	files, err := filepath.Glob("testdata/*.*")
	if err != nil || len(files) == 0 {
		t.Fatal("no cases", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			archive, err := txtar.ParseFile(file)
			if err != nil || len(archive.Files) == 0 || filepath.Ext(file) != ".txtar" {
				t.Fatal(`want a .txtar file with its log below a line "-- log --"`, err)
			}
			got := answerFor(t, archive.Files)
			if *update {
				archive.Comment = []byte(got)
				if err := os.WriteFile(file, txtar.Format(archive), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			if want := string(archive.Comment); got != want {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

func answerFor(t *testing.T, logs []txtar.File) string {
	analyzer := cause.NewAnalyzer(cause.Options{})
	for _, log := range logs {
		name := log.Name
		if len(logs) == 1 {
			name = ""
		}
		if _, err := analyzer.Input(name).Write(log.Data); err != nil {
			t.Fatal(err)
		}
	}
	d := analyzer.Diagnosis()
	if _, err := json.Marshal(d); err != nil {
		t.Fatal(err)
	}
	var answer strings.Builder
	for _, f := range d.Findings() {
		fmt.Fprintf(&answer, "[%s %s]\n", f.Kind, f.Fingerprint)
	}
	if err := report.WriteAnswer(&answer, d, d, report.Options{}); err != nil {
		t.Fatal(err)
	}
	return answer.String()
}

func TestATriggerLineMayBeWrappedAtAnyColumn(t *testing.T) {
	const trigger = "The exception was triggered at PC 0x7ffddb7ad9e0  smooth<4, true>(float*, float const*, int, int, long)  (stencil.cu:128)"
	for column := 80; column < len(trigger); column++ {
		log := "CUDA Exception: Warp Illegal Address\n" + trigger[:column] + "\n" + trigger[column:] + `

Thread 1 "app" received signal CUDA_EXCEPTION_14, Warp Illegal Address.
[Switching focus to CUDA kernel 0, grid 1, block (0,0,0), thread (0,0,0), device 0, sm 0, warp 0, lane 0]
0x00007ffddb7ada00 in smooth<4, true><<<(1,1,1),(64,1,1)>>> (out=0x0) at stencil.cu:131
`
		d, err := cause.Diagnose(strings.NewReader(log))
		if err != nil || d.Cause == nil || d.Cause.File != "stencil.cu" || d.Cause.Line != 128 {
			t.Errorf("wrapped at %d: got %+v, %v", column, d.Cause, err)
		}
	}
}

func TestAnAssertMayBeWrappedAtAnyColumn(t *testing.T) {
	const path = "/home/user/src/project/third_party/library/build/include/library/device/detail/indexing/gather.cuh"
	const line = ":361: void gather(TensorInfo<T, Index>, TensorInfo<long, Index>, int, int) [with T = float, Index = unsigned int]: " +
		"block: [12,0,0], thread: [97,0,0] Assertion `index < size && index >= 0` failed."
	atMargin := func(text string, width int) (wrapped string) {
		for part := range slices.Chunk([]byte(text), width) {
			wrapped += string(part) + "\n"
		}
		return wrapped
	}
	atSpace := func(text string, width int) string {
		return regexp.MustCompile(fmt.Sprintf(`(.{1,%d}|\S+)( |$)`, width)).ReplaceAllString(text, "$1\n")
	}
	for _, file := range []string{path, "gather.cu"} {
		const before = "Epoch 3 of 10, at 12:30:45: the loss is 0.25 and the model is saved to /tmp/checkpoints/run/3\n"
		want := gist(diagnose(t, before+strings.Repeat(file+line+"\n", 3)))
		for width := 60; width < 200; width++ {
			wrap := atMargin
			if width < 79 {
				wrap = atSpace
			}
			if got := gist(diagnose(t, wrap(before[:len(before)-1], width)+strings.Repeat(wrap(file+line, width), 3))); got != want {
				t.Errorf("got %s\nwant %s, from\n%s", got, want, wrap(file+line, width))
			}
		}
	}
}

func TestOutputIsNotTakenForTheStartOfAnAssert(t *testing.T) {
	for _, line := range []string{
		"k.cu:9: f: block: [0,0,0], thread: [1,0,0] Assertion `ok` failed.\n",
		"block: [0,0,0], thread: [1,0,0] Assertion `ok` failed.\n",
		"app: main.cu:40: int main(): Assertion `ok' failed.\n",
	} {
		for _, before := range []string{
			"Saving the model to /scratch/experiments/2024/language-model/large/checkpoints/epoch-0003\n",
			"The step began at 12:30:45: its loss is 0.25, and its learning rate is still 0.001 for now\n",
		} {
			if got, want := gist(diagnose(t, before+line)), gist(diagnose(t, line)); got != want {
				t.Errorf("%s%s got %s\nwant %s", before, line, got, want)
			}
		}
	}
}

// The lines of all cases, in any company, must get an answer that agrees with itself.
func TestMixedLinesGetASoundAnswer(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txtar") // TestCases fails if there are none.
	var logs [][]string
	for _, file := range files {
		archive, err := txtar.ParseFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, log := range archive.Files {
			logs = append(logs, slices.Collect(strings.Lines(string(log.Data))))
		}
	}
	random := rand.New(rand.NewPCG(14, 2))
	for range 1000 {
		var mixed strings.Builder
		for range 2 + random.IntN(8) {
			log, prefix := logs[random.IntN(len(logs))], []string{"", "", "[rank1]: ", "[rank2]: ", "3: "}[random.IntN(5)]
			start := random.IntN(len(log) + 1)
			for _, line := range log[start:min(start+8, len(log))] {
				mixed.WriteString(prefix + line)
			}
		}
		d := diagnose(t, mixed.String())
		if (d.Verdict == cause.Fault) != (d.Cause != nil) || (d.Cause == nil) == (d.Summary == "") || d.Verdict == cause.Clean &&
			len(d.Unexplained) > 0 {
			t.Fatalf("%+v from:\n%s", d, &mixed)
		}
		for _, format := range []report.Format{report.Text, report.JUnit, report.GitHub, report.SARIF} {
			if err := report.WriteAnswer(io.Discard, d, d, report.Options{Format: format}); err != nil {
				t.Fatal(err)
			}
		}
	}
}
