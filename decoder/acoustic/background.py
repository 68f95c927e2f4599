"""A background model, which may emit any sound at any frame: the yardstick for a path's fit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.gmm import Gmms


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
            mean = weights @ means / weights.sum()
            precision = weights.sum() / (weights @ (variances + (means - mean) ** 2))
            constant = (np.log(precision / (2 * np.pi)) - mean**2 * precision).sum() / 2
            columns.append(np.concatenate([mean * precision, -precision / 2, [constant]]))
        return cls(np.array(columns, np.float32).T.copy())

    def scores(self, frames: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each frame's log-likelihood under its best Gaussian."""
        terms = np.concatenate([frames, frames**2, np.ones((len(frames), 1), np.float32)], axis=1)
        return np.asarray((self.weights.T @ terms.T).max(axis=0))
