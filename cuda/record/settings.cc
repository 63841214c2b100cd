#include "settings.h"

#include <cstdlib>

namespace {

std::string text(const std::string &name) {
  const char *value = getenv(("TRACE_TRIAGE_" + name).c_str());
  return value ? value : "";
}

uint64_t number(const std::string &name) { return strtoull(text(name).c_str(), nullptr, 10); }

bool flag(const std::string &name) { return text(name) == "true"; }

} // namespace

const Settings &settings() {
  static const Settings &read =
      *new Settings{text("SPOOL"),   text("CUPTI"),    number("MAX_SIZE"), number("START_AT"), number("LAUNCHES"),
                    flag("REACHED"), !flag("NO_DATA"), flag("SYNC"),       flag("TIMES"),      flag("POISON")};
  return read;
}
