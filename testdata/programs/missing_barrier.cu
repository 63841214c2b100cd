// A race in shared memory that natively always goes the right way. memcheck finds nothing, but it
// slows the loads down so much that the race goes the other way. Exits 1 on a wrong result.
#include "../zoo/check.h"

constexpr int HOPS = 4096;

__global__ void link_up(int *next) { next[threadIdx.x] = (threadIdx.x + 1) % blockDim.x; }

__global__ void chase(int *result, const int *next) {
  __shared__ volatile int hops;
  if (threadIdx.x == 0) hops = 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    int at = 0;
    for (int hop = 0; hop < HOPS; hop++) at = next[at];
    hops = HOPS + at;
  } else if (threadIdx.x == 32) {
    for (long long start = clock64(); clock64() - start < 150 * HOPS;) {} // stands for other work
    *result = hops; // BUG: no barrier before this read
  }
}

__global__ void twice(int *out, const int *result) { *out = 2 * *result; }

int main() {
  int *next = device_array<int>(32), *result = device_array<int>(1), *out = device_array<int>(1), got;
  link_up<<<1, 32>>>(next);
  chase<<<1, 64>>>(result, next);
  twice<<<1, 1>>>(out, result);
  CHECK(cudaMemcpy(&got, out, sizeof got, cudaMemcpyDeviceToHost));
  printf("got %d, want %d\n", got, 2 * HOPS);
  return got != 2 * HOPS;
}
