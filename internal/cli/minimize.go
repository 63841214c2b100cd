package cli

import (
	"context"
	"regexp"
	"time"

	"github.com/spf13/pflag"
)

// minimizeFlags are the flags that traces and a program's own inputs share.
type minimizeFlags struct {
	out       string
	force     bool
	timeLimit time.Duration
	timeout   time.Duration
	tool      string
	match     *regexp.Regexp
}

func minimizeCommand() command {
	return command{
		name:    "minimize",
		summary: "Shrink a failure to the least that still fails in the same way.",
		usage: []string{
			"minimize [flags] TRACE",
			"minimize [flags] -- PROG [ARG...]",
			"minimize [flags] --param NAME=VALUE -- PROG {NAME}",
			"minimize [flags] --lines FILE -- PROG {lines}",
		},
		examples: []string{
			"trace-triage minimize -o small -- ./app",
			"trace-triage minimize --param M=97 --param N=16..4096:16 -- ./matmul {M} {N}",
			"trace-triage minimize -o small --lines input.txt -- ./app {lines}",
		},
		declare: declareMinimize,
	}
}

func declareMinimize(flags *pflag.FlagSet) action {
	var shared minimizeFlags
	flags.StringVarP(&shared.out, "output", "o", "", "write the result into `FOLDER` (default minimized, or the next free minimized-N)")
	flags.BoolVar(&shared.force, "force", false, "write into a folder that holds other files")
	flags.Var((*timeLimit)(&shared.timeLimit), "time-limit", "end the search after this `TIME` (30s, 5m), and keep the best so far")
	flags.Var((*timeLimit)(&shared.timeout), "timeout", "stop a trial after this `TIME` (default: from the first failing run)")
	flags.StringVar(&shared.tool, "tool", "", "see the failure with this `TOOL`: memcheck, racecheck, initcheck, synccheck or native; for a trace also nan or schedule")
	flags.Func("match", "the failure is output that matches `REGEX`", func(pattern string) (err error) {
		if _, err = regexp.Compile(pattern); err == nil {
			shared.match, err = regexp.Compile("(?m)" + pattern)
		}
		return err
	})
	work, own := declareTraceFlags(flags), declareInputFlags(flags)
	return func(ctx context.Context, call *invocation) (exitStatus, error) {
		call.warnOfPipes()
		if own.given() {
			return own.minimize(ctx, call, &shared)
		}
		return work.minimize(ctx, call, &shared)
	}
}
