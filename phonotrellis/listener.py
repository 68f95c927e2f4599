"""Hearing recordings against one word graph: a first pass, adaptation, and a second pass."""

import copy
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from phonotrellis.acoustics import Acoustics, Frames, mapped, speaker_change
from phonotrellis.audio.features import FRAME_SECONDS
from phonotrellis.audio.normalisation import Cepstra
from phonotrellis.decoder.acoustic.scores import path_scores
from phonotrellis.decoder.acoustic.tying import STEPS
from phonotrellis.decoder.search.beam_search import Pruning, Search
from phonotrellis.decoder.search.composition import CLOSES
from phonotrellis.decoder.search.lattice import LINK, Lattice
from phonotrellis.decoder.search.vocabulary import Pronunciations, Weights, make_vocabulary
from phonotrellis.lexicon.word_graph import WordGraph
from phonotrellis.results import Alternative, Phone, Result, Word

# In units of the language weight, which sets how far apart rival paths lie.
BEAM = 12.0
_MARGIN = 6.0
_MOST_TOKENS = 1600
_WORD_SHARE, _FIRST_SHARE = 0.7, 0.65  # Of the beam: for the ends of words, and the first pass.
_SETTLED = 0.2  # A pass that changes the phone of fewer frames than this is the last.
_MOST_PASSES = 3

Spread = Callable[[Callable[["Heard"], "Heard"], list["Heard"]], Iterable["Heard"]]


@dataclass(frozen=True)
class Heard:
    """A recording, its features in the last pass, that pass's lattice, and its path's scores.

    `shifts` are the scorer's, for the speaker's accent.
    """

    recording: Cepstra
    features: Frames
    lattice: Lattice = field(default_factory=lambda: Lattice(np.zeros(0, LINK), -np.inf))
    scores: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    shifts: Frames | float = 0.0

    @property
    def path(self) -> NDArray[np.int32]:
        """Each frame's state: silence, if nothing was heard."""
        return np.resize(self.lattice.states, len(self.features))


class Listener:
    """Acoustics joined to a word graph. Each thread explores its own copy of the composed HMM.

    With `open_ended`, as for an n-gram, a recording may stop in the middle of a word.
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
    ) -> None:
        self.acoustics, self.graph, self.weights = acoustics, graph, weights
        self.vocabulary = make_vocabulary(graph, pronunciations, acoustics.tying, weights)
        self._open_ended, self._threads = open_ended, threading.local()
        unit = max(weights.language, 10.0)
        usual = BEAM * unit
        beam = usual if beam is None else beam
        most = int(min(_MOST_TOKENS * max(1, beam / usual) ** 4, 1 << 30))
        self.pruning = Pruning(beam, most, _MARGIN * unit, _WORD_SHARE)
        self.first_pruning = Pruning(_FIRST_SHARE * beam, most // 3, 1e-3, _WORD_SHARE)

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
        sound = self.acoustics
        phone = sound.tying.family // STEPS
        for _ in range(_MOST_PASSES):
            paths, pool = [heard.path for heard in pool], self.adapt(pool)
            if sound.speakers and len(pool) > 1:
                shifts = sound.accent([heard.features for heard in pool], paths)
                pool = [replace(heard, shifts=shifts) for heard in pool]
            pool = list(spread(self.final_pass, pool))
            if not sound.speakers:
                break
            old, new = phone[np.concatenate(paths)], phone[np.concatenate([h.path for h in pool])]
            if (old != new).sum() <= _SETTLED * np.count_nonzero(old | new):
                break
        return pool

    def first_pass(self, recording: Cepstra, start: int | None = None) -> Heard:
        """A quick search of a recording on its own, to adapt by; none if the model cannot adapt.

        `start` is a state of the graph to use in place of its own start.
        """
        (features,) = self.acoustics.projection.features([recording])
        if self.acoustics.speakers is None:
            return Heard(recording, features)
        heard = Heard(recording, features)
        return replace(heard, lattice=self._search(heard, start, rough=True))

    def adapt(self, pool: Sequence[Heard]) -> list[Heard]:
        """Map the features of one speaker's recordings to suit what was heard in them."""
        features = self.acoustics.projection.features([heard.recording for heard in pool])
        if speakers := self.acoustics.speakers:
            change = speaker_change(speakers, features, [heard.path for heard in pool])
            features = mapped(speakers, change, features)
        return [replace(heard, features=f) for heard, f in zip(pool, features, strict=True)]

    def final_pass(self, adapted: Heard, start: int | None = None) -> Heard:
        """The full search, of features that `adapt` made."""
        lattice = self._search(adapted, start, rough=False)
        scores = path_scores(
            self.search.scorer, adapted.features[: len(lattice.states)], lattice.states
        )
        return replace(adapted, lattice=lattice, scores=scores)

    def _search(self, heard: Heard, start: int | None, *, rough: bool) -> Lattice:
        search, pruning = self.search, self.first_pruning if rough else self.pruning
        mixtures = self.acoustics.mixtures if rough else self.acoustics.final
        features = heard.features
        for widening in 1, 3:
            wider = pruning._replace(beam=pruning.beam * widening, most=pruning.most * widening)
            search.start(
                self.graph.start if start is None else start, mixtures, wider, heard.shifts
            )
            search.advance(features)
            lattice = search.lattice()
            if len(lattice.links) or not len(features):
                break
            if rough or self._open_ended:
                return search.lattice(finished=False)
        return lattice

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
        confidence = self._confidence(lattice)
        words = [
            Word(
                word, phones[0].start, phones[-1].end, float(confidence[span]), sound, said, phones
            )
            for word, said, (span, phones, sound) in zip(
                spoken, language, self.timings(heard), strict=False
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

    def _confidence(self, lattice: Lattice) -> NDArray[np.float64]:
        """For each span, the chance that it is right, as fitted on held-out speakers.

        The right word may be missing from the lattice, above all where the neighbours are in doubt.
        """
        belief = lattice.posteriors(1.4 * max(self.weights.language, 1.0))
        spoken = np.flatnonzero(lattice.spans["word"] >= 0)
        padded, beside = np.pad(belief[spoken], 1, constant_values=1), np.ones(len(belief))
        beside[spoken] = np.minimum(padded[:-2], padded[2:])
        odds = belief / (1.02 - belief) * np.exp(beside - 1.4)
        return np.asarray(odds / (1 + odds))

    def timings(
        self, heard: Heard, ends: NDArray[np.float64] | None = None
    ) -> list[tuple[int, tuple[Phone, ...], float]]:
        """For each word: its number among the path's spans, its phones, and its log-likelihood.

        `ends` are finer estimates, in frames, of where the path leaves each state.
        """
        best, names = heard.lattice.best, self.acoustics.phones
        family = self.acoustics.tying.family[best["state"]]
        last = family % STEPS == STEPS - 1
        last_steps, phones = best[last], (family[last] // STEPS).tolist()
        edges = np.append(0, last_steps["end"])
        exact = edges if ends is None else np.append(0, ends[last]).round(3)
        clock = heard.recording.starts  # It jumps over any digital silence.
        after, before = exact[:-1].astype(int), np.ceil(exact[1:]).astype(int) - 1
        begins = (clock[after] + (exact[:-1] - after) * FRAME_SECONDS).round(4).tolist()
        stops = (clock[before] + (exact[1:] - before) * FRAME_SECONDS).round(4).tolist()
        totals = np.append(0, heard.scores.cumsum(dtype=float))[edges].tolist()
        closes = [0, *(np.flatnonzero(last_steps["flags"] & CLOSES) + 1).tolist()]
        return [
            (
                span,
                tuple(Phone(names[phones[p]], begins[p], stops[p]) for p in range(low, high)),
                totals[high] - totals[low],
            )
            for span, (low, high) in enumerate(pairwise(closes))
            if phones[low]
        ]
