package fakegpu

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"

	"trace-triage/internal/gpu/gpucode/cubin"
	"trace-triage/internal/gpu/worker"
	"trace-triage/replay/trace"
)

// VariableSize is the size of every module variable. Each starts as zeros.
const VariableSize = 64

type module struct {
	*device
	code      []byte
	variables map[string]worker.Address
	catching  bool
}

type function struct {
	*module
	Kernel
	guarded bool
}

// Load takes any cubin or PTX: kernels are found by name alone.
func (d *device) Load(code []byte) (worker.Module, error) {
	if !cubin.IsCubin(code) && !bytes.Contains(code, []byte(".version")) {
		return nil, &worker.DriverError{Name: "CUDA_ERROR_NO_BINARY_FOR_GPU", Text: "no kernel image is available for execution on the device"}
	}
	return &module{device: d, code: code, variables: map[string]worker.Address{}}, d.failure
}

func (d *device) LoadCatching(code []byte) (worker.Module, error) {
	loaded, err := d.Load(code)
	if err == nil {
		loaded.(*module).catching = true
	}
	return loaded, err
}

func (d *device) Caught() (failed []worker.FailedAssert, _ error) {
	failed, d.caught = d.caught, nil
	return failed, d.failure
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
	return function{m, m.kernels[i], m.isGuarded(name)}, nil
}

func (m *module) isGuarded(kernel string) bool {
	if cubin.IsCubin(m.code) {
		return startsWithBranch(m.code, kernel)
	}
	return regexp.MustCompile(`\.entry ` + regexp.QuoteMeta(kernel) + `\([^)]*trace_triage_blocks`).Match(m.code)
}

// chosenBlocks reads a guard's parameter, which is the last.
func chosenBlocks(grid trace.Dim, args []byte) ([]trace.BlockSpan, error) {
	var guard struct {
		X, Y  uint32
		Spans [trace.MaxBlockSpans]struct{ First, End uint32 }
	}
	if _, err := binary.Decode(args[max(0, len(args)-cubin.GuardSize):], binary.LittleEndian, &guard); err != nil {
		return nil, fmt.Errorf("a guarded kernel lacks its last argument: %w", err)
	}
	var spans []trace.BlockSpan
	for block := range grid.Count() {
		at := grid.At(block)
		number := uint32(at[0]) + guard.X*(uint32(at[1])+guard.Y*uint32(at[2]))
		for _, span := range guard.Spans {
			if span.First <= number && number < span.End {
				spans = append(spans, trace.BlockSpan{First: block, Count: 1})
			}
		}
	}
	return spans, nil
}

func (f function) Launch(launch *trace.KernelLaunch, args []byte, id worker.Stream) (err error) {
	spans := []trace.BlockSpan{{Count: launch.Grid.Count()}}
	if f.guarded {
		if spans, err = chosenBlocks(launch.Grid, args); err != nil {
			return err
		}
	}
	return f.enqueueKernel(id, f.Kernel, launch.StartsEarly(), func() {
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
