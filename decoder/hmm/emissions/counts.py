"""Poisson and negative binomial emissions, for counts. Dimensions are independent given the state.

See Zucchini, MacDonald and Langrock (2016), "Hidden Markov Models for Time Series". Counts repeat,
so each distinct count is scored once, and estimation works on each state's weighted histogram.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phonotrellis.decoder.hmm.emissions.base import BuiltIn, Moments, Table, mixed_moments
from phonotrellis.decoder.hmm.emissions.categorical import histogram
from phonotrellis.decoder.hmm.emissions.roots import falling_root
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers
from phonotrellis.decoder.hmm.inputs.constraints import LEAST_WEIGHT, Constraints
from phonotrellis.decoder.hmm.kernels import densities
from phonotrellis.decoder.hmm.kernels.panels import unrolled

_LARGEST_COUNT = 10**15
_SIZES = 1e-6, 1e6  # Counts that are not overdispersed would send the size to infinity.


def _levels(values: Integers) -> Iterator[tuple[Floats, Integers]]:
    """For each dimension, a column of counts, and each step's row in it, from 1; 0 is missing."""
    for column in values.T:
        rows = np.ascontiguousarray(column)
        if (largest := rows.max(initial=0)) <= len(rows):
            yield np.arange(largest, dtype=float)[:, None], rows
        else:
            levels, rows = np.unique(np.append(rows, 0), return_inverse=True)
            yield levels[1:, None] - 1.0, rows[:-1]


def _non_negative(values: ArrayLike, name: str) -> Floats:
    table = checks.by_state(values, name)
    checks.require(table >= 0, table, name, "it cannot be negative")
    return table


def _drawn(rates: Floats, random: np.random.Generator) -> Integers:
    rule = f"only counts under {_LARGEST_COUNT:g} can be drawn"
    checks.require(rates < _LARGEST_COUNT, rates, "the sample's rates", rule)
    return np.asarray(random.poisson(rates))


class _Counts(BuiltIn):
    """Observations are encoded as one more than each count, and 0 where it is missing."""

    @property
    @abstractmethod
    def _means(self) -> Floats:
        """States by dimensions."""

    @abstractmethod
    def _log_mass(self, counts: Floats, dimension: int) -> Floats:
        """log P(count | state) for a column of counts, as counts by states."""

    @property
    def state_count(self) -> int:
        return len(self._means)

    def encode(self, observations: Any) -> Integers:
        dimensions = self._means.shape[1]
        if type(observations) is np.ndarray and observations.dtype.kind == "i":
            rows = observations[:, None] if observations.ndim == 1 else observations
            plain = rows.shape[1:] == (dimensions,) and rows.min(initial=0) >= 0
            if plain and int(rows.max(initial=0)) < _LARGEST_COUNT:
                return np.add(rows, 1, dtype=np.int64)
        values = checks.as_vectors(observations, dimensions)
        missing = np.isnan(values)
        whole = (values >= 0) & (values < _LARGEST_COUNT) & (values == np.floor(values))
        rule = f"a count is a whole number from 0, under {_LARGEST_COUNT:g}"
        checks.require(whole | missing, values, "observations", rule)
        return np.where(missing, 0, values + 1).astype(np.int64)

    def _observed(self, values: Integers) -> NDArray[np.bool_]:
        return np.ones(len(values), bool) if values.all() else np.asarray(values.any(axis=1))

    def _points(self, values: Integers) -> Floats:
        return np.where(values > 0, np.sqrt(values), np.nan)

    def _tables(self, values: Integers) -> Iterator[tuple[Floats, Integers]]:
        for dimension, (counts, rows) in enumerate(_levels(values)):
            yield np.vstack([np.zeros(self.state_count), self._log_mass(counts, dimension)]), rows

    def score(self, values: Integers) -> Floats:
        scores = np.zeros((len(values), self.state_count))
        for table, rows in self._tables(values):
            densities.add_rows(unrolled(self.state_count), table, rows, scores)
        return scores

    def _tabulate(self, values: Integers) -> tuple[Table, Integers]:
        if values.shape[1] > 1:
            return super()._tabulate(values)
        table, rows = next(self._tables(values))
        return Table(table), rows

    def _histograms(
        self, values: Integers, weights: Floats
    ) -> Iterator[tuple[Floats, Floats, Floats]]:
        """For each dimension: the counts seen, each state's shares of them, and its mean."""
        for (counts, rows), old in zip(_levels(values), self._means.T, strict=True):
            tallies = histogram(rows, weights, len(counts) + 1)[1:]
            seen, mass = tallies.any(axis=1), tallies.sum(axis=0)
            shares = tallies[seen] / np.where(mass > LEAST_WEIGHT, mass, np.inf)
            means = np.where(mass > LEAST_WEIGHT, counts[seen, 0] @ shares, old)
            yield counts[seen], shares, means


@dataclass(frozen=True, eq=False, init=False)
class Poisson(_Counts):
    """Emissions of counts whose variance is their mean.

    Args:
        rates: The mean counts, as states by dimensions; or a number for each state.
    """

    rates: Floats

    def __init__(self, rates: ArrayLike) -> None:
        vars(self)["rates"] = _non_negative(rates, "rates")

    @property
    def _means(self) -> Floats:
        return self.rates

    def _log_mass(self, counts: Floats, dimension: int) -> Floats:
        from scipy.special import gammaln, xlogy

        rates = self.rates[:, dimension]
        return np.asarray(xlogy(counts, rates) - rates - gammaln(counts + 1))

    def sample(self, states: Integers, random: np.random.Generator) -> Integers:
        return _drawn(self.rates[states], random)

    def forecast(self, belief: Floats) -> Moments:
        return mixed_moments(belief, self.rates, self.rates)

    def refit(self, values: Integers, weights: Floats, constraints: Constraints) -> Self:
        if "rates" in constraints.fixed:
            return self
        rates = [means for _, _, means in self._histograms(values, weights)]
        return replace(self, rates=np.column_stack(rates))


@dataclass(frozen=True, eq=False, init=False)
class NegativeBinomial(_Counts):
    """Emissions of overdispersed counts, whose variance is `mean + mean**2 / size`.

    Args:
        means: States by dimensions; or a number for each state.
        sizes: The dispersion parameters, of the same shape. A large size is nearly Poisson.
    """

    means: Floats
    sizes: Floats

    def __init__(self, means: ArrayLike, sizes: ArrayLike) -> None:
        means = _non_negative(means, "means")
        sizes = checks.by_state(sizes, "sizes", means.shape)
        checks.require(sizes > 0, sizes, "sizes", "it must be above 0")
        vars(self).update(means=means, sizes=sizes)

    @property
    def _means(self) -> Floats:
        return self.means

    def _log_mass(self, counts: Floats, dimension: int) -> Floats:
        return _log_negative_binomial(counts, self.means[:, dimension], self.sizes[:, dimension])

    def sample(self, states: Integers, random: np.random.Generator) -> Integers:
        rates = random.gamma(self.sizes[states], (self.means / self.sizes)[states])
        return _drawn(rates, random)

    def forecast(self, belief: Floats) -> Moments:
        return mixed_moments(belief, self.means, self.means + self.means**2 / self.sizes)

    def refit(self, values: Integers, weights: Floats, constraints: Constraints) -> Self:
        means, sizes = self.means.T.copy(), self.sizes.T.copy()
        for dimension, (counts, shares, mean) in enumerate(self._histograms(values, weights)):
            if "means" not in constraints.fixed:
                means[dimension] = mean
            if "sizes" not in constraints.fixed:
                sizes[dimension] = _likeliest_sizes(
                    counts, shares, means[dimension], sizes[dimension]
                )
        return replace(self, means=means.T, sizes=sizes.T)


def _log_negative_binomial(counts: Floats, means: Floats, sizes: Floats) -> Floats:
    from scipy.special import betaln, xlogy

    ways = -np.log(counts + sizes) - betaln(sizes, counts + 1)
    chance = xlogy(counts, means / (means + sizes)) - sizes * np.log1p(means / sizes)
    return np.asarray(ways + chance)


def _likeliest_sizes(counts: Floats, shares: Floats, means: Floats, old: Floats) -> Floats:
    from scipy.special import digamma

    def slope(sizes: Floats) -> Floats:
        terms = digamma(counts + sizes) - digamma(sizes) - np.log1p(means / sizes)
        return np.asarray((shares * (terms + (means - counts) / (means + sizes))).sum(axis=0))

    def likelihood(sizes: Floats) -> Floats:
        logs = np.where(shares > 0, _log_negative_binomial(counts, means, sizes), 0)
        return np.asarray((shares * logs).sum(axis=0))

    # About a fixed mean there can be several roots, and near the Poisson limit only rounding.
    sizes = falling_root(slope, old, *_SIZES)
    return np.where(likelihood(sizes) > likelihood(old), sizes, old)
