// Hundreds of launches, of which one makes a NaN. No sanitizer objects, and the
// masks of minus infinity and the NaN fill on the way are deliberate.
#include "../zoo/check.h"
#include <cmath>
#include <vector>

__global__ void mark_unset(float *x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = nanf("");
}

__global__ void mask_odd(float *scores, const float *x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) scores[i] = i % 2 ? -INFINITY : x[i];
}

__global__ void blend(float *dst, const float *src, const float *scores, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) dst[i] = 0.5f * src[i] + 0.01f * expf(fminf(scores[i], 0));
}

__global__ void variance(float *var, const float *square, const float *mean, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) var[i] = square[i] - mean[i] * mean[i];
}

__global__ void add_spread(float *x, const float *var, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] += sqrtf(var[i]); // BUG: rounding can leave a variance just below zero
}

int main() {
  const int n = 1 << 16, steps = 150, grid = blocks_for(n, 256);
  const size_t bytes = n * sizeof(float);
  std::vector<float> host(n), squares(n);
  for (int i = 0; i < n; i++) host[i] = 1 + i % 7, squares[i] = host[i] * host[i] + 1;
  squares[40000] = host[40000] * host[40000] - 0.001f;

  float *a = device_array<float>(n), *b = device_array<float>(n), *scores = device_array<float>(n);
  float *mean = device_array<float>(n), *square = device_array<float>(n), *var = device_array<float>(n);
  CHECK(cudaMemcpy(a, host.data(), bytes, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(mean, host.data(), bytes, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(square, squares.data(), bytes, cudaMemcpyHostToDevice));
  mark_unset<<<grid, 256>>>(b, n);
  for (int step = 0; step < steps; step++) {
    mask_odd<<<grid, 256>>>(scores, a, n);
    blend<<<grid, 256>>>(b, a, scores, n);
    std::swap(a, b);
    if (step == 10) CHECK(cudaMemcpy(host.data(), scores, bytes, cudaMemcpyDeviceToHost));
    if (step == 40) variance<<<grid, 256>>>(var, square, mean, n);
    if (step == 90) add_spread<<<grid, 256>>>(a, var, n);
  }
  CHECK(cudaMemcpy(host.data(), a, bytes, cudaMemcpyDeviceToHost));
}
