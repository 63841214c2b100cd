package oracle

import (
	"cmp"
	"context"
	"slices"
	"time"

	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// A player is the part that all oracles share: it runs trials within a time limit.
type player struct {
	name    string
	runner  *replay.Runner
	options Options
	limit   time.Duration // zero for the runner's own
}

func (p *player) Name() string { return p.name }

func (p *player) Close() { p.runner.Close() }

func (*player) Present(t *trace.Trace) *trace.Trace { return t }

func (p *player) run(ctx context.Context, t *trace.Trace, trial replay.Trial) (*replay.Result, error) {
	if p.options.OnTrial != nil {
		p.options.OnTrial()
	}
	trial.TimeLimit = cmp.Or(p.limit, trial.TimeLimit)
	return p.runner.Run(ctx, t, trial)
}

// pace limits later trials by the time that the whole trace took. A part that
// takes far longer is waiting for something that was dropped.
func (p *player) pace(whole time.Duration) {
	const margin = 10 * time.Second // for compiling a module from its PTX
	if p.limit == 0 {
		p.limit = margin + 5*whole
	}
}

func (p *player) Read(ctx context.Context, t *trace.Trace, probes []replay.Probe) ([][]byte, error) {
	probes = slices.Clone(probes)
	for i := range probes {
		probes[i].WantBytes = true
	}
	result, err := p.run(ctx, t, replay.Trial{Serial: true, Probes: probes})
	if err != nil {
		return nil, err
	}
	contents := make([][]byte, len(probes))
	for i, reading := range result.Readings {
		contents[i] = reading.Bytes
	}
	return contents, nil
}

// observationOf keeps the faults of GPU code. A tool also objects to copies of
// unwritten memory, which are common and which dropping any launch would cause.
func observationOf(result *replay.Result) Observation {
	seen := Observation{Log: string(result.Log)}
	for _, fault := range result.Faults {
		if fault.OnDevice {
			seen.Faults = append(seen.Faults, Fault{Fault: fault, Flood: result.Ending == replay.Flooded})
		}
	}
	switch result.Ending {
	case replay.TimedOut:
		seen.Unresolved = "it ran out of time"
	case replay.Died:
		seen.Unresolved = "the worker died"
	case replay.Flooded:
		seen.Unresolved = "it printed too much"
	case replay.Stopped:
		seen.Unresolved = "it was stopped early"
	}
	return seen
}
