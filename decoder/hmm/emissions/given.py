"""Emissions with no parameters: log-likelihoods that the user computes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phonotrellis.decoder.hmm.emissions.base import BuiltIn
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import LARGEST_VALUE, Floats, Integers
from phonotrellis.decoder.hmm.inputs.constraints import Constraints
from phonotrellis.errors import PhonotrellisError


@dataclass(frozen=True, eq=False)
class LogLikelihoods(BuiltIn):
    """Your own log P(observation | state), as a matrix of steps by states.

    Minus infinity is impossible; a row that is None or all NaN is missing.

    Args:
        function: Makes that matrix from one sequence of observations. Without it, the
            observations are the matrix.
    """

    function: Callable[[Any], ArrayLike] | None = None

    def __post_init__(self) -> None:
        if self.function is not None and not callable(self.function):
            raise PhonotrellisError(
                "LogLikelihoods takes a function or nothing; pass a matrix as the observations"
            )
        # A function may look at neighbouring steps, so it sees each sequence alone and as it is.
        vars(self).update(_joins=not self.function, _reads_frames=bool(self.function))

    @property
    def state_count(self) -> None:
        return None

    def encode(self, observations: Any) -> Floats:
        name = "log-likelihoods"
        given = self.function(observations) if self.function else observations
        matrix = checks.as_rows(given, name)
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

    def _observed(self, values: Floats) -> NDArray[np.bool_]:
        return np.asarray(values.any(axis=1))

    def score(self, values: Floats) -> Floats:
        return values

    def sample(self, states: Integers, random: np.random.Generator) -> None:
        """Log-likelihoods do not say how to draw an observation, so only states are sampled."""

    def forecast(self, belief: Floats) -> Any:
        raise PhonotrellisError("log-likelihoods cannot forecast an observation; predict the state")

    def refit(self, values: Floats, weights: Floats, constraints: Constraints) -> Self:
        return self

    def guess(self, values: Floats, random: np.random.Generator, constraints: Constraints) -> Self:
        return self

    def parameter_counts(self) -> dict[str, int]:
        return {}
