"""Listeners for free speech, which is cut at its pauses, and for keywords."""

import numpy as np

from phonotrellis.audio.features.voice_activity import Endpointer, Piece
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.decoding import Reader
from phonotrellis.recognition.keywords import LIVE_WAIT, KeywordSearch, Spotter
from phonotrellis.recognition.live import LiveFeatures, LiveSearch, Tape
from phonotrellis.recognition.passes import decode
from phonotrellis.results import Result

HOP_SECONDS = 0.24  # Each hop runs an encoder over a whole window, so hops are few.


class SpeechListener:
    """A `Listener` that decodes each utterance between pauses as a file would be."""

    def __init__(
        self, decoder: Decoder, read: Reader, tape: Tape, first: int, pause: float
    ) -> None:
        self._decoder, self._read, self._tape, self._at = decoder, read, tape, first
        self._endpointer = Endpointer(tape.rate, pause=pause, start=first / tape.rate)
        self._latest: tuple[tuple[float, int], Result | None] | None = None
        self._pausing_at: tuple[int, int] | None = None
        # The search for partial results: where its utterance began, and where it has got to.
        self._search: LiveSearch | None = None
        self._features = LiveFeatures(decoder.acoustic, tape, first)
        self._began, self._searched, self._words = -1, -1, ""

    @property
    def needed(self) -> int:
        return self._tape.position(self._endpointer.held_from)

    @property
    def busy(self) -> bool:
        return self._endpointer.open_span is not None

    def partial(self) -> str:
        """Its search advances only when it is asked."""
        if not self.busy:
            return ""
        if self._pausing_at and self._latest and self._latest[1]:
            return self._latest[1].text
        decoder, tape = self._decoder, self._tape
        search = self._search = self._search or LiveSearch(decoder)
        if self._began != self.needed:
            self._began = self._searched = self.needed
            self._features, self._words = LiveFeatures(decoder.acoustic, tape, self._began), ""
            search.restart()
        if self._at >= self._searched + tape.position(HOP_SECONDS):
            lattice = search.advance(self._features.advance(self._at)[0])
            self._searched, self._words = self._at, " ".join(decoder.words(lattice))
        return self._words

    def advance(self, until: int) -> list[Result]:
        results = self._finals(self._endpointer.feed(self._tape[self._at : until]))
        span = self._endpointer.open_span if self._endpointer.pausing else None
        if span and span != self._pausing_at:  # Use the pause, in case it is the end.
            self._decode(self._endpointer.open_piece())
        self._at, self._pausing_at = until, span
        return results

    def finish(self, until: int) -> list[Result]:
        return self._finals(self._endpointer.finish())

    def _finals(self, pieces: list[Piece]) -> list[Result]:
        return [result for piece in pieces if (result := self._decode(piece))]

    def _decode(self, piece: Piece) -> Result | None:
        """The result for a piece, or None if nothing in it is like speech."""
        key = piece.start, len(piece.samples)
        if self._latest is None or self._latest[0] != key:
            frames = self._decoder.acoustic.front_end.frames(piece.samples, piece.start)
            result = None
            if len(frames):
                end = round(piece.start + len(piece.samples) / self._tape.rate, 6)
                result = Result.join([self._read(decode(self._decoder, frames), 0)], duration=end)
            self._latest = key, result
        return self._latest[1]


class KeywordListener:
    """A `Listener` that gives each keyword as soon as it has been said. `at` is its last hop."""

    busy = False

    def __init__(self, spotter: Spotter, tape: Tape, first: int) -> None:
        self._tape, self.at, self.hop = tape, first, tape.position(HOP_SECONDS)
        self._features = LiveFeatures(spotter.acoustic, tape, first)
        self._search = KeywordSearch(spotter, LIVE_WAIT)

    @property
    def needed(self) -> int:
        return self._features.needed

    def partial(self) -> str:
        return ""

    def advance(self, until: int) -> list[Result]:
        results = []
        while self.at + self.hop <= until:
            self.at += self.hop
            results += self._spot(self.at, last=False)
        return results

    def finish(self, until: int) -> list[Result]:
        return self._spot(until, last=True)

    def _spot(self, until: int, *, last: bool) -> list[Result]:
        features, starts = self._features.advance(until, last=last)
        settled = np.inf if last else self._features.settled / self._tape.rate
        found = self._search.advance(features, starts, settled)
        return [Result(words, duration=words[-1].end) for words in found]
