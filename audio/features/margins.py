"""Room at the ends of a word that was cut too close, as by a push-to-talk button."""

import numpy as np

from phonotrellis.audio.features.mfcc import FrontEnd
from phonotrellis.audio.features.normalisation import DECIBEL, Cepstra, levelled

_LONGEST_FRAMES = 200
_NEAR_FRAMES = 12  # Speech this near to an end may have lost its first or last consonant.
_MARGIN_FRAMES = 5
_HISS = 18 * DECIBEL  # Below the speech. It can pass for a weak consonant, or for silence.


class Margined(Cepstra):
    """A recording that has been given its margins."""


def with_margins(front_end: FrontEnd, recording: Cepstra) -> Margined | None:
    """A short recording with a little hiss at each abrupt end, or None if it needs none.

    The new frames share the time of those beside them, so the recording is no longer.
    """
    frames, starts, speech = recording.frames, recording.starts, recording.speech
    before, after = (_MARGIN_FRAMES * bool(s[:_NEAR_FRAMES].any()) for s in (speech, speech[::-1]))
    short = 1 < len(frames) <= _LONGEST_FRAMES
    if isinstance(recording, Margined) or not short or not (before or after):
        return None
    white = np.random.default_rng(0).standard_normal(_MARGIN_FRAMES * front_end.step, np.float32)
    noise = front_end.energies(white)
    noise *= np.exp(-_HISS) / noise.mean()
    own = np.exp(frames @ front_end.cosines.T).mean(axis=0)  # Telephone audio lacks some bands.
    hiss = levelled(front_end, noise * np.minimum(1, own / noise.mean(axis=0)), 0.0)
    first = np.linspace(starts[0], starts[1], before + 2)[:-1]
    last = np.linspace(starts[-1] - recording.step, starts[-1], after + 2)[1:]
    return Margined(
        np.vstack([hiss[:before], frames, hiss[:after]]),
        np.concatenate([first, starts[1:-1], last]),
        np.pad(speech, (before, after)),
        recording.step,
    )
