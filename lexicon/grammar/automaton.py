"""Epsilon removal, determinisation and minimisation of a probabilistic acceptor of words.

Determinisation is the weighted subset construction, which here follows epsilon arcs as it goes.
Probabilities sum to 1 in every state, so the weights are already pushed, and minimisation only has
to merge states whose arcs are the same. See Mohri (1997), "Finite-state transducers in language and
speech processing".
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from enum import Enum, auto
from functools import lru_cache
from math import log
from typing import NamedTuple

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.word_graph import WordGraph

ENTRY, EXIT = 0, 1
MAX_ARCS = 1_000_000
_FLOOR = 1e-100  # No possible sentence may underflow to an impossible one.
_MAX_MERGING_PASSES = 8

Arc = tuple[int, str, int, float]  # Source, word or "" for epsilon, target, relative probability.
_Subset = dict[int, float]  # States of the original acceptor, with their residual weights.


class State(NamedTuple):
    """A state without epsilon arcs. Its probabilities, of ending and of each arc, sum to 1."""

    final: float
    arcs: list[tuple[str, int, float]]


class _Method(Enum):
    """Ways to determinise, from the best to the most certain to finish."""

    EXACT = auto()
    APPROXIMATE = auto()  # The same sentences, with the weights of the first way into each state.
    NONE = auto()  # Epsilon removal alone.


class _TooLarge(Exception):
    pass


def compile_acceptor(acceptor: "Acceptor", source: str) -> WordGraph:
    """Return the graph of the sentences that lead from ENTRY to EXIT. Errors name `source`."""
    if ENTRY in acceptor.live:
        for method in _Method:
            try:
                states = acceptor.determinised(method)
            except _TooLarge:
                continue
            if states[0].arcs:
                return minimal_graph(states)
            break
        else:
            raise PhonotrellisError(f"{source}: over the limit of {MAX_ARCS:,} arcs; simplify it")
    raise PhonotrellisError(f"{source}: the grammar allows no sentence with words in it")


def minimal_graph(states: list[State]) -> WordGraph:
    """Minimise an acceptor, whose start is state 0, by merging states with the same future."""
    same = list(range(len(states)))
    order = _postorder(states)

    def representative(state: int) -> int:
        while same[state] != state:
            same[state] = state = same[same[state]]
        return state

    # One pass is enough without loops; each further pass merges more of the states inside them.
    for _ in range(_MAX_MERGING_PASSES):
        futures: dict[Hashable, int] = {}
        for state in order:
            final, arcs = states[state]
            future = frozenset((word, representative(to), _rounded(p)) for word, to, p in arcs)
            same[state] = futures.setdefault((_rounded(final), future), state)
        if len(futures) == len(order):
            break
        order = list(futures.values())
    numbers = {state: number for number, state in enumerate(reversed(order))}
    return WordGraph.from_arcs(
        (
            (number, word, numbers[representative(target)], log(probability))
            for state, number in numbers.items()
            for word, target, probability in states[state].arcs
        ),
        {number: log(states[s].final) for s, number in numbers.items() if states[s].final},
        start=numbers[representative(0)],
    )


def _postorder(states: list[State]) -> list[int]:
    order, seen, stack = [], {0}, [(0, iter(states[0].arcs))]
    while stack:
        for _, target, _ in stack[-1][1]:
            if target not in seen:
                seen.add(target)
                stack.append((target, iter(states[target].arcs)))
                break
        else:
            order.append(stack.pop()[0])
    return order


@lru_cache(1 << 10)
def _rounded(probability: float) -> float:
    return round(log(probability), 6) if probability else 1.0


class Acceptor:
    """A trimmed acceptor: the arcs that can reach EXIT, normalised to sum to 1 in each state."""

    def __init__(self, arcs: Iterable[Arc]) -> None:
        into: dict[int, list[Arc]] = defaultdict(list)
        for arc in arcs:
            into[arc[2]].append(arc)
        self.live, waiting = {EXIT}, [EXIT]
        totals: dict[int, float] = defaultdict(float)
        for state in waiting:
            for source, _, _, weight in into[state]:
                totals[source] += weight
                if source not in self.live:
                    self.live.add(source)
                    waiting.append(source)
        self.epsilon: dict[int, list[tuple[int, float]]] = defaultdict(list)
        self.spoken: dict[int, list[tuple[str, int, float]]] = defaultdict(list)
        self.size = 0
        for state in waiting:
            self.size += len(into[state])
            for source, word, target, weight in into[state]:
                if word:
                    self.spoken[source].append((word, target, weight / totals[source]))
                else:
                    self.epsilon[source].append((target, weight / totals[source]))
        self.work_left = 0

    def determinised(self, method: _Method) -> list[State]:
        """Build the reachable states of the subset construction, or give up as `_TooLarge`."""
        deterministic = method is not _Method.NONE
        self.work_left = (
            min(100_000 + 20 * self.size, 3 * MAX_ARCS) if deterministic else 3 * MAX_ARCS
        )
        subsets: list[_Subset] = []
        before_closure: dict[Hashable, int] = {}
        after_closure: dict[Hashable, int] = {}

        def key(subset: _Subset) -> Hashable:
            if method is _Method.APPROXIMATE:
                return frozenset(subset)
            return frozenset((state, _rounded(share)) for state, share in subset.items())

        def number(subset: _Subset) -> int:
            if (name := key(subset)) not in before_closure:
                closed = self._epsilon_closure(subset)
                before_closure[name] = after_closure.setdefault(key(closed), len(subsets))
                if before_closure[name] == len(subsets):
                    subsets.append(closed)
            return before_closure[name]

        number({ENTRY: 1.0})
        states, arc_count = [], 0
        for subset in subsets:
            reached: dict[tuple[str, int], _Subset] = defaultdict(dict)
            for state, share in subset.items():
                self._spend(len(self.spoken[state]))
                for word, target, probability in self.spoken[state]:
                    targets = reached[word, 0 if deterministic else target]
                    targets[target] = targets.get(target, _FLOOR) + share * probability
            arcs = []
            for (word, _), targets in reached.items():
                total = sum(targets.values())
                arcs.append((word, number({s: p / total for s, p in targets.items()}), total))
            states.append(State(subset.get(EXIT, 0.0), arcs))
            if (arc_count := arc_count + len(arcs)) > MAX_ARCS:
                raise _TooLarge
        return states

    def _epsilon_closure(self, subset: Mapping[int, float]) -> _Subset:
        """Follow epsilon arcs, round any loops until the mass that still moves is negligible."""
        visits: _Subset = defaultdict(float)
        moving = subset
        while moving:
            onward: _Subset = defaultdict(float)
            for state, share in moving.items():
                if share > 1e-10 * visits[state]:
                    visits[state] += share
                    self._spend(1 + len(self.epsilon[state]))
                    for target, probability in self.epsilon[state]:
                        onward[target] += max(share * probability, _FLOOR)
            moving = onward
        return {s: share for s, share in visits.items() if s == EXIT or self.spoken[s]}

    def _spend(self, work: int) -> None:
        self.work_left -= work
        if self.work_left < 0:
            raise _TooLarge
