"""Mixtures moved toward what is left of one speaker's ways once their features are mapped."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.mixtures import Mixtures
from phonotrellis.decoder.acoustic.statistics import Occupancy, gaussian_moments

_FOLDS = 5
_FAMILY_FRAMES, _STATE_FRAMES = 60.0, 30.0  # The model's own weight against the speaker's frames.


def accented(
    mixtures: Mixtures, clips: Sequence[NDArray[np.float32]], paths: Sequence[NDArray[np.int32]]
) -> list[Mixtures]:
    """For each of a speaker's clips, mixtures that have learnt from most of the others.

    A clip that learnt from its own path would only be confirmed in its mistakes.
    """
    folds = min(_FOLDS, len(clips))
    parts = [
        _leads(mixtures, np.concatenate(clips[n::folds]), np.concatenate(paths[n::folds]))
        for n in range(folds)
    ]
    whole = sum(parts)
    moved = [_moved(mixtures, *(whole - part)) for part in parts]
    return [moved[n % folds] for n in range(len(clips))]


def _leads(
    mixtures: Mixtures, frames: NDArray[np.float32], path: NDArray[np.int32]
) -> NDArray[np.float64]:
    """Each state's sums over its frames: of 1, of the precision, and of that times the residual."""
    counts, sums, _ = gaussian_moments(mixtures, frames, Occupancy.of_path(path, mixtures.states))
    seen = np.flatnonzero(counts)
    count, precision = counts[seen, None], 1 / mixtures.variances[seen]
    rows = count, count * precision, (sums[seen] - count * mixtures.means[seen]) * precision
    states, first = np.unique(mixtures.owner[seen], return_index=True)
    totals = np.zeros((len(rows), mixtures.states, frames.shape[1]))
    for total, terms in zip(totals, rows, strict=True):
        total[states] = np.add.reduceat(terms, first)
    return totals


def _moved(
    mixtures: Mixtures,
    counts: NDArray[np.float64],
    weights: NDArray[np.float64],
    leads: NDArray[np.float64],
) -> Mixtures:
    """Shift the means of each family, and then those of each state from there."""
    first = np.flatnonzero(np.diff(mixtures.family, prepend=-1))
    count, weight, lead = (np.add.reduceat(rows, first) for rows in (counts, weights, leads))
    shift = (lead / (weight + 1e-9) * count / (count + _FAMILY_FRAMES))[mixtures.family]
    shift += (leads - shift * weights) / (weights + 1e-9) * counts / (counts + _STATE_FRAMES)
    return mixtures.shifted(shift.astype(np.float32))
