//go:build gpu

package gputest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"trace-triage/internal/host/process"
	"trace-triage/internal/host/toolkit"
)

const defaultLimit = 2 * time.Minute

var (
	root    string // the checkout or the unpacked archive
	binary  string // trace-triage
	scratch string

	gpu  sync.Mutex // held while a process runs
	hung string     // the command that did not end
)

func TestMain(m *testing.M) {
	if err := prepare(); err != nil {
		fmt.Fprintln(os.Stderr, "gpu-test:", err)
		os.Exit(2)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	m.Run()
}

func prepare() (err error) {
	if err = toolkit.CheckGPU(); err != nil {
		return err
	}
	if root, err = findRoot(); err != nil {
		return err
	}
	if binary, err = exec.LookPath(filepath.Join(root, "bin", "trace-triage")); err != nil {
		if binary, err = exec.LookPath("trace-triage"); err != nil {
			return err
		}
	}
	scratch, err = os.MkdirTemp("", "trace-triage-gpu-test-")
	return err
}

func findRoot() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "testdata", "zoo")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("testdata/zoo was not found: run this in the checkout or the unpacked archive")
}

// folder returns a new, empty folder. With -test.artifacts it is kept.
func folder(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(t.ArtifactDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// A command is one process for a test to run.
type command struct {
	argv  []string
	env   []string // NAME=VALUE, added
	dir   string   // a fresh folder if empty
	stdin string
	limit time.Duration // defaultLimit if zero
}

// A result is what a command did.
type result struct {
	command        string
	status         int
	stdout, stderr string
	elapsed        time.Duration
}

// traceTriage runs the built command.
func traceTriage(t testing.TB, args ...string) result {
	t.Helper()
	return command{argv: append([]string{binary}, args...)}.run(t)
}

// execute runs any program.
func execute(t testing.TB, argv ...string) result {
	t.Helper()
	return command{argv: argv}.run(t)
}

func (c command) run(t testing.TB) result {
	t.Helper()
	gpu.Lock()
	defer gpu.Unlock()
	if hung != "" {
		t.Skipf("the GPU may be unwell after a hang of: %s", hung)
	}
	if c.dir == "" {
		c.dir = folder(t)
	}
	if c.limit == 0 {
		c.limit = defaultLimit
	}
	var stdout, stderr strings.Builder
	spec := process.Spec{Argv: c.argv, Env: c.env, Dir: c.dir, Stdin: strings.NewReader(c.stdin), Stdout: &stdout, Stderr: &stderr,
		Limit: c.limit}
	outcome, err := process.Run(context.Background(), spec)
	if err != nil {
		t.Fatal(err)
	}
	r := result{spec.String(), outcome.Status, stdout.String(), stderr.String(), outcome.Elapsed}
	transcript := fmt.Sprintf("$ %s\n%s--- stderr\n%s--- %v after %v\n", r.command, r.stdout, r.stderr, outcome, r.elapsed)
	if err := os.WriteFile(filepath.Join(t.ArtifactDir(), time.Now().Format("150405.000")+".txt"), []byte(transcript), 0o666); err != nil {
		t.Fatal(err)
	}
	if outcome.TimedOut {
		hung = r.command
		t.Fatalf("no end after %v: %v", c.limit, r)
	}
	t.Logf("%.2f s, %v: %s", outcome.Elapsed.Seconds(), outcome, r.command)
	return r
}

func (r result) String() string {
	const shown = 4000
	return fmt.Sprintf("%s\nexit %d\nstdout:\n%s\nstderr:\n%s", r.command, r.status,
		r.stdout[:min(len(r.stdout), shown)], r.stderr[max(0, len(r.stderr)-shown):])
}

// exits ends the test unless the command ended with this status.
func (r result) exits(t testing.TB, status int) result {
	t.Helper()
	if r.status != status {
		t.Fatalf("want exit %d from %v", status, r)
	}
	return r
}

// prints checks that standard output holds each text.
func (r result) prints(t testing.TB, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.stdout, text) {
			t.Errorf("want %q from %v", text, r)
		}
	}
}

// decode reads a --json answer.
func decode[T any](t testing.TB, r result) T {
	t.Helper()
	var answer T
	if err := json.Unmarshal([]byte(r.stdout), &answer); err != nil {
		t.Fatalf("%v in the answer of %v", err, r)
	}
	return answer
}

// A diagnosis is the part of the JSON answer that is promised to scripts.
type diagnosis struct {
	Verdict   string  `json:"verdict"`
	Cause     finding `json:"cause"`
	Caveats   []any   `json:"caveats"`
	NextSteps []any   `json:"next_steps"`
}

// A finding can be compared with ==.
type finding struct {
	Kind   string `json:"kind"`
	Kernel string `json:"kernel"`
	File   string `json:"file"`
	Line   int    `json:"line"`
}

// site is the finding with its file's folder dropped, which depends on where the program was built.
func (f finding) site() finding {
	if f.File != "" {
		f.File = filepath.Base(f.File)
	}
	return f
}
