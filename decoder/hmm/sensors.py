"""Several sensors that are independent given the state."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.hmm import checks
from phonotrellis.decoder.hmm.checks import Floats, Integers
from phonotrellis.decoder.hmm.emissions import Emissions, fitted_scores
from phonotrellis.decoder.hmm.estimates import Limits
from phonotrellis.errors import PhonotrellisError


def split_readings(observations: Any, keys: Sequence[Hashable]) -> list[Any]:
    """Each sensor's own sequence, from steps that are rows, dictionaries or missing."""
    if set(keys) <= set(getattr(observations, "columns", ())):  # A data frame, in any order.
        return [observations[key] for key in keys]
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
class Sensors(Emissions):
    """A list or a dictionary of emissions, all observed at each step.

    A step is a row with one reading for each sensor, or a dictionary of those that were read.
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

    def _parts(self, codes: NDArray[Any]) -> Iterator[tuple[Emissions, NDArray[Any]]]:
        for field, sensor in enumerate(self._keyed.values()):
            yield sensor, codes[f"f{field}"].copy()

    def learnable(self) -> frozenset[str]:
        return frozenset().union(*(sensor.learnable() for sensor in self._keyed.values()))

    def encode(self, observations: Any) -> NDArray[Any]:
        """A record for each step, with a field for each sensor's codes."""
        columns = split_readings(observations, list(self._keyed))
        parts = []
        for (key, sensor), column in zip(self._keyed.items(), columns, strict=True):
            try:
                part = sensor.encode(column)
                if sensor.state_count is None:
                    part = fitted_scores(part, self.state_count, len(column))
            except PhonotrellisError as error:
                raise PhonotrellisError(f"sensor {key!r}: {error}") from error
            parts.append(part)
        codes = np.empty(len(parts[0]), [("", part.dtype, part.shape[1:]) for part in parts])
        for field, part in enumerate(parts):
            codes[f"f{field}"] = part
        return codes

    def encode_joined(self, sequences: Sequence[Any]) -> NDArray[Any] | None:
        if all(sensor.encode_joined([]) is not None for sensor in self._keyed.values()):
            return super().encode_joined(sequences)
        return None

    def score(self, codes: NDArray[Any]) -> Floats:
        scores = np.zeros((len(codes), self.state_count))
        for sensor, part in self._parts(codes):
            scores += sensor.score(part)
        return scores

    def sample(self, states: Integers, random: np.random.Generator) -> list[Any]:
        columns = [sensor.sample(states, random) for sensor in self._keyed.values()]
        columns = [[None] * len(states) if column is None else column for column in columns]
        return [self._shaped(row) for row in zip(*columns, strict=True)]

    def forecast(self, belief: Floats) -> Any:
        return self._shaped(sensor.forecast(belief) for sensor in self._keyed.values())

    def refit(self, codes: NDArray[Any], beliefs: Floats, limits: Limits) -> Self:
        sensors = (sensor.refit(part, beliefs, limits) for sensor, part in self._parts(codes))
        return replace(self, sensors=self._shaped(sensors))

    def guess(self, codes: NDArray[Any], random: np.random.Generator, limits: Limits) -> Self:
        sensors = (sensor.guess(part, random, limits) for sensor, part in self._parts(codes))
        return replace(self, sensors=self._shaped(sensors))
