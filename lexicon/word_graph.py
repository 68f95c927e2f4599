"""Which words may follow which: the one form that n-grams, grammars and transcripts all take."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class WordGraph:
    """A weighted automaton over words, with no empty arcs. Weights are natural logs.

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
        """Build a graph without back-off from (source, word, target, weight) and final weights."""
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
