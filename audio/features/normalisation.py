"""Cepstral mean normalisation (CMN) with a prior, splicing of neighbouring frames, and deltas.

A microphone adds a constant to the cepstra, so subtracting their mean removes it (Atal, 1974).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from phonotrellis.audio.features.front_end import Frames

CONTEXT = 4  # The most frames on each side that a feature vector sees.
_PRIOR_FRAMES = 100
_FRAMES_A_SOUND = 15  # So many frames in a row say about as much of the channel as one.


def channel_mean(
    recordings: Sequence[Frames], prior: NDArray[np.float32], prior_weight: NDArray[np.float32]
) -> NDArray[np.float32]:
    """The mean of the recordings' speech, held near `prior` while there is little of it.

    The mean of one short word is mostly the word itself, which must not be subtracted.
    `prior_weight` is in frames, as a matrix.
    """
    total = sum(r.speech.astype(np.float32) @ r.values for r in recordings)
    count = sum(int(r.speech.sum()) for r in recordings)
    weights = prior_weight + count * np.eye(len(prior), dtype=np.float32)
    return np.asarray(np.linalg.solve(weights, total + prior_weight @ prior), np.float32)


class ChannelSums(NamedTuple):
    """Sums over recordings: of 1, of 1 / frames, of the mean, its square, and the covariance."""

    recordings: float
    rarity: float
    means: NDArray[np.float64]
    squares: NDArray[np.float64]
    within: NDArray[np.float64]

    @classmethod
    def of(cls, speech: Sequence[NDArray[np.float64]], size: int) -> "ChannelSums":
        """The sums for each recording's frames of speech."""
        means = np.array([frames.mean(axis=0) for frames in speech]).reshape(-1, size)
        within = sum((np.cov(frames.T, bias=True) for frames in speech), np.zeros((size, size)))
        rarity = sum(1 / len(frames) for frames in speech)
        return cls(len(speech), rarity, means.sum(axis=0), means.T @ means, within)

    def prior(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """A mean and its weight, which yields quickly only where channels differ beyond chance."""
        count, rarity = self.recordings, self.rarity / self.recordings
        mean, squares, within = self.means / count, self.squares / count, self.within / count
        root = np.linalg.cholesky(within + 0.01 * np.eye(len(mean)))
        between = np.linalg.solve(root, np.linalg.solve(root, squares - np.outer(mean, mean)).T)
        spreads, directions = np.linalg.eigh(between)
        frames = 1 / (spreads / _FRAMES_A_SOUND - rarity).clip(1 / _PRIOR_FRAMES, 1)
        prior_weight = root @ (directions * frames) @ np.linalg.inv(root @ directions)
        return mean.astype(np.float32), prior_weight.astype(np.float32)


def splice(frames: NDArray[np.float32], reach: int) -> NDArray[np.float32]:
    """Each frame joined to `reach` neighbours on each side. The ends stand in for those beyond."""
    shape = len(frames), frames.shape[1] * (2 * reach + 1)
    if not len(frames):
        return np.zeros(shape, np.float32)
    padded = frames.take(np.arange(-reach, len(frames) + reach), axis=0, mode="clip")
    return as_strided(padded, shape, padded.strides).copy()


def delta_projection(cepstra: int, dimensions: int) -> NDArray[np.float32]:
    """The matrix from spliced frames to cepstra, their slopes and their curvatures."""
    slope = np.arange(-2, 3) / 10
    curvature = np.convolve(slope, [-0.5, 0, 0.5])
    taps = np.stack([np.pad(each, CONTEXT - len(each) // 2) for each in ([1], slope, curvature)])
    columns = [np.kron(taps[d % 3], np.eye(cepstra)[d // 3]) for d in range(dimensions)]
    return np.stack(columns, axis=1).astype(np.float32)
