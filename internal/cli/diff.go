package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"trace-triage/internal/diffreport"
	"trace-triage/internal/oracle"
	"trace-triage/internal/process"
	"trace-triage/internal/recording"
	"trace-triage/parser/cause"
	"trace-triage/replay"
)

type diffFlags struct {
	instrument     string
	prove, full    bool
	html, perfetto string
	out            string
	force          bool
	timeout        time.Duration
}

func diffCommand() command {
	return command{
		name:    "diff",
		summary: "Compare an original schedule with an instrumented one, and name the missing wait.",
		usage: []string{
			"diff [flags] -- PROG [ARG...]",
			"diff [flags] TRACE TRACE",
			"diff [flags] --instrument TOOL TRACE",
		},
		examples: []string{
			"trace-triage diff --html race.html -- ./app",
			"trace-triage diff good.trace bad.trace",
			"trace-triage diff --instrument memcheck -- python train.py",
		},
		declare: func(flags *pflag.FlagSet) action {
			var f diffFlags
			flags.StringVar(&f.instrument, "instrument", "", "`HOW` to change the second run: sync (the default), blocking, memcheck, initcheck, racecheck or synccheck")
			flags.BoolVar(&f.prove, "prove", false, "for two traces: replay on the GPU to confirm the missing waits, as is done for a program")
			flags.StringVar(&f.html, "html", "", "write a page with the timelines to `FILE`")
			flags.StringVar(&f.perfetto, "perfetto", "", "write Chrome trace JSON to `FILE`")
			flags.BoolVar(&f.full, "full", false, "print the whole diff, however long")
			flags.StringVarP(&f.out, "output", "o", "", "keep a program's recordings in `FOLDER`")
			flags.BoolVar(&f.force, "force", false, "replace the recordings in FOLDER, or a FILE that diff did not write")
			flags.Var((*timeLimit)(&f.timeout), "timeout", "stop a run or a replay after this `TIME` (30s, 5m)")
			return f.run
		},
	}
}

func (f *diffFlags) run(ctx context.Context, call *invocation) (exitStatus, error) {
	if err := f.check(call); err != nil {
		return exitTrouble, err
	}
	answer, err := f.compare(ctx, call)
	if err != nil {
		return exitTrouble, err
	}
	f.suggest(answer, call)
	if call.json {
		err = call.writeJSON(answer)
	} else {
		err = answer.WriteText(call.stdout, f.full)
	}
	if err := errors.Join(err, f.writePictures(answer)); err != nil {
		return exitTrouble, err
	}
	if answer.Same() {
		return exitOK, nil
	}
	return exitFault, nil
}

// tool is the sanitizer tool that --instrument names, or empty.
func (f *diffFlags) tool() replay.Tool {
	if tool, err := replay.ParseTool(f.instrument); err == nil && tool != replay.Native {
		return tool
	}
	return ""
}

func (f *diffFlags) check(call *invocation) error {
	records := slices.Contains([]recording.Instrument{recording.Sync, recording.Blocking}, recording.Instrument(f.instrument))
	hasProgram := len(call.program) > 0
	switch {
	case f.instrument != "" && !records && f.tool() == "":
		return usageError(fmt.Sprintf("unknown instrument %q: choose sync, blocking, memcheck, initcheck, racecheck or synccheck", f.instrument))
	case hasProgram && len(call.operands) > 0:
		return usageError("give either traces or a program after --, not both")
	case !hasProgram && (records || f.out != ""):
		return usageError("--output and --instrument sync or blocking need a program after --")
	case !hasProgram && f.tool() != "" && len(call.operands) != 1:
		return usageError("--instrument " + f.instrument + " needs one trace, or a program after --")
	case !hasProgram && f.tool() == "" && len(call.operands) != 2:
		return usageError("diff needs two traces, or a program after --")
	}
	return f.checkPictures()
}

func (f *diffFlags) compare(ctx context.Context, call *invocation) (*diffreport.Report, error) {
	if len(call.program) > 0 {
		call.warnOfPipes()
		return f.compareRecordings(ctx, call)
	}
	if f.tool() == "" && !f.prove {
		call.dieOnInterrupt()
	}
	runs, err := diffreport.Open(call.operands...)
	if err != nil {
		return nil, err
	}
	if f.tool() != "" {
		return f.compareUnderTool(ctx, call, runs[0])
	}
	answer := diffreport.Compare(runs[0], runs[1])
	if f.prove {
		return answer, f.settleByReplay(ctx, call, answer)
	}
	return answer, nil
}

func (f *diffFlags) suggest(answer *diffreport.Report, call *invocation) {
	next := func(why string, words ...string) {
		answer.NextSteps = append(answer.NextSteps, cause.Step{Why: why, Command: process.Quote(append([]string{"trace-triage"}, words...)...)})
	}
	subject := append([]string{"--"}, call.program...)
	if len(call.program) == 0 {
		subject = []string{answer.Subject().Name}
	}
	switch {
	case answer.Tool != nil && answer.Tool.Finding != "" && len(call.program) > 0:
		next("diagnose the fault", slices.Concat([]string{"run", "--tool", f.instrument}, subject)...)
	case answer.Tool != nil && answer.Tool.Finding != "":
		next("diagnose the fault", "replay", "--tool", f.instrument, subject[0])
	case answer.Tool != nil && answer.Tool.BlamesSchedule() && len(answer.A.Command) > 0:
		next("find the missing wait", append([]string{"diff", "--"}, answer.A.Command...)...)
	case len(answer.Confirmed) > 0: // Left to choose, minimize would take any sanitizer's finding first.
		next("shrink it to a small program", append([]string{"minimize", "--tool", oracle.Schedule}, subject...)...)
	case answer.Tool == nil && answer.Cause != nil:
		next("shrink it to a small program", append([]string{"minimize"}, subject...)...)
	case answer.SuspectCount > 0 && answer.Proof == nil:
		next("test the suspects on a GPU", append([]string{"diff", "--prove"}, call.operands...)...)
	}
}
