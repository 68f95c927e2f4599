"""Multivariate Gaussian emissions, with diagonal, full, spherical or tied covariances."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from phonotrellis.decoder.hmm.emissions import clustering, least_squares
from phonotrellis.decoder.hmm.emissions.base import BuiltIn, Moments, mixed_moments
from phonotrellis.decoder.hmm.emissions.covariances import Covariances
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers
from phonotrellis.decoder.hmm.inputs.constraints import Constraints
from phonotrellis.decoder.hmm.kernels import densities
from phonotrellis.decoder.hmm.kernels.panels import unrolled

_RELATIVE_FLOOR = 1e-6
_CLUSTERING_ROUNDS = 10


@dataclass(frozen=True, eq=False, init=False)
class Gaussian(BuiltIn):
    """Normal emissions. Observations are steps by dimensions, and any entry may be missing.

    Args:
        means: States by dimensions; or, with one dimension, a number for each state.
        variances: Of the same shape for diagonal covariances, or a matrix for each state.
        covariance: "spherical" if `variances` is one number for each state, which all its
            dimensions share; "tied" if it is one matrix, which all the states share.
    """

    means: Floats
    variances: Floats
    covariance: str | None
    _covariances: Covariances = field(init=False, repr=False)

    def __init__(
        self, means: ArrayLike, variances: ArrayLike, *, covariance: str | None = None
    ) -> None:
        means = checks.by_state(means, "means")
        checked = Covariances.checked(variances, covariance, means.shape)
        vars(self).update(
            means=means, variances=checked.values, covariance=covariance, _covariances=checked
        )

    @property
    def state_count(self) -> int:
        return len(self.means)

    @cached_property
    def _diagonal_terms(self) -> tuple[Floats, Floats, Floats]:
        variances = self._covariances.by_state.T.copy()
        heights = -0.5 * (least_squares.LOG_TWO_PI + np.log(variances))
        return self.means.T.copy(), math.sqrt(0.5) / np.sqrt(variances), heights

    def encode(self, observations: Any) -> Floats:
        return checks.as_vectors(observations, self.means.shape[1])

    def score(self, values: Floats) -> Floats:
        if self._covariances.correlated:
            return least_squares.score(values, self.means[..., None], self._covariances.matrices)
        scores = np.empty((len(values), self.state_count))
        densities.score_diagonal(unrolled(self.state_count), values, *self._diagonal_terms, scores)
        return scores

    def sample(self, states: Integers, random: np.random.Generator) -> Floats:
        return self.means[states] + self._covariances.noise(states, random)

    def forecast(self, belief: Floats) -> Moments:
        return mixed_moments(belief, self.means, self._covariances.by_state)

    def refit(self, values: Floats, weights: Floats, constraints: Constraints) -> Self:
        move, means = "means" not in constraints.fixed, self.means
        if self._covariances.correlated:
            model = means[..., None], self._covariances.matrices
            found, mass, scatter = least_squares.estimate(
                values, weights, *model, np.array([move]), np.empty(0)
            )
            means = found[..., 0]
        else:
            mass, offsets, scatter = clustering.moments(values, weights, means)
            if move:
                means, scatter = means + offsets, scatter - offsets**2
                if (offsets**2 > least_squares.MOST_CANCELLED * scatter).any():
                    scatter = clustering.moments(values, weights, means)[2]
        if "variances" in constraints.fixed:
            return replace(self, means=means)
        floors = np.full(means.shape[1], constraints.variance_floor or _RELATIVE_FLOOR)
        if constraints.variance_floor is None:
            floors *= clustering.overall(values)[1]
        variances = self._covariances.estimate(mass, scatter, floors)
        return replace(self, means=means, variances=variances)

    def _collapsed(self, values: Floats) -> bool:
        return self._covariances.reaches(_RELATIVE_FLOOR * clustering.overall(values)[1])

    def guess(self, values: Floats, random: np.random.Generator, constraints: Constraints) -> Self:
        """Means by k-means, and the variance of all the data, so that no step is ruled out."""
        variance = np.maximum(clustering.overall(values)[1], constraints.variance_floor or 0)
        drawn: dict[str, Any] = {
            "means": clustering.k_means(values, self.state_count, random, _CLUSTERING_ROUNDS),
            "variances": self._covariances.alike(variance),
        }
        return replace(self, **{name: drawn[name] for name in drawn.keys() - constraints.fixed})

    def parameter_counts(self) -> dict[str, int]:
        return {"means": self.means.size, "variances": self._covariances.parameter_count}
