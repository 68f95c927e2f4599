"""Recognising audio as it arrives."""

from os import PathLike
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import ArrayLike

from phonotrellis.audio.features.voice_activity import Samples, check_pause
from phonotrellis.audio.reading.samples import MOST_CHANNELS, Mixer, Resampler, as_mono, raw_bytes
from phonotrellis.errors import PhonotrellisError
from phonotrellis.parallel.workers import one_thread_each
from phonotrellis.recognition.live import Tape
from phonotrellis.recognition.recordings import check_band
from phonotrellis.recognition.searches import Searches
from phonotrellis.recognition.tasks import Options
from phonotrellis.recognition.waking import WakeListener
from phonotrellis.results import Result, Word

if TYPE_CHECKING:
    from phonotrellis.recognizer import Recognizer

_AT_ONCE = 1 << 18  # Samples; a huge chunk is taken in parts, to bound the memory.


class Stream:
    """Live audio at `rate`, cut into utterances. It belongs to one thread at a time.

    Each utterance is decoded as a file would be. Times are seconds since the first sample.
    """

    def __init__(self, recognizer: "Recognizer", rate: int, pause: float, keep: bool) -> None:
        self._recognizer, self._rate, self._pause, self._keep = recognizer, rate, pause, keep
        self._tape = Tape(recognizer._searches.model.acoustic.front_end.rate)
        self._resampler = Resampler(rate, self._tape.rate)
        self._mixers: dict[int, Mixer] = {}  # For each number of channels that chunks have had.
        check_pause(pause)
        self._listener = self._ready(recognizer._searches).listener(self._tape, 0, pause)
        self._said: list[Result] = []
        self._answered = 0  # The position at which the last result with words ended.
        self._samples, self._odd_byte, self._ended = 0, b"", False

    def feed(self, samples: ArrayLike | bytes) -> list[Result]:
        """Take any amount of audio, and return the results of the utterances that it completes.

        Args:
            samples: Floats, integers, frames by channels, or the bytes of mono 16-bit
                little-endian audio.
        """
        self._check_open()
        mono, results = self._mono(samples), []
        self._samples += len(mono)
        for first in range(0, len(mono), _AT_ONCE):
            results += self._hear(self._resampler.feed(mono[first : first + _AT_ONCE]))
        return results

    @property
    def partial(self) -> str:
        """The words so far of the open utterance, which may yet change. Empty if there is none."""
        with one_thread_each():
            return "" if self._ended else self._listener.partial()

    @property
    def awake(self) -> Word | None:
        """The wake phrase, as one word, from when it is heard until its sentence has ended."""
        return self._listener.awake if isinstance(self._listener, WakeListener) else None

    def use(self, recognizer: "Recognizer | None" = None, **options: Unpack[Options]) -> None:
        """Listen for something else, in all the audio that has not yet given a result.

        Args:
            recognizer: The recogniser to go on with. One that is kept has nothing to compile.
            options: Changes to that one or to the present one, as for `Recognizer.using`.
        """
        self._check_open()
        if isinstance(recognizer, str | PathLike):
            raise TypeError("use takes a Recognizer, or options such as grammar=...")
        recognizer = recognizer or self._recognizer
        recognizer = recognizer.using(**options) if options else recognizer
        woken = self._tape.position(self.awake.end) if self.awake else 0
        first = min(max(self._listener.needed, self._answered, woken), self._tape.end)
        searches = self._ready(recognizer._searches)
        self._listener = searches.listener(self._tape, first, self._pause, self.awake)
        self._recognizer = recognizer

    def end(self) -> list[Result]:
        """Stop listening, and return the results that `feed` has not yet given."""
        if self._ended:
            return []
        self._ended = True
        return self._hear(self._resampler.finish())

    def finish(self) -> Result:
        """Stop listening, and return all that was said as one result."""
        last = self.end()
        return Result.join(self._said if self._keep else last, duration=self._seconds)

    @property
    def _seconds(self) -> float:
        return round(self._samples / self._rate, 6)

    def _mono(self, samples: ArrayLike | bytes) -> Samples:
        if (raw := raw_bytes(samples)) is not None:
            data = self._odd_byte + raw  # A pipe or a socket may split a sample.
            samples, self._odd_byte = data[: len(data) & -2], data[len(data) & -2 :]
        channels = samples.T if isinstance(samples, np.ndarray) and samples.ndim == 2 else ()
        if 1 < len(channels) <= MOST_CHANNELS:  # One chunk is too little to judge their phase by.
            mixer = self._mixers.setdefault(len(channels), Mixer(None))
            return mixer.mix(np.column_stack([as_mono(each) for each in channels]))
        return as_mono(samples)

    def _check_open(self) -> None:
        if self._ended:
            raise PhonotrellisError("this stream has ended; start another")

    def _ready(self, searches: Searches) -> Searches:
        acoustic = searches.model.acoustic
        check_band(acoustic, self._rate)
        if acoustic.front_end.rate != self._tape.rate:
            raise PhonotrellisError("that model has another sample rate; start a new stream for it")
        searches.warm_up()
        return searches

    def _hear(self, samples: Samples) -> list[Result]:
        tape, listener = self._tape, self._listener
        tape.append(samples)
        with one_thread_each():
            found = listener.advance(tape.end) + (listener.finish(tape.end) if self._ended else [])
        tape.forget(listener.needed)
        results = [Result.join([one], duration=min(one.duration, self._seconds)) for one in found]
        if answers := [result for result in results if result.words]:
            self._answered = tape.position(answers[-1].duration)
        if self._keep:
            self._said += results
        return results
