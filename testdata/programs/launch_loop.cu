// Prints the host's time for each of many small launches, in microseconds.
#include <chrono>

#include "exercise.h"

int main(int argc, char **argv) {
  const int launches = argc > 1 ? atoi(argv[1]) : 50000;
  int *values = counting_array();
  step<<<1, 32>>>(values, 0); // loads the module
  CHECK(cudaDeviceSynchronize());
  auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < launches; i++) step<<<1, 32>>>(values, i);
  CHECK(cudaDeviceSynchronize());
  printf("%.3f\n", std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / launches);
}
