// Pinned and virtual memory.

template <class T> T *pinned_buffer(size_t count) {
  void *at;
  CHECK(cuMemHostAlloc(&at, count * sizeof(T), CU_MEMHOSTALLOC_DEVICEMAP));
  zero_fresh((CUdeviceptr)at, count * sizeof(T));
  return known<T>((CUdeviceptr)at, count);
}

template <class T> T *reserved_buffer(size_t count) {
  CUdeviceptr at;
  CHECK(cuMemAddressReserve(&at, count * sizeof(T), 0, 0, 0));
  return known<T>(at, count);
}

inline void map_memory(void *at, size_t size) {
  CUmemAllocationProp kind = {};
  kind.type = CU_MEM_ALLOCATION_TYPE_PINNED, kind.location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu};
  CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory;
  CHECK(cuMemCreate(&memory, size, &kind, 0));
  CHECK(cuMemMap((CUdeviceptr)at, size, 0, memory, 0));
  CHECK(cuMemRelease(memory));
  CHECK(cuMemSetAccess((CUdeviceptr)at, size, &access, 1));
  // Waiting for the other streams here could hide a race.
  CUstream aside;
  CHECK(cuStreamCreate(&aside, CU_STREAM_NON_BLOCKING));
  if (zero_buffers) CHECK(cuMemsetD8Async((CUdeviceptr)at, 0, size, aside));
  CHECK(cuStreamSynchronize(aside));
  CHECK(cuStreamDestroy(aside));
}
