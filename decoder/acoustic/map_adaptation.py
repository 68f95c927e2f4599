"""Unsupervised MAP adaptation of the means to one speaker, after fMLLR has done what it can.

The Gaussians of a tied state share one shift, whose prior is the shift of its monophone state, as
in structural MAP (Shinoda and Lee, 2001). The shifts are cross-validated over the recordings.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.statistics import Moments, Occupancy, gaussian_moments
from phonotrellis.decoder.jit.kernel import bare_kernel

_FOLDS = 5
_MONOPHONE_FRAMES, _STATE_FRAMES = 60.0, 30.0  # The priors' weights.


def mean_shifts(
    gmms: Gmms, clips: Sequence[NDArray[np.float32]], paths: Sequence[NDArray[np.int32]]
) -> list[NDArray[np.float32]]:
    """For each of a speaker's clips, a shift for each state, learnt from most of the other clips.

    A clip that learnt from its own path would only be confirmed in its mistakes.
    """
    folds = min(_FOLDS, len(clips))
    residuals = np.zeros((folds, gmms.states, 3, gmms.means.shape[1]), np.float32)
    for fold, own in enumerate(residuals):
        occupancy = Occupancy.of_path(np.concatenate(paths[fold::folds]), gmms.states)
        moments = gaussian_moments(gmms, np.concatenate(clips[fold::folds]), occupancy)
        _add_residuals(moments, gmms.owner, gmms.means, gmms.variances, own)
    shifts = _shifts(gmms.monophone_state, residuals.sum(axis=0) - residuals)
    return [shifts[n % folds] for n in range(len(clips))]


@bare_kernel
def _add_residuals(
    moments: Moments,
    owner: NDArray[np.intp],
    means: NDArray[np.float32],
    variances: NDArray[np.float32],
    residuals: NDArray[np.float32],
) -> None:
    """Each state's sums over its frames: of 1, of the precision, and of that times the residual."""
    for gaussian in range(len(owner)):
        count, state = moments.counts[gaussian], owner[gaussian]
        for d in range(means.shape[1] if count else 0):
            precision = 1 / variances[gaussian, d]
            residuals[state, 0, d] += count
            residuals[state, 1, d] += count * precision
            residuals[state, 2, d] += (
                moments.sums[gaussian, d] - count * means[gaussian, d]
            ) * precision


def _shifts(
    monophone_state: NDArray[np.int32], residuals: NDArray[np.float32]
) -> NDArray[np.float32]:
    """For each fold, shift each monophone state, and then each of its tied states from there."""
    first = np.searchsorted(monophone_state, np.arange(monophone_state[-1] + 1))
    count, weight, residual = np.moveaxis(np.add.reduceat(residuals, first, axis=1), 2, 0)
    shift = (residual / (weight + 1e-9) * count / (count + _MONOPHONE_FRAMES)).take(
        monophone_state, axis=1
    )
    count, weight, residual = np.moveaxis(residuals, 2, 0)
    shift += (residual - shift * weight) / (weight + 1e-9) * count / (count + _STATE_FRAMES)
    return np.asarray(shift)
