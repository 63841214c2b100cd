package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"trace-triage/internal/command/run"
	"trace-triage/internal/program/launch"
	"trace-triage/internal/program/recording"
	"trace-triage/internal/text/shell"
)

func runCommand() command {
	return command{
		name:    "run",
		summary: "Run a program natively and under the right tools, and diagnose it.",
		usage:   []string{"run [flags] -- PROG [ARG...]"},
		examples: []string{
			"trace-triage run -- ./app input.dat",
			"trace-triage run -o evidence -- mpirun -n 2 ./app",
			"trace-triage run --tool coredump --timeout 10m -- python serve.py",
			"trace-triage run --poison --repeat 20 --match 'loss: nan' -- python train.py",
			"trace-triage run --param M=1,15,16,17 --param N=16,17 -- ./gemm {M} {N}",
		},
		declare: func(flags *pflag.FlagSet) action {
			chosen := declareRunFlags(flags)
			out := declareReportFlags(flags)
			return func(ctx context.Context, call *invocation) (exitStatus, error) {
				if err := out.format.choose(call); err != nil {
					return exitTrouble, err
				}
				options, err := chosen.options(call, flags)
				if err != nil {
					return exitTrouble, usageError(err.Error())
				}
				release, err := options.ClaimEvidence()
				if err != nil {
					return exitTrouble, err
				}
				defer release() //nolint:errcheck // The evidence is whole without that.
				if err := prepareReports(call, out, &options); err != nil {
					return exitTrouble, err
				}
				call.warnOfPipes()
				result, err := run.Diagnose(ctx, options)
				if err != nil {
					return exitTrouble, err
				}
				return answerRun(ctx, call, out, result)
			}
		},
	}
}

// prepareReports comes after the folder for the evidence is made, since a report may go there.
func prepareReports(call *invocation, out *reportFlags, options *run.Options) error {
	if err := out.prepareFiles(call, options.Check.Suppressions); err != nil {
		return err
	}
	for _, file := range out.files {
		if options.IsEvidence(file.path) {
			return fmt.Errorf("run writes %s itself: choose another name for --report", file.path)
		}
	}
	return nil
}

func answerRun(ctx context.Context, call *invocation, out *reportFlags, result *run.Result) (exitStatus, error) {
	fmt.Fprintln(call.stderr) // Set the answer off from the progress.
	status, err := out.answer(call, result, result.Diagnosis)
	// Last, since answering adds the source lines, and also after an interrupt.
	return status, errors.Join(err, result.WriteEvidence(context.WithoutCancel(ctx)))
}

// runFlags holds the flags that are options as they stand, and the text of the others.
type runFlags struct {
	run.Options
	tools, params []string
	match         string
	targetPercent float64
}

func declareRunFlags(flags *pflag.FlagSet) *runFlags {
	f := &runFlags{}
	flags.StringSliceVar(&f.tools, "tool", nil, "run only these `TOOLS`: native, memcheck, initcheck, racecheck, synccheck, gdb, coredump")
	flags.BoolVar(&f.All, "all", false, "go on to the other tools after a finding")
	flags.StringVarP(&f.Evidence, "output", "o", "", "keep the commands, versions, logs and a Markdown report in `FOLDER`")
	flags.StringVar(&f.match, "match", "", "count a run as failed if a line of its output matches `REGEX`")
	flags.Var((*timeLimit)(&f.Timeout), "timeout", "after this `TIME` (30s, 5m), report what the GPU is doing and stop the run")
	flags.IntVar(&f.Repeat, "repeat", 0, "run natively, or under each --tool, `N` times, and give the failure rate")
	flags.Float64Var(&f.targetPercent, "exclude-rate", 1, "with --repeat, say how many clean runs exclude this failure rate, in `PERCENT`")
	flags.BoolVar(&f.Poison, "poison", false, "fill fresh allocations with NaN bytes in native runs")
	flags.StringArrayVar(&f.params, "param", nil, "sweep {M} in the command over `M=1,2,3`, over a range as in M=1..64:8, or "+
		"over tuples as in M:N=1:2,3:4; several give their product")
	flags.StringVar(&f.Check.Suppressions, "suppressions", "", "pass this suppressions `FILE` to the sanitizer")
	flags.StringArrayVar(&f.Check.Kernels, "kernel-name", nil,
		"check only kernels whose name holds this `TEXT`, or that this sanitizer filter selects")
	flags.StringArrayVar(&f.Check.ExcludedKernels, "kernel-name-exclude", nil, "do not check kernels that `TEXT` selects")
	flags.StringArrayVar(&f.Check.Args, "sanitizer-arg", nil, "pass this `ARG` to the sanitizer, as in --sanitizer-arg=--leak-check=full")
	return f
}

func (f *runFlags) options(call *invocation, flags *pflag.FlagSet) (options run.Options, err error) {
	options = f.Options
	options.Record = recording.Record
	switch {
	case len(call.operands) > 0 && len(call.program) == 0:
		return options, fmt.Errorf(`put "--" before the program: trace-triage run -- %s`, shell.Quote(call.operands...))
	case len(call.operands) > 0:
		return options, fmt.Errorf(`unexpected %q before "--"`, call.operands[0])
	case len(call.program) == 0:
		return options, usageError("name a program: trace-triage run -- PROG [ARG...]")
	case flags.Changed("repeat") && (f.Repeat < 1 || f.Repeat > run.MostRepeats):
		return options, fmt.Errorf("--repeat must be between 1 and %d", run.MostRepeats)
	case !(f.targetPercent >= 1e-6 && f.targetPercent < 100):
		return options, usageError("--exclude-rate must be at least 0.000001 and below 100")
	}
	if options.Tools, err = run.ParseTools(f.tools); err != nil {
		return options, err
	}
	if options.Sweep, err = run.ParseSweep(f.params, call.program); err != nil {
		return options, err
	}
	if f.match != "" {
		if options.Match, err = launch.ParseMatch(f.match); err != nil {
			return options, fmt.Errorf("--match: %w", err)
		}
	}
	options.Command, options.TargetRate = call.program, f.targetPercent/100
	options.Stdin, options.Stdout, options.Stderr, options.Progress = call.stdin, call.programStdout(), call.stderr, call.notef
	return options, nil
}
