"""The word graph: the one form that n-gram models, grammars and transcripts all take.

It is the weighted finite-state acceptor called G by Mohri, Pereira and Riley (2002), "Weighted
finite-state transducers in speech recognition". Back-off is a failure transition, not an epsilon
arc, so an n-gram model's scores are exact (Allauzen, Mohri and Roark, 2003).
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class WordGraph:
    """A weighted acceptor of words, with no epsilon arcs. Weights are natural logs.

    The arcs of state `s` are `first_arc[s]:first_arc[s + 1]`, in any order, and several may carry
    the same word. A word that has no arc in a state, and only such a word, pays `backoff_weight`
    and is looked up in `backoff_state`: a state with a lower number, or -1 for none.
    `final_weight` already includes any backing off, and is minus infinity where no sentence ends.
    """

    words: Sequence[str]
    start: int
    first_arc: NDArray[np.int32]
    arc_word: NDArray[np.int32]
    arc_target: NDArray[np.int32]
    arc_weight: NDArray[np.float32]
    backoff_state: NDArray[np.int32]
    backoff_weight: NDArray[np.float32]
    final_weight: NDArray[np.float32]

    @classmethod
    def from_arcs(
        cls, arcs: Iterable[tuple[int, str, int, float]], finals: dict[int, float], start: int = 0
    ) -> "WordGraph":
        """Build a graph without back-off.

        Args:
            arcs: The source state, word, target state and weight of each arc.
            finals: The weight of ending in each state where a sentence may end.
            start: The start state.
        """
        numbers: dict[str, int] = {}
        rows = [(a, numbers.setdefault(word, len(numbers)), b, w) for a, word, b, w in arcs]
        table = np.array(rows, dtype=np.float64).reshape(-1, 4)
        table = table[np.argsort(table[:, 0], kind="stable")]
        states = 1 + max(start, *finals, int(table[:, [0, 2]].max(initial=0)))
        final_weight = np.full(states, -np.inf, np.float32)
        final_weight[list(finals)] = list(finals.values())
        return cls(
            words=tuple(numbers),
            start=start,
            first_arc=np.searchsorted(table[:, 0], np.arange(states + 1)).astype(np.int32),
            arc_word=table[:, 1].astype(np.int32),
            arc_target=table[:, 2].astype(np.int32),
            arc_weight=table[:, 3].astype(np.float32),
            backoff_state=np.full(states, -1, np.int32),
            backoff_weight=np.zeros(states, np.float32),
            final_weight=final_weight,
        )

    @cached_property
    def edges(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Whether each of `words` begins a word, and whether it ends one. Only pieces do not."""
        whole = np.ones(len(self.words), bool)
        return whole, whole

    def written(self, labels: Sequence[int]) -> list[tuple[str, slice]]:
        """The words that a path's labels spell, each with the labels that are its own."""
        return [(self.words[label], slice(at, at + 1)) for at, label in enumerate(labels)]

    def labels(self, word: str) -> list[int]:
        """The labels that spell a word; -1 if the graph has none."""
        return [self._numbers.get(word, -1)]

    def score(self, words: Sequence[str]) -> list[float] | None:
        """Score a sentence along its best (Viterbi) path.

        Args:
            words: The sentence, as normalised words.

        Returns:
            The weight of each word and then of the end, or None if the graph rejects the sentence.
        """
        spelt = [self.labels(word) for word in words]
        if (weights := self.score_labels([label for own in spelt for label in own])) is None:
            return None
        rest = iter(weights)
        return [*(sum(islice(rest, len(own))) for own in spelt), *rest]

    def score_labels(self, labels: Sequence[int]) -> list[float] | None:
        """As `score`, for the numbers of some of `words`."""
        totals = {self.start: 0.0}
        steps: list[dict[int, tuple[int, float]]] = []  # The source and weight of each best arc.
        for label in labels:
            reached: dict[int, float] = {}
            steps.append({})
            for source, total in totals.items():
                for target, weight in self.follow(source, label):
                    if total + weight > reached.get(target, -np.inf):
                        reached[target], steps[-1][target] = total + weight, (source, weight)
            totals = reached
        ends = [(total + self.final_weight.item(state), state) for state, total in totals.items()]
        best, state = max(ends, default=(-np.inf, -1))
        if best == -np.inf:
            return None
        weights = [self.final_weight.item(state)]
        for step in reversed(steps):
            state, weight = step[state]
            weights.append(weight)
        return weights[::-1]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def follow(self, state: int, word: int) -> list[tuple[int, float]]:
        """Return the target and weight of each way to read a word in a state."""
        paid = 0.0
        while state >= 0:
            first, last = self.first_arc[state : state + 2]
            if arcs := (first + np.flatnonzero(self.arc_word[first:last] == word)).tolist():
                return [(self.arc_target.item(a), paid + self.arc_weight.item(a)) for a in arcs]
            paid += self.backoff_weight.item(state)
            state = self.backoff_state.item(state)
        return []
