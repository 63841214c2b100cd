//go:build cuda

package cuda

/*
#include <cuda.h>

static CUresult alloc_pinned(CUdeviceptr *at, size_t size) {
	return cuMemHostAlloc((void **)at, size, CU_MEMHOSTALLOC_DEVICEMAP);
}

static CUresult free_pinned(CUdeviceptr at) { return cuMemFreeHost((void *)at); }

// The mapping keeps the memory alive, so its handle is released at once.
static CUresult map_fresh(CUdeviceptr at, size_t size, CUdevice device) {
	CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
	CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
	CUmemAccessDesc access = {.location = location, .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
	CUmemGenericAllocationHandle memory;
	CUresult result = cuMemCreate(&memory, size, &kind, 0);
	if (result != CUDA_SUCCESS) return result;
	result = cuMemMap(at, size, 0, memory, 0);
	cuMemRelease(memory);
	return result != CUDA_SUCCESS ? result : cuMemSetAccess(at, size, &access, 1);
}
*/
import "C"

import (
	"unsafe"

	"gorgonia.org/cu"

	"trace-triage/internal/worker"
	"trace-triage/replay/trace"
)

func (d *device) FreeBytes() (int64, error) {
	free, _, err := cu.MemInfo()
	return free, check(err)
}

// Alloc makes plain allocations of pooled and managed memory too: memcheck pads those.
func (d *device) Alloc(buffer trace.Buffer) (worker.Address, error) {
	var at C.CUdeviceptr
	var result C.CUresult
	switch buffer.Memory {
	case trace.Pinned:
		result = C.alloc_pinned(&at, C.size_t(buffer.Size))
	case trace.Virtual:
		result = C.cuMemAddressReserve(&at, C.size_t(buffer.Size), 0, 0, 0)
	default:
		pointer, err := cu.MemAlloc(buffer.Size)
		return worker.Address(pointer), check(err)
	}
	return worker.Address(at), status(result)
}

func (d *device) Free(buffer trace.Buffer, at worker.Address) error {
	switch buffer.Memory {
	case trace.Pinned:
		return status(C.free_pinned(C.CUdeviceptr(at)))
	case trace.Virtual:
		return status(C.cuMemAddressFree(C.CUdeviceptr(at), C.size_t(buffer.Size)))
	default:
		return check(cu.MemFree(cu.DevicePtr(at)))
	}
}

func (d *device) Map(at worker.Address, size int64) error {
	return status(C.map_fresh(C.CUdeviceptr(at), C.size_t(size), C.CUdevice(d.gpu)))
}

func (d *device) Unmap(at worker.Address, size int64) error {
	return status(C.cuMemUnmap(C.CUdeviceptr(at), C.size_t(size)))
}

func (d *device) Staging(size int64) ([]byte, error) {
	if size <= int64(len(d.staging)) {
		return d.staging[:size], nil
	}
	if d.staging != nil {
		if err := cu.MemFreeHost(unsafe.Pointer(&d.staging[0])); err != nil {
			return nil, check(err)
		}
		d.staging = nil
	}
	var memory unsafe.Pointer
	if err := status(C.cuMemHostAlloc(&memory, C.size_t(size), 0)); err != nil {
		return nil, err
	}
	d.staging = unsafe.Slice((*byte)(memory), size)
	return d.staging, nil
}
