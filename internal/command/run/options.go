// Package run takes a failing program to its cause: it runs the program natively
// and under NVIDIA's tools, in the order that keeps their findings meaningful,
// and draws one diagnosis from all the runs.
package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"trace-triage/internal/host/process"
	"trace-triage/internal/host/toolkit"
	"trace-triage/internal/program/launch"
	"trace-triage/internal/program/recording"
	"trace-triage/internal/program/tool"
)

// MostRepeats bounds Options.Repeat, since the answer lists every run.
const MostRepeats = 100_000

// Options says what to run, and how.
type Options struct {
	Command []string
	Tools   []tool.Tool // in order; empty for the usual ones
	All     bool        // go on after a finding

	Match   *launch.Match // a line of output that means failure
	Timeout time.Duration // for each run; zero for none
	Poison  bool          // fill fresh allocations with NaN bytes

	Repeat     int     // runs for a failure rate; zero for no rate
	TargetRate float64 // the rate that the user wants to rule out
	Sweep      []Point // each is substituted into Command in turn

	// Check holds the user's options for every sanitizer tool.
	Check tool.Check

	Evidence string // folder for logs and the report; empty to keep nothing

	// Record is [recording.Record].
	Record func(context.Context, recording.Options) (*recording.Recording, error)

	Stdin          io.Reader
	Stdout, Stderr io.Writer // for the first run's output
	Progress       func(format string, args ...any)
}

// tools returns the tools for one investigation.
func (o *Options) tools() []tool.Tool {
	switch {
	case len(o.Tools) > 0:
		return o.Tools
	case o.All:
		return tool.Usual
	case o.isRank() && (o.Poison || o.Repeat > 0):
		return []tool.Tool{tool.Native}
	case o.isRank():
		// Ranks that each chose their next tool would wait for each other forever.
		return []tool.Tool{tool.Memcheck}
	case len(o.Sweep) > 0:
		return []tool.Tool{tool.Native, tool.Memcheck}
	default:
		return tool.Usual
	}
}

// isRepeated reports whether Repeat applies to tool. The sanitizer is too slow to repeat unasked.
func (o *Options) isRepeated(watcher tool.Tool) bool {
	return o.Repeat > 0 && (watcher == tool.Native || len(o.Tools) > 0)
}

func (o *Options) repeats(watcher tool.Tool) int {
	if o.isRepeated(watcher) {
		return o.Repeat
	}
	return 1
}

// plannedRuns counts the runs if none has a finding, without retries.
func (o *Options) plannedRuns() int {
	runs := 0
	for _, watcher := range o.tools() {
		runs += o.repeats(watcher)
	}
	return runs * max(1, len(o.Sweep))
}

// check refuses options that cannot work, before anything has run.
func (o *Options) check() error {
	tools := o.tools()
	if o.Poison && !slices.Contains(tools, tool.Native) {
		return errors.New("--poison works only in native runs, since no other tool can share a program with it: add native to --tool")
	}
	var needs []func() (string, error)
	if slices.ContainsFunc(tools, tool.Tool.IsSanitizer) {
		needs = append(needs, toolkit.Sanitizer)
	}
	if slices.Contains(tools, tool.GDB) || slices.Contains(tools, tool.Coredump) {
		needs = append(needs, toolkit.Debugger)
	}
	if o.Poison {
		needs = append(needs, toolkit.Recorder)
	}
	if err := toolkit.Require(needs...); err != nil {
		return err
	}
	if o.Check.Suppressions != "" {
		if _, err := os.Stat(o.Check.Suppressions); err != nil {
			return fmt.Errorf("--suppressions: %w", err)
		}
	}
	program := o.Command[0]
	if len(o.Sweep) > 0 {
		program = o.Sweep[0].substitute(o.Command)[0]
	}
	_, err := process.Find(program)
	return err
}
