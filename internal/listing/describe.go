package listing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"trace-triage/internal/signature"
	"trace-triage/internal/words"
	"trace-triage/parser"
	"trace-triage/replay/trace"
)

// limitNames is indexed by CUlimit.
var limitNames = []string{"stack size", "printf buffer size", "heap size", "sync depth", "pending launch count", "L2 fetch granularity", "persisting L2 size"}

// A describer puts the operations of one trace into words.
type describer struct {
	*trace.Trace
	kernels map[trace.KernelID]kernel
}

type kernel struct {
	name  string
	types []signature.Param
}

func newDescriber(t *trace.Trace) describer {
	d := describer{t, map[trace.KernelID]kernel{}}
	for id, k := range t.Kernels {
		d.kernels[id] = kernel{parser.BareName(k.Name), signature.Params(k)}
	}
	return d
}

func (d describer) where(op *trace.Op) string {
	switch {
	case !d.InStream(op):
		return "host"
	case op.Stream == trace.LegacyStream:
		return "default"
	default:
		return fmt.Sprint("stream ", op.Stream)
	}
}

func (d describer) what(op *trace.Op) string {
	switch op.Kind {
	case trace.Alloc:
		buffer := d.Buffers[op.Dst.Buffer]
		return fmt.Sprintf("%v: %s of %s memory", buffer.ID, bytes(buffer.Size), buffer.Memory)
	case trace.Free:
		return op.Dst.Buffer.String()
	case trace.Map, trace.Unmap, trace.Upload, trace.HostWrite:
		return fmt.Sprintf("%s at %s", extent(op), d.place(op.Dst))
	case trace.ReadBack:
		return fmt.Sprintf("%s at %s", extent(op), d.place(op.Src))
	case trace.Copy:
		return fmt.Sprintf("%s from %s to %s", extent(op), d.place(op.Src), d.place(op.Dst))
	case trace.Memset:
		value := slices.Clone(op.Fill)
		slices.Reverse(value)
		return fmt.Sprintf("%s at %s to %#x", extent(op), d.place(op.Dst), value)
	case trace.Launch:
		return d.launch(op.Launch)
	case trace.RecordEvent, trace.WaitEvent, trace.SyncEvent:
		return fmt.Sprint("event ", op.Event)
	case trace.SyncStream:
		return d.where(&trace.Op{Kind: trace.Launch, Stream: op.Stream})
	case trace.SetLimit:
		if id := op.Limit.ID; id >= 0 && id < len(limitNames) {
			return fmt.Sprintf("%s to %d", limitNames[id], op.Limit.Value)
		}
		return fmt.Sprintf("limit %d to %d", op.Limit.ID, op.Limit.Value)
	case trace.Failure, trace.Unsupported:
		return op.Call + ": " + op.Detail
	default:
		return ""
	}
}

// notes lists what only some operations have.
func (d describer) notes(op *trace.Op) []string {
	var notes []string
	note := func(applies bool, words ...any) {
		if applies {
			notes = append(notes, fmt.Sprint(words...))
		}
	}
	note(op.Added, "added by the recorder")
	note(op.Graph != 0, "graph launch ", op.Graph)
	note(op.Thread != 0, "thread ", op.Thread)
	if op.Data != nil {
		note(len(op.Data.Pointers) > 0, "holds ", words.Count(len(op.Data.Pointers), "pointer"))
	}
	if l := op.Launch; l != nil {
		note(l.Cluster != trace.Dim{}, "clusters of ", dim(l.Cluster))
		note(l.Cooperative, "cooperative")
		note(len(l.Blocks) > 0, "only ", words.Count(int(l.BlockCount()), "block"))
	}
	if frames := d.Sites[op.Site].Frames; len(frames) > 0 {
		note(true, "from ", d.caller(op, frames))
	}
	return notes
}

// caller picks the first frame that has a name, other than the kernel's own, which nvcc gives to a stub.
func (d describer) caller(op *trace.Op, frames []string) string {
	return frames[max(0, slices.IndexFunc(frames, func(frame string) bool {
		function, _, named := strings.Cut(frame, " (")
		return named && (op.Launch == nil || parser.BareName(function) != d.kernels[op.Launch.Kernel].name)
	}))]
}

func (d describer) place(p trace.Pointer) string {
	if symbol := d.Buffers[p.Buffer].Symbol; symbol != "" {
		return fmt.Sprintf("%v (%s)", p, parser.Demangle(symbol))
	}
	return p.String()
}

func (d describer) launch(l *trace.KernelLaunch) string {
	shape := dim(l.Grid) + ", " + dim(l.Block)
	if l.Shared > 0 {
		shape += fmt.Sprint(", ", l.Shared)
	}
	k := d.kernels[l.Kernel]
	var arguments []string
	for i, param := range d.Kernels[l.Kernel].Params {
		arguments = append(arguments, argument(l, param, k.types[i].Scalar, k.types[i].Pointer))
	}
	return fmt.Sprintf("%s<<<%s>>>(%s)", k.name, shape, strings.Join(arguments, ", "))
}

// argument shows a struct by the first pointers in it, and a number of unknown type in hexadecimal.
func argument(l *trace.KernelLaunch, param trace.Param, scalar signature.Scalar, isPointer bool) string {
	const shownPointers = 4
	var pointers []string
	for _, r := range l.Pointers {
		if at := int(r.At) - param.Offset; at >= 0 && at < param.Size {
			pointers = append(pointers, r.To.String())
		}
	}
	if len(pointers) > shownPointers {
		pointers = append(pointers[:shownPointers], "...")
	}
	content := slices.Clone(l.Args[param.Offset:][:param.Size])
	switch {
	case param.Size > 8:
		return "{" + cmp.Or(strings.Join(pointers, ", "), bytes(int64(param.Size))) + "}"
	case len(pointers) > 0:
		return pointers[0]
	case !isPointer && scalar.Known() && scalar.Size == param.Size:
		return scalar.Format(content)
	}
	slices.Reverse(content)
	return "0x" + cmp.Or(strings.TrimLeft(fmt.Sprintf("%x", content), "0"), "0")
}

func dim(d trace.Dim) string {
	if d[1] == 1 && d[2] == 1 {
		return fmt.Sprint(d[0])
	}
	return d.String()
}

func extent(op *trace.Op) string {
	if s := op.Shape; s != nil {
		return fmt.Sprintf("%s of %s", words.Count(int(s.Height*s.Depth), "row"), bytes(s.Width))
	}
	return bytes(op.Size)
}

func bytes(size int64) string { return words.Count(int(size), "byte") }
