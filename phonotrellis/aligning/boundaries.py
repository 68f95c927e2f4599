"""Placing the boundaries of a path more exactly than the search does.

A recogniser's states see the neighbouring phones and a tenth of a second of sound, so they are free
to drift. Plain Gaussians, one for each step of each phone and fitted to the very speech in hand,
are not. Each boundary is averaged over every timing, and then drawn toward where the sound changes.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.normalisation import channel_mean
from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.scorer import make_scorer
from phonotrellis.decoder.acoustic.statistics import Occupancy, class_moments
from phonotrellis.decoder.acoustic.transitions import TransitionModel
from phonotrellis.decoder.acoustic.tying import Tying
from phonotrellis.decoder.acoustic.updates import single_gaussians
from phonotrellis.decoder.search.forward_backward import expected_ends
from phonotrellis.model.acoustic_model import AcousticModel, Features
from phonotrellis.recognition.hypothesis import Hypothesis

Ends = NDArray[np.float64]
# Frames overlap and are far from independent, so their log-likelihoods are scaled down.
_MODEL_SCALE, _PLAIN_SCALE = 0.06, 0.15
_BEAM = 15.0
_CEPSTRA = 12
_FEW_FRAMES = 2000  # Gaussians fitted to fewer learn the search's errors, so need a better start.
_SMOOTHING = 60.0  # Frames.
_PULL = 1.5  # The power of the spectral change by which the frames near a boundary are weighed.
_NEAR = np.arange(-4, 5)


def refined_ends(group: Sequence[Hypothesis], acoustic: AcousticModel) -> list[Ends]:
    """For each of one speaker's paths, the fractional frame at which it leaves each state."""
    found = [each for each in group if len(each.scores)]
    refined = iter(_refine(found, acoustic) if found else ())
    return [next(refined) if len(each.scores) else np.zeros(0) for each in group]


def _refine(group: Sequence[Hypothesis], acoustic: AcousticModel) -> list[Ends]:
    states = [each.lattice.best["state"] for each in group]
    ends = [each.lattice.best["end"].astype(float) for each in group]
    if sum(own[-1] for own in ends) < _FEW_FRAMES:
        ends = _averaged(
            ends,
            states,
            acoustic.final_gmms,
            acoustic.transitions,
            [h.features for h in group],
            _MODEL_SCALE,
        )
    # A long recording may have many speakers, so each piece keeps a little of its own mean.
    prior, prior_weight = acoustic.projection.prior_mean, acoustic.projection.prior_weight
    mean = channel_mean([each.frames for each in group], prior, prior_weight)
    clips = [_plain(h.frames.values - channel_mean([h.frames], mean, prior_weight)) for h in group]
    monophone_states = [acoustic.tying.monophone_state[path] for path in states]
    plain = _fitted(clips, monophone_states, ends, acoustic.tying)
    return list(
        map(
            _pulled,
            _averaged(
                ends,
                monophone_states,
                plain,
                TransitionModel.flat(plain.states),
                clips,
                _PLAIN_SCALE,
            ),
            clips,
        )
    )


def _plain(cepstra: Features) -> Features:
    """The first cepstra and their slopes, over the fewest frames that have one."""
    padded = cepstra[np.arange(-1, len(cepstra) + 1).clip(0, len(cepstra) - 1), :_CEPSTRA]
    both = np.hstack([padded[1:-1], padded[2:] - padded[:-2]])
    return np.pad(both, [(0, 0), (0, -both.shape[1] % 8)]) if both.shape[1] % 8 else both


def _fitted(
    clips: Sequence[Features],
    paths: Sequence[NDArray[np.int32]],
    ends: Sequence[Ends],
    tying: Tying,
) -> Gmms:
    """One Gaussian for each monophone state, from the frames that the paths give it."""
    count = len(tying.root)
    lengths = [np.diff(own.round().astype(int), prepend=0) for own in ends]
    states = np.repeat(np.concatenate(paths), np.concatenate(lengths))
    moments = class_moments(np.concatenate(clips), Occupancy.of_path(states, count))
    return single_gaussians(
        moments, np.arange(count, dtype=np.int32) // tying.states_per_phone, _SMOOTHING
    )


def _averaged(
    ends: Sequence[Ends],
    paths: Sequence[NDArray[np.int32]],
    gmms: Gmms,
    transitions: TransitionModel,
    clips: Sequence[Features],
    scale: float,
) -> list[Ends]:
    """The expected ends under `gmms`; a clip in which they find no path keeps its `ends`."""
    expected = expected_ends(paths, make_scorer(gmms), transitions, clips, scale=scale, beam=_BEAM)
    return [new if new[-1] > 0 else old for old, new in zip(ends, expected, strict=True)]


def _pulled(ends: Ends, clip: Features) -> Ends:
    """Move each end but the last toward the fastest change near it, by a frame at most."""
    change = np.linalg.norm(np.diff(clip[:, :_CEPSTRA], axis=0), axis=1) + 0.1
    near = (ends.round().astype(int)[:, None] + _NEAR).clip(1, len(change))
    shifts = near - ends[:, None]
    weights = change[near - 1] ** _PULL * np.exp(-(shifts**2) / 2)
    moved = ends + ((weights * shifts).sum(axis=1) / weights.sum(axis=1)).clip(-1, 1)
    return np.append(moved[:-1], len(clip))
