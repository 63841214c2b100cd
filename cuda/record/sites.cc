#include "sites.h"

#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <map>
#include <optional>
#include <vector>

#include "driver.h"
#include "settings.h"
#include "spool.h"

namespace {

// Unwinding is most of the cost of recording a launch. The CUDA runtime takes about four of these.
constexpr size_t kFrames = 8;

struct Segment {
  uintptr_t start, end, load_bias;
  const char *file; // empty for the executable
  bool writable;
};

// Unlike dladdr, this does not wait for a library's constructor, which may be waiting for us.
std::optional<Segment> segment_at(uintptr_t address) {
  struct Search {
    uintptr_t address;
    std::optional<Segment> found;
  } search{address, {}};
  dl_iterate_phdr(
      [](dl_phdr_info *object, size_t, void *data) {
        auto &search = *static_cast<Search *>(data);
        for (const auto *part = object->dlpi_phdr; part != object->dlpi_phdr + object->dlpi_phnum; part++) {
          uintptr_t start = object->dlpi_addr + part->p_vaddr;
          if (part->p_type == PT_LOAD && search.address - start < part->p_memsz)
            search.found = {start, start + part->p_memsz, object->dlpi_addr, object->dlpi_name,
                            (part->p_flags & PF_W) != 0};
        }
        return int{search.found.has_value()};
      },
      &search);
  return search.found;
}

// The recorder, CUPTI and the driver are at the top of every stack.
bool is_machinery(uintptr_t address) {
  auto code_of = [](auto function) { return segment_at(reinterpret_cast<uintptr_t>(function)).value_or(Segment{}); };
  static const Segment machinery[] = {code_of(current_site), code_of(dl::cuptiSubscribe), code_of(dl::cuCtxGetCurrent)};
  for (const Segment &segment : machinery)
    if (address >= segment.start && address < segment.end) return true;
  return false;
}

struct Stack {
  std::array<uintptr_t, kFrames> frames{};
  size_t depth = 0;
};

_Unwind_Reason_Code add_frame(_Unwind_Context *frame, void *data) {
  auto &stack = *static_cast<Stack *>(data);
  uintptr_t address = _Unwind_GetIP(frame);
  if (address && !is_machinery(address)) stack.frames[stack.depth++] = address - 1; // inside the call instruction
  return stack.depth < kFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void declare(uint64_t site, const Stack &stack) {
  for (size_t i = 0; i < stack.depth; i++) {
    auto segment = segment_at(stack.frames[i]);
    char path[PATH_MAX];
    if (segment && realpath(*segment->file ? segment->file : "/proc/self/exe", path))
      Fact("frame")
          .number("site", site)
          .text("name", path)
          .number("value", stack.frames[i] - segment->load_bias)
          .write();
  }
}

} // namespace

uint64_t current_site() {
  static auto &sites = immortal<std::map<std::array<uintptr_t, kFrames>, uint64_t>>();
  Stack stack;
  _Unwind_Backtrace(add_frame, &stack);
  auto [site, is_new] = sites.try_emplace(stack.frames, sites.size() + 1);
  if (is_new) declare(site->second, stack);
  return site->second;
}

bool is_in_program_file(const void *address) {
  auto segment = segment_at(address_of(address));
  return segment && !segment->writable;
}
