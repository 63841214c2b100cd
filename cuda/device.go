//go:build cuda

// Package cuda is the worker's GPU, through gorgonia.org/cu and a little cgo for
// what that lacks. Importing it starts the driver, or ends the process.
package cuda

// #include <cuda.h>
import "C"

import (
	"fmt"
	"reflect"
	"runtime"

	"gorgonia.org/cu"

	"trace-triage/internal/gpu/placement"
	"trace-triage/internal/gpu/worker"
	"trace-triage/replay/trace"
)

type device struct {
	gpu     cu.Device
	streams []cu.Stream // by worker.Stream
	events  []cu.Event  // by worker.Event
	limits  map[int]uint64
	heaps   map[placement.Zone]C.uintptr_t // NVTX's handles
	staging []byte
	catcher catcher
}

// Open returns the first visible GPU, and binds the calling goroutine to it.
func Open() (worker.Device, error) {
	runtime.LockOSThread()
	gpu, err := cu.GetDevice(0)
	if err != nil {
		return nil, check(err)
	}
	context, err := gpu.RetainPrimaryCtx()
	if err != nil {
		return nil, check(err)
	}
	d := &device{gpu: gpu, streams: []cu.Stream{cu.NoStream}, limits: map[int]uint64{}, heaps: map[placement.Zone]C.uintptr_t{}}
	return d, check(cu.SetCurrentContext(context))
}

func (d *device) Describe() (trace.GPU, error) {
	name, err := d.gpu.Name()
	if err != nil {
		return trace.GPU{}, check(err)
	}
	capability, err := d.gpu.Attributes(cu.ComputeCapabilityMajor, cu.ComputeCapabilityMinor)
	if err != nil {
		return trace.GPU{}, check(err)
	}
	return trace.GPU{
		Name:         name,
		Architecture: fmt.Sprintf("sm_%d%d", capability[0], capability[1]),
		Driver:       fmt.Sprintf("%d.%d", cu.Version()/1000, cu.Version()%1000/10),
	}, nil
}

// SetLimit skips a repeat, which the driver refuses once a kernel has used the heap or printf.
func (d *device) SetLimit(limit trace.Limit) error {
	if value, ok := d.limits[limit.ID]; ok && value == limit.Value {
		return nil
	}
	d.limits[limit.ID] = limit.Value
	return check(cu.SetLimit(cu.Limit(limit.ID), int64(limit.Value)))
}

// check gives an error of cu the driver's own name and text. Its type is an
// unexported integer, which holds the CUresult.
func check(err error) error {
	if code := reflect.ValueOf(err); err != nil && code.CanInt() {
		return status(C.CUresult(code.Int()))
	}
	return err
}

func status(result C.CUresult) error {
	if result == C.CUDA_SUCCESS {
		return nil
	}
	var name, text *C.char
	C.cuGetErrorName(result, &name)
	C.cuGetErrorString(result, &text)
	return &worker.DriverError{Name: C.GoString(name), Text: C.GoString(text)}
}
