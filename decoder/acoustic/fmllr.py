"""Feature-space maximum-likelihood linear regression (fMLLR), with a prior.

fMLLR is the affine transform that makes one speaker's features likeliest under the model (Gales,
1998). Here it has a Gaussian prior, which is wide along the few directions in which the training
speakers differed, and narrow along the rest, as in basis fMLLR (Povey and Yao, 2012). So one
estimator serves half a second, where it barely moves, and minutes, where it uses the whole matrix.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.fmllr_solver import CHUNK, Problem, fit
from phonotrellis.decoder.acoustic.transforms import power
from phonotrellis.decoder.acoustic.tying import Tying
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.decoder.jit.matrices import aligned

# With few frames the prior rules, and the search is short.
_ROUNDS, _ROUNDS_FRAMES = (5, 10, 20), (1000, 8000)
_STIFF, _STIFFER = 500.0, 700.0  # The prior's weight, in frames, outside its directions.
_MOST_DIRECTIONS = 40
_SPARSE_FRAMES = 180.0  # Fewer hold so few sounds that a map would fit the words, right or wrong.
_OVERLAP = 6.0  # So many frames in a row are worth about one independent one.


@dataclass(frozen=True)
class FmllrPrior:
    """A speaker's `delta` maps frames `x` to `x + [(x - centre) @ whitener, 1] @ delta`.

    The target is one Gaussian for each state: a richer one would have learnt the very differences
    that the map is meant to remove. `directions` are orthonormal rows of flattened deltas, and
    `stiffness` is the prior's weight along each, in frames.
    """

    means: NDArray[np.float32]
    precisions: NDArray[np.float32]
    centre: NDArray[np.float32]
    whitener: NDArray[np.float32]
    directions: NDArray[np.float32]
    stiffness: NDArray[np.float32]

    @classmethod
    def around(
        cls,
        means: NDArray[np.float32],
        variances: NDArray[np.float32],
        centre: NDArray[np.float64],
        covariance: NDArray[np.float64],
    ) -> "FmllrPrior":
        """A prior that knows no speakers yet, for speech of the given mean and covariance."""
        size = len(centre)
        whitener = power(covariance + 1e-4 * np.eye(size), -0.5).astype(np.float32)
        none = np.zeros((0, size * (size + 1)), np.float32)
        return cls(
            means, np.reciprocal(variances), centre.astype(np.float32), whitener, none, none[:, 0]
        )

    def knowing(self, deltas: NDArray[np.float32]) -> "FmllrPrior":
        """Learn the prior from the flattened deltas of the training speakers."""
        count = min(_MOST_DIRECTIONS, len(deltas) // 3)
        if not count:
            return self
        _, singular, directions = np.linalg.svd(deltas, full_matrices=False)
        spread = singular[:count] ** 2 / len(deltas)
        stiffness = 1 / (spread / _OVERLAP + 1 / _STIFF)
        return replace(self, directions=directions[:count], stiffness=stiffness)

    def matrix(self, delta: NDArray[np.float32]) -> NDArray[np.float32]:
        """The affine transform of a delta: its last row is the offset."""
        linear = self.whitener @ delta[:-1]
        identity = np.eye(len(linear), dtype=np.float32)
        return np.vstack([identity + linear, delta[-1] - self.centre @ linear])

    def estimate(
        self, frames: NDArray[np.float32], states: NDArray[np.int32], worth: int = 1
    ) -> NDArray[np.float32]:
        """The most probable delta for frames of speech in known states.

        Each frame stands for `worth` of them, if they are a sample.
        """
        count, size = frames.shape
        precisions, whitener, directions = self._padded
        inputs, slope = aligned(count + -count % CHUNK, len(whitener)), aligned(*whitener.shape)
        np.matmul(frames - self.centre, self.whitener, out=inputs[:count, :size])
        inputs[:count, size] = 1
        pull = (self.means.take(states, 0) - frames) * self.precisions.take(states, 0)
        np.matmul(inputs[:count].T, pull, out=slope[:, :size])
        # The more directions are known, the less is left for a speaker to differ in.
        doubt = (1 + (_SPARSE_FRAMES / max(count, 1)) ** 2) / worth
        across = (_STIFF + _STIFFER * len(directions) ** 0.5) * doubt
        prior = directions, self.stiffness * np.float64(doubt), across
        problem = Problem(size, inputs, states, precisions, whitener, slope, *prior)
        return fit(problem, min(count, _ROUNDS[bisect_left(_ROUNDS_FRAMES, count)]))

    def estimate_from_paths(
        self,
        clips: Sequence[NDArray[np.float32]],
        paths: Sequence[NDArray[np.int32]],
        tying: Tying,
        enough: int = 20_000,
    ) -> NDArray[np.float32]:
        """The delta for one speaker's clips, given each frame's state or -1.

        Neighbouring frames say much the same, so beyond `enough` of them a sample serves.
        """
        path = np.concatenate(paths)
        speech = np.flatnonzero(tying.is_speech(path))  # Silence says nothing about the speaker.
        stride = max(1, len(speech) // enough)
        return self.estimate(
            np.concatenate(clips)[speech[::stride]], path[speech[::stride]], stride
        )

    @cached_property
    def _padded(self) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]]:
        """The precisions, the whitener and the directions, as `fit` takes them."""
        size, count = len(self.centre), len(self.directions)
        width = (size // WIDTH + 1) * WIDTH
        precisions, squares = aligned(len(self.means), width), aligned(1 + count, width, width)
        precisions[:, :size], squares[0, :size, :size] = self.precisions, self.whitener
        squares[1:, : size + 1, :size] = self.directions.reshape(count, size + 1, size)
        return precisions, squares[0], squares[1:]


def apply(matrix: NDArray[np.float32], frames: NDArray[np.float32]) -> NDArray[np.float32]:
    """Frames under an affine map whose last row is the offset."""
    mapped = frames @ matrix[:-1]
    mapped += matrix[-1]
    return mapped
