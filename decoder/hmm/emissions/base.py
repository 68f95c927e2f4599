"""The protocol that every emission distribution follows, users' own included."""

from abc import ABC, abstractmethod
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm.emissions.clustering import cluster_weights
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import LARGEST_VALUE, Floats, Integers
from phonotrellis.decoder.hmm.inputs.constraints import Constraints
from phonotrellis.decoder.hmm.kernels import exponentials
from phonotrellis.errors import PhonotrellisError


class Moments(NamedTuple):
    """The mean (dimensions) and covariance (dimensions by dimensions) of an observation."""

    mean: Floats
    covariance: Floats


def mixed_moments(belief: Floats, means: Floats, variances: Floats) -> Moments:
    """The moments of a mixture of states, whose variances are diagonals or full matrices."""
    mean, within = belief @ means, np.tensordot(belief, variances, 1)
    between = (means - mean).T * belief @ (means - mean)
    return Moments(mean, between + (within if within.ndim == 2 else np.diag(within)))


class Table:
    """Rows of log P(observation | state). Steps with the same observation may share a row."""

    def __init__(self, logs: Floats) -> None:
        self.logs = logs
        self._scaled: tuple[Floats, Floats] | None = None

    @property
    def scaled(self) -> tuple[Floats, Floats]:
        """Plain likelihoods over the largest in their row, and the log of that largest."""
        if self._scaled is None:  # On Python 3.11, cached_property makes threads take turns.
            self._scaled = exponentials.scaled(self.logs)
        return self._scaled


class Emissions(ABC):
    """A distribution of observations for each state. Subclass it to make your own.

    `state_count` and `score` are enough for inference. Add `refit` to train it, and `sample` to
    draw from it. Make it a frozen dataclass of arrays, so that its parameters can be counted and
    saved. Its methods never see a step that is wholly missing, may see the steps of several
    sequences together, and may be called from several threads.
    """

    @property
    @abstractmethod
    def state_count(self) -> int | None:
        """The number of states."""

    @abstractmethod
    def score(self, values: NDArray[Any]) -> Floats:
        """log P(observation | state), as steps by states.

        Args:
            values: Observations from `encode`.
        """

    def encode(self, observations: Any) -> NDArray[Any]:
        """Check one sequence, and return an array of numbers with one row for each step.

        By default, that is steps by dimensions, with NaN for whatever is missing.

        Args:
            observations: The sequence as it was given.
        """
        return checks.as_vectors(observations, None)

    def refit(self, values: NDArray[Any], weights: Floats, constraints: Constraints) -> Self:
        """The M step: a new object, with the parameters that maximise `sum(weights * score)`.

        Args:
            values: Observations from `encode`.
            weights: The posterior probability of each state, as steps by states.
            constraints: Its `fixed` names the parameters to leave as they are.
        """
        raise self._lacks("refit", 'or pass fixed="emissions"')

    def guess(
        self, values: NDArray[Any], random: np.random.Generator, constraints: Constraints
    ) -> Self:
        """Random parameters for learning to start from. By default, a `refit` to k-means clusters.

        Args:
            values: Observations from `encode`.
            random: The generator to draw from.
            constraints: As for `refit`.
        """
        weights = cluster_weights(self._points(values), self.state_count or 1, random)
        return self.refit(values, weights, constraints)

    def sample(self, states: Integers, random: np.random.Generator) -> Any:
        """One observation for each step, in a form that `encode` takes.

        Args:
            states: The state at each step.
            random: The generator to draw from.
        """
        raise self._lacks("sample", "to draw observations")

    def forecast(self, belief: Floats) -> Any:
        """What `predict_observation` returns.

        Args:
            belief: The probability of each state.
        """
        raise self._lacks("forecast", "or predict the state")

    def parameter_counts(self) -> dict[str, int]:
        """The number of free parameters under each name. By default, all floating-point fields."""
        names = [each.name for each in fields(self)] if is_dataclass(self) else list(vars(self))
        tables = {name: np.asarray(getattr(self, name)) for name in names}
        return {name: table.size for name, table in tables.items() if table.dtype.kind == "f"}

    def log_prior(self, constraints: Constraints) -> float:
        """The log density, up to a constant, of any prior that `refit` applies.

        Args:
            constraints: As for `refit`.
        """
        return 0.0

    # The library calls the methods above through these, which set missing steps aside and check
    # what comes back. `BuiltIn` does without that.

    _lags = 0  # How many earlier observations each one depends on.
    _covariate_count = 0
    _reads_frames = False  # Whether it finds a data frame's columns by itself.
    _joins = False  # Whether `encode` may be given many sequences end to end.

    def _lacks(self, method: str, advice: str) -> PhonotrellisError:
        return PhonotrellisError(f"{type(self).__name__} has no {method}; define it, {advice}")

    def _points(self, values: NDArray[Any]) -> Floats:
        """The observations as points to cluster."""
        return np.asarray(values, float).reshape(len(values), -1)

    def _observed(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether anything was observed at each step."""
        if values.dtype.kind != "f" or not (missing := np.isnan(values)).any():
            return np.ones(len(values), bool)
        return np.asarray(~missing.reshape(len(values), -1).all(axis=1))

    def _condition(
        self, values: NDArray[Any], covariates: Floats | None, bounds: Integers
    ) -> NDArray[Any]:
        """Encoded sequences, with whatever else each step depends on put in its row."""
        return values

    def _score(self, values: NDArray[Any]) -> Floats:
        observed, name = self._observed(values), f"{type(self).__name__}.score"
        scores = np.zeros((len(values), self.state_count or 0))
        if observed.any():
            found = checks.as_floats(self.score(values[observed]), name)
            expected = int(observed.sum()), self.state_count
            if found.shape != expected:
                raise PhonotrellisError(
                    f"{name} gave shape {found.shape}; it must give {expected}, steps by states"
                )
            scores[observed] = found
        rule = "a log density is a number or -inf, and leaves out any dimension that is NaN"
        checks.require(scores < LARGEST_VALUE, scores, name, rule)
        return scores

    def _tabulate(self, values: NDArray[Any]) -> tuple[Table, Integers]:
        """The scores as a table, and each step's row in it."""
        return Table(self._score(values)), np.arange(len(values))

    def _refit(self, values: NDArray[Any], weights: Floats, constraints: Constraints) -> Self:
        observed = self._observed(values)
        if not observed.any():
            return self
        found = self.refit(values[observed], weights[observed], constraints)
        return self._checked(found, constraints)

    def _guess(
        self, values: NDArray[Any], random: np.random.Generator, constraints: Constraints
    ) -> Self:
        observed = self._observed(values)
        if not observed.any():
            return self
        return self._checked(self.guess(values[observed], random, constraints), constraints)

    def _checked(self, found: Self, constraints: Constraints) -> Self:
        kind = type(self).__name__
        if not isinstance(found, Emissions):
            raise PhonotrellisError(f"{kind}.refit and guess must return a new {kind}")
        for name in sorted(constraints.fixed & self.parameter_counts().keys()):
            if not np.array_equal(getattr(found, name, 0), getattr(self, name, 0)):
                raise PhonotrellisError(
                    f"{kind} changed {name!r}; it must keep what constraints.fixed names"
                )
        return found

    def _collapsed(self, values: NDArray[Any]) -> bool:
        """Whether a variance lies on its default floor, where the likelihood has no maximum."""
        return False

    def _sample(
        self, states: Integers, random: np.random.Generator, covariates: Floats | None
    ) -> Any:
        return self.sample(states, random)

    def _forecast(self, belief: Floats, row: NDArray[Any]) -> Any:
        """As `forecast`. `row` is the step in question, as `_condition` gives it."""
        return self.forecast(belief)


class BuiltIn(Emissions):
    """The library's own emissions, whose methods deal with missing observations themselves."""

    _joins = True

    def _score(self, values: NDArray[Any]) -> Floats:
        return self.score(values)

    def _refit(self, values: NDArray[Any], weights: Floats, constraints: Constraints) -> Self:
        return self.refit(values, weights, constraints)

    def _guess(
        self, values: NDArray[Any], random: np.random.Generator, constraints: Constraints
    ) -> Self:
        return self.guess(values, random, constraints)


def encode(emissions: Emissions, states: int, observations: Any) -> NDArray[Any]:
    """One sequence, encoded for a model with this many states."""
    values = np.asarray(emissions.encode(observations))
    if values.dtype.hasobject or not values.ndim:
        kind = type(emissions).__name__
        raise PhonotrellisError(f"{kind}.encode must give numbers, with a row for each step")
    if emissions.state_count is not None:
        return values
    if not values.shape[1]:  # Log-likelihoods of which none was observed.
        return np.zeros((len(values), states))
    if values.shape[1] != states:
        raise PhonotrellisError(
            f"the log-likelihoods have shape {values.shape}; "
            f"they must be {(len(values), states)}, steps by states"
        )
    return values


def check_emissions(emissions: Any, states: int) -> None:
    """Refuse emissions that do not suit a chain of this many states."""
    if not isinstance(emissions, Emissions):
        raise PhonotrellisError(
            "emissions must be a kind of Emissions, such as Gaussian or Poisson; "
            "wrap a table, as in Categorical(table)"
        )
    if emissions.state_count not in (None, states):
        raise PhonotrellisError(
            f"the emissions have {emissions.state_count} states, but the chain has {states}; "
            "their tables need one row for each state"
        )
