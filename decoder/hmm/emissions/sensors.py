"""Several emissions that are independent given the state, so that their densities multiply."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm.emissions.base import BuiltIn, Emissions, encode
from phonotrellis.decoder.hmm.inputs import checks, frames
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers
from phonotrellis.decoder.hmm.inputs.constraints import Constraints
from phonotrellis.errors import PhonotrellisError


def split_readings(observations: Any, keys: Sequence[Hashable]) -> list[Any]:
    """Each sensor's own sequence, from steps that are rows, dictionaries or missing."""
    if frames.is_frame(observations):
        absent = [key for key in keys if key not in observations.columns]
        if not absent:
            return [observations[key] for key in keys]
        if (names := frames.column_names(observations)) and list(keys) != list(range(len(keys))):
            raise PhonotrellisError(
                f"the observations have no column {absent[0]!r}; their columns are {names!r:.80}"
            )
    steps = checks.as_steps(observations, "observations")
    if isinstance(steps, np.ndarray) and steps.shape[1:2] == (len(keys),):
        return list(steps.swapaxes(0, 1))
    rows = []
    for step, readings in enumerate(steps):
        if checks.is_missing(readings):
            readings = {}
        if isinstance(readings, Mapping):
            for key in readings.keys() - keys:
                raise PhonotrellisError(
                    f"step {step}: unknown sensor {key!r}; the sensors are {list(keys)}"
                )
            readings = [readings.get(key) for key in keys]
        row = list(readings) if isinstance(readings, Iterable) else [readings]
        if len(row) != len(keys):
            raise PhonotrellisError(
                f"step {step} has {len(row)} readings for {len(keys)} sensors; "
                "give None for a missing one"
            )
        rows.append(row)
    return [[row[column] for row in rows] for column in range(len(keys))]


@dataclass(frozen=True, eq=False, init=False)
class Sensors(BuiltIn):
    """Several emissions, all observed at each step, and independent given the state.

    A step is a row with one reading for each sensor, or a dictionary of those that were read.

    Args:
        sensors: A list of emissions, or a dictionary of them by name.
    """

    sensors: tuple[Emissions, ...] | dict[Hashable, Emissions]

    def __init__(self, sensors: Sequence[Emissions] | Mapping[Any, Emissions]) -> None:
        if isinstance(sensors, Mapping):
            vars(self)["sensors"] = dict(sensors)
        else:
            vars(self)["sensors"] = tuple(checks.as_steps(sensors, "sensors"))
        if not self.sensors:
            raise PhonotrellisError("sensors is empty; give at least one")
        for key, sensor in self._keyed.items():
            if not isinstance(sensor, Emissions):
                raise PhonotrellisError(
                    f"sensors[{key!r}] is not an emission; wrap its table, as in Categorical(table)"
                )
        for key, sensor in self._keyed.items():
            if sensor.state_count not in (None, self.state_count):
                raise PhonotrellisError(
                    f"sensors[{key!r}] has {sensor.state_count} states, "
                    f"but an earlier sensor has {self.state_count}"
                )
        each = self._keyed.values()
        counts = {sensor._covariate_count for sensor in each} - {0}
        if len(counts) > 1:
            raise PhonotrellisError(
                f"the sensors take {sorted(counts)} covariates; all must take the same"
            )
        vars(self).update(
            _lags=max(sensor._lags for sensor in each),
            _covariate_count=max(counts, default=0),
            _joins=all(sensor._joins for sensor in each),
            _reads_frames=isinstance(self.sensors, dict),
        )

    @property
    def _keyed(self) -> Mapping[Any, Emissions]:
        return self.sensors if isinstance(self.sensors, dict) else dict(enumerate(self.sensors))

    @property
    def state_count(self) -> int:
        counts = (sensor.state_count for sensor in self._keyed.values())
        for count in filter(None, counts):
            return count
        raise PhonotrellisError("every sensor is a LogLikelihoods; add them up into one instead")

    def _shaped(self, values: Iterable[Any]) -> Any:
        """One value for each sensor, as a dictionary if the sensors have names."""
        if isinstance(self.sensors, dict):
            return dict(zip(self.sensors, values, strict=True))
        return tuple(values)

    def _parts(self, values: NDArray[Any]) -> Iterator[tuple[Emissions, NDArray[Any]]]:
        for field, sensor in enumerate(self._keyed.values()):
            yield sensor, values[f"f{field}"].copy()

    def encode(self, observations: Any) -> NDArray[Any]:
        """A record for each step, with a field for each sensor's values."""
        columns = split_readings(observations, list(self._keyed))
        parts = []
        for (key, sensor), column in zip(self._keyed.items(), columns, strict=True):
            try:
                parts.append(encode(sensor, self.state_count, column))
                if len(parts[-1]) != len(column):
                    raise PhonotrellisError(f"{len(column)} steps gave {len(parts[-1])} rows")
            except PhonotrellisError as error:
                raise PhonotrellisError(f"sensor {key!r}: {error}") from error
        return _records(parts)

    def _condition(
        self, values: NDArray[Any], covariates: Floats | None, bounds: Integers
    ) -> NDArray[Any]:
        if not (self._lags or self._covariate_count):
            return values
        parts = self._parts(values)
        return _records([sensor._condition(part, covariates, bounds) for sensor, part in parts])

    def _observed(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        each = [sensor._observed(part) for sensor, part in self._parts(values)]
        return np.asarray(np.any(each, axis=0))

    def score(self, values: NDArray[Any]) -> Floats:
        scores = np.zeros((len(values), self.state_count))
        for sensor, part in self._parts(values):
            scores += sensor._score(part)
        return scores

    def sample(self, states: Integers, random: np.random.Generator) -> list[Any]:
        return self._sample(states, random, None)

    def _sample(
        self, states: Integers, random: np.random.Generator, covariates: Floats | None
    ) -> list[Any]:
        columns = [sensor._sample(states, random, covariates) for sensor in self._keyed.values()]
        columns = [[None] * len(states) if column is None else column for column in columns]
        return [self._shaped(row) for row in zip(*columns, strict=True)]

    def forecast(self, belief: Floats) -> Any:
        return self._shaped(sensor.forecast(belief) for sensor in self._keyed.values())

    def _forecast(self, belief: Floats, row: NDArray[Any]) -> Any:
        return self._shaped(sensor._forecast(belief, part) for sensor, part in self._parts(row))

    def refit(self, values: NDArray[Any], weights: Floats, constraints: Constraints) -> Self:
        sensors = (each._refit(part, weights, constraints) for each, part in self._parts(values))
        return replace(self, sensors=self._shaped(sensors))

    def _collapsed(self, values: NDArray[Any]) -> bool:
        return any(sensor._collapsed(part) for sensor, part in self._parts(values))

    def guess(
        self, values: NDArray[Any], random: np.random.Generator, constraints: Constraints
    ) -> Self:
        sensors = (each._guess(part, random, constraints) for each, part in self._parts(values))
        return replace(self, sensors=self._shaped(sensors))

    def parameter_counts(self) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for sensor in self._keyed.values():
            counts.update(sensor.parameter_counts())
        return dict(counts)

    def log_prior(self, constraints: Constraints) -> float:
        return sum(sensor.log_prior(constraints) for sensor in self._keyed.values())


def _records(parts: list[NDArray[Any]]) -> NDArray[Any]:
    records = np.empty(len(parts[0]), [("", part.dtype, part.shape[1:]) for part in parts])
    for field, part in enumerate(parts):
        records[f"f{field}"] = part
    return records
