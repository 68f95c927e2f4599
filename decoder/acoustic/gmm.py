"""Gaussian mixtures, one for each tied state."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.tying import STEPS


@dataclass(frozen=True, eq=False)
class Mixtures:
    """State `s` has Gaussians `first[s]:first[s + 1]`, and stays put with probability `stay[s]`.

    Each Gaussian is diagonal in the space `x @ rotations[family[s]]`, so the states of a family
    share their correlations: most of a full covariance for the price of a diagonal one. Without
    rotations, that space is the features' own. The dimensions are a multiple of eight.
    """

    first: NDArray[np.int32]
    weights: NDArray[np.float32]
    means: NDArray[np.float32]
    variances: NDArray[np.float32]
    stay: NDArray[np.float32]
    family: NDArray[np.int32]
    rotations: NDArray[np.float32]

    @classmethod
    def single(
        cls, means: NDArray[np.floating], variances: NDArray[np.floating], family: NDArray[np.int32]
    ) -> "Mixtures":
        """One diagonal Gaussian for each state."""
        states, dimensions = means.shape
        return cls(
            first=np.arange(states + 1, dtype=np.int32),
            weights=np.ones(states, np.float32),
            means=means.astype(np.float32),
            variances=variances.astype(np.float32),
            stay=np.full(states, 0.7, np.float32),
            family=family,
            rotations=np.zeros((0, dimensions, dimensions), np.float32),
        )

    @property
    def states(self) -> int:
        """How many states there are."""
        return len(self.stay)

    def moves(self, timing: float = 1.0) -> NDArray[np.float32]:
        """Each state's scores for staying and for leaving: log-probabilities, if `timing` is 1.

        The lengths of the states of speech count `timing` times over. What that would cost a
        typical visit is paid back, or words of few phones would win.
        """
        plain, each_time = self._moves
        return np.asarray(plain + np.float32(timing - 1) * each_time)

    @cached_property
    def owner(self) -> NDArray[np.intp]:
        """The state of each Gaussian."""
        return np.repeat(np.arange(self.states), np.diff(self.first))

    @cached_property
    def terms(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """(a, b) pairs and c, such that a weighted log-density is `c - sum((a * x + b) ** 2)`."""
        scale = np.sqrt(np.float32(0.5) / self.variances)
        constants = np.log(self.weights) + np.log(scale / np.float32(np.sqrt(np.pi))).sum(axis=1)
        if len(self.rotations):
            constants += np.linalg.slogdet(self.rotations)[1][self.family[self.owner]]
        return np.stack([scale, -scale * self.means], axis=2), constants.astype(np.float32)

    @cached_property
    def _moves(self) -> NDArray[np.float32]:
        stay, speech = self.stay.astype(float), self.family >= STEPS
        plain = np.log(np.stack([stay, 1 - stay], axis=1))
        surprise = -(plain[:, 1] + plain[:, 0] * stay / (1 - stay))[speech].mean()
        each_time = (plain + np.array([0, surprise])) * speech[:, None]
        return np.array([plain, each_time], np.float32)
