// Uses a host callback and a texture, neither of which a trace can hold.
#include "exercise.h"

__global__ void fetch(int *out, cudaTextureObject_t texture) { out[thread_index()] = tex1Dfetch<int>(texture, thread_index()); }

int main() {
  int *values = counting_array(), *out = device_array<int>(kCount);
  CHECK(cudaLaunchHostFunc(nullptr, [](void *) { puts("callback"); }, nullptr));

  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {values, cudaCreateChannelDesc<int>(), kBytes};
  cudaTextureDesc description{};
  cudaTextureObject_t texture;
  CHECK(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
  fetch<<<kBlocks, kThreads>>>(out, texture);
  read_back("texture", out);
}
