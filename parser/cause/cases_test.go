package cause_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"trace-triage/internal/report"
	"trace-triage/parser/cause"
)

var update = flag.Bool("update", false, "rewrite the answers in testdata")

// TestCases reads each file in testdata: the expected answer, then one or more logs.
func TestCases(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatal("no cases", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			archive, err := txtar.ParseFile(file)
			if err != nil {
				t.Fatal(err)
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
	if err := report.Write(&answer, d, report.Options{}); err != nil {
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
