"""The level of the speech in a recording, and which of its frames go on to the search."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

DECIBEL = float(np.log(10) / 10)  # One decibel of power, as a natural log.
_SPEECH_RANGE = 25 * DECIBEL  # Speech is what lies this near to the loud frames.
_DEAD = 80 * DECIBEL
_DEAD_SECONDS = 0.12  # Longer than the closure of a stop.
_CLICK_SECONDS = 0.06  # Anything briefer is not speech.
_STEADY = 3 * DECIBEL
_NOTHING = np.float32(1e-20)


class Level(NamedTuple):
    """How loud a recording's speech is, and where.

    Attributes:
        level: The natural log of the speech's mean band energy.
        speech: For each frame, whether it is loud enough to count in the cepstral mean.
        kept: For each frame, whether it goes on to the search. None does if the recording
            certainly holds no speech.
    """

    level: float
    speech: NDArray[np.bool_]
    kept: NDArray[np.bool_]


def measure_level(energies: NDArray[np.float32], step: float) -> Level:
    """Measure a recording from its mel-band powers, frames by bands, `step` seconds apart."""
    nothing, click = np.zeros(len(energies), bool), round(_CLICK_SECONDS / step)
    if len(energies) < click:
        return Level(0.0, nothing, nothing)
    loudness = np.log(energies.mean(axis=1) + _NOTHING)
    loud = loudness[loudness >= np.partition(loudness, -click)[-click] - _SPEECH_RANGE]
    level = float(np.sort(loud)[len(loud) * 3 // 4])
    kept = ~_in_long_run(loudness < level - _DEAD, round(_DEAD_SECONDS / step))
    # Raised to the level of speech, a steady hiss or hum would be heard as words.
    if level - np.sort(loudness[kept])[kept.sum() // 20] < _STEADY:
        return Level(level, nothing, nothing)
    return Level(level, loudness >= level - _SPEECH_RANGE + 5 * DECIBEL, kept)


def _in_long_run(flags: NDArray[np.bool_], least: int) -> NDArray[np.bool_]:
    """Runs of `least` flags or more, and the frames whose windows reach into them."""
    found = np.zeros(len(flags), bool)
    for first, end in np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2):
        if end - first >= least:
            found[max(0, first - 1) : end + 1] = True
    return found
