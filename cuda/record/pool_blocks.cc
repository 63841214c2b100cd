#include "pool_blocks.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <unordered_map>
#include <utility>

#include "cupy.h"
#include "places.h"
#include "pool.h"
#include "python.h"
#include "settings.h"
#include "sites.h"
#include "window.h"

struct pool::Block {
  uint64_t start, end;
  uint64_t made;          // a place
  uint64_t capture;       // the number of the one that it was made in, or zero
  bool of_cupy;
  bool in_graph = false;  // a captured launch points into it
  uint64_t freed = 0;     // the place that freed it from under a graph
  bool reused = false;    // its memory has been handed out again since
};

namespace {

using pool::Block;
using Blocks = std::map<uint64_t, std::shared_ptr<Block>>; // by their starts, and disjoint

// Ranges is a set of addresses.
class Ranges {
public:
  void add(uint64_t start, uint64_t end) {
    for (auto next = starts_.upper_bound(start); next != starts_.end() && next->second < end; next = starts_.erase(next))
      start = std::min(start, next->second), end = std::max(end, next->first);
    starts_[end] = start;
  }

  // Reports whether a range holds an address of a block, and reaches outside that block.
  bool exceeds(const Block &block, uint64_t address) const {
    auto range = starts_.upper_bound(address);
    return range != starts_.end() && range->second <= address && (range->second < block.start || range->first > block.end);
  }

  void clear() { starts_.clear(); }

private:
  std::map<uint64_t, uint64_t> starts_; // by their ends
};

auto &live = immortal<Blocks>();
auto &dangling = immortal<Blocks>(); // freed from under a graph, and not yet reused

// A correct program may still point to these, whichever block the pool has put there since. It may free a tensor just before
// its launch, as in kernel(x.contiguous().data_ptr()), and it may use a graph's memory for as long as the graph lives.
auto &just_freed = immortal<Ranges>();
auto &of_graphs = immortal<Ranges>();

struct Captured {
  pool::Use use;
  std::string args;
};
auto &being_captured = immortal<std::unordered_map<uint64_t, Captured>>(); // by call
auto &nodes = immortal<std::unordered_map<CUgraphNode, Captured>>();

// Returns the first block that ends above an address.
Blocks::iterator first_above(Blocks &blocks, uint64_t address) {
  auto next = blocks.upper_bound(address);
  return next != blocks.begin() && std::prev(next)->second->end > address ? std::prev(next) : next;
}

void hand_out(uint64_t start, uint64_t end, bool in_cupy) {
  for (auto old = first_above(dangling, start); old != dangling.end() && old->first < end; old = dangling.erase(old))
    old->second->reused = !current_capture(); // Graphs may share their memory.
  for (auto old = first_above(live, start); old != live.end() && old->first < end;) old = live.erase(old); // Its end was not seen.
  live[start] = std::make_shared<Block>(Block{start, end, current_place(), current_capture(), in_cupy});
}

void take_back(uint64_t start) {
  auto entry = live.extract(start);
  if (!entry) return;
  Block &block = *entry.mapped();
  if (!block.of_cupy) just_freed.add(block.start, block.end); // CuPy's kernels take arrays, which are then alive.
  if (block.in_graph || block.capture) of_graphs.add(block.start, block.end);
  if (!block.in_graph || block.capture || current_capture()) return; // A capture's temporaries stay its graph's.
  block.freed = current_place();
  dangling.insert(std::move(entry));
}

// The allocator holds its own lock, as it does when it calls the driver. No handler ever waits for that one.
template <bool in_cupy> void on_change(uint64_t address, int64_t size) {
  if (!active || !spool::is_open()) return;
  shielded([&] {
    std::lock_guard held(handlers_lock);
    if (size > 0) hand_out(address, address + size, in_cupy);
    else take_back(address);
  });
}

// CuPy's hook sees only the main thread. Once another has used the GPU, any block may be out of date.
bool cupy_is_unseen;

bool is_main_thread() {
  thread_local bool is_main = syscall(SYS_gettid) == getpid();
  return is_main;
}

// Returns the block at an address, or null if there is none or the launch may mean an earlier one.
std::shared_ptr<Block> meant_by(uint64_t address, bool captured) {
  auto found = first_above(live, address);
  if (found == live.end() || found->first > address || (found->second->of_cupy && cupy_is_unseen)) return nullptr;
  const Block &block = *found->second;
  bool is_own_temporary = captured && block.capture == current_capture();
  bool doubtful = just_freed.exceeds(block, address) || (!is_own_temporary && of_graphs.exceeds(block, address));
  return doubtful ? nullptr : found->second;
}

} // namespace

void pool::follow() {
  if (settings().frameworks) follow_pool(on_change<false>), cupy::follow(on_change<true>);
}

void pool::note_thread() { cupy_is_unseen |= !is_main_thread() && python::innermost_frame(); }

pool::Use pool::launching(const Call &call, const std::string &args) {
  if (settings().frameworks) cupy::follow(on_change<true>);
  Use use;
  bool wanted = !live.empty() && (call.captured || window::is_open());
  for (size_t at = 0; wanted && at + sizeof(uint64_t) <= args.size(); at += sizeof(uint64_t)) {
    uint64_t word;
    memcpy(&word, &args[at], sizeof word);
    auto block = word ? meant_by(word, call.captured) : nullptr;
    if (!block || std::count(use.blocks.begin(), use.blocks.end(), block)) continue;
    block->in_graph |= call.captured;
    use.blocks.push_back(block);
  }
  just_freed.clear();
  if (!call.captured || use.blocks.empty()) return use;
  use.site = current_site();
  being_captured[call.id] = {use, args};
  return {};
}

void pool::remember_captured_node(const Call &call) {
  auto captured = being_captured.extract(call.id);
  CUgraphNode node = captured || !nodes.empty() ? last_captured(call.stream) : nullptr;
  if (node && captured) nodes[node] = std::move(captured.mapped());
  else nodes.erase(node); // The driver reuses the handles of a graph that was never instantiated.
}

pool::Use pool::take_use_of(CUgraphNode node, const std::string &args) {
  auto found = nodes.extract(node);
  return found && found.mapped().args == args ? found.mapped().use : Use{};
}

std::vector<uint64_t> pool::Use::numbers() const {
  std::vector<uint64_t> numbers;
  for (const auto &block : blocks) {
    auto found = live.find(block->end);
    const Block next = found == live.end() ? Block{} : *found->second;
    numbers.insert(numbers.end(),
                   {block->start, block->end - block->start, block->made, block->freed, block->reused, next.end - next.start, next.made});
  }
  return numbers;
}
