"""Data augmentation: copies of the training audio at other speeds, in rooms and in noise.

Ko and others, "Audio augmentation for speech recognition", 2015, and "A study on data augmentation
of reverberant speech for robust speech recognition", 2017.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from phonotrellis.audio.reading.samples import Resampler, Samples
from phonotrellis.training import non_speech
from phonotrellis.training.non_speech import Sound

_DECIBELS = 4.0, 24.0  # The range of the signal-to-noise ratio.
_BABBLE_DECIBELS = 12.0, 24.0  # Any louder, and silence would learn to take real words.
_BABBLE_SHARE, _VOICES = 0.3, 5
_ALONE_SECONDS = 0.5, 3.0  # For which a sound may be heard alone, before or after the speech.


class Version(NamedTuple):
    """An altered clip, and when it starts: before 0 seconds, if a sound was put in front."""

    samples: Samples
    start: float = 0.0


@dataclass(frozen=True)
class Copy:
    """One version of the corpus: at a `speed`, perhaps `noisy`, of a `share` of its utterances."""

    speed: float = 1.0
    noisy: bool = False
    share: float = 1.0

    def of(self, number: int, clips: Sequence[Samples], first: int, rate: int) -> Version:
        """This version of one of some clips, or no samples. `first` numbers them in the corpus."""
        random = np.random.default_rng([first + number, round(100 * self.speed)])
        if not len(clips[number]) or random.random() >= self.share:
            return Version(clips[number][:0])
        resampler = Resampler(round(rate * self.speed), rate)
        samples = np.append(resampler.feed(clips[number]), resampler.finish())
        if not self.noisy or not samples.any():
            return Version(samples)
        return corrupted(samples, rate, random, [each for each in clips if each.any()])


def corrupted(samples: Samples, rate: int, random: Generator, voices: Sequence[Samples]) -> Version:
    """Speech that may be in a room, may have noise or babble over it, and a sound beside it."""
    speech = (samples - samples.mean()).astype(float)
    if random.random() < 0.4:
        speech = non_speech.coloured(non_speech.in_room(speech, rate, random), random, 0, 3)
    level, start = _level(speech), 0.0
    if random.random() < 0.4:
        sound = _any_sound(round(rate * random.uniform(*_ALONE_SECONDS)), rate, random)
        sound *= level / _level(sound) * 10 ** (random.uniform(-15, 3) / 20)
        before = random.choice([True, False])
        speech = np.concatenate([sound, speech] if before else [speech, sound])
        start = -len(sound) / rate if before else 0.0
    if random.random() < 0.8:
        count, babbling = len(speech), random.random() < _BABBLE_SHARE
        noise = _babble(count, random, voices) if babbling else _any_sound(count, rate, random)
        decibels = random.uniform(*(_BABBLE_DECIBELS if babbling else _DECIBELS))
        speech += noise * (level / _level(noise) * 10 ** (-decibels / 20))
    return Version(np.asarray(speech, np.float32), start)


def _any_sound(count: int, rate: int, random: Generator) -> Sound:
    return non_speech.KINDS[random.integers(len(non_speech.KINDS))](count, rate, random)


def _babble(count: int, random: Generator, voices: Sequence[Samples]) -> Sound:
    """Several clips at once, each at its own speed, since they may all be by one speaker."""
    total = np.zeros(count)
    for choice in random.integers(len(voices), size=_VOICES):
        voice = voices[choice]
        places = random.integers(len(voice)) + np.arange(count) * random.uniform(0.8, 1.25)
        total += voice.take(places.astype(int), mode="wrap") / (voice.std() + 1e-9)
    return total


def _level(sound: Sound) -> float:
    """The amplitude of the loudest stretch of about a syllable."""
    blocks = np.pad(sound, (0, -len(sound) % 2048)).reshape(-1, 2048)
    return float(blocks.std(axis=1).max()) + 1e-9
