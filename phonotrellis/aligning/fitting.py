"""Paths through known text: strict at first, and forgiving where the sound disagrees."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from phonotrellis.aligning.graphs import chains, forgiving
from phonotrellis.audio.features.front_end import Frames
from phonotrellis.decoder.acoustic.background import Background
from phonotrellis.decoder.acoustic.tying import Tying
from phonotrellis.decoder.search.beam_search import Pruning
from phonotrellis.decoder.search.composition import CLOSES
from phonotrellis.decoder.search.lexical_tree import Pronunciations, Weights
from phonotrellis.model.speech_model import Model
from phonotrellis.recognition.config import DecoderConfig
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.hypothesis import Hypothesis
from phonotrellis.recognition.passes import adapt_features
from phonotrellis.recognition.speaker_groups import adaptable

PAUSE, STRAY = -1, -2  # In place of a word's position: silence, and a phone outside the text.
_WEIGHTS = Weights(pause=-3.0)
_ENCODER_SCALE = 0.35  # Brings an encoder's log-likelihoods to the scale of the costs here.
_ROUGH = Pruning(beam=120.0, max_active=400)  # Adapting can bear a few wrong frames.
_STRICT = Pruning(beam=300.0, max_active=40_000, word_end_beam=0.8)
_FORGIVING = _ROUGH._replace(beam=200.0)
_ALLOWANCE = 3.0  # Nats a frame that a right path may lose to the background for a while.
# Nats lost beyond that, in one run of frames, before a second search may skip words, and before it
# may also stray from them, which takes far longer.
_MAY_SKIP, _MAY_STRAY = 75.0, 140.0
_LOUD_SILENCE = 15.0  # Nats a frame.
_SLOWEST_PHONE = 0.25  # Seconds, as the mean over a word.


@dataclass(frozen=True)
class Fit:
    """A path whose words are positions in the sentence, `PAUSE` or `STRAY`; none if no sound.

    `losses` are the nats by which each frame fits worse than usual. `forced` words have been laid
    over speech that sounds like something else.
    """

    decoder: Decoder
    hypothesis: Hypothesis
    losses: NDArray[np.float32]
    forced: Collection[int] = ()


class Fitter:
    """Finds the paths of one speaker's sentences. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self._acoustic, self._lexicon = model.acoustic, model.lexicon
        self._background = Background.of(model.acoustic.final_gmms)
        self._scale = _ENCODER_SCALE if model.acoustic.projection.from_encoder else 1.0
        self._strictly, self._forgivingly = (
            DecoderConfig("alignment", (_ROUGH,), each._replace(acoustic_scale=self._scale))
            for each in (_STRICT, _FORGIVING)
        )

    def fit(
        self, group: Sequence[Frames], sentences: Sequence[Sequence[str]], speaker: str
    ) -> list[Fit]:
        """Adapt to the group, and follow each sentence through its recording."""
        sayable = [self._sayable(words) for words in sentences]
        decoder, starts = self._strict([list(words.values()) for words in sayable])
        first = [decoder.first_pass(*each) for each in zip(group, starts, strict=True)]
        parts = adaptable(first, speaker, map(" ".join, sentences))
        adapted = [
            hypothesis for part in parts for hypothesis in adapt_features(self._acoustic, part)
        ]
        paths = list(map(decoder.final_pass, adapted, starts))
        crude = [self._background.scores(hypothesis.features) for hypothesis in paths]
        usual = _usual_gap(paths, crude)
        return [
            self._reconsider(decoder, hypothesis, scores - usual, words)
            for hypothesis, scores, words in zip(paths, crude, sayable, strict=True)
        ]

    def _reconsider(
        self,
        decoder: Decoder,
        hypothesis: Hypothesis,
        expected: NDArray[np.float32],
        words: dict[int, str],
    ) -> Fit:
        """Keep a strict path, unless it falls well short of the `expected` scores somewhere."""
        if not len(expected):
            return Fit(decoder, hypothesis, expected)
        losses = self._scale * (expected[: len(hypothesis.scores)] - hypothesis.scores)
        worst = _worst_run(hypothesis, losses, self._acoustic.tying) if len(losses) else np.inf
        if worst > _MAY_SKIP:
            other = self._forgive(hypothesis, words, straying=worst > _MAY_STRAY)
            if self._merit(other) > self._merit(hypothesis):
                other, forced = self._force_skipped(other, words)
                return Fit(decoder, other, self._scale * (expected - other.scores), forced)
        return Fit(decoder, _in_order(hypothesis, list(words)), losses)

    def _merit(self, hypothesis: Hypothesis) -> float:
        """A path's score, less a cost for calling loud frames silence, which also takes noise."""
        quiet = ~self._acoustic.tying.is_speech(hypothesis.path)
        return hypothesis.lattice.score - _LOUD_SILENCE * int(
            (quiet & hypothesis.frames.speech).sum()
        )

    def _sayable(self, words: Sequence[str]) -> dict[int, str]:
        return {at: word for at, word in enumerate(words) if word in self._lexicon}

    def _said(self, words: Sequence[str]) -> Pronunciations:
        return Pronunciations(*self._lexicon.table(words, self._acoustic.phones))

    def _strict(self, sentences: Sequence[Sequence[str]]) -> tuple[Decoder, list[int]]:
        graph, starts = chains(sentences)
        said = self._said(graph.words)
        return Decoder.build(self._acoustic, graph, said, _WEIGHTS, self._strictly), starts.tolist()

    def _forgive(
        self, hypothesis: Hypothesis, words: dict[int, str], *, straying: bool
    ) -> Hypothesis:
        """The best path that may skip words, and perhaps stray from the text between them."""
        phones = len(self._acoustic.phones) if straying else 1
        graph, said = forgiving(len(words), self._said(list(words.values())), phones)
        # With no strict path to fall back on, one that stops in the middle of a word will do.
        cut = not len(hypothesis.scores)
        decoder = Decoder.build(
            self._acoustic, graph, said, _WEIGHTS, self._forgivingly, open_ended=cut
        )
        hypothesis = decoder.final_pass(hypothesis)
        links = hypothesis.lattice.best.copy()
        links["word"] = np.array([*words, *[STRAY] * phones, PAUSE])[links["word"]]
        return hypothesis.following(links)

    def _force_skipped(
        self, hypothesis: Hypothesis, words: dict[int, str]
    ) -> tuple[Hypothesis, set[int]]:
        """Lay skipped words over any stray speech in their place: they were probably said oddly."""
        spans = hypothesis.lattice.spans
        said, edges = spans["word"], np.append(0, spans["end"])
        places, forced = np.r_[-1, said, max(words, default=0) + 1], set[int]()
        for before, after in pairwise([-1, *np.flatnonzero(said >= 0).tolist(), len(said)]):
            between = range(places[before + 1] + 1, places[after + 1])
            skipped = {at: words[at] for at in between if at in words}
            gap = slice(before + 1, after)
            stray = np.diff(edges)[gap] @ (said[gap] == STRAY)
            phones = sum(len(self._lexicon[word][0].phones) for word in skipped.values())
            if phones and 0 < stray * hypothesis.frames.step <= _SLOWEST_PHONE * (phones + 1):
                patched = self._patch(hypothesis, edges[before + 1], edges[after], skipped)
                if patched:
                    hypothesis = patched
                    forced.update(skipped)
        return hypothesis, forced

    def _patch(
        self, hypothesis: Hypothesis, first: int, end: int, words: dict[int, str]
    ) -> Hypothesis | None:
        """The path with `words` in place of all between two frames, if there is room for them."""
        decoder, _ = self._strict([list(words.values())])
        patch = decoder.final_pass(Hypothesis(hypothesis.frames, hypothesis.features[first:end]))
        if not len(patch.scores):
            return None
        old, new = hypothesis.lattice.best, _in_order(patch, list(words)).lattice.best
        new["end"] += first
        links = np.concatenate([old[old["end"] <= first], new, old[old["end"] > end]])
        scores = np.concatenate([hypothesis.scores[:first], patch.scores, hypothesis.scores[end:]])
        return replace(hypothesis, scores=scores).following(links)


def _usual_gap(paths: Sequence[Hypothesis], crude: Sequence[NDArray[np.float32]]) -> float:
    """How the background usually scores beside the paths, in nats a frame.

    An unfamiliar voice or microphone narrows the paths' lead everywhere, and is no reason for
    doubt. But no lead at all may mean that the whole text is wrong.
    """
    gaps = [
        s - hypothesis.scores
        for hypothesis, s in zip(paths, crude, strict=True)
        if len(hypothesis.scores)
    ]
    return min(float(np.median(np.concatenate(gaps))), 0.0) if gaps else 0.0


def _worst_run(hypothesis: Hypothesis, losses: NDArray[np.float32], tying: Tying) -> float:
    """The most that any run of frames loses beyond its allowance, leaving out faint noises."""
    counted = hypothesis.frames.speech | tying.is_speech(hypothesis.lattice.states)
    total = np.cumsum(losses * counted - _ALLOWANCE, dtype=float)
    return float((total - np.minimum.accumulate(np.minimum(total, 0))).max())


def _in_order(hypothesis: Hypothesis, positions: Sequence[int]) -> Hypothesis:
    """A strict path, with its words renumbered as `positions`."""
    links = hypothesis.lattice.best.copy()
    links["word"][(links["flags"] & CLOSES > 0) & (links["word"] >= 0)] = positions
    return hypothesis.following(links)
