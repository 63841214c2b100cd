package replay

import (
	"errors"
	"fmt"
	"slices"

	"trace-triage/internal/ptx"
	"trace-triage/parser"
	"trace-triage/replay/trace"
)

// OnlyBlock returns a trace in which every launch of a kernel whose grid has
// the block runs only that block, with the rest of its cluster. The kernel is
// given by its bare or mangled name.
func OnlyBlock(t *trace.Trace, kernel string, block trace.Dim) (*trace.Trace, error) {
	named := map[trace.KernelID]bool{}
	for id, declared := range t.Kernels {
		named[id] = declared.Name == kernel || parser.BareName(declared.Name) == kernel
	}
	ops := slices.Clone(t.Ops)
	refusal := fmt.Errorf("the trace has no launch of %s", kernel)
	for i, op := range ops {
		switch {
		case op.Launch == nil || !named[op.Launch.Kernel]:
		case op.Launch.Cooperative:
			return nil, fmt.Errorf("%s is launched cooperatively, so its blocks may wait for each other and cannot run alone", kernel)
		case op.Launch.Grid.Contains(block):
			narrowed := *op.Launch
			narrowed.Blocks = clusterAround(op.Launch, block)
			ops[i].Launch, refusal = &narrowed, nil
		case refusal != nil:
			refusal = fmt.Errorf("block %v is outside the grid of %s, which is %v", block, kernel, op.Launch.Grid)
		}
	}
	if refusal != nil {
		return nil, refusal
	}
	narrowed := t.WithOps(ops)
	for module := range ptx.GuardedModules(narrowed) {
		if _, err := ptx.Of(t, module); errors.Is(err, ptx.ErrNone) {
			return nil, fmt.Errorf("a block of %s cannot run alone: %w; build it with -arch=%s, which keeps the PTX", kernel, err, t.Header.GPU.Architecture)
		} else if err != nil {
			return nil, err
		}
	}
	return narrowed, nil
}

func clusterAround(launch *trace.KernelLaunch, block trace.Dim) []trace.BlockSpan {
	var cluster trace.Dim
	for axis := range block {
		cluster[axis] = max(1, launch.Cluster[axis])
		block[axis] -= block[axis] % cluster[axis]
	}
	var rows []trace.BlockSpan
	for member := int64(0); member < cluster.Count(); member += int64(cluster[0]) {
		first := launch.Grid.Index(block) + launch.Grid.Index(cluster.At(member))
		rows = append(rows, trace.BlockSpan{First: first, Count: int64(cluster[0])})
	}
	return rows
}
