// Ways for streams to race, and ways that only look like one. Usage: stream_hazards KIND.
// Exits 1 on a wrong sum.
#include "../zoo/check.h"
#include <cstring>
#include <thread>
#include <vector>

constexpr int N = 1024;

__device__ void work_a_while() {
  for (long long start = clock64(); clock64() - start < 2000000;) {}
}

__global__ void fill(int *data, int value) { data[threadIdx.x] = value; }

__global__ void slow_fill(int *data, int value) {
  work_a_while();
  data[threadIdx.x] = value;
}

__global__ void add_up(int *total, const int *data) { atomicAdd(total, data[threadIdx.x]); }

__global__ void slow_add_up(int *total, const int *data) {
  work_a_while();
  atomicAdd(total, data[threadIdx.x]);
}

__global__ void slow_increment(volatile int *total) {
  int seen = *total;
  work_a_while();
  *total = seen + 1;
}

__global__ void add_floats(float *sum) { atomicAdd(sum, 1.0f / (1 + blockIdx.x * blockDim.x + threadIdx.x)); }

static cudaStream_t first, second;
static cudaEvent_t event;
static int *data, *total;

static void wait_for(cudaStream_t waiter, cudaStream_t awaited) {
  CHECK(cudaEventRecord(event, awaited));
  CHECK(cudaStreamWaitEvent(waiter, event));
}

// The consumer never waits for the producer.
static int every_round() {
  for (int round = 1; round <= 5; round++) {
    slow_fill<<<1, N, 0, first>>>(data, round);
    add_up<<<1, N, 0, second>>>(total, data);
    wait_for(first, second);
  }
  return 15 * N;
}

// The producer is quick, so the missing wait goes unnoticed.
static int latent() {
  fill<<<1, N, 0, first>>>(data, 1);
  slow_add_up<<<1, N, 0, second>>>(total, data);
  return N;
}

// A buffer goes back to the pool while another stream still reads it.
static int reuse() {
  int *old, *fresh;
  CHECK(cudaMallocAsync(&old, N * sizeof(int), first));
  fill<<<1, N, 0, first>>>(old, 1);
  wait_for(second, first);
  slow_add_up<<<1, N, 0, second>>>(total, old);
  CHECK(cudaFreeAsync(old, first));
  CHECK(cudaMallocAsync(&fresh, N * sizeof(int), first));
  fill<<<1, N, 0, first>>>(fresh, 2);
  return N;
}

// Either order is right. Only an overlap loses an update.
static int overlap() {
  slow_increment<<<1, 1, 0, first>>>(total);
  slow_increment<<<1, 1, 0, second>>>(total);
  return 2;
}

// Each stream has its own half of one buffer, and atomics on the sum.
static int halves() {
  slow_fill<<<1, N / 2, 0, first>>>(data, 1);
  slow_fill<<<1, N / 2, 0, second>>>(data + N / 2, 3);
  add_up<<<1, N / 2, 0, first>>>(total, data);
  add_up<<<1, N / 2, 0, second>>>(total, data + N / 2);
  return 2 * N;
}

// Host threads interleave differently in each run, in their own streams and in the default one.
static int threads() {
  std::vector<std::thread> workers;
  for (int w = 1; w <= 4; w++) {
    workers.emplace_back([w] {
      cudaStream_t stream = nullptr;
      if (w > 2) CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
      int *own = device_array<int>(N);
      for (int step = 0; step < 50; step++) {
        fill<<<1, N, 0, stream>>>(own, w);
        add_up<<<1, N, 0, stream>>>(total, own);
        if (step % 10 == 9) CHECK(cudaStreamSynchronize(stream));
      }
    });
  }
  for (std::thread &worker : workers) worker.join();
  return 500 * N;
}

// The sum's last bits depend on the order of the atomics, under any schedule of the streams.
static int floats() {
  float *sums = reinterpret_cast<float *>(data), got[2];
  add_floats<<<4096, 256, 0, first>>>(sums);
  add_floats<<<4096, 256, 0, second>>>(sums + 1);
  CHECK(cudaDeviceSynchronize());
  CHECK(cudaMemcpy(got, sums, sizeof got, cudaMemcpyDeviceToHost));
  return 0;
}

int main(int argc, char **argv) {
  const struct {
    const char *name;
    int (*run)();
  } kinds[] = {{"every-round", every_round}, {"latent", latent},   {"reuse", reuse},  {"overlap", overlap},
               {"halves", halves},           {"threads", threads}, {"floats", floats}};
  // Loading a kernel at its first launch would wait for the device, and hide the races.
  setenv("CUDA_MODULE_LOADING", "EAGER", 1);
  for (const auto &kind : kinds) {
    if (argc != 2 || strcmp(argv[1], kind.name) != 0) continue;
    data = device_array<int>(N), total = device_array<int>(1);
    CHECK(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    CHECK(cudaEventCreate(&event));
    CHECK(cudaMemset(data, 0, N * sizeof(int)));
    CHECK(cudaMemset(total, 0, sizeof(int)));
    CHECK(cudaDeviceSynchronize());
    int want = kind.run(), got;
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMemcpy(&got, total, sizeof got, cudaMemcpyDeviceToHost));
    printf("got %d, want %d\n", got, want);
    return got != want;
  }
  fprintf(stderr, "usage: stream_hazards KIND\n");
  return 2;
}
