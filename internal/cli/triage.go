package cli

import (
	"context"
	"io"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"trace-triage/internal/command/each"
	"trace-triage/internal/host/logfiles"
	"trace-triage/internal/host/outdir"
	"trace-triage/internal/host/process"
	"trace-triage/internal/report"
	"trace-triage/parser/cause"
)

func triageCommand() command {
	return command{
		summary: "Name the earliest causal fault in CUDA logs.",
		usage:   []string{"[flags] [LOG...]"},
		examples: []string{
			"compute-sanitizer ./app 2>&1 | trace-triage",
			"trace-triage --source src memcheck.log racecheck.log",
			"trace-triage --baseline known.json --format sarif rank*.log",
			"trace-triage --each nightly-logs.zip",
		},
		declare: func(flags *pflag.FlagSet) action {
			separate := flags.Bool("each", false, "take each file for a job of its own, and rank the findings by how many jobs have them")
			out := declareReportFlags(flags)
			return func(ctx context.Context, call *invocation) (exitStatus, error) {
				if len(call.operands)+len(call.program) == 0 && process.IsTerminal(call.stdin) {
					return exitTrouble, triageCommand().writeHelp(call.stderr, flags)
				}
				return triage(ctx, call, out, *separate)
			}
		},
	}
}

func triage(ctx context.Context, call *invocation, out *reportFlags, separate bool) (exitStatus, error) {
	if err := out.prepare(call); err != nil {
		return exitTrouble, err
	}
	logs := slices.Concat(call.operands, call.program)
	for _, file := range out.files {
		if err := outdir.CheckLogFolders(file.path, logs); err != nil {
			return exitTrouble, err
		}
	}
	source, err := logfiles.Open(logs, call.stdin, call.notef)
	if err != nil {
		return exitTrouble, err
	}
	signal.Ignore(syscall.SIGPIPE) // so that a closed output is an error with a message
	if separate {
		call.dieOnInterrupt()
		jobs, err := each.Diagnose(context.WithoutCancel(ctx), source, out.baseline)
		if err != nil {
			return exitTrouble, err
		}
		report.AddSource(jobs.Diagnosis, out.sources)
		return out.write(call, jobs, jobs.Diagnosis, statusOf(jobs.Gate))
	}
	d, err := diagnoseLogs(ctx, call, source, cause.Options{MarkKnown: out.baseline.MarkKnown})
	if err != nil {
		return exitTrouble, err
	}
	return out.answer(call, d, d)
}

// announceEvery is how often a log that has not ended is checked for its first fault.
const announceEvery = 200 * time.Millisecond

// diagnoseLogs reads the logs as one job to their end or, on an interrupt, answers for what it has.
func diagnoseLogs(ctx context.Context, call *invocation, source *logfiles.Source, options cause.Options) (*cause.Diagnosis, error) {
	analyzer, live := cause.NewAnalyzer(options), source.IsLive()
	done := make(chan error, 1)
	go func() {
		done <- source.Walk(ctx, func(name string, text io.Reader) error { return analyzer.ReadLog(name, text) })
	}()
	ticker := time.NewTicker(announceEvery)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			if ctx.Err() != nil {
				return interrupted(analyzer.Diagnosis()), nil
			}
			d := analyzer.Diagnosis()
			d.Caveats = append(d.Caveats, source.Caveats()...)
			return d, err
		case <-ctx.Done():
			return interrupted(analyzer.Diagnosis()), nil
		case <-ticker.C:
			if first := analyzer.Earliest(); live && first != nil {
				call.notef("first fault, at log line %d: %s", first.LogLine, report.Headline(first))
				live = false
			}
		}
	}
}

func interrupted(d *cause.Diagnosis) *cause.Diagnosis {
	if d.Verdict == cause.Clean {
		d.Verdict, d.Summary = cause.Inconclusive, "no errors so far"
	}
	d.Unexplained = append(d.Unexplained, cause.Failure{Kind: cause.CutLog, Text: "reading was interrupted", Count: 1})
	d.Caveats = append(d.Caveats, "Reading was interrupted, so this covers only the start of the input.")
	return d
}
