"""A background model, which may emit any sound at any frame: the yardstick for a path's fit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.gmm import Gmms

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Background:
    """One diagonal Gaussian for each monophone state, as weights on [x, x², 1]."""

    weights: NDArray[np.float32]

    @classmethod
    def of(cls, gmms: Gmms) -> "Background":
        """Merge each monophone state's Gaussians."""
        monophone_state = gmms.monophone_state[gmms.owner]
        bounds = np.flatnonzero(np.diff(monophone_state)) + 1
        parts = (np.split(a, bounds) for a in (gmms.weights, gmms.means, gmms.variances))
        columns = []
        for number, (weights, means, variances) in enumerate(zip(*parts, strict=True)):
            if len(gmms.semi_tied):
                back = np.linalg.inv(gmms.semi_tied[number])
                means, variances = means @ back, variances @ back**2
            columns.append(_column(weights, means, variances))
        return cls(np.array(columns, np.float32).T.copy())

    def merged(self, first: int) -> "Background":
        """One broad Gaussian with the mean and the variance of those from `first` on."""
        linear, quadratic = np.split(self.weights[:-1, first:].astype(float), 2)
        variances = -0.5 / quadratic
        means = linear * variances
        column = _column(np.ones(means.shape[1]), means.T, variances.T)
        return Background(column.astype(np.float32)[:, None])

    def scores(self, frames: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each frame's log-likelihood under its best Gaussian."""
        terms = np.concatenate([frames, frames**2, np.ones((len(frames), 1), np.float32)], axis=1)
        return np.asarray((self.weights.T @ terms.T).max(axis=0))


def _column(weights: Floats, means: Floats, variances: Floats) -> Floats:
    """The weights of the one Gaussian that is nearest to a mixture."""
    mean = weights @ means / weights.sum()
    precision = weights.sum() / (weights @ (variances + (means - mean) ** 2))
    constant = (np.log(precision / (2 * np.pi)) - mean**2 * precision).sum() / 2
    return np.concatenate([mean * precision, -precision / 2, [constant]])
