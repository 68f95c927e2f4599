"""New mixtures from statistics."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.gmm import Mixtures
from phonotrellis.decoder.acoustic.statistics import Moments

_LEAST_VARIANCE = 1e-6
_STAY_RANGE = 0.05, 0.97
_SPLIT = 0.25  # Standard deviations by which the halves of a Gaussian move apart.


def fit_singles(moments: Moments, family: NDArray[np.int32], smoothing: float) -> Mixtures:
    """One Gaussian for each row. One with few frames leans on its family, and that on them all."""
    everything = moments.pooled(np.zeros(len(family), np.intp), 1)
    means, variances = _smoothed(everything, 0.0, 1.0, 1e-9, 1e-9)
    means, variances = _smoothed(
        moments.pooled(family, family[-1] + 1), means, variances, 1.0, smoothing
    )
    means, variances = _smoothed(moments, means[family], variances[family], 1.0, smoothing)
    return Mixtures.single(means, variances, family)


def reestimate(
    old: Mixtures, moments: Moments, *, smoothing: float = 0.0, least_frames: float = 0.0
) -> Mixtures:
    """The maximisation step. With no options it is plain Baum-Welch.

    Variances are pulled by `smoothing` frames toward their family's average. A Gaussian with under
    `least_frames` is dropped unless it is its state's heaviest, and a state with none is kept.
    """
    counts, family = moments.counts, old.family[old.owner]
    scatter = moments.squares - moments.sums**2 / np.maximum(counts, 1e-9)[:, None]
    within = Moments(counts, scatter, scatter).pooled(family, family[-1] + 1)
    overall = scatter.sum(axis=0) / counts.sum()
    typical = (within.sums + smoothing * overall) / (within.counts[:, None] + smoothing + 1e-9)
    means, variances = _smoothed(moments, old.means, typical[family], smoothing / 10, smoothing)
    totals = np.add.reduceat(counts, old.first[:-1])[old.owner]
    unseen = counts < 1e-3
    means[unseen], variances[unseen] = old.means[unseen], old.variances[unseen]
    weights = np.where(totals > 1e-3, counts + 1e-9, old.weights)
    kept = (counts >= least_frames) | (totals <= 1e-3) | (_ranks(old, weights) == 0)
    return _assemble(old, old.owner[kept], weights[kept], means[kept], variances[kept])


def with_durations(
    mixtures: Mixtures, stays: NDArray[np.float64], visits: NDArray[np.float64], smoothing: float
) -> Mixtures:
    """Re-estimate how long each state lasts, pulled by `smoothing` frames toward the average."""
    weight = smoothing + 1e-9
    stay = (stays + weight * stays.sum() / visits.sum()) / (visits + weight)
    return replace(mixtures, stay=stay.clip(*_STAY_RANGE).astype(np.float32))


def grow(old: Mixtures, counts: NDArray[np.float64], total: float, least_frames: float) -> Mixtures:
    """Split the heaviest Gaussians, toward `total` in all, given each state's frame `counts`.

    States share the total by a low power of their counts, and each at most doubles.
    """
    share = counts**0.3
    wanted = np.minimum(np.round(total * share / share.sum()), counts / least_frames)
    split = _ranks(old, old.weights) < (wanted.astype(int) - np.diff(old.first))[old.owner]
    split &= old.weights * counts[old.owner] >= 1.5 * least_frames
    source = np.repeat(np.arange(len(split)), 1 + split)
    side = split[source] * np.where(np.diff(source, prepend=-1), 1, -1)
    direction = np.random.default_rng(len(split)).standard_normal(old.means.shape)[source]
    means = old.means[source] + _SPLIT * side[:, None] * direction * np.sqrt(old.variances[source])
    weights = (old.weights / (1 + split))[source]
    return _assemble(old, old.owner[source], weights, means, old.variances[source])


def shift_means(old: Mixtures, moments: Moments, prior_frames: float) -> Mixtures:
    """Move each mean toward new frames, against `prior_frames` of the old ones."""
    means, _ = _smoothed(moments, old.means, old.variances, prior_frames, prior_frames)
    return replace(old, means=means.astype(np.float32))


def _smoothed(
    moments: Moments,
    means: NDArray[np.floating] | float,
    variances: NDArray[np.floating] | float,
    mean_frames: float,
    variance_frames: float,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    counts = np.maximum(moments.counts, 1e-12)[:, None]
    centre = (moments.sums + mean_frames * means) / (counts + mean_frames)
    scatter = moments.squares - centre * (2 * moments.sums - counts * centre)
    spread = (scatter + variance_frames * variances) / (counts + variance_frames)
    return centre, np.maximum(spread, _LEAST_VARIANCE)


def _ranks(mixtures: Mixtures, weights: NDArray[np.floating]) -> NDArray[np.intp]:
    """Each Gaussian's place within its state, from 0 for the heaviest."""
    ranks = np.empty(len(weights), np.intp)
    ranks[np.lexsort((-weights, mixtures.owner))] = np.arange(len(weights))
    return ranks - mixtures.first[mixtures.owner]


def _assemble(
    old: Mixtures,
    owner: NDArray[np.intp],
    weights: NDArray[np.floating],
    means: NDArray[np.floating],
    variances: NDArray[np.floating],
) -> Mixtures:
    return replace(
        old,
        first=np.searchsorted(owner, np.arange(old.states + 1)).astype(np.int32),
        weights=(weights / np.bincount(owner, weights)[owner]).astype(np.float32),
        means=means.astype(np.float32),
        variances=variances.astype(np.float32),
    )
