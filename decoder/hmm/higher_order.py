"""Markov chains of order k, reduced to first order by taking the last k states as the state."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phonotrellis.decoder.hmm.emissions.base import Emissions
from phonotrellis.decoder.hmm.emissions.repeated import Repeated
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers, Names
from phonotrellis.decoder.hmm.model import HMM
from phonotrellis.decoder.hmm.reduced import Reduced, as_matrix, check_size, checked_tables
from phonotrellis.errors import PhonotrellisError


@dataclass(frozen=True, eq=False, init=False)
class HigherOrderHMM(Reduced):
    """An HMM whose next state depends on the last k. Results are over its own states.

    Args:
        start: The joint probability of the first k states. Its number of axes sets k.
        transitions: P(next | the last k), indexed [oldest, ..., newest, next]. For actions, a
            dictionary of such arrays.
        emissions: The distribution of an observation in each state.
        states: Names for the states.

    Attributes:
        first_order: The equivalent `HMM`. Its states are the histories: all those of one state,
            then of two, and so on to k.

    Raises:
        PhonotrellisError: If a table is malformed, or the equivalent model would be too large.
    """

    start: Floats
    transitions: Any
    emissions: Emissions
    states: tuple[Hashable, ...] | None
    first_order: HMM = field(init=False, repr=False)

    def __init__(
        self,
        start: ArrayLike,
        transitions: Any,
        emissions: Emissions,
        *,
        states: Iterable[Hashable] | None = None,
    ) -> None:
        start = np.atleast_1d(checks.parameters(start, "start"))
        count, order = len(start), start.ndim
        if start.shape != (count,) * order:
            raise PhonotrellisError(f"start has shape {start.shape}; its axes must be equally long")
        check_size(start.size * count)
        checks.require(start >= 0, start, "start", "probabilities cannot be negative")
        start /= checks.divisors(np.asarray(start.sum()), "start")
        axes = "one axis more than start, which is the joint table of the first states"
        transitions = checked_tables(transitions, "transitions", (*start.shape, count), axes)
        names = Names("state", count, states)
        histories = [
            history
            for length in range(1, order + 1)
            for history in product(names.spell(range(count)), repeat=length)
        ]
        first = np.zeros(len(histories))
        first[:count] = start.reshape(count, -1).sum(axis=1)
        if isinstance(transitions, dict):
            matrices = {action: _matrix(start, table) for action, table in transitions.items()}
        else:
            matrices = _matrix(start, transitions)
        repeated = Repeated(emissions, count, len(histories) // count)
        first_order = HMM(first, matrices, repeated, states=histories)
        vars(self).update(
            start=checks.read_only(start),
            transitions=transitions,
            emissions=emissions,
            states=names.names,
            first_order=first_order,
            _reader=first_order._reader,
            _names=names,
        )

    def _states_on(self, path: Any) -> Integers:
        # A history's number, plus 1, has its states, each plus 1, as digits.
        digits, numbers = self._names.path(path) + 1, -1
        for age in range(self.start.ndim):
            older = np.concatenate([np.zeros(age, np.int64), digits])[: len(digits)]
            numbers = numbers + older * len(self.start) ** age
        return np.asarray(numbers)


def _matrix(start: Floats, transitions: Floats) -> Any:
    """A short history grows as `start` says; a full one drops its oldest state."""
    count, tables = len(start), []
    for length in range(1, start.ndim):
        joint = start.reshape(count**length, count, -1).sum(axis=2)
        totals = joint.sum(axis=1, keepdims=True)
        tables.append(
            np.divide(joint, totals, out=np.full_like(joint, 1 / count), where=totals > 0)
        )
    table = np.concatenate([*tables, transitions.reshape(-1, count)])
    short = len(table) - start.size
    sources, following = table.nonzero()
    grown = (sources + 1) * count + following
    shifted = short + ((sources - short) * count + following) % start.size
    targets = np.where(sources < short, grown, shifted)
    return as_matrix(sources, targets, table[sources, following], len(table))
