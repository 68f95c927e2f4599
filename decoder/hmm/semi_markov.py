"""The explicit-duration HMM, or hidden semi-Markov model (Ferguson 1980; see Yu 2010).

It is exactly an HMM whose state is a pair: the user's state, and its age, which is the number of
steps already spent in it. Pair number `age * states + state` either ages by one, or ends with the
hazard at that age. The M step for the durations is then the Kaplan-Meier estimator, so that the
stay that is cut short by the end of a sequence counts as censored.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phonotrellis.decoder.hmm.chain import GUESS_EVENNESS, Chain
from phonotrellis.decoder.hmm.emissions.base import Emissions
from phonotrellis.decoder.hmm.emissions.repeated import Repeated
from phonotrellis.decoder.hmm.fitting import Trainable
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers
from phonotrellis.decoder.hmm.inputs.constraints import (
    LEAST_WEIGHT,
    Constraints,
    estimate_rows,
    free_entries,
    log_dirichlet,
)
from phonotrellis.decoder.hmm.model import HMM
from phonotrellis.decoder.hmm.reader import Reader
from phonotrellis.decoder.hmm.reduced import Reduced, as_matrix, check_size
from phonotrellis.errors import PhonotrellisError


@dataclass(frozen=True, eq=False, init=False)
class SemiMarkovHMM(Trainable, Reduced):
    """An HMM in which each state has its own distribution of how long it lasts.

    The first stay begins at the first step, and the last may go on past the end.

    Args:
        start: The probability of each state at the first observation.
        transitions: P(the next state | a stay ends), as one matrix whose diagonal is zero.
        emissions: The distribution of an observation in each state.
        durations: For each state, the probability that a stay lasts 1 step, 2 steps, and so on.
        states, columns, covariate_columns: As for `HMM`.

    Raises:
        PhonotrellisError: If a table is malformed. The message names the entry.
    """

    durations: Floats

    def __init__(
        self,
        start: ArrayLike,
        transitions: ArrayLike,
        emissions: Emissions,
        durations: ArrayLike,
        *,
        states: Iterable[Hashable] | None = None,
        columns: Iterable[Hashable] | None = None,
        covariate_columns: Iterable[Hashable] | None = None,
    ) -> None:
        names = {"states": states, "columns": columns, "covariate_columns": covariate_columns}
        jumps = HMM(start, transitions, emissions, **names)
        matrix, count = jumps.transitions, len(jumps.start)
        if not isinstance(matrix, np.ndarray) or matrix.ndim != 2:
            raise PhonotrellisError(
                "with explicit durations, transitions must be one dense matrix, which depends "
                "on no actions or covariates"
            )
        rule = "durations say how long a state lasts, so it cannot follow itself"
        checks.require((matrix == 0) | ~np.eye(count, dtype=bool), matrix, "transitions", rule)
        table = checks.distributions(durations, "durations", ["states", "steps"])
        if len(table) != count:
            raise PhonotrellisError(f"durations has {len(table)} rows for {count} states")
        check_size(table.size * count)
        chain = Chain(np.pad(jumps.start, (0, table.size - count)), _expanded(matrix, table))
        repeated = Repeated(emissions, count, table.shape[1])
        reader = Reader(chain, repeated, jumps.columns, jumps.covariate_columns)
        vars(self).update(vars(jumps), durations=checks.read_only(table), _reader=reader)

    @cached_property
    def first_order(self) -> HMM:
        """The equivalent `HMM`. Its states are named (state, steps already spent in it)."""
        names = self._names.spell(range(len(self.start)))
        return HMM(
            self._reader.chain.start,
            self._reader.chain.transitions,
            self._reader.emissions,
            states=[pair[::-1] for pair in product(range(self.durations.shape[1]), names)],
            columns=self.columns,
            covariate_columns=self.covariate_columns,
        )

    @classmethod
    def _blank(cls, parts: dict[str, Any], max_duration: int | None) -> Self:
        longest, count = checks.whole_number(max_duration, "max_duration", 1), len(parts["start"])
        checks.whole_number(count, "with explicit durations, the number of states", 2)
        check_size(longest * count**2)
        if isinstance(parts["transitions"], np.ndarray):
            parts["transitions"] = (1 - np.eye(count)) / (count - 1)
        return cls(**parts, durations=np.full((count, longest), 1 / longest))

    def _states_on(self, path: Any) -> Integers:
        own = self._names.path(path)
        # No arc leads from the oldest age to itself, so a stay that is too long is impossible.
        ages = np.minimum(_ages(own, np.empty(0, int)), self.durations.shape[1] - 1)
        return np.asarray(ages * len(self.start) + own)

    def _labelled_path(self, labels: Integers, firsts: Integers) -> Integers:
        ages = _ages(labels, firsts)
        if ages.max() >= self.durations.shape[1]:
            raise PhonotrellisError(
                f"a labelled state lasts {ages.max() + 1} steps; raise max_duration to that"
            )
        return ages * len(self.start) + labels

    def _estimated(
        self, counts: Floats, moves: NDArray[Any], constraints: Constraints
    ) -> dict[str, Any]:
        (states, longest), (_, sources, targets) = self.durations.shape, self._reader.chain.ends()
        ending = targets < states
        by_age = np.zeros((2, longest * states))
        np.add.at(by_age, (ending.astype(int), sources), counts)
        aged, ended = by_age.reshape(2, longest, states).mT
        extra = constraints.pseudocounts("durations", self.durations.shape) * (self.durations > 0)
        ended, aged = ended + extra, aged + _beyond(extra)
        seen = ended + aged > LEAST_WEIGHT
        ends, stays = _hazards(self.durations)
        np.divide(ended, ended + aged, out=ends, where=seen)
        np.divide(aged, ended + aged, out=stays, where=seen)
        ends[:, 1:] *= np.cumprod(stays[:, :-1], axis=1)
        pairs = sources[ending] % states * states + targets[ending]
        jumps = np.bincount(pairs, counts[ending], states**2).astype(float)
        return super()._estimated(jumps, moves, constraints) | {"durations": ends}

    def _guessed(self, random: np.random.Generator, constraints: Constraints) -> dict[str, Any]:
        counts = random.gamma(GUESS_EVENNESS, size=self.durations.shape)
        durations = estimate_rows(counts, self.durations, "durations", constraints)
        return super()._guessed(random, constraints) | {"durations": durations}

    def _parameter_counts(self) -> dict[str, int]:
        return super()._parameter_counts() | {"durations": free_entries(self.durations)}

    def _log_prior(self, constraints: Constraints) -> float:
        if np.any(constraints.prior.stickiness):
            raise PhonotrellisError(
                "with explicit durations, give a prior on durations, not stickiness"
            )
        pseudocounts = constraints.pseudocounts("durations", self.durations.shape)
        return super()._log_prior(constraints) + log_dirichlet(self.durations, pseudocounts)


def _beyond(table: Floats) -> Floats:
    """For each entry, the sum of those after it in its row."""
    return np.pad(np.cumsum(table[:, :0:-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))


def _hazards(durations: Floats) -> tuple[Floats, Floats]:
    """The probability that a stay of each age ends there, and that it goes on."""
    later = _beyond(durations)
    reached = durations + later
    divisor = np.where(reached > 0, reached, 1)
    return np.where(reached > 0, durations / divisor, 1), later / divisor


def _expanded(transitions: Floats, durations: Floats) -> Any:
    """The transitions between pairs."""
    states, pairs = len(durations), durations.size
    ends, stays = (table.T for table in _hazards(durations))
    sources = np.concatenate([np.repeat(np.arange(pairs), states), np.arange(pairs - states)])
    targets = np.concatenate([np.tile(np.arange(states), pairs), np.arange(states, pairs)])
    chances = np.concatenate([(ends[..., None] * transitions).ravel(), stays[:-1].ravel()])
    return as_matrix(sources, targets, chances, pairs)


def _ages(path: Integers, firsts: Integers) -> Integers:
    """How many earlier steps were spent in the same stay. A stay begins at each of `firsts`."""
    steps, begins = np.arange(len(path)), np.diff(path, prepend=-1) != 0
    begins[firsts] = True
    return np.asarray(steps - np.maximum.accumulate(steps * begins))
