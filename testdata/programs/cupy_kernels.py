"""Kernels that CuPy compiles at run time."""
import cupy

square_difference = cupy.ElementwiseKernel("float32 x, float32 y", "float32 z", "z = (x - y) * (x - y)", "square_difference")
x = cupy.arange(10_000, dtype=cupy.float32)
z = square_difference(x, x[::-1])
print(z.get()[:3], float(z.max()))
