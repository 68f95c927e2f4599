"""Refusing a grammar's or a keyword's match where bare phones explain the sound much better."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.margins import Margined, with_margins
from phonotrellis.decoder.acoustic.tying import STEPS
from phonotrellis.recognition.decoder import Listener
from phonotrellis.recognition.hypothesis import Heard
from phonotrellis.results import Result

THRESHOLD = 0.5
_EVEN = 0.1  # Nats lost a frame, at which words are as likely to have been said as not.
_DOUBTFUL = -1.5  # Words that lose less than this are not listened to again.
_SPARE_FRAMES = 10  # Added to a length, since a few frames prove little.
# Bare phones follow an accent better than words can, the more so the more states they have. So an
# utterance may lose some more: nats for the root of the number of states, up to a most for a frame.
_LEEWAY, _MOST_LEEWAY = 1.25, 1.6
_MARGINS_LEEWAY = 1.45  # Times as much, since no word accounts for the hiss.


@dataclass(frozen=True)
class Verifier:
    """Reads what `words` heard, checked against `phones`. `keywords` are the phrases to report."""

    words: Listener
    phones: Listener
    threshold: float
    keywords: frozenset[tuple[str, ...]] = frozenset()

    def __call__(self, heard: Heard, nbest: int) -> Result:
        if self.keywords:
            return self._spot(heard, self.words.result(heard, nbest))
        heard, match = self.clearest(heard, nbest)
        result = self.words.result(heard, nbest)
        if not result.words or not self.threshold:
            return result
        if match < self.threshold:
            return Result()
        words = (replace(word, confidence=min(word.confidence, match)) for word in result.words)
        return replace(result, words=tuple(words))

    def clearest(self, heard: Heard, nbest: int = 0) -> tuple[Heard, float]:
        """What was heard, and its match. A doubtful, clipped word is also tried with margins."""
        excess, wider = self._excess(heard), None
        if excess > _DOUBTFUL and not self.keywords:
            wider = with_margins(self.words.acoustics.front_end, heard.recording)
        if wider:
            again = (self.words.thorough() if nbest > 1 else self.words).hear(wider)
            if (other := self._excess(again)) < excess:
                heard, excess = again, other
        return heard, _match(excess)

    def _excess(self, heard: Heard) -> float:
        """The nats a frame that a whole utterance loses beyond its leeway."""
        if not self.words.spoken(heard.lattice):
            return np.inf
        lost, frames = (each.sum() for each in self._losses(heard))
        span = frames + _SPARE_FRAMES
        leeway = min(_LEEWAY * self.words.acoustics.final.states**0.5 / span, _MOST_LEEWAY)
        times = _MARGINS_LEEWAY if isinstance(heard.recording, Margined) else 1
        return float(lost / span - times * leeway)

    def _spot(self, heard: Heard, result: Result) -> Result:
        said = tuple(word.word for word in result.words)
        lengths = sorted({len(phrase) for phrase in self.keywords}, reverse=True)
        spans, at = [], 0
        while at < len(said):
            size = next((n for n in lengths if said[at : at + n] in self.keywords), 0)
            spans += [slice(at, at + size)] * (size > 0)
            at += size or 1
        if not spans:
            return Result()
        spoken = heard.lattice.spans["word"] >= 0
        lost, frames = (each[spoken] for each in self._losses(heard))
        found = []
        for span in spans:
            belief = float(np.mean([word.confidence for word in result.words[span]]))
            match = min(belief, _match(lost[span].sum() / (frames[span].sum() + _SPARE_FRAMES)))
            if match >= self.threshold:
                found += [replace(word, confidence=match) for word in result.words[span]]
        return replace(result, words=tuple(found), alternatives=())

    def _losses(self, heard: Heard) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """For each word and silence, the nats lost to the bare phones, and the frames of speech.

        The phones pay for their bigram. Otherwise those of a rich model would beat any words.
        """
        free = self.phones.final_pass(heard)
        speech = free.path >= STEPS
        language = sum(self.phones.graph.score(self.phones.spoken(free.lattice)) or [])
        paid = self.phones.weights.language * language / max(1, speech.sum())
        edges = np.append(0, heard.lattice.spans["end"])
        lost = np.append(0, (free.scores + paid * speech - heard.scores).cumsum(dtype=float))
        return np.diff(lost[edges]), np.diff(edges) * (heard.lattice.spans["word"] >= 0)


def _match(lost: float) -> float:
    """The chance, roughly, that words which lose so many nats a frame were said."""
    return float(1 / (1 + np.exp(np.clip(3 * (lost - _EVEN), -30, 30))))
