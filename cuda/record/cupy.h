// The blocks that CuPy's pool hands out, and takes back, in the main thread. Only a hook written in Python can see them.
#pragma once

#include <cstdint>

namespace cupy {

// Has each change reported as follow_pool does, from soon after the process has loaded CuPy. Call it now and then, under one lock.
void follow(void (*on_change)(uint64_t address, int64_t size));

} // namespace cupy
