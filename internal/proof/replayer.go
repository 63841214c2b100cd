package proof

import (
	"context"
	"fmt"
	"time"

	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// A Replayer runs a trace once, from zeroed buffers. A serial run waits for
// each operation. A limit of zero leaves the time limit to the Replayer.
type Replayer func(ctx context.Context, t *trace.Trace, serial bool, limit time.Duration) (*replay.Result, error)

// On replays with a runner. It first closes the others, since a GPU is given
// one worker at a time.
func On(runner *replay.Runner, others ...*replay.Runner) Replayer {
	return func(ctx context.Context, t *trace.Trace, serial bool, limit time.Duration) (*replay.Result, error) {
		for _, other := range others {
			other.Close()
		}
		return runner.Run(ctx, t, replay.Trial{Serial: serial, Zeroed: true, TimeLimit: limit})
	}
}

// replayable refuses a trace with gaps. What is left out may be the very wait
// that seems to be missing.
func replayable(t *trace.Trace) error {
	for i := range t.Ops {
		if op := &t.Ops[i]; op.Kind == trace.Unsupported {
			return fmt.Errorf("a replay would leave out %s (%s)", op.Call, op.Detail)
		}
	}
	return nil
}
