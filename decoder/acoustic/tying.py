"""State tying: which tied state a triphone uses, by phonetic decision trees.

A monophone state is one of the left-to-right states of one phone, whatever its neighbours and its
tone. Each has a tree, whose leaves are the tied states (senones). Young, Odell and Woodland,
"Tree-based state tying for high accuracy acoustic modelling", 1994.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

SILENCE = 0  # Its phone, and its context. The ends of an utterance count as silence.
CONTEXTS = 63  # So that a set of contexts is the bits of one integer.
LEFT, RIGHT, PLACE, TONE = range(4)  # What a question is about.
BEGINS, ENDS = 1, 2  # The bits of a place in the word.


@dataclass(frozen=True)
class Tying:
    """A decision tree for each monophone state.

    A tree's `root`, and a question's `yes` and `no`, are later questions, or `~state` at a leaf.
    Question `q` asks whether the bit for the thing that it is `about` is set in `members[q]`.
    Neighbours are known by their `context`, which similar phones share if there are too many.
    Phones that differ only in their `tone` have the same `base`, and so the same trees.
    `monophone_state[state]` is `base * states_per_phone + step`, and never decreases. Silence
    ignores its neighbours, so its states are the first `states_per_phone`.

    `skip` is the log-weight of jumping over a phone's second state, as quick speech must where
    frames are long.
    """

    context: NDArray[np.int32]
    root: NDArray[np.int32]
    about: NDArray[np.int32]
    members: NDArray[np.int64]
    yes: NDArray[np.int32]
    no: NDArray[np.int32]
    monophone_state: NDArray[np.int32]
    base: NDArray[np.int32]
    tone: NDArray[np.int32]
    skip: float = -np.inf

    @classmethod
    def monophones(
        cls, phones: Sequence[tuple[Hashable, Hashable]], states_per_phone: int
    ) -> "Tying":
        """States that ignore their neighbours, for phones given as (base, tone)."""
        base, tone = (_numbered(column) for column in zip(*phones, strict=True))
        states = np.arange((base.max() + 1) * states_per_phone, dtype=np.int32)
        context = np.minimum(np.arange(len(phones), dtype=np.int32), 1)
        none = np.zeros(0, np.int32)
        questions = none, none.astype(np.int64), none, none
        return cls(context, ~states, *questions, states, base, tone.clip(0, CONTEXTS - 1))

    @cached_property
    def states_per_phone(self) -> int:
        """How many states each phone passes through, left to right."""
        return len(self.root) // (int(self.base.max()) + 1)

    @cached_property
    def ends_phone(self) -> NDArray[np.bool_]:
        """Whether each tied state is the last of its phone."""
        return np.asarray((self.monophone_state + 1) % self.states_per_phone == 0)

    def is_speech(self, states: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Which of some tied states, or monophone states, are neither silence nor -1."""
        return np.asarray(states >= self.states_per_phone)

    def states(
        self, monophone_state: NDArray[np.integer], facts: NDArray[np.integer]
    ) -> NDArray[np.int32]:
        """The tied state for each monophone state, given its contexts, place and tone."""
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


def _numbered(things: Sequence[Hashable]) -> NDArray[np.int32]:
    """Number things in the order in which each first comes."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(each, len(numbers)) for each in things], np.int32)
