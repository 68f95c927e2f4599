"""A crude model that may say any sound at any frame: the yardstick for how well a path fits."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.gmm import Mixtures


@dataclass(frozen=True)
class Background:
    """One diagonal Gaussian for each family, as weights on [x, x², 1]."""

    weights: NDArray[np.float32]

    @classmethod
    def of(cls, mixtures: Mixtures) -> "Background":
        """Merge each family's Gaussians."""
        family = mixtures.family[mixtures.owner]
        bounds = np.flatnonzero(np.diff(family)) + 1
        parts = (
            np.split(a, bounds) for a in (mixtures.weights, mixtures.means, mixtures.variances)
        )
        columns = []
        for number, (weights, means, variances) in enumerate(zip(*parts, strict=True)):
            if len(mixtures.rotations):
                back = np.linalg.inv(mixtures.rotations[number])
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
