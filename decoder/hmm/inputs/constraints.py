"""What estimation must respect (fixed parameters, floors, priors), and probabilities from counts.

Under a Dirichlet prior, the maximum a posteriori (MAP) estimate adds each concentration, less one,
to its count. The sticky prior is that of Fox, Sudderth, Jordan and Willsky (2011).
"""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phonotrellis.decoder.hmm.inputs import checks
from phonotrellis.decoder.hmm.inputs.checks import Floats, Integers
from phonotrellis.errors import PhonotrellisError

LEAST_WEIGHT = 1e-200  # With less evidence than this, a state keeps the parameters that it has.


@dataclass(frozen=True, eq=False, kw_only=True)
class Dirichlet:
    """Dirichlet priors on a model's tables of probabilities.

    Each concentration is a number, or an array that broadcasts to its table. 1 is flat, and
    anything above 1 acts as that many extra counts. Probabilities of zero stay zero.

    Args:
        start: The concentration of the first state's distribution.
        transitions: That of each row of each transition matrix.
        stickiness: Added to the concentration of staying in a state; a number or one a state.
        emissions: That of each state's symbol probabilities or mixture weights.
        durations: That of each state's durations, in a `SemiMarkovHMM`.

    Raises:
        PhonotrellisError: If a concentration is under 1, where the posterior has no maximum.
    """

    start: ArrayLike = 1
    transitions: ArrayLike = 1
    stickiness: ArrayLike = 0
    emissions: ArrayLike = 1
    durations: ArrayLike = 1

    def __post_init__(self) -> None:
        for each in fields(self):
            table = checks.parameters(getattr(self, each.name), each.name)
            rule = f"it must be {each.default} or more"
            checks.require(table >= np.array(each.default), table, each.name, rule)
            vars(self)[each.name] = checks.read_only(table)


FLAT = Dirichlet()


@dataclass(frozen=True)
class Constraints:
    """What an M step must respect. `HMM.fit` and `HMM.from_labels` describe the attributes.

    Attributes:
        fixed: The names of the parameters to leave as they are.
        probability_floor: The least probability.
        variance_floor: The least variance, or None to suit the data.
        pseudocount: Added to every count.
        prior: Dirichlet priors.
    """

    fixed: frozenset[str] = frozenset()
    probability_floor: float = 0.0
    variance_floor: float | None = None
    pseudocount: float = 0.0
    prior: Dirichlet = FLAT
    _tables: dict[Any, Floats] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not 0 <= self.probability_floor < 1:
            raise PhonotrellisError(
                f"probability_floor is {self.probability_floor}; give a number from 0 to under 1"
            )
        if self.variance_floor is not None and not 0 < self.variance_floor < np.inf:
            raise PhonotrellisError(
                f"variance_floor is {self.variance_floor}; give a finite number above 0"
            )
        if not 0 <= self.pseudocount < np.inf:
            raise PhonotrellisError(
                f"pseudocount is {self.pseudocount}; give a finite number, 0 or more"
            )
        if not isinstance(self.prior, Dirichlet):
            raise PhonotrellisError(
                f"prior is {self.prior!r:.40}; give a Dirichlet, such as Dirichlet(stickiness=10)"
            )

    @property
    def _adds_counts(self) -> bool:
        return self.prior is not FLAT or self.pseudocount > 0

    @property
    def _unused_priors(self) -> set[str]:
        """The prior's tables that are not flat, and whose `pseudocounts` nothing has asked for."""
        given = {f.name for f in fields(FLAT) if np.any(getattr(self.prior, f.name) != f.default)}
        return given - {name for name, _ in self._tables}

    def pseudocounts(self, name: str, shape: tuple[int, ...]) -> Floats:
        """The counts that the prior adds to a table.

        Args:
            name: The table's name in `Dirichlet`.
            shape: Its shape.
        """
        if (name, shape) in self._tables:
            return self._tables[name, shape]
        given = getattr(self.prior, name)
        extra = given if name == "stickiness" else given - 1 + self.pseudocount
        try:
            return self._tables.setdefault((name, shape), np.broadcast_to(extra, shape))
        except ValueError:
            raise PhonotrellisError(
                f"the prior's {name} has shape {given.shape}; give a number, or shape {shape}"
            ) from None


def estimate_entries(counts: Floats, old: Floats, lines: Integers, floor: float) -> Floats:
    """The likeliest probabilities for flat `counts`, summing to one within each of `lines`.

    A line without counts keeps its `old` values. The floor never lifts an entry above its old
    value: zeros stay zeros, and the old values are always allowed, so the likelihood cannot fall.
    """
    counts = counts * (old > 0)
    totals = np.bincount(lines, counts)[lines]
    estimates = shares = np.divide(counts, totals, out=old.copy(), where=totals > LEAST_WEIGHT)
    if not floor:
        return estimates
    floors, floored = np.minimum(old, floor), np.zeros(len(old), bool)
    while (low := ~floored & (estimates < floors)).any():
        floored |= low
        spare = 1 - np.bincount(lines, floors * floored)
        free = np.maximum(np.bincount(lines, shares * ~floored), LEAST_WEIGHT)
        estimates = np.where(floored, floors, shares * (spare / free)[lines])
    return estimates


def estimate_rows(counts: Floats, old: Floats, name: str, constraints: Constraints) -> Floats:
    """As `estimate_entries`, for a table whose last axis sums to one, under its prior `name`."""
    if constraints._adds_counts:
        counts = counts + constraints.pseudocounts(name, old.shape)
    lines, floor = np.arange(old.size) // old.shape[-1], constraints.probability_floor
    return estimate_entries(counts.ravel(), old.ravel(), lines, floor).reshape(old.shape)


def log_dirichlet(probabilities: Floats, pseudocounts: Floats) -> float:
    """The log density of a Dirichlet prior on the entries above zero, up to a constant."""
    if not pseudocounts.any():
        return 0.0
    possible = probabilities > 0
    return float((pseudocounts[possible] * np.log(probabilities[possible])).sum())


def free_entries(table: Floats) -> int:
    """The number of free parameters in a table whose rows sum to one and whose zeros stay."""
    return int(np.count_nonzero(table) - table.size // table.shape[-1])
