// Looks hung for some seconds, and then ends by itself. Usage: slow_kernel gpu|host [SECONDS]
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unistd.h>

__global__ void await_flag(const volatile int *flag, int *result, long long cycles) {
  long long start = clock64();
  if (threadIdx.x < 32)
    while (*flag == 0 && clock64() - start < cycles) {} // BUG: nothing sets the flag
  __syncthreads();
  result[threadIdx.x] = *flag;
}

int main(int argc, char **argv) {
  bool on_host = argc > 1 && !strcmp(argv[1], "host");
  int seconds = argc > 2 ? atoi(argv[2]) : 6, kilohertz, *memory;
  cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0);
  cudaMalloc(&memory, 129 * sizeof(int));
  cudaMemset(memory, 0, 129 * sizeof(int));
  await_flag<<<2, 128>>>(memory, memory + 1, on_host ? 0 : 1000LL * kilohertz * seconds);
  cudaError_t status = cudaDeviceSynchronize();
  if (on_host) sleep(seconds);
  puts(cudaGetErrorString(status));
  return status != cudaSuccess;
}
