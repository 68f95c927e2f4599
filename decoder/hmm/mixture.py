"""Emissions that are a mixture of Gaussians in each state."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from phonotrellis.decoder.hmm import checks
from phonotrellis.decoder.hmm.checks import Floats, Integers
from phonotrellis.decoder.hmm.emissions import Emissions, Table, draw
from phonotrellis.decoder.hmm.estimates import Limits, estimate_rows
from phonotrellis.decoder.hmm.gaussian import Gaussian, Moments, checked_parameters
from phonotrellis.errors import PhonotrellisError


@dataclass(frozen=True, eq=False, init=False)
class GaussianMixture(Emissions):
    """`weights[state, component]`; `means` and `variances` as in `Gaussian`, for each of those."""

    weights: Floats
    means: Floats
    variances: Floats

    parameter_names = frozenset({"weights", "means", "variances"})

    def __init__(self, weights: ArrayLike, means: ArrayLike, variances: ArrayLike) -> None:
        axes = ["states", "components"]
        weights = checks.distributions(weights, "weights", axes)
        means, variances = checked_parameters(means, variances, axes)
        if means.shape[:2] != weights.shape:
            raise PhonotrellisError(
                f"means has shape {means.shape}; to suit the weights it must begin {weights.shape}"
            )
        tables = {"weights": weights, "means": means, "variances": variances}
        vars(self).update({name: checks.read_only(table) for name, table in tables.items()})

    @property
    def state_count(self) -> int:
        return len(self.weights)

    @cached_property
    def _components(self) -> Gaussian:
        """Every component of every state, as if each were a state."""
        return Gaussian(np.concatenate(self.means), np.concatenate(self.variances))

    def _with(self, weights: Floats, components: Gaussian) -> Self:
        means = components.means.reshape(self.means.shape)
        variances = components.variances.reshape(self.variances.shape)
        return replace(self, weights=weights, means=means, variances=variances)

    def _shares(self, codes: Floats) -> tuple[Floats, Floats]:
        """Each component's share of its state's likelihood at each step, and that log."""
        logs = self._components.score(codes)
        logs += checks.log(self.weights).ravel()
        shares, peaks = Table(logs.reshape(-1, self.weights.shape[1])).scaled
        totals = shares @ np.ones(shares.shape[1])
        shares /= np.maximum(totals, 1)[:, None]  # A total is 1 or more, unless it is 0.
        scores = (peaks + checks.log(totals)).reshape(len(codes), self.state_count)
        return shares.reshape(len(codes), *self.weights.shape), scores

    def encode(self, observations: Any) -> Floats:
        return self._components.encode(observations)

    def score(self, codes: Floats) -> Floats:
        return self._shares(codes)[1]

    def sample(self, states: Integers, random: np.random.Generator) -> Floats:
        chosen = states * self.weights.shape[1] + draw(self.weights, states, random)
        return self._components.sample(chosen, random)

    def forecast(self, belief: Floats) -> Moments:
        return self._components.forecast((belief[:, None] * self.weights).ravel())

    def refit(self, codes: Floats, beliefs: Floats, limits: Limits) -> Self:
        shares = self._shares(codes)[0]
        shares *= beliefs[:, :, None]
        weights = self.weights
        if "weights" not in limits.fixed:
            weights = estimate_rows(shares.sum(axis=0), weights, limits)
        components = self._components.refit(codes, shares.reshape(len(codes), -1), limits)
        return self._with(weights, components)

    def guess(self, codes: Floats, random: np.random.Generator, limits: Limits) -> Self:
        weights = self.weights
        if "weights" not in limits.fixed:
            weights = estimate_rows(np.sign(weights), weights, limits)
        return self._with(weights, self._components.guess(codes, random, limits))
