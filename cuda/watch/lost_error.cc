// With core dumps on, the driver can lose a fault, and the program would go on with spoilt data and end well.
// A failed assert gets a dump and no error, so the library looks for a dump, and gives the error itself.
// A fault whose warp has exited, as after a kernel's last store, gets both only some time after a wait has succeeded.
#include <time.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "hooks.h"
#include "objects.h"
#include "settings.h"

namespace {

bool has_dump(const Header &header) {
  static const std::string &path = *new std::string(settings().dumps + std::to_string(getpid()));
  return !settings().dumps.empty() && (!access(path.c_str(), F_OK) || __atomic_load_n(&header.dump_taken, __ATOMIC_ACQUIRE));
}

// Looking costs a system call. So it is done after each wait, which is how a program gets results,
// and once in a tick of the clock after the calls that copy or poll.
bool is_time_to_look(Kind kind) {
  static std::atomic<long> last_tick;
  timespec clock;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &clock);
  bool waited = kind == Kind::SyncStream || kind == Kind::SyncEvent || kind == Kind::SyncDevice;
  if (last_tick.load(std::memory_order_relaxed) == clock.tv_nsec && !waited) return false;
  last_tick.store(clock.tv_nsec, std::memory_order_relaxed);
  return true;
}

// The driver loads this library to write a dump. That is the first sign of a fault.
bool has_debugger() {
  bool found = false;
  for_each_object([&](const dl_phdr_info &object) { return found = strstr(object.dlpi_name, "libcudadebugger"); });
  return found;
}

} // namespace

CUresult lost_error(const Call &call) {
  static std::atomic<CUresult> lost;
  if (lost || call.kind == Kind::Launch || call.kind == Kind::Graph) return lost;
  const Header *header = shared_header();
  if (!header || !is_time_to_look(call.kind) || !has_dump(*header)) return CUDA_SUCCESS;
  // The dump may still be on its way. Any other fault has its own error after that, or a moment later.
  CUresult own = dl::cuCtxSynchronize();
  if (own == CUDA_SUCCESS) let_dump_end(), own = dl::cuCtxSynchronize();
  if (own == CUDA_SUCCESS) lost = header->dump_requested ? CUDA_ERROR_LAUNCH_FAILED : CUDA_ERROR_ASSERT;
  return is_sticky(own) ? own : lost.load();
}

// The driver has no sign that its threads have finished. Every thread that gets the error waits for the one pause.
void let_dump_end() {
  constexpr useconds_t kPause = 500'000;
  const Header *header = shared_header();
  if (header && has_dump(*header)) [[maybe_unused]] static int paused = usleep(kPause);
}

// Driver 580 gives its first sign 1 ms after the wait, and writes a small program's dump after 70 ms.
void await_late_dump() {
  constexpr useconds_t kStep = 20'000, kLimit = 2'000'000;
  const Header *header = shared_header();
  if (!header || settings().dumps.empty() || header->error || header->dump_requested) return;
  for (useconds_t waited = 0; !has_dump(*header) && (!waited || (waited < kLimit && has_debugger())); waited += kStep) usleep(kStep);
  let_dump_end();
}
