"""The arrays that the kernels take."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.jit import matrices

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]

# glibc hands freed memory back to the system once it exceeds twice the largest block freed so far.
# Each pass would then fault its tables in afresh, which can treble its time. This raises the mark.
np.empty(2**24, np.uint8)


def aligned(size: int) -> Floats:
    """Zeros that start on a cache line, so that no SIMD vector straddles two."""
    return matrices.aligned(2 * size).view(np.float64)


class Arcs(NamedTuple):
    """The transitions above zero, grouped by action and by the state at one end.

    Line `action * states + state` owns the arcs from `pointers[line]` to `pointers[line + 1]`.
    `ends` holds the state at each arc's other end, rising within a line.
    """

    pointers: Integers
    ends: Integers
    probabilities: Floats
    logs: Floats
