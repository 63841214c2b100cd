package cli

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"trace-triage/internal/toolkit"
)

func TestFilesAreFinishedWhenTheOutputIsClosed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("run needs Linux")
	}
	dir, recorded := t.TempDir(), "../../testdata/traces/v1"
	t.Setenv(toolkit.HelpersVariable, dir)
	for file, args := range map[string][]string{
		"page.html":          {"diff", "--html", filepath.Join(dir, "page.html"), recorded, recorded},
		"evidence/report.md": {"run", "--tool", "native", "-o", filepath.Join(dir, "evidence"), "--", "echo", "hello"},
	} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		_ = reader.Close()
		var stderr bytes.Buffer
		cmd := exec.Command("trace-triage", args...)
		cmd.Stdout, cmd.Stderr = writer, &stderr
		_, _ = cmd.Run(), writer.Close()
		_, err = os.Stat(filepath.Join(dir, file))
		if err != nil || cmd.ProcessState.ExitCode() != int(exitClosedOutput) || bytes.Contains(stderr.Bytes(), []byte("broken pipe")) {
			t.Errorf("%s: %v, %v, %s", args[0], err, cmd.ProcessState, &stderr)
		}
	}
}
