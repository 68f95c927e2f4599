"""The maximisation step of Baum-Welch for GMMs, mixture splitting, and MAP adaptation of means.

Rabiner, "A tutorial on hidden Markov models", 1989; Gauvain and Lee, "Maximum a posteriori
estimation for multivariate Gaussian mixture observations of Markov chains", 1994.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.statistics import Moments

_LEAST_VARIANCE = 1e-6
_SPLIT = 0.25  # Standard deviations by which the halves of a Gaussian move apart.


def single_gaussians(
    moments: Moments, monophone_state: NDArray[np.int32], smoothing: float
) -> Gmms:
    """One Gaussian a row, smoothed toward its monophone state, and that toward the whole corpus."""
    everything = moments.pooled(np.zeros(len(monophone_state), np.intp), 1)
    means, variances = _smoothed(everything, 0.0, 1.0, 1e-9, 1e-9)
    means, variances = _smoothed(
        moments.pooled(monophone_state, monophone_state[-1] + 1), means, variances, 1.0, smoothing
    )
    means, variances = _smoothed(
        moments, means[monophone_state], variances[monophone_state], 1.0, smoothing
    )
    return Gmms.single(means, variances, monophone_state)


def reestimate(
    old: Gmms, moments: Moments, *, smoothing: float = 0.0, least_frames: float = 0.0
) -> Gmms:
    """The maximisation step. With no options it is plain Baum-Welch.

    Variances are pulled by `smoothing` frames toward their monophone state's average. A Gaussian
    with under `least_frames` is dropped unless it is its state's heaviest.
    """
    counts, monophone_state = moments.counts, old.monophone_state[old.owner]
    scatter = moments.squares - moments.sums**2 / np.maximum(counts, 1e-9)[:, None]
    within = Moments(counts, scatter, scatter).pooled(monophone_state, monophone_state[-1] + 1)
    overall = scatter.sum(axis=0) / counts.sum()
    typical = (within.sums + smoothing * overall) / (within.counts[:, None] + smoothing + 1e-9)
    means, variances = _smoothed(
        moments, old.means, typical[monophone_state], smoothing / 10, smoothing
    )
    totals = np.add.reduceat(counts, old.first[:-1])[old.owner]
    unseen = counts < 1e-3
    means[unseen], variances[unseen] = old.means[unseen], old.variances[unseen]
    weights = np.where(totals > 1e-3, counts + 1e-9, old.weights)
    kept = (counts >= least_frames) | (totals <= 1e-3) | (_ranks(old, weights) == 0)
    return _assemble(old, old.owner[kept], weights[kept], means[kept], variances[kept])


def split_gaussians(
    old: Gmms, counts: NDArray[np.float64], total: float, least_frames: float
) -> Gmms:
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


def map_means(old: Gmms, moments: Moments, prior_frames: float) -> Gmms:
    """MAP adaptation: move each mean toward new frames, against `prior_frames` of the old."""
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


def _ranks(gmms: Gmms, weights: NDArray[np.floating]) -> NDArray[np.intp]:
    """Each Gaussian's place within its state, from 0 for the heaviest."""
    ranks = np.empty(len(weights), np.intp)
    ranks[np.lexsort((-weights, gmms.owner))] = np.arange(len(weights))
    return ranks - gmms.first[gmms.owner]


def _assemble(
    old: Gmms,
    owner: NDArray[np.intp],
    weights: NDArray[np.floating],
    means: NDArray[np.floating],
    variances: NDArray[np.floating],
) -> Gmms:
    return replace(
        old,
        first=np.searchsorted(owner, np.arange(old.states + 1)).astype(np.int32),
        weights=(weights / np.bincount(owner, weights)[owner]).astype(np.float32),
        means=means.astype(np.float32),
        variances=variances.astype(np.float32),
    )
