"""GELU and layer normalisation, on SIMD vectors."""

import math
from typing import Any

from phonotrellis.decoder.jit import int8, lanes
from phonotrellis.decoder.jit.kernel import inlined_kernel
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.decoder.jit.matrices import Floats

# A minimax fit, for `eighth_power`, to the normal distribution's tail from 0 to 5. It gives GELU to
# within 0.00006.
_NORMAL_TAIL = 0.0005209204, 0.002628612, -0.03596128, -0.08950904, 0.9167212


@inlined_kernel
def eighth_power(x: Any, coefficients: tuple[float, ...]) -> Any:
    """The eighth power of a polynomial, which can follow a function that dies away quickly.

    The coefficient of the highest degree comes first.
    """
    y = lanes.constant(coefficients[0])
    for n in range(1, len(coefficients)):
        y = lanes.multiply_add(y, x, lanes.constant(coefficients[n]))
    for _ in range(3):
        y = lanes.multiply(y, y)
    return y


@inlined_kernel
def gelu(x: Any) -> Any:
    """x times the normal distribution function."""
    size = int8.minimum(int8.absolute(x), lanes.constant(5.0))
    tail = lanes.multiply(size, eighth_power(size, _NORMAL_TAIL))
    return lanes.subtract(lanes.maximum(x, lanes.constant(0.0)), tail)


@inlined_kernel
def normalise(source: Floats, at: int, size: int, out: Floats, to: int) -> None:
    """Give one frame a mean of 0 and a variance of 1."""
    total = squares = lanes.constant(0.0)
    for n in range(at, at + size, WIDTH):
        x = lanes.load(source, n)
        total, squares = lanes.add(total, x), lanes.multiply_add(x, x, squares)
    mean = lanes.total(total) / size
    factor = 1 / math.sqrt(max(lanes.total(squares) / size - mean * mean, 0.0) + 1e-5)
    scale, shift = lanes.constant(factor), lanes.constant(-mean * factor)
    for n in range(0, size, WIDTH):
        lanes.store(out, to + n, lanes.multiply_add(lanes.load(source, at + n), scale, shift))
