package recording

import (
	"os"
	"slices"

	"trace-triage/internal/program/framework"
	"trace-triage/internal/program/inductor"
	"trace-triage/replay/trace"
)

// generatedCaller returns the line of torch.compile's code that called an operator, or Triton's launcher.
func generatedCaller(stack []trace.Frame) (trace.Frame, bool) {
	i := slices.IndexFunc(stack, func(frame trace.Frame) bool { return framework.IsGenerated(frame.File) })
	if i < 0 || i > 0 && !framework.IsTriton(stack[0].File) {
		return trace.Frame{}, false
	}
	return stack[i], true
}

// compiledTensors returns those that the generated line gives to a launch, at the program's addresses.
func (in *interpreter) compiledTensors(caller trace.Frame, launch *trace.KernelLaunch) (tensors []tensor) {
	o := &in.operators
	if _, read := o.generated[caller.File]; !read {
		var source []byte
		if info, err := os.Stat(caller.File); err == nil && info.Mode().IsRegular() {
			source, _ = os.ReadFile(caller.File) // Without it the launches have only their blocks.
		}
		o.generated[caller.File] = inductor.Launches(string(source))
	}
	const pointerSize = 8
	given := o.generated[caller.File][caller.Line]
	for _, pointer := range launch.Pointers {
		n := int(pointer.At / pointerSize)
		if n >= len(given) {
			break
		}
		t, address := given[n], in.addressOf(pointer.To)
		if t = packed(t, elementSize(t.Type), t.Strides); t.Validate() == nil {
			t.At.Offset = address
			tensors = append(tensors, tensor{Tensor: t, storage: address, end: address + t.Extent()})
		}
	}
	return tensors
}
