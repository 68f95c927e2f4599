"""A digest of each of many sequences, by which to put them in an order of their own."""

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm.kernels.arrays import Integers
from phonotrellis.decoder.jit.kernel import bare_kernel

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio.
_HALF = np.uint64(32)


@bare_kernel
def mix(words: NDArray[np.uint64], bounds: Integers, digests: NDArray[np.uint64]) -> None:
    """Mix the words from `bounds[s]` to `bounds[s + 1]` into `digests[s]`."""
    for sequence in range(len(digests)):
        digest = digests[sequence]
        for index in range(bounds[sequence], bounds[sequence + 1]):
            word = words[np.uint64(index)]
            word = (word ^ word >> _HALF) * _MULTIPLIER
            digest = (digest ^ digest >> _HALF ^ word) * _MULTIPLIER + _MULTIPLIER
        digests[sequence] = digest
