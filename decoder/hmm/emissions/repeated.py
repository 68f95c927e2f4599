"""Emissions that several states share, as the states of an expanded chain do."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm.emissions.base import (
    BuiltIn,
    Emissions,
    Table,
    check_emissions,
    encode,
)
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers
from phonotrellis.decoder.hmm.inputs.constraints import Constraints


def pooled(beliefs: Floats, period: int) -> Floats:
    """Beliefs summed over the states that are equal modulo `period`."""
    copies = beliefs.shape[-1] // period
    if copies == 1:
        return beliefs
    by_copy = beliefs.reshape(*beliefs.shape[:-1], copies, period)
    return np.asarray(np.einsum("...cs->...s", by_copy))


@dataclass(frozen=True, eq=False)
class Repeated(BuiltIn):
    """Emissions of `period` states, repeated `copies` times: state i emits as i % period does."""

    emissions: Emissions
    period: int
    copies: int

    def __post_init__(self) -> None:
        inner = self.emissions
        check_emissions(inner, checks.whole_number(self.period, "period", 1))
        checks.whole_number(self.copies, "copies", 1)
        vars(self).update(
            _lags=inner._lags,
            _covariate_count=inner._covariate_count,
            _joins=inner._joins,
            _reads_frames=inner._reads_frames,
        )

    @property
    def state_count(self) -> int:
        return self.period * self.copies

    def encode(self, observations: Any) -> NDArray[Any]:
        return encode(self.emissions, self.period, observations)

    def _condition(
        self, values: NDArray[Any], covariates: Floats | None, bounds: Integers
    ) -> NDArray[Any]:
        return self.emissions._condition(values, covariates, bounds)

    def _observed(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        return self.emissions._observed(values)

    def score(self, values: NDArray[Any]) -> Floats:
        return np.tile(self.emissions._score(values), self.copies)

    def _tabulate(self, values: NDArray[Any]) -> tuple[Table, Integers]:
        table, rows = self.emissions._tabulate(values)
        return Table(np.tile(table.logs, self.copies)), rows

    def _sample(
        self, states: Integers, random: np.random.Generator, covariates: Floats | None
    ) -> Any:
        return self.emissions._sample(states % self.period, random, covariates)

    def forecast(self, belief: Floats) -> Any:
        return self.emissions.forecast(pooled(belief, self.period))

    def _forecast(self, belief: Floats, row: NDArray[Any]) -> Any:
        return self.emissions._forecast(pooled(belief, self.period), row)

    def refit(self, values: NDArray[Any], weights: Floats, constraints: Constraints) -> Self:
        weights = pooled(weights, self.period)
        return replace(self, emissions=self.emissions._refit(values, weights, constraints))

    def guess(
        self, values: NDArray[Any], random: np.random.Generator, constraints: Constraints
    ) -> Self:
        return replace(self, emissions=self.emissions._guess(values, random, constraints))

    def parameter_counts(self) -> dict[str, int]:
        return self.emissions.parameter_counts()

    def log_prior(self, constraints: Constraints) -> float:
        return self.emissions.log_prior(constraints)
