// The three forms of device code: a fatbin, a cubin (which is ELF), and PTX text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

// Finds the bytes of what a program passes to a loading call, which takes no size.
std::string_view image_at(const void *code);

// Reads a file, as far as it can be read.
std::string content_of(const char *path);

bool is_cubin(std::string_view image);
bool defines(std::string_view cubin, std::string_view symbol);

// Lists the __device__ and __constant__ variables, without those that the compiler made up.
std::vector<const char *> variables_of(std::string_view cubin);
