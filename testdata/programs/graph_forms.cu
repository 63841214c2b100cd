// Graphs from capture and by hand, with branches, memory nodes, a child and each kind of update.
#include "exercise.h"

cudaGraph_t capture_diamond(cudaStream_t stream, int *values, int *pinned, int by) {
  cudaStream_t side;
  cudaEvent_t fork, join;
  CHECK(cudaStreamCreate(&side));
  CHECK(cudaEventCreate(&fork));
  CHECK(cudaEventCreate(&join));
  int *scratch;
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cudaMallocAsync(&scratch, kBytes, stream));
  CHECK(cudaMemcpyAsync(scratch, pinned, kBytes, cudaMemcpyHostToDevice, stream));
  CHECK(cudaEventRecord(fork, stream));
  CHECK(cudaStreamWaitEvent(side, fork));
  step<<<kBlocks, kThreads, 0, side>>>(scratch, by);
  step<<<kBlocks, kThreads, 0, stream>>>(values, by + 1);
  CHECK(cudaEventRecord(join, side));
  CHECK(cudaStreamWaitEvent(stream, join));
  combine<<<kBlocks, kThreads, 0, stream>>>(values, values, scratch);
  CHECK(cudaMemcpyAsync(pinned + kCount, values, kBytes, cudaMemcpyDeviceToHost, stream));
  CHECK(cudaFreeAsync(scratch, stream));
  CHECK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

cudaGraph_t capture_step(cudaStream_t stream, int *values, int by) {
  cudaGraph_t graph;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  step<<<kBlocks, kThreads, 0, stream>>>(values, by);
  CHECK(cudaStreamEndCapture(stream, &graph));
  return graph;
}

void captured(cudaStream_t stream, int *values) {
  int *pinned;
  CHECK(cudaMallocHost(&pinned, 2 * kBytes));
  cudaGraphExec_t diamond, single;
  cudaGraph_t graph = capture_diamond(stream, values, pinned, 1);
  CHECK(cudaGraphInstantiate(&diamond, graph));
  CHECK(cudaGraphDestroy(graph));
  for (int round = 0; round < 2; round++) {
    std::iota(pinned, pinned + kCount, round);
    CHECK(cudaGraphLaunch(diamond, stream));
    CHECK(cudaStreamSynchronize(stream));
    print_sum("captured", pinned + kCount);
  }

  cudaGraphExecUpdateResultInfo result;
  CHECK(cudaGraphInstantiate(&single, capture_step(stream, values, 5)));
  CHECK(cudaGraphLaunch(single, stream));
  CHECK(cudaGraphExecUpdate(single, capture_step(stream, values, 6), &result));
  CHECK(cudaGraphLaunch(single, stream));
  read_back("updated whole", values);
}

void by_hand(cudaStream_t stream, int *values) {
  int *other = device_array<int>(kCount), by = 8;
  void *step_arguments[] = {&values, &by}, *combine_arguments[] = {&values, &values, &other};
  cudaKernelNodeParams stepping{(void *)step, kBlocks, kThreads, 0, step_arguments};
  cudaKernelNodeParams combining{(void *)combine, kBlocks, kThreads, 0, combine_arguments};
  cudaMemsetParams filling{other, 0, 4, sizeof(int), kCount, 1};

  cudaGraph_t graph;
  cudaGraphNode_t last, fill, branches[2];
  CHECK(cudaGraphCreate(&graph, 0));
  CHECK(cudaGraphAddKernelNode(&last, graph, nullptr, 0, &combining)); // made first, and run last
  CHECK(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &filling));
  CHECK(cudaGraphAddChildGraphNode(&branches[0], graph, &fill, 1, capture_step(stream, other, 9)));
  CHECK(cudaGraphAddKernelNode(&branches[1], graph, nullptr, 0, &stepping));
  for (cudaGraphNode_t branch : branches) {
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddDependencies(graph, &branch, &last, nullptr, 1));
#else
    CHECK(cudaGraphAddDependencies(graph, &branch, &last, 1));
#endif
  }
  cudaGraphExec_t executable;
  CHECK(cudaGraphInstantiate(&executable, graph));
  CHECK(cudaGraphLaunch(executable, stream));
  read_back("by hand", values);

  by = 10, filling.value = 12;
  CHECK(cudaGraphExecKernelNodeSetParams(executable, branches[1], &stepping));
  CHECK(cudaGraphExecMemsetNodeSetParams(executable, fill, &filling));
  CHECK(cudaGraphLaunch(executable, stream));
  CHECK(cudaGraphNodeSetEnabled(executable, branches[1], 0));
  CHECK(cudaGraphLaunch(executable, cudaStreamPerThread));
  read_back("updated nodes", values);
}

int main() {
  int *values = counting_array();
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  captured(stream, values);
  by_hand(stream, values);
}
