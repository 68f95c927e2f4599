"""The level of the speech in a recording, and which of its frames go on to the search.

Features are taken relative to this level, so that the gain of a recording does not matter. Like the
active speech level of telephony, it ignores pauses. It also ignores bangs: knocks, claps, doors and
other sounds that are louder than any vowel and are not shaped like one.

Telling speech from other sound is left to the search. Only three things are kept from it: digital
silence, a bang that has a pause on each side, and a recording of nothing but stationary noise.
Each would otherwise be heard as words.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

DECIBEL = float(np.log(10) / 10)  # One decibel of power, as a natural log.
Flags = NDArray[np.bool_]
Powers = NDArray[np.float32]

_TINY = np.float32(1e-20)
_CLICK_SECONDS = 0.06  # Anything briefer is not speech.
_LEVEL_RANGE = 25 * DECIBEL  # The level is the upper quartile of the frames this near the loudest.
_SPEECH_RANGE = 20 * DECIBEL  # Frames this near the level count as speech.
_DIGITAL_SILENCE = 80 * DECIBEL  # Below the level.
_DIGITAL_SILENCE_SECONDS = 0.12  # Longer than the closure of a stop.

# Vowels and bangs.
_FORMANT_SHARE = 0.75  # Of the mel bands, from the lowest.
_EVENT_RANGE = 10 * DECIBEL  # An event is a peak, and the frames around it that are this near.
_MOST_PEAKS = 200
_ATTACK_SECONDS = 0.04  # By this time a bang has reached its height in every band.
_BRIEFEST_VOWEL_SECONDS = 0.045
_MOST_RIPPLE, _GROWTH_BOUNDS, _GROWTH_WEIGHT = 5.0, (-3.0, 8.0), 0.4  # For `_vowel_score`.
_VOWEL_SCORE = 5.0  # An event that scores this much is never a bang.
_SCORE_LEAD = 2.0  # Another is, only beside a vowel that scores this much better,
_PROMINENCE = 10 * DECIBEL  # stands this far above the background,
_STRESSED_SECONDS = 0.075  # and lasts this long.
_BANG = 12 * DECIBEL  # Above the loudest vowel,
_SUDDEN_BANG = 3 * DECIBEL  # or this far, as soon as it breaks a pause.
_PAUSE_SECONDS = 0.2
_PAUSE_RANGE = 20 * DECIBEL  # Below the loudest vowel.
_AUDIBLE = 5 * DECIBEL  # Above the background.

# Stationarity.
_SYLLABLE_SECONDS = 0.12
_WINDOW_SECONDS = 0.025
_LEAKAGE = 40 * DECIBEL  # A band this far below the strongest may hold only the window's leakage.
_DEVIATIONS = 6.5  # A syllable stands this many standard errors above the quiet ones,
_SWELL_BOUNDS = 3 * DECIBEL, 12 * DECIBEL  # or within these bounds.
_VARIANCE_RATIO = 2.0  # Stationary noise has about 1.2, since its frames overlap.
_LEAST_DEVIATION = 0.5 * DECIBEL


class Level(NamedTuple):
    """How loud a recording's speech is, and where.

    Attributes:
        level: The natural log of the speech's mean band energy.
        speech: For each frame, whether it is loud enough to count in the cepstral mean.
        kept: For each frame, whether it goes on to the search. None does if the recording
            certainly holds no speech.
    """

    level: float
    speech: Flags
    kept: Flags


def measure_level(energies: Powers, step: float) -> Level:
    """Measure a recording from its mel-band powers, frames by bands, `step` seconds apart."""
    nothing, click = np.zeros(len(energies), bool), round(_CLICK_SECONDS / step)
    if len(energies) < click:
        return Level(0.0, nothing, nothing)
    loudness = _loudness(energies)
    bangs, apart = _bangs(energies[:, : round(_FORMANT_SHARE * energies.shape[1])], step)
    others = np.sort(loudness[~bangs])
    loud = others[others >= others[-click:][0] - _LEVEL_RANGE]
    level = float(loud[len(loud) * 3 // 4])
    silent = loudness < level - _DIGITAL_SILENCE
    kept = ~_in_long_run(silent, round(_DIGITAL_SILENCE_SECONDS / step), reach=1)
    audible = others[np.searchsorted(others, level - _DIGITAL_SILENCE) :]
    varied = level - audible[len(audible) // 6] > _SPEECH_RANGE  # Most recordings are.
    if not varied and _is_stationary(energies[kept], step):
        return Level(level, nothing, nothing)
    return Level(level, (loudness >= level - _SPEECH_RANGE) & ~bangs, kept & ~apart)


def _loudness(energies: Powers) -> Powers:
    return np.asarray(np.log(energies.mean(axis=1) + _TINY))


def _bangs(energies: Powers, step: float) -> tuple[Flags, Flags]:
    """The frames of all bangs, and of those that pauses set apart from anything like a vowel."""
    loudness = _loudness(energies)
    bangs, apart = np.zeros((2, len(loudness)), bool)
    background = np.partition(loudness, len(loudness) // 5)[len(loudness) // 5]
    scores: dict[int, float] = {}
    needed = -np.inf  # For a vowel. It rises only on evidence, lest a word be taken for a bang.
    for peak, event in _events(loudness):
        score = _vowel_score(energies, loudness, peak, event, step)
        if score >= _VOWEL_SCORE and not scores:
            return bangs, apart
        scores[peak] = score
        stressed = (event.stop - event.start) * step > _STRESSED_SECONDS
        if score >= _VOWEL_SCORE and stressed and loudness[peak] > background + _PROMINENCE:
            needed = max(needed, min(score - _SCORE_LEAD, _VOWEL_SCORE))
    vowels = np.array([peak for peak, score in scores.items() if score >= needed])
    loudest = loudness[vowels[0]]
    for peak in scores:
        if loudness[peak] > loudest + _BANG:
            bangs[_extent(loudness, peak, loudness[peak] - loudest + _EVENT_RANGE / 2)] = True
    bangs[vowels] = False

    audible = loudness > max(background + _AUDIBLE, loudest - 2 * _PAUSE_RANGE)
    loud = audible & (loudness > loudest - _PAUSE_RANGE)
    pause = round(_PAUSE_SECONDS / step)
    sounds = _runs(~_in_long_run(~loud, pause, reach=0))
    for number, (first, end) in enumerate(sounds):
        excess = loudness[first:end] - loudest
        sudden = excess[: round(_CLICK_SECONDS / step)].max() > _SUDDEN_BANG
        has_vowel = ((first <= vowels) & (vowels < end)).any()
        if (sudden or excess.max() > _BANG) and not has_vowel:
            limit = sounds[number + 1][0] - pause if number + 1 < len(sounds) else len(loudness)
            tail = int(np.append(audible[end:limit], False).argmin())
            apart[max(0, first - 2) : end + tail + 1] = True  # Windows reach a little further.
    return bangs | apart, apart


def _events(loudness: Powers) -> Iterator[tuple[int, slice]]:
    """Each event's peak and frames, from the loudest down."""
    around = np.pad(loudness, 1, constant_values=-np.inf)
    peaks = np.flatnonzero((loudness > around[:-2]) & (loudness >= around[2:]))
    for peak in peaks[np.argsort(-loudness[peaks])][:_MOST_PEAKS].tolist():
        event = _extent(loudness, peak, _EVENT_RANGE)
        if loudness[event].max() == loudness[peak]:  # Else it is on a louder event's slope.
            yield peak, event


def _vowel_score(energies: Powers, loudness: Powers, peak: int, event: slice, step: float) -> float:
    """How like a vowel an event is, as a weighted sum of two measures in decibels.

    Ripple is the spectrum's deviation from a smooth curve: formants and harmonics have it, and a
    burst of noise does not. Growth is what several bands gain after the attack: a voice swells,
    and whatever has been struck only dies away.
    """
    if (event.stop - event.start) * step < _BRIEFEST_VOWEL_SECONDS:
        return 0.0
    spectrum = energies[event].mean(axis=0)
    floor = spectrum.max() * np.float32(np.exp(-_LEAKAGE)) + _TINY
    shape, smooth = np.log(spectrum + floor) / DECIBEL, _parabolas(len(spectrum))
    ripple = np.linalg.norm(shape - smooth @ (shape @ smooth)) / len(shape) ** 0.5
    attack = round(_ATTACK_SECONDS / step)
    onset = max(_extent(loudness, peak, 2 * _EVENT_RANGE).start, event.start - attack // 2)
    early, late = (
        part.max(axis=0, initial=0) + 10 * floor
        for part in np.split(energies[onset : event.stop], [attack])
    )
    growth = np.sort(np.log(late / early))[len(shape) * 6 // 7] / DECIBEL
    return float(min(ripple, _MOST_RIPPLE) + _GROWTH_WEIGHT * np.clip(growth, *_GROWTH_BOUNDS))


@cache
def _parabolas(count: int) -> NDArray[np.floating]:
    """An orthonormal basis of the quadratics through `count` evenly spaced points."""
    return np.linalg.qr(np.vander(np.linspace(-1, 1, count), 3)).Q


def _extent(loudness: Powers, peak: int, depth: float) -> slice:
    """The frames on each side of `peak`, up to the first that is `depth` below it."""
    outside = np.append(loudness <= loudness[peak] - depth, True)
    before = np.flatnonzero(outside[:peak])
    return slice(before[-1] + 1 if len(before) else 0, peak + int(outside[peak:].argmax()))


def _is_stationary(energies: Powers, step: float) -> bool:
    """Whether every band varies only as stationary noise does.

    Chance is judged by the differences between successive frames. No band may swell beyond it for
    a syllable's length, nor may the bands' variance exceed it on average (von Neumann's ratio).
    """
    energies = energies[1:-1]  # The end frames' windows reach beyond the recording.
    if len(energies) * step < _CLICK_SECONDS:
        return True
    bands = energies + energies.mean(axis=0).max() * np.float32(np.exp(-_LEAKAGE)) + _TINY
    bands /= bands.mean(axis=0)
    bands = bands[:, :-2] + bands[:, 1:-1] + bands[:, 2:]  # Formants are wider than one band.
    width = max(1, min(round(_SYLLABLE_SECONDS / step), len(bands) // 3))
    sums = np.cumsum(np.pad(bands, [(1, 0), (0, 0)]), axis=0, dtype=float)
    syllables = np.sort(sums[width:] - sums[:-width], axis=0)
    swell = np.log(syllables[-1] / syllables[len(syllables) // 6])
    deviation = np.sqrt(np.square(np.log(bands[1:] / bands[:-1])).mean(axis=0) / 2)
    ratios = np.log(bands).var(axis=0) / np.maximum(deviation, _LEAST_DEVIATION) ** 2
    error = deviation / np.sqrt(max(1, width * step / _WINDOW_SECONDS))
    chance = np.clip(_DEVIATIONS * error, *_SWELL_BOUNDS)
    return bool(ratios.mean() < _VARIANCE_RATIO and (swell < chance).all())


def _in_long_run(flags: Flags, least: int, reach: int) -> Flags:
    """Runs of `least` flags or more, widened by `reach` frames on each side."""
    found = np.zeros(len(flags), bool)
    for first, end in _runs(flags):
        if end - first >= least:
            found[max(0, first - reach) : end + reach] = True
    return found


def _runs(flags: Flags) -> list[list[int]]:
    """The first frame of each run of flags, and the one after its last."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return list(edges.reshape(-1, 2).tolist())
