"""Products and linear solves of small single-precision matrices, for use inside kernels.

Numpy takes longer to start such a product than to finish it, and holds Python's lock meanwhile.
A row's length is a multiple of `lanes.WIDTH`. A matrix is given as a contiguous array and the
index of its first element there.
"""

import math

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.jit import lanes
from phonotrellis.decoder.jit.kernel import bare_kernel, inlined_kernel
from phonotrellis.decoder.jit.lanes import WIDTH

Floats = NDArray[np.float32]


@inlined_kernel
def multiply(
    left: Floats,
    layout: tuple[int, int, int],
    right: Floats,
    at: int,
    out: Floats,
    to: int,
    shape: tuple[int, int, int],
) -> None:
    """Write the product of `left` and of `right` from `at` into `out` from `to`.

    `layout` is left's start, and its steps between rows and between columns. `shape` is the
    product's rows, a multiple of eight, then the terms of each sum, then its columns.
    """
    start, down, across = layout
    rows, terms, columns = shape
    for row in range(0, rows, 8):
        for column in range(0, columns, WIDTH):
            a = b = c = d = e = f = g = h = lanes.constant(0.0)
            for term in range(terms):
                x = lanes.load(right, at + term * columns + column)
                p = start + row * down + term * across
                a = lanes.multiply_add(x, lanes.repeat(left, p), a)
                b = lanes.multiply_add(x, lanes.repeat(left, p + down), b)
                c = lanes.multiply_add(x, lanes.repeat(left, p + 2 * down), c)
                d = lanes.multiply_add(x, lanes.repeat(left, p + 3 * down), d)
                e = lanes.multiply_add(x, lanes.repeat(left, p + 4 * down), e)
                f = lanes.multiply_add(x, lanes.repeat(left, p + 5 * down), f)
                g = lanes.multiply_add(x, lanes.repeat(left, p + 6 * down), g)
                h = lanes.multiply_add(x, lanes.repeat(left, p + 7 * down), h)
            p = to + row * columns + column
            for total in (a, b, c, d, e, f, g, h):
                lanes.store(out, p, total)
                p += columns


@inlined_kernel
def add_scaled(out: Floats, to: int, factor: float, source: Floats, at: int, size: int) -> None:
    """Add `factor` times `size` elements of `source` to those of `out`."""
    scale = lanes.constant(factor)
    for n in range(0, size, WIDTH):
        total = lanes.multiply_add(scale, lanes.load(source, at + n), lanes.load(out, to + n))
        lanes.store(out, to + n, total)


@bare_kernel
def dot(first: Floats, second: Floats) -> float:
    """The Frobenius inner product of two matrices, whose size is a multiple of `2 * WIDTH`."""
    a = b = lanes.constant(0.0)
    for n in range(0, first.size, 2 * WIDTH):
        a = lanes.multiply_add(lanes.load(first, n), lanes.load(second, n), a)
        b = lanes.multiply_add(lanes.load(first, n + WIDTH), lanes.load(second, n + WIDTH), b)
    return float(lanes.total(lanes.add(a, b)))


@bare_kernel
def solve(square: Floats, other: Floats, size: int) -> None:
    """Replace the first `size` rows of `other` by the inverse of `square` times them.

    This is Gauss-Jordan elimination with partial pivoting, which spoils `square`.
    """
    width = square.shape[1]
    for column in range(size):
        pivot = column
        for row in range(column + 1, size):
            pivot = row if abs(square[row, column]) > abs(square[pivot, column]) else pivot
        if pivot != column:  # Adding the pivot's row serves as well as changing places with it.
            sign = 1.0 if square[pivot, column] * square[column, column] > 0 else -1.0
            add_scaled(square, column * width, sign, square, pivot * width, width)
            add_scaled(other, column * width, sign, other, pivot * width, width)
        inverse = -1 / square[column, column]
        for row in range(size):
            if row != column:
                factor = square[row, column] * inverse
                add_scaled(square, row * width, factor, square, column * width, width)
                add_scaled(other, row * width, factor, other, column * width, width)
    for row in range(size):
        inverse = np.float32(1) / square[row, row]
        for column in range(width):
            other[row, column] *= inverse


def aligned(*shape: int) -> Floats:
    """An array of zeros that starts on a cache line, so that no SIMD vector straddles two."""
    memory = np.zeros(math.prod(shape) + WIDTH, np.float32)
    skip = -memory.ctypes.data // memory.itemsize % WIDTH
    return memory[skip : skip - WIDTH].reshape(shape)
