"""Cepstra that do not depend on the recording's level, padding or microphone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from phonotrellis.audio.features.mfcc import FRAME_SECONDS, FrontEnd

CONTEXT = 4  # Frames on each side that a feature vector sees.
DECIBEL = float(np.log(10) / 10)
_SPEECH_RANGE = 25 * DECIBEL  # Speech is what lies this near to the loud frames.
_FLOOR = 60 * DECIBEL  # Detail this far below the speech is the recorder's, not the speaker's.
_DEAD = 80 * DECIBEL
_DEAD_FRAMES = 12  # Longer than the closure of a stop.
_CLICK_FRAMES = 6  # Anything briefer is not speech.
_STEADY = 3 * DECIBEL
_NOTHING = np.float32(1e-20)
_PRIOR_FRAMES = 100
_FRAMES_A_SOUND = 15  # So many frames in a row say about as much of the channel as one.


@dataclass(frozen=True)
class Cepstra:
    """A recording's frames at a standard level, without its stretches of digital silence.

    `starts` is each frame's time in seconds, and `step` is how long each lasts. `speech` marks the
    frames loud enough for speech.
    """

    frames: NDArray[np.float32]
    starts: NDArray[np.float64]
    speech: NDArray[np.bool_]
    step: float = FRAME_SECONDS

    @classmethod
    def none(cls, front_end: FrontEnd) -> "Cepstra":
        """No frames at all."""
        return cls(np.zeros((0, front_end.cepstra), np.float32), np.zeros(0), np.zeros(0, bool))


def cepstra(front_end: FrontEnd, samples: NDArray[np.float32], start: float = 0.0) -> Cepstra:
    """The frames of a recording, at the front end's rate, that begins `start` seconds in.

    A recording with nothing like speech in it has no frames.
    """
    if len(samples) and not (samples[0] and samples[-1]):
        sound = samples != 0
        first = int(sound.argmax())
        samples = samples[first : len(samples) - int(sound[::-1].argmax())]
        start += first / front_end.rate
    energies = front_end.energies(samples)
    loudness = frame_loudness(energies)
    if len(energies) < _CLICK_FRAMES:
        return Cepstra.none(front_end)
    level, speech = speech_level(loudness)
    kept = np.flatnonzero(~_in_long_run(loudness < level - _DEAD))
    # Raised to the level of speech, a steady hiss or hum would be heard as words.
    if level - np.sort(loudness[kept])[len(kept) // 20] < _STEADY:
        return Cepstra.none(front_end)
    frames = levelled(front_end, energies[kept], level)
    return Cepstra(frames, start + kept * FRAME_SECONDS, speech[kept])


def frame_loudness(energies: NDArray[np.float32]) -> NDArray[np.float32]:
    """The log of each frame's mean energy."""
    return np.asarray(np.log(energies.mean(axis=1) + _NOTHING))


def speech_level(loudness: NDArray[np.float32]) -> tuple[float, NDArray[np.bool_]]:
    """The loudness of the speech, and which frames are speech, however much silence there is."""
    rank = max(0, len(loudness) - _CLICK_FRAMES)
    loud = loudness[loudness >= np.partition(loudness, rank)[rank] - _SPEECH_RANGE]
    level = float(np.sort(loud)[len(loud) * 3 // 4])
    return level, loudness >= level - _SPEECH_RANGE + 5 * DECIBEL


def levelled(
    front_end: FrontEnd, energies: NDArray[np.float32], level: float
) -> NDArray[np.float32]:
    """Cepstra of `energies` relative to the speech's level."""
    relative = energies * np.float32(np.exp(-level)) + np.float32(np.exp(-_FLOOR))
    return np.asarray(np.log(relative) @ front_end.cosines)


def channel_mean(
    recordings: Sequence[Cepstra], prior: NDArray[np.float32], firmness: NDArray[np.float32]
) -> NDArray[np.float32]:
    """The mean of the recordings' speech, held near `prior` while there is little of it.

    The mean of one short word is mostly the word itself, which must not be subtracted. `firmness`
    is the prior's weight in frames, as a matrix.
    """
    total = sum(r.speech.astype(np.float32) @ r.frames for r in recordings)
    count = sum(int(r.speech.sum()) for r in recordings)
    weights = firmness + count * np.eye(len(prior), dtype=np.float32)
    return np.asarray(np.linalg.solve(weights, total + firmness @ prior), np.float32)


class ChannelSums(NamedTuple):
    """Sums over recordings: of 1, of 1 / frames, of the mean, its square, and the covariance."""

    recordings: float
    rarity: float
    means: NDArray[np.float64]
    squares: NDArray[np.float64]
    within: NDArray[np.float64]

    @classmethod
    def of(cls, speech: Sequence[NDArray[np.float64]], size: int) -> "ChannelSums":
        """The sums for each recording's frames of speech."""
        means = np.array([frames.mean(axis=0) for frames in speech]).reshape(-1, size)
        within = sum((np.cov(frames.T, bias=True) for frames in speech), np.zeros((size, size)))
        rarity = sum(1 / len(frames) for frames in speech)
        return cls(len(speech), rarity, means.sum(axis=0), means.T @ means, within)

    def prior(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """A mean and a firmness, which yields quickly only where channels differ beyond chance."""
        count, rarity = self.recordings, self.rarity / self.recordings
        mean, squares, within = self.means / count, self.squares / count, self.within / count
        root = np.linalg.cholesky(within + 0.01 * np.eye(len(mean)))
        between = np.linalg.solve(root, np.linalg.solve(root, squares - np.outer(mean, mean)).T)
        spreads, directions = np.linalg.eigh(between)
        frames = 1 / (spreads / _FRAMES_A_SOUND - rarity).clip(1 / _PRIOR_FRAMES, 1)
        firmness = root @ (directions * frames) @ np.linalg.inv(root @ directions)
        return mean.astype(np.float32), firmness.astype(np.float32)


def splice(frames: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each frame joined to its neighbours, the end frames standing in for those beyond."""
    count, width = frames.shape
    if not count:
        return np.zeros((0, width * (2 * CONTEXT + 1)), np.float32)
    padded = frames.take(np.arange(-CONTEXT, count + CONTEXT), axis=0, mode="clip")
    return as_strided(padded, (count, width * (2 * CONTEXT + 1)), padded.strides).copy()


def delta_projection(cepstra: int, dimensions: int) -> NDArray[np.float32]:
    """The matrix from spliced frames to cepstra, their slopes and their curvatures."""
    slope = np.arange(-2, 3) / 10
    curvature = np.convolve(slope, [-0.5, 0, 0.5])
    taps = np.stack([np.pad(each, CONTEXT - len(each) // 2) for each in ([1], slope, curvature)])
    columns = [np.kron(taps[d % 3], np.eye(cepstra)[d // 3]) for d in range(dimensions)]
    return np.stack(columns, axis=1).astype(np.float32)


def _in_long_run(flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Runs of `_DEAD_FRAMES` flags, and the frames whose windows reach into them."""
    found = np.zeros(len(flags), bool)
    if flags.any():
        for first, end in np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(
            -1, 2
        ):
            if end - first >= _DEAD_FRAMES:
                found[max(0, first - 1) : end + 1] = True
    return found
