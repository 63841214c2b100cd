#include "launches.h"

#include <cstring>
#include <map>
#include <tuple>
#include <unordered_map>

#include "fact.h"
#include "immortal.h"
#include "table.h"

namespace {

// A Kernel is its description and its id. It outlives its handle.
using Kernel = std::pair<const Function, uint64_t>;

struct ByContent {
  bool operator()(const Function &a, const Function &b) const {
    return std::tie(a.name, a.offsets, a.sizes) < std::tie(b.name, b.offsets, b.sizes);
  }
};

Table<const Kernel *> &by_handle() {
  static auto &kernels = immortal<Table<const Kernel *>>();
  return kernels;
}

const Kernel *declare(const Function &function) {
  static auto &kernels = immortal<std::map<Function, uint64_t, ByContent>>();
  if (function.name.empty() || !has_room_for_facts()) return nullptr;
  auto [kernel, is_new] = kernels.try_emplace(function, kernels.size() + 1);
  if (is_new) function.declaration(kernel->second).write();
  return &*kernel;
}

const Kernel *kernel_for(void *handle) {
  const Kernel *kernel = nullptr;
  bool is_new = false;
  with_ring([&] { is_new = handle && !(kernel = by_handle()[address_of(handle)]) && has_room_for_facts(); });
  CUfunction function = is_new ? resolve_function(handle).first : nullptr;
  if (!function) return kernel;
  Function described = describe_function(function);
  with_ring([&] { by_handle()[address_of(handle)] = kernel = declare(described); });
  return kernel;
}

void add_words(Entry &entry, size_t offset, const char *argument, size_t size) {
  auto add = [&](size_t at, uint64_t word) {
    if (entry.count < kWords) entry.offsets[entry.count] = offset + at, entry.words[entry.count++] = word;
  };
  uint64_t word = 0;
  if (size <= sizeof word) return memcpy(&word, argument, size), add(0, word);
  for (size_t at = 0; at + sizeof word <= size; at += sizeof word)
    if (memcpy(&word, argument + at, sizeof word); word >> 33 && !(word >> 48)) add(at, word);
}

struct Origin {
  uint64_t time;
  Where where;
};

std::unordered_map<CUgraphNode, Origin> &origins() {
  static auto &captured = immortal<std::unordered_map<CUgraphNode, Origin>>();
  return captured;
}

template <class Shape> void launch(Call &call, void *function, const Shape &shape, CUstream stream, void **params, void **extra) {
  if (!call.runs_in(stream)) return;
  Entry entry = entry_with_shape(shape);
  describe_launch(entry, function, params, extra);
  call.keep(entry, stream, nullptr);
}

// A cooperative launch has the same parameters, without the last.
template <bool has_extra>
void launch_plain(Call &call, void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned,
                  CUstream stream, void **params, void **extra) {
  launch(call, function, CUlaunchConfig{gx, gy, gz, bx, by, bz, 0, stream, nullptr, 0}, stream, params, has_extra ? extra : nullptr);
}

} // namespace

void describe_launch(Entry &entry, void *function, void **params, void **extra) {
  const Kernel *kernel = kernel_for(function);
  if (!kernel) return;
  entry.subject = kernel->second;
  std::string_view packed = buffer_in(extra);
  for (size_t i = 0; i < kernel->first.sizes.size(); i++) {
    size_t offset = kernel->first.offsets[i], size = kernel->first.sizes[i];
    if (params && params[i]) add_words(entry, offset, static_cast<const char *>(params[i]), size);
    else if (offset + size <= packed.size()) add_words(entry, offset, packed.data() + offset, size);
  }
}

void set_origin(Entry &entry, CUgraphNode node) {
  auto captured = origins().extract(node); // The driver reuses the handles of nodes.
  Origin origin = captured ? captured.mapped() : Origin{now(), current_where()};
  entry.time = origin.time, entry.where = origin.where;
}

void handle_launches() {
  on_enter({"cuLaunchKernel"}, launch_plain<true>);
  on_enter({"cuLaunchCooperativeKernel"}, launch_plain<false>);
  on_enter({"cuLaunchKernelEx"}, [](Call &call, const CUlaunchConfig *config, void *function, void **params, void **extra) {
    if (config) launch(call, function, *config, config->hStream, params, extra);
  });
  on_success({"cuLaunchKernel", "cuLaunchCooperativeKernel", "cuLaunchKernelEx"}, [](Call &call) {
    CUgraphNode node = call.capturing ? last_captured(call.capturing) : nullptr;
    if (!node) return;
    with_ring([&] {
      if (origins().size() == std::size(ring->nodes)) origins().clear(); // Those are of graphs that were never instantiated.
      origins()[node] = {now(), current_where()};
    });
  });
  // After these, a handle may come to mean a kernel with other parameters.
  on_enter({"cuModuleUnload", "cuLibraryUnload", "cuCtxDestroy", "cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxReset"},
           [](Call &) { with_ring([] { by_handle().clear(); }); });
}
