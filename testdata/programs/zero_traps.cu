// Faults that dropping a launch or zeroing data would fake at the same line.
// Usage: zero_traps clamp|one-based|divide
#include "../zoo/check.h"
#include <string>
#include <vector>

constexpr int n = 1 << 14;

// Without this launch the raw index overruns too, but by more.
__global__ void clamp(int *index) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  index[i] = min(index[i], n); // BUG: n for n - 1
}

__global__ void lookup(float *out, const float *table, const int *index) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = table[index[i]];
}

// Without this launch every rank is zero, which is the bad value.
__global__ void rank_of(int *rank, const int *score) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  rank[i] = score[i] % 1000; // BUG: ranks count from 1
}

__global__ void prize(float *out, const float *table, const int *rank) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = table[rank[i] - 1];
}

// Without this launch every row is 0 / 0.
__global__ void row_weight(float *weight, const int *score) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  weight[i] = score[i] % 1000; // BUG: a weight must not be zero
}

__global__ void normalise(float *out, const float *table, const float *weight) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = table[i] * weight[i] / weight[i];
}

__global__ void halve(float *table) { table[blockIdx.x * blockDim.x + threadIdx.x] /= 2; }

int main(int argc, char **argv) {
  std::string kind = argc > 1 ? argv[1] : "clamp";
  std::vector<int> host(n);
  for (int i = 0; i < n; i++) host[i] = 1 + i % 999;
  host[9000] = kind == "clamp" ? n + 20 : 2000;
  int *input = device_array<int>(n), *rank = device_array<int>(n);
  float *table = device_array<float>(n), *weight = device_array<float>(n), *out = device_array<float>(n);
  CHECK(cudaMemcpy(input, host.data(), n * sizeof(int), cudaMemcpyHostToDevice));
  CHECK(cudaMemset(table, 0, n * sizeof(float)));
  for (int step = 0; step < 30; step++) halve<<<n / 128, 128>>>(table);
  if (kind == "clamp") {
    clamp<<<n / 256, 256>>>(input);
    lookup<<<n / 128, 128>>>(out, table, input);
  } else if (kind == "one-based") {
    rank_of<<<n / 256, 256>>>(rank, input);
    prize<<<n / 128, 128>>>(out, table, rank);
  } else {
    row_weight<<<n / 256, 256>>>(weight, input);
    normalise<<<n / 128, 128>>>(out, table, weight);
  }
  CHECK(cudaMemcpy(host.data(), out, n * sizeof(float), cudaMemcpyDeviceToHost));
}
