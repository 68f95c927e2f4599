"""Emissions from a Gaussian mixture model (GMM) in each state. See Rabiner (1989), section IV.A."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from phonotrellis.decoder.hmm.emissions.base import BuiltIn, Moments, Table
from phonotrellis.decoder.hmm.emissions.categorical import draw
from phonotrellis.decoder.hmm.emissions.covariances import Covariances
from phonotrellis.decoder.hmm.emissions.gaussian import Gaussian
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers
from phonotrellis.decoder.hmm.inputs.constraints import (
    Constraints,
    estimate_rows,
    free_entries,
    log_dirichlet,
)
from phonotrellis.errors import PhonotrellisError


@dataclass(frozen=True, eq=False, init=False)
class GaussianMixture(BuiltIn):
    """Emissions from a mixture of Gaussians in each state.

    Args:
        weights: P(component | state), as states by components.
        means: As in `Gaussian`, with an axis of components after the states.
        variances: Likewise.
        covariance: As in `Gaussian`. A tied matrix is shared by every component of every state.
    """

    weights: Floats
    means: Floats
    variances: Floats
    covariance: str | None

    def __init__(
        self,
        weights: ArrayLike,
        means: ArrayLike,
        variances: ArrayLike,
        *,
        covariance: str | None = None,
    ) -> None:
        weights = checks.distributions(weights, "weights", ["states", "components"])
        means = checks.parameters(means, "means")
        if means.shape[:2] != weights.shape or means.ndim > 3:
            raise PhonotrellisError(
                f"means has shape {means.shape}; "
                f"to suit the weights it must be {weights.shape} by dimensions"
            )
        means = np.atleast_3d(means)
        vars(self).update(
            weights=checks.read_only(weights),
            means=checks.read_only(means),
            variances=Covariances.checked(variances, covariance, means.shape).values,
            covariance=covariance,
        )

    @property
    def state_count(self) -> int:
        return len(self.weights)

    @cached_property
    def _components(self) -> Gaussian:
        """Every component of every state, as if each were a state."""
        variances = self.variances if self.covariance == "tied" else np.concatenate(self.variances)
        return Gaussian(np.concatenate(self.means), variances, covariance=self.covariance)

    def _with(self, counts: Floats, components: Gaussian, constraints: Constraints) -> Self:
        weights = self.weights
        if "weights" not in constraints.fixed:
            weights = estimate_rows(counts, weights, "emissions", constraints)
        means = components.means.reshape(self.means.shape)
        variances = components.variances.reshape(self.variances.shape)
        return replace(self, weights=weights, means=means, variances=variances)

    def _responsibilities(self, values: Floats) -> tuple[Floats, Floats]:
        """P(component | state, observation) at each step, and log P(observation | state)."""
        logs = self._components.score(values)
        logs += checks.log(self.weights).ravel()
        shares, peaks = Table(logs.reshape(-1, self.weights.shape[1])).scaled
        totals = shares @ np.ones(shares.shape[1])
        shares /= np.maximum(totals, 1)[:, None]  # A total is 1 or more, unless it is 0.
        scores = (peaks + checks.log(totals)).reshape(len(values), self.state_count)
        return shares.reshape(len(values), *self.weights.shape), scores

    def encode(self, observations: Any) -> Floats:
        return self._components.encode(observations)

    def score(self, values: Floats) -> Floats:
        return self._responsibilities(values)[1]

    def sample(self, states: Integers, random: np.random.Generator) -> Floats:
        chosen = states * self.weights.shape[1] + draw(self.weights, states, random)
        return self._components.sample(chosen, random)

    def forecast(self, belief: Floats) -> Moments:
        return self._components.forecast((belief[:, None] * self.weights).ravel())

    def refit(self, values: Floats, weights: Floats, constraints: Constraints) -> Self:
        shares = self._responsibilities(values)[0]
        shares *= weights[:, :, None]
        components = self._components.refit(values, shares.reshape(len(values), -1), constraints)
        return self._with(shares.sum(axis=0), components, constraints)

    def _collapsed(self, values: Floats) -> bool:
        return self._components._collapsed(values)

    def guess(self, values: Floats, random: np.random.Generator, constraints: Constraints) -> Self:
        components = self._components.guess(values, random, constraints)
        return self._with(np.ones(self.weights.shape), components, constraints)

    def parameter_counts(self) -> dict[str, int]:
        return {"weights": free_entries(self.weights), **self._components.parameter_counts()}

    def log_prior(self, constraints: Constraints) -> float:
        pseudocounts = constraints.pseudocounts("emissions", self.weights.shape)
        return log_dirichlet(self.weights, pseudocounts)
