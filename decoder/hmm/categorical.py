"""Emissions from a finite set of symbols."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from phonotrellis.decoder.hmm import checks
from phonotrellis.decoder.hmm.checks import Floats, Integers, Names
from phonotrellis.decoder.hmm.emissions import Emissions, Table, draw
from phonotrellis.decoder.hmm.estimates import Limits, estimate_rows
from phonotrellis.decoder.jit.kernel import bare_kernel


@bare_kernel
def _tally(codes: Integers, beliefs: Floats, counts: Floats) -> None:
    for step in range(len(codes)):
        symbol = np.uint64(codes[step])
        for state in range(beliefs.shape[1]):
            counts[symbol, state] += beliefs[step, state]


@dataclass(frozen=True, eq=False, init=False)
class Categorical(Emissions):
    """`probabilities[state, symbol]`, with a name for each symbol if `symbols` is given.

    An observation is a symbol's name or number, or None or NaN if it is missing.
    """

    probabilities: Floats
    symbols: tuple[Hashable, ...] | None

    parameter_names = frozenset({"probabilities"})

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

    def score(self, codes: Integers) -> Floats:
        return self._table.logs.take(codes, axis=0)

    def tabulate(self, codes: Integers) -> tuple[Table, Integers]:
        return self._table, codes

    def sample(self, states: Integers, random: np.random.Generator) -> Any:
        symbols = draw(self.probabilities, states, random)
        return symbols if self.symbols is None else self._names.spell(symbols)

    def forecast(self, belief: Floats) -> Floats:
        return belief @ self.probabilities

    def refit(self, codes: Integers, beliefs: Floats, limits: Limits) -> Self:
        if "probabilities" in limits.fixed:
            return self
        counts = np.zeros((self._names.count + 1, self.state_count))
        _tally(codes, beliefs, counts)
        return replace(self, probabilities=estimate_rows(counts[:-1].T, self.probabilities, limits))

    def guess(self, codes: Integers, random: np.random.Generator, limits: Limits) -> Self:
        if "probabilities" in limits.fixed:
            return self
        frequencies = np.bincount(codes, minlength=self._names.count + 1)[:-1] + 1
        counts = frequencies * random.exponential(size=self.probabilities.shape)
        counts *= self.probabilities > 0
        return replace(self, probabilities=estimate_rows(counts, self.probabilities, limits))
