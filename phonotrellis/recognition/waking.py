"""Listening for a wake phrase, and then for one sentence."""

from collections.abc import Callable, Container
from dataclasses import replace

from phonotrellis.recognition.keywords import Spotter
from phonotrellis.recognition.listeners import KeywordListener
from phonotrellis.recognition.live import Listener, Tape
from phonotrellis.results import Result, Word

_AWAKE_SECONDS = 8.0  # Within which the sentence must begin.


class WakeListener:
    """A `Listener` that, while it is awake, passes the tape to one that `listen` starts.

    Args:
        spotter: The wake phrases.
        listen: Starts a listener for the sentence at a position.
        vocabulary: The words that the sentence may have.
        tape: The audio.
        first: The position to begin at.
        awake: A wake phrase that has been heard already, as one word.
    """

    def __init__(
        self,
        spotter: Spotter,
        listen: Callable[[int], Listener],
        vocabulary: Container[str],
        tape: Tape,
        first: int,
        awake: Word | None = None,
    ) -> None:
        self._spotter, self._listen, self._tape = spotter, listen, tape
        self._vocabulary, self._keywords = vocabulary, KeywordListener(spotter, tape, first)
        self.awake, self._sentence = awake, listen(first) if awake else None
        self._answered, self._slept = False, 0.0

    @property
    def needed(self) -> int:
        """A wake phrase is found a little after its end, which lies within the spotter's window."""
        return min((self._sentence or self._keywords).needed, self._keywords.needed)

    @property
    def busy(self) -> bool:
        return self._sentence is not None

    def partial(self) -> str:
        return self._sentence.partial() if self._sentence else ""

    def advance(self, until: int) -> list[Result]:
        results, keywords = [], self._keywords
        while (at := keywords.at + keywords.hop) <= until:
            results += self._sentence_up_to(at)
            self._wake(keywords.advance(at), at)
            results += self._sentence_up_to(at)
            late = self.awake and at / self._tape.rate > self.awake.end + _AWAKE_SECONDS
            if late and self._sentence and not self._sentence.busy:
                results += self._give_up(at)
        return results + self._sentence_up_to(until)

    def finish(self, until: int) -> list[Result]:
        self._wake(self._keywords.finish(until), until)
        return self._sentence_up_to(until) + self._give_up(until)

    def _wake(self, detections: list[Result], at: int) -> None:
        """The phrase starts the wait again, unless it could be part of the sentence."""
        for found in detections:
            first, last = found.words[0], found.words[-1]
            ambiguous = all(word.word in self._vocabulary for word in found.words)
            if first.start >= self._slept and not (self.awake and ambiguous):
                self.awake = Word(found.text, first.start, last.end, first.confidence)
                begin = max(self._tape.position(last.end), self._keywords.needed)
                self._sentence, self._answered = self._listen(min(begin, at)), False

    def _sentence_up_to(self, until: int) -> list[Result]:
        return self._passed_on(self._sentence.advance(until)) if self._sentence else []

    def _give_up(self, at: int) -> list[Result]:
        """Sleep. If nothing at all followed the wake phrase, a result without words says so."""
        results = self._passed_on(self._sentence.finish(at)) if self._sentence else []
        if self.awake and not self._answered:
            results.append(Result(duration=round(at / self._tape.rate, 6), wake=self.awake))
        self.awake = self._sentence = None
        return results

    def _passed_on(self, results: list[Result]) -> list[Result]:
        """The results up to the first that has words, at which it sleeps."""
        passed = []
        for result in results:
            passed.append(replace(result, wake=self.awake))
            self._answered = True
            if result.words:
                self.awake, self._sentence, self._slept = None, None, result.words[-1].end
                break
        return passed
