"""Which tied state a phone uses, given its neighbours and its place in the word."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

STEPS = 3  # States in a phone, left to right.
SILENCE = 0  # Its phone, and its context. The ends of an utterance count as silence.
CONTEXTS = 63  # So that a set of contexts is the bits of one integer.
LEFT, RIGHT, PLACE = range(3)  # What a question is about.
BEGINS, ENDS = 1, 2  # The bits of a place in the word.


@dataclass(frozen=True)
class Tying:
    """A decision tree for each step of each phone.

    A tree's `root`, and a question's `yes` and `no`, are later questions, or `~state` at a leaf.
    Question `q` asks whether the bit for the thing that it is `about` is set in `members[q]`.
    Neighbours are known by their `context`, which similar phones share if there are too many.
    `family[state]` is `phone * STEPS + step`, and never decreases.
    """

    context: NDArray[np.int32]
    root: NDArray[np.int32]
    about: NDArray[np.int32]
    members: NDArray[np.int64]
    yes: NDArray[np.int32]
    no: NDArray[np.int32]
    family: NDArray[np.int32]

    @classmethod
    def monophones(cls, phones: int) -> "Tying":
        """States that ignore their neighbours."""
        family = np.arange(phones * STEPS, dtype=np.int32)
        context = np.minimum(np.arange(phones, dtype=np.int32), 1)
        none = np.zeros(0, np.int32)
        return cls(context, ~family, none, none.astype(np.int64), none, none, family)

    def states(self, family: NDArray[np.integer], facts: NDArray[np.integer]) -> NDArray[np.int32]:
        """The state for each family, given rows of (left context, right context, place)."""
        at = self.root[family]
        while len(open_ := np.flatnonzero(at >= 0)):
            q = at[open_]
            answer = self.members[q] >> facts[open_, self.about[q]] & 1
            at[open_] = np.where(answer, self.yes[q], self.no[q])
        return np.asarray(~at)

    @cached_property
    def alike_left(self) -> NDArray[np.int32]:
        """Families by contexts: the first left context that the rest of the phone treats the same.

        It lets the search merge paths whose difference the trees would never notice.
        """
        tree = self.no.copy()
        while (inner := tree >= 0).any():
            tree[inner] = self.no[tree[inner]]
        asked = self.about == LEFT
        members = self.members[asked, None]
        answers = members >> np.arange(CONTEXTS) & 1
        differ = np.zeros((len(self.root), CONTEXTS), np.int64)  # Bits: contexts told apart.
        np.bitwise_or.at(differ, self.family[~tree[asked]], np.where(answers, ~members, members))
        by_step = differ.reshape(-1, STEPS, CONTEXTS)
        same = ~np.bitwise_or.accumulate(by_step[:, ::-1], axis=1)[:, ::-1].reshape(differ.shape)
        return np.log2(same & -same).astype(np.int32)
