"""Voice activity detection and endpointing: cutting long or live audio into segments at its pauses.

Each frame's energy in three bands is compared with the background, which is tracked as a low
quantile of the recent frames. Voicing tells a voice from a bang or a rustle.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import gt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.voicing import FRAME_SECONDS, frequency_bin, is_voiced, power_spectra
from phonotrellis.errors import PhonotrellisError

Samples = NDArray[np.float32]
WHOLE_SECONDS = 40  # A recording up to this long is one sentence, and is not cut.
PAUSE_SECONDS = 0.6
_BAND_EDGES = 200, 800, 2400, 6000  # Hertz; hum and rumble lie below them.


def _frames(seconds: float) -> int:
    return round(seconds / FRAME_SECONDS)


_LONGEST = _frames(30)
_MEMORY = _frames(1.5)  # The background is the quietest sound of this long.
_LEAD, _TAIL = _frames(0.35), _frames(0.3)  # What a segment keeps of the quiet at its ends.
_LEAST_SPEECH = _frames(0.1)
_LEAST_VOICE = _frames(0.2)  # A short word's vowel.
_LEAST_GAP = _frames(0.2)  # Between two speakers' voices.
_LONGEST_RUSTLE = _frames(1.5)

# In decibels.
_CONTRAST = 4.0  # Anything this far above the background may be speech,
_BAND_CONTRAST = 7.5  # or this far in one band, since noise may hide the others.
_RANGE = 50.0  # A background further below the segment's peak counts as only this far.
_DECAY = 3.0  # A bang falls by more than this from each frame to the next.
_OVER_VOWELS = 12.0  # Speech peaks no further above what its vowels sustain.
_USUAL_VOWEL = 20.0  # Above the background. It is assumed, as a brief vowel sustains nothing.
_OTHER_SPEAKER = 18.0  # A voice this much louder or softer needs a segment of its own.
_FAINT = 12.0  # Above the background.
_VOWEL_TILT = 3.0  # A vowel stands out this much further in a lower band than in the highest.
_SILENT = -250.0  # Digital silence, which says nothing about the background.
_QUIET_SHARE = 0.25  # Of the way from the background to the peak: breath and echo stay under it.


@dataclass(frozen=True)
class Piece:
    """A segment: samples that begin `start` seconds into a recording."""

    start: float
    samples: Samples


class _Frame(NamedTuple):
    """A frame's samples, and its loudness in decibels."""

    samples: Samples
    bands: list[float]
    level: float  # The mean of the bands, so that noise in one does not hide the others.
    voiced: bool
    sustained: float  # The least level of a vowel's last three frames, or _SILENT if it is none.
    vowel: float  # The lowest band, if the level is sustained, or _SILENT.


def check_pause(pause: float) -> None:
    """Refuse a senseless length for the pause that ends a segment."""
    if not 0.1 <= pause <= 10:
        raise PhonotrellisError(f"pause is {pause}; it must be from 0.1 to 10 seconds")


class Endpointer:
    """Cuts a stream of samples at `rate` into segments, looking only at the past.

    A segment opens when sound stands out from the background, however loud the last one was. It
    ends after `pause` seconds of quiet, where a far louder or softer voice takes over, or, at 30
    seconds, at its quietest recent moment. Only steady sound between segments is dropped, and
    brief, faint rustles with no voice in them. The cuts do not depend on the samples' chunks.
    """

    def __init__(self, rate: int, *, pause: float = PAUSE_SECONDS, start: float = 0.0) -> None:
        check_pause(pause)
        self._rate, self._start, self._step = rate, start, round(rate * FRAME_SECONDS)
        self._pause = _frames(pause)
        self._tail = min(_TAIL, self._pause // 2)
        self._spare = np.zeros(0, np.float32)  # Less than a frame.
        self._held: list[_Frame] = []  # Those not yet given out or dropped, from `_first` on.
        self._recent: deque[_Frame] = deque(maxlen=max(_MEMORY, self._pause + _TAIL))
        self._first = self._quiet = 0
        self._open = False
        self._last_peak = _SILENT

    @property
    def open_span(self) -> tuple[int, int] | None:
        """The first frame of the segment so far and the one after its last, if one has begun.

        Early in a pause it stops growing, and is what `feed` will give if the pause lasts.
        """
        if not self._open:
            return None
        return self._first, self._first + len(self._held) - max(0, self._quiet - self._tail)

    @property
    def held_from(self) -> float:
        """The time of the first sample that has been neither given out nor dropped."""
        return self._start + self._first * self._step / self._rate

    @property
    def pausing(self) -> bool:
        """Whether the open segment has stopped growing."""
        return self._open and self._quiet >= self._tail

    def open_piece(self) -> Piece:
        """The samples of `open_span`."""
        first, end = self.open_span or (0, 0)
        return self._piece(end - first)

    def feed(self, samples: Samples) -> list[Piece]:
        """The segments that these samples complete."""
        samples = np.concatenate([self._spare, samples])
        whole = len(samples) - len(samples) % self._step
        self._spare, pieces = samples[whole:], []
        for frame in self._measure(samples[:whole].reshape(-1, self._step)):
            self._held.append(frame)
            if frame.level > _SILENT:
                self._recent.append(frame)
            if not self._open:
                self._await_speech()
            if self._open and (end := self._await_end()):
                if not self._is_rustle(end):
                    pieces.append(self._piece(end))
                    self._last_peak = _peak(self._held[:end], self._background())
                self._drop(end)
        return pieces

    def finish(self) -> list[Piece]:
        """The last segment, if the recording ends within one."""
        # A clip that is all speech has had no background to stand out from.
        brief = self._first == 0 and len(self._held) < _MEMORY
        if not brief and (not self._open or self._is_rustle(len(self._held))):
            return []
        last = self._piece(len(self._held))
        return [Piece(last.start, np.concatenate([last.samples, self._spare]))]

    def _measure(self, frames: Samples) -> Iterator[_Frame]:
        """Each frame must be in `_recent` before the next is asked for."""
        if not len(frames):
            return
        edges = [frequency_bin(hertz, self._rate) for hertz in _BAND_EDGES]
        spectra = power_spectra(frames, edges[-1] + 1)
        decibels = (10 * np.log10(np.add.reduceat(spectra, edges[:-1], axis=1))).tolist()
        voicing = is_voiced(spectra, self._rate).tolist()
        for samples, bands, voiced in zip(frames, decibels, voicing, strict=True):
            level, sustained = sum(bands) / len(bands), _SILENT
            if voiced and len(self._recent) > 1:
                earlier, last = self._recent[-2], self._recent[-1]
                if last.voiced and level > last.level - _DECAY:
                    sustained = min(earlier.level, last.level, level)
            vowel = bands[0] if sustained > level - _OVER_VOWELS else _SILENT
            yield _Frame(samples, bands, level, voiced and level > _SILENT, sustained, vowel)

    def _background(self) -> float:
        return _low([frame.level for frame in self._recent])

    def _band_backgrounds(self) -> list[float]:
        return [_low(band) for band in zip(*(frame.bands for frame in self._recent), strict=True)]

    def _above(self, least: float, by_band: bool) -> Callable[[_Frame], bool]:
        """A test of whether a frame passes `least` or, if `by_band`, stands out in one band."""
        limits = [each + _BAND_CONTRAST for each in self._band_backgrounds()] if by_band else []
        return lambda frame: frame.level > least or any(map(gt, frame.bands, limits))

    def _await_speech(self) -> None:
        """All that is held is judged again, since speech that starts at once shows only later."""
        is_loud = self._above(self._background() + _CONTRAST, by_band=True)
        loud = [number for number, frame in enumerate(self._held) if is_loud(frame)]
        self._open = len(loud) >= _LEAST_SPEECH
        self._drop(max(0, loud[0] - _LEAD if self._open else len(self._held) - _MEMORY))

    def _await_end(self) -> int:
        """How many frames make a finished segment, or 0."""
        count, background = len(self._held), self._background()
        peak = _peak(self._held, background)
        background = max(background, peak - _RANGE)
        margin = max(_CONTRAST, _QUIET_SHARE * (peak - background))
        is_loud = self._above(background + margin, by_band=margin == _CONTRAST)
        self._quiet = 0
        while self._quiet < count - 1 and not is_loud(self._held[-1 - self._quiet]):
            self._quiet += 1
        if self._quiet >= self._pause:
            self._open = False
            return count - self._quiet + self._tail
        if count >= _LONGEST:
            end = self._quietest(count // 2, count)
        elif not (end := self._change_of_speaker(background)):
            return 0
        self._quiet = 0
        return end

    def _change_of_speaker(self, background: float) -> int:
        """Where a far louder or softer voice began, or 0. The softer would pass for silence."""
        held, least, change = self._held, background + _CONTRAST, 0
        if not held[-1].voiced:
            return 0
        numbers = [n for n, frame in enumerate(held) if frame.voiced and frame.level > least]
        voices = [held[number].bands[0] for number in numbers]
        vowels = [held[number].vowel for number in numbers]  # A bang may ring like a voice.
        latest = len(numbers) - _LEAST_VOICE  # A softer voice must have had time to peak.
        for gap in range(_LEAST_VOICE, len(numbers)):
            if numbers[gap] - numbers[gap - 1] <= _LEAST_GAP:
                continue
            if max(vowels[gap:]) > max(voices[:gap]) + _OTHER_SPEAKER:
                change = gap
            elif gap <= latest and max(vowels[:gap]) > max(voices[gap:]) + _OTHER_SPEAKER:
                change = gap
                break
        return self._quietest(numbers[change - 1] + 1, numbers[change]) if change else 0

    def _is_rustle(self, end: int) -> bool:
        """Raised to the level of speech, a breath or a creak would be heard as words."""
        frames = self._held[:end]
        if end > _LONGEST_RUSTLE or any(frame.voiced for frame in frames):
            return False
        # Noise can hide a vowel's voicing, but not that its energy lies low.
        *lower, highest = (
            np.max([frame.bands for frame in frames], axis=0) - self._band_backgrounds()
        )
        faint = max(self._background() + _FAINT, self._last_peak - _OTHER_SPEAKER)
        return bool(
            max(lower) < highest + _VOWEL_TILT and max(each.level for each in frames) < faint
        )

    def _quietest(self, first: int, end: int) -> int:
        """The middle of the quietest stretch as long as the least gap."""
        levels = [frame.level for frame in self._held[first:end]]
        sums = np.convolve(levels, np.ones(_LEAST_GAP), "valid")
        return first + _LEAST_GAP // 2 + int(sums.argmin())

    def _drop(self, count: int) -> None:
        del self._held[:count]
        self._first += count

    def _piece(self, count: int) -> Piece:
        samples = np.concatenate([self._spare[:0], *(each.samples for each in self._held[:count])])
        return Piece(self.held_from, samples)


def _low(levels: Sequence[float]) -> float:
    """Not the very quietest, which may be a dropout or the edge of digital silence."""
    return sorted(levels)[len(levels) // 12] if levels else 0.0


def _peak(frames: list[_Frame], background: float) -> float:
    """The greatest level, but no more than the vowels vouch for, so that a bang hides no speech."""
    vowels = max([background + _USUAL_VOWEL, *[frame.sustained for frame in frames]])
    return min(max([frame.level for frame in frames]), vowels + _OVER_VOWELS)


def pieces(blocks: Iterable[Samples], rate: int, start: float = 0.0) -> Iterator[Piece]:
    """Yield a short recording whole, or a long one's segments. Its clock begins at `start`."""
    blocks, head, length = iter(blocks), [np.zeros(0, np.float32)], 0
    for block in blocks:
        head.append(block)
        if (length := length + len(block)) > WHOLE_SECONDS * rate:
            break
    else:
        yield Piece(start, np.concatenate(head))
        return
    endpointer = Endpointer(rate, start=start)
    for block in chain(head, blocks):
        yield from endpointer.feed(block)
    yield from endpointer.finish()
