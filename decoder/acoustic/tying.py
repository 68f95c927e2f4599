"""State tying: which tied state a triphone uses, by phonetic decision trees.

A monophone state is one of the left-to-right states of one phone, whatever its neighbours. Each has
a tree, whose leaves are the tied states (senones). Young, Odell and Woodland, "Tree-based state
tying for high accuracy acoustic modelling", 1994.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

SILENCE = 0  # Its phone, and its context. The ends of an utterance count as silence.
CONTEXTS = 63  # So that a set of contexts is the bits of one integer.
LEFT, RIGHT, PLACE = range(3)  # What a question is about.
BEGINS, ENDS = 1, 2  # The bits of a place in the word.


@dataclass(frozen=True)
class Tying:
    """A decision tree for each monophone state.

    A tree's `root`, and a question's `yes` and `no`, are later questions, or `~state` at a leaf.
    Question `q` asks whether the bit for the thing that it is `about` is set in `members[q]`.
    Neighbours are known by their `context`, which similar phones share if there are too many.
    `monophone_state[state]` is `phone * states_per_phone + step`, and never decreases. Silence
    ignores its neighbours, so its states are the first `states_per_phone`.
    """

    context: NDArray[np.int32]
    root: NDArray[np.int32]
    about: NDArray[np.int32]
    members: NDArray[np.int64]
    yes: NDArray[np.int32]
    no: NDArray[np.int32]
    monophone_state: NDArray[np.int32]

    @classmethod
    def monophones(cls, phones: int, states_per_phone: int) -> "Tying":
        """States that ignore their neighbours."""
        monophone_state = np.arange(phones * states_per_phone, dtype=np.int32)
        context = np.minimum(np.arange(phones, dtype=np.int32), 1)
        none = np.zeros(0, np.int32)
        return cls(
            context, ~monophone_state, none, none.astype(np.int64), none, none, monophone_state
        )

    @property
    def states_per_phone(self) -> int:
        """How many states each phone passes through, left to right."""
        return len(self.root) // len(self.context)

    def is_speech(self, states: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Which of some tied states, or monophone states, are neither silence nor -1."""
        return np.asarray(states >= self.states_per_phone)

    def states(
        self, monophone_state: NDArray[np.integer], facts: NDArray[np.integer]
    ) -> NDArray[np.int32]:
        """The tied state for each monophone state, given (left context, right context, place)."""
        at = self.root[monophone_state]
        while len(open_ := np.flatnonzero(at >= 0)):
            q = at[open_]
            answer = self.members[q] >> facts[open_, self.about[q]] & 1
            at[open_] = np.where(answer, self.yes[q], self.no[q])
        return np.asarray(~at)

    @cached_property
    def alike_left(self) -> NDArray[np.int32]:
        """Monophone states by contexts: the first left context that the phone now treats alike.

        It lets the search merge paths whose difference the trees would never notice.
        """
        tree = self.no.copy()
        while (inner := tree >= 0).any():
            tree[inner] = self.no[tree[inner]]
        asked = self.about == LEFT
        members = self.members[asked, None]
        answers = members >> np.arange(CONTEXTS) & 1
        differ = np.zeros((len(self.root), CONTEXTS), np.int64)  # Bits: contexts told apart.
        np.bitwise_or.at(
            differ, self.monophone_state[~tree[asked]], np.where(answers, ~members, members)
        )
        by_step = differ.reshape(-1, self.states_per_phone, CONTEXTS)
        same = ~np.bitwise_or.accumulate(by_step[:, ::-1], axis=1)[:, ::-1].reshape(differ.shape)
        return np.log2(same & -same).astype(np.int32)
