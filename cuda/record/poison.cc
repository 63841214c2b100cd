// In poison mode fresh allocations are filled with 0xFF, which is a NaN in every
// floating-point type and -1 in the others. Nothing is recorded.
#include <map>
#include <set>

#include "call.h"
#include "settings.h"

namespace {

constexpr unsigned char kPoison = 0xFF;

// Ranges that cannot be written until the program grants itself access.
auto &freshly_mapped = immortal<std::map<CUdeviceptr, size_t>>();

void fill_now(CUdeviceptr address, size_t size) {
  if (size) run_aside([&](CUstream aside) { return dl::cuMemsetD8Async(address, kPoison, size, aside); });
}

// In a stream that is being captured, the fill becomes a node of the graph.
template <class Params> void fill_in_stream(Call &call, const Params &p) {
  call.runs_in(p.hStream);
  if (p.bytesize) dl::cuMemsetD8Async(*p.dptr, kPoison, p.bytesize, call.stream);
}

} // namespace

void handle_poison() {
  on_success<cuMemAlloc_v2_params>({"cuMemAlloc_v2", "cuMemAllocManaged"},
                                   [](Call &, auto &p) { fill_now(*p.dptr, p.bytesize); });
  on_success<cuMemAllocPitch_v2_params>({"cuMemAllocPitch_v2"},
                                        [](Call &, auto &p) { fill_now(*p.dptr, *p.pPitch * p.Height); });
  on_success({"cuMemAllocAsync"}, fill_in_stream<cuMemAllocAsync_params>);
  on_success({"cuMemAllocFromPoolAsync"}, fill_in_stream<cuMemAllocFromPoolAsync_params>);

  // Only physical memory that is mapped for the first time is fresh.
  static auto &unmapped_handles = immortal<std::set<CUmemGenericAllocationHandle>>();
  on_success<cuMemCreate_params>({"cuMemCreate"}, [](Call &, auto &p) { unmapped_handles.insert(*p.handle); });
  on_success<cuMemMap_params>({"cuMemMap"}, [](Call &, auto &p) {
    if (unmapped_handles.erase(p.handle)) freshly_mapped[p.ptr] = p.size;
  });
  on_success<cuMemSetAccess_params>({"cuMemSetAccess"}, [](Call &, auto &p) {
    if (!p.count || p.desc->flags != CU_MEM_ACCESS_FLAGS_PROT_READWRITE) return;
    for (auto part = freshly_mapped.lower_bound(p.ptr); part != freshly_mapped.end() && part->first < p.ptr + p.size;
         part = freshly_mapped.erase(part))
      fill_now(part->first, part->second);
  });
}
