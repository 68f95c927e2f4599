"""A vector times a transition matrix, in the sum-product and max-sum semirings.

The matrix is cut into panels of as many columns as a SIMD vector has lanes, so that each panel's
sums stay in registers from its first row to its last.
"""

from typing import Any, TypeAlias

from phonotrellis.decoder.hmm.kernels.arrays import Floats, aligned
from phonotrellis.decoder.jit import lanes
from phonotrellis.decoder.jit.kernel import inlined_kernel
from phonotrellis.decoder.jit.lanes import WIDTH

Unrolled: TypeAlias = tuple[int, ...]

FEW_STATES = 4  # A model this small has a single, narrow panel.


def unrolled(states: int) -> Unrolled:
    """A kernel's `few` argument: a tuple as long as a small number of states, or else empty.

    A tuple's length is part of its type. So a kernel is compiled afresh for each small size that
    is used, without its loops over states, which would cost more than the arithmetic in them.
    """
    return (0,) * states if states <= FEW_STATES else ()


def as_panels(matrices: Floats) -> Floats:
    """Lay square matrices out as [matrix, panel, row, lane], padded with zeros."""
    count, states, _ = matrices.shape
    width = FEW_STATES if states <= FEW_STATES else WIDTH
    panels = -(-states // width)
    laid = aligned(count * panels * states * width).reshape(count, panels, states, width)
    for panel in range(panels):
        columns = matrices[:, :, panel * width : (panel + 1) * width]
        laid[:, panel, :, : columns.shape[2]] = columns
    return laid


@inlined_kernel
def product_of_few(vector: Any, panels: Floats, states: int) -> Any:
    """As `sum_of_products` for `FEW_STATES` at most, from and to a SIMD vector of four lanes."""
    four = lanes.multiply(lanes.pick(vector, 0), lanes.load_four(panels, 0))
    for row in range(1, states):
        entries = lanes.load_four(panels, row * FEW_STATES)
        four = lanes.multiply_add(lanes.pick(vector, row), entries, four)
    return four


@inlined_kernel
def sum_of_products(vector: Floats, panels: Floats, out: Floats, states: int) -> None:
    """out[j] = the sum over i of vector[i] * matrix[i, j]. `out` has room for whole panels."""
    if states <= FEW_STATES:
        four = lanes.multiply(lanes.repeat_four(vector, 0), lanes.load_four(panels, 0))
        for row in range(1, states):
            entries = lanes.load_four(panels, row * FEW_STATES)
            four = lanes.multiply_add(lanes.repeat_four(vector, row), entries, four)
        lanes.store(out, 0, four)
        return
    for panel in range(len(panels)):
        first = panel * states * WIDTH
        total = lanes.multiply(lanes.repeat(vector, 0), lanes.load(panels, first))
        for row in range(1, states):
            line = lanes.load(panels, first + row * WIDTH)
            total = lanes.multiply_add(lanes.repeat(vector, row), line, total)
        lanes.store(out, panel * WIDTH, total)


@inlined_kernel
def best_of_sums(vector: Floats, panels: Floats, out: Floats, states: int) -> None:
    """out[j] = the maximum over i of vector[i] + matrix[i, j], for more than `FEW_STATES`."""
    for panel in range(len(panels)):
        first = panel * states * WIDTH
        best = lanes.add(lanes.repeat(vector, 0), lanes.load(panels, first))
        for row in range(1, states):
            line = lanes.load(panels, first + row * WIDTH)
            best = lanes.maximum(best, lanes.add(lanes.repeat(vector, row), line))
        lanes.store(out, panel * WIDTH, best)
