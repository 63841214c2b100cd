// Package run takes a failing program to its cause: it runs the program natively
// and under NVIDIA's tools, in the order that keeps their findings meaningful,
// and draws one diagnosis from all the runs.
package run

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"time"

	"trace-triage/internal/process"
	"trace-triage/internal/toolkit"
)

// MostRepeats bounds Options.Repeat, since the answer lists every run.
const MostRepeats = 100_000

// Options says what to run, and how.
type Options struct {
	Command []string
	Tools   []Tool // in order; empty for the usual ones
	All     bool   // go on after a finding

	Match   *regexp.Regexp // a line of output that means failure
	Timeout time.Duration  // for each run; zero for none
	Poison  bool           // fill fresh allocations with NaN bytes

	Repeat     int     // runs for a failure rate; zero for no rate
	TargetRate float64 // the rate that the user wants to rule out
	Sweep      []Point // each is substituted into Command in turn

	Suppressions    string
	Kernels         []string // check only these
	ExcludedKernels []string
	SanitizerArgs   []string

	Evidence string // folder for logs and the report; empty to keep nothing

	Stdin          io.Reader
	Stdout, Stderr io.Writer // for the first run's output
	Progress       func(format string, args ...any)
}

// tools returns the tools for one investigation.
func (o *Options) tools() []Tool {
	switch {
	case len(o.Tools) > 0:
		return o.Tools
	case o.All:
		return usualTools
	case o.isRank() && (o.Poison || o.Repeat > 0):
		return []Tool{Native}
	case o.isRank():
		// Ranks that each chose their next tool would wait for each other forever.
		return []Tool{Memcheck}
	case len(o.Sweep) > 0:
		return []Tool{Native, Memcheck}
	default:
		return usualTools
	}
}

// isRepeated reports whether Repeat applies to tool. The sanitizer is too slow to repeat unasked.
func (o *Options) isRepeated(tool Tool) bool {
	return o.Repeat > 0 && (tool == Native || len(o.Tools) > 0)
}

func (o *Options) repeats(tool Tool) int {
	if o.isRepeated(tool) {
		return o.Repeat
	}
	return 1
}

// mostRuns counts the runs if none has a finding, without retries.
func (o *Options) mostRuns() int {
	runs := 0
	for _, tool := range o.tools() {
		runs += o.repeats(tool)
	}
	return runs * max(1, len(o.Sweep))
}

// check refuses options that cannot work, before anything has run.
func (o *Options) check() error {
	tools := o.tools()
	if o.Poison && !slices.Contains(tools, Native) {
		return errors.New("--poison works only in native runs, since no other tool can share a program with it: add native to --tool")
	}
	var needs []func() (string, error)
	if slices.ContainsFunc(tools, Tool.isSanitizer) {
		needs = append(needs, toolkit.Sanitizer)
	}
	if slices.Contains(tools, GDB) || slices.Contains(tools, Coredump) {
		needs = append(needs, toolkit.Debugger)
	}
	if o.Poison {
		needs = append(needs, toolkit.Recorder)
	}
	if err := toolkit.Require(needs...); err != nil {
		return err
	}
	if o.Suppressions != "" {
		if _, err := os.Stat(o.Suppressions); err != nil {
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
