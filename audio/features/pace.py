"""Frames taken more or less often, so that fast and slow speech pass at the same pace."""

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.normalisation import Cepstra

# Catmull-Rom: powers of the fraction, by four neighbours. Straight lines would blur the frames.
_CUBIC = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]], np.float32) / 2


def stretched(recording: Cepstra, count: int) -> Cepstra:
    """The same stretch of time in `count` frames."""
    length = len(recording.frames)
    if count == length:
        return recording
    before, fraction = np.divmod((np.arange(count) + 0.5) * length / count - 0.5, 1)
    near = recording.frames.take(before.astype(int)[:, None] + np.arange(-1, 3), 0, mode="clip")
    weights = np.vander(fraction, 4, increasing=True).astype(np.float32) @ _CUBIC
    frame, part = np.divmod(np.arange(count) * length, count)
    return Cepstra(
        np.einsum("fn,fnc->fc", weights, near),
        recording.starts[frame] + part / count * recording.step,
        recording.speech[nearest(length, count)],
        recording.step * length / count,
    )


def nearest(length: int, count: int) -> NDArray[np.intp]:
    """For each of `count` frames, the one of `length` over the same time that holds its middle."""
    return np.asarray((2 * np.arange(count) + 1) * length // (2 * count))
