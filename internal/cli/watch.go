package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"trace-triage/internal/command/watch"
	"trace-triage/internal/host/process"
	"trace-triage/internal/report"
)

func watchCommand() command {
	return command{
		name:    "watch",
		summary: "Run a program once at full speed, and report on a fault or a hang.",
		usage:   []string{"watch [flags] -- PROG [ARG...]"},
		examples: []string{
			"trace-triage watch -- python serve.py",
			"trace-triage watch -o reports --timeout 5m -- torchrun --nproc-per-node 8 train.py",
			"srun trace-triage watch -o reports -- ./app",
		},
		declare: declareWatch,
	}
}

func declareWatch(flags *pflag.FlagSet) action {
	var o watch.Options
	flags.StringVarP(&o.Out, "output", "o", "", "also keep each report, and its core dump, in `FOLDER`; ranks may share one")
	flags.Var((*timeLimit)(&o.Timeout), "timeout", "report after this `TIME` (30s, 5m) without GPU work; the program goes on")
	flags.BoolVar(&o.Dump, "dump", false,
		"at --timeout or the signal, take a core dump: it shows which kernels run, and where, but ends the program's GPU work")
	request := flags.String("report-on", "PWR", "report when trace-triage gets this `SIGNAL`, and do not pass it on")
	sources := flags.StringArray("source", nil, "look under `FOLDER` for the source line; may be repeated")
	return func(ctx context.Context, call *invocation) (_ exitStatus, err error) {
		if len(call.operands) > 0 || len(call.program) == 0 {
			return exitTrouble, usageError("name the program after --, as in: trace-triage watch -- ./app")
		}
		o.Program = process.Spec{Argv: call.program, Stdin: call.stdin, Stdout: call.programStdout(), Stderr: call.stderr}
		if o.Program.Withheld, err = process.ParseSignal(*request); err != nil {
			return exitTrouble, usageError("--report-on: " + err.Error())
		}
		if o.Out != "" {
			if err := os.MkdirAll(o.Out, 0o777); err != nil {
				return exitTrouble, fmt.Errorf("-o: %w", err)
			}
		}
		o.Notef, o.Deliver = call.notef, func(r *watch.Report) {
			report.AddSource(r.Diagnosis, *sources)
			if err := errors.Join(call.printReport(r), appendReport(o.Out, r)); err != nil {
				call.notef("a report was not written: %v", err)
			}
		}
		outcome, err := watch.Run(ctx, o)
		return exitStatus(outcome.Status), err
	}
}

// printReport writes in one piece, since other ranks share the stream. Of a rank that only went with its job, a line is enough.
func (call *invocation) printReport(r *watch.Report) (err error) {
	switch {
	case call.json:
		err = call.writeJSON(r)
	case r.Reason == watch.Ended:
		_, err = io.WriteString(call.stderr, r.Line())
	default:
		_, err = io.WriteString(call.stderr, r.Text())
	}
	return err
}

// appendReport overwrites nothing, so a folder can serve every rank and every restart of a job.
func appendReport(dir string, r *watch.Report) error {
	if dir == "" {
		return nil
	}
	file, err := os.OpenFile(filepath.Join(dir, r.Name()+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(r.Text())
	return errors.Join(err, file.Close())
}
