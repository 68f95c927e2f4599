"""Gaussian emissions, with diagonal or full covariances."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phonotrellis.decoder.hmm import checks
from phonotrellis.decoder.hmm.checks import LARGEST_VALUE, Floats, Integers
from phonotrellis.decoder.hmm.emissions import Emissions, as_rows, groups
from phonotrellis.decoder.hmm.estimates import LEAST_WEIGHT, Limits
from phonotrellis.decoder.hmm.kernels.panels import Unrolled, unrolled
from phonotrellis.decoder.jit.kernel import bare_kernel
from phonotrellis.errors import PhonotrellisError

_LOG_TWO_PI = math.log(2 * math.pi)
_RELATIVE_FLOOR = 1e-6
_CLUSTERED_STEPS = 10_000
_CLUSTERING_ROUNDS = 10
_FEW_STATES = 8  # Below this, a loop over states is too short to gain from vectors.


class Moments(NamedTuple):
    """The mean (dimensions) and covariance (dimensions by dimensions) of an observation."""

    mean: Floats
    covariance: Floats


@bare_kernel
def _score_diagonal(
    few: Unrolled, values: Floats, means: Floats, scales: Floats, heights: Floats, scores: Floats
) -> None:
    """The parameters are dimensions by states. Differences come first, so nothing cancels."""
    dimensions, states = len(means), len(few) or means.shape[1]
    for step in range(len(values)):
        for state in range(states):
            scores[step, state] = 0.0
        for dimension in range(dimensions):
            value = values[step, dimension]
            if not np.isnan(value):
                for state in range(states):
                    distance = (value - means[dimension, state]) * scales[dimension, state]
                    scores[step, state] += heights[dimension, state] - distance * distance


@bare_kernel
def _add_moments(values: Floats, beliefs: Floats, centres: Floats, moments: Floats) -> None:
    """Add weighted powers 0, 1 and 2 of (value - centre) to moments[power, dimension, state]."""
    dimensions, states = centres.shape
    if states < _FEW_STATES:
        for dimension in range(dimensions):
            for state in range(states):
                mass = first = second = 0.0
                for step in range(len(values)):
                    distance = values[step, dimension] - centres[dimension, state]
                    if not np.isnan(distance):
                        mass += beliefs[step, state]
                        first += beliefs[step, state] * distance
                        second += beliefs[step, state] * distance * distance
                moments[0, dimension, state] += mass
                moments[1, dimension, state] += first
                moments[2, dimension, state] += second
        return
    for step in range(len(values)):
        for dimension in range(dimensions):
            value = values[step, dimension]
            if not np.isnan(value):
                for state in range(states):
                    weight, distance = beliefs[step, state], value - centres[dimension, state]
                    moments[0, dimension, state] += weight
                    moments[1, dimension, state] += weight * distance
                    moments[2, dimension, state] += weight * distance * distance


def _moments(values: Floats, beliefs: Floats, centres: Floats) -> tuple[Floats, Floats, Floats]:
    """Each state's weight, mean offset from `centres`, and mean squared offset, by dimension."""
    moments = np.zeros((3, *centres.T.shape))
    _add_moments(values, beliefs, centres.T.copy(), moments)
    mass, first, second = moments.transpose(0, 2, 1)
    divisor = np.where(mass > LEAST_WEIGHT, mass, np.inf)
    return mass, first / divisor, second / divisor


def _overall(values: Floats) -> tuple[Floats, Floats]:
    """The mean and variance of each dimension. A constant dimension is given variance 1."""
    everywhere = np.ones((len(values), 1))
    # An observed value as the centre makes a constant's variance exactly zero.
    centre = values[:1]
    if np.isnan(centre).any():
        centre = np.nan_to_num(np.fmax.reduce(values, axis=0, keepdims=True))
    _, offset, square = _moments(values, everywhere, centre)
    variance = (square - offset**2)[0]
    return (centre + offset)[0], np.where(variance > LEAST_WEIGHT, variance, 1.0)


def _patterns(values: Floats) -> Iterator[tuple[NDArray[np.bool_], Any]]:
    """Each set of dimensions that were observed together, with the steps at which they were."""
    present = ~np.isnan(values)
    if present.all():
        yield np.ones(values.shape[1], bool), slice(None)
        return
    for _, steps in groups(present.view(f"V{values.shape[1]}")[:, 0]):
        if present[steps[0]].any():
            yield present[steps[0]], steps


def checked_parameters(means: Any, variances: Any, axes: list[str]) -> tuple[Floats, Floats]:
    """Means of shape (*axes, dimensions), and variances of that shape or covariance matrices."""
    means, variances = checks.parameters(means, "means"), checks.parameters(variances, "variances")
    given = variances.shape
    if means.ndim == len(axes):
        means = means[..., None]
    if means.ndim != len(axes) + 1:
        raise PhonotrellisError(
            f"means has shape {means.shape}; it must be {' by '.join(axes)} by dimensions"
        )
    if variances.ndim == len(axes):
        variances = variances[..., None]
    full_shape = (*means.shape, means.shape[-1])
    if variances.shape == means.shape:
        checks.require(variances > 0, variances, "variances", "a variance must be above 0")
        return means, variances
    if variances.shape != full_shape:
        raise PhonotrellisError(
            f"variances has shape {given}; to suit the means it must be {means.shape}, "
            f"or {full_shape} for full covariances"
        )
    deviations = np.sqrt(np.abs(np.diagonal(variances, axis1=-2, axis2=-1)))
    slack = checks.SUM_TOLERANCE * deviations[..., None] * deviations[..., None, :]
    symmetric = np.abs(variances - variances.mT) <= slack
    checks.require(symmetric, variances, "variances", "a covariance matrix must be symmetric")
    variances = variances / 2 + variances.mT / 2
    for index in np.ndindex(means.shape[:-1]):
        try:
            np.linalg.cholesky(variances[index])
        except np.linalg.LinAlgError:
            raise PhonotrellisError(
                f"{checks.entry('variances', index)} is not positive definite; "
                "raise its diagonal, or drop a dimension that the others determine"
            ) from None
    return means, variances


@dataclass(frozen=True, eq=False, init=False)
class Gaussian(Emissions):
    """`means` are states by dimensions; `variances` are too, or are one covariance matrix a state.

    With one dimension, each may be a plain list. Observations are steps by dimensions, and any
    entry or step may be None or NaN.
    """

    means: Floats
    variances: Floats

    parameter_names = frozenset({"means", "variances"})

    def __init__(self, means: ArrayLike, variances: ArrayLike) -> None:
        means, variances = checked_parameters(means, variances, ["states"])
        vars(self).update(means=checks.read_only(means), variances=checks.read_only(variances))

    @property
    def state_count(self) -> int:
        return len(self.means)

    @property
    def _full(self) -> bool:
        return self.variances.ndim == 3

    @cached_property
    def _diagonal_terms(self) -> tuple[Floats, Floats, Floats]:
        variances = self.variances.T.copy()
        heights = -0.5 * (_LOG_TWO_PI + np.log(variances))
        return self.means.T.copy(), math.sqrt(0.5) / np.sqrt(variances), heights

    def encode(self, observations: Any) -> Floats:
        values, dimensions = as_rows(observations, "observations"), self.means.shape[1]
        if values.ndim == 1 and dimensions == 1:
            values = values.reshape(-1, 1)
        elif values.ndim == 1 and np.isnan(values).all():
            values = np.full((len(values), dimensions), np.nan)
        if values.shape[1:] != (dimensions,):
            raise PhonotrellisError(
                f"the observations have shape {values.shape}; they must be (steps, {dimensions})"
            )
        if values.size and not -LARGEST_VALUE < values.min() <= values.max() < LARGEST_VALUE:
            rule = f"values must be under {LARGEST_VALUE:g} in size, or NaN if missing"
            checks.require(~(np.abs(values) >= LARGEST_VALUE), values, "observations", rule)
        return values

    def score(self, codes: Floats) -> Floats:
        if not self._full:
            scores = np.empty((len(codes), self.state_count))
            _score_diagonal(unrolled(self.state_count), codes, *self._diagonal_terms, scores)
            return scores
        scores = np.zeros((len(codes), self.state_count))
        for present, steps in _patterns(codes):
            values = codes[steps].T[present]
            roots = np.linalg.cholesky(self.variances[:, present][:, :, present])
            heights = -np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
            heights -= 0.5 * _LOG_TWO_PI * len(values)
            for state, whitener in enumerate(np.linalg.inv(roots)):
                white = whitener @ (values - self.means[state, present, None])
                scores[steps, state] = heights[state] - 0.5 * np.einsum("dt,dt->t", white, white)
        # Parameters at the edge of the range can overflow to inf - inf.
        scores[np.isnan(scores)] = -np.inf
        return scores

    def sample(self, states: Integers, random: np.random.Generator) -> Floats:
        noise = random.standard_normal((len(states), self.means.shape[1]))
        if self._full:
            for state, steps in groups(states):
                noise[steps] = noise[steps] @ np.linalg.cholesky(self.variances[state]).T
        else:
            noise *= np.sqrt(self.variances)[states]
        return self.means[states] + noise

    def forecast(self, belief: Floats) -> Moments:
        mean = belief @ self.means
        within = np.tensordot(belief, self.variances, 1)
        between = (self.means - mean).T * belief @ (self.means - mean)
        return Moments(mean, between + (within if self._full else np.diag(within)))

    def refit(self, codes: Floats, beliefs: Floats, limits: Limits) -> Self:
        floors = np.full(self.means.shape[1], limits.variance_floor or _RELATIVE_FLOOR)
        if limits.variance_floor is None:
            floors *= _overall(codes)[1]
        estimate = self._estimate_full if self._full else self._estimate_diagonal
        means, variances = estimate(codes, beliefs, floors, "means" not in limits.fixed)
        if "variances" in limits.fixed:
            variances = self.variances
        return replace(self, means=means, variances=variances)

    def _estimate_diagonal(
        self, values: Floats, beliefs: Floats, floors: Floats, move: bool
    ) -> tuple[Floats, Floats]:
        means = self.means
        mass, offsets, variances = _moments(values, beliefs, means)
        if move:
            means = means + offsets
            variances = variances - offsets**2
            if (offsets**2 > 1e3 * variances).any():  # The subtraction cancelled too many digits.
                variances = _moments(values, beliefs, means)[2]
        # A floor above the old variance could lower the likelihood.
        variances = np.maximum(variances, np.minimum(floors, self.variances))
        return means, np.where(mass > LEAST_WEIGHT, variances, self.variances)

    def _estimate_full(
        self, values: Floats, beliefs: Floats, floors: Floats, move: bool
    ) -> tuple[Floats, Floats]:
        means, covariances = self.means.copy(), self.variances.copy()
        patterns = list(_patterns(values))
        observed = ~np.isnan(values).all(axis=1)
        units = np.outer(np.sqrt(floors), np.sqrt(floors))
        for state, old in enumerate(self.variances):
            weights = beliefs[:, state] * observed
            if not weights.sum() > LEAST_WEIGHT:
                continue
            weights /= weights.sum()
            offsets, scatter = values - means[state], np.zeros_like(old)
            offsets[~observed] = 0
            # A missing entry counts as its expectation given the rest, plus the doubt about that.
            for present, steps in patterns:
                if not present.all():
                    slope = np.linalg.solve(old[np.ix_(present, present)], old[present])
                    offsets[steps] = offsets[np.ix_(steps, present)] @ slope
                    scatter += weights[steps].sum() * (old - old[:, present] @ slope)
            if move:
                shift = weights @ offsets
                means[state] += shift
                offsets -= shift
            scatter += offsets.T * weights @ offsets
            spreads, axes = np.linalg.eigh(scatter / units)
            least = min(1.0, np.linalg.eigvalsh(old / units)[0])
            covariances[state] = (axes * np.maximum(spreads, least)) @ axes.T * units
        return means, covariances

    def guess(self, codes: Floats, random: np.random.Generator, limits: Limits) -> Self:
        """Means by k-means, and the variance of all the data, so that no step is ruled out."""
        mean, variance = _overall(codes)
        points = codes[random.permutation(len(codes))[:_CLUSTERED_STEPS]]
        points = np.nan_to_num((points - mean) / np.sqrt(variance))
        means = mean + _cluster(points, self.state_count, random) * np.sqrt(variance)
        variance = np.maximum(variance, limits.variance_floor or 0)
        variances = np.diag(variance) if self._full else variance
        drawn = {"means": means, "variances": np.broadcast_to(variances, self.variances.shape)}
        return replace(self, **{name: drawn[name] for name in drawn.keys() - limits.fixed})


def _cluster(points: Floats, count: int, random: np.random.Generator) -> Floats:
    """Centres by k-means++. With fewer distinct points than centres, some coincide."""
    centres = np.empty((count, points.shape[1]))
    distances = np.full(len(points), np.inf)
    for centre in centres:
        total = distances.sum()
        chances = distances / total if 0 < total < np.inf else None
        centre[:] = points[random.choice(len(points), p=chances)]
        distances = np.minimum(distances, ((points - centre) ** 2).sum(axis=1))
    for _ in range(_CLUSTERING_ROUNDS):
        nearest = (points @ centres.T - 0.5 * (centres**2).sum(axis=1)).argmax(axis=1)
        for index, members in groups(nearest):
            centres[index] = points[members].mean(axis=0)
    return centres
