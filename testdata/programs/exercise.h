// What the programs that exercise the recorder share. Each prints a checksum of
// every result that it reads back, so a replay has something to match.
#pragma once
#include <numeric>
#include <vector>

#include <cuda.h>

#include "../zoo/check.h"

#define DRIVER(call)                                                            \
  do {                                                                          \
    if (CUresult result = (call)) {                                             \
      fprintf(stderr, "%s:%d: %s: error %d\n", __FILE__, __LINE__, #call, result); \
      exit(1);                                                                  \
    }                                                                           \
  } while (0)

constexpr int kCount = 1024, kThreads = 256, kBlocks = kCount / kThreads;
constexpr size_t kBytes = kCount * sizeof(int);

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Steps do not commute, so their order shows in the result.
__global__ void step(int *values, int by) { values[thread_index()] = values[thread_index()] * 3 + by; }

__global__ void combine(int *out, const int *a, const int *b) { out[thread_index()] = a[thread_index()] * 7 + b[thread_index()]; }

inline int *counting_array() {
  std::vector<int> host(kCount);
  std::iota(host.begin(), host.end(), 1);
  int *values = device_array<int>(kCount);
  CHECK(cudaMemcpy(values, host.data(), kBytes, cudaMemcpyHostToDevice));
  CHECK(cudaDeviceSynchronize());
  return values;
}

inline void print_sum(const char *name, const int *host, size_t count = kCount) {
  printf("%s %u\n", name, std::accumulate(host, host + count, 0u, [](unsigned sum, int value) { return sum * 31 + value; }));
}

inline void read_back(const char *name, const int *values) {
  std::vector<int> host(kCount);
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(host.data(), values, kBytes, cudaMemcpyDeviceToHost));
  print_sum(name, host.data());
}
