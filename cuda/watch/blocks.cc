#include "blocks.h"

#include <map>

#include "hooks.h"
#include "immortal.h"
#include "pool.h"
#include "table.h"

namespace {

// A Slot is the number of a live block, from 1, or zero for none.
using Slot = uint32_t;

constexpr size_t kFreedAddresses = 1 << 14;

struct Blocks {
  // These are by address. The pool uses the same few again and again, so a freed block's stays.
  std::map<uint64_t, Slot> of_driver;
  Table<Slot> of_pool;
  size_t tidy_at = kFreedAddresses;
  Slots slots{sizeof(Ring::blocks) / sizeof(Block), kFreedBlocks};
  uint64_t latest_graph = 0; // a time
};

Blocks &blocks() {
  static auto &all = immortal<Blocks>();
  return all;
}

void end(Slot &slot, bool captured) {
  if (!slot) return;
  Block &block = ring->blocks[slot - 1];
  block.freed_at = current_where(), block.freed = now(), block.captured |= captured;
  blocks().slots.give_back(std::exchange(slot, 0) - 1, block.owner == Owner::Driver || block.made < blocks().latest_graph);
}

void begin(Slot &slot, Owner owner, uint64_t address, uint64_t size, bool captured) {
  end(slot, true); // Its end was not seen, so nothing is known of that.
  if (!(slot = size ? blocks().slots.take(ring->header.blocks) + 1 : 0)) return;
  if (int64_t next = blocks().slots.next(); next >= 0) __builtin_prefetch(&ring->blocks[next], 1);
  ring->blocks[slot - 1] = {address, size, now(), 0, current_where(), {}, owner, captured};
}

// It ends the driver's allocations that start in a range.
void end_all(uint64_t address, uint64_t size, bool captured) {
  auto &live = blocks().of_driver;
  for (auto part = live.lower_bound(address); part != live.end() && part->first < address + size; part = live.erase(part))
    end(part->second, captured);
}

void allocated(const Call &call, CUdeviceptr address, uint64_t size) {
  with_ring([&] { begin(blocks().of_driver[address], Owner::Driver, address, size, call.capturing); });
}

// A free counts from its entry, since another thread may get the address before it returns.
void freeing(const Call &call, CUdeviceptr address) {
  with_ring([&] { end_all(address, 1, call.capturing); });
}

void pool_changed(uint64_t address, int64_t size) {
  if (!address) return;
  shielded([&] {
    with_ring([&] {
      Table<Slot> &slots = blocks().of_pool;
      if (slots.size() > blocks().tidy_at) {
        slots.keep_only([](Slot slot) { return slot != 0; });
        blocks().tidy_at = slots.size() + kFreedAddresses;
      }
      if (size > 0) begin(slots[address], Owner::Pool, address, size, any_capture_active());
      else end(slots[address], any_capture_active());
    });
  });
}

} // namespace

void value_live_blocks() { blocks().latest_graph = now(); }

bool follow_blocks_of_pool() { return follow_pool(pool_changed); }

void handle_blocks() {
  on_success({"cuMemAlloc", "cuMemAllocManaged", "cuMemAllocHost", "cuMemHostAlloc"},
             [](Call &call, CUdeviceptr *address, size_t size) { allocated(call, *address, size); });
  on_success({"cuMemAllocPitch"},
             [](Call &call, CUdeviceptr *address, size_t *pitch, size_t, size_t rows) { allocated(call, *address, *pitch * rows); });
  on_success({"cuMemAllocAsync"}, [](Call &call, CUdeviceptr *address, size_t size, CUstream stream) {
    call.runs_in(stream), allocated(call, *address, size);
  });
  on_success({"cuMemAllocFromPoolAsync"}, [](Call &call, CUdeviceptr *address, size_t size, CUmemoryPool, CUstream stream) {
    call.runs_in(stream), allocated(call, *address, size);
  });
  on_success({"cuMemMap"}, [](Call &call, CUdeviceptr address, size_t size) { allocated(call, address, size); });
  // Memory that comes in these ways may take the place of what was freed.
  on_success({"cuMemHostRegister"}, [](Call &call, CUdeviceptr address, size_t size) { allocated(call, address, size); });
  on_success({"cuIpcOpenMemHandle"}, [](Call &call, CUdeviceptr *address) {
    CUdeviceptr base;
    if (size_t size; dl::cuMemGetAddressRange_v2(&base, &size, *address) == CUDA_SUCCESS) allocated(call, base, size);
  });

  on_enter({"cuMemFree", "cuMemFreeHost", "cuMemHostUnregister", "cuIpcCloseMemHandle"}, [](Call &call, CUdeviceptr address) {
    freeing(call, address);
    call.keep(Kind::OtherWait, nullptr);
  });
  on_enter({"cuMemFreeAsync"}, [](Call &call, CUdeviceptr address, CUstream stream) { call.runs_in(stream), freeing(call, address); });
  on_enter({"cuMemUnmap"}, [](Call &, CUdeviceptr address, size_t size) { with_ring([&] { end_all(address, size, false); }); });
}
