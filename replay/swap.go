package replay

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"trace-triage/internal/cubin"
	"trace-triage/internal/ptx"
	"trace-triage/parser"
	"trace-triage/replay/trace"
)

// A Swap puts rebuilt code in the place of a recorded module.
type Swap struct {
	Module trace.ModuleID
	File   string // absolute, for Options.Code
	// Trace is the one to run. Where the file has no PTX it is a copy in which
	// the module's launches have no chosen blocks, since those need PTX.
	Trace *trace.Trace
}

// NewSwap reads a cubin, fatbin or PTX file, and checks that it defines every
// kernel that the trace launches from a module. With module zero it finds the
// one module that has kernels in common with the file.
func NewSwap(t *trace.Trace, file string, module trace.ModuleID) (Swap, error) {
	image, err := os.ReadFile(file)
	if err != nil {
		return Swap{}, err
	}
	defined, err := kernelsIn(image, t.Header.GPU.Architecture)
	if err != nil {
		return Swap{}, fmt.Errorf("%s: %w; build one with nvcc -fatbin -lineinfo", file, err)
	}
	common, missing := map[trace.ModuleID]bool{}, map[trace.ModuleID]string{}
	for _, kernel := range t.Trimmed().Kernels {
		switch {
		case !slices.Contains(defined, kernel.Name):
			missing[kernel.Module] = max(missing[kernel.Module], parser.Demangle(kernel.Name))
		case module == 0 || module == kernel.Module:
			common[kernel.Module] = true
		}
	}
	modules := slices.Sorted(maps.Keys(common))
	switch {
	case len(modules) == 0:
		return Swap{}, fmt.Errorf("%s defines no kernel that it could replace: names and parameter types must stay as recorded", file)
	case len(modules) > 1:
		return Swap{}, fmt.Errorf("%s fits the modules %v: choose one, as in --module %d=%s", file, modules, modules[0], file)
	case missing[modules[0]] != "":
		return Swap{}, fmt.Errorf("%s lacks %s, which the trace launches from the same module", file, missing[modules[0]])
	}
	if _, err := ptx.In(image, t.Header.GPU.Architecture); err != nil && ptx.GuardedModules(t)[modules[0]] != nil {
		t = withWholeGrids(t, modules[0])
	}
	path, err := filepath.Abs(file)
	return Swap{Module: modules[0], File: path, Trace: t}, err
}

func withWholeGrids(t *trace.Trace, module trace.ModuleID) *trace.Trace {
	ops := slices.Clone(t.Ops)
	for i, op := range ops {
		if op.Launch != nil && t.Kernels[op.Launch.Kernel].Module == module {
			whole := *op.Launch
			whole.Blocks, ops[i].Launch = nil, &whole
		}
	}
	return t.WithOps(ops)
}

func kernelsIn(image []byte, architecture string) ([]string, error) {
	if text, err := ptx.In(image, architecture); !errors.Is(err, ptx.ErrNone) {
		return ptx.Kernels(text), err
	}
	if cubin.IsFatbin(image) {
		entries, err := cubin.Entries(image)
		first := slices.IndexFunc(entries, func(e cubin.Entry) bool { return !e.IsPTX })
		if first < 0 {
			return nil, errors.Join(err, errors.New("it holds no code for this GPU"))
		}
		if image, err = entries[first].Code(); err != nil {
			return nil, err
		}
	}
	symbols, err := cubin.Read(image)
	if err != nil {
		return nil, errors.New("it is not a cubin, a fatbin or PTX")
	}
	return symbols.Functions, nil
}
