// Package userline finds the line of the user's own Python behind recorded GPU work.
package userline

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"trace-triage/internal/program/framework"
	"trace-triage/replay/trace"
)

var (
	pyTorchPython = regexp.MustCompile(`/(torch|triton)/|/lib/python[\d.]+/\w+\.py$`)
	// A call passes through these files on its way to a module or a compiled function.
	plumbingPython = regexp.MustCompile(`/torch/(nn/modules/module\.py|utils/_contextlib\.py|_)|^<`)
	// The function that a decorator returns is a local one. Before Python 3.11 only its usual name shows that.
	decorator = regexp.MustCompile(`<locals>|^_*(wrapper|wrapped|inner)`)
)

// A Line is the place in the user's Python that some GPU work is owed to.
type Line struct {
	trace.Frame
	// Below is the function outside the user's code that the line called, if it called any.
	Below trace.Frame
	// Operator is what ran, without PyTorch's own namespace: "embedding".
	Operator string
	// Gradient says that the work is the backward pass of what the line computed.
	Gradient bool
}

// Of finds the innermost frame of the user's own code: for backward work, in the forward pass that it
// differentiates, unless the user wrote the backward pass. Where all the code is installed, that is the innermost frame outside PyTorch.
func Of(site trace.Site) (Line, bool) {
	line, stack := Line{Operator: site.Operator}, site.Python
	if forward := site.Forward; forward != nil && !isUsersBackward(stack) {
		line.Operator, line.Gradient, stack = cmp.Or(forward.Operator, site.Operator), forward.Operator != "", forward.Python
	}
	line.Operator = strings.TrimPrefix(line.Operator, "aten::")
	for _, wanted := range []func(string) bool{isWrittenByUser, isOutsidePyTorch} {
		if i := slices.IndexFunc(stack, func(f trace.Frame) bool { return wanted(f.File) }); i >= 0 {
			line.Frame = stack[i]
			if caller, compiled := callOfCompiled(stack, i, wanted); compiled != "" {
				return Line{Frame: caller, Operator: "the compiled " + compiled, Gradient: site.Forward != nil}, true
			}
			for _, frame := range stack[:i] {
				if !plumbingPython.MatchString(frame.File) && !framework.IsGenerated(frame.File) && !decorator.MatchString(frame.Function) {
					line.Below = frame
				}
			}
			return line, true
		}
	}
	return line, false
}

// isUsersBackward reports whether a stack is in the backward method of the user's own autograd function.
func isUsersBackward(stack []trace.Frame) bool {
	entry := slices.IndexFunc(stack, func(f trace.Frame) bool { return strings.HasSuffix(f.File, "/torch/autograd/function.py") })
	return entry > 0 && isWrittenByUser(stack[entry-1].File) && strings.HasSuffix(stack[entry-1].Function, "backward")
}

// callOfCompiled finds the call of a function, and its name, if the frame at an index is running torch.compile's code for it.
// That frame's own line is only the function's first.
func callOfCompiled(stack []trace.Frame, index int, wanted func(string) bool) (caller trace.Frame, function string) {
	if !slices.ContainsFunc(stack[:index], func(f trace.Frame) bool { return framework.IsGenerated(f.File) }) {
		return caller, ""
	}
	entered := false
	for _, frame := range stack[index:] {
		switch {
		case strings.HasSuffix(frame.File, "/torch/_dynamo/eval_frame.py"):
			entered = true
		case wanted(frame.File) && entered:
			return frame, function
		case wanted(frame.File):
			function = frame.Function
		}
	}
	return caller, ""
}

// isWrittenByUser also takes the code of a notebook's cell, and of standard input.
func isWrittenByUser(file string) bool {
	return framework.IsUserPython(file) && !framework.IsGenerated(file) || file == "<stdin>" || strings.HasPrefix(file, "<ipython-input")
}

func isOutsidePyTorch(file string) bool {
	return !pyTorchPython.MatchString(file) && !framework.IsGenerated(file) && (file == "<string>" || !strings.HasPrefix(file, "<"))
}

// Place is the file's name and the line: train.py:13.
func (l Line) Place() string { return fmt.Sprintf("%s:%d", filepath.Base(l.File), l.Line) }

// Work names what ran there: "embedding", or "the gradient of sqrt". It is empty for a kernel that no operator launched.
func (l Line) Work() string {
	if l.Gradient {
		return "the gradient of " + l.Operator
	}
	return l.Operator
}

// Naming calls work by its operator, or else by a kernel's name, and by its place: "mean (train.py:13)".
func (l Line) Naming(kernel string) string {
	return fmt.Sprintf("%s (%s)", cmp.Or(l.Work(), kernel), l.Place())
}

func (l Line) String() string {
	if l.Operator == "" {
		return l.Place()
	}
	return l.Naming("")
}
