#include "settings.h"

#include <cstdlib>
#include <cstring>

namespace {

std::string text(const std::string &name) {
  const char *value = getenv(("TRACE_TRIAGE_" + name).c_str());
  return value ? value : "";
}

uint64_t number(const std::string &name) { return strtoull(text(name).c_str(), nullptr, 10); }

bool flag(const std::string &name) { return text(name) == "true"; }

// The words are separated by spaces.
std::vector<std::string> words(const std::string &name) {
  std::vector<std::string> all;
  std::string list = text(name);
  for (char *rest = list.data(), *next; (next = strtok_r(rest, " ", &rest));) all.push_back(next);
  return all;
}

std::vector<int> numbers(const std::string &name) {
  std::vector<int> all;
  for (const std::string &word : words(name)) all.push_back(atoi(word.c_str()));
  return all;
}

} // namespace

const Settings &settings() {
  static const Settings &read = *new Settings{
      text("SPOOL"), text("CUPTI"), number("MAX_SIZE"), number("START_AT"), number("LAUNCHES"), number("PADDING"),
      flag("TRIGGERED"), flag("REACHED"), !flag("NO_DATA"), flag("SYNC"), flag("TIMES"), flag("POISON"), flag("FRAMEWORKS"),
      flag("COLLECTIVES"), numbers("STICKY"), text("WATCHER"), text("DUMPS"), words("RANK_VARIABLES")};
  return read;
}

Rank launcher_rank() {
  const std::vector<std::string> &names = settings().rank_variables;
  for (size_t i = 0; i + 1 < names.size(); i += 2)
    if (const char *number = getenv(names[i].c_str()), *size = getenv(names[i + 1].c_str()); number) return {number, size ? atoi(size) : 0};
  return {};
}
