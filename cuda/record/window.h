// The window is the run of launches that is recorded. Before it only allocations,
// limits and failures are written, and launches are counted.
#pragma once

#include <vector>

#include "call.h"

struct Launch;

namespace window {

bool is_open();

// Counts the launches that a call is about to issue. If the first to be recorded
// is among them, it opens the window with a snapshot of memory.
void before(Call &call, const std::vector<const Launch *> &launches);

// Takes back the count of a call that failed, or ends the recording after its last launch.
void after(const Call &call, bool ran);

} // namespace window
