"""Bringing a fast or slow speaker to the pace that the model has learnt.

A fast speaker's phones are too brief for their three states, and short words get lost.
"""

from dataclasses import replace

import numpy as np

from phonotrellis.audio.features.pace import nearest, stretched
from phonotrellis.decoder.acoustic.gmm import Mixtures
from phonotrellis.decoder.acoustic.tying import STEPS
from phonotrellis.decoder.search.lattice import Lattice
from phonotrellis.recognition.hypothesis import Heard

_PRIOR_FRAMES = 150.0  # Of the speaker's pace against a recording's, and of the model's against it.
_UNDERSTATED = 1.3  # A search prefers words that fit the usual pace, so it sees less than is there.
_RANGE = 0.8, 1.35
_LEAST_FRAMES = 300  # Less shows more of the words than of the speaker.


def paced(pool: list[Heard], mixtures: Mixtures) -> list[Heard]:
    """One speaker's recordings with more or fewer frames, and their best paths to match."""
    if sum(len(heard.features) for heard in pool) < _LEAST_FRAMES:
        return pool
    usual, taken = np.array([_durations(heard.lattice, mixtures) for heard in pool]).T
    speaker = (usual.sum() + _PRIOR_FRAMES) / (taken.sum() + _PRIOR_FRAMES)
    haste = (usual + _PRIOR_FRAMES * speaker) / (taken + _PRIOR_FRAMES)
    return list(map(_stretched, pool, (haste**_UNDERSTATED).clip(*_RANGE)))


def _durations(lattice: Lattice, mixtures: Mixtures) -> tuple[float, float]:
    """How many frames the path's states of speech usually take, and how many they took."""
    states = lattice.best["state"]
    usual = 1 / (1 - mixtures.stay[states[states >= STEPS]])
    return float(usual.sum()), float(np.count_nonzero(lattice.states >= STEPS))


def _stretched(heard: Heard, factor: float) -> Heard:
    length = len(heard.recording.frames)
    count = round(length * factor)
    links = heard.lattice.best.copy()
    links["end"] = np.rint(links["end"] * (count / max(length, 1)))
    recording, features = stretched(heard.recording, count), heard.features[nearest(length, count)]
    return replace(heard, recording=recording, features=features).following(links)
