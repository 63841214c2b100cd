// A driver for tests, whose device memory is the host's. It prints what is
// uploaded and launched. Buffers lie at fixed addresses, so pointers can be compared.
#include <cuda.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

static void print_bytes(const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) printf("%02x", ((const unsigned char *)bytes)[i]);
  puts("");
}

#define IGNORE(name, ...) CUresult name(__VA_ARGS__) { return CUDA_SUCCESS; }
IGNORE(cuInit, unsigned)
IGNORE(cuDeviceGet, CUdevice *, int)
IGNORE(cuDevicePrimaryCtxRetain, CUcontext *, CUdevice)
IGNORE(cuCtxSetCurrent, CUcontext)
IGNORE(cuCtxSynchronize)
IGNORE(cuGetErrorName, CUresult, const char **)
IGNORE(cuGetErrorString, CUresult, const char **)
IGNORE(cuModuleLoadDataEx, CUmodule *, const void *, unsigned, CUjit_option *, void **)

CUresult cuModuleGetFunction(CUfunction *, CUmodule, const char *name) { return print_bytes(name, strlen(name)), CUDA_SUCCESS; }
CUresult cuMemsetD8(CUdeviceptr at, unsigned char value, size_t size) { return memset((void *)at, value, size), CUDA_SUCCESS; }

CUresult cuMemAlloc(CUdeviceptr *at, size_t size) {
  static CUdeviceptr next;
  next += 1ull << 32;
  *at = (CUdeviceptr)mmap((void *)next, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return CUDA_SUCCESS;
}

IGNORE(cuMemFree, CUdeviceptr)
IGNORE(cuMemAddressFree, CUdeviceptr, size_t)
IGNORE(cuMemCreate, CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *, unsigned long long)
IGNORE(cuMemRelease, CUmemGenericAllocationHandle)
IGNORE(cuMemSetAccess, CUdeviceptr, size_t, const CUmemAccessDesc *, size_t)

CUresult cuMemAddressReserve(CUdeviceptr *at, size_t size, size_t, CUdeviceptr wanted, unsigned long long) {
  if (const char *taken = getenv("TAKEN_TIMES")) { // A file's size counts the processes.
    FILE *tries = fopen("tries", "a");
    if (fputc('.', tries); ftell(tries) <= atoi(taken)) wanted = 0;
    fclose(tries);
  }
  *at = (CUdeviceptr)mmap((void *)wanted, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr at, size_t size, size_t, CUmemGenericAllocationHandle, unsigned long long) {
  return mprotect((void *)at, size, PROT_READ | PROT_WRITE) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr at, size_t size) { return mprotect((void *)at, size, PROT_NONE), CUDA_SUCCESS; }

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream) {
  print_bytes(&to, sizeof to);
  print_bytes(memcpy((void *)to, from, size), size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream) { return memcpy(to, (void *)from, size), CUDA_SUCCESS; }

// PARAM_SIZES lists the sizes of the kernel's parameters.
CUresult cuLaunchKernelEx(const CUlaunchConfig *, CUfunction, void **each, void **) {
  for (char *sizes = getenv("PARAM_SIZES"); size_t size = strtoul(sizes, &sizes, 10);) print_bytes(*each++, size);
  return CUDA_SUCCESS;
}
