package export

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"trace-triage/internal/cubin"
	"trace-triage/internal/ptx"
	"trace-triage/internal/signature"
	"trace-triage/parser"
	"trace-triage/replay/trace"
)

// maxFallback is the size up to which a module's PTX goes along with its machine code.
const maxFallback = 4 << 20

// A kernel is a function as repro.cu knows it.
type kernel struct {
	trace.Kernel
	identifier string
	types      []signature.Param
	guarded    bool // it takes the list of blocks to run
}

// declareCode loads each module, and finds its kernels and variables.
func (p *program) declareCode() error {
	guarded, texts := ptx.GuardedModules(p.trace), map[trace.ModuleID]string{}
	for _, id := range slices.Sorted(maps.Keys(p.trace.Modules)) {
		text, err := ptx.Of(p.trace, id)
		if err != nil && (guarded[id] != nil || !errors.Is(err, ptx.ErrNone)) {
			return fmt.Errorf("module %d: %w", id, err)
		}
		files, err := p.attachModule(p.trace.Modules[id], text, guarded[id])
		if err != nil {
			return fmt.Errorf("module %d: %w", id, err)
		}
		texts[id] = text
		p.code.line("CUmodule %s = load_module(%s);", numbered("module", id), files)
	}
	taken := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(p.trace.Kernels)) {
		declared := p.trace.Kernels[id]
		k := kernel{declared, kernelIdentifier(parser.BareName(declared.Name)), signature.Params(declared), guarded[declared.Module] != nil}
		if taken[k.identifier] {
			k.identifier = numbered(k.identifier, id)
		}
		if readable := parser.Demangle(k.Name); readable != k.Name {
			p.code.line("%s", comment(readable))
		} else {
			k.types = signature.ParamsInPTX(declared, texts[k.Module])
		}
		p.kernels[id], taken[k.identifier] = k, true
		p.code.line("CUfunction %s = find_function(%s, %s);", k.identifier, numbered("module", k.Module), quote(k.Name))
	}
	for _, id := range slices.Sorted(maps.Keys(p.trace.Buffers)) {
		if buffer := p.trace.Buffers[id]; buffer.Memory == trace.Global {
			p.buffers.line("%s *%s = find_variable<%[1]s>(%[3]s, %s);",
				typeName(p.element(id)), bufferName(id), numbered("module", buffer.Module), quote(buffer.Symbol))
		}
	}
	return nil
}

// attachModule returns the arguments of load_module: guarded PTX where blocks
// are chosen, and otherwise the machine code that ran.
func (p *program) attachModule(module trace.Module, text string, guarded []string) (string, error) {
	stem := fmt.Sprintf("code/module%d", max(module.ID, 0))
	if guarded != nil {
		text, err := ptx.Guard(text, guarded)
		return p.attach(stem, "ptx", []byte(text)), err
	}
	if module.Cubin == "" {
		image, err := p.trace.Blobs.Get(module.Image)
		return p.attach(stem, extensionOf(image), image), err
	}
	machineCode, err := p.trace.Blobs.Get(module.Cubin)
	files := p.attach(stem, "cubin", machineCode)
	if text != "" && len(text) <= maxFallback {
		files += ", " + p.attach(stem, "ptx", []byte(text))
	}
	return files, err
}

func extensionOf(image []byte) string {
	switch {
	case cubin.IsCubin(image):
		return "cubin"
	case cubin.IsFatbin(image):
		return "fatbin"
	default:
		return "ptx"
	}
}

func (p *program) launch(op *trace.Op) {
	launch, k := op.Launch, p.kernels[op.Launch.Kernel]
	call := fmt.Sprintf("Launch(%s, %s, %s)", k.identifier, dim(launch.Grid), dim(launch.Block)) + settings(op)
	if len(k.Params) == 0 && len(launch.Args) > 0 {
		packed := launch.Args
		if k.guarded {
			packed = slices.Concat(packed, make([]byte, -len(packed)&7), ptx.GuardArgument(launch))
		}
		name := p.structure(numbered("arguments", op.ID), packed, launch.Pointers)
		p.work.line("%s.run_packed(%s, sizeof %[2]s);", call, name)
		return
	}
	for _, span := range launch.Blocks {
		at := launch.Grid.At(span.First)
		call += fmt.Sprintf(".only_block({%d, %d, %d}", at[0], at[1], at[2])
		if span.Count > 1 {
			call += fmt.Sprint(", ", span.Count)
		}
		call += ")"
	}
	arguments := make([]string, len(k.Params))
	for i := range k.Params {
		arguments[i] = p.argument(op, k, i)
	}
	p.work.line("%s.run(%s);", call, strings.Join(arguments, ", "))
}

func settings(op *trace.Op) (calls string) {
	launch := op.Launch
	if launch.Shared > 0 {
		calls += fmt.Sprintf(".shared(%d)", launch.Shared)
	}
	if op.Stream != trace.LegacyStream {
		calls += fmt.Sprintf(".on(%s)", streamName(op.Stream))
	}
	if launch.Cluster != (trace.Dim{}) {
		calls += fmt.Sprintf(".cluster(%s)", dim(launch.Cluster))
	}
	if launch.Cooperative {
		calls += ".cooperative()"
	}
	for _, attribute := range launch.Attributes {
		var words []string
		for word := range slices.Chunk(attribute.Value, 4) {
			words = append(words, number(signature.Uint32, slices.Concat(word, make([]byte, 3))))
		}
		calls += fmt.Sprintf(".attribute(%d, {%s})", attribute.ID, strings.Join(words, ", "))
	}
	return calls
}

// argument returns an expression with the size and the bytes of a launch's nth argument.
func (p *program) argument(op *trace.Op, k kernel, n int) string {
	place, declared := k.Params[n], k.types[n]
	content := op.Launch.Args[place.Offset:][:place.Size]
	var pointers []trace.Relocation
	for _, pointer := range op.Launch.Pointers {
		if pointer.At -= int64(place.Offset); pointer.At >= 0 && pointer.At+pointerSize <= int64(place.Size) {
			pointers = append(pointers, pointer)
		}
	}
	word := unsignedOfSize(place.Size)
	switch {
	case len(pointers) > 0 && place.Size == pointerSize:
		return p.pointer(pointers[0].To)
	case declared.Pointer:
		return fmt.Sprintf("(void *)%#x", word.Bits(content))
	case declared.Scalar.Known():
		return typedNumber(declared.Scalar, content)
	case word.Known():
		return typedNumber(word, content)
	default:
		return p.structure(fmt.Sprintf("%s_%d", numbered("argument", op.ID), n+1), content, pointers)
	}
}

// structure declares bytes whose layout is not known, and returns their name.
func (p *program) structure(name string, content []byte, pointers []trace.Relocation) string {
	out := p.early(&p.inputs)
	out.line("uint8_t %s[%d] = {};", name, max(len(content), 1))
	p.assign(out, name, signature.Uint8, content, pointers)
	return name
}

// numbered makes an identifier of an id, even a negative one from a damaged trace.
func numbered[ID ~int](prefix string, id ID) string {
	return strings.Replace(fmt.Sprintf("%s%d", prefix, id), "-", "_", 1)
}
