"""Feature-space MLLR: the affine map that makes one speaker's frames sound like everyone's.

The map is the likeliest under a Gaussian prior. The prior is wide along the few directions in which
the training speakers differed, and narrow along the rest. So one estimator serves half a second,
where it barely moves, and many minutes, where it uses every entry of the matrix.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.fmllr_solver import CHUNK, Problem, fit
from phonotrellis.decoder.acoustic.transforms import power
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.decoder.jit.matrices import aligned

# With few frames the prior rules, and the search is short.
_ROUNDS, _ROUNDS_FRAMES = (5, 10, 20), (1000, 8000)
_STIFF, _STIFFER = 500.0, 700.0  # The prior's weight, in frames, outside its directions.
_MOST_DIRECTIONS = 40
_SPARSE_FRAMES = 180.0  # Fewer hold so few sounds that a map would fit the words, right or wrong.
_OVERLAP = 6.0  # So many frames in a row are worth about one independent one.


@dataclass(frozen=True)
class SpeakerSpace:
    """A speaker's `change` maps frames `x` to `x + [(x - centre) @ whitener, 1] @ change`.

    The target is one Gaussian for each state: a richer one would have learnt the very differences
    that the map is meant to remove. `directions` are orthonormal rows of flattened changes, and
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
    ) -> "SpeakerSpace":
        """A space that knows no speakers yet, for speech of the given mean and covariance."""
        size = len(centre)
        whitener = power(covariance + 1e-4 * np.eye(size), -0.5).astype(np.float32)
        none = np.zeros((0, size * (size + 1)), np.float32)
        return cls(
            means, np.reciprocal(variances), centre.astype(np.float32), whitener, none, none[:, 0]
        )

    def knowing(self, changes: NDArray[np.float32]) -> "SpeakerSpace":
        """Learn the prior from the flattened changes of the training speakers."""
        count = min(_MOST_DIRECTIONS, len(changes) // 3)
        if not count:
            return self
        _, singular, directions = np.linalg.svd(changes, full_matrices=False)
        spread = singular[:count] ** 2 / len(changes)
        stiffness = 1 / (spread / _OVERLAP + 1 / _STIFF)
        return replace(self, directions=directions[:count], stiffness=stiffness)

    def matrix(self, change: NDArray[np.float32]) -> NDArray[np.float32]:
        """The affine map of a change: its last row is the offset."""
        linear = self.whitener @ change[:-1]
        identity = np.eye(len(linear), dtype=np.float32)
        return np.vstack([identity + linear, change[-1] - self.centre @ linear])

    def estimate(
        self, frames: NDArray[np.float32], states: NDArray[np.int32], worth: int = 1
    ) -> NDArray[np.float32]:
        """The change for frames of speech in known states.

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
