"""Gaussian mixture models (GMMs), one for each tied state, with semi-tied covariances.

Gales, "Semi-tied covariance matrices for hidden Markov models", 1999.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Gmms:
    """The emission densities. Tied state `s` has the Gaussians `first[s]:first[s + 1]`.

    Each Gaussian is diagonal in the space `x @ semi_tied[monophone_state[s]]`, so the states that
    descend from one monophone state share their correlations: most of a full covariance for the
    price of a diagonal one. If `semi_tied` is empty, that space is the features' own. The number of
    dimensions is a multiple of eight.
    """

    first: NDArray[np.int32]
    weights: NDArray[np.float32]
    means: NDArray[np.float32]
    variances: NDArray[np.float32]
    monophone_state: NDArray[np.int32]
    semi_tied: NDArray[np.float32]

    @classmethod
    def single(
        cls,
        means: NDArray[np.floating],
        variances: NDArray[np.floating],
        monophone_state: NDArray[np.int32],
    ) -> "Gmms":
        """One diagonal Gaussian for each state."""
        states, dimensions = means.shape
        return cls(
            first=np.arange(states + 1, dtype=np.int32),
            weights=np.ones(states, np.float32),
            means=means.astype(np.float32),
            variances=variances.astype(np.float32),
            monophone_state=monophone_state,
            semi_tied=np.zeros((0, dimensions, dimensions), np.float32),
        )

    @property
    def states(self) -> int:
        """How many states there are."""
        return len(self.monophone_state)

    @cached_property
    def owner(self) -> NDArray[np.intp]:
        """The state of each Gaussian."""
        return np.repeat(np.arange(self.states), np.diff(self.first))

    @cached_property
    def terms(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """(a, b) pairs and c, such that a weighted log-density is `c - sum((a * x + b) ** 2)`."""
        scale = np.sqrt(np.float32(0.5) / self.variances)
        constants = np.log(self.weights) + np.log(scale / np.float32(np.sqrt(np.pi))).sum(axis=1)
        if len(self.semi_tied):
            constants += np.linalg.slogdet(self.semi_tied)[1][self.monophone_state[self.owner]]
        return np.stack([scale, -scale * self.means], axis=2), constants.astype(np.float32)
