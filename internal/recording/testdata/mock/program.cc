// Plays the scene that its argument names against the mock driver.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>
#include <thread>

#include "mock.h"

namespace {

constexpr size_t kSize = 64;
CUstream_st stream{CU_STREAM_NON_BLOCKING};
CUfunction kernel; // (char *, int)

CUdeviceptr device(const void *pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

template <class Params>
void call(
    const char *name, Params params, const std::function<void()> &effect = [] {}, CUresult result = CUDA_SUCCESS) {
  mock::call(name, &params, effect, result);
}

// Allocations lie far apart, so that no pointer is near two.
char *memory(size_t size) {
  return static_cast<char *>(
      mmap(nullptr, size + (1 << 20), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

char *allocate(size_t size = kSize) {
  CUdeviceptr address = device(memory(size));
  call("cuMemAlloc_v2", cuMemAlloc_v2_params{&address, size});
  return reinterpret_cast<char *>(address);
}

char *pin() {
  void *address = memory(kSize);
  call("cuMemHostAlloc", cuMemHostAlloc_params{&address, kSize, 0});
  return static_cast<char *>(address);
}

CUfunction load(const char *ptx, const char *name, uintptr_t handle) {
  auto module = reinterpret_cast<CUmodule>(handle);
  std::string brief_copy = ptx;
  call("cuModuleLoadData", cuModuleLoadData_params{&module, brief_copy.c_str()});
  brief_copy.assign(brief_copy.size(), '?');
  return new CUfunc_st{name, module, {8, 4}};
}

void upload(char *to, const void *from, size_t size) {
  call("cuMemcpyHtoD_v2", cuMemcpyHtoD_v2_params{device(to), from, size}, [&] { memcpy(to, from, size); });
}

void launch(char *pointer, int number, CUstream in = nullptr, CUresult result = CUDA_SUCCESS,
            const char *name = "cuLaunchKernel") {
  void *arguments[] = {&pointer, &number};
  call(name, cuLaunchKernel_params{kernel, 1, 1, 1, 32, 1, 1, 0, in, arguments, nullptr}, [] {}, result);
}

void wait_for_stream() { call("cuStreamSynchronize", cuStreamSynchronize_params{&stream}, mock::drain); }

void plain() {
  char *values = allocate(), got[4];
  upload(values, "abcdefgh", 8);
  launch(values + 8, 1);
  launch(values, 2, nullptr, CUDA_ERROR_INVALID_VALUE);
  launch(values, 3, nullptr, CUDA_SUCCESS, "cuLaunchKernel_ptsz");
  call("cuMemcpyDtoH_v2", cuMemcpyDtoH_v2_params{got, device(values), 4}, [&] { memcpy(got, values, 4); });
  CUDA_MEMCPY2D rows{1,
                     0,
                     CU_MEMORYTYPE_HOST,
                     "0ab30cd3",
                     0,
                     nullptr,
                     4,
                     2,
                     1,
                     CU_MEMORYTYPE_DEVICE,
                     nullptr,
                     device(values),
                     nullptr,
                     16,
                     2,
                     2};
  call("cuMemcpy2D_v2", cuMemcpy2D_v2_params{&rows});
  call("cuTexObjectCreate", 0);
  call("cuMemFree_v2", cuMemFree_v2_params{device(values)});
  launch(values, 4);
}

void bad_calls() {
  char *values = allocate();
  call("cuMemcpyHtoD_v2", cuMemcpyHtoD_v2_params{device(values), nullptr, 8}, [] {}, CUDA_ERROR_INVALID_VALUE);
  call("cuMemcpyHtoD_v2", cuMemcpyHtoD_v2_params{device(values), "", ~size_t{}}, [] {}, CUDA_ERROR_INVALID_VALUE);
  call("cuMemcpy2D_v2", cuMemcpy2D_v2_params{nullptr}, [] {}, CUDA_ERROR_INVALID_VALUE);
  CUDA_MEMCPY2D upwards{};
  upwards.srcMemoryType = upwards.dstMemoryType = CU_MEMORYTYPE_DEVICE;
  upwards.srcDevice = upwards.dstDevice = device(values + 16);
  upwards.srcPitch = upwards.dstPitch = -8, upwards.WidthInBytes = 16, upwards.Height = 2;
  call("cuMemcpy2D_v2", cuMemcpy2D_v2_params{&upwards}, [] {}, CUDA_ERROR_INVALID_VALUE);
  call("cuLaunchKernel", cuLaunchKernel_params{}, [] {}, CUDA_ERROR_INVALID_VALUE);
  call("cuLaunchKernel", cuLaunchKernel_params{kernel}, [] {}, CUDA_ERROR_INVALID_VALUE);
  launch(values, 1);
}

void reused_module_handle() {
  char *values = allocate();
  launch(values, 1);
  call("cuModuleUnload", cuModuleUnload_params{kernel->module});
  *kernel = *load("second text", "work", 1);
  launch(values, 2);
}

void pinned_copies() {
  char *values = allocate(), *result = pin(), *staging = pin();
  call("cuMemcpyDtoHAsync_v2", cuMemcpyDtoHAsync_v2_params{staging, device(values), 8, &stream});
  call("cuMemcpyHtoDAsync_v2", cuMemcpyHtoDAsync_v2_params{device(values + 8), staging, 8, &stream});
  call("cuMemcpyDtoHAsync_v2", cuMemcpyDtoHAsync_v2_params{result, device(values), 4, &stream});
  memcpy(result, "late", 4);
  wait_for_stream();
  memcpy(result, "gone", 4);
}

void mapped() {
  char *slots = pin();
  slots[0] = 1;
  launch(slots, 1, &stream);
  slots[8] = 2; // by the kernel
  launch(slots, 2, &stream);
  slots[32] = 3; // by the host
  launch(slots + 32, 3, &stream);
  wait_for_stream();
  slots[17] = 4;
  launch(slots, 4, &stream);
}

void managed() {
  CUdeviceptr address = device(memory(kSize));
  call("cuMemAllocManaged", cuMemAllocManaged_params{&address, kSize, CU_MEM_ATTACH_GLOBAL});
  char *values = reinterpret_cast<char *>(address);
  values[0] = 1;
  launch(values, 1, &stream);
  // On some systems the host may not touch it while a kernel runs.
  mprotect(values, kSize, PROT_NONE);
  launch(values + 32, 2, &stream);
  mprotect(values, kSize, PROT_READ | PROT_WRITE);
  values[8] = 2; // by the kernel
  wait_for_stream();
  values[17] = 3;
  launch(values, 3, &stream);
}

void graph() {
  char *values = allocate();
  call("cuStreamBeginCapture_v2", cuStreamBeginCapture_v2_params{&stream}, [] { stream.capturing = true; });
  launch(values, 99, &stream);
  launch(values, 0); // in another stream, so it runs
  call("cuStreamEndCapture", cuStreamEndCapture_params{&stream}, [] { stream.capturing = false; });
  int numbers[] = {4, 1, 2, 3, 5};
  void *arguments[5][2];
  CUgraphNode_st nodes[5];
  for (int i = 0; i < 5; i++) {
    arguments[i][0] = &values, arguments[i][1] = &numbers[i];
    nodes[i].kernel = {kernel, 1, 1, 1, 32, 1, 1, 0, arguments[i]};
  }
  nodes[0].after = {&nodes[2], &nodes[3]}, nodes[2].after = nodes[3].after = {&nodes[1]};
  CUgraph_st diamond{{&nodes[0], &nodes[1], &nodes[2], &nodes[3]}};
  auto executable = reinterpret_cast<CUgraphExec>(7);
  call("cuGraphInstantiateWithFlags", cuGraphInstantiateWithFlags_params{&executable, &diamond, 0});
  call("cuGraphLaunch", cuGraphLaunch_params{executable, &stream});
  call("cuGraphExecKernelNodeSetParams_v2",
       cuGraphExecKernelNodeSetParams_v2_params{executable, &nodes[0], &nodes[4].kernel});
  call("cuGraphLaunch", cuGraphLaunch_params{executable, &stream});
}

// Launch 3 reaches a small buffer through a table, and not the weights.
void model() {
  constexpr size_t kWeights = 4 << 20;
  char *weights = allocate(kWeights), *table = allocate(), *small = allocate();
  upload(weights, std::string(kWeights, 'w').data(), kWeights);
  launch(weights, 1);
  launch(weights, 0, nullptr, CUDA_ERROR_INVALID_VALUE);
  launch(table, 2), memcpy(table, &small, sizeof small), small[0] = 's';
  launch(table, 3);
  launch(weights, 4);
}

void fault() {
  char *values = allocate();
  launch(values, 1);
  mock::fault = CUDA_ERROR_ILLEGAL_ADDRESS;
  launch(values, 2, nullptr, getenv("CUDA_LAUNCH_BLOCKING") ? mock::fault : CUDA_SUCCESS);
  launch(values, 3, nullptr, mock::fault);
}

void crowd() {
  char *values = allocate();
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; i++)
    threads.emplace_back([=] {
      for (int n = 0; n < 2000; n++) launch(values, n);
    });
  for (auto &thread : threads) thread.join();
  if (fork() == 0) launch(values, -1), exit(0);
  wait(nullptr);
  raise(SIGKILL);
}

void fresh_memory() { printf("%d ", allocate()[kSize - 1]); }

} // namespace

int main(int, char **argv) {
  const std::map<std::string, void (*)()> scenes = {{"plain", plain},
                                                    {"bad-calls", bad_calls},
                                                    {"reused-module-handle", reused_module_handle},
                                                    {"pinned-copies", pinned_copies},
                                                    {"mapped", mapped},
                                                    {"managed", managed},
                                                    {"graph", graph},
                                                    {"model", model},
                                                    {"fault", fault},
                                                    {"crowd", crowd},
                                                    {"fresh-memory", fresh_memory},
                                                    {"idle", [] {}}};
  mock::start();
  kernel = load("first text", "work", 1);
  scenes.at(argv[1])();
  printf("%d waits\n", mock::waits);
}
