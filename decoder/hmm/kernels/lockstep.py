"""The scaled forward-backward algorithm for many sequences at once, a step of all at a time.

A large transition matrix does not stay in the processor's cache. Here one matrix product moves
every sequence, so the matrix is read once for each step and not once for each step of each
sequence. The arguments and results are those of `dense.py`.
"""

from collections.abc import Iterator

import numpy as np

from phonotrellis.decoder.hmm.kernels.arrays import Floats, Integers
from phonotrellis.decoder.hmm.kernels.dense import LEAST_TOTAL

LEAST_STATES = 100
LEAST_ABREAST = 16
# No prediction is smaller than the least transition, so above this, underflow loses nothing.
_LEAST_TRANSITION = 1e-70


def suits(matrices: Floats, bounds: Integers) -> bool:
    """Whether this is exact, and quicker than `dense.py`."""
    if len(matrices) > 1 or matrices.shape[1] < LEAST_STATES or len(bounds) <= LEAST_ABREAST:
        return False
    abreast = bounds[-1] >= LEAST_ABREAST * np.diff(bounds).max()
    return bool(abreast and matrices.min() > _LEAST_TRANSITION)


def _fronts(bounds: Integers) -> Iterator[tuple[Integers, Integers]]:
    """For each time, the sequences that last so long, longest first, and their steps then."""
    lengths = np.diff(bounds)
    sequences = np.argsort(-lengths, kind="stable")
    for time in range(lengths.max()):
        sequences = sequences[lengths[sequences] > time]
        yield sequences, bounds[sequences] + time


def forward(
    start: Floats,
    matrix: Floats,
    weights: Floats,
    peaks: Floats,
    rows: Integers,
    bounds: Integers,
    filtered: Floats,
    gains: Floats,
    totals: Floats,
) -> None:
    """As `dense.forward`."""
    totals[:], earlier = 0, None
    for sequences, steps in _fronts(bounds):
        belief = weights[rows[steps]]
        belief *= start if earlier is None else earlier[: len(steps)] @ matrix
        total = belief.sum(axis=1)
        total[total < LEAST_TOTAL] = np.nan
        belief *= 1 / total[:, None]
        totals[sequences] += np.log(total) + peaks[rows[steps]]
        if len(filtered):
            filtered[steps], gains[steps] = belief, 1 / total
        earlier = belief


def backward(
    matrix: Floats,
    weights: Floats,
    rows: Integers,
    bounds: Integers,
    filtered: Floats,
    gains: Floats,
    smoothed: Floats,
    ratios: Floats,
) -> None:
    """As `dense.backward`. The rows of a sequence that lost its range are left void."""
    ratio = np.empty((0, len(matrix)))
    for _, steps in reversed(list(_fronts(bounds))):
        message = np.ones((len(steps), len(matrix)))
        np.matmul(ratio, matrix.T, out=message[: len(ratio)])
        if len(ratios):
            ratios[steps[: len(ratio)]], ratios[steps[len(ratio) :]] = ratio, 0
        belief = filtered[steps] * message
        belief *= 1 / belief.sum(axis=1, keepdims=True)
        smoothed[steps] = belief
        ratio = weights[rows[steps]]
        ratio *= message
        ratio *= gains[steps, None]
