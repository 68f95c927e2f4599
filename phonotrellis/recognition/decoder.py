"""Hearing recordings against one word graph: rough passes to adapt by, and a final one."""

import copy
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.mfcc import FRAME_SECONDS
from phonotrellis.audio.features.normalisation import Cepstra
from phonotrellis.decoder.acoustic.accents import accented
from phonotrellis.decoder.acoustic.background import Background
from phonotrellis.decoder.acoustic.gmm import Mixtures
from phonotrellis.decoder.acoustic.scorer import path_scores
from phonotrellis.decoder.acoustic.tying import STEPS
from phonotrellis.decoder.search.beam_search import Pruning, Search
from phonotrellis.decoder.search.lattice import Lattice
from phonotrellis.decoder.search.lexical_tree import Pronunciations, Weights, make_vocabulary
from phonotrellis.lexicon.word_graph import WordGraph
from phonotrellis.model.acoustic_model import Acoustics, mapped, speaker_change
from phonotrellis.recognition.confidence import confidences
from phonotrellis.recognition.hypothesis import Heard
from phonotrellis.recognition.pacing import paced
from phonotrellis.recognition.pauses import pause_scores
from phonotrellis.recognition.topics import Topic
from phonotrellis.results import Alternative, Result, Word

# The beam and the rivals' margin in units of the language weight, which sets how far apart paths
# lie, and the most tokens. Among many words errors are common, and confidence needs every rival.
_FEW = Pruning(beam=12.5, most=1200, margin=6.0, word_share=0.8)
_MANY = Pruning(beam=13.6, most=720, margin=9.0, word_share=0.77, every_rival=True)
_MANY_WORDS = 1000
# In running speech among many words, the lengths of states count for more, the more so for a fast
# speaker, whose short words get lost. Letters and digits are heard better without that.
_TIMING, _TIMING_BY_HASTE, _TIMING_RANGE = 2.7, 7.0, (1.0, 4.5)
# Rough passes, as shares of the final pass's beam and tokens. Among many words, three drafts that
# each improve the adaptation do better than one careful pass. They trust the sound more.
_QUICK, _DRAFTS = (0.65, 0.4), ((0.58, 0.21), (0.66, 0.22), (0.79, 0.42))
_EMPHASIS = 1.35
_BRIEF_FRAMES = 300  # Its first words must show whether a group of files is all one command.
_SETTLED = 0.2  # A pass that changes the phone of fewer frames than this is the last.
_MOST_PASSES = 3

Spread = Callable[[Callable[[Any], Heard], Iterable[Any]], Iterable[Heard]]


class Listener:
    """Acoustics joined to a word graph. Each thread explores its own copy of the composed HMM.

    With `open_ended`, as for an n-gram, a recording may stop in the middle of a word. `pauses` are
    as for `make_vocabulary`, in place of the graph's own.
    """

    def __init__(
        self,
        acoustics: Acoustics,
        graph: WordGraph,
        pronunciations: Pronunciations,
        weights: Weights,
        *,
        beam: float | None = None,
        open_ended: bool = False,
        pauses: NDArray[np.float32] | None = None,
    ) -> None:
        self.acoustics, self.graph, self.weights = acoustics, graph, weights
        self._open_ended, self._threads = open_ended, threading.local()
        unit, many_words = max(weights.language, 10.0), len(graph.words) > _MANY_WORDS
        usual = _MANY if many_words else _FEW
        beam = usual.beam * unit if beam is None else beam
        most = int(min(usual.most * max(1, beam / unit / usual.beam) ** 4, 1 << 30))
        self._running = many_words and open_ended
        pauses = self.pauses(graph.final_weight) if pauses is None else pauses
        self.vocabulary = make_vocabulary(graph, pronunciations, acoustics.tying, weights, pauses)
        timing = _TIMING if self._running else 1.0
        self.pruning = usual._replace(
            beam=beam, most=most, margin=usual.margin * unit, timing=timing
        )
        self.quick_pruning, *drafts = (
            Pruning(wide * beam, int(many * most), 1e-3, usual.word_share)
            for wide, many in (_QUICK, *_DRAFTS)
        )
        self._first_pruning, self._drafts = self.quick_pruning, []
        if many_words:
            self._first_pruning, *self._drafts = (d._replace(emphasis=_EMPHASIS) for d in drafts)

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"_threads": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__ = state | {"_threads": threading.local()}

    @property
    def search(self) -> Search:
        """This thread's search."""
        if not hasattr(self._threads, "search"):
            self._threads.search = Search(self.vocabulary)
        search: Search = self._threads.search
        return search

    @cached_property
    def _background(self) -> Background:
        return Background.of(self.acoustics.final)

    def pauses(self, endings: NDArray[np.floating]) -> NDArray[np.float32]:
        """The scores for pausing and for going on, after words with these chances of being last."""
        if not self._running:
            return np.zeros((2, len(endings)), np.float32)
        return pause_scores(endings, self.graph.final_weight.item(0), self.weights.language)

    def pruning_for(self, heard: Heard) -> Pruning:
        """The final pass's settings, at the pace that a recording was brought to."""
        if not self._running:
            return self.pruning
        timing = _TIMING + _TIMING_BY_HASTE * np.log(FRAME_SECONDS / heard.recording.step)
        return self.pruning._replace(timing=float(np.clip(timing, *_TIMING_RANGE)))

    def thorough(self) -> "Listener":
        """The same, but keeping every rival in a wider beam, as a list of the best few needs."""
        other = copy.copy(self)
        beam = 2 * self.pruning.beam
        other.pruning = self.pruning._replace(beam=beam, margin=beam, every_rival=True)
        return other

    def hear(self, recording: Cepstra) -> Heard:
        """Every pass, for a recording on its own."""
        return self.settle([self.first_pass(recording)])[0]

    def settle(self, pool: list[Heard], spread: Spread = map) -> list[Heard]:
        """Adapt to one speaker's first passes and search again, until what is heard stands still.

        Most voices need one round. An unusual one is first heard badly, and gains from each.
        """
        if self.acoustics.speakers is None:
            return list(spread(self.final_pass, self.adapt(pool)))
        if self._drafts:
            draft = partial(self._search, mixtures=self.acoustics.final)
            second, third = (partial(draft, pruning=pruning) for pruning in self._drafts)
            pool = paced(list(spread(second, self.adapt(pool))), self.acoustics.final)
            pool = list(spread(third, self._suit(pool)))
        else:
            pool = paced(pool, self.acoustics.final)
        phone = self.acoustics.tying.family // STEPS
        for _ in range(_MOST_PASSES - len(self._drafts)):
            old = phone[np.concatenate([heard.path for heard in pool])]
            pool = list(spread(self._fully, self._suit(pool)))
            new = phone[np.concatenate([heard.path for heard in pool])]
            if (old != new).sum() <= _SETTLED * np.count_nonzero(old | new):
                break
        if self._running and len(pool) > 1:
            topic = Topic(self.graph, [heard.lattice for heard in pool], self.weights.language)
            return list(spread(lambda heard: self._scored(topic.reconsidered(heard)), pool))
        return list(spread(self._scored, pool))

    def first_passes(self, pool: Sequence[Cepstra], spread: Spread = map) -> list[Heard]:
        """The first passes of one speaker's recordings. Where drafts follow, a sample serves."""
        stride = int(np.clip(len(pool) // 4, 1, 4)) if self._drafts else 1

        def listen(number: int) -> Heard:
            if number % stride and len(pool[number].frames) >= _BRIEF_FRAMES:
                return self._unsearched(pool[number])
            return self.first_pass(pool[number])

        return list(spread(listen, range(len(pool))))

    def first_pass(
        self, recording: Cepstra, start: int | None = None, pruning: Pruning | None = None
    ) -> Heard:
        """A quick search of a recording on its own, to adapt by; none if the model cannot adapt.

        `start` is a state of the graph to use in place of its own start.
        """
        heard = self._unsearched(recording)
        if self.acoustics.speakers is None:
            return heard
        usual = self.quick_pruning if len(heard.features) < _BRIEF_FRAMES else self._first_pruning
        return self._search(heard, self.acoustics.mixtures, pruning or usual, start)

    def _unsearched(self, recording: Cepstra) -> Heard:
        return Heard(recording, self.acoustics.projection.features([recording])[0])

    def adapt(self, pool: Sequence[Heard]) -> list[Heard]:
        """Map the features of one speaker's recordings to suit what was heard in them."""
        features = self.acoustics.projection.features([heard.recording for heard in pool])
        if speakers := self.acoustics.speakers:
            change = speaker_change(speakers, features, [heard.path for heard in pool])
            features = mapped(speakers, change, features)
        return [replace(heard, features=f) for heard, f in zip(pool, features, strict=True)]

    def final_pass(self, adapted: Heard, start: int | None = None) -> Heard:
        """The full search, of features that `adapt` made."""
        return self._scored(self._fully(adapted, start))

    def _fully(self, adapted: Heard, start: int | None = None) -> Heard:
        pruning = self.pruning_for(adapted)
        return self._search(adapted, self.acoustics.final, pruning, start, final=True)

    def _scored(self, heard: Heard) -> Heard:
        path, scorer = heard.lattice.states, self.search.scorer(self.acoustics.final, heard.shifts)
        return replace(heard, scores=path_scores(scorer, heard.features[: len(path)], path))

    def _suit(self, pool: list[Heard]) -> list[Heard]:
        """Adapt the features and, where recordings can learn from one another, the means."""
        pool = self.adapt(pool)
        if len(pool) == 1:
            return pool
        own = accented(self.acoustics.final, [h.features for h in pool], [h.path for h in pool])
        return [replace(heard, shifts=each) for heard, each in zip(pool, own, strict=True)]

    def _search(
        self,
        heard: Heard,
        mixtures: Mixtures,
        pruning: Pruning,
        start: int | None = None,
        *,
        final: bool = False,
    ) -> Heard:
        search, history = self.search, self.graph.start if start is None else start
        for widening in 1, 3:
            wider = pruning._replace(beam=pruning.beam * widening, most=pruning.most * widening)
            search.start(history, mixtures, wider, heard.shifts)
            search.advance(heard.features)
            lattice = search.lattice()
            if len(lattice.links) or not len(heard.features):
                break
            if self._open_ended or not final:
                lattice = search.lattice(finished=False)
                break
        return replace(heard, lattice=lattice)

    def spoken(self, lattice: Lattice) -> list[str]:
        """The words of the best path."""
        return [self.graph.words[word] for word in lattice.spans["word"].tolist() if word >= 0]

    def result(self, heard: Heard, nbest: int = 0) -> Result:
        """The best path as words, with their times, phones, scores and confidence."""
        lattice = heard.lattice
        if not len(lattice.links):
            return Result()
        spoken = self.spoken(lattice)
        language = self.graph.score(spoken) or [0.0] * (len(spoken) + 1)
        leads = heard.scores - self._background.scores(heard.features)
        chances = confidences(lattice, leads, language, self.weights.language).tolist()
        words = [
            Word(word, phones[0].start, phones[-1].end, chance, sound, said, phones)
            for word, chance, said, (_, phones, sound) in zip(
                spoken, chances, language, heard.timings(self.acoustics), strict=False
            )
        ]
        rivals: list[tuple[tuple[int, ...], float]] = []
        for share in 0.125, 0.25, 0.5, 1, 2:  # The work grows fast with the margin.
            if len(rivals) < nbest:
                rivals = lattice.alternatives(nbest, share * self.pruning.beam)
        return Result(
            words=tuple(words),
            acoustic=float(heard.scores.sum(dtype=float)),
            language=sum(language),
            alternatives=tuple(
                Alternative(" ".join(self.graph.words[word] for word in words), gap)
                for words, gap in rivals
            ),
        )
