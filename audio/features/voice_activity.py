"""Finding speech, and cutting a long or live recording at its pauses."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from phonotrellis.errors import PhonotrellisError

Samples = NDArray[np.float32]
WHOLE_SECONDS = 40  # A recording up to this long is one sentence, and is not cut.
PAUSE_SECONDS = 0.6
_TICK_SECONDS = 0.05  # The step at which loudness is measured and cuts are made.
_BAND_EDGES = 200, 800, 2400, 6000  # Hertz; hum and rumble lie below them.
_PITCH_HERTZ = 80, 400
_PERIODIC = 0.5  # The autocorrelation, at the pitch period, of a voice.

# In ticks.
_LONGEST = 600
_MEMORY = 30  # The background is the quietest sound of this long.
_LEAD, _TAIL = 7, 6  # What an utterance keeps of the quiet before it and after it.
_LEAST_SPEECH = 2
_LEAST_VOICE = 4  # A short word's vowel.
_LEAST_GAP = 4  # Between two speakers' voices.
_LONGEST_RUSTLE = 30

# In decibels.
_CONTRAST = 4.0  # Anything this far above the background may be speech.
_RANGE = 50.0  # A background further below the utterance's peak counts as only this far.
_OTHER_SPEAKER = 18.0  # A voice this much louder or softer needs a piece of its own.
_FAINT = 12.0  # Above the background.
_SILENT = -250.0  # Digital silence, which says nothing about the background.
_QUIET_SHARE = 0.25  # Of the way from the background to the peak: breath and echo stay under it.


@dataclass(frozen=True)
class Piece:
    """Samples that begin `start` seconds into a recording."""

    start: float
    samples: Samples


class Endpointer:
    """Cuts a stream of samples into utterances, looking only at the past.

    An utterance opens when sound stands out from the background, however loud the last one was.
    It ends after `pause` seconds of quiet, where a far louder or softer voice takes over, or, at
    30 seconds, at its quietest recent moment. Only steady sound between utterances is dropped,
    and brief, faint rustles with no voice in them. The cuts do not depend on the samples' chunks.
    """

    def __init__(self, rate: int, *, pause: float = PAUSE_SECONDS, start: float = 0.0) -> None:
        if not 0.1 <= pause <= 10:
            raise PhonotrellisError(f"pause is {pause}; it must be from 0.1 to 10 seconds")
        self._rate, self._start, self._step = rate, start, round(rate * _TICK_SECONDS)
        self._pause = round(pause / _TICK_SECONDS)
        self._tail = min(_TAIL, self._pause // 2)
        self._taper = np.hanning(self._step)
        self._spare = np.zeros(0, np.float32)  # Less than a tick.
        self._ticks: list[Samples] = []  # Those not yet given out or dropped, from `_first` on.
        self._levels: list[float] = []
        self._voices: list[float] = []  # The loudness of each tick's voice, or NaN.
        self._recent: deque[float] = deque(maxlen=max(_MEMORY, self._pause + _TAIL))
        self._first = self._quiet = 0
        self._peak: float | None = None  # Of the open utterance.
        self._last_peak = _SILENT

    @property
    def open_span(self) -> tuple[int, int] | None:
        """The first tick of the utterance so far and the one after its last, if one has begun.

        Early in a pause it stops growing, and is what `feed` will give if the pause lasts.
        """
        if self._peak is None:
            return None
        return self._first, self._first + len(self._ticks) - max(0, self._quiet - self._tail)

    @property
    def pausing(self) -> bool:
        """Whether the open utterance has stopped growing."""
        return self._peak is not None and self._quiet >= self._tail

    def open_piece(self) -> Piece:
        """The samples of `open_span`."""
        first, end = self.open_span or (0, 0)
        return self._piece(self._ticks[: end - first])

    def feed(self, samples: Samples) -> list[Piece]:
        """The utterances that these samples complete."""
        samples = np.concatenate([self._spare, samples])
        whole = len(samples) - len(samples) % self._step
        ticks, self._spare = samples[:whole].reshape(-1, self._step), samples[whole:]
        pieces = []
        for tick, (level, voice) in zip(ticks, self._measure(ticks), strict=True):
            self._ticks.append(tick)
            self._levels.append(level)
            self._voices.append(voice)
            if level > _SILENT:
                self._recent.append(level)
            if self._peak is None:
                self._await_speech()
            if self._peak is not None and (end := self._await_end(max(self._peak, level))):
                if not self._is_rustle(end):
                    pieces.append(self._piece(self._ticks[:end]))
                    self._last_peak = max(self._levels[:end])
                self._drop(end)
        return pieces

    def finish(self) -> list[Piece]:
        """The last utterance, if the recording ends within one."""
        # A clip that is all speech has had no background to stand out from.
        brief = self._first == 0 and len(self._ticks) < _MEMORY
        if not brief and (self._peak is None or self._is_rustle(len(self._ticks))):
            return []
        return [self._piece([*self._ticks, self._spare])]

    def _measure(self, ticks: Samples) -> list[list[float]]:
        """Each tick's loudness and, if it is voiced, that of its lowest band.

        Loudness is the mean of the bands' decibels, so that noise in one does not hide the others.
        """
        if not len(ticks):
            return []
        edges = [round(min(hertz, 0.45 * self._rate) * _TICK_SECONDS) for hertz in _BAND_EDGES]
        spectra = np.fft.rfft((ticks - ticks.mean(axis=1, keepdims=True)) * self._taper)
        power = np.square(np.abs(spectra[:, : edges[-1] + 1])) + 1e-32
        bands = 10 * np.log10(np.add.reduceat(power, edges[:-1], axis=1))
        power[:, : edges[0]] = 0
        lags = 4 * edges[2]
        echoes = np.fft.irfft(power[:, : edges[2]] ** 0.75, lags)  # The root tames the formants.
        longest, shortest = (round(lags / _TICK_SECONDS / hertz) for hertz in _PITCH_HERTZ)
        voiced = echoes[:, shortest:longest].max(axis=1) > _PERIODIC * echoes[:, 0]
        rows = np.column_stack([bands.mean(axis=1), np.where(voiced, bands[:, 0], np.nan)])
        return list(rows.tolist())

    def _background(self) -> float:
        # Not the very quietest, which may be a dropout or the edge of digital silence.
        return sorted(self._recent)[len(self._recent) // 12] if self._recent else 0.0

    def _await_speech(self) -> None:
        """All that is held is judged again, since speech that starts at once shows only later."""
        least = self._background() + _CONTRAST
        loud = [tick for tick, level in enumerate(self._levels) if level > least]
        if len(loud) >= _LEAST_SPEECH:
            self._peak = max(self._levels)
            self._drop(max(0, loud[0] - _LEAD))
        else:
            self._drop(max(0, len(self._ticks) - _MEMORY))

    def _await_end(self, peak: float) -> int:
        """How many ticks make a finished utterance, or 0."""
        background = max(self._background(), peak - _RANGE)
        least = background + max(_CONTRAST, _QUIET_SHARE * (peak - background))
        count, quiet = len(self._levels), 0
        while quiet < count - 1 and self._levels[-1 - quiet] <= least:
            quiet += 1
        self._peak, self._quiet = peak, quiet
        if quiet >= self._pause:
            self._peak = None
            return count - quiet + self._tail
        if count >= _LONGEST:
            end = self._quietest(count // 2, count)
        elif not (end := self._change_of_speaker(background)):
            return 0
        self._peak, self._quiet = max(self._levels[end:]), 0
        return end

    def _change_of_speaker(self, background: float) -> int:
        """Where a far louder or softer voice began, or 0. The softer would pass for silence."""
        if not self._voices[-1] > _SILENT:
            return 0
        voices = np.array(self._voices)
        loud = np.array(self._levels) > background + _CONTRAST
        ticks = np.flatnonzero(loud & (voices > _SILENT))
        voices, change = voices[ticks], 0
        for gap in (np.flatnonzero(ticks[1:] - ticks[:-1] > _LEAST_GAP) + 1).tolist():
            if gap >= _LEAST_VOICE:
                rise = voices[gap:].max() - voices[:gap].max()
                if rise > _OTHER_SPEAKER:
                    change = gap
                elif rise < -_OTHER_SPEAKER and len(ticks) - gap >= _LEAST_VOICE:
                    change = gap
                    break
        return self._quietest(int(ticks[change - 1]) + 1, int(ticks[change])) if change else 0

    def _is_rustle(self, end: int) -> bool:
        """Raised to the level of speech, a breath or a creak would be heard as words."""
        if end > _LONGEST_RUSTLE or any(voice > _SILENT for voice in self._voices[:end]):
            return False
        faint = max(self._background() + _FAINT, self._last_peak - _OTHER_SPEAKER)
        return max(self._levels[:end]) < faint

    def _quietest(self, first: int, end: int) -> int:
        """The middle of the quietest four ticks."""
        return first + 2 + int(np.convolve(self._levels[first:end], np.ones(4), "valid").argmin())

    def _drop(self, count: int) -> None:
        del self._ticks[:count], self._levels[:count], self._voices[:count]
        self._first += count

    def _piece(self, ticks: list[Samples]) -> Piece:
        samples = np.concatenate([self._spare[:0], *ticks])
        return Piece(self._start + self._first * self._step / self._rate, samples)


def pieces(blocks: Iterable[Samples], rate: int, start: float = 0.0) -> Iterator[Piece]:
    """A short recording whole, or a long one cut at its pauses."""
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
