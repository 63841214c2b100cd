// The library's entry points: its dlsym, and the functions that stand in for the driver's.
#include "hooks.h"

#include <atomic>
#include <map>

#include "foreign.h"
#include "imports.h"
#include "objects.h"
#include "python.h"
#include "settings.h"

namespace {

using Word = uintptr_t;
// Passing on sixteen words serves every version of every function. One that takes fewer ignores the rest.
#define SIXTEEN(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11), X(12), X(13), X(14), X(15)
#define PARAMETER(n) Word word##n
#define WORD(n) word##n
#define ARGUMENT(n) call.arguments[n]
using Forwarded = CUresult (*)(SIXTEEN(PARAMETER));
using Directory = std::map<std::string, Handlers, std::less<>>;

// A Hook is one function of the driver. Each way to get it may give another, which then has its own.
struct Hook {
  Forwarded original;
  const Directory::value_type *handlers;
  bool per_thread;
};

constexpr size_t kMaxHooks = 512;
Hook hooks[kMaxHooks];
size_t hook_count;

Directory &table() {
  static auto &handlers = immortal<Directory>();
  return handlers;
}

// Libraries that are loaded later get their turn at the dlsym that follows.
void follow_frameworks() {
  static std::atomic<bool> has_pool, has_nccl;
  if (!settings().frameworks) return;
  if (!has_pool) has_pool = follow_blocks_of_pool();
  if (!has_nccl) has_nccl = follow_collectives();
}

// No thread waits for this: it could be holding the loader's lock, which is needed here.
void start_once() {
  static std::atomic<bool> started;
  Ring *made = started.exchange(true) ? nullptr : share_ring();
  if (!made) return;
  if (std::string why = dl::open_driver(); !why.empty()) return note_trouble(*made, why);
  if (settings().frameworks) python::attach();
  follow_frameworks();
  atexit([] { shielded(await_late_dump); }); // It runs before the runtime's own, which were registered earlier.
  std::lock_guard held(ring_lock);
  ring = made;
}

__attribute__((noinline)) CUresult on_call(const Hook &hook, Call &&call) {
  auto proceed = [&] { return hook.original(SIXTEEN(ARGUMENT)); };
  if (inside) return proceed();
  const Handlers &handlers = hook.handlers->second;
  shielded([&] {
    if (!ring && handlers.needs_ring) start_once();
    if (ring && handlers.enter) handlers.enter(call);
  });
  inside = true;
  CUresult result = proceed();
  inside = false;
  shielded([&] {
    if (result == CUDA_SUCCESS && handlers.needs_ring) result = lost_error(call);
    if (result == CUDA_SUCCESS && handlers.success && (ring || !handlers.needs_ring)) handlers.success(call);
    finish(call, result);
  });
  return result;
}

template <size_t index> CUresult stand_in(SIXTEEN(PARAMETER)) {
  const Hook &hook = hooks[index];
  return on_call(hook, {hook.handlers->first.c_str(), hook.per_thread, {SIXTEEN(WORD)}});
}

template <size_t... index> constexpr std::array<Forwarded, kMaxHooks> list_stand_ins(std::index_sequence<index...>) {
  return {stand_in<index>...};
}

constexpr auto kStandIns = list_stand_ins(std::make_index_sequence<kMaxHooks>());

// A symbol may have the suffix of a version, and one for the per-thread default stream.
const Directory::value_type *handlers_of(std::string_view symbol) {
  for (std::string_view suffix : {"_ptsz", "_ptds", "_v2", "_v3"})
    if (symbol.size() > suffix.size() && symbol.substr(symbol.size() - suffix.size()) == suffix) symbol.remove_suffix(suffix.size());
  auto found = table().find(symbol);
  return found == table().end() ? nullptr : &*found;
}

void *wrap(std::string_view symbol, void *original, bool per_thread = false) {
  Hook wanted{reinterpret_cast<Forwarded>(original), handlers_of(symbol), per_thread || symbol.find("_pt") != symbol.npos};
  if (!original || !wanted.handlers) return original;
  std::lock_guard held(objects_lock());
  size_t index = 0;
  for (; index < hook_count; index++) {
    const Hook &hook = hooks[index];
    if (kStandIns[index] == wanted.original) return original;
    if (hook.original == wanted.original && hook.handlers == wanted.handlers && hook.per_thread == wanted.per_thread) break;
  }
  if (index == kMaxHooks) return original;
  if (index == hook_count) hooks[hook_count++] = wanted;
  return reinterpret_cast<void *>(kStandIns[index]);
}

bool is_first_since_a_load() {
  static std::atomic<uint64_t> seen;
  uint64_t loads = 0;
  for_each_object([&](const dl_phdr_info &first) { return loads = first.dlpi_adds, true; });
  return seen.exchange(loads) != loads;
}

void follow_loaded_objects() {
  if (!is_first_since_a_load()) return;
  redirect_imports("libcuda.so.1", handlers_of, [](const char *symbol, void *original) { return wrap(symbol, original); });
  if (ring) follow_frameworks();
}

// The table is read by any thread, so it is whole before this is set.
std::atomic<bool> ready;

// It comes before the executable's own constructors, but may come after those of its libraries.
void prepare() {
  static std::atomic<bool> begun;
  if (begun.exchange(true) || settings().watcher.empty()) return;
  for (auto handle : {handle_blocks, handle_graphs, handle_launches, handle_order}) handle();
  on_success({"cuGetProcAddress"}, [](Call &, const char *symbol, void **function, int, cuuint64_t flags) {
    if (symbol && function) *function = wrap(symbol, *function, flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  });
  handlers_for("cuGetProcAddress").needs_ring = false; // A process that only looks for a GPU gets none.
  for (const char *name : {"cuDevicePrimaryCtxReset", "cuCtxDestroy"}) handlers_for(name) = {[](Call &) { await_late_dump(); }, {}, false};
  ready = true;
}

__attribute__((constructor)) void on_load() {
  shielded([] {
    if (prepare(); ready) follow_loaded_objects();
  });
}

using Lookup = void *(*)(void *, const char *) noexcept; // A call that could throw would be no tail call.

// It is the C library's, unless another preloaded library has one too.
Lookup next_dlsym() {
  static Lookup next;
  for (const char *version : {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"})
    if (void *own = next ? nullptr : dlvsym(RTLD_NEXT, "dlsym", version))
      next = reinterpret_cast<Lookup>(reinterpret_cast<Lookup>(own)(RTLD_NEXT, "dlsym"));
  return next;
}

__attribute__((noinline)) void *look_up_in(void *library, const char *symbol) {
  shielded([] {
    if (prepare(); ready) follow_loaded_objects();
  });
  void *found = next_dlsym()(library, symbol); // It is the loader's last call, so that dlerror tells of it.
  return ready ? wrap(symbol, found) : found;
}

} // namespace

Handlers &handlers_for(const char *name) { return table()[name]; }

// The meaning of RTLD_NEXT and RTLD_DEFAULT depends on who calls. A tail call keeps that caller.
extern "C" __attribute__((visibility("default"), optimize("O2"))) void *dlsym(void *library, const char *symbol) noexcept {
  if (library == RTLD_NEXT || inside) return next_dlsym()(library, symbol);
  if (library != RTLD_DEFAULT) return look_up_in(library, symbol);
  if (void *found = ready && handlers_of(symbol) ? look_up_in(library, symbol) : nullptr) return found;
  return next_dlsym()(library, symbol);
}
