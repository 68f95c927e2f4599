"""Log-likelihoods as plain likelihoods, each over the largest in its row.

The C library's exp does not vectorise. This one does, and is as accurate: it takes out a power of
two, and sums the Taylor series of what is left.
"""

import math

import numpy as np

from phonotrellis.decoder.hmm.kernels.arrays import Floats
from phonotrellis.decoder.hmm.kernels.panels import Unrolled, unrolled
from phonotrellis.decoder.jit import lanes
from phonotrellis.decoder.jit.kernel import bare_kernel
from phonotrellis.decoder.jit.lanes import WIDTH

_BLOCK = 32 * WIDTH
_ROUNDER = 1.5 * 2.0**52  # Adding this rounds a number, and leaves it in the lowest bits.
_LEAST_TWOS = -1010  # Anything smaller, which is under 1e-304, becomes zero.
_MINUS_LOG_TWO = -0.6931471803691238, -1.9082149292705877e-10  # In two parts, for more digits.
_CONSTANTS = np.array([-800.0, 1 / math.log(2), _ROUNDER, *_MINUS_LOG_TWO])
_SERIES = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])


def scaled(logs: Floats) -> tuple[Floats, Floats]:
    """exp(logs - each row's peak), and the peaks. A row that is all -inf has the peak 0."""
    flat, peaks = np.empty(logs.size + -logs.size % WIDTH), np.empty(len(logs))
    flat[logs.size :] = 0
    weights = flat[: logs.size].reshape(logs.shape)
    _subtract_peaks(unrolled(logs.shape[1]), logs, weights, peaks)
    _exponentiate(flat, np.empty(_BLOCK))
    return weights, peaks


@bare_kernel
def _subtract_peaks(few: Unrolled, logs: Floats, out: Floats, peaks: Floats) -> None:
    states = len(few) or logs.shape[1]
    for row in range(len(logs)):
        peak = -np.inf
        for state in range(states):
            peak = max(peak, logs[row, state])
        peaks[row] = peak = peak if peak > -np.inf else 0.0
        for state in range(states):
            out[row, state] = logs[row, state] - peak


@bare_kernel
def _exponentiate(values: Floats, work: Floats) -> None:
    """In place, for whole vectors of numbers up to 0."""
    least, to_twos = lanes.repeat(_CONSTANTS, 0), lanes.repeat(_CONSTANTS, 1)
    rounder = lanes.repeat(_CONSTANTS, 2)
    for first in range(0, len(values), _BLOCK):
        block = values[first : first + _BLOCK]
        for lane in range(0, len(block), WIDTH):
            exponent = lanes.maximum(lanes.load(block, lane), least)
            rounded = lanes.multiply_add(exponent, to_twos, rounder)
            twos = lanes.subtract(rounded, rounder)
            rest = lanes.multiply_add(twos, lanes.repeat(_CONSTANTS, 3), exponent)
            rest = lanes.multiply_add(twos, lanes.repeat(_CONSTANTS, 4), rest)
            series = lanes.repeat(_SERIES, 0)
            for term in range(1, len(_SERIES)):
                series = lanes.multiply_add(series, rest, lanes.repeat(_SERIES, term))
            lanes.store(block, lane, series)
            lanes.store(work, lane, rounded)
        for lane in range(len(block)):
            bits = np.int64((np.float64(work[lane]).view(np.int64) + 1023) << 52)
            block[lane] *= bits.view(np.float64) if work[lane] >= _ROUNDER + _LEAST_TWOS else 0.0
