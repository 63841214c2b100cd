// What trace-triage asks of its libraries. It arrives in TRACE_TRIAGE_* variables,
// which internal/program/recording/environment.go sets.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "immortal.h"

struct Settings {
  std::string spool; // a folder; empty if nothing is to be recorded
  std::string cupti; // paths, best first, separated by colons
  uint64_t max_size;
  uint64_t start_at;
  uint64_t launches;
  uint64_t padding;
  bool triggered; // the snapshot also waits for a trigger
  bool reached;
  bool data;
  bool sync;
  bool times;
  bool poison;
  bool frameworks; // follow Python and PyTorch
  bool collectives; // follow NCCL
  std::vector<int> sticky; // the errors that tell of a failed kernel
  std::string watcher;     // the name of its socket
  std::string dumps;       // the path of a watched process's core dump, without its id
  std::vector<std::string> rank_variables; // for each launcher, that of the rank and that of the job's size
};

const Settings &settings();

// A Rank is what the variables of the process's launcher say now. A program may set them itself.
struct Rank {
  std::string number; // empty for none
  int of;             // 0 if unknown
};
Rank launcher_rank();
