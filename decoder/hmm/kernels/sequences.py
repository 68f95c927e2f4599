"""Rearranging the steps of sequences that lie end to end. numpy is slow with such short rows.

Sequence s runs from `bounds[s]` to `bounds[s + 1]`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm.kernels.arrays import Floats, Integers
from phonotrellis.decoder.jit.kernel import bare_kernel

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio.
_HALF = np.uint64(32)


def as_words(steps: NDArray[Any]) -> NDArray[Any]:
    """The bits of a contiguous array that is not empty, as a row of unsigned integers a step."""
    octets = steps.reshape(len(steps), -1).view(np.uint8)
    return octets if octets.shape[1] % 8 else octets.view(np.uint64)


@bare_kernel
def mix(words: NDArray[Any], bounds: Integers, digests: NDArray[np.uint64]) -> None:
    """Mix each sequence into its digest, by which to put sequences in an order of their own."""
    for sequence in range(len(digests)):
        digest, first = digests[sequence] * _MULTIPLIER, bounds[sequence]
        for place in range(bounds[sequence + 1] - first):
            word = words[np.uint64(first + place)] + np.uint64(place + 1) * _MULTIPLIER
            word = (word ^ word >> _HALF) * _MULTIPLIER
            word = (word ^ word >> _HALF) * _MULTIPLIER
            digest += word ^ word >> _HALF
        digests[sequence] = digest


@bare_kernel
def reorder(words: NDArray[Any], bounds: Integers, order: Integers, out: NDArray[Any]) -> None:
    """Copy the sequences into `out`, in this order."""
    to = 0
    for sequence in order:
        first, length = bounds[sequence], bounds[sequence + 1] - bounds[sequence]
        for place in range(length):
            out[np.uint64(to + place)] = words[np.uint64(first + place)]
        to += length


@bare_kernel
def place_columns(values: Floats, lag: int, bounds: Integers, out: Floats, first: int) -> None:
    """Fill columns from `first` with the values `lag` steps earlier in the sequence, or NaN."""
    for sequence in range(len(bounds) - 1):
        known = min(bounds[sequence] + lag, bounds[sequence + 1])
        for column in range(values.shape[1]):
            to = np.uint64(first + column)
            for step in range(bounds[sequence], known):
                out[step, to] = np.nan
            for step in range(known, bounds[sequence + 1]):
                out[np.uint64(step), to] = values[np.uint64(step - lag), column]


@bare_kernel
def sort_steps(
    gaps: Integers, columns: int, needed: int, whole: Integers, partial: Integers
) -> tuple[int, int]:
    """List and count the steps with no gap, and those with none in their first `needed` columns.

    `gaps` holds rising flat indices into a table of `len(whole)` steps by `columns`.
    """
    wholes = partials = following = 0
    for index in range(len(gaps) + 1):
        gap = gaps[index] if index < len(gaps) else len(whole) * columns
        if gap < following * columns:
            continue
        step = gap // columns
        for place in range(step - following):
            whole[np.uint64(wholes + place)] = following + place
        wholes, following = wholes + step - following, step + 1
        if gap - step * columns >= needed and index < len(gaps):
            partial[partials] = step
            partials += 1
    return wholes, partials
