package cli

import (
	"context"

	"github.com/spf13/pflag"
)

func triageCommand() command {
	return command{
		summary:  "Name the earliest causal fault in CUDA logs.",
		usage:    []string{"[flags] [LOG...]"},
		examples: []string{"compute-sanitizer ./app 2>&1 | trace-triage"},
		declare: func(*pflag.FlagSet) action {
			return func(context.Context, *invocation) (exitStatus, error) {
				return exitTrouble, usageError("log triage is not built yet")
			}
		},
	}
}
