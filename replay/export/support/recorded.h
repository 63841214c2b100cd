// Buffers at the addresses that the program had, so that all data keeps its bytes.

struct Zone {
  CUdeviceptr start, end;
  uintptr_t heap;  // if a sanitizer knows each buffer's bounds; otherwise pages are mapped as needed
  int *users;      // of each page
};
inline List<Zone> zones;
inline size_t padding;  // that the program's allocations were given
constexpr size_t page = 2 << 20;

// Now and then a process's libraries lie at the recorded addresses. The next one's are elsewhere.
// The Makefile starts that one, since an exec here would pull a live CUDA context from under a sanitizer.
[[noreturn]] inline void ask_for_another_process() {
  fputs("The recorded addresses are taken in this process: run it again.\n", stderr);
  exit(75);
}

inline void claim(CUdeviceptr at, size_t size, bool with_bounds) {
  bool as_heap = with_bounds && has_regions();
  uintptr_t heap = as_heap ? claim_heap(at, size) : 0;
  if (!heap && (as_heap || !claim_reservation(at, size))) ask_for_another_process();
  zones.add({at, at + size, heap, host_array<int>(size / page)});
}

// Counts a range in or out of its pages, which are mapped while they have users. Returns its heap.
inline uintptr_t use_pages(CUdeviceptr at, size_t size, int change) {
  Zone *zone = zones.begin();
  while (at >= zone->end) zone++;
  for (CUdeviceptr start = at / page * page; !zone->heap && start < at + size; start += page) {
    int users = zone->users[(start - zone->start) / page] += change;
    if (users == change) CHECK(map_fresh(start, page, gpu));
    if (users == 0) CHECK(cuMemUnmap(start, page));
  }
  return zone->heap;
}

inline void occupy(void *at, size_t size, size_t slack = 0) {
  if (uintptr_t heap = use_pages((CUdeviceptr)at, size + slack, 1)) add_region(heap, (CUdeviceptr)at, size);
  zero_fresh((CUdeviceptr)at, size);
}

inline void vacate(void *at, size_t size) {
  if (use_pages((CUdeviceptr)at, size, -1)) end_region((CUdeviceptr)at);
}

template <class T> T *buffer_at(CUdeviceptr at, size_t count) {
  occupy((void *)at, count * sizeof(T), padding);
  return known<T>(at, count);
}
