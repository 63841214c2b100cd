// Streams and events.

inline CUstream new_stream(unsigned flags, int priority = 0) {
  CUstream stream;
  CHECK(cuStreamCreateWithPriority(&stream, flags, priority));
  return stream;
}

inline CUevent new_event() {
  CUevent event;
  CHECK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  return event;
}
