"""Rejection (utterance verification) by a likelihood ratio against a phone loop.

A grammar's or a keyword's match is refused where any string of phones explains the sound much
better. Asadi, Schwartz and Makhoul, "Automatic detection of new words", 1990.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.recognition.confidence import sigmoid
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.hypothesis import Hypothesis
from phonotrellis.recognition.transcribing import transcribe
from phonotrellis.results import Result

THRESHOLD = 0.5
_SPARE_SECONDS = 0.1  # Added to a length, since a few frames prove little.
_MOST_EASE = 130.0
# From scripts/fit_rejection.py: one for each term of `Rejector.evidence`, on cepstra and on an
# encoder.
_WEIGHTS = {
    False: np.array([-0.0143, -0.0084, 1.866]),
    True: np.array([-0.0055, -0.0301, 3.489]),
}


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
        match = self._match(self.evidence(*(each.sum() for each in self.losses(hypothesis))))
        if match < self.threshold:
            return Result()
        words = (replace(word, confidence=min(word.confidence, match)) for word in result.words)
        return replace(result, words=tuple(words))

    def evidence(self, lost: float, seconds: float) -> NDArray[np.float64]:
        """What a match is judged by, given the nats that so many seconds of words lost.

        The second term is larger where a wrong match comes more easily: for a brief utterance, and
        a model of many states.
        """
        seconds += _SPARE_SECONDS
        ease = min(self.words.acoustic.gmms.states**0.5 / seconds, _MOST_EASE)
        return np.array([lost / seconds, ease, 1.0])

    def _match(self, evidence: NDArray[np.float64]) -> float:
        """The chance that the words were said."""
        return float(sigmoid(evidence @ _WEIGHTS[self.words.acoustic.projection.from_encoder]))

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
        lost, seconds = (each[spoken] for each in self.losses(hypothesis))
        found = []
        for span in spans:
            belief = float(np.mean([word.confidence for word in result.words[span]]))
            match = min(belief, self._match(self.evidence(lost[span].sum(), seconds[span].sum())))
            if match >= self.threshold:
                found += [replace(word, confidence=match) for word in result.words[span]]
        return replace(result, words=tuple(found), alternatives=())

    def losses(self, hypothesis: Hypothesis) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For each word and silence, the nats lost to the phone loop, and the seconds of speech.

        The phones pay for their bigram. Otherwise those of a rich model would beat any words.
        """
        free = self.phones.final_pass(hypothesis)
        speech = self.words.acoustic.tying.is_speech(free.path)
        language = sum(self.phones.graph.score(self.phones.words(free.lattice)) or [])
        paid = self.phones.weights.language * language / max(1, speech.sum())
        edges = np.append(0, hypothesis.lattice.spans["end"])
        lost = np.append(0, (free.scores + paid * speech - hypothesis.scores).cumsum(dtype=float))
        spoken = hypothesis.lattice.spans["word"] >= 0
        return np.diff(lost[edges]), np.diff(edges) * spoken * hypothesis.frames.step
