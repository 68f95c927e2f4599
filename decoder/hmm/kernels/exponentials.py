"""Log-likelihoods as plain likelihoods, each over the largest in its row."""

import numpy as np

from phonotrellis.decoder.hmm.kernels.arrays import Floats
from phonotrellis.decoder.hmm.kernels.panels import Unrolled, unrolled
from phonotrellis.decoder.jit import lanes
from phonotrellis.decoder.jit.kernel import bare_kernel
from phonotrellis.decoder.jit.lanes import WIDTH


def scaled(logs: Floats) -> tuple[Floats, Floats]:
    """exp(logs - each row's peak), and the peaks. A row that is all -inf has the peak 0.

    Finite numbers follow the table, so a kernel may read its last row as a vector of four.
    """
    flat, peaks = np.empty((logs.size // WIDTH + 2) * WIDTH), np.empty(len(logs))
    flat[logs.size :] = 0
    _scale(unrolled(logs.shape[1]), logs, flat, peaks)
    return flat[: logs.size].reshape(logs.shape), peaks


@bare_kernel
def _scale(few: Unrolled, logs: Floats, out: Floats, peaks: Floats) -> None:
    states = len(few) or logs.shape[1]
    for row in range(len(logs)):
        peak = -np.inf
        for state in range(states):
            peak = max(peak, logs[row, state])
        peaks[row] = peak = peak if peak > -np.inf else 0.0
        for state in range(states):
            out[np.uint64(row * states + state)] = logs[row, state] - peak
    for at in range(0, len(out), WIDTH):
        lanes.store(out, at, lanes.exp(lanes.load(out, at)))
