package userline

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"trace-triage/internal/program/framework"
	"trace-triage/parser"
	"trace-triage/parser/cause"
	"trace-triage/replay/trace"
)

// Attribute gives a finding the user's line and the operator behind its operation, if the trace has them.
func Attribute(f *cause.Finding, t *trace.Trace, op *trace.Op) {
	line, known := Of(t.Sites[op.Site])
	if !known {
		return
	}
	f.Caller, f.Operator = FrameOf(line.Frame), line.Work()
	for _, frame := range t.Sites[op.Site].Python { // The sanitizer gives a Triton kernel's file without its folders.
		if f.File == filepath.Base(frame.File) && defines(frame.File, f.Kernel) {
			f.File = frame.File
		}
	}
	if line.Below.File != "" {
		f.Callee = FrameOf(line.Below)
	}
}

// defines reports whether a Python file has a function of some name.
func defines(path, function string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	source, _ := os.ReadFile(path)
	return bytes.Contains(source, []byte("def "+function+"("))
}

// FrameOf gives a line of Python as a finding names it.
func FrameOf(frame trace.Frame) *parser.Frame {
	return &parser.Frame{File: frame.File, Line: frame.Line, Function: frame.Function}
}

// Name calls a tensor by its type and shape, and by the line that made it if that is known.
func Name(t *trace.Trace, tensor trace.Tensor) string {
	if line, known := Of(t.Sites[tensor.Made]); known {
		return fmt.Sprintf("the %v made at %s", tensor, line.Place())
	}
	return "the " + tensor.String()
}

// BuildsKernel reports whether the user may be compiling a finding's kernel with nvcc.
// They are not, if it is a framework's or a library's, or was compiled from Python.
func BuildsKernel(f *cause.Finding) bool {
	isPyTorchsOperator := f.Operator != "" && !strings.Contains(f.Operator, "::")
	return !isPyTorchsOperator && !strings.HasSuffix(f.File, ".py") && !framework.ShipsKernel(f.File, f.Signature)
}

// Delivered says how a byte of an upload came from other ranks: "the all-gather at train.py:16 brought it from rank 0".
func Delivered(t *trace.Trace, op *trace.Op, sender *int) string {
	text := "the " + op.Delivery.Collective
	if line, known := Of(t.Sites[op.Site]); known {
		text += " at " + line.Place()
	}
	switch {
	case sender == nil:
		return fmt.Sprintf("%s made it from the data of %d ranks", text, op.Delivery.Ranks)
	case op.Delivery.Subgroup:
		return fmt.Sprintf("%s brought it from member %d of its group of %d", text, *sender, op.Delivery.Ranks)
	default:
		return fmt.Sprintf("%s brought it from rank %d", text, *sender)
	}
}
