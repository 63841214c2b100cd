// Every way to launch a kernel, and the state besides memory that kernels depend on.
#include <cooperative_groups.h>

#include <string>

#include "exercise.h"

namespace cg = cooperative_groups;

__constant__ int factors[4];
__device__ int calls = 5;

__device__ int twice(int value) { return 2 * value; }
__device__ int (*scaling)(int) = twice; // an address that only the loader knows

__global__ void use_variables(int *values) { values[thread_index()] += scaling(factors[threadIdx.x % 4]) * calls; }
__global__ void count_call() { calls++; }

__global__ void mirror_in_shared(int *values, int last) {
  extern __shared__ int tile[];
  tile[last - threadIdx.x] = values[thread_index()];
  __syncthreads();
  values[thread_index()] = tile[last - (kThreads - 1 - threadIdx.x)];
}

__global__ void mirror_in_grid(int *values) {
  int mine = values[thread_index()];
  cg::this_grid().sync();
  values[kCount - 1 - thread_index()] = mine;
}

__global__ void add_rank(int *values) {
#if __CUDA_ARCH__ >= 900
  values[thread_index()] += 100 * cg::this_cluster().block_rank();
#endif
}

#if __CUDA_ARCH_LIST__ >= 900
__global__ void __cluster_dims__(4, 1, 1) add_fixed_rank(int *values) { values[thread_index()] += cg::this_cluster().block_rank(); }
#endif

__global__ void use_heap(int *values) {
  void *large = malloc(32 << 20); // more than the default heap
  values[0] = large != nullptr;
  free(large);
}

// Two modules whose kernels have one name. Their arguments go in "extra".
void launch_from_ptx(int *values, int constant) {
  std::string ptx = ".version 7.0\n.target sm_75\n.address_size 64\n"
                    ".visible .entry twin(.param .u32 index, .param .u64 values) {\n"
                    ".reg .u32 %i; .reg .u64 %p, %o;\n"
                    "ld.param.u32 %i, [index]; ld.param.u64 %p, [values]; mul.wide.u32 %o, %i, 4; add.u64 %p, %p, %o;\n"
                    "red.add.u32 [%p], " + std::to_string(constant) + "; ret; }\n";
  CUmodule module;
  CUfunction twin;
  DRIVER(cuModuleLoadData(&module, ptx.c_str()));
  DRIVER(cuModuleGetFunction(&twin, module, "twin"));
  struct {
    int index;
    int *values;
  } arguments{constant, values};
  size_t size = sizeof arguments;
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
  DRIVER(cuLaunchKernel(twin, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
}

void launch_in_clusters(int *values) {
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {2, 1, 1};
  cudaLaunchConfig_t config{kBlocks, kThreads, 0, nullptr, &cluster, 1};
  CHECK(cudaLaunchKernelEx(&config, add_rank, values));
#if __CUDA_ARCH_LIST__ >= 900
  add_fixed_rank<<<kBlocks, kThreads>>>(values);
#endif
}

int main() {
  CHECK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20));
  CHECK(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
  int *values = counting_array();
  cudaDeviceProp device;
  CHECK(cudaGetDeviceProperties(&device, 0));

  const int host_factors[4] = {2, 3, 5, 7};
  CHECK(cudaMemcpyToSymbol(factors, host_factors, sizeof host_factors));
  count_call<<<1, 1>>>();
  use_variables<<<kBlocks, kThreads>>>(values);
  read_back("variables", values);

  const int shared = device.sharedMemPerBlockOptin;
  CHECK(cudaFuncSetAttribute(mirror_in_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, shared));
  mirror_in_shared<<<kBlocks, kThreads, shared>>>(values, shared / sizeof(int) - 1);
  read_back("large shared memory", values);

  void *arguments[] = {&values};
  CHECK(cudaLaunchCooperativeKernel((void *)mirror_in_grid, kBlocks, kThreads, arguments));
  read_back("cooperative", values);

  if (device.major >= 9) launch_in_clusters(values);
  read_back("clusters", values);

  launch_from_ptx(values, 11);
  launch_from_ptx(values, 22);
  read_back("one name", values);

  use_heap<<<1, 1>>>(values);
  step<<<kBlocks, kThreads, 0, cudaStreamPerThread>>>(values, 1);
  read_back("heap and per-thread stream", values);

  CHECK(cudaDeviceReset()); // The variables start afresh.
  values = counting_array();
  CHECK(cudaMemcpyToSymbol(factors, host_factors, sizeof host_factors));
  use_variables<<<kBlocks, kThreads>>>(values);
  read_back("after a reset", values);

  step<<<1, 2 * device.maxThreadsPerBlock>>>(values, 1); // refused, so it is no part of the work
  return cudaGetLastError() == cudaSuccess;
}
