// Package worker runs traces on a device, one trial after another, on behalf of
// package replay. It holds all that is the same for a real GPU and a simulated one.
package worker

import (
	"trace-triage/internal/gpu/placement"
	"trace-triage/replay/trace"
)

// Handles of a Device. The zero Stream is the legacy stream.
type (
	// Address is a place in the unified address space.
	Address uint64
	// Stream is a queue of work.
	Stream int
	// Event is a mark in a stream.
	Event int
)

// A Device is a GPU. Its methods are called from one OS thread.
type Device interface {
	Memory
	Queues
	AssertCatcher
	Describe() (trace.GPU, error)
	SetLimit(trace.Limit) error
	Load(code []byte) (Module, error)
}

// Memory allocates, and moves bytes in stream order.
type Memory interface {
	FreeBytes() (int64, error)
	// Claim reports whether it got a zone's addresses. Zones must be claimed in rising order.
	Claim(placement.Zone) bool
	Release(placement.Zone) error
	// AddRegion and EndRegion tell the sanitizer which part of a heap is a buffer.
	AddRegion(heap placement.Zone, region placement.Range)
	EndRegion(at Address)
	// Alloc makes a buffer at any address.
	Alloc(trace.Buffer) (Address, error)
	Free(trace.Buffer, Address) error
	Map(at Address, size int64) error
	Unmap(at Address, size int64) error
	// Staging returns pinned host memory, which is valid until the next call.
	Staging(size int64) ([]byte, error)

	// Upload and Download may wait for the stream unless the host's side is in Staging.
	Upload(dst Address, src []byte, shape trace.Shape, stream Stream) error
	Download(dst []byte, src Address, shape trace.Shape, stream Stream) error
	Copy(dst, src Address, shape trace.Shape, stream Stream) error
	Fill(dst Address, element []byte, shape trace.Shape, stream Stream) error
}

// Queues orders work.
type Queues interface {
	NewStream(trace.Stream) (Stream, error)
	NewEvent() (Event, error)
	Record(Event, Stream) error
	Wait(Stream, Event) error
	SyncStream(Stream) error
	SyncEvent(Event) error
	SyncDevice() error
}

// A Module is loaded code.
type Module interface {
	Function(name string) (Function, error)
	Variable(name string) (at Address, size int64, err error)
}

// A Function is a kernel.
type Function interface {
	// Launch takes args in the place of the launch's own Args, Pointers and Blocks.
	Launch(launch *trace.KernelLaunch, args []byte, stream Stream) error
}

// A DriverError is a CUresult.
type DriverError struct {
	Name string // CUDA_ERROR_ILLEGAL_ADDRESS
	Text string // an illegal memory access was encountered
}

func (e *DriverError) Error() string { return e.Text + " (" + e.Name + ")" }

func linear(size int64) trace.Shape { return trace.Shape{Width: size, Height: 1, Depth: 1} }

func shapeOf(op *trace.Op) trace.Shape {
	if op.Shape == nil {
		return linear(op.Size)
	}
	return *op.Shape
}
