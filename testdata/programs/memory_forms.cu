// Every kind of memory that can be tested, and every shape of copy.
#include "exercise.h"

struct Table {
  int *begin, *end; // The end may be the next allocation's start too.
};

__global__ void through_table(const Table *table) { table->end[-1 - thread_index()] += table->end - table->begin; }

void pitched() {
  constexpr size_t width = 40 * sizeof(int), height = 8, depth = 3;
  std::vector<int> host(64 * height * depth), got(host.size());
  std::iota(host.begin(), host.end(), 7);
  cudaPitchedPtr volume;
  CHECK(cudaMalloc3D(&volume, {width, height, depth}));
  CHECK(cudaMemset3D(volume, 0x11, {width, height, depth}));
  cudaMemcpy3DParms up{};
  up.srcPtr = {host.data(), 64 * sizeof(int), 64, height}, up.srcPos = {8, 1, 0};
  up.dstPtr = volume, up.dstPos = {4, 2, 1}, up.extent = {width / 2, 4, 2}, up.kind = cudaMemcpyHostToDevice;
  CHECK(cudaMemcpy3D(&up));

  void *plane;
  size_t pitch;
  CHECK(cudaMallocPitch(&plane, &pitch, width, height * depth));
  CHECK(cudaMemcpy2D(plane, pitch, volume.ptr, volume.pitch, width, height * depth, cudaMemcpyDeviceToDevice));
  DRIVER(cuMemsetD2D16((CUdeviceptr)plane + 2, pitch, 0xABCD, 3, 5));
  DRIVER(cuMemsetD32((CUdeviceptr)plane + 16, 0x01020304, 2));
  CHECK(cudaMemcpy2D(got.data(), 64 * sizeof(int), plane, pitch, width, height * depth, cudaMemcpyDeviceToHost));
  print_sum("pitched", got.data(), got.size());
  CHECK(cudaFree(plane));
  CHECK(cudaFree(volume.ptr));
}

void stream_ordered(cudaStream_t stream, int *values) {
  for (int round = 0; round < 2; round++) {
    int *scratch;
    CHECK(cudaMallocAsync(&scratch, kBytes, stream));
    CHECK(cudaMemsetAsync(scratch, round + 1, kBytes, stream));
    combine<<<kBlocks, kThreads, 0, stream>>>(values, values, scratch);
    CHECK(cudaFreeAsync(scratch, stream));
  }
  read_back("stream-ordered", values);
}

void virtual_memory(const int *values) {
  CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED};
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  size_t page;
  CUdeviceptr base;
  DRIVER(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  DRIVER(cuMemAddressReserve(&base, 16 * page, 0, 0, 0));
  for (int i = 0; i < 2; i++) {
    CUmemGenericAllocationHandle handle;
    DRIVER(cuMemCreate(&handle, page, &properties, 0));
    DRIVER(cuMemMap(base + i * page, page, 0, handle, 0));
    DRIVER(cuMemSetAccess(base + i * page, page, &access, 1));
    DRIVER(cuMemRelease(handle));
  }
  int *across = (int *)(base + page - kBytes / 2);
  combine<<<kBlocks, kThreads>>>(across, values, values);
  read_back("virtual", across);
  DRIVER(cuMemUnmap(base, 2 * page));
  DRIVER(cuMemAddressFree(base, 16 * page));
}

void pinned_copies(cudaStream_t stream, int *values) {
  int *first, *staging;
  CHECK(cudaMallocHost(&first, kBytes));
  CHECK(cudaMallocHost(&staging, kBytes));
  std::iota(first, first + kCount, 9);
  CHECK(cudaMemcpyAsync(values, first, kBytes, cudaMemcpyHostToDevice, stream));
  step<<<kBlocks, kThreads, 0, stream>>>(values, 2);
  // Out and in again, with no wait between.
  CHECK(cudaMemcpyAsync(staging, values, kBytes / 2, cudaMemcpyDeviceToHost, stream));
  CHECK(cudaMemcpyAsync(values + kCount / 2, staging, kBytes / 2, cudaMemcpyHostToDevice, stream));
  CHECK(cudaMemcpyAsync(first, values, kBytes, cudaMemcpyDeviceToHost, stream));
  CHECK(cudaStreamSynchronize(stream));
  print_sum("pinned copies", first);
  CHECK(cudaFreeHost(first));
  CHECK(cudaFreeHost(staging));
}

void batched(cudaStream_t stream, int *values) {
#if CUDART_VERSION >= 13000
  static const int words[] = {41, 42};
  void *destinations[] = {values, values + 9};
  const void *sources[] = {words, words + 1};
  size_t sizes[] = {sizeof(int), sizeof(int)}, first = 0;
  cudaMemcpyAttributes attributes{cudaMemcpySrcAccessOrderStream};
  CHECK(cudaMemcpyBatchAsync(destinations, sources, sizes, 2, &attributes, &first, 1, stream));
  read_back("batched", values);
#endif
}

void mapped(cudaStream_t stream, int *values) {
  int *slots;
  CHECK(cudaHostAlloc(&slots, 3 * kBytes, cudaHostAllocMapped));
  std::fill(slots, slots + 3 * kCount, 0);
  for (int slot = 0; slot < 3; slot++) { // The host fills the next while a kernel reads the last.
    std::iota(slots + slot * kCount, slots + (slot + 1) * kCount, 50 * slot);
    combine<<<kBlocks, kThreads, 0, stream>>>(values, values, slots + slot * kCount);
  }
  read_back("read by kernels", values);
  for (int round = 0; round < 2; round++) {
    slots[17] = -round;
    step<<<kBlocks, kThreads, 0, stream>>>(slots, 1);
    step<<<kBlocks, kThreads, 0, stream>>>(slots, 2);
    CHECK(cudaStreamSynchronize(stream));
    print_sum("written by kernels", slots);
  }
  CHECK(cudaFreeHost(slots));
}

int main() {
  int *values = counting_array();
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));

  counting_array();
  Table table{values, values + kCount}, *on_device = device_array<Table>(1);
  CHECK(cudaMemcpy(on_device, &table, sizeof table, cudaMemcpyHostToDevice));
  through_table<<<kBlocks, kThreads>>>(on_device);
  CHECK(cudaMemcpy(&table, on_device, sizeof table, cudaMemcpyDeviceToHost));
  read_back("pointers in memory", values);

  pitched();
  stream_ordered(stream, values);
  virtual_memory(values);
  pinned_copies(stream, values);
  batched(stream, values);
  mapped(stream, values);
}
