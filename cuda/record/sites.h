// Host call stacks, as offsets into the program's files. Go gives them their names.
#pragma once

#include <cstdint>

// Returns the id of the stack that led into the driver, after declaring it if it is new.
uint64_t current_site();

// Reports whether an address is in a read-only part of the executable or of a shared library.
bool is_in_program_file(const void *address);
