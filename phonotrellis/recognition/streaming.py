"""Recognising audio as it arrives."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from phonotrellis.audio.features.normalisation import CONTEXT
from phonotrellis.audio.features.voice_activity import Endpointer, Piece, Samples
from phonotrellis.audio.reading.samples import MOST_CHANNELS, Mixer, Resampler, as_mono
from phonotrellis.decoder.search.beam_search import Search
from phonotrellis.errors import PhonotrellisError
from phonotrellis.parallel.workers import one_thread_each
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.decoding import Reader
from phonotrellis.recognition.passes import decode
from phonotrellis.recognition.recordings import check_band
from phonotrellis.results import Result

_AT_ONCE = 1 << 18  # Samples; a huge chunk is taken in parts, to bound the memory.
_SETTLED_SECONDS = 4.0  # This much of an utterance shows its level and its channel.
# Each step of a partial result runs an encoder again, over this much context, so steps are few.
_ENCODER_CONTEXT_SECONDS, _ENCODER_STEP_SECONDS = 1.5, 0.2


class Stream:
    """Live audio at `rate`, cut into utterances at its pauses. It belongs to one thread.

    Each utterance is decoded as a file would be. Times are seconds since the first sample.
    """

    def __init__(self, decoder: Decoder, read: Reader, rate: int, pause: float, keep: bool) -> None:
        self._decoder, self._read, self._rate, self._keep = decoder, read, rate, keep
        self._front_end = decoder.acoustic.front_end
        self._resampler, self._mixer = Resampler(rate, self._front_end.rate), Mixer(None)
        check_band(decoder.acoustic, rate)
        self._endpointer = Endpointer(self._front_end.rate, pause=pause)
        self._partials = _Partials(decoder)
        self._said: list[Result] = []
        self._latest: tuple[tuple[float, int], Result | None] | None = None
        self._pausing_at: tuple[int, int] | None = None
        self._samples, self._odd_byte, self._ended = 0, b"", False
        # Loading the compiled code takes a second, which the first utterance must not wait for.
        swell = np.random.default_rng(0).normal(size=self._front_end.rate // 2).astype(np.float32)
        self._decode(Piece(-1.0, swell * np.linspace(0, 1, len(swell), dtype=np.float32)))

    def feed(self, samples: ArrayLike | bytes) -> list[Result]:
        """Take any amount of audio, and return the results of the utterances that it completes.

        Args:
            samples: Floats, integers, frames by channels, or the bytes of mono 16-bit
                little-endian audio.
        """
        if self._ended:
            raise PhonotrellisError("this stream has ended; start another")
        mono, results = self._mono(samples), []
        self._samples += len(mono)
        for first in range(0, len(mono), _AT_ONCE):
            block = self._resampler.feed(mono[first : first + _AT_ONCE])
            results += self._finals(self._endpointer.feed(block))
        span = self._endpointer.open_span if self._endpointer.pausing else None
        if span and span != self._pausing_at:  # Use the pause, in case it is the end.
            self._decode(self._endpointer.open_piece())
        self._pausing_at = span
        return results

    @property
    def partial(self) -> str:
        """The words so far of the open utterance, which may yet change. Empty if there is none."""
        span = self._endpointer.open_span
        if self._ended or span is None:
            return ""
        if self._pausing_at and self._latest and self._latest[1]:
            return self._latest[1].text
        return self._partials.words(span, self._endpointer.open_piece)

    def end(self) -> list[Result]:
        """Stop listening, and return the results that `feed` has not yet given."""
        if self._ended:
            return []
        self._ended = True
        last = self._endpointer.feed(self._resampler.finish())
        return self._finals(last + self._endpointer.finish())

    def finish(self) -> Result:
        """Stop listening, and return all that was said as one result."""
        last = self.end()
        return Result.join(self._said if self._keep else last, duration=self._seconds)

    @property
    def _seconds(self) -> float:
        return round(self._samples / self._rate, 6)

    def _mono(self, samples: ArrayLike | bytes) -> Samples:
        if isinstance(samples, bytes | bytearray):
            data = self._odd_byte + samples  # A pipe or a socket may split a sample.
            samples, self._odd_byte = data[: len(data) & -2], data[len(data) & -2 :]
        channels = samples.T if isinstance(samples, np.ndarray) and samples.ndim == 2 else ()
        if 1 < len(channels) <= MOST_CHANNELS:  # One chunk is too little to judge their phase by.
            return self._mixer.mix(np.column_stack([as_mono(each) for each in channels]))
        return as_mono(samples)

    def _finals(self, pieces: list[Piece]) -> list[Result]:
        results = [result for piece in pieces if (result := self._decode(piece))]
        if self._keep:
            self._said += results
        return results

    def _decode(self, piece: Piece) -> Result | None:
        """The result for a piece, or None if nothing in it is like speech."""
        key = piece.start, len(piece.samples)
        if self._latest is None or self._latest[0] != key:
            with one_thread_each():
                recording, result = self._front_end.frames(piece.samples, piece.start), None
                if len(recording):
                    end = round(piece.start + len(piece.samples) / self._front_end.rate, 6)
                    words = self._read(decode(self._decoder, recording), 0)
                    result = Result.join([words], duration=min(end, self._seconds))
            self._latest = key, result
        return self._latest[1]


class _Partials:
    """A rough search of the open utterance, which advances only when its words are asked for."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._search: Search | None = None
        self._span, self._words = (-1, -1), ""
        # Seconds: searched so far, heard when the search began, and heard at its last step.
        self._searched = self._basis = self._seconds = 0.0

    def words(self, span: tuple[int, int], open_piece: Callable[[], Piece]) -> str:
        """The best words so far of the utterance that covers `span`."""
        decoder, sound, samples = self._decoder, self._decoder.acoustic, open_piece().samples
        search = self._search = self._search or Search(decoder.tree)
        seconds = len(samples) / sound.front_end.rate
        encoded = sound.projection.from_encoder
        grown = (
            span[0] != self._span[0] or seconds >= self._seconds + encoded * _ENCODER_STEP_SECONDS
        )
        if span == self._span or not grown:
            return self._words
        self._seconds = seconds
        # The first frames were normalised on little evidence, so they are redone as it doubles.
        if span[0] != self._span[0] or 2 * self._basis <= min(seconds, 2 * _SETTLED_SECONDS):
            scorer, rough = decoder.scorer(sound.gmms), decoder.config.adaptation_passes[0]
            search.start(decoder.graph.start, scorer, sound.transitions, rough)
            self._searched, self._basis = 0.0, seconds
        context = _ENCODER_CONTEXT_SECONDS if encoded else 2 * _SETTLED_SECONDS
        skipped = max(0, int(self._searched - context))
        with one_thread_each():
            recording = sound.front_end.frames(samples[skipped * sound.front_end.rate :], skipped)
            (features,) = sound.projection.features([recording])
        # The last frames still lack the neighbours that they will be joined to.
        first = int(np.searchsorted(recording.starts, self._searched - recording.step / 2))
        if first < (end := len(features) - CONTEXT - 1):
            search.advance(features[first:end])
            self._searched = float(recording.starts[end])
        self._span, self._words = span, " ".join(decoder.words(search.lattice(finished=False)))
        return self._words
