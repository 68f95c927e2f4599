"""Gamma and von Mises emissions. Dimensions are independent given the state.

They are the usual models of an animal's step lengths and turning angles (Langrock and others 2012).
Each is an exponential family: its log density is linear in two sufficient statistics, so scoring
and the M step are each a matrix product.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phonotrellis.decoder.hmm.emissions.base import BuiltIn, Moments, mixed_moments
from phonotrellis.decoder.hmm.emissions.roots import falling_root
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers
from phonotrellis.decoder.hmm.inputs.constraints import LEAST_WEIGHT, Constraints
from phonotrellis.decoder.hmm.kernels import densities

# Of a shape or a concentration. A state that holds one value would send it to infinity.
_BOUNDS = 1e-8, 1e8
_FULL_TURN = 2 * math.pi + 1e-6


class _ExponentialFamily(BuiltIn):
    """Observations are encoded as [step, dimension, (1, statistic, statistic)]; 0 if missing."""

    @abstractmethod
    def _statistics(self, values: Floats) -> tuple[Floats, Floats]:
        """Check the values, and return their sufficient statistics."""

    @abstractmethod
    def _natural_parameters(self) -> tuple[Floats, Floats, Floats]:
        """The log of the normalising constant, and what multiplies each statistic."""

    @abstractmethod
    def _estimate(self, first: Floats, second: Floats, fixed: frozenset[str]) -> dict[str, Floats]:
        """The likeliest parameters, given the mean of each statistic."""

    @cached_property
    def _natural(self) -> Floats:
        return np.stack(self._natural_parameters(), axis=2)

    @property
    def state_count(self) -> int:
        return len(self._natural)

    def encode(self, observations: Any) -> Floats:
        values = checks.as_vectors(observations, self._natural.shape[1])
        encoded, (first, second) = np.empty((*values.shape, 3)), self._statistics(values)
        densities.pair_statistics(first.ravel(), second.ravel(), encoded.reshape(-1, 3))
        return encoded

    def _observed(self, values: Floats) -> NDArray[np.bool_]:
        seen = values[..., 0] > 0
        return np.ones(len(values), bool) if seen.all() else np.asarray(seen.any(axis=1))

    def _points(self, values: Floats) -> Floats:
        return np.where(values[..., :1] > 0, values[..., 1:], np.nan).reshape(len(values), -1)

    def score(self, values: Floats) -> Floats:
        natural = self._natural.reshape(self.state_count, -1)
        return values.reshape(len(values), natural.shape[1]) @ natural.T.copy()

    def refit(self, values: Floats, weights: Floats, constraints: Constraints) -> Self:
        sums = (weights.T @ values.reshape(len(values), -1)).reshape(self._natural.shape)
        seen = sums[..., 0] > LEAST_WEIGHT
        means = np.divide(sums, sums[..., :1], out=np.ones_like(sums), where=seen[..., None])
        found = self._estimate(means[..., 1], means[..., 2], constraints.fixed)
        changes = {
            name: np.where(seen, found[name], getattr(self, name))
            for name in found.keys() - constraints.fixed
        }
        return type(self)(**{name: getattr(self, name) for name in found} | changes)


@dataclass(frozen=True, eq=False, init=False)
class Gamma(_ExponentialFamily):
    """Emissions of positive numbers, whose mean is `shape * scale`.

    Args:
        shapes: States by dimensions; or a number for each state.
        scales: Of the same shape.
    """

    shapes: Floats
    scales: Floats

    def __init__(self, shapes: ArrayLike, scales: ArrayLike) -> None:
        shapes = checks.by_state(shapes, "shapes")
        tables = {"shapes": shapes, "scales": checks.by_state(scales, "scales", shapes.shape)}
        for name, table in tables.items():
            checks.require(table > 0, table, name, "it must be above 0")
        vars(self).update(tables)

    def _statistics(self, values: Floats) -> tuple[Floats, Floats]:
        rule = "a gamma distribution gives only values above 0"
        checks.require(~(values <= 0), values, "observations", rule)
        return np.log(values), values

    def _natural_parameters(self) -> tuple[Floats, Floats, Floats]:
        from scipy.special import gammaln

        constant = -gammaln(self.shapes) - self.shapes * np.log(self.scales)
        return constant, self.shapes - 1, -1 / self.scales

    def _estimate(self, first: Floats, second: Floats, fixed: frozenset[str]) -> dict[str, Floats]:
        from scipy.special import digamma

        def scales(shapes: Floats) -> Floats:
            return self.scales if "scales" in fixed else second / shapes

        def slope(shapes: Floats) -> Floats:
            return np.asarray(first - np.log(scales(shapes)) - digamma(shapes))

        shapes = self.shapes if "shapes" in fixed else falling_root(slope, self.shapes, *_BOUNDS)
        return {"shapes": shapes, "scales": scales(shapes)}

    def sample(self, states: Integers, random: np.random.Generator) -> Floats:
        drawn = random.gamma(self.shapes[states], self.scales[states])
        return np.asarray(np.maximum(drawn, np.finfo(float).tiny))

    def forecast(self, belief: Floats) -> Moments:
        return mixed_moments(belief, self.shapes * self.scales, self.shapes * self.scales**2)


@dataclass(frozen=True, eq=False, init=False)
class VonMises(_ExponentialFamily):
    """Emissions of angles, in radians. Its forecast has circular means and variances.

    Args:
        means: The mean directions, as states by dimensions; or a number for each state.
        concentrations: Of the same shape. 0 is uniform; a large one is about 1 over the variance.
    """

    means: Floats
    concentrations: Floats

    def __init__(self, means: ArrayLike, concentrations: ArrayLike) -> None:
        means = checks.by_state(means, "means")
        table = checks.by_state(concentrations, "concentrations", means.shape)
        checks.require(table >= 0, table, "concentrations", "it cannot be negative")
        vars(self).update(means=means, concentrations=table)

    def _statistics(self, values: Floats) -> tuple[Floats, Floats]:
        rule = "angles are in radians, from -2π to 2π; convert degrees with np.radians"
        checks.require(~(np.abs(values) > _FULL_TURN), values, "observations", rule)
        tangent = np.tan(values / 2)  # Several times quicker than a cosine and a sine.
        twice = 2 / (1 + tangent * tangent)
        return twice - 1, twice * tangent

    def _natural_parameters(self) -> tuple[Floats, Floats, Floats]:
        from scipy.special import i0e

        kappa = self.concentrations
        constant = -np.log(2 * math.pi * i0e(kappa)) - kappa
        return constant, kappa * np.cos(self.means), kappa * np.sin(self.means)

    def _estimate(self, first: Floats, second: Floats, fixed: frozenset[str]) -> dict[str, Floats]:
        means = self.means if "means" in fixed else np.arctan2(second, first)
        length = first * np.cos(means) + second * np.sin(means)
        kappa = falling_root(lambda k: length - _resultant(k), self.concentrations, *_BOUNDS)
        return {"means": means, "concentrations": np.where(length > 0, kappa, 0)}

    def sample(self, states: Integers, random: np.random.Generator) -> Floats:
        return np.asarray(random.vonmises(self.means[states], self.concentrations[states]))

    def forecast(self, belief: Floats) -> Moments:
        mean = belief @ (_resultant(self.concentrations) * np.exp(1j * self.means))
        return Moments(np.angle(mean), np.diag(1 - np.abs(mean)))


def _resultant(concentrations: Floats) -> Floats:
    """The mean resultant length of a von Mises distribution."""
    from scipy.special import i0e, i1e

    return np.asarray(i1e(concentrations) / i0e(concentrations))
