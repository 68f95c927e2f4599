"""Feature-space MLLR: the affine map that makes one speaker's frames sound like everyone's.

The map is the likeliest under a Gaussian prior. The prior is wide along the few directions in which
the training speakers differed, and narrow along the rest. So one estimator serves half a second,
where it barely moves, and many minutes, where it uses every entry of the matrix.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.transforms import power
from phonotrellis.tune import T

_ROUNDS = 8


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
        return cls(means, 1 / variances, centre.astype(np.float32), whitener, none, none[:, 0])

    def knowing(self, changes: NDArray[np.float32]) -> "SpeakerSpace":
        """Learn the prior from the flattened changes of the training speakers."""
        count = min(T("basis", 40), len(changes) // 3)
        if not count:
            return self
        _, singular, directions = np.linalg.svd(changes, full_matrices=False)
        spread = singular[:count] ** 2 / len(changes)
        stiffness = 1 / (spread / T("kappa", 6.0) + 1 / T("tau", 500.0))
        return replace(self, directions=directions[:count], stiffness=stiffness)

    def matrix(self, change: NDArray[np.float32]) -> NDArray[np.float32]:
        """The affine map of a change: its last row is the offset."""
        linear = self.whitener @ change[:-1]
        identity = np.eye(len(linear), dtype=np.float32)
        return np.vstack([identity + linear, change[-1] - self.centre @ linear])

    def estimate(
        self, frames: NDArray[np.float32], states: NDArray[np.int32]
    ) -> NDArray[np.float32]:
        """The change for frames of speech in known states, by conjugate gradients."""
        count, size = frames.shape
        tau = T("tau", 500.0)
        inputs = np.ones((count, size + 1), np.float32)
        inputs[:, :-1] = (frames - self.centre) @ self.whitener
        precisions = self.precisions[states]
        pull = (self.means[states] - frames) * precisions
        change = np.zeros((size + 1, size), np.float32)
        linear = np.eye(size, dtype=np.float32)

        def weigh(matrix, along, elsewhere):
            coordinates = self.directions @ matrix.ravel() * (along - elsewhere)
            return elsewhere * matrix + (coordinates @ self.directions).reshape(matrix.shape)

        direction, last, restoring = 0, 1.0, 0 * change
        for _ in range(T("rounds", 8) if count else 0):
            seen = np.linalg.solve(linear, self.whitener)
            gradient = inputs.T @ pull - restoring
            gradient[:-1] += count * seen.T
            eased = weigh(gradient, 1 / (count + self.stiffness), 1 / (count + tau))
            size_now = np.vdot(gradient, eased)
            if size_now < 1e-3:
                break
            direction, last = eased + size_now / last * direction, size_now
            moved = inputs @ direction
            pulled, pushed = moved * precisions, weigh(direction, self.stiffness, tau)
            turn = seen @ direction[:-1]
            curvature = np.vdot(moved, pulled) + np.vdot(direction, pushed)
            curvature += count * max(np.vdot(turn, turn.T), 0)
            step = np.vdot(gradient, direction) / curvature
            step = min(step, 1.5 / np.sqrt(np.vdot(turn, turn)))
            change += step * direction
            restoring += step * pushed
            pull -= step * pulled
            linear += step * (self.whitener @ direction[:-1])
        return change


def apply(matrix: NDArray[np.float32], frames: NDArray[np.float32]) -> NDArray[np.float32]:
    """Frames under an affine map whose last row is the offset."""
    mapped = frames @ matrix[:-1]
    mapped += matrix[-1]
    return mapped
