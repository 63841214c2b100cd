// After the core dump of a failed assert, the driver prints the assertion and gives no error: the program
// would go on with spoilt data, and end well. So the library looks for a dump, and gives the error itself.
#include <time.h>
#include <unistd.h>

#include <atomic>

#include "hooks.h"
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

} // namespace

CUresult lost_error(const Call &call) {
  static std::atomic<CUresult> lost;
  if (lost || call.kind == Kind::Launch || call.kind == Kind::Graph) return lost;
  const Header *header = shared_header();
  if (!header || !is_time_to_look(call.kind) || !has_dump(*header)) return CUDA_SUCCESS;
  // The dump may still be on its way. Any other fault has its own error after that.
  CUresult own = dl::cuCtxSynchronize();
  if (own == CUDA_SUCCESS) lost = header->dump_requested ? CUDA_ERROR_LAUNCH_FAILED : CUDA_ERROR_ASSERT;
  return is_sticky(own) ? own : lost.load();
}

// The driver has no sign that its threads have finished. Every thread that gets the error waits for the one pause.
void let_dump_end() {
  constexpr useconds_t kPause = 500'000;
  const Header *header = shared_header();
  if (header && has_dump(*header)) [[maybe_unused]] static int paused = usleep(kPause);
}
