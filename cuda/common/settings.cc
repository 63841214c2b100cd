#include "settings.h"

#include <cstdlib>

namespace {

std::string text(const std::string &name) {
  const char *value = getenv(("TRACE_TRIAGE_" + name).c_str());
  return value ? value : "";
}

uint64_t number(const std::string &name) { return strtoull(text(name).c_str(), nullptr, 10); }

bool flag(const std::string &name) { return text(name) == "true"; }

// The numbers are separated by spaces.
std::vector<int> numbers(const std::string &name) {
  std::vector<int> all;
  std::string list = text(name);
  for (char *rest = list.data(); int next = strtol(rest, &rest, 10);) all.push_back(next);
  return all;
}

} // namespace

const Settings &settings() {
  static const Settings &read = *new Settings{
      text("SPOOL"), text("CUPTI"), number("MAX_SIZE"), number("START_AT"), number("LAUNCHES"), number("PADDING"),
      flag("TRIGGERED"), flag("REACHED"), !flag("NO_DATA"), flag("SYNC"), flag("TIMES"), flag("POISON"), flag("FRAMEWORKS"),
      flag("COLLECTIVES"), numbers("STICKY"), text("WATCHER"), text("DUMPS")};
  return read;
}

Rank launcher_rank() {
  constexpr const char *kVariables[][2] = {{"RANK", "WORLD_SIZE"}, {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                           {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"}, {"PMI_RANK", "PMI_SIZE"},
                                           {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
  for (auto [number, size] : kVariables)
    if (getenv(number)) return {getenv(number), getenv(size) ? atoi(getenv(size)) : 0};
  return {};
}
