"""`<GARBAGE>` and `<DICTATION>`: replacing a grammar's arc with a whole n-gram's graph.

Garbage is a string of phones, and dictation a string of the language model's words. The n-gram is
copied for each state that such an arc leads to. Its words have labels of their own, so the
grammar's next words, which are added to its empty history, are reached by backing off.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.grammar.expansions import GARBAGE
from phonotrellis.lexicon.word_graph import WordGraph

_MOST_ARCS = 20_000_000
_NO_HISTORY = 0  # The state of an n-gram's graph to which all others back off.

_Arcs = tuple[NDArray[Any], ...]  # Labels, targets and weights.


@dataclass(frozen=True)
class SplicedGraph(WordGraph):
    """A word graph whose labels in `garbage` are phones, which are never written."""

    garbage: range

    def written(self, labels: Sequence[int]) -> list[tuple[str, slice]]:
        every = zip(labels, super().written(labels), strict=True)
        return [word for label, word in every if label not in self.garbage]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """A word that is both the grammar's and the n-gram's is taken for the grammar's."""
        labels = (n for n in reversed(range(len(self.words))) if n not in self.garbage)
        return {self.words[label]: label for label in labels}


def spliced(outer: WordGraph, inner: Mapping[str, WordGraph]) -> SplicedGraph:
    """Replace each arc whose word is a key of `inner` with one or more words of that n-gram.

    `outer` must have no back-off.
    """
    words, offsets = list(outer.words), {}
    for name, graph in inner.items():
        offsets[name] = len(words)
        words += graph.words
    wild = np.flatnonzero(np.isin(outer.arc_word, [outer.words.index(name) for name in inner]))
    places = [(outer.words[outer.arc_word[arc]], int(outer.arc_target[arc])) for arc in wild]
    copies, states = {}, len(outer.final_weight)
    for name, target in dict.fromkeys(places):
        copies[name, target], states = states, states + len(inner[name].final_weight)
    size = sum(len(inner[name].arc_word) for name, _ in copies)
    if size + 2 * sum(len(inner[name].words) for name, _ in places) > _MOST_ARCS:
        raise PhonotrellisError(
            f"with {' and '.join(inner)} in {len(wild):,} places, the grammar is over the limit of"
            f" {_MOST_ARCS:,} arcs; use them in fewer"
        )

    # Each arc of the outer graph becomes itself, or an arc for every first word of its n-gram.
    firsts = {name: _first_words(graph) for name, graph in inner.items()}
    counts = np.ones(len(outer.arc_word), int)
    counts[wild] = [len(firsts[name][0]) for name, _ in places]
    bounds = np.append(0, counts.cumsum())
    own = tuple(a.repeat(counts) for a in (outer.arc_word, outer.arc_target, outer.arc_weight))
    for arc, (name, target) in zip(wild, places, strict=True):
        span, (labels, targets, weights) = slice(*bounds[arc : arc + 2]), firsts[name]
        own[0][span], own[1][span] = labels + offsets[name], targets + copies[name, target]
        own[2][span] += weights
    first_arc = bounds[outer.first_arc]

    arcs, sizes = [own], [np.diff(first_arc)]
    shorter, backoff, final = [outer.backoff_state], [outer.backoff_weight], [outer.final_weight]
    for (name, target), base in copies.items():
        graph, onward = inner[name], slice(*first_arc[target : target + 2])
        ending = graph.final_weight[_NO_HISTORY]
        arcs.append((own[0][onward], own[1][onward], own[2][onward] + ending))
        arcs.append((graph.arc_word + offsets[name], graph.arc_target + base, graph.arc_weight))
        sizes.append(np.diff(graph.first_arc))
        sizes[-1][_NO_HISTORY] += onward.stop - onward.start
        shorter.append(np.where(graph.backoff_state < 0, -1, graph.backoff_state + base))
        backoff.append(graph.backoff_weight)
        final.append(graph.final_weight + outer.final_weight[target])
    labels, targets, weights = map(np.concatenate, zip(*arcs, strict=True))
    first_phone = offsets.get(GARBAGE, 0)
    return SplicedGraph(
        words=words,
        start=outer.start,
        first_arc=np.append(0, np.concatenate(sizes).cumsum()).astype(np.int32),
        arc_word=labels.astype(np.int32),
        arc_target=targets.astype(np.int32),
        arc_weight=weights.astype(np.float32),
        backoff_state=np.concatenate(shorter).astype(np.int32),
        backoff_weight=np.concatenate(backoff),
        final_weight=np.concatenate(final),
        garbage=range(first_phone, first_phone + len(inner[GARBAGE].words) if first_phone else 0),
    )


def _first_words(graph: WordGraph) -> _Arcs:
    """An arc for each word, from the empty history: dictation may begin in mid-sentence."""
    span = slice(*graph.first_arc[_NO_HISTORY : _NO_HISTORY + 2])
    return graph.arc_word[span], graph.arc_target[span], graph.arc_weight[span]
