"""Rejection (utterance verification) by a likelihood ratio against a phone loop.

A grammar's or a keyword's match is refused where any string of phones explains the sound much
better. Asadi, Schwartz and Makhoul, "Automatic detection of new words", 1990.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.hypothesis import Hypothesis
from phonotrellis.recognition.transcribing import transcribe
from phonotrellis.results import Result

THRESHOLD = 0.5
_EVEN = 0.1  # Nats lost a frame, at which words are as likely to have been said as not.
_SPARE_FRAMES = 10  # Added to a length, since a few frames prove little.
# A phone loop follows an accent better than words can, the more so the more states they have. So an
# utterance may lose some more: nats for the root of the number of states, up to a most for a frame.
_LEEWAY, _MOST_LEEWAY = 1.25, 1.6


@dataclass(frozen=True)
class Rejector:
    """Checks the hypotheses of `words` against the loop of `phones`, or spots `keywords`."""

    words: Decoder
    phones: Decoder
    threshold: float
    keywords: frozenset[tuple[str, ...]] = frozenset()

    def __call__(self, hypothesis: Hypothesis, nbest: int) -> Result:
        result = transcribe(self.words, hypothesis, nbest)
        if self.keywords:
            return self._spot(hypothesis, result)
        if not result.words or not self.threshold:
            return result
        match = _match(self._excess(hypothesis))
        if match < self.threshold:
            return Result()
        words = (replace(word, confidence=min(word.confidence, match)) for word in result.words)
        return replace(result, words=tuple(words))

    def _excess(self, hypothesis: Hypothesis) -> float:
        """The nats a frame that a whole utterance loses beyond its leeway."""
        lost, frames = (each.sum() for each in self._losses(hypothesis))
        span = frames + _SPARE_FRAMES
        leeway = min(_LEEWAY * self.words.acoustic.final_gmms.states**0.5 / span, _MOST_LEEWAY)
        return float(lost / span - leeway)

    def _spot(self, hypothesis: Hypothesis, result: Result) -> Result:
        said = tuple(word.word for word in result.words)
        lengths = sorted({len(phrase) for phrase in self.keywords}, reverse=True)
        spans, at = [], 0
        while at < len(said):
            size = next((n for n in lengths if said[at : at + n] in self.keywords), 0)
            spans += [slice(at, at + size)] * (size > 0)
            at += size or 1
        if not spans:
            return Result()
        spoken = hypothesis.lattice.spans["word"] >= 0
        lost, frames = (each[spoken] for each in self._losses(hypothesis))
        found = []
        for span in spans:
            belief = float(np.mean([word.confidence for word in result.words[span]]))
            match = min(belief, _match(lost[span].sum() / (frames[span].sum() + _SPARE_FRAMES)))
            if match >= self.threshold:
                found += [replace(word, confidence=match) for word in result.words[span]]
        return replace(result, words=tuple(found), alternatives=())

    def _losses(self, hypothesis: Hypothesis) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """For each word and silence, the nats lost to the phone loop, and the frames of speech.

        The phones pay for their bigram. Otherwise those of a rich model would beat any words.
        """
        free = self.phones.final_pass(hypothesis)
        speech = self.words.acoustic.tying.is_speech(free.path)
        language = sum(self.phones.graph.score(self.phones.words(free.lattice)) or [])
        paid = self.phones.weights.language * language / max(1, speech.sum())
        edges = np.append(0, hypothesis.lattice.spans["end"])
        lost = np.append(0, (free.scores + paid * speech - hypothesis.scores).cumsum(dtype=float))
        return np.diff(lost[edges]), np.diff(edges) * (hypothesis.lattice.spans["word"] >= 0)


def _match(lost: float) -> float:
    """The chance, roughly, that words which lose so many nats a frame were said."""
    return float(1 / (1 + np.exp(np.clip(3 * (lost - _EVEN), -30, 30))))
