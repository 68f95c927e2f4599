"""The trie (prefix tree) of sorted arrays in which every back-off n-gram model is held.

P(w | h) is the stored value if the n-gram hw is listed, and otherwise backoff(h) P(w | h'), where
h' is the history h without its first word (Katz, 1987).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from phonotrellis.lexicon.arrays import Integers, offsets, sort_together
from phonotrellis.lexicon.text.normalising import UNKNOWN
from phonotrellis.lexicon.word_graph import WordGraph

START, END = 0, 1  # Every vocabulary begins with the two sentence markers.
MAX_ORDER = 32
NEVER = -99 * float(np.log(10))  # What ARPA files write for a probability of zero.
_WORTH_SORTING = 1000  # Searches in order stay in the cache, which pays for sorting this many.


@dataclass(frozen=True)
class NgramTree:
    """One node for each n-gram, sorted by parent and then by word. Weights are natural logs.

    Node 0 is the empty history, and word `w` alone is node `1 + w`. The nodes of `n` words are
    `first[n]:first[n + 1]`. A node's parent is the same n-gram without its last word.
    """

    vocabulary: Sequence[str]
    first: Sequence[int]
    parent: NDArray[np.int32]
    word: NDArray[np.int32]
    log_probability: NDArray[np.float32]
    backoff: NDArray[np.float32]

    @property
    def order(self) -> int:
        return len(self.first) - 2

    def level(self, length: int) -> slice:
        """Return the nodes of the n-grams of one length."""
        return slice(self.first[length], self.first[length + 1])

    def levels(self, shortest: int = 1) -> list[slice]:
        """Return the nodes of each length in turn, from `shortest` up."""
        return [self.level(length) for length in range(shortest, self.order + 1)]

    @cached_property
    def keys(self) -> NDArray[np.int64]:
        """A number for each node's parent and word, which rises from each node to the next."""
        keys = self.parent * np.int64(len(self.vocabulary)) + self.word
        keys[0] = -1
        return keys

    @cached_property
    def suffix(self) -> NDArray[np.int32]:
        """Each node's back-off node: its longest proper suffix that is listed."""
        suffix = np.zeros(len(self.word), np.int32)
        for length, level in enumerate(self.levels(2), 2):
            words = self.word[level]
            if length == 2:
                suffix[level] = 1 + words
                continue
            history = suffix[self.parent[level]]
            found = self.find(history, words)
            while len(missing := np.flatnonzero(found < 0)):
                history[missing] = suffix[history[missing]]
                found[missing] = self.find(history[missing], words[missing])
            suffix[level] = found
        return suffix

    def find(self, nodes: Integers, words: Integers) -> NDArray[np.int32]:
        """Return the child of each node for each word, or -1."""
        wanted = nodes * np.int64(len(self.vocabulary)) + words
        if len(wanted) < _WORTH_SORTING:
            return self._nodes_of(wanted)
        keys, order = sort_together(wanted, np.arange(len(wanted), dtype=np.int32))
        found = np.empty(len(order), np.int32)
        found[order] = self._nodes_of(keys)
        return found

    def _nodes_of(self, keys: Integers) -> NDArray[np.int32]:
        places = np.searchsorted(self.keys[:-1], keys).astype(np.int32)
        places[self.keys[places] != keys] = -1
        return places

    def step(
        self, nodes: Integers, words: Integers
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Return the node that each word leads to from each history, and its log probability."""
        history, weight = nodes.copy(), np.zeros(len(nodes))
        found = self.find(history, words)
        missing = np.flatnonzero(found < 0)
        while len(missing):
            weight[missing] += self.backoff[history[missing]]
            history[missing] = self.suffix[history[missing]]
            found[missing] = self.find(history[missing], words[missing])
            missing = missing[found[missing] < 0]
        return found, weight + self.log_probability[found]

    def shorter_log_probability(self, nodes: slice | Integers) -> NDArray[np.float64]:
        """Return what each node's word would score after its history backed off one step."""
        history, found = self.suffix[self.parent[nodes]], self.suffix[nodes]
        weight = self.log_probability[found].astype(np.float64)
        missing = np.flatnonzero(history != self.parent[found])
        while len(missing):
            weight[missing] += self.backoff[history[missing]]
            history[missing] = self.suffix[history[missing]]
            missing = missing[history[missing] != self.parent[found[missing]]]
        return weight

    def score(self, words: Integers) -> NDArray[np.float64]:
        """Return each word's log probability in running text, where -1 is a word not in the model.

        The text begins with a start marker, and each later one begins a new history.
        """
        known = words >= 0
        longest = np.where(known, 1 + words, 0)
        places = np.flatnonzero(known)
        nodes = longest[places]
        extends = np.append(words > START, False)
        for _ in range(2, self.order):
            onward = extends[places + 1]
            places = places[onward] + 1
            nodes = self.find(nodes[onward], words[places])
            places, nodes = places[nodes >= 0], nodes[nodes >= 0]
            longest[places] = nodes
        scores = np.full(len(words), -np.inf)
        places = np.flatnonzero(words > START)
        scores[places] = self.step(longest[places - 1], words[places])[1]
        return scores

    def graph(self) -> WordGraph:
        """Return the back-off acceptor, whose states are the histories that change some score."""
        spoken = np.ones(len(self.vocabulary), bool)
        spoken[[START, END]] = False
        words = list(self.vocabulary[END + 1 :])
        if UNKNOWN in words:
            spoken[END + 1 + words.index(UNKNOWN)] = False
            words.remove(UNKNOWN)

        reachable = spoken.take(self.word)
        reachable[[0, 1 + START]] = True
        for level in self.levels(2):
            reachable[level] &= reachable.take(self.parent[level])
        arcs = np.flatnonzero(reachable)[2:]  # Neither the root nor the start marker is an arc.
        ends = np.flatnonzero(self.word == END)
        histories = self.first[self.order]
        arc_counts = np.bincount(self.parent.take(arcs), minlength=histories)

        is_state = (arc_counts > 0) | (self.backoff[:histories] != 0)
        is_state[self.parent[ends]] = True
        is_state &= reachable[:histories]
        states = np.flatnonzero(is_state)
        state_of = np.full(len(self.word), -1, np.int32)
        state_of[states] = np.arange(len(states))
        for level in self.levels():
            own = state_of[level]
            state_of[level] = np.where(own < 0, state_of.take(self.suffix[level]), own)

        backoff_state = state_of.take(self.suffix.take(states))
        backoff_state[0] = -1
        backoff_weight = self.backoff.take(states)
        final_weight = np.full(len(states), np.nan, np.float32)
        ends = ends[is_state[self.parent[ends]]]
        final_weight[state_of[self.parent[ends]]] = self.log_probability[ends]
        while len(unset := np.flatnonzero(np.isnan(final_weight))):
            final_weight[unset] = backoff_weight[unset] + final_weight[backoff_state[unset]]
        return WordGraph(
            words=tuple(words),
            start=int(state_of[1 + START]),
            first_arc=offsets(arc_counts.take(states)),
            arc_word=(np.cumsum(spoken, dtype=np.int32) - 1).take(self.word.take(arcs)),
            arc_target=state_of.take(arcs),
            arc_weight=self.log_probability.take(arcs),
            backoff_state=backoff_state,
            backoff_weight=backoff_weight,
            final_weight=final_weight,
        )
