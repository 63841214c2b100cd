// A program without Python. Each comment names a line for the test.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <string>
#include <thread>
#include <vector>

extern "C" {
void start();
uint64_t allocate(size_t size);
void release(uint64_t address);
void launch_by_import(const char *name, uint64_t data, int number);
int synchronize();
}

// These have the names of the functions through which nvcc launches a template.
#define TEMPLATE_KERNEL \
  template <class T> void __wrapper__device_stub_generic_kernel(T data) { launch_by_import("generic_kernel", data, -1); } \
  template <class T> void generic_kernel(T data) { __wrapper__device_stub_generic_kernel(data); }
TEMPLATE_KERNEL
namespace named {
TEMPLATE_KERNEL
namespace hidden {
namespace {
TEMPLATE_KERNEL
} // namespace
} // namespace hidden
} // namespace named

// The stand-in for the runtime is named as that is, so its frames are passed over.
int main(int, char **argv) {
  std::string scene = argv[1];
  start();
  uint64_t data = allocate(4000); // made
  if (scene == "global") generic_kernel(data);                   // global
  if (scene == "named") named::generic_kernel(data);             // named
  if (scene == "anonymous") named::hidden::generic_kernel(data); // anonymous
  if (synchronize()) return 1;
  if (scene == "crowd") {
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++)
      threads.emplace_back([&] {
        for (int n = 0; n < 10000; n++) launch_by_import("busy_kernel", data, n);
      });
    for (int i = 0; i < 20; i++)
      if (fork() == 0) launch_by_import("forked_kernel", data, 1), exit(0);
    while (wait(nullptr) > 0) continue;
    for (auto &thread : threads) thread.join();
    synchronize();
  }
  for (int i = 0; i < 3; i++) {
    launch_by_import("scale_kernel", data, i); // early
    launch_by_import("other_kernel", data, i); // other
  }
  synchronize();
  release(data);                                    // freed
  launch_by_import("scale_kernel", data + 400, 42); // late
  return synchronize() ? 1 : 0;
}
