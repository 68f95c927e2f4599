"""Models with the right shape for some data, and nothing learnt yet."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from phonotrellis.decoder.hmm import checks
from phonotrellis.decoder.hmm.categorical import Categorical
from phonotrellis.decoder.hmm.emissions import Emissions, as_rows
from phonotrellis.decoder.hmm.evidence import as_sequences, for_each
from phonotrellis.decoder.hmm.gaussian import Gaussian
from phonotrellis.decoder.hmm.mixture import GaussianMixture
from phonotrellis.decoder.hmm.sensors import Sensors, split_readings
from phonotrellis.errors import PhonotrellisError

if TYPE_CHECKING:
    from phonotrellis.decoder.hmm.model import HMM

_LARGEST_NUMBER = 1000  # Larger integers with gaps between them, such as postcodes, are names.


def listed(sequences: Any, what: str = "sequences") -> list[Any]:
    """Sequences that can be read twice: once for their shape, and once to learn from."""

    def kept(steps: Any) -> Any:
        return steps if hasattr(steps, "columns") else checks.as_steps(steps, "it")

    return for_each(kept, as_sequences(sequences, what))


def distinct(sequences: Sequence[Any], kind: str) -> int | list[Hashable]:
    """The values that occur, sorted; or their count, if they are numbers that count from 0."""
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


def _uniform(*shape: int) -> checks.Floats:
    return np.full(shape, 1 / shape[-1])


def _emissions(kind: Any, sequences: list[Any], states: int, components: int) -> Emissions:
    if isinstance(kind, Mapping | list | tuple):
        kinds = dict(kind) if isinstance(kind, Mapping) else dict(enumerate(kind))
        columns = for_each(lambda steps: split_readings(steps, list(kinds)), sequences)
        sensors = {
            key: _emissions(kinds[key], [each[column] for each in columns], states, components)
            for column, key in enumerate(kinds)
        }
        return Sensors(sensors if isinstance(kind, Mapping) else list(sensors.values()))
    if kind == "categorical":
        count, names = _sized(distinct(sequences, "symbol"), "symbols")
        return Categorical(_uniform(states, count), symbols=names)
    if kind not in ("gaussian", "full"):
        raise PhonotrellisError(
            f'emissions is {kind!r:.40}; give "categorical", "gaussian" or "full", '
            "or a list of them"
        )
    rows = for_each(lambda steps: as_rows(steps, "observations"), sequences)
    dimensions = next((each.shape[1] for each in rows if each.ndim > 1), 1)
    variance = np.eye(dimensions) if kind == "full" else np.ones(dimensions)
    leading = (states,) if components == 1 else (states, components)
    means = np.zeros((*leading, dimensions))
    variances = np.broadcast_to(variance, (*leading, *variance.shape))
    if components == 1:
        return Gaussian(means, variances)
    return GaussianMixture(_uniform(*leading), means, variances)


def blank(
    make: type["HMM"], sequences: list[Any], states: Any, kind: Any, components: int, actions: Any
) -> "HMM":
    """A uniform model with the symbols, dimensions and actions that the data has."""
    count, names = _sized(states, "states")
    components = checks.whole_number(components, "components", 1)
    if kind == "categorical" and components > 1:
        raise PhonotrellisError("components applies to Gaussians; leave it out for symbols")
    transitions: Any = _uniform(count, count)
    if actions is not None:
        kinds, keys = _sized(distinct(listed(actions, "actions"), "action"), "actions")
        transitions = [transitions] * kinds if keys is None else dict.fromkeys(keys, transitions)
    emissions = _emissions(kind, sequences, count, components)
    return make(_uniform(count), transitions, emissions, states=names)
