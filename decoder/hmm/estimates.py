"""Turning counts into probabilities, within the limits that the user set."""

from dataclasses import dataclass

import numpy as np

from phonotrellis.decoder.hmm.checks import Floats, Integers
from phonotrellis.errors import PhonotrellisError

LEAST_WEIGHT = 1e-200  # With less evidence than this, a state keeps the parameters that it has.


@dataclass(frozen=True)
class Limits:
    """What re-estimation must respect. `HMM.fit` and `HMM.from_labels` describe the fields."""

    fixed: frozenset[str] = frozenset()
    probability_floor: float = 0.0
    variance_floor: float | None = None
    pseudocount: float = 0.0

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


def estimate_entries(counts: Floats, old: Floats, lines: Integers, limits: Limits) -> Floats:
    """The likeliest probabilities for flat `counts`, summing to one within each of `lines`.

    A line without counts keeps its `old` values. The floor never lifts an entry above its old
    value: zeros stay zeros, and the old values are always allowed, so the likelihood cannot fall.
    """
    counts = counts + limits.pseudocount
    totals = np.bincount(lines, counts)[lines]
    seen = totals > LEAST_WEIGHT
    shares = np.divide(counts, totals, out=old.copy(), where=seen)
    floors = np.minimum(old, limits.probability_floor)
    floored = np.zeros(len(old), bool)
    estimates = shares
    while (low := ~floored & (estimates < floors)).any():
        floored |= low
        spare = 1 - np.bincount(lines, floors * floored)
        free = np.maximum(np.bincount(lines, shares * ~floored), LEAST_WEIGHT)
        estimates = np.where(floored, floors, shares * (spare / free)[lines])
    return estimates


def estimate_rows(counts: Floats, old: Floats, limits: Limits) -> Floats:
    """As `estimate_entries`, for a table whose last axis sums to one."""
    lines = np.arange(old.size) // old.shape[-1]
    return estimate_entries(counts.ravel(), old.ravel(), lines, limits).reshape(old.shape)
