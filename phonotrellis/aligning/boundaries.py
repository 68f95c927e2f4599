"""Placing the boundaries of phones more exactly than the search does.

A recogniser's states see the neighbouring phones and much of the sound around, so they are free to
drift. Monophone Gaussians on 10 ms cepstra, fitted to the very speech in hand, are not. Each
boundary is its expected position under those, drawn toward where the spectrum changes fastest.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.front_end import Frames
from phonotrellis.audio.features.mfcc import Mfcc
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
_MODEL_SCALE, _PLAIN_SCALE = 0.06, 0.12
_BEAM = 15.0
_ROUNDS = 5
_REACH = 6  # Frames that a boundary may move: plain Gaussians cannot tell music from speech.
_LAG = 1.0  # Frames by which an encoder's boundaries come late, as set against phoneticians'.
_CEPSTRA, _CURVED = 12, 8
_STATES = 3  # For each phone, however many the search has.
_FEW_SECONDS = 20.0  # Gaussians fitted to less learn the search's errors, so need a better start.
_SMOOTHING = 60.0  # Frames.
_PULL = 2.0  # The power of the spectral change by which the frames near a boundary are weighed.
_NEAR = np.arange(-4, 5)


def refined_ends(group: Sequence[Hypothesis], acoustic: AcousticModel) -> list[Ends]:
    """For each of one speaker's paths, the fractional frame at which it leaves each phone."""
    found = [each for each in group if len(each.scores)]
    refined = iter(_refine(found, acoustic) if found else ())
    return [next(refined) if len(each.scores) else np.zeros(0) for each in group]


def _refine(group: Sequence[Hypothesis], acoustic: AcousticModel) -> list[Ends]:
    tying, finer = acoustic.tying, acoustic.front_end.size // Mfcc.size
    paths = [each.lattice.best["state"] for each in group]
    ends = [each.lattice.best["end"].astype(float) for each in group]
    if sum(each.frames.seconds for each in group) < _FEW_SECONDS:
        model, features = (acoustic.final_gmms, acoustic.transitions), [e.features for e in group]
        ends = _averaged(ends, paths, *model, features, _MODEL_SCALE)
    # A long recording may have many speakers, so each piece keeps a little of its own mean.
    frames, weight = [each.frames for each in group], acoustic.projection.prior_weight
    mean = channel_mean(frames, acoustic.projection.prior_mean, weight)
    clips = [_plain(each.values - channel_mean([each], mean, weight)) for each in frames]
    whole = [tying.ends_phone[path].sum() for path in paths]  # A path may stop inside a phone.
    divided = [_redivided(path, finer * own, tying) for path, own in zip(paths, ends, strict=True)]
    paths, ends = [path for path, _ in divided], [own for _, own in divided]
    limits = [_limits(own, each, finer) for own, each in zip(ends, frames, strict=True)]
    if acoustic.projection.from_encoder:
        ends = [np.maximum(own - _LAG, low) for own, (low, _) in zip(ends, limits, strict=True)]
        ends = [np.append(own[:-1], len(clip)) for own, clip in zip(ends, clips, strict=True)]
    for _ in range(_ROUNDS if finer > 1 else 1):  # Longer frames give a rougher start.
        gmms = _fitted(clips, paths, ends, len(acoustic.phones) * _STATES)
        ends = _averaged(ends, paths, gmms, TransitionModel.flat(gmms.states), clips, _PLAIN_SCALE)
        ends = [own.clip(*limit) for own, limit in zip(ends, limits, strict=True)]
    return [
        _pulled(own, clip).clip(*limit)[_STATES - 1 :: _STATES][:count] / finer
        for own, clip, limit, count in zip(ends, clips, limits, whole, strict=True)
    ]


def _limits(ends: Ends, frames: Frames, finer: int) -> tuple[Ends, Ends]:
    """How far each end may move: a little, and at most halfway to where the clock jumps."""
    jumps = finer * (1 + np.flatnonzero(np.diff(frames.starts) > 1.5 * frames.step))
    walls = np.r_[-np.inf, jumps, np.inf]
    before, after = walls[walls.searchsorted(ends, "right") - 1], walls[walls.searchsorted(ends)]
    return ends - np.minimum((ends - before) / 2, _REACH), ends + np.minimum(
        (after - ends) / 2, _REACH
    )


def _redivided(path: NDArray[np.int32], ends: Ends, tying: Tying) -> tuple[NDArray[np.int32], Ends]:
    """A path as `_STATES` monophone states a phone, and their ends, whichever states it visited."""
    base, step = np.divmod(tying.monophone_state[path], tying.states_per_phone)
    firsts = np.flatnonzero(step == 0)
    shares = np.diff(firsts, append=len(path))[:, None] * np.arange(1, _STATES + 1) / _STATES
    wanted = (firsts[:, None] + shares).ravel()
    states = base[firsts, None] * _STATES + np.arange(_STATES, dtype="i4")
    return states.ravel(), np.interp(wanted, np.arange(len(ends) + 1), np.append(0, ends))


def _plain(values: Features) -> Features:
    """The first cepstra, with their slopes and curvatures over three frames."""
    cepstra = values.reshape(-1, Mfcc.size)
    padded = cepstra[np.arange(-1, len(cepstra) + 1).clip(0, len(cepstra) - 1), :_CEPSTRA]
    before, now, after = padded[:-2], padded[1:-1], padded[2:]
    return np.hstack([now, after - before, (after + before - 2 * now)[:, :_CURVED]])


def _fitted(
    clips: Sequence[Features],
    paths: Sequence[NDArray[np.int32]],
    ends: Sequence[Ends],
    count: int,
) -> Gmms:
    """One Gaussian for each monophone state, from the frames that the paths give it."""
    lengths = [np.diff(own.round().astype(int), prepend=0) for own in ends]
    states = np.repeat(np.concatenate(paths), np.concatenate(lengths))
    moments = class_moments(np.concatenate(clips), Occupancy.of_path(states, count))
    return single_gaussians(moments, np.arange(count, dtype=np.int32) // _STATES, _SMOOTHING)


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
