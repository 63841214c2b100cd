package inputs

import (
	"fmt"
	"strconv"

	"trace-triage/internal/toolkit"
	"trace-triage/replay"
)

// Sanitizer returns the Wrapper and the Env that run a command under one of compute-sanitizer's tools.
func Sanitizer(tool string) (wrapper, env []string, err error) {
	// A program may load data for minutes before its first CUDA call.
	args := []string{"--tool", tool, "--launch-timeout", "0", "--target-processes", "all"}
	switch tool {
	case "memcheck":
		// A small overrun is not seen if it lands in the next allocation, or stays in a pool.
		args, env = append(args, "--padding", strconv.Itoa(replay.Padding)), toolkit.PoolsOff()
	case "initcheck":
		env = toolkit.PoolsOff()
	case "racecheck", "synccheck":
	default:
		return nil, nil, fmt.Errorf("--param and --lines have no tool %q: choose memcheck, racecheck, initcheck or synccheck", tool)
	}
	sanitizer, err := toolkit.Sanitizer()
	return append([]string{sanitizer}, args...), env, err
}
