package cause_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"trace-triage/parser/cause"
)

const logDir = "../../testdata/logs"

func readLog(t testing.TB, name string) string {
	t.Helper()
	log, err := os.ReadFile(filepath.Join(logDir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(log)
}

// recordedLogs returns the logs by name. Floods are cut to their first reports, to keep the tests quick.
func recordedLogs(t testing.TB) map[string]string {
	t.Helper()
	logs := map[string]string{}
	for _, row := range expectedRows(t) {
		log := readLog(t, row[0])
		if limit := 16 << 10; len(log) > limit {
			log = log[:strings.LastIndex(log[:limit], "\n")+1]
		}
		logs[row[0]] = log
	}
	return logs
}

// expectedRows reads the model-labelled answers: log, verdict, kind, kernel and location.
func expectedRows(t testing.TB) (rows [][]string) {
	for line := range strings.Lines(readLog(t, "expected.tsv")) {
		rows = append(rows, strings.Split(strings.TrimSpace(line), "\t"))
	}
	return rows[1:]
}

func diagnose(t testing.TB, log string) *cause.Diagnosis {
	t.Helper()
	d, err := cause.Diagnose(strings.NewReader(log))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func location(f *cause.Finding) string {
	return fmt.Sprintf("%s:%d", path.Base(strings.ReplaceAll(f.File, `\`, "/")), f.Line)
}

// gist is what must not depend on how a log was carried.
func gist(d *cause.Diagnosis) string {
	text := string(d.Verdict)
	for _, f := range d.Findings() {
		text += fmt.Sprintf("; %s in %q at %s:%d by %v, %d times, %s", f.Kind, f.Kernel, f.File, f.Line, f.Thread, f.Count, f.Fingerprint)
	}
	return text
}

func TestRecordedLogs(t *testing.T) {
	for _, row := range expectedRows(t) {
		t.Run(row[0], func(t *testing.T) {
			d := diagnose(t, readLog(t, row[0]))
			got := []string{row[0], string(d.Verdict), "", "", ""}
			if f := d.Cause; f != nil {
				got[2], got[3], got[4] = string(f.Kind), f.Kernel, location(f)
			}
			for i, want := range row {
				if want != "*" && !slices.Contains(strings.Split(want, "|"), got[i]) {
					t.Fatalf("got %q, want %q", got, row)
				}
			}
		})
	}
}
