"""Transcripts as word graphs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.search.vocabulary import Pronunciations
from phonotrellis.lexicon.word_graph import WordGraph

# Costs in nats, beside the sound's log-likelihood.
_SKIP = 40.0
_ASIDE = 30.0
_STRAY_PHONE = 20.0
_LONGEST_SKIP = 6


def chains(sentences: Sequence[Sequence[str]]) -> tuple[WordGraph, NDArray[np.int32]]:
    """A graph with a separate chain of states for each sentence, and where each chain starts."""
    starts = np.cumsum([0, *(len(words) + 1 for words in sentences)], dtype=np.int32)
    arcs = (
        (state, word, state + 1, 0.0)
        for start, words in zip(starts.tolist(), sentences, strict=False)
        for state, word in enumerate(words, start)
    )
    return WordGraph.from_arcs(arcs, dict.fromkeys((starts[1:] - 1).tolist(), 0.0)), starts[:-1]


def forgiving(count: int, said: Pronunciations, phones: int) -> tuple[WordGraph, Pronunciations]:
    """A sentence of `count` words, any of which may be skipped, with stray phones between them.

    Word `n` of the graph is the sentence's nth, as in `said`. The stray phones come after them.
    """
    strays = range(count, count + phones - 1)
    arcs: list[tuple[int, str, int, float]] = []
    finals = {}
    for at in range(count + 1):
        aside = count + 1 + at
        for state, opening in (at, _ASIDE), (aside, 0.0):
            ahead = range(at, count if at == 0 else min(count, at + _LONGEST_SKIP))
            arcs += [(state, str(word), word + 1, -_skipping(word - at)) for word in ahead]
            arcs += [(state, str(stray), aside, -opening - _STRAY_PHONE) for stray in strays]
            finals[state] = -_skipping(count - at)
    graph = WordGraph.from_arcs(arcs, finals)
    places = np.array(graph.words, np.int32)[graph.arc_word]
    names = [str(word) for word in range(strays.stop)]
    each = np.arange(1, phones, dtype=np.int32)
    more = each + count - 1, each + said.first_phone[-1], each, np.zeros(len(each), np.float32)
    both = (np.concatenate(pair) for pair in zip(said, more, strict=True))
    return replace(graph, words=names, arc_word=places), Pronunciations(*both)


def _skipping(words: int) -> float:
    return float(_SKIP * words**0.7)  # Words go missing in runs.
