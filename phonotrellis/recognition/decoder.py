"""One pass of the decoder: a Viterbi beam search of a recording through one word graph."""

import threading
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from phonotrellis.audio.features.front_end import Frames
from phonotrellis.decoder.acoustic.background import Background
from phonotrellis.decoder.acoustic.gmm import Gmms
from phonotrellis.decoder.acoustic.scorer import Scorer, make_scorer, path_scores
from phonotrellis.decoder.search.beam_search import Pruning, Search
from phonotrellis.decoder.search.lattice import Lattice
from phonotrellis.decoder.search.lexical_tree import (
    LexicalTree,
    Pronunciations,
    Weights,
    make_lexical_tree,
)
from phonotrellis.lexicon.word_graph import WordGraph
from phonotrellis.model.acoustic_model import AcousticModel
from phonotrellis.recognition.config import DecoderConfig
from phonotrellis.recognition.hypothesis import Hypothesis

_RETRY_WIDENING = 3  # Of a search that reaches no end of a sentence.


class _Workspace(threading.local):
    """Each thread explores its own copy of the composed HMM, and has its own scorers."""

    def __init__(self) -> None:
        self.search: Search | None = None
        self.scorers: dict[Gmms, Scorer] = {}


@dataclass(frozen=True, eq=False)
class Decoder:
    """An acoustic model joined to a word graph. Threads may share it.

    The beams of `config` are in nats. If `open_ended`, as under an n-gram, a recording may stop in
    the middle of a word. `calibration` is as in `Model`.
    """

    acoustic: AcousticModel
    graph: WordGraph
    tree: LexicalTree
    weights: Weights
    config: DecoderConfig
    open_ended: bool
    calibration: float = 0.0
    _workspace: _Workspace = field(default_factory=_Workspace, repr=False)

    @classmethod
    def build(
        cls,
        acoustic: AcousticModel,
        graph: WordGraph,
        pronunciations: Pronunciations,
        weights: Weights,
        config: DecoderConfig,
        *,
        open_ended: bool = False,
        calibration: float = 0.0,
    ) -> "Decoder":
        """Make the lexical tree of a word graph's pronunciations."""
        tree = make_lexical_tree(graph, pronunciations, acoustic.tying, weights)
        return cls(acoustic, graph, tree, weights, config, open_ended, calibration)

    def __reduce__(self) -> tuple[Any, ...]:
        return Decoder, tuple(getattr(self, each.name) for each in fields(self)[:-1])

    @cached_property
    def background(self) -> Background:
        """The yardstick for how well a path fits."""
        return Background.of(self.acoustic.final_gmms)

    def scorer(self, gmms: Gmms, hypothesis: Hypothesis | None = None) -> Scorer:
        """This thread's scorer for some GMMs, with any shifts of the means for one recording."""
        if gmms not in self._workspace.scorers:
            self._workspace.scorers[gmms] = make_scorer(gmms)
        scorer, shifts = (
            self._workspace.scorers[gmms],
            hypothesis.mean_shifts if hypothesis else None,
        )
        return scorer if shifts is None else scorer._replace(shifts=shifts)

    def started(self, scorer: Scorer, pruning: Pruning, start: int | None = None) -> Search:
        """This thread's search, at the start of the graph or in its state `start`."""
        search = self._workspace.search = self._workspace.search or Search(self.tree)
        history = self.graph.start if start is None else start
        search.start(history, scorer, self.acoustic.transitions, pruning)
        return search

    def first_pass(self, frames: Frames, start: int | None = None) -> Hypothesis:
        """A recording's features and, if the model adapts to speakers, a rough path to adapt by."""
        hypothesis = Hypothesis(frames, self.acoustic.projection.features([frames])[0])
        if self.acoustic.fmllr_prior is None:
            return hypothesis
        return self._search(hypothesis, self.acoustic.gmms, self.config.adaptation_passes[0], start)

    def rough_pass(self, adapted: Hypothesis, pruning: Pruning) -> Hypothesis:
        """A further search to adapt by."""
        return self._search(adapted, self.acoustic.final_gmms, pruning)

    def final_pass(self, adapted: Hypothesis, start: int | None = None) -> Hypothesis:
        """The full search, and the log-likelihood of each frame on its best path."""
        gmms, pruning = self.acoustic.final_gmms, self.config.final_pass
        found = self._search(adapted, gmms, pruning, start, whole=not self.open_ended)
        path = found.lattice.states
        scores = path_scores(self.scorer(gmms, found), found.features[: len(path)], path)
        return replace(found, scores=scores)

    def words(self, lattice: Lattice) -> list[str]:
        """The words of the best path."""
        return [word for word, _ in self.graph.written(lattice.labels)]

    def sentences(self, lattice: Lattice, count: int, margin: float) -> dict[str, float]:
        """The best few sentences, and how far each falls short. One may be spelt in two ways."""
        found: dict[str, float] = {}
        for labels, gap in lattice.alternatives(count, margin):
            found.setdefault(" ".join(word for word, _ in self.graph.written(labels)), gap)
        return found

    def _search(
        self,
        hypothesis: Hypothesis,
        gmms: Gmms,
        pruning: Pruning,
        start: int | None = None,
        *,
        whole: bool = False,
    ) -> Hypothesis:
        """If only a `whole` sentence will do and none is found, the beam is widened once."""
        for widening in 1, _RETRY_WIDENING:
            wider = pruning._replace(
                beam=pruning.beam * widening, max_active=pruning.max_active * widening
            )
            search = self.started(self.scorer(gmms, hypothesis), wider, start)
            search.advance(hypothesis.features)
            lattice = search.lattice()
            if len(lattice.links) or not len(hypothesis.features):
                break
            if not whole:
                lattice = search.lattice(finished=False)
                break
        return replace(hypothesis, lattice=lattice)
