package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"trace-triage/internal/host/process"
	"trace-triage/internal/host/toolkit"
	"trace-triage/internal/program/recording"
	"trace-triage/internal/program/tool"
	"trace-triage/parser/cause"
)

// A Result is one diagnosis, and the runs that it rests on.
type Result struct {
	*cause.Diagnosis
	Command  []string  `json:"command"`
	Runs     []*Run    `json:"runs"`
	Rates    []*Rate   `json:"rates,omitempty"`
	Sweep    []Outcome `json:"sweep,omitempty"`
	Evidence string    `json:"evidence,omitempty"`
}

// A runner makes all the runs of one command line.
type runner struct {
	Options
	sanitizer   tool.Sanitizer
	input       *process.Input
	poison      []string // the environment that poisons allocations
	scratch     string   // made when first needed
	runs        []*Run
	pools       []toolkit.Pool // seen in any run
	usedDriver  bool
	interrupted bool
}

// Diagnose runs the program as options say. If ctx ends early, it answers from
// the runs so far, unless they show nothing.
func Diagnose(ctx context.Context, options Options) (result *Result, err error) {
	s := &runner{Options: options}
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.input.Close(), s.removeScratch()) }()
	s.announce()
	if len(s.Sweep) > 0 {
		result, err = s.sweep(ctx)
	} else {
		result, err = s.investigate(ctx, s.Command)
	}
	if err != nil {
		return nil, err
	}
	result.Command, result.Runs, result.Evidence = s.Command, s.runs, s.Evidence
	if s.interrupted {
		if s.Evidence == "" && len(result.Rates) == 0 && !slices.ContainsFunc(s.runs, func(run *Run) bool { return run.Failed }) {
			return nil, context.Cause(ctx)
		}
		result.Caveats = append(result.Caveats, "Interrupted: this answer rests on the runs so far.")
	}
	if s.Evidence == "" {
		forgetLogs(result.Diagnosis)
	}
	return result, nil
}

func (s *runner) prepare(ctx context.Context) (err error) {
	if err := s.check(); err != nil {
		return err
	}
	if err := s.findSanitizer(ctx); err != nil {
		return err
	}
	if s.Poison {
		if s.poison, err = recording.PoisonEnvironment(s.Command); err != nil {
			return err
		}
	}
	s.input, err = process.NewInput(s.Stdin)
	return err
}

// announce warns, since a program may write files or cost money each time it runs.
func (s *runner) announce() {
	if runs := s.plannedRuns(); runs > 1 {
		s.Progress("the program will run several times, each with the same piped input: up to %d (%s), and more to check what those find",
			runs, tool.List(s.tools(), "and"))
	} else if s.tools()[0] == tool.Memcheck && !s.isRank() {
		s.Progress("the program will run again if a memory pool must be turned off")
	}
}

// removeScratch leaves the folder if a core dump is kept in it.
func (s *runner) removeScratch() error {
	if s.scratch == "" || slices.ContainsFunc(s.runs, func(run *Run) bool { return len(run.Cores) > 0 }) {
		return nil
	}
	if err := os.RemoveAll(s.scratch); err != nil {
		return fmt.Errorf("clean up: %w", err)
	}
	return nil
}

// forgetLogs drops references to logs that were not kept.
func forgetLogs(diagnosis *cause.Diagnosis) {
	for _, finding := range diagnosis.Findings() {
		finding.Log, finding.LogLine = "", 0
	}
	for _, messages := range [][]cause.Message{diagnosis.FollowOn, diagnosis.Noise} {
		for i := range messages {
			messages[i].Log, messages[i].LogLine = "", 0
		}
	}
}
