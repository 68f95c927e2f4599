"""Transcripts as word graphs."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.search.lexical_tree import Pronunciations
from phonotrellis.lexicon.word_graph import WordGraph

# Costs in nats, beside the sound's log-likelihood.
_SKIP = 55.0
_ASIDE = 50.0  # To enter, and again to leave: all at once would put it outside the beam.
_STRAY_PHONE = 40.0
_MOST_SKIPS = 200_000  # Arcs. Only a sentence of many hundreds of words has more.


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
    State `n` lies before word `n`, and state `count + 1 + n` in an aside at the same place.
    """
    places, strays = np.arange(count + 1), phones - 1
    ahead = np.minimum(count - places, max(1, _MOST_SKIPS // (count + 1)))
    ahead[0] = count
    # The arcs of each place are to the words ahead of it, and then to the strays.
    lengths = ahead + strays
    source = np.repeat(places, lengths)
    rank = np.arange(len(source)) - (np.cumsum(lengths) - lengths)[source]
    is_stray = rank >= ahead[source]
    word = np.where(is_stray, count + rank - ahead[source], source + rank)
    target = np.where(is_stray, count + 1 + source, word + 1)
    cost, ending = np.where(is_stray, _STRAY_PHONE, _skipping(rank)), _skipping(count - places)
    graph = WordGraph(
        words=[str(number) for number in range(count + strays)],
        start=0,
        first_arc=np.cumsum(np.r_[0, lengths, lengths], dtype=np.int32),
        arc_word=np.concatenate([word, word], dtype=np.int32),
        arc_target=np.concatenate([target, target], dtype=np.int32),
        arc_weight=-np.concatenate(
            [cost + _ASIDE * is_stray, cost + _ASIDE * ~is_stray], dtype=np.float32
        ),
        backoff_state=np.full(2 * len(places), -1, np.int32),
        backoff_weight=np.zeros(2 * len(places), np.float32),
        final_weight=-np.concatenate([ending, ending + _ASIDE], dtype=np.float32),
    )
    each = np.arange(1, phones, dtype=np.int32)
    more = each + count - 1, each + said.first_phone[-1], each, np.zeros(len(each), np.float32)
    return graph, Pronunciations._make(map(np.append, said, more))


def _skipping(words: NDArray[np.integer]) -> NDArray[np.float32]:
    """Words go missing in runs, so a whole paragraph costs only a few times as much as one."""
    return np.asarray(_SKIP * np.minimum(np.log2(words + 1.0) ** 0.7, 3), np.float32)
