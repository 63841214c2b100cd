#include "lifetimes.h"

#include <sys/mman.h>

#include <set>

#include "host_memory.h"
#include "settings.h"

namespace {

const char *name_of(Memory memory) {
  static const char *const names[] = {"device", "pooled", "virtual", "pinned", "managed", "global"};
  return names[static_cast<int>(memory)];
}

// The parts of physical memory, as handle and offset, that have been mapped somewhere.
auto &ever_mapped = immortal<std::set<std::pair<CUmemGenericAllocationHandle, uint64_t>>>();

// Lengthens an allocation, so that a replay at these addresses has a gap in which to see an overrun.
// CUPTI declares the parameters const, yet the driver takes the change. If it did not, there would
// only be no gap: the trace holds the size that the program asked for.
void pad(Call &call, const size_t &size) {
  constexpr size_t kPage = 2 << 20;
  size_t free = 0, total = 0;
  call.asked = size;
  if (!size || !settings().padding || size > SIZE_MAX - kPage) return;
  // A program that takes all the memory that is left must still get it.
  if (size >= kPage && (dl::cuMemGetInfo_v2(&free, &total) != CUDA_SUCCESS || size + 2 * kPage > free)) return;
  const_cast<size_t &>(size) += settings().padding;
}

template <class Params> void pad_bytes(Call &call, const Params &p) { pad(call, p.bytesize); }

// A graph's allocation node would report the padded size as its own.
template <class Params> void pad_in_stream(Call &call, const Params &p) {
  if (call.runs_in(p.hStream)) pad(call, p.bytesize);
}

// The driver puts stream-ordered memory and reservations at the first free address from 0x302000000 up.
// compute-sanitizer's own pool lies there, and spans twice the card's memory, so no replay could have that range.
// Holding 1 TiB of addresses, which costs no memory, clears the pool of a card of up to 512 GiB.
void displace_pools() {
  mmap(host_pointer(0x302000000), size_t{1} << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
}

void handle_padding() {
  on_enter({"cuMemAlloc_v2", "cuMemAllocManaged"}, pad_bytes<cuMemAlloc_v2_params>);
  on_enter({"cuMemAllocHost_v2", "cuMemHostAlloc", "cuMemHostAlloc_v2"}, pad_bytes<cuMemAllocHost_v2_params>);
  on_enter({"cuMemAllocAsync"}, pad_in_stream<cuMemAllocAsync_params>);
  on_enter({"cuMemAllocFromPoolAsync"}, pad_in_stream<cuMemAllocFromPoolAsync_params>);
  on_enter<cuMemAllocPitch_v2_params>({"cuMemAllocPitch_v2"}, [](Call &call, auto &p) {
    call.asked = p.Height;
    if (p.Height && settings().padding) const_cast<size_t &>(p.Height)++; // Wider rows would change the pitch.
  });
}

void handle_virtual_memory() {
  on_success<cuMemAddressReserve_params>({"cuMemAddressReserve"},
                                         [](Call &call, auto &p) { allocated(call, Memory::Virtual, *p.ptr, p.size); });
  on_enter<cuMemAddressFree_params>({"cuMemAddressFree"}, [](Call &call, auto &p) { freeing(call, p.ptr); });
  on_success<cuMemCreate_params>({"cuMemCreate"}, [](Call &, auto &p) {
    ever_mapped.erase(ever_mapped.lower_bound({*p.handle, 0}), ever_mapped.upper_bound({*p.handle, UINT64_MAX}));
  });
  on_success<cuMemMap_params>({"cuMemMap"}, [](Call &call, auto &p) {
    if (Allocation *range = allocation_at(p.ptr)) range->mapped[p.ptr] = p.size;
    call.fact("map").number("dst", p.ptr).number("size", p.size).write();
    if (!ever_mapped.emplace(p.handle, p.offset).second)
      call.unsupported("physical memory that is mapped a second time");
  });
  on_success<cuMemUnmap_params>({"cuMemUnmap"}, [](Call &call, auto &p) {
    Allocation *range = allocation_at(p.ptr);
    if (!range) return;
    auto &mapped = range->mapped;
    for (auto part = mapped.lower_bound(p.ptr); part != mapped.end() && part->first < p.ptr + p.size;
         part = mapped.erase(part))
      call.fact("unmap").number("dst", part->first).number("size", part->second).write();
  });
}

void handle_host_memory() {
  on_success<cuMemAllocHost_v2_params>(
      {"cuMemAllocHost_v2", "cuMemHostAlloc", "cuMemHostAlloc_v2"},
      [](Call &call, auto &p) { allocated(call, Memory::Pinned, address_of(*p.pp), call.asked); });
  on_success<cuMemHostRegister_v2_params>({"cuMemHostRegister_v2", "cuMemHostRegister"}, [](Call &call, auto &p) {
    allocated(call, Memory::Pinned, address_of(p.p), p.bytesize);
  });
  on_success<cuMemAllocManaged_params>(
      {"cuMemAllocManaged"}, [](Call &call, auto &p) { allocated(call, Memory::Managed, *p.dptr, call.asked); });
  on_enter<cuMemFreeHost_params>({"cuMemFreeHost", "cuMemHostUnregister"}, [](Call &call, auto &p) {
    call.blocking = true;
    freeing(call, address_of(p.p));
  });
  on_success<cuMemHostGetDevicePointer_v2_params>({"cuMemHostGetDevicePointer_v2"}, [](Call &call, auto &p) {
    if (*p.pdptr != address_of(p.p)) call.unsupported("host memory that has another address on the device");
  });
}

} // namespace

void allocated(const Call &call, Memory memory, CUdeviceptr address, uint64_t size) {
  if (!address || !size) return;
  Allocation &allocation = allocations()[address] = {address, size, memory, call.context};
  if (allocation.on_host()) host_memory::track(allocation);
  call.fact("alloc").text("memory", name_of(memory)).number("dst", address).number("size", size).write();
}

void freeing(const Call &call, CUdeviceptr address) {
  if (!allocations().erase(address)) return;
  host_memory::forget(address);
  call.fact("free").number("dst", address).flag("blocking", call.blocking).write();
}

void forget_allocations(CUcontext context) {
  for (auto next = allocations().begin(); next != allocations().end();) {
    auto &[address, allocation] = *next++;
    // These two kinds belong to the device, and outlive a context.
    if (allocation.context != context || allocation.memory == Memory::Virtual || allocation.memory == Memory::Pooled)
      continue;
    Fact("free").handle("context", context).number("dst", address).flag("blocking", true).write();
    host_memory::forget(address);
    allocations().erase(CUdeviceptr{address});
  }
}

void handle_allocations() {
  on_success<cuMemAlloc_v2_params>({"cuMemAlloc_v2"},
                                   [](Call &call, auto &p) { allocated(call, Memory::Device, *p.dptr, call.asked); });
  on_success<cuMemAllocPitch_v2_params>({"cuMemAllocPitch_v2"}, [](Call &call, auto &p) {
    allocated(call, Memory::Device, *p.dptr, *p.pPitch * call.asked);
  });
  on_enter<cuMemFree_v2_params>({"cuMemFree_v2"}, [](Call &call, auto &p) {
    Allocation *allocation = allocation_at(p.dptr);
    call.blocking = allocation && allocation->memory != Memory::Pooled;
    freeing(call, p.dptr);
  });

  on_success<cuMemAllocAsync_params>({"cuMemAllocAsync"}, [](Call &call, auto &p) {
    if (call.runs_in(p.hStream)) allocated(call, Memory::Pooled, *p.dptr, call.asked);
  });
  on_success<cuMemAllocFromPoolAsync_params>({"cuMemAllocFromPoolAsync"}, [](Call &call, auto &p) {
    if (call.runs_in(p.hStream)) allocated(call, Memory::Pooled, *p.dptr, call.asked);
  });
  on_enter<cuMemFreeAsync_params>({"cuMemFreeAsync"}, [](Call &call, auto &p) {
    if (call.runs_in(p.hStream)) freeing(call, p.dptr);
  });

  // Another process's memory cannot be replayed, but a snapshot can hold it.
  on_success<cuIpcOpenMemHandle_v2_params>({"cuIpcOpenMemHandle_v2", "cuIpcOpenMemHandle"}, [](Call &call, auto &p) {
    CUdeviceptr base;
    size_t size;
    if (dl::cuMemGetAddressRange_v2(&base, &size, *p.pdptr) == CUDA_SUCCESS)
      allocated(call, Memory::Device, base, size);
    call.fact("other-call").text("name", call.name).write();
  });
  on_enter<cuIpcCloseMemHandle_params>({"cuIpcCloseMemHandle"}, [](Call &call, auto &p) { freeing(call, p.dptr); });

  if (settings().data) displace_pools();
  handle_padding();
  handle_virtual_memory();
  handle_host_memory();
}
