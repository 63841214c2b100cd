package minimize

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/dustin/go-humanize"

	"trace-triage/internal/failure"
	"trace-triage/internal/failure/oracle"
	"trace-triage/internal/gpu/dataflow"
	"trace-triage/internal/gpu/edit"
	"trace-triage/replay"
	"trace-triage/replay/schedule"
	"trace-triage/replay/trace"
)

// fromItsInputs takes the launch that computed a bad value out of the trace, with its inputs as they were.
// That launch is the culprit, and through a model's weights it depends on every step before it.
// If it does not fail alike alone, the result is the failure as it was found.
func (j *traceJob) fromItsInputs(ctx context.Context, whole *oracle.Detection) (*oracle.Detection, error) {
	t, fault := whole.Trace, whole.Fault()
	index := edit.IndexOf(t, fault.Op)
	if !fault.Traits().Computed || t.Header.Oracle != "" || index < 1 {
		return whole, nil
	}
	inputs := inputsOf(t, index, fault.Traits())
	if len(inputs) == 0 {
		return whole, nil
	}
	alone, err := j.withInputs(ctx, whole, index, inputs)
	if err != nil {
		return whole, err
	}
	whole.Close()
	found, err := oracle.Detect(ctx, whole.Present(alone), whole.Definition(), j.oracleOptions())
	if err != nil || !found.Found() {
		return whole, err
	}
	if again := found.Fault(); !failure.Same(again.Finding, fault.Finding, failure.InReplay) || !slices.Equal(again.Places, fault.Places) {
		found.Close()
		return whole, nil
	}
	turn := 0
	for _, op := range t.Ops[:index+1] {
		if op.Launch != nil && op.Site == t.Ops[index].Site && op.Launch.Kernel == t.Ops[index].Launch.Kernel {
			turn++
		}
	}
	since := ""
	if t.Header.StartAt > 0 {
		since = ", counted from the start of the recording"
	}
	j.state.note(fmt.Sprintf("This happens the %s time that the program makes this launch%s. "+
		"The result starts from its inputs as they were then.", humanize.Ordinal(turn), since))
	return found, nil
}

// inputsOf lists a launch's tensors. Where it has none, whole buffers serve, unless they are large or their producers matter.
func inputsOf(t *trace.Trace, index int, traits oracle.Traits) []dataflow.Array {
	const maxSize = 256 << 20
	if tensors := t.Ops[index].Tensors(); len(tensors) > 0 || !traits.AnyProducer {
		return slices.DeleteFunc(dataflow.Arrays(t, tensors, nil), dataflow.Array.IsFresh)
	}
	buffers := dataflow.Arrays(t, nil, t.Reach()[index])
	if slices.ContainsFunc(buffers, func(a dataflow.Array) bool { return a.Size > maxSize }) {
		return nil
	}
	return buffers
}

// withInputs returns a trace of one launch, after uploads of what its inputs held.
func (j *traceJob) withInputs(ctx context.Context, whole *oracle.Detection, index int, inputs []dataflow.Array) (*trace.Trace, error) {
	t, launch := whole.Trace, &whole.Trace.Ops[index]
	var probes []replay.Probe
	for _, input := range inputs {
		probes = append(probes, replay.Probe{After: t.Ops[index-1].ID, At: input.At, Size: input.Size})
	}
	contents, err := whole.Read(ctx, t.WithOps(t.Ops[:index]), probes)
	if err != nil {
		return nil, err
	}
	// The new blobs must not go into the user's own recording.
	dir, err := os.MkdirTemp(j.out.Scratch(), "alone-")
	if err != nil {
		return nil, err
	}
	alone := schedule.NewOrder(t).Subtrace([]int{index}).Trimmed()
	if err := alone.Save(dir); err != nil {
		return nil, err
	}
	alone.Blobs = trace.BlobsOf(dir)
	var uploads []trace.Op
	for n, input := range inputs {
		if contents[n] == nil {
			continue
		}
		blob, err := alone.Blobs.Put(contents[n])
		if err != nil {
			return nil, err
		}
		upload := trace.Op{Kind: trace.Upload, Stream: launch.Stream, Dst: input.At, Size: input.Size, Data: &trace.Data{Blob: blob}}
		if input.Tensor != nil {
			upload.Annotate().Tensors = []trace.Tensor{*input.Tensor}
		}
		uploads = append(uploads, upload)
	}
	return edit.Insert(alone, edit.IndexOf(alone, launch.ID), uploads...), nil
}
