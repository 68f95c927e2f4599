"""Refusing a grammar's or a keyword's match where bare phones explain the sound much better."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.tying import STEPS
from phonotrellis.listener import Heard, Listener
from phonotrellis.results import Result

THRESHOLD = 0.5
_EVEN = 0.1  # Nats lost a frame, at which words are as likely to have been said as not.


@dataclass(frozen=True)
class Verifier:
    """Reads what `words` heard, checked against `phones`. `keywords` are the phrases to report."""

    words: Listener
    phones: Listener
    threshold: float
    keywords: frozenset[tuple[str, ...]] = frozenset()

    def __call__(self, heard: Heard, nbest: int) -> Result:
        result = self.words.result(heard, nbest)
        return self._spot(heard, result) if self.keywords else self._verify(heard, result)

    def _verify(self, heard: Heard, result: Result) -> Result:
        if not result.words or not self.threshold:
            return result
        match = _match(*(each.sum() for each in self._losses(heard)))
        if match < self.threshold:
            return Result()
        words = (replace(word, confidence=min(word.confidence, match)) for word in result.words)
        return replace(result, words=tuple(words))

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
            match = min(belief, _match(lost[span].sum(), frames[span].sum()))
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


def _match(lost: float, frames: float) -> float:
    """The chance, roughly, that words which lose so many nats over so many frames were said."""
    return float(1 / (1 + np.exp(np.clip(3 * (lost / (frames + 10) - _EVEN), -30, 30))))
