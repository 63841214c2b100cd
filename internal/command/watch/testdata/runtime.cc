// Stands in for the CUDA runtime and PyTorch, for the scenes beside this file. Like the runtime, it gets the
// driver's functions through dlsym and cuGetProcAddress. It uses its own imports only where Triton would.
#include <dlfcn.h>

#include <map>

#include "mock.h"

namespace c10 {
struct Device {
  int8_t type, index;
};
void reportMemoryUsageToProfiler(void *, int64_t, size_t, size_t, Device);
} // namespace c10

extern "C" int ncclAllReduce(const void *, void *, size_t, int, int, void *, CUstream);
extern "C" int ncclAllGather(const void *, void *, size_t, int, void *, CUstream);

namespace {

void *from_driver(const char *name) {
  static auto get = reinterpret_cast<decltype(&cuGetProcAddress_v2)>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2"));
  void *function;
  return get(name, &function, 12040, 0, nullptr), function;
}
#define DRIVER(name) [] { static auto function = reinterpret_cast<decltype(&name)>(from_driver(#name)); return function; }()

CUstream_st streams[3];
CUstream stream_of(int number) { return number ? &streams[number] : nullptr; }

struct Arguments {
  CUdeviceptr data;
  int number;
  CUdeviceptr structure[2];
  void *all[3] = {&data, &number, structure};
};

// The name has ten to 99 letters. The parameters are (float *, int, Pair).
CUfunction kernel(const std::string &name) {
  static std::map<std::string, CUfunc_st> kernels;
  if (auto known = kernels.find(name); known != kernels.end()) return &known->second;
  return &(kernels[name] = {"_Z" + std::to_string(name.size()) + name + "Pfi4Pair", reinterpret_cast<CUmodule>(1), {8, 4, 16}});
}

} // namespace

extern "C" {

void start() { DRIVER(cuInit)(0); }

CUdeviceptr allocate(size_t size) {
  CUdeviceptr address;
  return DRIVER(cuMemAlloc)(&address, size), address;
}
void release(CUdeviceptr address) { DRIVER(cuMemFree)(address); }
void tell_pool(CUdeviceptr address, int64_t size) { c10::reportMemoryUsageToProfiler(reinterpret_cast<void *>(address), size, 0, 0, {1, 0}); }

void launch(const char *name, CUdeviceptr data, int number, CUdeviceptr member, int grid, int stream) {
  Arguments arguments{data, number, {7, member}};
  DRIVER(cuLaunchKernel)(kernel(name), grid, 1, 1, 32, 1, 1, 0, stream_of(stream), arguments.all, nullptr);
}
void launch_by_import(const char *name, CUdeviceptr data, int number) {
  Arguments arguments{data, number, {}};
  cuLaunchKernel(kernel(name), 1, 1, 1, 32, 1, 1, 0, nullptr, arguments.all, nullptr);
}
void launch_by_lookup(CUdeviceptr data, CUdeviceptr end) {
  static CUfunc_st range{"_Z12range_kernelPfiS_S_", reinterpret_cast<CUmodule>(1), {8, 4, 8, 8}};
  CUdeviceptr wild = 16;
  int number = 1;
  void *arguments[] = {&wild, &number, &data, &end};
  dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL);
  reinterpret_cast<decltype(&cuLaunchKernel)>(dlsym(RTLD_DEFAULT, "cuLaunchKernel"))(&range, 1, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr);
}
// The handle then means a kernel of another name, with fewer parameters.
void reload(const char *name) {
  DRIVER(cuModuleUnload)(nullptr);
  *kernel(name) = {"_Z14another_kernelPfi", reinterpret_cast<CUmodule>(1), {8, 4}};
}

void begin_capture() { DRIVER(cuStreamBeginCapture)(stream_of(1), CU_STREAM_CAPTURE_MODE_GLOBAL); }
CUgraphExec end_capture() {
  CUgraph graph;
  CUgraphExec made;
  DRIVER(cuStreamEndCapture)(stream_of(1), &graph);
  return DRIVER(cuGraphInstantiateWithFlags)(&made, graph, 0), made;
}
void replay(CUgraphExec graph) { DRIVER(cuGraphLaunch)(graph, nullptr); }
void edit(CUgraphExec graph) { DRIVER(cuGraphExecKernelNodeSetParams)(graph, nullptr, nullptr); }
void destroy(CUgraphExec graph) { DRIVER(cuGraphExecDestroy)(graph); }

// With a negative waiter, it is the host that waits.
void wait_for(int stream, int waiter) {
  CUevent event;
  DRIVER(cuEventCreate)(&event, 0);
  DRIVER(cuEventRecord)(event, stream_of(stream));
  if (waiter < 0) DRIVER(cuEventSynchronize)(event);
  else DRIVER(cuStreamWaitEvent)(stream_of(waiter), event, 0);
}
int synchronize() { return DRIVER(cuCtxSynchronize)(); }
void reset() { DRIVER(cuDevicePrimaryCtxReset)(0); }
int copy() { return DRIVER(cuMemcpy)(0, 0, 0); }

void collective(bool gathers, int rank, int ranks) {
  int group[] = {rank, ranks};
  if (gathers) ncclAllGather(nullptr, nullptr, 0, 2, group, stream_of(2));
  else ncclAllReduce(nullptr, nullptr, 0, 2, 0, group, stream_of(2));
}

} // extern "C"
