// Adds the calls that programs make to the mock driver. A kernel faults if its name says so, or if its
// first argument points to no live allocation. A core dump holds the text that cuda-gdb would print for it.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <map>
#include <thread>

#include "mock.h"

struct CUgraphExec_st {
  std::vector<CUgraphNode> nodes;
};

namespace {

std::map<CUdeviceptr, size_t> live;
CUgraph_st captured;
CUfunction running; // a kernel that never ends
bool has_faulted;   // The host learns that only at its next wait.
bool was_reset;

std::string path_in(const char *variable) {
  std::string pattern = getenv(variable) ? getenv(variable) : "";
  if (size_t host = pattern.find("%h"); host != pattern.npos) pattern.replace(host, 2, "host");
  return pattern.empty() ? "" : pattern.replace(pattern.find("%p"), 2, std::to_string(getpid()));
}

std::string name_of(CUfunction kernel) { return kernel->name.substr(4, atoi(kernel->name.c_str() + 2)); }

void dump(CUfunction kernel, unsigned grid, const char *exception) {
  std::ofstream file(path_in("CUDA_COREDUMP_FILE"));
  if (!kernel) return void(file << "No CUDA focus.\n");
  std::string name = name_of(kernel), size = "(" + std::to_string(grid) + ",1,1)";
  file << "[Current focus set to CUDA kernel 0, grid 1, block (0,0,0), thread (3,0,0), device 0, sm 1, warp 0, lane 3]\n\n"
       << exception << "\n#0  0x00007fbcef7ac260 in " << name << "<<<" << size << ",(32,1,1)>>> ()\n"
       << "  Kernel Parent Dev Grid Status SMs Mask GridDim BlockDim Invocation \n"
       << "*      0      -   0    1 Active 0x05 " << size << " (32,1,1) " << name << "()\n";
}

void answer_requests() {
  std::string pipe = path_in("CUDA_COREDUMP_PIPE");
  if (pipe.empty() || mkfifo(pipe.c_str(), 0600)) return;
  std::thread([file = open(pipe.c_str(), O_RDWR | O_CLOEXEC)] {
    for (char request[8]; read(file, request, sizeof request) > 0;) dump(running, 1, "");
  }).detach();
}

// As the driver does for a warp that has exited: the wait succeeds, and the dump comes later. It crashes cuda-gdb.
void fault_late(std::string name) {
  usleep(1'000);
  dlopen("libcudadebugger.so.1", RTLD_NOW);
  usleep(200'000);
  if (was_reset) return;
  std::ofstream(path_in("CUDA_COREDUMP_FILE"))
      << "Opening GPU coredump: core\n\nCUDA Exception: Warp Illegal Address\nThe exception was triggered at PC 0x7fe0a77acd90  " << name
      << "(int*) (store.cu:7)\nterminate called after throwing an instance of 'std::out_of_range'\n\nFatal signal: Aborted\n";
  usleep(50'000);
  mock::fault = CUDA_ERROR_ILLEGAL_ADDRESS;
}

void run(CUfunction kernel, unsigned grid, void **arguments) {
  auto pointer = *static_cast<CUdeviceptr *>(arguments[0]);
  auto above = live.upper_bound(pointer);
  bool is_live = above != live.begin() && pointer - std::prev(above)->first < std::prev(above)->second;
  bool asserts = *static_cast<int *>(arguments[1]) < 0;
  if (has_faulted || running) return;
  if (kernel->name.find("forever") != std::string::npos) running = kernel;
  else if ((has_faulted = asserts || !is_live)) {
    if (name_of(kernel) == "last_store") return std::thread(fault_late, name_of(kernel)).detach();
    // As the driver does, it loses an assert's error if it writes a dump.
    mock::fault = !asserts ? CUDA_ERROR_ILLEGAL_ADDRESS : getenv("CUDA_COREDUMP_FILE") ? CUDA_SUCCESS : CUDA_ERROR_ASSERT;
    dump(kernel, grid, asserts ? "Assertion failed." : "CUDA Exception: Warp Illegal Address");
  }
}

CUresult wait() {
  while (running) pause();
  return mock::fault;
}

} // namespace

#undef cuGetProcAddress
extern "C" {

CUresult cuInit(unsigned) { return answer_requests(), CUDA_SUCCESS; }

CUresult cuGetProcAddress_v2(const char *symbol, void **function, int, cuuint64_t, CUdriverProcAddressQueryResult *) {
  static void *self = dlopen("libcuda.so.1", RTLD_NOW);
  if (!(*function = dlsym(self, (symbol + std::string("_v2")).c_str()))) *function = dlsym(self, symbol);
  return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

// It hands out the lowest addresses that are free, as the driver tends to.
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
  *address = 0x7f0000000000;
  for (auto [start, used] : live)
    if (start < *address + size) *address = start + used;
  return live[*address] = size, CUDA_SUCCESS;
}
CUresult cuMemFree_v2(CUdeviceptr address) { return live.erase(address), wait(); }

CUresult cuLaunchKernel(CUfunction kernel, unsigned grid, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream stream,
                        void **arguments, void **) {
  if (!grid) return CUDA_ERROR_INVALID_VALUE;
  if (!stream || !stream->capturing) return run(kernel, grid, arguments), CUDA_SUCCESS;
  auto **kept = new void *[kernel->sizes.size()];
  for (size_t i = 0; i < kernel->sizes.size(); i++) kept[i] = memcpy(new char[kernel->sizes[i]], arguments[i], kernel->sizes[i]);
  captured.nodes.push_back(stream->last_captured = new CUgraphNode_st{{kernel, grid, 1, 1, 32, 1, 1, 0, kept}});
  return CUDA_SUCCESS;
}
CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
  return *address = 0, std::string(handle.reserved, sizeof handle) == std::string(sizeof handle, flags) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuDevicePrimaryCtxReset_v2(CUdevice) { return was_reset = true, CUDA_SUCCESS; }
CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode) { return stream->capturing = true, captured = {}, CUDA_SUCCESS; }
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) { return stream->capturing = false, *graph = &captured, CUDA_SUCCESS; }
CUresult cuGraphInstantiateWithFlags(CUgraphExec *made, CUgraph graph, unsigned long long) {
  return *made = new CUgraphExec_st{graph->nodes}, CUDA_SUCCESS;
}
CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec, CUgraphNode, const CUDA_KERNEL_NODE_PARAMS *) { return CUDA_SUCCESS; }
CUresult cuGraphExecDestroy(CUgraphExec graph) { return delete graph, CUDA_SUCCESS; }
CUresult cuGraphLaunch(CUgraphExec graph, CUstream) {
  for (CUgraphNode node : graph->nodes) run(node->kernel.func, node->kernel.gridDimX, node->kernel.kernelParams);
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream, CUevent, unsigned) { return CUDA_SUCCESS; }
CUresult cuEventSynchronize(CUevent) { return CUDA_SUCCESS; }
CUresult cuMemcpy(CUdeviceptr, CUdeviceptr, size_t) { return wait(); }

} // extern "C"
