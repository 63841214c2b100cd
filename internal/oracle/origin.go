package oracle

import (
	"context"
	"slices"

	"trace-triage/internal/signature"
	"trace-triage/replay"
	"trace-triage/replay/trace"
)

// readBudget bounds the bytes that one replay brings back to look for a NaN.
const readBudget = 128 << 20

// A sighting is a non-finite element, as it is after the operation at an index.
type sighting struct {
	op    int
	at    trace.Pointer
	class class
}

// A tracker follows a non-finite value back to the launch that computed it. It
// passes over those that the program asked for: uploads, fills and masks.
type tracker struct {
	*nanOracle
	t     *trace.Trace
	reach [][]trace.BufferID
	// intended holds the operations that only put or pass on a deliberate value of a class.
	intended map[sighting]bool
	// doubtful is the first NaN that looked deliberate only since no data causes it.
	doubtful *sighting
}

func newTracker(o *nanOracle, t *trace.Trace) *tracker {
	return &tracker{nanOracle: o, t: t, reach: t.Reach(), intended: map[sighting]bool{}}
}

// firstOrigin returns where the first unintended value in the read-backs arose, or nil.
func (k *tracker) firstOrigin(ctx context.Context, readBacks []trace.Op) (*sighting, error) {
	for len(readBacks) > 0 {
		var probes []replay.Probe
		for size := int64(0); len(readBacks) > 0 && size < readBudget; readBacks = readBacks[1:] {
			op := readBacks[0]
			probe := replay.Probe{After: op.ID, At: op.Src, Size: op.Size}
			if op.Shape != nil {
				probe.Size = 0
			}
			probes, size = append(probes, probe), size+op.Size
		}
		sightings, err := k.look(ctx, probes)
		if err != nil {
			return nil, err
		}
		for _, seen := range sightings {
			if origin, err := k.origin(ctx, seen); origin != nil || err != nil {
				return origin, err
			}
		}
	}
	return nil, nil
}

// look returns a sighting of each class under each probe.
func (k *tracker) look(ctx context.Context, probes []replay.Probe) ([]sighting, error) {
	if len(probes) == 0 {
		return nil, nil
	}
	counts, err := k.count(ctx, k.upTo(IndexOf(k.t, probes[len(probes)-1].After)), probes)
	var sightings []sighting
	for i, counted := range counts {
		id := probes[i].At.Buffer
		for c, bad := range counted.of {
			if bad.count > 0 {
				at := trace.Pointer{Buffer: id, Offset: bad.middle * int64(k.types[id].Size)}
				sightings = append(sightings, sighting{IndexOf(k.t, probes[i].After), at, class(c)})
			}
		}
	}
	return sightings, err
}

// origin returns the launch that first computed what was seen, or nil if it is deliberate.
func (k *tracker) origin(ctx context.Context, seen sighting) (*sighting, error) {
	made, err := k.onset(ctx, seen)
	key := sighting{made.op, trace.Pointer{Buffer: made.at.Buffer}, made.class}
	if err != nil || k.intended[key] {
		return nil, err
	}
	k.intended[key] = true // or else the search is over
	op := &k.t.Ops[made.op]
	if op.Kind == trace.Copy && op.Shape == nil && k.types[op.Src.Buffer] == k.types[op.Dst.Buffer] {
		source := trace.Pointer{Buffer: op.Src.Buffer, Offset: op.Src.Offset + made.at.Offset - op.Dst.Offset}
		return k.origin(ctx, sighting{made.op - 1, source, made.class})
	}
	if op.Kind != trace.Launch {
		return nil, nil
	}
	inputs, err := k.look(ctx, probesBefore(k.t, made.op, k.typed(k.reach[made.op])))
	if err != nil {
		return nil, err
	}
	var masks []trace.BufferID
	for _, input := range inputs {
		if origin, err := k.origin(ctx, input); origin != nil || err != nil {
			return origin, err
		}
		if input.class == made.class {
			masks = append(masks, input.at.Buffer)
		}
	}
	if computed, err := k.computes(ctx, made, masks); err != nil || !computed {
		return nil, err
	}
	return &made, nil
}

// onset returns the operation since which an element has been as it was seen.
func (k *tracker) onset(ctx context.Context, seen sighting) (sighting, error) {
	var writers []int
	var probes []replay.Probe
	for i := range k.t.Ops[:seen.op+1] {
		if op := &k.t.Ops[i]; slices.Contains(k.reach[i], seen.at.Buffer) && (op.Kind == trace.Launch || op.Dst.Buffer == seen.at.Buffer) {
			writers, probes = append(writers, i), append(probes, k.probe(op.ID, seen.at))
		}
	}
	counts, err := k.count(ctx, k.upTo(seen.op), probes)
	for n := len(counts) - 1; n >= 0 && counts[n].of[seen.class].count > 0; n-- {
		seen.op = writers[n]
	}
	return seen, err
}

// computes reports whether a launch makes a bad value out of its data, as
// opposed to passing on the deliberate ones in masks, or writing a constant.
func (k *tracker) computes(ctx context.Context, made sighting, masks []trace.BufferID) (bool, error) {
	if len(masks) > 0 {
		if own, err := k.outlasts(ctx, made, masks); err != nil || !own {
			return false, err
		}
	}
	constant, err := k.outlasts(ctx, made, k.typed(k.reach[made.op]))
	if err != nil || !constant {
		return true, err
	}
	launch := k.t.Ops[made.op].Launch
	if takesNonFinite(k.t.Kernels[launch.Kernel], launch) {
		return false, nil
	}
	// A fill or a mask does the same each time. A bad scalar does not.
	first := slices.IndexFunc(k.t.Ops, func(op trace.Op) bool { return op.Launch != nil && op.Launch.Kernel == launch.Kernel })
	if first != made.op {
		left, err := k.look(ctx, probesBefore(k.t, first+1, k.typed(k.reach[first])))
		if err != nil || !slices.ContainsFunc(left, func(s sighting) bool { return s.class == made.class }) {
			return true, err
		}
	}
	if k.doubtful == nil && (made.class == nan || k.t.Header.Oracle == NaN) {
		k.doubtful = &made
	}
	return false, nil
}

// harmless holds, as memset patterns, a number near 0.37, which is in the domain of most functions.
var harmless = map[signature.Scalar][]byte{
	signature.Float16: {0xec, 0x35}, signature.BFloat16: {0xbd, 0x3e},
	signature.Float32: {0xa4, 0x70, 0xbd, 0x3e}, signature.Float64: {0x14, 0xae, 0xd7, 0x3f},
}

// outlasts reports whether a launch still writes its bad value when some buffers hold a harmless number.
func (k *tracker) outlasts(ctx context.Context, made sighting, buffers []trace.BufferID) (bool, error) {
	var fills []trace.Op
	for _, id := range buffers {
		size, fill := k.t.Buffers[id].Size, harmless[k.types[id]]
		if size -= size % int64(len(fill)); size > 0 && IsLive(k.t, id, made.op) {
			fills = append(fills, trace.Op{Kind: trace.Memset, Dst: trace.Pointer{Buffer: id}, Size: size, Fill: fill})
		}
	}
	counts, err := k.count(ctx, Insert(k.upTo(made.op), made.op, fills...), []replay.Probe{k.probe(0, made.at)})
	return err == nil && counts[0].of[made.class].count > 0, err
}

func takesNonFinite(kernel trace.Kernel, launch *trace.KernelLaunch) bool {
	for n, param := range signature.Params(kernel) {
		if !param.Pointer && param.Scalar.Class == signature.Float {
			if _, bad := classOf(param.Scalar.Float(launch.Args[kernel.Params[n].Offset:])); bad {
				return true
			}
		}
	}
	return false
}

func (k *tracker) probe(after trace.OpID, at trace.Pointer) replay.Probe {
	return replay.Probe{After: after, At: at, Size: int64(k.types[at.Buffer].Size)}
}

func (k *tracker) upTo(index int) *trace.Trace { return k.t.WithOps(k.t.Ops[:index+1]) }
