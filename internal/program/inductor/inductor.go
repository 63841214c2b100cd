// Package inductor reads the Python that torch.compile generates, for the tensors of its Triton kernels.
// That code takes memory from the pool and launches with no operator, so the recorder sees only pointers.
package inductor

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"trace-triage/replay/trace"
)

// A Launch has a tensor for each pointer that a kernel takes. Those parameters come first.
// A tensor has no place and no element size. Where its shape is not a constant, it has no type either.
type Launch []trace.Tensor

var (
	kernelStart = regexp.MustCompile(`^(\w+) = async_compile\.triton\(`)
	signature   = regexp.MustCompile(`'signature': \{[^}]*`)
	pointerType = regexp.MustCompile(`'\*(\w+)'`)
	mutated     = regexp.MustCompile(`'mutated_arg_names': \[[^\]]*`)
	ownPointer  = regexp.MustCompile(`^(in|out|in_out)_ptr\d+$`)
	parameters  = regexp.MustCompile(`^def \w+\((.*)\):`)

	assignment = regexp.MustCompile(`^(\w+) = ([^;#]*)`)
	assertion  = regexp.MustCompile(`^assert_size_stride\((\w+), ` + layout)
	allocation = regexp.MustCompile(`^empty_strided_cuda\(` + layout)
	view       = regexp.MustCompile(`^reinterpret_tensor\((\w+), ` + layout)
	run        = regexp.MustCompile(`^(\w+)\.run\((.*)`)
	argument   = regexp.MustCompile(`reinterpret_tensor\(\w+, ` + layout + `[^)]*\)|[^, ]+`)
	word       = regexp.MustCompile(`\w+`)
)

// layout is a shape and its strides.
const layout = `\(([^()]*)\), \(([^()]*)\)`

// typeNames gives PyTorch's for Triton's.
var typeNames = map[string]string{
	"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64",
	"i1": "bool", "u1": "bool", "u8": "uint8", "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64",
}

type kernel struct {
	types, names, mutated []string
}

// A variable is a tensor. Its views share isNew.
type variable struct {
	shape, strides string
	isNew          *bool // nothing has used its memory since it was allocated
}

type reader struct {
	kernels   map[string]*kernel
	open      *kernel // whose source is being read, up to its parameters
	variables map[string]variable
}

// Launches returns those of a generated file, by their lines. What it does not understand is left out.
func Launches(source string) map[int]Launch {
	r := reader{kernels: map[string]*kernel{}, variables: map[string]variable{}}
	launches := map[int]Launch{}
	for i, line := range strings.Split(source, "\n") {
		line = strings.TrimSpace(line)
		if call := run.FindStringSubmatch(line); call != nil && r.kernels[call[1]] != nil {
			launches[i+1] = r.launch(r.kernels[call[1]], argument.FindAllString(call[2], -1))
		}
		if !strings.HasPrefix(line, "#") && !r.readKernel(line) {
			r.readStatement(line)
		}
	}
	return launches
}

// readKernel reports whether a line belongs to the head of a kernel.
func (r *reader) readKernel(line string) bool {
	if start := kernelStart.FindStringSubmatch(line); start != nil {
		r.open = &kernel{}
		r.kernels[start[1]] = r.open
	}
	if r.open == nil {
		return false
	}
	for _, pointer := range pointerType.FindAllStringSubmatch(signature.FindString(line), -1) {
		r.open.types = append(r.open.types, typeNames[pointer[1]])
	}
	r.open.mutated = append(r.open.mutated, word.FindAllString(mutated.FindString(line), -1)...)
	// Helper functions stand before the kernel's decorator.
	if names := parameters.FindStringSubmatch(line); names != nil && r.open.types != nil {
		r.open.names, r.open = strings.Split(names[1], ", "), nil
	}
	return true
}

func (r *reader) readStatement(line string) {
	if checked := assertion.FindStringSubmatch(line); checked != nil {
		r.variables[checked[1]] = variable{checked[2], checked[3], new(false)}
		return
	}
	assigned := assignment.FindStringSubmatch(line)
	if assigned != nil {
		if value, known := r.valueOf(strings.TrimSpace(assigned[2])); known {
			r.variables[assigned[1]] = value
			return
		}
	}
	for _, name := range word.FindAllString(line, -1) {
		if used, known := r.variables[name]; known {
			*used.isNew = false
		}
	}
	if assigned != nil {
		delete(r.variables, assigned[1])
	}
}

func (r *reader) valueOf(expression string) (variable, bool) {
	if made := allocation.FindStringSubmatch(expression); made != nil {
		return variable{made[1], made[2], new(true)}, true
	}
	if seen := view.FindStringSubmatch(expression); seen != nil {
		base, known := r.variables[seen[1]]
		if !known {
			base.isNew = new(false)
		}
		return variable{seen[2], seen[3], base.isNew}, true
	}
	value, known := r.variables[expression]
	return value, known
}

func (r *reader) launch(k *kernel, arguments []string) Launch {
	launch := make(Launch, min(len(k.types), len(k.names), len(arguments)))
	for i := range launch {
		if !ownPointer.MatchString(k.names[i]) { // The names of a user's own kernel tell nothing.
			return launch[:i]
		}
		value, known := r.valueOf(arguments[i])
		shape, constantShape := numbers(value.shape)
		strides, constantStrides := numbers(value.strides)
		if !known || !constantShape || !constantStrides || len(shape) != len(strides) {
			continue
		}
		name := k.names[i]
		changed := slices.Contains(k.mutated, name) || strings.HasPrefix(name, "in_out_")
		launch[i] = trace.Tensor{Type: k.types[i], Shape: shape, Strides: strides}
		// A reduction takes its result for an in_out_ptr too, though it has no value yet.
		launch[i].Output = changed || strings.HasPrefix(name, "out_")
		launch[i].Input = !launch[i].Output || changed && !*value.isNew
	}
	return launch
}

func numbers(list string) (all []int64, constant bool) {
	for text := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, false
		}
		all = append(all, number)
	}
	return all, true
}
