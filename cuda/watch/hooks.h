// The driver calls that the library sees, and the table that leads from their names to handlers.
//
// The driver writes no core dump while CUPTI is in use, so this library does without. It is preloaded, and
// stands in for the driver's functions wherever a program gets them: by dlsym, cuGetProcAddress or its imports.
#pragma once

#include <array>
#include <cerrno>
#include <functional>
#include <utility>

#include "driver.h"
#include "ring.h"

struct Call {
  const char *name;
  bool per_thread; // stream 0 means the thread's own stream
  // No parameter of these functions is a floating-point number. The most words are those of an IPC handle,
  // which x86 passes on the stack, behind six registers.
  std::array<uintptr_t, 16> arguments;

  // What the entry leaves for the return.
  Entry *kept = nullptr;        // in the ring
  uint64_t number = 0;          // of that entry
  Kind kind = Kind::None;       // likewise
  CUstream capturing = nullptr; // the stream in which its work became a node

  // Reports whether work in a stream runs now, and is not captured into a graph.
  bool runs_in(CUstream handle);
  // Completes an entry, and adds it to the ring. Only a launch has no name.
  void keep(Entry &entry, CUstream stream, const char *name);
  void keep(Kind of, CUstream stream, const void *subject = nullptr);
};

// Notes in a call's entry that it has returned. An error that kills the context closes the ring instead.
void finish(const Call &call, CUresult result);

// Returns the error that a call which has succeeded should have had, or CUDA_SUCCESS.
CUresult lost_error(const Call &call);

// Holds back the first error after a core dump. A program that exits at once can crash while the driver's threads finish.
void let_dump_end();

// Keeps the process, or its context, alive for a dump that the driver is only about to begin.
void await_late_dump();

// Runs work under the ring's lock, unless the ring is closed.
template <class Work> void with_ring(Work work) {
  if (!ring) return; // In a forked child the lock may never be free.
  std::lock_guard held(ring_lock);
  if (ring) work();
}

// It is set in our own code and in a driver call, whose inner calls are not the program's. A preloaded library can have it cheaply.
inline thread_local __attribute__((tls_model("initial-exec"))) bool inside;

// Runs code of ours inside a call of the program's, which must not notice.
template <class Work> void shielded(Work work) {
  int saved_errno = errno;
  bool was_inside = std::exchange(inside, true);
  try {
    work();
  } catch (const std::exception &error) {
    with_ring([&] { note_trouble(*std::exchange(ring, nullptr), error.what()); });
  }
  inside = was_inside, errno = saved_errno;
}

struct Handlers {
  std::function<void(Call &)> enter, success;
  bool needs_ring = true;
};

// Names are those that cuGetProcAddress takes, without any suffix.
Handlers &handlers_for(const char *name);

template <class... Params, size_t... index> void invoke(void (*handler)(Call &, Params...), Call &call, std::index_sequence<index...>) {
  handler(call, (Params)call.arguments[index]...);
}

// A handler takes as many of its function's first parameters as it needs.
template <class... Params> std::function<void(Call &)> with_arguments(void (*handler)(Call &, Params...)) {
  return [handler](Call &call) { invoke(handler, call, std::index_sequence_for<Params...>()); };
}

template <class Handler> void on_enter(std::initializer_list<const char *> names, Handler handler) {
  for (const char *name : names) handlers_for(name).enter = with_arguments(+handler);
}

template <class Handler> void on_success(std::initializer_list<const char *> names, Handler handler) {
  for (const char *name : names) handlers_for(name).success = with_arguments(+handler);
}

void handle_blocks();
void handle_graphs();
void handle_launches();
void handle_order();

// These look for PyTorch and NCCL, and report whether the process has loaded them.
bool follow_blocks_of_pool();
bool follow_collectives();

bool any_capture_active();
