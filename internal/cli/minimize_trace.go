package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"trace-triage/internal/oracle"
	"trace-triage/internal/outdir"
	"trace-triage/internal/process"
	"trace-triage/internal/progress"
	"trace-triage/internal/recording"
	"trace-triage/internal/report"
	"trace-triage/internal/shrink"
	"trace-triage/internal/toolkit"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// traceFlags are the flags of minimize that shrink GPU work.
type traceFlags struct {
	element string
	maxSize string
	sources []string
}

func declareTraceFlags(flags *pflag.FlagSet) *traceFlags {
	own := &traceFlags{}
	flags.StringVar(&own.element, "element", "", "look for NaN in buffers of undeclared type as `TYPE`: "+strings.Join(oracle.ElementNames, ", "))
	flags.StringVar(&own.maxSize, "max-size", humanize.IBytes(shrink.DefaultMaxSize), "past this `SIZE` of recording, snapshot only the failing launch")
	flags.StringArrayVar(&own.sources, "source", nil, "look under `DIR` for the source line; may be repeated")
	return own
}

func (f *traceFlags) minimize(ctx context.Context, call *invocation, shared *minimizeFlags) (status exitStatus, err error) {
	options, err := f.options(call, shared)
	if err != nil {
		return exitTrouble, usageError(err.Error())
	}
	job, err := describeJob(options)
	if err != nil {
		return exitTrouble, err
	}
	if err := requireForMinimize(&options); err != nil {
		return exitTrouble, err
	}
	if options.Input, err = process.NewInput(call.stdin); err != nil {
		return exitTrouble, err
	}
	defer options.Input.Close() //nolint:errcheck // only a copy of the input
	if options.Out, err = outdir.Open(shared.out, job, shared.force); err != nil {
		return exitTrouble, err
	}
	defer func() { err = errors.Join(err, options.Out.Close()) }()

	options.Progress = progress.Start(call.stderr)
	result, err := shrink.Minimize(ctx, options)
	options.Progress.Close()
	if err != nil {
		return exitTrouble, err
	}
	report.AddSource(result.Diagnosis, f.sources)
	if call.json {
		err = call.writeJSON(result)
	} else {
		fmt.Fprintln(call.stderr) // The program may have left its last line open.
		err = result.WriteText(call.stdout, report.Options{Color: wantsColor(call.stdout)})
	}
	switch {
	case result.Stopped == shrink.Interrupted:
		return exitTrouble, err
	case result.Verdict != cause.Fault || result.Rate.Failures == 0:
		return exitInconclusive, err
	default:
		return exitOK, err
	}
}

func (f *traceFlags) options(call *invocation, shared *minimizeFlags) (shrink.Options, error) {
	options := shrink.Options{
		Program: process.Spec{Argv: call.program, Stdout: call.programStdout(), Stderr: call.stderr},
		Record:  recording.Record,
		Oracle:  shared.tool, Element: f.element, TimeLimit: shared.timeLimit, Timeout: shared.timeout,
	}
	maxSize, err := humanize.ParseBytes(f.maxSize)
	options.MaxSize = int64(maxSize)
	switch {
	case len(call.operands)+min(len(call.program), 1) != 1 || slices.Contains(call.operands, ""):
		return options, errors.New("minimize takes one trace, or a program after --")
	case shared.match != nil:
		return options, errors.New("--match needs --param or --lines: a trace has no output of its own")
	case shared.tool != "" && !slices.Contains(oracle.Names, shared.tool):
		return options, fmt.Errorf("--tool takes %s, not %q", strings.Join(oracle.Names, ", "), shared.tool)
	case f.element != "" && !slices.Contains(oracle.ElementNames, f.element):
		return options, fmt.Errorf("--element takes %s, not %q", strings.Join(oracle.ElementNames, ", "), f.element)
	case err != nil || options.MaxSize < 1:
		return options, fmt.Errorf("--max-size takes a size such as 500MB, not %q", f.maxSize)
	case len(call.operands) == 1:
		options.Trace = filepath.Clean(call.operands[0]) // A shell completes it with a slash.
		if overlaps(options.Trace, shared.out) {
			return options, errors.New("the result would replace the trace itself: choose another folder with -o")
		}
	}
	return options, nil
}

func overlaps(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// describeJob says what must be the same for a search to resume.
func describeJob(options shrink.Options) (outdir.Job, error) {
	job := outdir.Job{Command: []string{"minimize", options.Oracle, options.Element, options.Trace}}
	if options.Trace != "" {
		ranks, err := filepath.Glob(filepath.Join(options.Trace, "*", trace.FileName))
		job.Files = append(ranks, filepath.Join(options.Trace, trace.FileName))
		if errors.Is(err, filepath.ErrBadPattern) {
			err = nil
		}
		return job, err
	}
	program, err := process.Find(options.Program.Argv[0])
	job.Command = append(job.Command, options.Program.Argv...)
	job.Files = append([]string{program}, options.Program.Argv[1:]...)
	return job, err
}

// requireForMinimize names all that is missing. Without a chosen tool, the search does without the sanitizer.
func requireForMinimize(options *shrink.Options) error {
	needs := []func() (string, error){toolkit.Worker}
	if options.Trace == "" {
		needs = append(needs, toolkit.ToRecord(options.Program.Argv)...)
	}
	if slices.Contains(oracle.Tools, options.Oracle) {
		needs = append(needs, toolkit.Sanitizer)
	}
	_, options.NoSanitizer = toolkit.Sanitizer()
	return toolkit.Require(needs...)
}
