// The recorder's entry point. The driver loads the library named in CUDA_INJECTION64_PATH
// during cuInit, and from then on CUPTI reports the entry and the return of each driver call.
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <vector>

#include "call.h"
#include "code.h"
#include "deliveries.h"
#include "host_memory.h"
#include "lifetimes.h"
#include "origin.h"
#include "pool_blocks.h"
#include "settings.h"
#include "sites.h"
#include "times.h"
#include "window.h"

namespace {

// A Route is what is known of one callback id.
struct Route {
  std::string name;
  bool per_thread = false;
  const Handlers *handlers = nullptr; // null for a call that only asks
};

auto &routes = immortal<std::vector<Route>>();
std::atomic<uint64_t> call_count;

// The driver may hold its own locks when it reports these, so the next handler deals with them.
std::mutex destroyed_lock;
auto &destroyed_contexts = immortal<std::vector<CUcontext>>();

thread_local Call current{}; // the outermost driver call

bool only_asks(const std::string &name) {
  auto has = [&](const char *part) { return name.find(part) != std::string::npos; };
  if (has("Ipc") || has("Managed")) return false;
  return has("Get") || has("Occupancy") || has("Current") || has("IsCapturing") || has("CaptureMode") ||
         (has("SetAttribute") && !has("cuGraph"));
}

void build_routes() {
  constexpr uint32_t kMoreThanAllIds = 4096;
  routes.resize(kMoreThanAllIds);
  for (uint32_t id = 1; id < kMoreThanAllIds; id++) {
    const char *name = nullptr;
    if (dl::cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS || !name) continue;
    Route &route = routes[id] = {name};
    size_t suffix = std::min(route.name.find("_ptsz"), route.name.find("_ptds"));
    if ((route.per_thread = suffix != std::string::npos)) route.name.erase(suffix);
    const Handlers &handlers = handlers_for(route.name);
    if (handlers.enter || handlers.success || (!settings().poison && !only_asks(route.name)))
      route.handlers = &handlers;
  }
}

void forget_destroyed_contexts() {
  std::vector<CUcontext> contexts;
  {
    std::lock_guard held(destroyed_lock);
    contexts.swap(destroyed_contexts);
  }
  for (CUcontext context : contexts) {
    forget_allocations(context);
    forget_code(context);
    forget_streams();
  }
}

void write_failure(const Call &call, CUresult result, bool added) {
  call.fact("failure")
      .text("name", call.name)
      .text("detail", error_name(result))
      .flag("sticky", is_sticky(result))
      .flag("added", added)
      .write();
}

// Before a snapshot, which may come after hours, it only matters that a call was made at all.
void write_other_call(const Call &call) {
  static auto &written = immortal<std::set<const char *>>();
  if (window::is_open() || written.insert(call.name).second) call.fact("other-call").text("name", call.name).write();
}

// Other threads go on meanwhile: the launch may be waiting for one of them.
void add_wait(Call call, std::unique_lock<std::mutex> &held) {
  bool whole_device = !any_capture_active(); // A wait for the device would ruin a capture.
  held.unlock();
  RelaxedCapture relaxed;
  CUresult result = whole_device ? dl::cuCtxSynchronize() : dl::cuStreamSynchronize(call.stream);
  held.lock();
  call.id = 0;
  call.name = whole_device ? "cuCtxSynchronize" : "cuStreamSynchronize";
  if (whole_device) call.stream = CU_STREAM_LEGACY;
  if (result != CUDA_SUCCESS) write_failure(call, result, true);
  else call.fact(whole_device ? "sync-device" : "sync-stream").flag("added", true).write();
}

void enter(const Handlers &handlers) {
  std::lock_guard held(handlers_lock);
  forget_destroyed_contexts();
  pool::note_thread();
  if (handlers.enter) handlers.enter(current);
}

void leave(const Handlers *handlers, CUresult result) {
  bool failed = result != CUDA_SUCCESS;
  if (!handlers && !is_sticky(result)) return;
  if (result == CUDA_ERROR_NOT_READY || result == CUDA_ERROR_DEINITIALIZED) return;
  std::unique_lock held(handlers_lock);
  deliveries::collect();
  bool understood = handlers && (handlers->enter || handlers->success);
  if (failed && (understood || is_sticky(result))) write_failure(current, result, false);
  if (!failed && !understood) write_other_call(current);
  if (!failed && handlers->success) handlers->success(current);
  if (!failed && current.captured) remember_captured_node(current), pool::remember_captured_node(current);
  host_memory::after_call(current, !failed);
  if (!current.launches) return;
  if (!failed && settings().sync && window::is_open()) add_wait(current, held);
  if (uint64_t last = window::after(current.launches, !failed))
    deliveries::stop_recording("it was asked to stop after launch " + std::to_string(last));
}

void on_driver_call(const Route &route, const CUpti_CallbackData &data) {
  if (data.callbackSite == CUPTI_API_ENTER) {
    if (driver_depth++) return;
    current = {route.name.c_str(), ++call_count,     data.correlationId,
               data.context,       route.per_thread, data.functionParams};
    current.left_out = route.handlers && deliveries::leaves_out(current);
    if (route.handlers && !current.left_out) enter(*route.handlers);
  } else if (driver_depth == 1) {
    current.params = data.functionParams;
    leave(current.left_out ? nullptr : route.handlers, *static_cast<CUresult *>(data.functionReturnValue));
    driver_depth = 0;
  } else if (driver_depth) { // The cuInit that loaded us has no entry.
    driver_depth--;
  }
}

void on_resource(CUpti_CallbackId id, const CUpti_ResourceData &data) {
  auto *cubin = static_cast<const CUpti_ModuleResourceData *>(data.resourceDescriptor);
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) cubin_loaded(*cubin, current.id);
  if (id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING) cubin_unloading(*cubin);
  if (id != CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) return;
  std::lock_guard held(destroyed_lock);
  destroyed_contexts.push_back(data.context);
}

void CUPTIAPI on_callback(void *, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
  if (!active) return deliveries::collect_late();
  if (!spool::is_open() && !settings().poison) return;
  shielded([&] {
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) on_resource(id, *static_cast<const CUpti_ResourceData *>(data));
    else if (id < routes.size()) on_driver_call(routes[id], *static_cast<const CUpti_CallbackData *>(data));
  });
}

std::string subscribe() {
  CUpti_SubscriberHandle subscriber;
  CUptiResult result = dl::cuptiSubscribe(&subscriber, on_callback, nullptr);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    return "a profiler, debugger or sanitizer holds CUPTI: run the program without it";
  if (result == CUPTI_SUCCESS) {
    build_routes();
    result = dl::cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
  }
  for (auto id : {CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
                  CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING})
    if (result == CUPTI_SUCCESS && !settings().poison)
      result = dl::cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
  const char *why = "an unknown error";
  dl::cuptiGetResultString(result, &why);
  return result == CUPTI_SUCCESS ? "" : std::string("CUPTI refused to start, with ") + why;
}

void describe_process() {
  int driver = 0;
  uint32_t cupti = 0;
  dl::cuDriverGetVersion(&driver);
  dl::cuptiGetVersion(&cupti);
  const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
  Fact("process")
      .number("driver", driver)
      .number("value", cupti)
      .text("name", launcher_rank().number)
      .flag("blocking", blocking && atoi(blocking) == 1)
      .write();
}

std::string start() {
  if (std::string failure = dl::open(); !failure.empty()) return failure;
  pass_over(reinterpret_cast<void *>(dl::cuptiSubscribe));
  pass_over(reinterpret_cast<void *>(dl::cuCtxGetCurrent));
  if (settings().poison) handle_poison();
  else
    for (auto handle : {handle_allocations, handle_code, handle_copies, handle_graphs, handle_launches, handle_streams})
      handle();
  if (std::string failure = subscribe(); !failure.empty()) return failure;
  describe_process();
  start_times();
  follow_frameworks();
  pool::follow();
  deliveries::follow();
  pthread_atfork(nullptr, nullptr, [] { active = false; });
  atexit([] {
    if (active) flush_times();
    deliveries::collect_late();
  });
  active = true;
  return "";
}

} // namespace

extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  static std::once_flag once;
  std::call_once(once, [] {
    if (!settings().poison && (settings().spool.empty() || !spool::open())) return;
    std::string failure = start();
    if (failure.empty()) return;
    spool::stop(failure);
    if (settings().poison) fprintf(stderr, "trace-triage: allocations are not poisoned: %s\n", failure.c_str());
  });
  return 1; // The program runs, recorded or not.
}
