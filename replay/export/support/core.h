// Small helpers for repro.cu, over CUDA's driver API. C++'s containers would double the time to build it.
#pragma once
#include <cuda.h>
#include <vector_types.h>

#include <initializer_list>
#include <libgen.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(call) check_result(call, #call, __FILE__, __LINE__)

inline void check_result(CUresult result, const char *call, const char *file, int line) {
  if (result == CUDA_SUCCESS) return;
  const char *name = "unknown", *text = "unknown error";
  cuGetErrorName(result, &name);
  cuGetErrorString(result, &text);
  fprintf(stderr, "%s:%d: CUDA error: %s (%s) in %s\n", file, line, text, name, call);
  exit(1);
}

[[noreturn]] inline void die(const char *what) {
  perror(what);
  exit(2);
}

// An array that grows, and lasts as long as the program.
template <class T> struct List {
  T *items = nullptr;
  size_t size = 0;

  void add(const T *more, size_t count) {
    if (!(items = (T *)realloc(items, (size + count) * sizeof(T)))) die("host memory");
    memcpy(items + size, more, count * sizeof(T));
    size += count;
  }
  void add(const T &item) { add(&item, 1); }
  T *begin() { return items; }
  T *end() { return items + size; }
};

struct Buffer { CUdeviceptr at; size_t size; };

inline CUdevice gpu;
inline bool serial;  // --serial: wait for each operation
inline bool zero_buffers = true;
inline List<Buffer> buffers;

inline void start(int argc, char **argv) {
  if (chdir(dirname(strdup(argv[0])))) die(argv[0]);  // Its files lie beside it.
  serial = argc > 1 && !strcmp(argv[1], "--serial");
  CUcontext context;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&gpu, 0));
  CHECK(cuDevicePrimaryCtxRetain(&context, gpu));
  CHECK(cuCtxSetCurrent(context));
}

inline void issued() {
  if (serial) CHECK(cuCtxSynchronize());
}

// A file's bytes, and a NUL after them, which PTX needs.
struct File {
  char *bytes;
  size_t size;

  explicit File(const char *name) {
    FILE *file = fopen(name, "rb");
    if (!file || fseek(file, 0, SEEK_END)) die(name);
    size = ftell(file), rewind(file);
    if (!(bytes = (char *)calloc(size + 1, 1)) || fread(bytes, 1, size, file) != size) die(name);
    fclose(file);
  }
  ~File() { free(bytes); }
};

// Code. The fallback is for a GPU that cannot run the machine code.

inline CUmodule load_module(const char *name, const char *fallback = nullptr) {
  char log[4096] = "";
  CUjit_option options[] = {CU_JIT_GENERATE_LINE_INFO, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {(void *)1, log, (void *)sizeof log};
  CUmodule module;
  CUresult loading = cuModuleLoadDataEx(&module, File(name).bytes, 3, options, values);
  if (loading == CUDA_ERROR_NO_BINARY_FOR_GPU && fallback) return load_module(fallback);
  if (loading != CUDA_SUCCESS) fprintf(stderr, "cannot load %s: %s\n", name, log);
  CHECK(loading);
  return module;
}

inline CUfunction find_function(CUmodule module, const char *name) {
  CUfunction function;
  CHECK(cuModuleGetFunction(&function, module, name));
  return function;
}

// Memory. Counts are in elements; places given to put and put_file are in bytes.

template <class T> T *known(CUdeviceptr at, size_t count) {
  buffers.add({at, count * sizeof(T)});
  return (T *)at;
}

inline void zero_fresh(CUdeviceptr at, size_t size) {
  if (zero_buffers) CHECK(cuMemsetD8(at, 0, size));
  CHECK(cuCtxSynchronize());
}

template <class T> T *device_buffer(size_t count) {
  CUdeviceptr at;
  CHECK(cuMemAlloc(&at, count * sizeof(T)));
  zero_fresh(at, count * sizeof(T));
  return known<T>(at, count);
}

template <class T> T *find_variable(CUmodule module, const char *name) {
  CUdeviceptr at;
  size_t size;
  CHECK(cuModuleGetGlobal(&at, &size, module, name));
  return known<T>(at, size / sizeof(T));
}

template <class T> T *host_array(size_t count) {
  void *array = calloc(count, sizeof(T));
  if (!array) die("host memory");
  return (T *)array;
}

template <class T> T *pinned_array(size_t count) {
  void *array;
  CHECK(cuMemHostAlloc(&array, count * sizeof(T), CU_MEMHOSTALLOC_DEVICEMAP));
  return (T *)memset(array, 0, count * sizeof(T));
}

template <class T> T from_bits(uint64_t bits) {
  T value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T> void put(void *array, size_t at, T value) { memcpy((char *)array + at, &value, sizeof value); }

inline void put_file(void *array, size_t at, const char *name) {
  File file(name);
  memcpy((char *)array + at, file.bytes, file.size);
}

template <class T, class Value> void fill_n(T *array, size_t count, Value value) {
  while (count--) array[count] = value;
}

// Transfers, in stream order.

template <class T> void upload(T *to, const T *from, size_t count, CUstream stream = 0) {
  CHECK(cuMemcpyHtoDAsync((CUdeviceptr)to, from, count * sizeof(T), stream));
  issued();
}

template <class T> void download(T *to, const T *from, size_t count, CUstream stream = 0) {
  CHECK(cuMemcpyDtoHAsync(to, (CUdeviceptr)from, count * sizeof(T), stream));
  issued();
}

inline void copy_bytes(void *to, const void *from, size_t size, CUstream stream = 0) {
  CHECK(cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, size, stream));
  issued();
}

template <class T> void fill(void *to, T value, size_t count, CUstream stream = 0) {
  if (sizeof(T) == 1) CHECK(cuMemsetD8Async((CUdeviceptr)to, value, count, stream));
  if (sizeof(T) == 2) CHECK(cuMemsetD16Async((CUdeviceptr)to, value, count, stream));
  if (sizeof(T) == 4) CHECK(cuMemsetD32Async((CUdeviceptr)to, value, count, stream));
  issued();
}

// Launch(kernel, grid, block).on(stream).run(arguments...) is kernel<<<grid, block, 0, stream>>>(arguments...).
class Launch {
public:
  Launch(CUfunction kernel, dim3 grid, dim3 block) : kernel(kernel), grid(grid), block(block) {}

  Launch &on(CUstream s) { return stream = s, *this; }

  Launch &shared(int size) {
    int allowed;
    CHECK(cuFuncGetAttribute(&allowed, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel));
    if (size > allowed) CHECK(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, size));
    return shared_size = size, *this;
  }

  Launch &attribute(int id, std::initializer_list<unsigned> words) {
    CUlaunchAttribute attribute = {CUlaunchAttributeID(id)};
    memcpy(&attribute.value, words.begin(), words.size() * sizeof(unsigned));
    return attributes.add(attribute), *this;
  }

  Launch &cooperative() { return attribute(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, {1}); }

  Launch &cluster(dim3 size) {
    if (size.x * size.y * size.z > 8) CHECK(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
    return attribute(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {size.x, size.y, size.z});
  }

  // Runs only these blocks, counted along x. The kernel's code was given one more
  // parameter, which lists them, and every other block exits at once.
  Launch &only_block(uint3 first, unsigned count = 1) {
    unsigned number = first.x + grid.x * (first.y + grid.y * first.z);
    chosen.grid[0] = grid.x, chosen.grid[1] = grid.y;
    chosen.spans[spans][0] = number, chosen.spans[spans][1] = number + count;
    return spans++, *this;
  }

  template <class... Arguments> void run(const Arguments &...arguments) {
    void *each[] = {(void *)&arguments..., &chosen}; // A kernel without that parameter ignores it.
    issue(each, nullptr);
  }

  // For a kernel whose parameters are known only as one block of bytes.
  void run_packed(void *arguments, size_t size) {
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    issue(nullptr, extra);
  }

private:
  void issue(void **each, void **extra) {
    CUlaunchConfig config = {grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_size, stream,
                             attributes.items, unsigned(attributes.size)};
    CHECK(cuLaunchKernelEx(&config, kernel, each, extra));
    issued();
  }

  CUfunction kernel;
  dim3 grid, block;
  CUstream stream = 0;
  unsigned shared_size = 0, spans = 0;
  List<CUlaunchAttribute> attributes;
  struct {
    unsigned grid[2], spans[16][2];  // each span's first block, and the one after its last
  } chosen = {{0, 0}, {{0, ~0u}}};   // every block
};
