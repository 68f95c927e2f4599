"""Growing the phonetic decision trees that tie triphone states (Young, Odell and Woodland, 1994).

Each split is the one that gains most likelihood under single Gaussians. No phonetic knowledge is
needed: the questions are the sets of phones that Ward's clustering finds in the data.
"""

import heapq
import itertools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.acoustic.statistics import Moments
from phonotrellis.decoder.acoustic.tying import CONTEXTS, SILENCE, Tying
from phonotrellis.decoder.acoustic.updates import single_gaussians

_PLACES = 4
_PLACE_QUESTIONS = [0b0001, 0b0010, 0b0100, 0b1000, 0b1010, 0b1100]
_SMOOTHING = 10.0  # Frames of the parent's variance, so that a thin child gains nothing by luck.


@dataclass(frozen=True)
class ContextMoments:
    """The moments of each triphone state that was seen, sorted by `context_keys`."""

    keys: NDArray[np.int64]
    moments: Moments

    def __add__(self, other: "ContextMoments") -> "ContextMoments":
        keys = np.union1d(self.keys, other.keys)
        total = Moments.zeros(len(keys), self.moments.sums.shape[1])
        for part in self, other:
            rows = np.searchsorted(keys, part.keys)
            for out, values in zip(total, part.moments, strict=True):
                out[rows] += values
        return ContextMoments(keys, total)


def context_keys(facts: NDArray[np.integer], tying: Tying) -> NDArray[np.int64]:
    """One number for each row of (monophone state, left phone, right phone, place, tone)."""
    return np.asarray(np.ravel_multi_index(tuple(facts.T), _shape(tying)))


def tie(tying: Tying, keys: NDArray[np.int64]) -> NDArray[np.int32]:
    """The tied state of each context key."""
    return tying.states(*_facts(keys, tying, tying.context))


def grow_trees(seen: ContextMoments, old: Tying, leaves: int, least_frames: float) -> Tying:
    """Make the split that gains most likelihood, again and again, until there are `leaves`.

    The phones and their states are those of `old`. No leaf gets under `least_frames`.
    """
    steps, monophone_states = old.states_per_phone, np.arange(len(old.root), dtype=np.int32)
    alone = seen.moments.pooled(_facts(seen.keys, old, old.context)[0], len(monophone_states))
    singles = single_gaussians(alone, monophone_states, _SMOOTHING)
    means = singles.means / np.sqrt(singles.variances.mean(axis=0))
    sounds = means.reshape(-1, steps, means.shape[1])[old.base]
    context = _contexts(sounds)
    questions = [_questions(sounds, context, old.tone, step) for step in (steps - 1, 0)]
    questions.append(np.array(_PLACE_QUESTIONS, np.int64))
    questions.append(1 << np.unique(old.tone).astype(np.int64))
    splitter = _Splitter(seen, _facts(seen.keys, old, context), questions, least_frames)

    # Every question and leaf fills one slot: a root, or a question's yes or no.
    slots = [0] * len(monophone_states)
    asked: list[tuple[int, int]] = []
    open_: dict[int, int] = {}  # From the slot of each leaf to its monophone state.
    queue: list[tuple[float, int, int, int, NDArray[np.intp]]] = []

    def add_leaf(slot: int, monophone_state: int, rows: NDArray[np.intp]) -> None:
        open_[slot] = monophone_state
        if monophone_state // steps != SILENCE and (best := splitter.best(rows)):
            heapq.heappush(queue, (-best[0], slot, best[1], best[2], rows))

    bounds = np.searchsorted(splitter.monophone_state, np.arange(len(monophone_states) + 1))
    for monophone_state, (low, high) in enumerate(itertools.pairwise(bounds)):
        add_leaf(monophone_state, monophone_state, np.arange(low, high))
    while queue and len(open_) < leaves:
        _, slot, about, members, rows = heapq.heappop(queue)
        slots[slot], monophone_state = len(asked), open_.pop(slot)
        asked.append((about, members))
        answers = members >> splitter.facts[rows, about] & 1
        for answer in 1, 0:
            slots.append(0)
            add_leaf(len(slots) - 1, monophone_state, rows[answers == answer])
    ordered = sorted(open_, key=open_.__getitem__)
    filled = np.array(slots, np.int32)
    filled[ordered] = ~np.arange(len(ordered))
    table = np.array(asked, np.int64).reshape(-1, 2)
    return replace(
        old,
        context=context,
        root=filled[: len(monophone_states)],
        about=table[:, 0].astype(np.int32),
        members=table[:, 1].copy(),
        yes=filled[len(monophone_states) :: 2].copy(),
        no=filled[len(monophone_states) + 1 :: 2].copy(),
        monophone_state=np.array([open_[slot] for slot in ordered], np.int32),
    )


class _Splitter:
    """Finds the best question for some rows of the statistics."""

    def __init__(
        self,
        seen: ContextMoments,
        facts: tuple[NDArray[np.intp], NDArray[np.intp]],
        questions: list[NDArray[np.int64]],
        least_frames: float,
    ) -> None:
        self.monophone_state, self.facts = facts
        counts, sums, squares = seen.moments
        self._rows = np.column_stack([counts, sums, squares])
        self._least_frames = least_frames
        self._about = np.repeat(np.arange(len(questions)), [len(q) for q in questions])
        self._members = np.concatenate(questions)
        self._answers = [(q[:, None] >> np.arange(CONTEXTS) & 1).astype(float) for q in questions]

    def best(self, rows: NDArray[np.intp]) -> tuple[float, int, int] | None:
        """(gain, about, members), if any question leaves enough frames on both sides."""
        data = self._rows[rows]
        total = data.sum(axis=0)
        if total[0] < 2 * self._least_frames or len(rows) < 2:
            return None
        parts = []
        for about, answers in enumerate(self._answers):
            values, position = np.unique(self.facts[rows, about], return_inverse=True)
            parts.append(
                answers[:, values] @ ((position == np.arange(len(values))[:, None]) @ data)
            )
        yes = np.concatenate(parts)
        fair = np.flatnonzero(np.minimum(yes[:, 0], total[0] - yes[:, 0]) >= self._least_frames)
        if not len(fair):
            return None
        prior = _SMOOTHING * (_scatter(total[None]) / total[0] + 1e-6)
        gains = _fit(yes[fair], prior) + _fit(total - yes[fair], prior) - _fit(total[None], prior)
        best = fair[gains.argmax()]
        return float(gains.max()), int(self._about[best]), int(self._members[best])


def _scatter(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    middle = (rows.shape[1] + 1) // 2
    return np.maximum(rows[:, middle:] - rows[:, 1:middle] ** 2 / rows[:, :1], 0)


def _fit(rows: NDArray[np.float64], prior: NDArray[np.float64]) -> NDArray[np.float64]:
    """The log-likelihood of each row's frames under their own Gaussian, less a constant."""
    variances = (_scatter(rows) + prior) / (rows[:, :1] + _SMOOTHING)
    return np.asarray(-0.5 * rows[:, 0] * np.log(variances).sum(axis=1))


def _shape(tying: Tying) -> tuple[int, ...]:
    return len(tying.root), len(tying.context), len(tying.context), _PLACES, CONTEXTS


def _facts(
    keys: NDArray[np.int64], tying: Tying, context: NDArray[np.int32]
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    monophone_state, left, right, place, tone = np.unravel_index(keys, _shape(tying))
    return monophone_state, np.column_stack([context[left], context[right], place, tone])


def _contexts(sounds: NDArray[np.floating]) -> NDArray[np.int32]:
    """Each phone is its own context if there is room; otherwise the most alike share one."""
    if len(sounds) <= CONTEXTS:
        return np.arange(len(sounds), dtype=np.int32)
    from scipy.cluster.hierarchy import fcluster, ward

    speech = sounds[1:].reshape(len(sounds) - 1, -1)
    return np.append(SILENCE, fcluster(ward(speech), CONTEXTS - 1, "maxclust")).astype(np.int32)


def _questions(
    sounds: NDArray[np.floating], context: NDArray[np.int32], tone: NDArray[np.int32], near: int
) -> NDArray[np.int64]:
    """The sets of contexts that have one tone, or that sound alike.

    They may be alike as wholes, in the middle, or in the step `near` us.
    """
    from scipy.cluster.hierarchy import ward

    _, example = np.unique(context, return_index=True)
    found = {sum({1 << int(c) for c in context[tone == each]}) for each in set(tone) - {0}}
    for view in sounds.reshape(len(sounds), -1), sounds[:, sounds.shape[1] // 2], sounds[:, near]:
        sets = [1 << int(c) for c in context[example]]
        for a, b, *_ in ward(view[example]).astype(int).tolist():
            sets.append(sets[a] | sets[b])
        found.update(sets[:-1])
    return np.array(sorted(found), np.int64)
