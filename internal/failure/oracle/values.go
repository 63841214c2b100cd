package oracle

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"trace-triage/internal/failure/values"
	"trace-triage/internal/gpu/signature"
	"trace-triage/internal/program/userline"
	"trace-triage/parser"
	"trace-triage/parser/cause"
	"trace-triage/replay"
	"trace-triage/replay/export"
	"trace-triage/replay/trace"
)

// Values sees the rebuilt code of Options.Code disagree with the recorded code by more than rounding.
var Values = &Definition{
	Name: "values", Tool: replay.Native, Stage: OnRequest,
	Finds: cause.WrongValue, Traits: Traits{Computed: true, AnyCount: true, AnyProducer: true},
	ChecksResults: true, Clean: "the two builds agree, apart from rounding",
	new: func(p *player) Oracle { return &valuesOracle{computed: computed{player: p}} },
}

type valuesOracle struct {
	computed
	chosen values.Tolerances // by the user
	// fixed holds the tolerance that applied to the whole trace. One by a part's typical value would shrink with its data.
	fixed values.Options
}

func (o *valuesOracle) Find(ctx context.Context, t *trace.Trace) (Observation, error) {
	if len(o.options.Code) == 0 {
		return Observation{Moot: "there is no rebuilt code to compare with (see --module)"}, nil
	}
	start, given := time.Now(), o.options.Tolerances
	o.chosen = values.Tolerances{RTol: cmp.Or(given.RTol, t.Header.RTol), ATol: cmp.Or(given.ATol, t.Header.ATol)}
	compared, seen, err := o.compare(ctx, t, values.Options{Tolerances: o.chosen, Element: signature.Named(o.options.Element)})
	if o.pace(time.Since(start)); len(seen.Faults) > 0 {
		o.fixed = compared.Fixed()
		o.show(seen.Faults[0], t.Ops[compared.First.B].Stream, signature.Named(compared.First.Element))
	}
	return seen, err
}

func (o *valuesOracle) Observe(ctx context.Context, t *trace.Trace) (Observation, error) {
	_, seen, err := o.compare(ctx, t, o.fixed)
	if err != nil {
		return refused(err)
	}
	return seen, nil
}

// Read runs the recorded code, whose values each launch of a comparison is given.
func (o *valuesOracle) Read(ctx context.Context, t *trace.Trace, probes []replay.Probe) ([][]byte, error) {
	return o.readWith(ctx, t, probes, map[trace.ModuleID]string{})
}

func (o *valuesOracle) compare(ctx context.Context, t *trace.Trace, options values.Options) (*values.Comparison, Observation, error) {
	rebuilt := values.Replayer(o.run)
	recorded := rebuilt.With(map[trace.ModuleID]string{})
	compared, err := values.Compare(ctx, values.Run{Trace: t, Replay: recorded}, values.Run{Trace: t, Replay: rebuilt, Altered: true}, options)
	if err != nil {
		return nil, Observation{}, err
	}
	seen := Observation{Moved: o.latest.Moved, Doubt: o.latest.Doubt}
	if first := compared.First; first != nil {
		seen.Faults = []Fault{wrongValue(t, first)}
		seen.Log = seen.Faults[0].Explanation + "\n"
	} else {
		seen.Unresolved = whyUnjudged(&compared.Result)
	}
	return compared, seen, nil
}

func whyUnjudged(result *values.Result) string {
	if result.Fault != "" {
		return "the rebuilt code fails: " + result.Fault
	} else if len(result.Cuts) > 0 {
		return "not all the work was compared"
	}
	for _, step := range result.Steps {
		if step.Outcome == values.Untyped {
			return "some bytes differ whose type is not known (see --element)"
		}
	}
	return ""
}

func wrongValue(t *trace.Trace, wrong *values.Finding) Fault {
	op := &t.Ops[wrong.B]
	name := t.Kernels[op.Launch.Kernel].Name
	f := &cause.Finding{
		Kind: cause.WrongValue, Title: "the two builds disagree in kernel " + parser.BareName(name), OnDevice: true,
		Kernel: parser.BareName(name), Signature: parser.Demangle(name), Size: uint64(signature.Named(wrong.Element).Size),
		Count: int(wrong.Wrong),
		Explanation: fmt.Sprintf("In %v, %s The worst is %s in the rebuilt code, against %s in the recorded code.",
			wrong.At, wrong.Count(), wrong.Worst.B, wrong.Worst.A),
		Pattern: fmt.Sprintf("The output is %s. %s", wrong.Describe(), strings.Join(wrong.Pattern(), " ")),
	}
	if wrong.Blocks != nil && len(wrong.Blocks.Wrong) > 0 {
		f.Block = new(parser.Dim3(wrong.Blocks.Wrong[0]))
	}
	userline.Attribute(f, t, op)
	return Fault{Fault: replay.Fault{
		Finding: f, Op: op.ID, Buffer: wrong.At.Buffer, Side: replay.Inside, Offset: wrong.Ends[0].Offset, Places: wrong.Ends[:],
	}}
}

// Present also notes the chosen tolerances, so that a replay of the result judges by them too.
func (o *valuesOracle) Present(t *trace.Trace) *trace.Trace {
	t = o.computed.Present(t)
	t.Header.RTol, t.Header.ATol = o.chosen.RTol, o.chosen.ATol
	return t
}

// Export keeps the oracle's name, by which the reproducer runs both builds and compares that read-back.
func (o *valuesOracle) Export(t *trace.Trace, _ *cause.Finding) (*trace.Trace, export.Options) {
	return t, export.Options{
		Element: o.exportedElement(), Rebuilt: o.options.Code, RTol: *o.fixed.RTol, ATol: *o.fixed.ATol,
	}
}

func (*valuesOracle) Instrumentation() string {
	return "The trials ran both builds without a sanitizer, and judged each launch on equal inputs."
}
