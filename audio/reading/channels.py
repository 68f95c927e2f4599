"""Telling a recording with a talker on each channel from ordinary stereo, and muting crosstalk.

Two channels hold different speech if each holds speech, and each is the louder in its own
time-frequency cells. A gain, a filter or a short delay between two copies of one sound cannot make
that so: what it adds to one channel's lead it takes from the other's.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from phonotrellis.audio.reading.samples import Samples, as_frames, check_rate, check_samples
from phonotrellis.audio.reading.sources import audio_info, open_audio
from phonotrellis.audio.voicing import FRAME_SECONDS, frequency_bin, is_voiced, power_spectra
from phonotrellis.errors import PhonotrellisError

Multichannel = str | os.PathLike[str] | ArrayLike
Floats = NDArray[np.floating]

_EXCERPTS, _EXCERPT_SECONDS = 12, 10.0  # A longer recording is judged by these, evenly spaced.
_LOWEST_HERTZ, _HARMONICS_HERTZ, _HIGHEST_HERTZ = 200, 2000, 3400
_BAND_BINS = 5  # 100 Hz.

# In seconds.
_LEAST_VOICE = 0.1
_SYLLABLE = 0.2
_LONGEST_DELAY = 0.5  # Between channels, as of a telephone's echo.

# In decibels.
_LOUD_RANGE = 20.0  # Vowels lie this near to a channel's level.
_DIP = 19.0  # Speech falls this far between its syllables. Babble and most music do not.
_LEAD = 8.0  # The sum of two channels' leads over each other, for different speech,
_LEAD_IN_OTHER_VOICE = 1.0  # or for speech whose harmonics differ too.
_LEAST_ISOLATION = 6.0  # Crosstalk is at least this far below a channel's own talker.
_OVER_CROSSTALK = 8.0  # What is this much louder than the crosstalk is the channel's own.
_REVERBERATION = 100.0  # A second's decay in a room.

# Correlations between the harmonics of two frames.
_HELD_NOTE = 0.75  # A voice's pitch moves, so its frames a tenth of a second apart are less alike.
_OTHER_VOICE, _SAME_VOICE = 0.35, 0.6


def separate_channels(
    source: Multichannel, start: float = 0.0, end: float | None = None, *, rate: int | None = None
) -> tuple[int, ...]:
    """Return the channels, from 1, that should be decoded apart, or () if they should be mixed.

    `source` is a path, or an array of frames by channels at `rate`. Only the stretch from `start`
    to `end` seconds counts. A pipe, which can be read only once, gives (). So does a file that
    cannot be read, whose fault is reported when it is decoded.
    """
    with suppress(PhonotrellisError):
        channels, complete = _examine(source, start, end, rate)
        talkers: list[int] = []
        speaking = [number for number, channel in enumerate(channels) if channel.holds_speech()]
        for number in sorted(speaking, key=lambda number: -channels[number].level):
            if all(channels[number].differs_from(channels[other]) for other in talkers):
                talkers.append(number)
        if len(talkers) > 1:
            # A channel is left out only if it repeats another, or is known to have no voice.
            doubtful = (n for n, each in enumerate(channels) if each.vowels.any() or not complete)
            return tuple(sorted(n + 1 for n in {*talkers, *set(doubtful).difference(speaking)}))
    return ()


def without_crosstalk(
    blocks: Iterable[Samples],
    block_rate: int,
    source: Multichannel,
    channel: int,
    start: float = 0.0,
    end: float | None = None,
    *,
    rate: int | None = None,
) -> Iterator[Samples]:
    """Yield the `blocks` of one `channel`, silenced where they hold only another's talker.

    A recogniser would raise the faintest crosstalk to full level, and write its words twice. The
    blocks are at `block_rate` and begin at `start`. The rest is as for `separate_channels`.
    """
    channels, _ = _examine(source, start, end, rate)
    others = (each for each in enumerate(channels) if each[0] != channel - 1)
    leaks = {n: leak for n, other in others if (leak := channels[channel - 1].leak_from(other))}
    if not leaks:
        yield from blocks
        return
    rate, stretch = _read(source, start, end, rate)
    loudness = np.hstack([_decibels(each.sum(axis=-1)) for each in _spectra(stretch, rate)])
    copies = [np.roll(loudness[number], delay) + gain for number, (gain, delay) in leaks.items()]
    recent = _windows(np.max(copies, axis=0), _LONGEST_DELAY, FRAME_SECONDS) + _OVER_CROSSTALK
    ages = FRAME_SECONDS * (np.arange(recent.shape[1])[::-1] - 2).clip(0)  # Give or take a frame.
    leaked = (recent - _REVERBERATION * ages).max(axis=-1)
    heard = loudness[channel - 1]
    own = heard > np.maximum(leaked, channels[channel - 1].background + _OVER_CROSSTALK)
    muted = (heard <= recent.max(axis=-1)) & ~_windows(own, _SYLLABLE, _SYLLABLE).any(axis=-1)
    position, frames_a_sample = 0, rate / block_rate / round(rate * FRAME_SECONDS)
    for block in blocks:
        frames = ((position + np.arange(len(block))) * frames_a_sample).astype(int)
        yield block * ~muted.take(frames, mode="clip")
        position += len(block)


class _Channel:
    """One channel's power spectra, frames by bins, and what is measured from them."""

    def __init__(self, spectra: Floats, voiced: NDArray[np.bool_], rate: int) -> None:
        whole = spectra.shape[1] // _BAND_BINS * _BAND_BINS
        self.bands = spectra[:, :whole].reshape(len(spectra), -1, _BAND_BINS).sum(axis=-1)
        self.loudness = _decibels(spectra.sum(axis=-1))
        self.level = np.sort(self.loudness)[-_frames(_LEAST_VOICE) - 1]
        self.background = np.quantile(self.loudness, 0.1)
        self.vowels = voiced & (self.loudness > self.level - _LOUD_RANGE)
        bins = frequency_bin(_HARMONICS_HERTZ, rate) - frequency_bin(_LOWEST_HERTZ, rate)
        magnitudes = np.sqrt(spectra[:, :bins])
        envelope = sliding_window_view(np.pad(magnitudes, [(0, 0), (4, 4)]), 9, axis=1)
        harmonics = magnitudes - envelope.mean(axis=-1)
        self.harmonics = harmonics / np.linalg.norm(harmonics, axis=1, keepdims=True)

    def holds_speech(self) -> bool:
        """Whether it has vowels that come in syllables and glide in pitch."""
        if self.vowels.sum() < _frames(_LEAST_VOICE):
            return False
        dips = self.loudness - _windows(self.loudness, _LONGEST_DELAY, _LONGEST_DELAY).min(axis=-1)
        before, after = (self._likeness(self, way * _frames(_LEAST_VOICE)) for way in (1, -1))
        held = np.maximum(before, after)[self.vowels].mean()
        return bool(np.quantile(dips[self.vowels], 0.75) > _DIP and held < _HELD_NOTE)

    def differs_from(self, other: "_Channel") -> bool:
        """Whether the two hold different sounds, even at the delay that makes them most alike."""
        longest, vowels = _frames(_LONGEST_DELAY), self.vowels | other.vowels
        delays = range(-longest, longest + 1)
        likeness, delay = max((self._likeness(other, d)[vowels].mean(), d) for d in delays)
        lead = min(np.median(self._lead(other, d) + other._lead(self, -d)) for d in {0, delay})
        return bool(lead > (_LEAD_IN_OTHER_VOICE if likeness < _OTHER_VOICE else _LEAD))

    def leak_from(self, other: "_Channel") -> tuple[float, int] | None:
        """The gain in decibels and the delay in frames of the other's talker, if heard here."""
        leak, most = None, _frames(_LEAST_VOICE)
        for delay in range(_frames(_LONGEST_DELAY) + 1):
            gains = self.loudness - np.roll(other.loudness, delay)
            faint = np.roll(other.vowels, delay)
            faint &= gains < self.level - other.level - _LEAST_ISOLATION
            copied = gains[faint & (self._likeness(other, delay) > _SAME_VOICE)]
            if len(copied) > max(most, faint.sum() / 3):
                leak, most = (float(np.median(copied)), delay), len(copied)
        return leak

    def _likeness(self, other: "_Channel", delay: int) -> Floats:
        """The correlation of each frame's harmonics with the other's, `delay` frames earlier."""
        return np.asarray(np.vecdot(self.harmonics, np.roll(other.harmonics, delay, axis=0)))

    def _lead(self, other: "_Channel", delay: int) -> Floats:
        """In each band, the power-weighted mean decibels by which its vowels exceed the other."""
        rivals = np.max([np.roll(other.bands, delay + slip, axis=0) for slip in (-1, 0, 1)], axis=0)
        own = self.bands[self.vowels]
        leads = _decibels(own) - _decibels(rivals[self.vowels])
        return np.asarray(np.average(leads, axis=0, weights=own))


def _examine(
    source: Multichannel, start: float, end: float | None, rate: int | None
) -> tuple[list[_Channel], bool]:
    """The channels of a recording that has several, and whether all of it was looked at."""
    if isinstance(source, str | os.PathLike):
        if not os.path.isfile(source):
            return [], True
        with open_audio(source) as audio:
            if audio.channels == 1:
                return [], True
        seconds = audio_info(source).seconds
    else:
        if getattr(source, "ndim", 2) < 2 or (frames := as_frames(source)).shape[1] == 1:
            return [], True
        source, seconds = frames, len(frames) / _known(rate)
    end = seconds if end is None else min(end, seconds)
    spans = [(start, end)]
    if end - start > _EXCERPTS * _EXCERPT_SECONDS:
        firsts = np.linspace(start, end - _EXCERPT_SECONDS, _EXCERPTS).tolist()
        spans = [(first, first + _EXCERPT_SECONDS) for first in firsts]
    spectra, voiced = [], []
    for span in spans:
        rate, blocks = _read(source, *span, rate)
        for each in _spectra(blocks, rate):
            spectra.append(each)
            padding = [(0, 0), (0, 0), (frequency_bin(_LOWEST_HERTZ, rate), 0)]
            voiced.append(is_voiced(np.pad(each, padding), rate))
    if sum(each.shape[1] for each in voiced) <= _frames(_SYLLABLE):
        return [], True
    pairs = zip(np.hstack(spectra), np.hstack(voiced), strict=True)
    return [_Channel(*pair, _known(rate)) for pair in pairs], len(spans) == 1


def _known(rate: int | None) -> int:
    if rate is None:
        raise PhonotrellisError("samples need their rate")
    check_rate(rate)
    return rate


def _read(
    source: Multichannel, start: float, end: float | None, rate: int | None
) -> tuple[int, Iterable[Samples]]:
    """The rate of a stretch, and its blocks of frames by channels."""
    if isinstance(source, str | os.PathLike):
        audio = open_audio(source)
        return audio.rate, audio.frames(start, end)
    rate = _known(rate)
    frames = as_frames(source)[round(start * rate) : None if end is None else round(end * rate)]
    return rate, np.array_split(frames, 1 + frames.size // (1 << 20))


def _spectra(blocks: Iterable[Samples], rate: int) -> Iterator[Floats]:
    """For each block, power in the telephone band: channels by frames by bins."""
    size, spare = round(rate * FRAME_SECONDS), None
    low, high = (frequency_bin(hertz, rate) for hertz in (_LOWEST_HERTZ, _HIGHEST_HERTZ))
    for block in blocks:
        check_samples(block)
        samples = block.T if spare is None else np.hstack([spare, block.T])
        count = samples.shape[1] // size
        frames = np.ascontiguousarray(samples[:, : count * size]).reshape(len(samples), count, size)
        spare = samples[:, count * size :]
        yield power_spectra(frames, high)[..., low:].astype(np.float32)


def _windows(values: NDArray[np.generic], before: float, after: float) -> NDArray[np.float32]:
    """For each frame, the values from `before` seconds earlier to `after` seconds later."""
    reach = _frames(before), _frames(after)
    return sliding_window_view(np.pad(values, reach, "edge"), sum(reach) + 1)


def _frames(seconds: float) -> int:
    return round(seconds / FRAME_SECONDS)


def _decibels(power: Floats) -> Floats:
    return np.asarray(10 * np.log10(power))
