"""Placing the boundaries of a path more exactly than the search does.

A recogniser's states see the neighbouring phones and a tenth of a second of sound, so they are free
to drift. Plain Gaussians, one for each step of each phone and fitted to the very speech in hand,
are not. Each boundary is averaged over every timing, and then drawn toward where the sound changes.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.normalisation import channel_mean
from phonotrellis.decoder.acoustic.gmm import Mixtures
from phonotrellis.decoder.acoustic.statistics import Occupancy, class_moments
from phonotrellis.decoder.acoustic.tying import STEPS
from phonotrellis.decoder.acoustic.updates import fit_singles
from phonotrellis.decoder.search.forward_backward import expected_ends
from phonotrellis.model.acoustic_model import Acoustics, Frames
from phonotrellis.recognition.hypothesis import Heard

Ends = NDArray[np.float64]
# Frames overlap and are far from independent, so their log-likelihoods are scaled down.
_MODEL_SCALE, _PLAIN_SCALE = 0.06, 0.15
_BEAM = 15.0
_CEPSTRA = 12
_FEW_FRAMES = 2000  # Gaussians fitted to fewer learn the search's errors, so need a better start.
_SMOOTHING = 60.0  # Frames.
_PULL = 1.5  # The power of the spectral change by which the frames near a boundary are weighed.
_NEAR = np.arange(-4, 5)


def refined_ends(pool: Sequence[Heard], acoustics: Acoustics) -> list[Ends]:
    """For each of one speaker's paths, the fractional frame at which it leaves each state."""
    found = [heard for heard in pool if len(heard.scores)]
    refined = iter(_refine(found, acoustics) if found else ())
    return [next(refined) if len(heard.scores) else np.zeros(0) for heard in pool]


def _refine(pool: Sequence[Heard], acoustics: Acoustics) -> list[Ends]:
    states = [heard.lattice.best["state"] for heard in pool]
    ends = [heard.lattice.best["end"].astype(float) for heard in pool]
    if sum(own[-1] for own in ends) < _FEW_FRAMES:
        ends = _averaged(ends, states, acoustics.final, [h.features for h in pool], _MODEL_SCALE)
    # A long recording may have many speakers, so each piece keeps a little of its own mean.
    prior, firmness = acoustics.projection.prior_mean, acoustics.projection.firmness
    mean = channel_mean([heard.recording for heard in pool], prior, firmness)
    clips = [_plain(h.recording.frames - channel_mean([h.recording], mean, firmness)) for h in pool]
    families = [acoustics.tying.family[path] for path in states]
    plain = _fitted(clips, families, ends, len(acoustics.tying.root))
    return list(map(_pulled, _averaged(ends, families, plain, clips, _PLAIN_SCALE), clips))


def _plain(cepstra: Frames) -> Frames:
    """The first cepstra and their slopes, over the fewest frames that have one."""
    padded = cepstra[np.arange(-1, len(cepstra) + 1).clip(0, len(cepstra) - 1), :_CEPSTRA]
    both = np.hstack([padded[1:-1], padded[2:] - padded[:-2]])
    return np.pad(both, [(0, 0), (0, -both.shape[1] % 8)]) if both.shape[1] % 8 else both


def _fitted(
    clips: Sequence[Frames], paths: Sequence[NDArray[np.int32]], ends: Sequence[Ends], count: int
) -> Mixtures:
    """One Gaussian for each of `count` states, from the frames that the paths give them."""
    lengths = [np.diff(own.round().astype(int), prepend=0) for own in ends]
    states = np.repeat(np.concatenate(paths), np.concatenate(lengths))
    moments = class_moments(np.concatenate(clips), Occupancy.of_path(states, count))
    return fit_singles(moments, np.arange(count, dtype=np.int32) // STEPS, _SMOOTHING)


def _averaged(
    ends: Sequence[Ends],
    paths: Sequence[NDArray[np.int32]],
    mixtures: Mixtures,
    clips: Sequence[Frames],
    scale: float,
) -> list[Ends]:
    """The expected ends under `mixtures`; a clip in which they find no path keeps its `ends`."""
    expected = expected_ends(paths, mixtures, clips, scale=scale, beam=_BEAM)
    return [new if new[-1] > 0 else old for old, new in zip(ends, expected, strict=True)]


def _pulled(ends: Ends, clip: Frames) -> Ends:
    """Move each end but the last toward the fastest change near it, by a frame at most."""
    change = np.linalg.norm(np.diff(clip[:, :_CEPSTRA], axis=0), axis=1) + 0.1
    near = (ends.round().astype(int)[:, None] + _NEAR).clip(1, len(change))
    shifts = near - ends[:, None]
    weights = change[near - 1] ** _PULL * np.exp(-(shifts**2) / 2)
    moved = ends + ((weights * shifts).sum(axis=1) / weights.sum(axis=1)).clip(-1, 1)
    return np.append(moved[:-1], len(clip))
