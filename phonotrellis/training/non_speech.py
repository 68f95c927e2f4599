"""Synthetic sounds that are not speech: music, tones, clatter and steady noise.

Training labels them as silence, so that the silence model learns to take them. Each function gives
`count` samples at `rate`, at no particular level.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Sound = NDArray[np.float64]
_TABLE = 1024  # Samples in one period of an instrument's waveform.
_SCALE = np.array([0, 2, 4, 5, 7, 9, 11])  # Semitones of the major scale.


def music(count: int, rate: int, random: Generator) -> Sound:
    """A few instruments that share a key and a tempo, often with drums, in a hall."""
    beat, key = random.uniform(0.12, 0.4), random.uniform(0, 12)
    band = sum(
        _unit(_instrument(count, rate, random, beat, key)) * random.uniform(0.3, 1)
        for _ in range(random.integers(1, 5))
    )
    if random.random() < 0.5:
        band = band + _unit(_strikes(count, rate, random, beat)) * random.uniform(0.2, 1)
    return in_room(np.asarray(band), rate, random, longest=1.5)


def tones(count: int, rate: int, random: Generator) -> Sound:
    """Beeps of one to three sine waves, as from telephones and appliances."""
    note, since = _notes(count, random.uniform(0.08, 0.6) * rate)
    hertz = np.exp(random.uniform(np.log(250), np.log(0.2 * rate), (random.integers(1, 4), 4)))
    pitches = hertz[:, random.integers(random.integers(1, 5), size=note[-1] + 1)[note]]
    gate = since < random.uniform(0.4, 1) * since.max()
    return np.asarray(np.sin(2 * np.pi / rate * pitches.cumsum(axis=1)).sum(axis=0) * gate)


def clatter(count: int, rate: int, random: Generator) -> Sound:
    """Knocks, claps and clinks at odd times, over a little steady noise."""
    knocks = _unit(_strikes(count, rate, random, random.uniform(0.1, 0.5), jitter=1.0))
    return in_room(knocks, rate, random) + random.uniform(0, 0.5) * steady(count, rate, random)


def steady(count: int, rate: int, random: Generator) -> Sound:
    """Noise of any colour, which may swell slowly and may have mains hum."""
    noise = _unit(coloured(random.standard_normal(count), random, random.uniform(-45, 5), 6))
    swell = np.interp(np.arange(count) / rate, np.arange(100) * 0.7, random.normal(size=100))
    phase = 2 * np.pi * random.choice([50, 60]) / rate * np.arange(count)
    hum = sum(np.sin(n * phase) * random.random() / n for n in range(1, 5))
    return np.asarray(noise * np.exp(random.uniform(0, 0.4) * swell) + hum * random.integers(2))


KINDS = music, music, tones, clatter, steady


def coloured(sound: Sound, random: Generator, tilt: float, ripple: float) -> Sound:
    """A sound through a random filter: `tilt` decibels from bass to treble, and a `ripple`."""
    size = 1 << len(sound).bit_length()
    gains = np.linspace(0, tilt, 9) + random.normal(0, ripple, 9)
    curve = np.interp(np.linspace(0, 1, size // 2 + 1), np.geomspace(0.01, 1, 9), gains)
    return np.fft.irfft(np.fft.rfft(sound, size) * 10 ** (curve / 20))[: len(sound)]


def in_room(sound: Sound, rate: int, random: Generator, longest: float = 0.6) -> Sound:
    """A sound with reverberation: a response of noise that decays for up to `longest` seconds."""
    decay = np.logspace(0, -3, round(rate * random.uniform(0.1, longest)))
    response = random.standard_normal(len(decay)) * decay / np.linalg.norm(decay)
    response *= 10 ** (-random.uniform(0, 15) / 20)
    response[: rate // 400], response[0] = 0, 1
    size = 1 << (len(sound) + len(response)).bit_length()
    return np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(response, size))[: len(sound)]


def _instrument(count: int, rate: int, random: Generator, beat: float, key: float) -> Sound:
    """One line of notes or chords, plucked or held, from a random table of harmonics."""
    note, since = _notes(count, beat * random.choice([1, 1, 2, 2, 4, 8]) * rate)
    degrees = random.integers(14, 36) + random.integers(-4, 5, note[-1] + 1)
    highest = 27.5 * 2 ** ((degrees.max() + 12) / 7)
    harmonics = np.arange(1, np.clip(rate / 2 / highest, 2, 30))
    strengths = random.random(len(harmonics)) / harmonics ** random.uniform(0.3, 2)
    table = strengths @ np.sin(2 * np.pi * np.outer(harmonics, np.arange(_TABLE) / _TABLE))
    vibrato = 1 + random.choice([0, 0, 0.01]) * np.sin(35 / rate * np.arange(count))
    line = np.zeros(count)
    for chord in range(random.choice([1, 1, 3])):
        octave, step = np.divmod(degrees + 2 * chord, 7)
        hertz = 27.5 * 2 ** (octave + (key + _SCALE[step]) / 12)
        line += table[(np.cumsum(hertz[note] * vibrato) * (_TABLE / rate)).astype(int) % _TABLE]
    attack, decay = rate * random.choice([0.003, 0.01, 0.08]), rate * random.uniform(0.1, 1.5)
    loudness = random.uniform(-0.2, 1, note[-1] + 1).clip(0)
    return np.asarray(
        line * np.minimum(since / attack, 1) * np.exp(-since / decay) * loudness[note]
    )


def _strikes(count: int, rate: int, random: Generator, beat: float, jitter: float = 0.0) -> Sound:
    """Three things that are struck in turn. Each is a burst of noise with a ringing partial."""
    time, sound = np.arange(rate // 3) / rate, np.zeros(count + rate)
    things = [
        np.exp(-time / random.uniform(0.005, 0.08))
        * (
            _unit(coloured(random.standard_normal(len(time)), random, random.uniform(-40, 20), 8))
            + random.uniform(0, 3) * np.sin(2 * np.pi * 50 * 80 ** random.random() * time)
        )
        for _ in range(3)
    ]
    for start in np.arange(0, count, beat * rate):
        first = min(count, int(start + jitter * random.exponential(beat * rate)))
        sound[first : first + len(time)] += things[random.integers(3)] * random.random()
    return sound[:count]


def _notes(count: int, length: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each sample's note, and the samples since that note began."""
    note, since = np.divmod(np.arange(count), round(length))
    return note, since


def _unit(sound: Sound) -> Sound:
    return sound / (float(sound.std()) + 1e-9)
