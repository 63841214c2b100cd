package replay

import (
	"fmt"
	"slices"

	"trace-triage/internal/gpu/pool"
	"trace-triage/internal/program/userline"
	"trace-triage/internal/text/words"
	"trace-triage/replay/trace"
)

// aboutTensor tells, in sentences, which of a framework's tensors a fault's buffer is, and what became of its memory.
func (l locator) aboutTensor(fault *Fault, op *trace.Op) []string {
	whole := trace.PoolBlock{At: trace.Pointer{Buffer: fault.Buffer}, Size: l.Buffers[fault.Buffer].Size}
	at := trace.Pointer{Buffer: fault.Buffer, Offset: fault.Offset}
	block, name, inPool := whole, "", false
	for _, b := range op.Pool() {
		if b.At == whole.At && b.Size == whole.Size || fault.Side == Freed && b.Holds(at) {
			block, name, inPool = b, l.madeAt(b.Made), true
		}
	}
	var tensor trace.Tensor
	if i := slices.IndexFunc(op.Tensors(), func(t trace.Tensor) bool {
		return pool.Fills(t, block) && (inPool || t.Extent() == block.Size)
	}); i >= 0 {
		tensor, name = op.Tensors()[i], userline.Name(l.Trace, op.Tensors()[i])
	}
	var sentences []string
	switch {
	case name == "":
		return nil
	case block.Size == whole.Size && tensor.Extent() == whole.Size:
		sentences = []string{fmt.Sprintf("That buffer is %s.", name)}
	default:
		sentences = []string{fmt.Sprintf("That is the pool's block for %s.", name)}
	}
	if tensor.Count()*tensor.ElementSize > tensor.Extent() {
		sentences = append(sentences, fmt.Sprintf("That tensor is expanded, with strides %v: a kernel that ignores those needs contiguous().",
			trace.Index(tensor.Strides)))
	}
	if fault.Side == After && len(tensor.Shape) > 1 && tensor.Strides == nil {
		rows := fault.Offset/(tensor.Stride(0)*tensor.ElementSize) - tensor.Shape[0] + 1
		sentences = append(sentences, fmt.Sprintf("The %s is %s past it.", accessName(fault.Access), words.Count(int(max(rows, 1)), "row")))
	}
	if fault.Side == After && fault.Offset-block.Size < block.NextSize && block.NextSize > 0 {
		sentences = append(sentences, fmt.Sprintf("In the program it lands in the next block of the pool: %s.", l.madeAt(block.NextMade)))
	}
	if line, known := userline.Of(l.Sites[block.Freed]); known && fault.Side == Freed {
		sentences = append(sentences, fmt.Sprintf("%s freed it, but the graph keeps its address.", line.Place()))
	}
	if block.Reused {
		sentences = append(sentences, "The pool has since given that memory to another tensor.")
	}
	return sentences
}

func (l locator) madeAt(site trace.SiteID) string {
	if line, known := userline.Of(l.Sites[site]); known {
		return "the tensor made at " + line.Place()
	}
	return "a tensor"
}
