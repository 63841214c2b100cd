"""A kernel writes past its array, into the next one in CuPy's pool."""
import sys

import cupy

KERNEL = 'extern "C" __global__ void fill(float *y, int n) { if (threadIdx.x <= n) y[threadIdx.x] = 7; }'
fill = cupy.RawKernel(KERNEL, "fill")
cupy.zeros(1 << 16).sum().get()  # The pool keeps that memory, and carves the next arrays from it.
first = cupy.zeros(256, cupy.float32)
second = cupy.zeros(256, cupy.float32)
fill((1,), (512,), (first, cupy.int32(256)))  # BUG: the kernel takes n for the last index
sys.exit("the second array has changed" if second.get().any() else 0)
