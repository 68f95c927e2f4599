"""Maximising fMLLR's objective, by conjugate gradients with the prior as preconditioner.

Every matrix is padded with zeros to a square of whole lanes, which has room for the offset's row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.jit import lanes
from phonotrellis.decoder.jit.kernel import bare_kernel
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.decoder.jit.matrices import Floats, add_scaled, aligned, dot, multiply, solve

CHUNK = 64  # So many frames stay in the processor's nearest cache.
_SCRATCH = 9


class Problem(NamedTuple):
    """The whitened frames, each with a 1 appended, and what is known of the map that suits them.

    `inputs` has whole chunks of rows. `slope` is the gradient of the frames' fit at the identity.
    The prior's weight is `along` each of its `directions`, and `across` them.
    """

    size: int
    inputs: Floats
    states: NDArray[np.int32]
    precisions: Floats
    whitener: Floats
    slope: Floats
    directions: Floats
    along: NDArray[np.float64]
    across: float


def fit(problem: Problem, rounds: int) -> Floats:
    """The delta after at most so many `rounds`, without its padding."""
    width, size = len(problem.whitener), problem.size
    scratch = aligned(_SCRATCH, max(width, CHUNK), width)
    _climb(problem, rounds, scratch)
    return scratch[0, : size + 1, :size].copy()


@bare_kernel
def _climb(problem: Problem, rounds: int, scratch: Floats) -> None:
    size, count, width = problem.size, len(problem.states), len(problem.whitener)
    delta, direction, gradient = scratch[0, :width], scratch[1, :width], scratch[2, :width]
    eased, curved, turn = scratch[3, :width], scratch[4, :width], scratch[5, :width]
    seen, slope, area = scratch[6, :width], problem.slope, width * width
    add_scaled(seen, 0, 1.0, problem.whitener, 0, area)  # It stays the map's inverse times this.
    last = 1.0
    for number in range(rounds):
        for row in range(width):
            for column in range(width):
                gradient[row, column] = slope[row, column] + np.float32(count) * seen[column, row]
        _weigh(problem, gradient, eased, True)
        steepness = dot(gradient, eased)
        if steepness < 1e-3:
            break
        add_scaled(direction, 0, steepness / last - 1, direction, 0, area)
        add_scaled(direction, 0, 1.0, eased, 0, area)
        last = steepness
        _weigh(problem, direction, curved, False)
        _add_curvature(problem, direction, curved, scratch[7], scratch[8])
        multiply(seen, (0, width, 1), direction, 0, turn, 0, (size, size, width))
        twist = 0.0
        for row in range(size):
            for column in range(size):
                twist += turn[row, column] * turn[column, row]
        step = dot(gradient, direction) / (dot(direction, curved) + count * max(twist, 0.0))
        step = min(step, 1.5 / np.sqrt(dot(turn, turn)))  # This keeps the map far from singular.
        add_scaled(delta, 0, step, direction, 0, area)
        add_scaled(slope, 0, -step, curved, 0, area)
        if number < rounds - 1:
            add_scaled(turn, 0, step - 1, turn, 0, area)
            for row in range(size):
                turn[row, row] += 1
            solve(turn, seen, size)


@bare_kernel
def _weigh(problem: Problem, delta: Floats, out: Floats, inverse: bool) -> None:
    """Multiply a delta by the prior's weights, or divide it by those and the frames' own."""
    count, area = len(problem.states), delta.size
    across = 1 / (count + problem.across) if inverse else problem.across
    for n in range(0, area, WIDTH):
        lanes.store(out, n, lanes.multiply(lanes.constant(across), lanes.load(delta, n)))
    for number in range(len(problem.along)):
        along = 1 / (count + problem.along[number]) if inverse else problem.along[number]
        way = problem.directions[number]
        add_scaled(out, 0, (along - across) * dot(way, delta), way, 0, area)


@bare_kernel
def _add_curvature(
    problem: Problem, direction: Floats, out: Floats, pulled: Floats, part: Floats
) -> None:
    """Add how much the gradient of the frames' fit falls with each step in a direction."""
    inputs, states, width = problem.inputs, problem.states, len(direction)
    for first in range(0, len(states), CHUNK):
        count, start = min(CHUNK, len(states) - first), first * width
        shape = count + 7 & -8, problem.size + 1, width
        multiply(inputs, (start, width, 1), direction, 0, pulled, 0, shape)
        for frame in range(count):
            for n in range(0, width, WIDTH):
                precision = lanes.load(problem.precisions, states[first + frame] * width + n)
                at = frame * width + n
                lanes.store(pulled, at, lanes.multiply(precision, lanes.load(pulled, at)))
        multiply(inputs, (start, 1, width), pulled, 0, part, 0, (width, count, width))
        add_scaled(out, 0, 1.0, part, 0, width * width)
