"""Categorical emissions: each state has a probability for each of a finite set of symbols."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phonotrellis.decoder.hmm.emissions.base import BuiltIn, Table
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers, Names
from phonotrellis.decoder.hmm.inputs.constraints import (
    Constraints,
    estimate_rows,
    free_entries,
    log_dirichlet,
)
from phonotrellis.decoder.hmm.kernels import densities
from phonotrellis.decoder.hmm.kernels.panels import unrolled


def histogram(rows: Integers, weights: Floats, size: int) -> Floats:
    """Each state's total weight on each number below `size`, as numbers by states."""
    counts = np.zeros((size, weights.shape[1]))
    densities.tally(unrolled(weights.shape[1]), rows, weights, counts)
    return counts


def draw(probabilities: Floats, rows: Integers, random: np.random.Generator) -> Integers:
    """One column from each of the given `rows` of a table of probabilities."""
    drawn = np.empty(len(rows), np.int64)
    for row, steps in checks.groups(rows):
        drawn[steps] = random.choice(probabilities.shape[1], len(steps), p=probabilities[row])
    return drawn


@dataclass(frozen=True, eq=False, init=False)
class Categorical(BuiltIn):
    """Emissions of symbols. An observation is a symbol's name or number, or is missing.

    Args:
        probabilities: P(symbol | state), as states by symbols.
        symbols: Names for the symbols.
    """

    probabilities: Floats
    symbols: tuple[Hashable, ...] | None

    def __init__(
        self, probabilities: ArrayLike, *, symbols: Iterable[Hashable] | None = None
    ) -> None:
        table = checks.distributions(probabilities, "probabilities", ["states", "symbols"])
        symbols = Names("symbol", table.shape[1], symbols).names
        vars(self).update(probabilities=checks.read_only(table), symbols=symbols)

    @property
    def state_count(self) -> int:
        return len(self.probabilities)

    @cached_property
    def _names(self) -> Names:
        return Names("symbol", self.probabilities.shape[1], self.symbols)

    @cached_property
    def _table(self) -> Table:
        """A row for each symbol, and a last row for a missing observation."""
        logs = np.zeros((self._names.count + 1, self.state_count))
        logs[:-1] = checks.log(self.probabilities.T)
        return Table(logs)

    def encode(self, observations: Any) -> Integers:
        return self._names.numbers(observations, allow_missing=True)

    def _observed(self, values: Integers) -> NDArray[np.bool_]:
        return values < self._names.count

    def score(self, values: Integers) -> Floats:
        return self._table.logs.take(values, axis=0)

    def _tabulate(self, values: Integers) -> tuple[Table, Integers]:
        return self._table, values

    def sample(self, states: Integers, random: np.random.Generator) -> Any:
        symbols = draw(self.probabilities, states, random)
        return symbols if self.symbols is None else self._names.spell(symbols)

    def forecast(self, belief: Floats) -> Floats:
        return belief @ self.probabilities

    def _from_counts(self, counts: Floats, constraints: Constraints) -> Self:
        if "probabilities" in constraints.fixed:
            return self
        table = estimate_rows(counts, self.probabilities, "emissions", constraints)
        return replace(self, probabilities=table)

    def refit(self, values: Integers, weights: Floats, constraints: Constraints) -> Self:
        counts = histogram(values, weights, self._names.count + 1)
        return self._from_counts(counts[:-1].T, constraints)

    def guess(
        self, values: Integers, random: np.random.Generator, constraints: Constraints
    ) -> Self:
        """The frequencies of the symbols, perturbed."""
        frequencies = np.bincount(values, minlength=self._names.count + 1)[:-1] + 1
        counts = frequencies * random.exponential(size=self.probabilities.shape)
        return self._from_counts(counts, constraints)

    def parameter_counts(self) -> dict[str, int]:
        return {"probabilities": free_entries(self.probabilities)}

    def log_prior(self, constraints: Constraints) -> float:
        pseudocounts = constraints.pseudocounts("emissions", self.probabilities.shape)
        return log_dirichlet(self.probabilities, pseudocounts)
