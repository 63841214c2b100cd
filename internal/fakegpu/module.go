package fakegpu

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"trace-triage/internal/cubin"
	"trace-triage/internal/ptx"
	"trace-triage/internal/worker"
	"trace-triage/replay/trace"
)

// VariableSize is the size of every module variable. Each starts as zeros.
const VariableSize = 64

type module struct {
	*device
	guarded   bool
	variables map[string]worker.Address
}

type function struct {
	*module
	Kernel
}

// Load takes any cubin or PTX: kernels are found by name alone.
func (d *device) Load(code []byte) (worker.Module, error) {
	if !cubin.IsCubin(code) && !bytes.Contains(code, []byte(".version")) {
		return nil, &worker.DriverError{Name: "CUDA_ERROR_NO_BINARY_FOR_GPU", Text: "no kernel image is available for execution on the device"}
	}
	return &module{d, bytes.Contains(code, []byte("trace_triage_blocks")), map[string]worker.Address{}}, d.failure
}

func (m *module) Variable(name string) (at worker.Address, size int64, err error) {
	if m.variables[name] == 0 {
		m.variables[name], err = m.Alloc(trace.Buffer{Size: VariableSize})
		m.write(m.variables[name], make([]byte, VariableSize))
	}
	return m.variables[name], VariableSize, err
}

func (m *module) Function(name string) (worker.Function, error) {
	i := slices.IndexFunc(m.kernels, func(k Kernel) bool { return k.Name == name })
	if i < 0 {
		return nil, &worker.DriverError{Name: "CUDA_ERROR_NOT_FOUND", Text: "named symbol not found"}
	}
	return function{m, m.kernels[i]}, nil
}

func (f function) Launch(launch *trace.KernelLaunch, args []byte, id worker.Stream) error {
	spans := []trace.BlockSpan{{Count: launch.Grid.Count()}}
	if f.guarded {
		spans = make([]trace.BlockSpan, trace.MaxBlockSpans)
		if _, err := binary.Decode(args[len(args)-ptx.GuardSize:], binary.LittleEndian, spans); err != nil {
			return err
		}
	}
	return f.enqueue(id, cmp.Or(f.Duration, time.Microsecond), func() {
		for _, span := range spans {
			for i := range span.Count * launch.Block.Count() {
				thread := Thread{
					Block: launch.Grid.At(span.First + i/launch.Block.Count()), Index: launch.Block.At(i % launch.Block.Count()),
					GridDim: launch.Grid, BlockDim: launch.Block, function: f, args: args,
				}
				f.Run(&thread)
			}
		}
	})
}

// PTX returns a module of empty kernels.
func PTX(kernels ...string) []byte {
	text := []byte(".version 8.0\n.target " + Architecture + "\n.address_size 64\n")
	for _, name := range kernels {
		text = fmt.Appendf(text, ".visible .entry %s()\n{\nret;\n}\n", name)
	}
	return text
}

// Cubin returns an ELF file that has a cubin's symbols, and no code.
func Cubin(kernels, variables []string) []byte {
	const stringsSection, variablesSection = 1, 3
	names := []byte("\x00.nv.global\x00")
	symbols := []elf.Sym64{{}}
	for i, name := range slices.Concat(kernels, variables) {
		kind := elf.STT_OBJECT
		if i < len(kernels) {
			kind = elf.STT_FUNC
		}
		symbols = append(symbols, elf.Sym64{Name: uint32(len(names)), Info: elf.ST_INFO(elf.STB_GLOBAL, kind), Shndx: variablesSection, Size: VariableSize})
		names = append(append(names, name...), 0)
	}
	header := elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(elf.EM_CUDA), Version: 1,
		Shoff: 64, Ehsize: 64, Shentsize: 64, Shnum: 4, Shstrndx: stringsSection,
	}
	symbolsAt, symbolsSize := uint64(5*64), uint64(binary.Size(symbols))
	sections := []elf.Section64{
		{},
		{Type: uint32(elf.SHT_STRTAB), Off: symbolsAt + symbolsSize, Size: uint64(len(names))},
		{Type: uint32(elf.SHT_SYMTAB), Off: symbolsAt, Size: symbolsSize, Link: stringsSection},
		{Type: uint32(elf.SHT_NOBITS), Name: 1},
	}
	var file []byte
	for _, part := range []any{header, sections, symbols, names} {
		file, _ = binary.Append(file, binary.LittleEndian, part) // fails only for types without a fixed size
	}
	return file
}
