// Transfers of pitched memory: slices of rows of bytes.

struct Extent { size_t width, height, depth; };
struct Pitch { size_t row, slice; };

inline void copy_rows(void *to, Pitch to_pitch, const void *from, Pitch from_pitch, Extent extent, CUstream stream = 0) {
  for (size_t z = 0; z < extent.depth; z++) {
    CUDA_MEMCPY2D copy = {};
    copy.dstMemoryType = copy.srcMemoryType = CU_MEMORYTYPE_UNIFIED;
    copy.dstDevice = (CUdeviceptr)to + z * to_pitch.slice, copy.dstPitch = to_pitch.row;
    copy.srcDevice = (CUdeviceptr)from + z * from_pitch.slice, copy.srcPitch = from_pitch.row;
    copy.WidthInBytes = extent.width, copy.Height = extent.height;
    CHECK(cuMemcpy2DAsync(&copy, stream));
  }
  issued();
}

template <class T> void fill_rows(void *to, Pitch pitch, T value, Extent extent, CUstream stream = 0) {
  for (size_t z = 0, count = extent.width / sizeof(T); z < extent.depth; z++) {
    CUdeviceptr at = (CUdeviceptr)to + z * pitch.slice;
    if (sizeof(T) == 1) CHECK(cuMemsetD2D8Async(at, pitch.row, value, count, extent.height, stream));
    if (sizeof(T) == 2) CHECK(cuMemsetD2D16Async(at, pitch.row, value, count, extent.height, stream));
    if (sizeof(T) == 4) CHECK(cuMemsetD2D32Async(at, pitch.row, value, count, extent.height, stream));
  }
  issued();
}
