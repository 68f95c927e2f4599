"""Finding speech, and cutting a long or live recording at its pauses."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features import FRAME_SECONDS

Samples = NDArray[np.float32]
WHOLE_SECONDS = 40  # A recording up to this long is one sentence, and is not cut.
PAUSE_SECONDS = 0.6
_LONGEST = 3000  # Frames, like the rest.
_LEAD = 30
_LEAST_SPEECH = 6
_FLOOR_RISE, _PEAK_FALL = 0.04, 0.02  # Decibels a frame.


@dataclass(frozen=True)
class Piece:
    """Samples that begin `start` seconds into a recording."""

    start: float
    samples: Samples


class Endpointer:
    """Cuts a stream of samples into utterances, looking only at the past.

    An utterance ends after `pause` seconds of quiet, or less as it grows long. Quiet between
    utterances is dropped. The cuts do not depend on how the samples are chunked.
    """

    def __init__(self, rate: int, *, pause: float = PAUSE_SECONDS, start: float = 0.0) -> None:
        self._rate, self._step = rate, round(rate * FRAME_SECONDS)
        self._pause, self._start = round(pause / FRAME_SECONDS), start
        self._held = np.zeros(0, np.float32)  # From frame `_first` on.
        self._first = self._frame = self._speech = self._quiet = 0
        self._smooth, self._floor, self._peak = np.nan, np.inf, -np.inf

    @property
    def open_piece(self) -> Piece | None:
        """The utterance so far, if one has begun."""
        return self._piece(self._first, self._frame) if self._speech >= _LEAST_SPEECH else None

    def feed(self, samples: Samples) -> list[Piece]:
        """The utterances that these samples complete."""
        self._held = np.concatenate([self._held, samples])
        fresh = self._held[(self._frame - self._first) * self._step :]
        frames = fresh[: len(fresh) // self._step * self._step].reshape(-1, self._step)
        changes = np.diff(frames.astype(float))  # Differences ignore hum and any DC offset.
        levels = 10 * np.log10(np.square(changes).mean(axis=1) + 1e-14)
        pieces, first = [], self._first
        for level in levels.tolist():
            self._frame += 1
            if self._is_speech(level):
                self._speech, self._quiet = self._speech + 1, 0
            else:
                self._quiet += 1
            length = self._frame - first
            if not self._speech:
                first = max(first, self._frame - _LEAD)
            elif self._quiet >= self._pause * min(1, 1.5 * (1 - length / _LONGEST)):
                if self._speech >= _LEAST_SPEECH:
                    end = self._frame - self._quiet // 3
                    pieces.append(self._piece(first, end))
                    first = end
                self._speech = 0
        self._held, self._first = self._held[(first - self._first) * self._step :], first
        return pieces

    def finish(self) -> list[Piece]:
        """The last utterance, if the recording ends within one."""
        # Speech that starts with the recording has had no quiet to stand out from.
        heard = self._speech >= _LEAST_SPEECH or self._first == 0
        return [self._piece(self._first, self._frame + 1)] if heard else []

    def _is_speech(self, level: float) -> bool:
        smooth = self._smooth = level if self._frame == 1 else 0.6 * self._smooth + 0.4 * level
        peak = self._peak = max(smooth, self._peak - _PEAK_FALL)
        floor = self._floor = max(min(smooth, self._floor + _FLOOR_RISE), peak - 45)
        return bool(smooth > floor + max(6, 0.3 * (peak - floor)))

    def _piece(self, first: int, end: int) -> Piece:
        samples = self._held[(first - self._first) * self._step : (end - self._first) * self._step]
        return Piece(self._start + first * self._step / self._rate, samples)


def pieces(blocks: Iterable[Samples], rate: int, start: float = 0.0) -> Iterator[Piece]:
    """A short recording whole, or a long one cut at its pauses."""
    blocks, head = iter(blocks), [np.zeros(0, np.float32)]
    for block in blocks:
        head.append(block)
        if sum(map(len, head)) > WHOLE_SECONDS * rate:
            break
    else:
        yield Piece(start, np.concatenate(head))
        return
    endpointer = Endpointer(rate, start=start)
    for block in chain(head, blocks):
        yield from endpointer.feed(block)
    yield from endpointer.finish()
