package toolkit

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"trace-triage/internal/process"
)

// Version is trace-triage's own. The Makefile reads it from this line.
const Version = "0.1.0"

const queryLimit = 10 * time.Second

// Versions describes this machine. What could not be found out is empty.
type Versions struct {
	TraceTriage string   `json:"trace_triage"`
	GPUs        []string `json:"gpus,omitempty"`
	Driver      string   `json:"driver,omitempty"`
	Sanitizer   string   `json:"compute_sanitizer,omitempty"`
	Debugger    string   `json:"cuda_gdb,omitempty"`
}

// FindVersions asks each installed tool for its version.
func FindVersions(ctx context.Context) Versions {
	versions := Versions{TraceTriage: Version}
	var queries sync.WaitGroup
	queries.Go(func() { versions.GPUs, versions.Driver, _ = QueryGPUs(ctx) })
	queries.Go(func() { versions.Sanitizer, _ = ToolVersion(ctx, Sanitizer) })
	queries.Go(func() { versions.Debugger, _ = ToolVersion(ctx, Debugger) })
	queries.Wait()
	return versions
}

// QueryGPUs asks nvidia-smi for the GPUs' names and the driver's version.
func QueryGPUs(ctx context.Context) (gpus []string, driver string, err error) {
	answer, err := query(ctx, "nvidia-smi", "--query-gpu=driver_version,name", "--format=csv,noheader")
	if err != nil {
		return nil, "", err
	}
	for line := range strings.Lines(answer) {
		if version, name, ok := strings.Cut(strings.TrimSpace(line), ", "); ok {
			gpus, driver = append(gpus, name), version
		}
	}
	return gpus, driver, nil
}

// versionNumber is a word of its own: cuda-gdb's wrapper first prints a path with Python's version in it.
var versionNumber = regexp.MustCompile(`(^|\s)\d+(\.\d+)+`)

// ToolVersion runs the tool that find returns, such as Sanitizer, for its version number.
func ToolVersion(ctx context.Context, find func() (string, error)) (string, error) {
	path, err := find()
	if err != nil {
		return "", err
	}
	answer, err := query(ctx, path, "--version")
	return strings.TrimSpace(versionNumber.FindString(answer)), err
}

func query(ctx context.Context, argv ...string) (string, error) {
	var output strings.Builder
	outcome, err := process.Run(ctx, process.Spec{Argv: argv, Stdout: &output, Stderr: &output, Limit: queryLimit})
	if err != nil {
		return "", err
	}
	if outcome.Failed() {
		return "", fmt.Errorf("%s: %v: %s", process.Quote(argv...), outcome, strings.TrimSpace(output.String()))
	}
	return output.String(), nil
}
