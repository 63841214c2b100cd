#include "ring.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "fact.h"
#include "places.h"
#include "python.h"
#include "settings.h"
#include "sites.h"
#include "table.h"

namespace {

// It stays open, so that trace-triage learns of the end of the process, however that comes.
int connection = -1;
Ring *shared;

bool send_to_watcher(int file) {
  sockaddr_un address{AF_UNIX, {}};
  size_t length = settings().watcher.copy(address.sun_path + 1, sizeof address.sun_path - 1); // an abstract name
  connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (connect(connection, reinterpret_cast<sockaddr *>(&address), offsetof(sockaddr_un, sun_path) + 1 + length)) return false;

  char byte = 0;
  iovec content{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof file)] = {};
  msghdr message{nullptr, 0, &content, 1, control, sizeof control, 0};
  cmsghdr *rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(sizeof file), rights->cmsg_level = SOL_SOCKET, rights->cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(rights), &file, sizeof file);
  return sendmsg(connection, &message, MSG_NOSIGNAL) == 1;
}

__attribute__((destructor)) void note_exit() {
  if (shared) shared->header.exited = true;
}

} // namespace

// The memory is on no disk, which could fill, and it outlives either process.
Ring *share_ring() {
  if (rlimit limit; !getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < sizeof(Ring)) return nullptr; // Passing it is fatal.
  int file = memfd_create("trace-triage-watch", MFD_CLOEXEC);
  void *memory = ftruncate(file, sizeof(Ring)) ? MAP_FAILED : mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory != MAP_FAILED) {
    // Otherwise the program would pay for these pages one by one, during its first steps.
    memset(static_cast<Ring *>(memory)->calls, 0, sizeof Ring::calls);
    memset(static_cast<Ring *>(memory)->blocks, 0, kFreedBlocks * sizeof(Block));
    static_cast<Ring *>(memory)->header.pid = getpid();
    note_rank(*static_cast<Ring *>(memory));
    if (send_to_watcher(file)) shared = static_cast<Ring *>(memory);
    else munmap(memory, sizeof(Ring)), close(connection);
  }
  close(file);
  if (shared)
    pthread_atfork(nullptr, nullptr, [] {
      if (shared) close(connection);
      shared = ring = nullptr;
    });
  return shared;
}

const Header *shared_header() { return shared ? &shared->header : nullptr; }

// A launcher's only task may start the real ranks itself.
void note_rank(Ring &in) {
  if (Rank rank = launcher_rank(); rank.of != 1) snprintf(in.header.rank, sizeof in.header.rank, "%s", rank.number.c_str());
}

uint64_t now() {
  static uint64_t latest;
  timespec clock;
  clock_gettime(CLOCK_REALTIME, &clock);
  return latest = std::max<uint64_t>(latest + 1, clock.tv_sec * 1000000000 + clock.tv_nsec);
}

// The margin lets a stack that is being declared be finished.
bool has_room_for_facts() { return ring->header.facts + (1 << 20) < sizeof ring->facts; }

void Fact::write() const {
  uint64_t &size = ring->header.facts;
  if (size + line_.size() + 2 > sizeof ring->facts) return;
  memcpy(ring->facts + size + line_.copy(ring->facts + size, line_.size()), "}\n", 2);
  size += line_.size() + 2;
}

// In Python, a thread without a stack is one of a library's, whose native frames would tell its user nothing.
Where current_where() {
  constexpr size_t kMaxFingerprints = 1 << 16;
  static auto &places = immortal<Table<Where>>();
  if (!python::is_attached()) return has_room_for_facts() ? current_site() : 0;
  uint64_t fingerprint = python::fingerprint();
  if (!fingerprint) return 0;
  if (places.size() == kMaxFingerprints) places.clear();
  Where &known = places[fingerprint];
  if (!known && has_room_for_facts()) known = current_place();
  return known;
}
