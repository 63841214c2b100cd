// What a watched process keeps, in memory of a fixed size that it shares with trace-triage. That reads it after a
// fault, also once the process is gone. internal/program/flight/layout.go mirrors these types.
#pragma once

#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string_view>

// A Where is a line of the program: the id of a place in a Python process, and of a native site in any other.
using Where = uint64_t;

enum class Kind : uint32_t { None, Launch, Graph, Collective, RecordEvent, WaitEvent, SyncStream, SyncEvent, SyncDevice, OtherWait };
enum class State : uint32_t { Entered, Returned, Refused };

constexpr size_t kWords = 42;

// An Entry is a call that the program made, or a kernel node of a graph.
struct Entry {
  uint64_t number; // counts calls from 1; for a node, it is that of its graph
  uint64_t time;   // in nanoseconds since 1970; for a node, of its capture
  uint64_t context, stream;
  uint64_t subject; // the kernel, the graph or the event
  Where where;
  Kind kind;
  State state;
  uint32_t grid[3], block[3];
  // A launch has its small arguments here, and the words of larger ones that could be pointers.
  uint32_t count;
  uint32_t outdated; // a launched graph's nodes have been given other arguments than those that are kept
  uint16_t offsets[kWords + 2];
  union {
    uint64_t words[kWords];
    char name[8 * kWords]; // of a call that is no launch
  };
};
static_assert(sizeof(Entry) == 512);

constexpr size_t kFreedBlocks = 1 << 14; // that stay readable

enum class Owner : uint32_t { Driver = 1, Pool };

// A Block is an allocation of the driver's, or a part of one that PyTorch's pool has handed out.
struct Block {
  uint64_t address, size;
  uint64_t made, freed; // times
  Where made_at, freed_at;
  Owner owner;
  uint32_t captured; // it was made or freed during a capture, so its life is the graph's business
};

struct Header {
  uint64_t pid;
  uint64_t calls;
  uint64_t nodes, blocks; // the slots that have been used
  uint64_t facts;         // bytes
  // The first sticky error. Nothing is written after it, so that no cleanup passes for its cause.
  uint64_t error, error_time;
  Where error_at;
  uint64_t exited;      // in good order
  uint64_t collectives; // of the whole job, that it has entered
  uint64_t lost;        // blocks and nodes for which there was no room
  // trace-triage sets these: before it asks for a core dump, and before it takes a dump out of its folder.
  uint32_t dump_requested, dump_taken;
  char rank[24];
  char trouble[136]; // why it is not watched
  Entry collective;  // the last of the whole job, which the ring may no longer have
};
static_assert(sizeof(Header) == 256 + sizeof(Entry));

// Pages that are never written take no memory.
struct Ring {
  Header header;
  Entry calls[1 << 14];
  Entry nodes[1 << 16];
  Block blocks[1 << 18];
  char facts[12 << 20]; // declares kernels, places and sites, as in a recorder's spool
};

// It is null until the first driver call, in a forked child, and after a sticky error or a failure of our own.
inline Ring *ring;

// A SpinLock is for work so brief that a mutex would cost as much again.
class SpinLock {
public:
  void lock() {
    // Yielding would never let a holder of lower priority run.
    for (int tries = 0; held_.exchange(true, std::memory_order_acquire); tries++) tries < 100 ? sched_yield() : usleep(50);
  }
  void unlock() { held_.store(false, std::memory_order_release); }

private:
  std::atomic<bool> held_;
};

// It guards the ring and all that leads to it. The driver and the loader are never called while it is held.
inline SpinLock ring_lock;

// It is that of the ring, also once that is closed, and null where there never was one.
const Header *shared_header();

// Makes a ring and hands it to trace-triage. The result is null if that cannot be done.
Ring *share_ring();

void note_rank(Ring &in);
inline void note_trouble(Ring &in, std::string_view why) { why.copy(in.header.trouble, sizeof in.header.trouble - 1); }

// These need the lock. Times never repeat, so they also tell the order.
uint64_t now();
Where current_where();
bool has_room_for_facts();

// Slots hands out the slots of a table. One that is given back stays readable until many more have been.
class Slots {
public:
  Slots(uint64_t capacity, size_t keep) : capacity_(capacity), keep_(keep) {}

  // Returns -1 if all are in use. Used is the header's count for the table.
  int64_t take(uint64_t &used) {
    for (auto &spare : spare_)
      if (spare.size() > keep_) return pop(spare);
    if (used < capacity_) return used++;
    for (auto &spare : spare_)
      if (!spare.empty()) return pop(spare);
    ring->header.lost++;
    return -1;
  }

  // Returns the slot that is likely to be taken next, or -1.
  int64_t next() const { return spare_[0].size() > keep_ ? int64_t{spare_[0].front()} : -1; }

  // A notable slot is pushed out only by other notable ones.
  void give_back(uint32_t slot, bool notable = false) { spare_[notable].push_back(slot); }

private:
  static uint32_t pop(std::deque<uint32_t> &spare) {
    uint32_t slot = spare.front();
    return spare.pop_front(), slot;
  }

  uint64_t capacity_;
  size_t keep_;
  std::deque<uint32_t> spare_[2];
};
