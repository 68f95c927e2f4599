"""What every kind of emission provides, and the kinds that have no parameters of their own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phonotrellis.decoder.hmm import checks
from phonotrellis.decoder.hmm.checks import LARGEST_VALUE, Floats, Integers
from phonotrellis.decoder.hmm.estimates import Limits
from phonotrellis.decoder.hmm.kernels import dense
from phonotrellis.decoder.hmm.kernels.panels import unrolled
from phonotrellis.errors import PhonotrellisError


class Table:
    """Rows of log P(observation | state). Steps with the same observation may share a row."""

    def __init__(self, logs: Floats) -> None:
        self.logs = logs

    @cached_property
    def scaled(self) -> tuple[Floats, Floats]:
        """Plain likelihoods over the largest in their row, and the log of that largest."""
        weights, peaks = np.empty(self.logs.shape), np.empty(len(self.logs))
        dense.exponentiate(unrolled(self.logs.shape[1]), self.logs, weights, weights.ravel(), peaks)
        return weights, peaks


class Emissions(ABC):
    """How states give rise to observations.

    `encode` checks observations once, and makes an array of codes with one item for each step.
    The other methods take those codes.
    """

    parameter_names: ClassVar[frozenset[str]] = frozenset()

    @property
    @abstractmethod
    def state_count(self) -> int | None:
        """The number of states, if the parameters say."""

    @abstractmethod
    def encode(self, observations: Any) -> NDArray[Any]:
        """Check one sequence, and return its codes."""

    @abstractmethod
    def score(self, codes: NDArray[Any]) -> Floats:
        """log P(observation | state), steps by states. Zero where nothing was observed."""

    @abstractmethod
    def sample(self, states: Integers, random: np.random.Generator) -> Any:
        """One observation from each of `states`, in a form that `encode` takes."""

    @abstractmethod
    def forecast(self, belief: Floats) -> Any:
        """What would be observed from a distribution over states."""

    @abstractmethod
    def refit(self, codes: NDArray[Any], beliefs: Floats, limits: Limits) -> Self:
        """The likeliest parameters, given each state's weight at each step."""

    @abstractmethod
    def guess(self, codes: NDArray[Any], random: np.random.Generator, limits: Limits) -> Self:
        """Parameters of the same shape, drawn afresh to suit the data, for learning to start at."""

    def learnable(self) -> frozenset[str]:
        """The names of the parameters that can be held fixed."""
        return self.parameter_names

    def tabulate(self, codes: NDArray[Any]) -> tuple[Table, Integers]:
        """The scores as a table, and each step's row in it."""
        return Table(self.score(codes)), np.arange(len(codes))

    def encode_joined(self, sequences: Sequence[Any]) -> NDArray[Any] | None:
        """The codes of many sequences in one go, or None if they must be taken one by one."""
        kinds = set(map(type, sequences))
        try:
            if kinds == {np.ndarray} and len({steps.dtype for steps in sequences}) == 1:
                return self.encode(np.concatenate(sequences) if sequences[1:] else sequences[0])
            if kinds <= {list, tuple, str}:
                return self.encode(list(chain.from_iterable(sequences)))
        except ValueError:  # One by one, the error can name its sequence.
            pass
        return None


@dataclass(frozen=True, eq=False)
class LogLikelihoods(Emissions):
    """Your own log P(observation | state), as a matrix of steps by states.

    `function` makes that matrix from one sequence of observations. Without it, the observations
    are the matrix. Minus infinity is impossible; a row that is None or all NaN is missing.
    """

    function: Callable[[Any], ArrayLike] | None = None

    def __post_init__(self) -> None:
        if self.function is not None and not callable(self.function):
            raise PhonotrellisError(
                "LogLikelihoods takes a function or nothing; pass a matrix as the observations"
            )

    @property
    def state_count(self) -> None:
        return None

    def encode(self, observations: Any) -> Floats:
        name = "log-likelihoods"
        matrix = as_rows(self.function(observations) if self.function else observations, name)
        if matrix.ndim != 2:
            if not (matrix.ndim == 1 and np.isnan(matrix).all()):
                raise PhonotrellisError(
                    f"the {name} have shape {matrix.shape}; they must be steps by states"
                )
            matrix = np.empty((len(matrix), 0))  # Nothing was observed, so any width will do.
        if not (matrix < LARGEST_VALUE).all():
            matrix = np.where(np.isnan(matrix).all(axis=1, keepdims=True), 0.0, matrix)
            rule = f"each must be under {LARGEST_VALUE:g}, or the whole row NaN for a missing step"
            checks.require(matrix < LARGEST_VALUE, matrix, name, rule)
        return matrix

    def encode_joined(self, sequences: Sequence[Any]) -> NDArray[Any] | None:
        # The function may look at neighbouring steps, so it must see each sequence alone.
        return None if self.function else super().encode_joined(sequences)

    def score(self, codes: Floats) -> Floats:
        return codes

    def sample(self, states: Integers, random: np.random.Generator) -> None:
        """Log-likelihoods do not say how to draw an observation, so only states are sampled."""

    def forecast(self, belief: Floats) -> Any:
        raise PhonotrellisError("log-likelihoods cannot forecast an observation; predict the state")

    def refit(self, codes: Floats, beliefs: Floats, limits: Limits) -> Self:
        return self

    def guess(self, codes: Floats, random: np.random.Generator, limits: Limits) -> Self:
        return self


def as_rows(values: Any, name: str) -> Floats:
    """Steps of numbers as an array, in which a step that is just None becomes a row of NaN."""
    if isinstance(values, np.ndarray) and values.dtype != object and values.ndim:
        return checks.as_floats(values, name)
    steps = checks.as_steps(values, name)
    present = next((step for step in steps if not checks.is_missing(step)), None)
    if isinstance(present, list | tuple | np.ndarray):
        blank = np.full(checks.as_floats(present, name).shape, np.nan)
        steps = [blank if checks.is_missing(step) else step for step in steps]
    return checks.as_floats(steps, name)


def draw(probabilities: Floats, rows: Integers, random: np.random.Generator) -> Integers:
    """One column from each of the given `rows` of a table of probabilities."""
    drawn = np.empty(len(rows), np.int64)
    for row, steps in groups(rows):
        drawn[steps] = random.choice(probabilities.shape[1], len(steps), p=probabilities[row])
    return drawn


def groups(keys: NDArray[Any]) -> list[tuple[Any, Integers]]:
    """Each distinct key, with the positions that hold it."""
    order = np.argsort(keys, kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    return list(zip(distinct, np.split(order, firsts[1:]), strict=False))


def fitted_scores(matrix: Floats, states: int, steps: int | None = None) -> Floats:
    """The codes of `LogLikelihoods`, checked against the size of the model that will use them."""
    if not matrix.shape[1]:
        matrix = np.zeros((len(matrix), states))
    expected = (len(matrix) if steps is None else steps, states)
    if matrix.shape != expected:
        raise PhonotrellisError(
            f"the log-likelihoods have shape {matrix.shape}; they must be {expected}, "
            "steps by states"
        )
    return matrix


def check_emissions(emissions: Any, states: int) -> None:
    """Refuse emissions that do not suit a chain of this many states."""
    if not isinstance(emissions, Emissions):
        raise PhonotrellisError(
            "emissions must be Categorical, Gaussian, GaussianMixture, Sensors or LogLikelihoods; "
            "wrap a table, as in Categorical(table)"
        )
    if emissions.state_count not in (None, states):
        raise PhonotrellisError(
            f"the emissions have {emissions.state_count} states, but the chain has {states}; "
            "their tables need one row for each state"
        )
