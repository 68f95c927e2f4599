"""Paths through known text: strict at first, and forgiving where the sound disagrees."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from phonotrellis.aligning.graphs import chains, forgiving
from phonotrellis.audio.features.normalisation import Cepstra
from phonotrellis.decoder.acoustic.background import Background
from phonotrellis.decoder.acoustic.tying import STEPS
from phonotrellis.decoder.search.beam_search import Pruning
from phonotrellis.decoder.search.composition import CLOSES
from phonotrellis.decoder.search.lexical_tree import Pronunciations, Weights
from phonotrellis.lexicon.word_graph import WordGraph
from phonotrellis.model.speech_model import Model
from phonotrellis.recognition.decoder import Listener
from phonotrellis.recognition.hypothesis import Heard
from phonotrellis.recognition.speaker_groups import adaptable

PAUSE, STRAY = -1, -2  # In place of a word's position: silence, and a phone outside the text.
_WEIGHTS = Weights(pause=-3.0)
_STRICT_BEAM = 300.0
_ROUGH = Pruning(beam=120.0, most=400, margin=1e-3)  # Adapting can bear a few wrong frames.
_FORGIVING = _ROUGH._replace(beam=200.0)
_ALLOWANCE = 3.0  # Nats a frame that a right path may lose to the background for a while.
# Nats lost beyond that, in one run of frames, before a second search may skip words, and before it
# may also stray from them, which takes far longer.
_MAY_SKIP, _MAY_STRAY = 75.0, 140.0
_SLOWEST_PHONE = 25  # Frames, as the mean over a word.


@dataclass(frozen=True)
class Fit:
    """A path whose words are positions in the sentence, `PAUSE` or `STRAY`; none if no sound.

    `losses` are the nats by which each frame fits worse than usual. `forced` words have been laid
    over speech that sounds like something else.
    """

    listener: Listener
    heard: Heard
    losses: NDArray[np.float32]
    forced: Collection[int] = ()


class Fitter:
    """Finds the paths of one speaker's sentences. Threads may share it."""

    def __init__(self, model: Model) -> None:
        self._acoustics, self._lexicon = model.acoustics, model.lexicon
        self._background = Background.of(model.acoustics.final)

    def fit(
        self, pool: Sequence[Cepstra], sentences: Sequence[Sequence[str]], speaker: str
    ) -> list[Fit]:
        """Adapt to the pool, and follow each sentence through its recording."""
        sayable = [self._sayable(words) for words in sentences]
        listener, starts = self._strict([list(words.values()) for words in sayable])
        first = [listener.first_pass(*each, _ROUGH) for each in zip(pool, starts, strict=True)]
        groups = adaptable(first, speaker, map(" ".join, sentences))
        adapted = [heard for group in groups for heard in listener.adapt(group)]
        paths = list(map(listener.final_pass, adapted, starts))
        crude = [self._background.scores(heard.features) for heard in paths]
        usual = _usual_gap(paths, crude)
        return [
            self._reconsider(listener, heard, scores - usual, words)
            for heard, scores, words in zip(paths, crude, sayable, strict=True)
        ]

    def _reconsider(
        self, listener: Listener, heard: Heard, expected: NDArray[np.float32], words: dict[int, str]
    ) -> Fit:
        """Keep a strict path, unless it falls well short of the `expected` scores somewhere."""
        if not len(expected):
            return Fit(listener, heard, expected)
        worst = _worst_run(heard, expected) if len(heard.scores) else np.inf
        if worst > _MAY_SKIP:
            other = self._forgive(heard, words, straying=worst > _MAY_STRAY)
            if other.lattice.score > heard.lattice.score:
                other, forced = self._force_skipped(other, words)
                return Fit(listener, other, expected - other.scores, forced)
        return Fit(listener, _in_order(heard, list(words)), expected - heard.scores)

    def _sayable(self, words: Sequence[str]) -> dict[int, str]:
        return {at: word for at, word in enumerate(words) if word in self._lexicon}

    def _said(self, words: Sequence[str]) -> Pronunciations:
        return Pronunciations(*self._lexicon.table(words, self._acoustics.phones))

    def _strict(self, sentences: Sequence[Sequence[str]]) -> tuple[Listener, list[int]]:
        graph, starts = chains(sentences)
        return self._listener(graph, self._said(graph.words)), starts.tolist()

    def _listener(self, graph: WordGraph, said: Pronunciations, *, cut: bool = False) -> Listener:
        return Listener(self._acoustics, graph, said, _WEIGHTS, beam=_STRICT_BEAM, open_ended=cut)

    def _forgive(self, heard: Heard, words: dict[int, str], *, straying: bool) -> Heard:
        """The best path that may skip words, and perhaps stray from the text between them."""
        phones = len(self._acoustics.phones) if straying else 1
        graph, said = forgiving(len(words), self._said(list(words.values())), phones)
        # With no strict path to fall back on, one that stops in the middle of a word will do.
        listener = self._listener(graph, said, cut=not len(heard.scores))
        listener.pruning = _FORGIVING
        heard = listener.final_pass(heard)
        links = heard.lattice.best.copy()
        links["word"] = np.array([*words, *[STRAY] * phones, PAUSE])[links["word"]]
        return heard.following(links)

    def _force_skipped(self, heard: Heard, words: dict[int, str]) -> tuple[Heard, set[int]]:
        """Lay skipped words over any stray speech in their place: they were probably said oddly."""
        spans = heard.lattice.spans
        said, edges = spans["word"], np.append(0, spans["end"])
        places, forced = np.r_[-1, said, max(words, default=0) + 1], set[int]()
        for before, after in pairwise([-1, *np.flatnonzero(said >= 0).tolist(), len(said)]):
            between = range(places[before + 1] + 1, places[after + 1])
            skipped = {at: words[at] for at in between if at in words}
            gap = slice(before + 1, after)
            stray = np.diff(edges)[gap] @ (said[gap] == STRAY)
            phones = sum(len(self._lexicon[word][0].phones) for word in skipped.values())
            if phones and 0 < stray <= _SLOWEST_PHONE * (phones + 1):
                patched = self._patch(heard, edges[before + 1], edges[after], skipped)
                if patched:
                    heard = patched
                    forced.update(skipped)
        return heard, forced

    def _patch(self, heard: Heard, first: int, end: int, words: dict[int, str]) -> Heard | None:
        """The path with `words` in place of all between two frames, if there is room for them."""
        listener, _ = self._strict([list(words.values())])
        patch = listener.final_pass(Heard(heard.recording, heard.features[first:end]))
        if not len(patch.scores):
            return None
        old, new = heard.lattice.best, _in_order(patch, list(words)).lattice.best
        new["end"] += first
        links = np.concatenate([old[old["end"] <= first], new, old[old["end"] > end]])
        scores = np.concatenate([heard.scores[:first], patch.scores, heard.scores[end:]])
        return replace(heard, scores=scores).following(links)


def _usual_gap(paths: Sequence[Heard], crude: Sequence[NDArray[np.float32]]) -> float:
    """How the background usually scores beside the paths, in nats a frame.

    An unfamiliar voice or microphone narrows the paths' lead everywhere, and is no reason for
    doubt. But no lead at all may mean that the whole text is wrong.
    """
    gaps = [s - heard.scores for heard, s in zip(paths, crude, strict=True) if len(heard.scores)]
    return min(float(np.median(np.concatenate(gaps))), 0.0) if gaps else 0.0


def _worst_run(heard: Heard, expected: NDArray[np.float32]) -> float:
    """The most that any run of frames loses beyond its allowance, leaving out faint noises."""
    counted = heard.recording.speech | (heard.lattice.states >= STEPS)
    total = np.cumsum((expected - heard.scores) * counted - _ALLOWANCE, dtype=float)
    return float((total - np.minimum.accumulate(np.minimum(total, 0))).max())


def _in_order(heard: Heard, positions: Sequence[int]) -> Heard:
    """A strict path, with its words renumbered as `positions`."""
    links = heard.lattice.best.copy()
    links["word"][(links["flags"] & CLOSES > 0) & (links["word"] >= 0)] = positions
    return heard.following(links)
