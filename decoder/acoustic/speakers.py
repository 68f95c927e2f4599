"""Feature-space MLLR: the affine map that makes one speaker's frames sound like everyone's.

The map is the likeliest under a Gaussian prior. The prior is wide along the few directions in which
the training speakers differed, and narrow along the rest. So one estimator serves half a second,
where it barely moves, and many minutes, where it uses every entry of the matrix.
"""

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.transforms import power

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
        """The change for frames of speech in known states, by conjugate gradients.

        Each frame stands for `worth` of them, if they are a sample.
        """
        count, size = frames.shape
        inputs = np.ones((count, size + 1), np.float32)
        inputs[:, :-1] = (frames - self.centre) @ self.whitener
        precisions = self.precisions[states]
        pull = (self.means[states] - frames) * precisions
        change = np.zeros((size + 1, size), np.float32)
        linear = np.eye(size, dtype=np.float32)
        # The more directions are known, the less is left for a speaker to differ in.
        doubt = (1 + (_SPARSE_FRAMES / max(count, 1)) ** 2) / worth
        across = (_STIFF + _STIFFER * len(self.directions) ** 0.5) * doubt
        along = self.stiffness * doubt
        direction, last, restoring = 0 * change, 1.0, 0 * change
        for _ in range(min(count, _ROUNDS[bisect_left(_ROUNDS_FRAMES, count)])):
            seen = np.linalg.solve(linear, self.whitener)
            gradient = inputs.T @ pull - restoring
            gradient[:-1] += count * seen.T
            eased = self._weighed(gradient, np.reciprocal(count + along), 1 / (count + across))
            steepness = float(np.vdot(gradient, eased))
            if steepness < 1e-3:
                break
            direction, last = eased + steepness / last * direction, steepness
            moved = inputs @ direction
            pulled, pushed = moved * precisions, self._weighed(direction, along, across)
            turn = seen @ direction[:-1]
            curvature = np.vdot(moved, pulled) + np.vdot(direction, pushed)
            curvature += count * max(np.vdot(turn, turn.T), 0)
            # The bound keeps the map far from singular.
            step = min(np.vdot(gradient, direction) / curvature, 1.5 / np.linalg.norm(turn))
            change += step * direction
            restoring += step * pushed
            pull -= step * pulled
            linear += step * (self.whitener @ direction[:-1])
        return change

    def _weighed(
        self, change: NDArray[np.float32], along: NDArray[np.floating], across: float
    ) -> NDArray[np.float32]:
        """A change scaled by one factor along each of the directions, and another across them."""
        coordinates = self.directions @ change.ravel() * (along - across)
        return np.asarray(across * change + (coordinates @ self.directions).reshape(change.shape))


def apply(matrix: NDArray[np.float32], frames: NDArray[np.float32]) -> NDArray[np.float32]:
    """Frames under an affine map whose last row is the offset."""
    mapped = frames @ matrix[:-1]
    mapped += matrix[-1]
    return mapped
