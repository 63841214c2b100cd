// The blocks of PyTorch's and CuPy's pools that launches point into. Handing one out or taking it back writes no fact:
// each launch tells of its own, so a snapshot needs no history. internal/program/recording/pool.go reads them.
#pragma once

#include <memory>
#include <vector>

#include "call.h"

namespace pool {

struct Block;

// A Use is the blocks that a launch's arguments pointed into when it was issued or captured.
struct Use {
  std::vector<std::shared_ptr<const Block>> blocks;
  uint64_t site = 0; // the native stack of its capture

  // Tells what has become of them by now.
  std::vector<uint64_t> numbers() const;
};

// Starts to follow the pools that the process has.
void follow();

// This must be told of every call, before its handler.
void note_thread();

// This must be told of every launch. It returns nothing for one that is captured, or comes before the window.
Use launching(const Call &call, const std::string &args);

// A graph's node has the use of the launch that was captured as it, unless its arguments have been changed since.
void remember_captured_node(const Call &call);
Use take_use_of(CUgraphNode node, const std::string &args);

} // namespace pool
