"""Compiling and caching kernels with numba, and the SIMD vectors that kernels compute with."""
