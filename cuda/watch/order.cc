// Adds calls to the ring, and handles those that order work: captures, events, waits and collectives.
#include <atomic>
#include <cstring>
#include <utility>

#include "collectives.h"
#include "hooks.h"

namespace {

std::atomic<int> captures;

Entry &entry_of(uint64_t number) { return ring->calls[number % std::size(ring->calls)]; }

void enter_collective(const nccl::Operation &operation) {
  shielded([&] {
    Entry entry{};
    Call call{};
    entry.kind = Kind::Collective, entry.state = State::Returned, entry.count = operation.ranks;
    if (!ring || !call.runs_in(operation.stream)) return;
    with_ring([&] { entry.subject = operation.is_collective && operation.whole_job ? ++ring->header.collectives : 0; });
    call.keep(entry, operation.stream, operation.name);
    with_ring([&] {
      if (entry.subject) ring->header.collective = entry;
      if (entry.subject == 1) note_rank(*ring); // The program may have set it since CUDA started.
    });
  });
}

} // namespace

bool any_capture_active() { return captures > 0; }

bool Call::runs_in(CUstream handle) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (!handle && per_thread) handle = CU_STREAM_PER_THREAD;
  if (any_capture_active() && handle && handle != CU_STREAM_LEGACY) dl::cuStreamIsCapturing(handle, &status);
  capturing = status == CU_STREAM_CAPTURE_STATUS_NONE ? nullptr : handle;
  return !capturing;
}

void Call::keep(Entry &entry, CUstream stream, const char *called) {
  CUcontext context = nullptr;
  dl::cuCtxGetCurrent(&context);
  bool is_own = stream == CU_STREAM_PER_THREAD || (!stream && per_thread);
  // The address of any variable of its own tells a thread's default stream from the others'.
  entry.context = address_of(context);
  entry.stream = is_own ? address_of(&inside) : stream == CU_STREAM_LEGACY ? 0 : address_of(stream);
  if (kind = entry.kind; called) strcpy(entry.name, called);
  with_ring([&] {
    entry.number = number = ring->header.calls + 1, entry.time = now(), entry.where = current_where();
    memcpy(kept = &entry_of(number), &entry, called ? sizeof entry : offsetof(Entry, words) + 8 * entry.count);
    for (size_t line = 0; line < 4; line++) __builtin_prefetch(reinterpret_cast<char *>(&entry_of(number + 1)) + 64 * line, 1);
    __atomic_store_n(&ring->header.calls, number, __ATOMIC_RELEASE);
  });
}

void Call::keep(Kind of, CUstream stream, const void *subject) {
  Entry entry{};
  entry.kind = of, entry.subject = address_of(subject);
  if (runs_in(stream)) keep(entry, stream, name);
}

void finish(const Call &call, CUresult result) {
  if (result != CUDA_SUCCESS && is_sticky(result)) { // Its entry stays as it is, since a launch that blocks returns its own fault.
    with_ring([&] {
      ring->header.error_at = current_where(), ring->header.error_time = now();
      __atomic_store_n(&std::exchange(ring, nullptr)->header.error, result, __ATOMIC_RELEASE);
    });
    return let_dump_end();
  }
  // After a long wait, the slot may be another call's.
  if (call.kept && call.kept->number == call.number) call.kept->state = result == CUDA_SUCCESS ? State::Returned : State::Refused;
}

bool follow_collectives() { return nccl::follow({enter_collective, [](auto &) {}}); }

void handle_order() {
  on_success({"cuStreamBeginCapture", "cuStreamBeginCaptureToGraph"}, [](Call &) { captures++; });
  // A ruined capture ends too, though the call fails.
  on_enter({"cuStreamEndCapture"}, [](Call &call, CUstream stream) { captures -= !call.runs_in(stream); });

  on_enter({"cuEventRecord", "cuEventRecordWithFlags"},
           [](Call &call, CUevent event, CUstream stream) { call.keep(Kind::RecordEvent, stream, event); });
  on_enter({"cuStreamWaitEvent"}, [](Call &call, CUstream stream, CUevent event) { call.keep(Kind::WaitEvent, stream, event); });
  on_enter({"cuStreamSynchronize"}, [](Call &call, CUstream stream) { call.keep(Kind::SyncStream, stream); });
  on_enter({"cuEventSynchronize"}, [](Call &call, CUevent event) { call.keep(Kind::SyncEvent, nullptr, event); });
  on_enter({"cuCtxSynchronize"}, [](Call &call) { call.keep(Kind::SyncDevice, nullptr); });
  on_enter({"cuMemcpyDtoH"}, [](Call &call) { call.keep(Kind::SyncStream, nullptr); });
  // These are watched only for an error.
  for (const char *name : {"cuEventQuery", "cuStreamQuery", "cuMemsetD8Async"}) handlers_for(name);
  // These may block, but their return does not prove that any kernel has ended.
  on_enter({"cuMemcpy", "cuMemcpyHtoD"}, [](Call &call) { call.keep(Kind::OtherWait, nullptr); });
  on_enter({"cuMemcpyAsync", "cuMemcpyDtoHAsync", "cuMemcpyHtoDAsync"},
           [](Call &call, CUdeviceptr, CUdeviceptr, size_t, CUstream stream) { call.keep(Kind::OtherWait, stream); });
}
