package recording

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"

	"trace-triage/internal/gpu/gpucode"
	"trace-triage/internal/gpu/gpucode/cubin"
	"trace-triage/replay/trace"
)

func (in *interpreter) declareKernel(f *fact) error {
	if len(f.Offsets) != len(f.Sizes) {
		return errors.New("a kernel's parameters are damaged")
	}
	kernel := trace.Kernel{ID: trace.KernelID(f.ID), Module: f.Module, Name: f.Name}
	for i, offset := range f.Offsets {
		kernel.Params = append(kernel.Params, trace.Param{Offset: offset, Size: f.Sizes[i]})
	}
	in.trace.Kernels[kernel.ID] = kernel
	return nil
}

func (in *interpreter) launch(f *fact) error {
	launch := &trace.KernelLaunch{
		Kernel: trace.KernelID(f.ID), Grid: f.Grid, Block: f.Block, Shared: f.Shared, Cooperative: f.Cooperative,
		Args: f.Args, Pointers: in.addresses.Scrub(f.Args),
	}
	if f.Cluster != (trace.Dim{}) {
		launch.Cluster = trace.Dim{f.Cluster[0], max(f.Cluster[1], 1), max(f.Cluster[2], 1)}
	}
	for rest := f.Attributes; len(rest) > 0; {
		if len(rest) < 2 || len(rest) < 2+int(rest[1]) {
			return errors.New("a launch's attributes are damaged")
		}
		end := 2 + int(rest[1])
		launch.Attributes = append(launch.Attributes, trace.Attribute{ID: int(rest[0]), Value: rest[2:end]})
		rest = rest[end:]
	}
	blocks, err := in.poolBlocks(f, launch.Pointers)
	if err != nil {
		return err
	}
	if f.CompletionEvent != 0 {
		in.recordEvent(f, f.CompletionEvent, trace.LaunchCompletion)
	}
	op := in.add(f, trace.Op{Kind: trace.Launch, Launch: launch, Site: f.Site, Blocking: in.launchesBlock && !in.graphs.flattening})
	if len(blocks) > 0 {
		op.Annotate().Pool = blocks
	}
	if f.ProgrammaticEvent != 0 {
		in.recordEvent(f, f.ProgrammaticEvent, trace.Programmatic)
	}
	return nil
}

// storeCode keeps the modules that operations use, each with all its variables.
func (in *interpreter) storeCode() error {
	t := in.trace
	kernels, modules := map[trace.KernelID]bool{}, map[trace.ModuleID]bool{}
	for _, op := range in.ops {
		if op.Launch != nil {
			kernels[op.Launch.Kernel], modules[t.Kernels[op.Launch.Kernel].Module] = true, true
		}
		for _, pointer := range op.Pointers() {
			modules[t.Buffers[pointer.Buffer].Module] = true
		}
	}
	delete(modules, 0)
	maps.DeleteFunc(t.Kernels, func(id trace.KernelID, _ trace.Kernel) bool { return !kernels[id] })
	maps.DeleteFunc(t.Buffers, func(_ trace.BufferID, b trace.Buffer) bool { return b.Module != 0 && !modules[b.Module] })
	for _, id := range slices.Sorted(maps.Keys(modules)) {
		module, err := in.storeModule(id)
		if err != nil {
			return err
		}
		t.Modules[id] = module
	}
	return nil
}

func (in *interpreter) storeModule(id trace.ModuleID) (module trace.Module, err error) {
	module.ID = id
	f := in.code[id]
	if f == nil || f.Image.size()+f.Cubin.size() == 0 {
		if !in.trace.Header.NoData {
			unseen := &trace.Op{Kind: trace.Unsupported, Call: "cuLibraryLoadData", Detail: "code that was loaded out of the recorder's sight"}
			in.ops = slices.Insert(in.ops, 0, unseen)
		}
		module.Image, err = in.trace.Blobs.Put(nil)
		return module, err
	}
	image, imageErr := in.read(f.Image)
	image = bytes.Clone(image) // The next read overwrites it.
	ran, ranErr := in.read(f.Cubin)
	if err := cmp.Or(imageErr, ranErr); err != nil {
		return module, err
	}
	if in.imageHolds(image, ran) {
		ran = nil
	}
	for _, code := range []struct {
		content []byte
		to      *trace.Hash
	}{{image, &module.Image}, {ran, &module.Cubin}} {
		if len(code.content) == 0 {
			continue
		}
		if *code.to, err = in.trace.Blobs.Put(code.content); err != nil {
			return module, err
		}
		if cubin.IsCubin(code.content) {
			module.Cubin = *code.to
		}
	}
	return module, nil
}

// imageHolds reports whether a large cubin is just what a replay would unpack from its fatbin.
// PyTorch's take four times the room of their fatbins, which is most of a short trace.
func (in *interpreter) imageHolds(image, ran []byte) bool {
	const large = 1 << 20
	if len(ran) < large || !cubin.IsFatbin(image) {
		return false
	}
	chosen, err := gpucode.In(image, in.trace.Header.GPU.Architecture)
	return err == nil && bytes.Equal(chosen, ran)
}
