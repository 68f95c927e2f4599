"""The scaled forward-backward algorithm for many sequences at once, a step of all at a time.

A large transition matrix does not stay in the processor's cache. Here one matrix product moves
every sequence, so the matrix is read once for each step and not once for each step of each
sequence. The arguments and results are those of `dense.py`.
"""

import math
from collections.abc import Iterator

import numpy as np

from phonotrellis.decoder.hmm.kernels.arrays import Floats, Integers
from phonotrellis.decoder.hmm.kernels.dense import LEAST_TOTAL
from phonotrellis.decoder.jit.kernel import bare_kernel

LEAST_STATES = 100
LEAST_ABREAST = 16
_LEAST_TRANSITION = 1e-70


def keeps_range(matrices: Floats) -> bool:
    """Whether underflow can lose nothing, as no prediction is less than the least transition."""
    return bool(matrices.min() > _LEAST_TRANSITION)


def suits(matrices: Floats, bounds: Integers) -> bool:
    """Whether this is exact, and quicker than `dense.py`."""
    if len(matrices) > 1 or matrices.shape[1] < LEAST_STATES or len(bounds) <= LEAST_ABREAST:
        return False
    abreast = bounds[-1] >= LEAST_ABREAST * np.diff(bounds).max()
    return bool(abreast and keeps_range(matrices))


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
    totals[:], belief = 0, None
    for sequences, steps in _fronts(bounds):
        belief = (
            np.tile(start, (len(steps), 1)) if belief is None else belief[: len(steps)] @ matrix
        )
        _observe(belief, weights, peaks, rows, sequences, steps, filtered, gains, totals)


@bare_kernel
def _observe(
    beliefs: Floats,
    weights: Floats,
    peaks: Floats,
    rows: Integers,
    sequences: Integers,
    steps: Integers,
    filtered: Floats,
    gains: Floats,
    totals: Floats,
) -> None:
    """Turn the predictions for these steps into filtered beliefs, in place."""
    for index, step in enumerate(steps):
        belief, weight, total = beliefs[index], weights[rows[step]], 0.0
        for state in range(len(belief)):
            total += belief[state] * weight[state]
        gain = 1 / total if total >= LEAST_TOTAL else np.nan
        totals[sequences[index]] += peaks[rows[step]] - math.log(gain)
        for state in range(len(belief)):
            belief[state] *= weight[state] * gain
        if len(filtered):
            gains[step] = gain
            for state in range(len(belief)):
                filtered[step, state] = belief[state]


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
        later, ratio = ratio, np.empty((len(steps), len(matrix)))
        np.matmul(later, matrix.T, out=ratio[: len(later)])
        ratio[len(later) :] = 1
        if len(ratios):
            ratios[steps[: len(later)]], ratios[steps[len(later) :]] = later, 0
        _smooth(ratio, weights, rows, steps, filtered, gains, smoothed)


@bare_kernel
def _smooth(
    messages: Floats,
    weights: Floats,
    rows: Integers,
    steps: Integers,
    filtered: Floats,
    gains: Floats,
    smoothed: Floats,
) -> None:
    """Smooth these steps, and turn their messages into ratios, in place."""
    for index, step in enumerate(steps):
        message, belief, weight, total = messages[index], filtered[step], weights[rows[step]], 0.0
        for state in range(len(message)):
            total += belief[state] * message[state]
        inverse, gain = 1 / total, gains[step]
        for state in range(len(message)):
            smoothed[step, state] = belief[state] * message[state] * inverse
        for state in range(len(message)):
            message[state] *= weight[state] * gain
