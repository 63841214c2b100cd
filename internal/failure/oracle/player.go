package oracle

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"trace-triage/internal/failure"
	"trace-triage/internal/failure/sticky"
	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/export"
	"trace-triage/replay/trace"
)

// A player is the part that all oracles share: it runs trials within a time limit, and has the defaults of [Oracle].
type player struct {
	definition *Definition
	runner     *replay.Runner
	options    Options
	limit      time.Duration // zero for the runner's own
	latest     Observation   // of the latest replay
}

func newPlayer(d *Definition, options Options) (*player, error) {
	runner, err := replay.NewRunner(replay.Options{Tool: d.Tool, Code: options.Code})
	return &player{definition: d, runner: runner, options: options, limit: options.Timeout}, err
}

func (p *player) Definition() *Definition { return p.definition }

func (p *player) Close() { p.runner.Close() }

func (p *player) run(ctx context.Context, t *trace.Trace, trial replay.Trial) (*replay.Result, error) {
	if p.options.OnTrial != nil {
		p.options.OnTrial()
	}
	trial.TimeLimit = cmp.Or(p.limit, trial.TimeLimit)
	result, err := p.runner.Run(ctx, t, trial)
	if err == nil {
		p.latest = observationOf(result)
	}
	return result, err
}

// pace limits later trials by the time that the whole trace took. A part that
// takes far longer is waiting for something that was dropped.
func (p *player) pace(whole time.Duration) {
	const margin = 10 * time.Second // for loading code, or compiling it from PTX
	if p.limit == 0 {
		p.limit = margin + 5*whole
	}
}

func (p *player) Read(ctx context.Context, t *trace.Trace, probes []replay.Probe) ([][]byte, error) {
	return p.readWith(ctx, t, probes, nil)
}

func (p *player) readWith(ctx context.Context, t *trace.Trace, probes []replay.Probe, code map[trace.ModuleID]string) ([][]byte, error) {
	probes = slices.Clone(probes)
	for i := range probes {
		probes[i].WantBytes = true
	}
	result, err := p.run(ctx, t, replay.Trial{Serial: true, Probes: probes, Code: code})
	if err != nil {
		return nil, err
	}
	contents := make([][]byte, len(probes))
	for i, reading := range result.Readings {
		contents[i] = reading.Bytes
	}
	return contents, nil
}

func (*player) Within(_, _ Fault) bool { return true }

func (*player) ShownByProgram(t *trace.Trace, fault *cause.Finding) bool { return InOutput(t, fault) }

// InOutput reports whether a diagnosis of the recorded program's output names a fault.
func InOutput(t *trace.Trace, fault *cause.Finding) bool {
	if t.Outcome == nil {
		return false
	}
	own, err := cause.Diagnose(strings.NewReader(t.Outcome.Output))
	return err == nil && own.Cause != nil && failure.Same(own.Cause, fault, failure.InProgram)
}

func (*player) Present(t *trace.Trace) *trace.Trace { return t }

// Export has the reproducer run under the oracle's tool.
func (p *player) Export(t *trace.Trace, _ *cause.Finding) (*trace.Trace, export.Options) {
	watched := *t
	watched.Header.Oracle = string(p.definition.Tool)
	return &watched, export.Options{}
}

func (p *player) Reproduced(fault *cause.Finding, output *cause.Diagnosis, failed bool) bool {
	switch {
	case p.definition.ChecksResults: // The reproducer checks its results too, and must not have crashed instead.
		return failed && output.Cause == nil && len(output.FollowOn) == 0
	case fault.Tool == "driver":
		want, _ := sticky.Named(fault.Error)
		return slices.ContainsFunc(output.FollowOn, func(echo cause.Message) bool { return want.Is(echo.Error) })
	default:
		return output.Cause != nil && failure.Same(output.Cause, fault, failure.InProgram)
	}
}

func (p *player) Instrumentation() string {
	return p.trialsRan() + ", waiting after each operation, which changes the schedule."
}

func (p *player) trialsRan() string {
	if p.definition.NeedsSanitizer() {
		return "The trials ran under " + string(p.definition.Tool)
	}
	return "The trials ran without a sanitizer"
}
