// An overrun inside a captured graph, over stream-ordered memory. With an
// argument, it goes far enough to crash.
#include "../zoo/check.h"

__global__ void bump(int *x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += 1;
}

__global__ void shift_left(int *y, const int *x, int n, long by) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i + by]; // BUG: the last element has no right neighbour
}

int main(int argc, char **) {
  const int n = 50000, grid = blocks_for(n, 256);
  cudaStream_t stream;
  int *x, *y;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaMallocAsync(&x, n * sizeof(int), stream));
  CHECK(cudaMallocAsync(&y, n * sizeof(int), stream));
  CHECK(cudaMemsetAsync(x, 0, n * sizeof(int), stream));

  cudaGraph_t graph;
  cudaGraphExec_t executable;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int step = 0; step < 10; step++) bump<<<grid, 256, 0, stream>>>(x, n);
  shift_left<<<grid, 256, 0, stream>>>(y, x, n, argc > 1 ? 1L << 36 : 1);
  bump<<<grid, 256, 0, stream>>>(y, n);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&executable, graph));
  for (int round = 0; round < 3; round++) CHECK(cudaGraphLaunch(executable, stream));

  CHECK(cudaFreeAsync(x, stream));
  CHECK(cudaFreeAsync(y, stream));
  CHECK(cudaStreamSynchronize(stream));
}
