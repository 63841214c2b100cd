#include "call.h"

#include <map>
#include <unordered_set>

#include "host_memory.h"
#include "settings.h"
#include "window.h"

namespace {

auto &described_streams = immortal<std::unordered_set<CUstream>>();
auto &described_contexts = immortal<std::unordered_set<CUcontext>>();
auto &captures = immortal<std::unordered_multiset<CUstream>>(); // by the stream that began each

void describe(CUcontext context) {
  CUdevice device;
  char name[128] = "";
  int major = 0, minor = 0;
  if (dl::cuCtxGetDevice(&device) != CUDA_SUCCESS) return;
  dl::cuDeviceGetName(name, sizeof name, device);
  dl::cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  dl::cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  Fact("context")
      .handle("context", context)
      .number("device", device)
      .text("name", name)
      .number("value", 10 * major + minor)
      .write();
}

void describe(CUstream stream) {
  unsigned flags = 0;
  int priority = 0;
  dl::cuStreamGetFlags(stream, &flags);
  dl::cuStreamGetPriority(stream, &priority);
  Fact("stream")
      .handle("stream", stream)
      .flag("non_blocking", flags & CU_STREAM_NON_BLOCKING)
      .integer("priority", priority)
      .write();
}

void order(Call &call, const char *kind, CUstream stream, CUevent event) {
  if (call.runs_in(stream) && window::is_open()) call.fact(kind).handle("event", event).write();
}

void waited(Call &call, const char *kind, host_memory::Wait wait, CUevent event = nullptr) {
  if (!window::is_open()) return;
  call.fact(kind).handle("event", event).write();
  host_memory::after_wait(call, wait);
}

} // namespace

bool Call::runs_in(CUstream handle) {
  stream = handle ? handle : per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (stream == CU_STREAM_LEGACY) return true;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!captures.empty()) dl::cuStreamIsCapturing(stream, &status);
  if (status != CU_STREAM_CAPTURE_STATUS_NONE) return false;
  // Asking about a stream during its capture would ruin the capture.
  if (stream != CU_STREAM_PER_THREAD && described_streams.insert(stream).second) describe(stream);
  return true;
}

Fact Call::fact(std::string_view kind) const {
  static uint64_t threads;
  thread_local const uint64_t thread = threads++;
  if (context && described_contexts.insert(context).second) describe(context);
  Fact fact(kind);
  fact.number("call", id).number("thread", thread).handle("context", context);
  if (stream != CU_STREAM_LEGACY) fact.handle("stream", stream);
  if (settings().times) fact.number("correlation", correlation);
  return fact;
}

void Call::unsupported(std::string_view why) const {
  if (window::is_open()) fact("unsupported").text("name", name).text("detail", why).write();
}

Handlers &handlers_for(const std::string &name) {
  static auto &table = immortal<std::map<std::string, Handlers>>();
  return table[name];
}

bool any_capture_active() { return !captures.empty(); }

void forget_streams() {
  described_streams.clear();
  described_contexts.clear();
}

void handle_streams() {
  using host_memory::Wait;
  on_enter<cuStreamDestroy_v2_params>({"cuStreamDestroy_v2"},
                                      [](Call &, auto &p) { described_streams.erase(p.hStream); });
  on_enter<cuEventDestroy_v2_params>({"cuEventDestroy_v2"}, [](Call &call, auto &p) {
    if (window::is_open()) call.fact("event-destroyed").handle("event", p.hEvent).write();
  });
  on_success<cuStreamBeginCapture_params>(
      {"cuStreamBeginCapture", "cuStreamBeginCapture_v2", "cuStreamBeginCaptureToGraph"},
      [](Call &, auto &p) { captures.insert(p.hStream); });
  // A ruined capture ends too, though the call fails.
  on_enter<cuStreamEndCapture_params>({"cuStreamEndCapture"}, [](Call &, auto &p) { captures.extract(p.hStream); });

  // Only on return is it known that a wait drew its stream into a capture.
  on_success<cuStreamWaitEvent_params>({"cuStreamWaitEvent"},
                                       [](Call &call, auto &p) { order(call, "wait-event", p.hStream, p.hEvent); });
  on_success<cuEventRecord_params>({"cuEventRecord", "cuEventRecordWithFlags"},
                                   [](Call &call, auto &p) { order(call, "record-event", p.hStream, p.hEvent); });

  on_success<cuStreamQuery_params>({"cuStreamQuery", "cuStreamSynchronize"}, [](Call &call, auto &p) {
    if (call.runs_in(p.hStream)) waited(call, "sync-stream", Wait::Stream);
  });
  on_success<cuEventQuery_params>({"cuEventQuery", "cuEventSynchronize"},
                                  [](Call &call, auto &p) { waited(call, "sync-event", Wait::Event, p.hEvent); });
  on_success<NoParams>({"cuCtxSynchronize", "cuCtxSynchronize_v2"},
                       [](Call &call, auto &) { waited(call, "sync-device", Wait::Device); });

  on_success<cuCtxSetLimit_params>({"cuCtxSetLimit"}, [](Call &call, auto &p) {
    call.fact("limit").number("id", p.limit).number("value", p.value).write();
  });
}
