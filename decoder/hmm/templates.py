"""Models with the right shape for some data, and nothing learnt yet."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phonotrellis.decoder.hmm.emissions.base import Emissions
from phonotrellis.decoder.hmm.emissions.categorical import Categorical
from phonotrellis.decoder.hmm.emissions.counts import NegativeBinomial, Poisson
from phonotrellis.decoder.hmm.emissions.exponential_families import Gamma, VonMises
from phonotrellis.decoder.hmm.emissions.gaussian import Gaussian
from phonotrellis.decoder.hmm.emissions.mixture import GaussianMixture
from phonotrellis.decoder.hmm.emissions.regression import GaussianRegression
from phonotrellis.decoder.hmm.emissions.sensors import Sensors, split_readings
from phonotrellis.decoder.hmm.inputs import checks, frames
from phonotrellis.decoder.hmm.inputs.checks import Floats
from phonotrellis.decoder.hmm.logistic import LogisticTransitions
from phonotrellis.decoder.hmm.reader import Data, first_frame, for_each
from phonotrellis.errors import PhonotrellisError

_LARGEST_NUMBER = 1000  # Larger integers with gaps between them, such as postcodes, are names.
_MOST_NUMERIC_ACTIONS = 20
_GAUSSIANS = "gaussian", "full", "tied", "spherical"
_FAMILIES: dict[str, Callable[[Floats], Emissions]] = {
    "poisson": Poisson,
    "negative_binomial": lambda ones: NegativeBinomial(ones, ones),
    "gamma": lambda ones: Gamma(ones, ones),
    "von_mises": lambda ones: VonMises(0 * ones, ones),
}
_KINDS = "categorical", *_GAUSSIANS, *_FAMILIES, "regression"


def listed(data: Data) -> Data:
    """Data that can be read more than once: for its shape, and then to learn from."""

    def kept(steps: Any) -> Any:
        return (
            steps
            if frames.is_frame(steps) or frames.is_pandas(steps)
            else checks.as_steps(steps, "it")
        )

    def each(lists: Any, function: Callable[[Any], Any]) -> Any:
        return (
            lists if lists is None or isinstance(lists, np.ndarray) else for_each(function, lists)
        )

    def optional(steps: Any) -> Any:
        return steps if steps is None else kept(steps)

    return Data(*map(each, data, (kept, kept, kept, optional)))


def _seen(sequences: Sequence[Any], kind: str) -> list[Any]:
    seen: set[Any] = set()
    for steps in sequences:
        steps = checks.as_steps(steps, f"the {kind}s")
        if isinstance(steps, np.ndarray):
            steps = (steps[:, 0] if steps.shape[1:] == (1,) else steps).tolist()
        try:
            seen.update(steps)
        except TypeError as error:
            raise PhonotrellisError(f"a {kind} must be text or a number: {error}") from error
    values = [value for value in seen if not checks.is_missing(value)]
    if not values:
        raise PhonotrellisError(f"there are no {kind}s to learn from")
    return values


def distinct(sequences: Sequence[Any], kind: str) -> int | list[Hashable]:
    """The values that occur, sorted; or their count, if they are numbers that count from 0."""
    values = _seen(sequences, kind)
    if not all(isinstance(value, int | float | np.number | np.bool_) for value in values):
        return sorted(values, key=str)
    limit = max(_LARGEST_NUMBER, len(values))
    if all(0 <= value < limit and value == int(value) for value in values):
        return int(max(values)) + 1
    return sorted(values)


def _sized(count_or_names: Any, what: str) -> tuple[int, list[Hashable] | None]:
    if isinstance(count_or_names, int | float | np.number):
        return checks.whole_number(count_or_names, what, 1), None
    names = list(checks.as_steps(count_or_names, what))
    return checks.whole_number(len(names), f"the number of {what}", 1), names


def _uniform(*shape: int) -> Floats:
    return np.full(shape, 1 / shape[-1])


def _aligned(tables: Any, what: str) -> Any:
    """Each data frame with the columns of the first."""
    names = frames.column_names(first_frame(tables))
    return for_each(lambda table: frames.select(table, names, what), tables) if names else tables


def _width(tables: Any, what: str) -> int:
    rows = for_each(lambda steps: checks.as_rows(steps, what), _aligned(tables, what))
    return next((each.shape[1] for each in rows if each.ndim > 1), 1)


def _for_each_action(matrix: Floats, actions: Any) -> Any:
    count, names = _sized(distinct(actions, "action"), "actions")
    seen = _seen(actions, "action")
    if all(isinstance(name, int | float | np.number) for name in seen):
        numbers: Any = np.array(seen, float)
        many = len(seen) > _MOST_NUMERIC_ACTIONS and (names or len(seen) < count)
        unrepeated = (numbers % 1 > 0).any() and len(seen) > max(4, sum(map(len, actions)) / 2)
        if many or unrepeated:
            raise PhonotrellisError(
                f"the actions are {len(seen):,} different numbers, and each would get its own "
                "transitions; pass measurements as covariates=, or name real actions with text"
            )
    return [matrix] * count if names is None else dict.fromkeys(names, matrix)


@dataclass(frozen=True)
class Structure:
    """The kind of model to learn. `HMM.learn` describes the fields."""

    emissions: Any
    components: int
    lags: int
    transitions: str | None

    def uniform(self, data: Data, states: Any) -> dict[str, Any]:
        """The arguments of an `HMM` with the symbols, dimensions and actions that the data has."""
        count, names = _sized(states, "states")
        kinds = _leaves(self.emissions)
        if checks.whole_number(self.components, "components", 1) > 1 and not kinds & {*_GAUSSIANS}:
            raise PhonotrellisError("components applies to Gaussians; leave it out here")
        if checks.whole_number(self.lags, "lags", 0) and "regression" not in kinds:
            raise PhonotrellisError('lags applies to emissions="regression"')
        if self.transitions not in (None, "constant", "logistic"):
            raise PhonotrellisError(
                f'transitions is {self.transitions!r:.40}; give "constant" or "logistic"'
            )
        covariates = 0 if data.covariates is None else _width(data.covariates, "covariates")
        emissions = self._emissions(self.emissions, data.sequences, count, covariates)
        transitions: Any = _uniform(count, count)
        unused = covariates and not getattr(emissions, "_covariate_count", 0)
        if self.transitions == "logistic" or (self.transitions is None and unused):
            if data.actions is not None or not covariates:
                raise PhonotrellisError("logistic transitions need covariates, and take no actions")
            slopes = np.zeros((count, count, covariates))
            transitions = LogisticTransitions(slopes[..., 0], slopes)
        elif data.actions is not None:
            transitions = _for_each_action(transitions, data.actions)
        start = _uniform(count)
        return {"start": start, "transitions": transitions, "emissions": emissions, "states": names}

    def _emissions(self, kind: Any, sequences: Any, states: int, covariates: int) -> Any:
        if isinstance(kind, Emissions):
            return kind
        if callable(kind) and not isinstance(kind, type):
            return kind(states)
        if isinstance(kind, Mapping | list | tuple):
            named = isinstance(kind, Mapping)
            kinds = dict(kind) if isinstance(kind, Mapping) else dict(enumerate(kind))
            sequences = sequences if named else _aligned(sequences, "observations")
            rows = for_each(lambda steps: split_readings(steps, list(kinds)), sequences)
            sensors = {
                key: self._emissions(kinds[key], [row[column] for row in rows], states, covariates)
                for column, key in enumerate(kinds)
            }
            return Sensors(sensors if named else list(sensors.values()))
        if not isinstance(kind, str) or kind not in _KINDS:
            raise PhonotrellisError(
                f"emissions is {getattr(kind, '__name__', kind)!r:.40}; "
                f"give {', '.join(map(repr, _KINDS))}, "
                "a function of the number of states, or a list of those"
            )
        if kind == "categorical":
            count, names = _sized(distinct(sequences, "symbol"), "symbols")
            return Categorical(_uniform(states, count), symbols=names)
        size = _width(sequences, "observations")
        if kind in _FAMILIES:
            return _FAMILIES[kind](np.ones((states, size)))
        if kind == "regression":
            return self._regression(states, size, covariates)
        leading = (states,) if self.components == 1 else (states, self.components)
        means, covariance = np.zeros((*leading, size)), kind if kind in _GAUSSIANS[2:] else None
        if kind in ("full", "tied"):
            variances = np.tile(np.eye(size), (*leading, 1, 1) if kind == "full" else 1)
        else:
            variances = np.ones(leading if kind == "spherical" else means.shape)
        if self.components == 1:
            return Gaussian(means, variances, covariance=covariance)
        return GaussianMixture(_uniform(*leading), means, variances, covariance=covariance)

    def _regression(self, states: int, size: int, covariates: int) -> GaussianRegression:
        if not (covariates or self.lags):
            raise PhonotrellisError("a regression needs covariates, lags, or both")
        return GaussianRegression(
            np.zeros((states, size)),
            np.ones(states) if size == 1 else np.tile(np.eye(size), (states, 1, 1)),
            coefficients=np.zeros((states, size, covariates)) if covariates else None,
            autoregression=np.zeros((states, self.lags, size, size)) if self.lags else None,
        )


def _leaves(kind: Any) -> set[str]:
    """The names of all the kinds of emission in a list or a dictionary of them."""
    if isinstance(kind, Mapping | list | tuple):
        return set().union(*map(_leaves, kind.values() if isinstance(kind, Mapping) else kind))
    return {kind} if isinstance(kind, str) else set()
