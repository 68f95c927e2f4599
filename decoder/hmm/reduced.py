"""Models that are answered by a first-order model of more states, and reported in their own."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm import checks
from phonotrellis.decoder.hmm.checks import Floats, Integers, Seed
from phonotrellis.decoder.hmm.emissions import Emissions, Table, check_emissions
from phonotrellis.decoder.hmm.estimates import Limits
from phonotrellis.decoder.hmm.evidence import encode
from phonotrellis.decoder.hmm.model import HMM
from phonotrellis.errors import PhonotrellisError

MOST_ARCS = 50_000_000
_DENSE_SHARE = 0.05  # The dense kernels win until nearly all the transitions are zero.

_Beliefs = TypeVar("_Beliefs")
_Path = TypeVar("_Path")


def check_size(arcs: int) -> None:
    if arcs > MOST_ARCS:
        raise PhonotrellisError(
            f"the first-order model would have {arcs:,} transitions or more, and the limit is "
            f"{MOST_ARCS:,}; use fewer states, or a ParticleFilter"
        )


def as_matrix(sources: Integers, targets: Integers, probabilities: Floats, states: int) -> Any:
    """Arcs as a dense or a sparse matrix, whichever is quicker to use."""
    from scipy import sparse

    matrix = sparse.csr_array((probabilities, (sources, targets)), shape=(states, states))
    return matrix.toarray() if len(probabilities) > _DENSE_SHARE * states**2 else matrix


class Reduced(ABC, Generic[_Beliefs, _Path]):
    """The queries of `HMM`, with the same arguments. `first_order` has the rest."""

    first_order: HMM

    @abstractmethod
    def marginals(self, beliefs: Floats) -> _Beliefs:
        """Beliefs of `first_order`, with states as the last axis, in this model's terms."""

    @abstractmethod
    def _report(self, path: Integers) -> _Path:
        """Paths of `first_order` in this model's terms."""

    @abstractmethod
    def _reduce(self, path: Any) -> Integers:
        """The inverse of `_report`, which also takes names."""

    def log_likelihood(self, observations: Any, *, actions: Any = None) -> float:
        return self.first_order.log_likelihood(observations, actions=actions)

    def log_joint(self, path: Any, observations: Any, *, actions: Any = None) -> float:
        return self.first_order.log_joint(self._reduce(path), observations, actions=actions)

    def filter(self, observations: Any, *, actions: Any = None) -> _Beliefs:
        return self.marginals(self.first_order.filter(observations, actions=actions))

    def smooth(self, observations: Any, *, actions: Any = None, lag: int | None = None) -> _Beliefs:
        return self.marginals(self.first_order.smooth(observations, actions=actions, lag=lag))

    def predict(self, observations: Any = None, steps: int = 1, *, actions: Any = None) -> _Beliefs:
        return self.marginals(self.first_order.predict(observations, steps, actions=actions))

    def predict_observation(
        self, observations: Any = None, steps: int = 1, *, actions: Any = None
    ) -> Any:
        return self.first_order.predict_observation(observations, steps, actions=actions)

    def stationary(self, *, action: Any = None) -> _Beliefs:
        return self.marginals(self.first_order.stationary(action=action))

    def viterbi(self, observations: Any, *, actions: Any = None) -> tuple[_Path, float]:
        path, log_probability = self.first_order.viterbi(observations, actions=actions)
        return self._report(path), log_probability

    def best_paths(
        self, observations: Any, count: int, *, actions: Any = None
    ) -> list[tuple[_Path, float]]:
        found = self.first_order.best_paths(observations, count, actions=actions)
        return [(self._report(path), log_probability) for path, log_probability in found]

    def sample(self, steps: int, *, actions: Any = None, seed: Seed = None) -> tuple[_Path, Any]:
        path, observations = self.first_order.sample(steps, actions=actions, seed=seed)
        return self._report(path), observations

    def sample_posterior(
        self, observations: Any, count: int = 1, *, actions: Any = None, seed: Seed = None
    ) -> _Path:
        drawn = self.first_order.sample_posterior(observations, count, actions=actions, seed=seed)
        return self._report(drawn)


@dataclass(frozen=True, eq=False)
class Repeated(Emissions):
    """Emissions of `period` states, repeated `copies` times: state i emits as i % period does."""

    emissions: Emissions
    period: int
    copies: int

    def __post_init__(self) -> None:
        check_emissions(self.emissions, checks.whole_number(self.period, "period", 1))
        checks.whole_number(self.copies, "copies", 1)

    @property
    def state_count(self) -> int:
        return self.period * self.copies

    def pooled(self, beliefs: Floats) -> Floats:
        """Beliefs summed over the copies of each state."""
        return np.asarray(beliefs.reshape(*beliefs.shape[:-1], self.copies, self.period).sum(-2))

    def learnable(self) -> frozenset[str]:
        return self.emissions.learnable()

    def encode(self, observations: Any) -> NDArray[Any]:
        return encode(self.emissions, self.period, observations)

    def encode_joined(self, sequences: Sequence[Any]) -> NDArray[Any] | None:
        return self.emissions.encode_joined(sequences) if self.emissions.state_count else None

    def score(self, codes: NDArray[Any]) -> Floats:
        return np.tile(self.emissions.score(codes), self.copies)

    def tabulate(self, codes: NDArray[Any]) -> tuple[Table, Integers]:
        table, rows = self.emissions.tabulate(codes)
        return Table(np.tile(table.logs, self.copies)), rows

    def sample(self, states: Integers, random: np.random.Generator) -> Any:
        return self.emissions.sample(states % self.period, random)

    def forecast(self, belief: Floats) -> Any:
        return self.emissions.forecast(self.pooled(belief))

    def refit(self, codes: NDArray[Any], beliefs: Floats, limits: Limits) -> Self:
        return replace(self, emissions=self.emissions.refit(codes, self.pooled(beliefs), limits))

    def guess(self, codes: NDArray[Any], random: np.random.Generator, limits: Limits) -> Self:
        return replace(self, emissions=self.emissions.guess(codes, random, limits))


def checked_tables(tables: Any, name: str, shape: tuple[int, ...], axes: str) -> Any:
    """A table of probabilities of this shape, or a dictionary of one for each action."""
    if isinstance(tables, Mapping):
        if not tables:
            raise PhonotrellisError(f"{name} is empty; give a table for each action")
        return {
            action: checked_tables(table, f"{name}[{action!r}]", shape, axes)
            for action, table in tables.items()
        }
    table = checks.parameters(tables, name)
    if table.shape != shape:
        raise PhonotrellisError(f"{name} has shape {table.shape}; it must be {shape}: {axes}")
    return checks.read_only(checks.distributions(table, name))
