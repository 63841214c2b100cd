// A kernel's last instruction faults, and its warp has exited before the GPU notices. With core dumps on, the wait can succeed.
// Usage: last_store exit|reset|linger
#include <cstdio>
#include <string>
#include <unistd.h>

__global__ void store(int *cell) {
  if (blockIdx.x == gridDim.x - 1) *cell = 1; // BUG: the pointer is null
}

int main(int argc, char **argv) {
  std::string then = argc > 1 ? argv[1] : "exit";
  store<<<1, 1024>>>(nullptr);
  cudaError_t status = cudaDeviceSynchronize();
  if (then == "linger") sleep(1), status = cudaDeviceSynchronize();
  if (then == "reset") cudaDeviceReset();
  puts(cudaGetErrorString(status));
  return status != cudaSuccess;
}
