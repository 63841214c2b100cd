// Order that comes from events, priorities, queries, host threads and the legacy stream.
// Each slow kernel would be overtaken if a replay lost the order.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "exercise.h"

__global__ void slow_step(int *values, int by) {
  for (long long start = clock64(); clock64() - start < 1000000;) {}
  values[thread_index()] = values[thread_index()] * 3 + by;
}

int main() {
  int *values = counting_array(), lowest, highest;
  cudaStream_t blocking, urgent;
  cudaEvent_t event;
  CHECK(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
  CHECK(cudaStreamCreate(&blocking));
  CHECK(cudaStreamCreateWithPriority(&urgent, cudaStreamNonBlocking, highest));
  CHECK(cudaEventCreate(&event));

  slow_step<<<kBlocks, kThreads, 0, blocking>>>(values, 1);
  slow_step<<<kBlocks, kThreads, 0, cudaStreamLegacy>>>(values, 2);
  slow_step<<<kBlocks, kThreads, 0, blocking>>>(values, 3);
  CHECK(cudaEventRecord(event, blocking));
  CHECK(cudaStreamWaitEvent(urgent, event));
  slow_step<<<kBlocks, kThreads, 0, urgent>>>(values, 4);
  while (cudaStreamQuery(urgent) == cudaErrorNotReady) {}
  step<<<kBlocks, kThreads, 0, blocking>>>(values, 5);
  read_back("one thread", values);

  // Destroyed handles are handed out again.
  CHECK(cudaStreamDestroy(urgent));
  CHECK(cudaStreamCreate(&urgent));
  slow_step<<<kBlocks, kThreads, 0, urgent>>>(values, 6);
  step<<<kBlocks, kThreads, 0, cudaStreamLegacy>>>(values, 7);
  read_back("a new stream", values);

  std::vector<std::thread> threads;
  for (int i = 0; i < 4; i++)
    threads.emplace_back([i] {
      for (int round = 0; round < 10; round++) {
        int *own = counting_array();
        step<<<kBlocks, kThreads, 0, cudaStreamPerThread>>>(own, i + round);
        std::vector<int> host(kCount);
        CHECK(cudaMemcpy(host.data(), own, kBytes, cudaMemcpyDeviceToHost));
        CHECK(cudaFree(own));
      }
    });
  for (std::thread &thread : threads) thread.join();

  fflush(stdout);
  if (fork() == 0) _exit(cudaFree(values)); // must leave the parent's recording alone
  wait(nullptr);
  read_back("after threads and a fork", values);
}
