package cli

import (
	"context"
	"errors"

	"github.com/spf13/pflag"
)

type inputFlags struct {
	params []string
}

func declareInputFlags(flags *pflag.FlagSet) *inputFlags {
	own := &inputFlags{}
	flags.StringArrayVar(&own.params, "param", nil, "shrink the integer that {NAME} stands for")
	return own
}

func (f *inputFlags) given() bool { return len(f.params) > 0 }

func (f *inputFlags) minimize(context.Context, *invocation, *minimizeFlags) (exitStatus, error) {
	return exitTrouble, errors.New("--param is not built yet")
}
