"""Compiling and caching kernels, and their SIMD types. Only this package uses numba's internals."""
