"""The four structures of a Gaussian's covariance: diagonal, full, spherical and tied."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats
from phonotrellis.decoder.hmm.inputs.constraints import LEAST_WEIGHT
from phonotrellis.errors import PhonotrellisError

_NEAR_THE_FLOOR = 1.01


@dataclass(frozen=True, eq=False)
class Covariances:
    """Checked variances, in the shape that users give them, for means of shape `shape`."""

    values: Floats
    structure: str
    shape: tuple[int, ...]

    @classmethod
    def checked(cls, variances: Any, covariance: Any, shape: tuple[int, ...]) -> "Covariances":
        """From the arguments of `Gaussian`. The last axis of `shape` is the dimensions."""
        if covariance not in (None, "spherical", "tied"):
            raise PhonotrellisError(
                f'covariance is {covariance!r:.40}; give "spherical" or "tied", '
                "or leave it out for diagonal or full ones, which their shape tells apart"
            )
        values, full = checks.parameters(variances, "variances"), (*shape, shape[-1])
        given = values.shape
        structure = covariance or ("full" if values.ndim > len(shape) else "diagonal")
        shapes = {"diagonal": shape, "full": full, "spherical": shape[:-1], "tied": full[-2:]}
        if shape[-1] == 1 and given == {"diagonal": shape[:-1], "tied": ()}.get(structure):
            values = values.reshape(shapes[structure])
        if values.shape != shapes[structure]:
            other = "" if covariance else f", or {full} for full covariances"
            raise PhonotrellisError(
                f"variances has shape {given}; "
                f"to suit the means it must be {shapes[covariance or 'diagonal']}{other}"
            )
        if structure in ("full", "tied"):
            values = _positive_definite(values)
        else:
            checks.require(values > 0, values, "variances", "a variance must be above 0")
        return cls(checks.read_only(values), structure, shape)

    @property
    def correlated(self) -> bool:
        return self.structure in ("full", "tied")

    @property
    def by_state(self) -> Floats:
        """Each state's diagonal, or its matrix if the dimensions are correlated."""
        if self.structure in ("diagonal", "full"):
            return self.values
        if self.correlated:
            return np.broadcast_to(self.values, (*self.shape, self.shape[-1]))
        return np.broadcast_to(self.values[:, None], self.shape)

    @property
    def matrices(self) -> Floats:
        """Each state's matrix."""
        return (
            self.by_state if self.correlated else self.by_state[..., None] * np.eye(self.shape[1])
        )

    @property
    def parameter_count(self) -> int:
        if not self.correlated:
            return self.values.size
        return self.values.size // self.shape[-1] * (self.shape[-1] + 1) // 2

    def noise(self, states: checks.Integers, random: np.random.Generator) -> Floats:
        """A draw of mean zero for each of `states`."""
        noise = random.standard_normal((len(states), self.shape[1]))
        if not self.correlated:
            return noise * np.sqrt(self.by_state)[states]
        for state, steps in checks.groups(states):
            noise[steps] = noise[steps] @ np.linalg.cholesky(self.by_state[state]).T
        return noise

    def alike(self, variance: Floats) -> Floats:
        """Values of this structure that give every state this variance in each dimension."""
        one = np.diag(variance) if self.correlated else variance
        spherical = self.structure == "spherical"
        return np.broadcast_to(variance.mean() if spherical else one, self.values.shape)

    def reaches(self, floors: Floats) -> bool:
        """Whether a variance is as low as `floors` allow, in some direction."""
        floors = np.full_like(floors, floors.mean()) if self.structure == "spherical" else floors
        units = np.outer(np.sqrt(floors), np.sqrt(floors))
        return bool(np.linalg.eigvalsh(self.matrices / units).min() < _NEAR_THE_FLOOR)

    def estimate(self, mass: Floats, scatter: Floats, floors: Floats) -> Floats:
        """The likeliest values of this structure.

        A floor never lifts a variance above its old value, for that could lower the likelihood.

        Args:
            mass: The weight of the data, as states by dimensions or by one.
            scatter: Each state's mean squared residuals: a diagonal, or a matrix.
            floors: The least variance in each dimension.
        """
        if not self.correlated and scatter.ndim == 3:
            scatter = np.diagonal(scatter, axis1=1, axis2=2)
        mass = mass[..., None] if self.correlated else mass
        if (pooled := {"tied": 0, "spherical": 1}.get(self.structure)) is not None:
            total = np.broadcast_to(mass, scatter.shape).sum(axis=pooled)
            mass, scatter = total, (mass * scatter).sum(axis=pooled) / (total + LEAST_WEIGHT**1.5)
        if self.correlated:
            units = np.outer(np.sqrt(floors), np.sqrt(floors))
            spreads, axes = np.linalg.eigh(scatter / units)
            least = np.minimum(1.0, np.linalg.eigvalsh(self.values / units)[..., :1])
            found = (axes * np.maximum(spreads, least)[..., None, :]) @ axes.mT * units
        else:
            floor = floors.mean() if self.structure == "spherical" else floors
            found = np.maximum(scatter, np.minimum(floor, self.values))
        return np.where(mass > LEAST_WEIGHT, found, self.values)


def _positive_definite(matrices: Floats) -> Floats:
    deviations = np.sqrt(np.abs(np.diagonal(matrices, axis1=-2, axis2=-1)))
    slack = checks.SUM_TOLERANCE * deviations[..., None] * deviations[..., None, :]
    symmetric = np.abs(matrices - matrices.mT) <= slack
    checks.require(symmetric, matrices, "variances", "a covariance matrix must be symmetric")
    matrices = matrices / 2 + matrices.mT / 2
    if not _has_root(matrices):
        index = next(at for at in np.ndindex(matrices.shape[:-2]) if not _has_root(matrices[at]))
        raise PhonotrellisError(
            f"{checks.entry('variances', index)} is not positive definite; "
            "raise its diagonal, or drop a dimension that the others determine"
        )
    return matrices


def _has_root(matrices: Floats) -> bool:
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return False
    return True
