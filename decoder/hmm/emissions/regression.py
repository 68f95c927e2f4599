"""Markov-switching regression (Goldfeld and Quandt 1973) and vector autoregression.

In state s, y[t] = intercepts[s] + coefficients[s] @ covariates[t]
+ the sum over lags k of autoregression[s, k] @ y[t - 1 - k] + Gaussian noise. The likelihood is
conditional on the first observations of a sequence, which have no earlier ones to depend on.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phonotrellis.decoder.hmm.emissions import clustering, least_squares
from phonotrellis.decoder.hmm.emissions.base import BuiltIn, Moments, mixed_moments
from phonotrellis.decoder.hmm.emissions.covariances import Covariances
from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers
from phonotrellis.decoder.hmm.inputs.constraints import Constraints
from phonotrellis.decoder.hmm.kernels import densities, sequences
from phonotrellis.errors import PhonotrellisError

_RELATIVE_FLOOR = 1e-10  # A good regression leaves very little of the data's variance.
_GUESS_STEPS_PER_TERM = 10


@dataclass(frozen=True, eq=False, init=False)
class GaussianRegression(BuiltIn):
    """Normal emissions whose mean is linear in covariates, in earlier observations, or in both.

    A step that lacks any of those regressors is conditioned on: it says nothing of the state.

    Args:
        intercepts: States by dimensions; or, with one dimension, a number for each state.
        variances: Those of the residuals, as in `Gaussian`.
        coefficients: [state, dimension, covariate]; or, with one dimension, [state, covariate].
        autoregression: [state, lag, dimension, earlier dimension]; or, with one dimension,
            [state, lag]. The first lag is the step before.
        covariance: As in `Gaussian`.
    """

    intercepts: Floats
    variances: Floats
    coefficients: Floats | None
    autoregression: Floats | None
    covariance: str | None
    _covariances: Covariances = field(init=False, repr=False)

    def __init__(
        self,
        intercepts: ArrayLike,
        variances: ArrayLike,
        *,
        coefficients: ArrayLike | None = None,
        autoregression: ArrayLike | None = None,
        covariance: str | None = None,
    ) -> None:
        intercepts = checks.by_state(intercepts, "intercepts")
        states, size = intercepts.shape
        checked = Covariances.checked(variances, covariance, intercepts.shape)
        slopes = _table(coefficients, "coefficients", (states, size, "covariates"))
        lagged = _table(autoregression, "autoregression", (states, "lags", size, size))
        vars(self).update(
            intercepts=intercepts,
            variances=checked.values,
            coefficients=slopes,
            autoregression=lagged,
            covariance=covariance,
            _covariances=checked,
            _covariate_count=0 if slopes is None else slopes.shape[2],
            _lags=0 if lagged is None else lagged.shape[1],
        )

    @property
    def state_count(self) -> int:
        return len(self.intercepts)

    @cached_property
    def _blocks(self) -> dict[str, Floats]:
        """Each table that there is, as [state, dimension, term]."""
        blocks = {"intercepts": self.intercepts[..., None]}
        if self.coefficients is not None:
            blocks["coefficients"] = self.coefficients
        if self.autoregression is not None:
            lagged = self.autoregression.swapaxes(1, 2)
            blocks["autoregression"] = lagged.reshape(*self.intercepts.shape, -1)
        return blocks

    @cached_property
    def _matrix(self) -> Floats:
        return np.concatenate(list(self._blocks.values()), axis=2)

    @property
    def _regressors(self) -> int:
        return int(self._matrix.shape[2]) - 1

    def encode(self, observations: Any) -> Floats:
        return checks.as_vectors(observations, self.intercepts.shape[1])

    def _condition(self, values: Floats, covariates: Floats | None, bounds: Integers) -> Floats:
        """Rows of the covariates, the earlier observations, and then the observation itself."""
        parts = [(covariates, 0)] if self._covariate_count and covariates is not None else []
        parts += [(values, lag) for lag in (*range(1, self._lags + 1), 0)]
        rows, column = np.empty((len(values), sum(part.shape[1] for part, _ in parts))), 0
        for part, lag in parts:
            sequences.place_columns(part, lag, bounds, rows, column)
            column += part.shape[1]
        return rows

    def _observed(self, values: Floats) -> NDArray[np.bool_]:
        observed = np.zeros(len(values), bool)
        for _, steps in least_squares.patterns(values, self._regressors):
            observed[steps] = True
        return observed

    def score(self, values: Floats) -> Floats:
        """As `Emissions.score`, for rows of the regressors and then the observation."""
        values = checks.as_vectors(values, self._regressors + self.intercepts.shape[1])
        return self._score(values)

    def _score(self, values: Floats) -> Floats:
        return least_squares.score(values, self._matrix, self._covariances.matrices)

    def sample(self, states: Integers, random: np.random.Generator) -> Floats:
        """As `Emissions.sample`, with any covariates and the steps before the first at zero."""
        return self._sample(states, random, None)

    def _sample(
        self, states: Integers, random: np.random.Generator, covariates: Floats | None
    ) -> Floats:
        values = self.intercepts[states] + self._covariances.noise(states, random)
        if self.coefficients is not None and covariates is not None:
            checks.require(~np.isnan(covariates), covariates, "covariates", "sampling needs it")
            values += np.einsum("tdk,tk->td", self.coefficients[states], covariates)
        if self.autoregression is not None:
            densities.autoregress(self.autoregression.copy(), states, values)
        return values

    def _forecast(self, belief: Floats, row: Floats) -> Moments:
        regressors = np.append(1, row[0, : self._regressors])
        if np.isnan(regressors).any():
            raise PhonotrellisError(
                "a regression can forecast only a step whose covariates and earlier observations "
                "are all known; with lags, that is one step ahead"
            )
        return mixed_moments(belief, self._matrix @ regressors, self._covariances.by_state)

    def refit(self, values: Floats, weights: Floats, constraints: Constraints) -> Self:
        widths = [block.shape[2] for block in self._blocks.values()]
        free = np.repeat([name not in constraints.fixed for name in self._blocks], widths)
        mean, variance = clustering.overall(values)
        matrix, mass, scatter = least_squares.estimate(
            values, weights, self._matrix, self._covariances.matrices, free, mean[: len(free) - 1]
        )
        blocks = np.split(matrix, np.cumsum(widths)[:-1], axis=2)
        found: dict[str, Any] = dict(zip(self._blocks, blocks, strict=True))
        found["intercepts"] = matrix[:, :, 0]
        if self._lags:
            lagged = found["autoregression"].reshape(*self.intercepts.shape, self._lags, -1)
            found["autoregression"] = lagged.swapaxes(1, 2)
        floors = _RELATIVE_FLOOR * variance[self._regressors :]
        if constraints.variance_floor:
            floors[:] = constraints.variance_floor
        found["variances"] = self._covariances.estimate(mass, scatter, floors)
        return replace(self, **{name: found[name] for name in found.keys() - constraints.fixed})

    def _collapsed(self, values: Floats) -> bool:
        variance = clustering.overall(values)[1][self._regressors :]
        return self._covariances.reaches(_RELATIVE_FLOOR * variance)

    def guess(self, values: Floats, random: np.random.Generator, constraints: Constraints) -> Self:
        """A fit to a cluster or to a stretch of time for each state, with the pooled variance."""
        model = self
        if "variances" not in constraints.fixed:
            variance = clustering.overall(values)[1][self._regressors :]
            variance = np.maximum(variance, constraints.variance_floor or 0)
            model = replace(self, variances=self._covariances.alike(variance))
        model = model.refit(values, np.ones((len(values), self.state_count)), constraints)
        if random.random() < 0.5:
            weights = clustering.cluster_weights(values, self.state_count, random)
        else:  # Clusters miss the regimes that differ only in their slopes.
            weights = np.full((len(values), self.state_count), 1 / len(values))
            length = _GUESS_STEPS_PER_TERM * (self._regressors + 1)
            length = min(length, len(values) // self.state_count + 1)
            for column in weights.T:
                first = random.integers(max(len(values) - length, 0) + 1)
                column[first : first + length] = 1
        fixed = constraints.fixed | {"variances"}
        return model.refit(values, weights, replace(constraints, fixed=fixed))

    def parameter_counts(self) -> dict[str, int]:
        counts = {name: block.size for name, block in self._blocks.items()}
        return counts | {"variances": self._covariances.parameter_count}


def _table(values: Any, name: str, shape: tuple[int | str, ...]) -> Floats | None:
    """A table of this shape, in which the named axis has any length. Axes of 1 may be left out."""
    if values is None:
        return None
    table = given = checks.parameters(values, name)
    sizes = [-1 if isinstance(size, str) else size for size in shape]
    if table.ndim <= 2 and table.shape[:1] == shape[:1] and max(sizes[1:]) == 1:
        table = table.reshape(sizes)
    if table.ndim != len(shape) or any(
        size not in (-1, found) for size, found in zip(sizes, table.shape, strict=True)
    ):
        wanted = ", ".join(map(str, shape))
        raise PhonotrellisError(f"{name} has shape {given.shape}; it must be ({wanted})")
    return checks.read_only(table)
