"""Shifts of the means toward what is left of one speaker's ways once their features are mapped."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.gmm import Mixtures
from phonotrellis.decoder.acoustic.statistics import Moments, Occupancy, gaussian_moments
from phonotrellis.decoder.jit.kernel import bare_kernel

_FOLDS = 5
_FAMILY_FRAMES, _STATE_FRAMES = 60.0, 30.0  # The model's own weight against the speaker's frames.


def accented(
    mixtures: Mixtures, clips: Sequence[NDArray[np.float32]], paths: Sequence[NDArray[np.int32]]
) -> list[NDArray[np.float32]]:
    """For each of a speaker's clips, a shift for each state, learnt from most of the other clips.

    A clip that learnt from its own path would only be confirmed in its mistakes.
    """
    folds = min(_FOLDS, len(clips))
    leads = np.zeros((folds, mixtures.states, 3, mixtures.means.shape[1]), np.float32)
    for fold, own in enumerate(leads):
        occupancy = Occupancy.of_path(np.concatenate(paths[fold::folds]), mixtures.states)
        moments = gaussian_moments(mixtures, np.concatenate(clips[fold::folds]), occupancy)
        _add_leads(moments, mixtures.owner, mixtures.means, mixtures.variances, own)
    shifts = _shifts(mixtures.family, leads.sum(axis=0) - leads)
    return [shifts[n % folds] for n in range(len(clips))]


@bare_kernel
def _add_leads(
    moments: Moments,
    owner: NDArray[np.intp],
    means: NDArray[np.float32],
    variances: NDArray[np.float32],
    leads: NDArray[np.float32],
) -> None:
    """Each state's sums over its frames: of 1, of the precision, and of that times the residual."""
    for gaussian in range(len(owner)):
        count, state = moments.counts[gaussian], owner[gaussian]
        for d in range(means.shape[1] if count else 0):
            precision = 1 / variances[gaussian, d]
            leads[state, 0, d] += count
            leads[state, 1, d] += count * precision
            leads[state, 2, d] += (
                moments.sums[gaussian, d] - count * means[gaussian, d]
            ) * precision


def _shifts(family: NDArray[np.int32], leads: NDArray[np.float32]) -> NDArray[np.float32]:
    """For each fold, shift the means of each family, and then those of each state from there."""
    first = np.searchsorted(family, np.arange(family[-1] + 1))
    count, weight, lead = np.moveaxis(np.add.reduceat(leads, first, axis=1), 2, 0)
    shift = (lead / (weight + 1e-9) * count / (count + _FAMILY_FRAMES)).take(family, axis=1)
    count, weight, lead = np.moveaxis(leads, 2, 0)
    shift += (lead - shift * weight) / (weight + 1e-9) * count / (count + _STATE_FRAMES)
    return np.asarray(shift)
