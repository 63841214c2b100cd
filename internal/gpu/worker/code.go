package worker

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"trace-triage/internal/gpu/gpucode"
	"trace-triage/internal/gpu/gpucode/cubin"
	"trace-triage/replay/trace"
	"trace-triage/replay/wire"
)

// A codeKey names what was loaded. It holds the id because two modules of equal
// code still have variables of their own.
type codeKey struct {
	module trace.Module
	file   string // in the place of the recorded code
	// catching says that its failed asserts are caught.
	catching bool
}

// A loadedModule stays for the worker's life: under a sanitizer, loading is slow.
type loadedModule struct {
	Module
	// guarded lists its kernels that were patched to run chosen blocks.
	guarded   []string
	functions map[string]Function
	// initial is what its variables held when it was loaded.
	initial map[Address][]byte
}

type kernel struct {
	Function
	guarded bool
}

func (t *trial) loadCode() error {
	guarded, err := gpucode.GuardedKernels(t.trace)
	if err != nil {
		return err
	}
	modules := map[trace.ModuleID]*loadedModule{}
	moduleOf := func(id trace.ModuleID) (module *loadedModule, err error) {
		if modules[id] == nil {
			modules[id], err = t.freshModule(id, guarded[id])
		}
		return modules[id], err
	}
	for id, declared := range t.trace.Kernels {
		module, err := moduleOf(declared.Module)
		if err != nil {
			return err
		}
		if module.functions[declared.Name] == nil {
			if module.functions[declared.Name], err = module.Function(declared.Name); err != nil {
				return fmt.Errorf("finding the kernel %s: %w", declared.Name, err)
			}
		}
		t.kernels[id] = kernel{module.functions[declared.Name], slices.Contains(module.guarded, declared.Name)}
	}
	var placements []wire.Placement
	for _, buffer := range t.trace.Buffers {
		if buffer.Memory != trace.Global {
			continue
		}
		module, err := moduleOf(buffer.Module)
		if err != nil {
			return err
		}
		at, _, err := module.Variable(buffer.Symbol)
		if err != nil {
			return fmt.Errorf("finding the variable %s: %w", buffer.Symbol, err)
		}
		placements = append(placements, t.place(buffer, at))
	}
	return t.announce(placements)
}

// freshModule returns a module whose variables hold their initial values.
func (t *trial) freshModule(id trace.ModuleID, guarded []string) (*loadedModule, error) {
	key := codeKey{t.trace.Modules[id], t.request.Code[int(id)], t.request.CatchAsserts}
	for _, module := range t.modules[key] {
		lacks := func(name string) bool { return !slices.Contains(module.guarded, name) }
		if (module.guarded == nil) == (guarded == nil) && !slices.ContainsFunc(guarded, lacks) {
			return module, t.reset(module)
		}
	}
	if guarded != nil {
		// Keeping the earlier guards bounds the loads by the number of kernels.
		for _, module := range t.modules[key] {
			guarded = slices.Concat(guarded, module.guarded)
		}
		guarded = slices.Compact(slices.Sorted(slices.Values(guarded)))
	}
	module, err := t.load(key, guarded)
	if err != nil {
		return nil, fmt.Errorf("loading module %d: %w", id, err)
	}
	t.modules[key] = append(t.modules[key], module)
	return module, nil
}

func (t *trial) reset(module *loadedModule) error {
	for at, content := range module.initial {
		if err := t.device.Upload(at, content, linear(int64(len(content))), t.aside); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) load(key codeKey, guarded []string) (*loadedModule, error) {
	code, err := t.code(key)
	if errors.Is(err, gpucode.ErrNone) {
		err = &DriverError{Name: "CUDA_ERROR_NO_BINARY_FOR_GPU", Text: err.Error()}
	}
	if err != nil {
		return nil, err
	}
	patched, err := gpucode.Guard(code, guarded)
	if err != nil {
		return nil, err
	}
	module := &loadedModule{guarded: guarded, functions: map[string]Function{}, initial: map[Address][]byte{}}
	load := t.device.Load
	if key.catching {
		load = t.device.LoadCatching
	}
	if module.Module, err = load(patched); err != nil {
		return nil, err
	}
	if key.file == "" && key.module.Cubin != "" {
		if code, err = t.trace.Blobs.Get(key.module.Cubin); err != nil {
			return nil, err
		}
	} else if !cubin.IsCubin(code) {
		t.spent = true // its variables are not known, so they cannot be reset
		return module, nil
	}
	return module, t.keepInitialValues(module, code)
}

func (t *trial) code(key codeKey) ([]byte, error) {
	if key.file == "" {
		return gpucode.For(t.trace, key.module.ID, t.gpu.Architecture)
	}
	image, err := os.ReadFile(key.file)
	if err != nil {
		return nil, err
	}
	return gpucode.In(image, t.gpu.Architecture)
}

func (t *trial) keepInitialValues(module *loadedModule, code []byte) error {
	symbols, err := cubin.Read(code)
	if err != nil {
		return err
	}
	t.spent = t.spent || symbols.UsesHeap // what kernels leave on the heap stays there
	for _, name := range symbols.Variables {
		at, size, err := module.Variable(name)
		if err != nil {
			continue // the compiler's own tables have no name that the driver knows
		}
		module.initial[at] = make([]byte, size)
		if err := t.download(module.initial[at], at); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) launch(launch *trace.KernelLaunch, stream Stream) error {
	kernel := t.kernels[launch.Kernel]
	args := slices.Clone(launch.Args)
	t.relocate(args, launch.Pointers)
	if kernel.guarded {
		args = cubin.GuardedArgs(args, t.trace.Kernels[launch.Kernel].Params, launch)
	}
	return kernel.Launch(launch, args, stream)
}
