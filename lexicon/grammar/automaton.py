"""Turning a random walk over words, with empty arcs, into a small deterministic word graph."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from enum import Enum, auto
from functools import lru_cache
from math import log
from typing import NamedTuple

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.word_graph import WordGraph

ENTRY, EXIT = 0, 1
MOST_ARCS = 1_000_000
_LEAST = 1e-100  # No possible sentence may underflow to an impossible one.
_MOST_MERGING_PASSES = 8

Arc = tuple[int, str, int, float]  # Source, word or "" for none, target, relative probability.
_Mixture = dict[int, float]  # Where the walk may be, and how probably.


class State(NamedTuple):
    """A state without empty arcs. Its probabilities, of ending and of each arc, sum to 1."""

    final: float
    arcs: list[tuple[str, int, float]]


class _Method(Enum):
    """Ways to remove choice between arcs of one word, from best to most certain to finish."""

    EXACT = auto()
    APPROXIMATE = auto()  # The same sentences, with the weights of the first way into each state.
    NONE = auto()


class _TooLarge(Exception):
    pass


def compile_walk(arcs: Iterable[Arc], source: str) -> WordGraph:
    """Return the graph of the sentences that lead from ENTRY to EXIT. Errors name `source`."""
    walk = _Walk(arcs)
    if ENTRY in walk.live:
        for method in _Method:
            try:
                states = walk.states(method)
            except _TooLarge:
                continue
            if states[0].arcs:
                return minimal_graph(states)
            break
        else:
            raise PhonotrellisError(f"{source}: over the limit of {MOST_ARCS:,} arcs; simplify it")
    raise PhonotrellisError(f"{source}: the grammar allows no sentence with words in it")


def minimal_graph(states: list[State]) -> WordGraph:
    """Merge states with the same future. State 0 is the start, and arcs mostly lead onward."""
    same = list(range(len(states)))
    order = _deepest_first(states)

    def standing_for(state: int) -> int:
        while same[state] != state:
            same[state] = state = same[same[state]]
        return state

    # One pass is enough without loops; each further pass merges more of the states inside them.
    for _ in range(_MOST_MERGING_PASSES):
        futures: dict[Hashable, int] = {}
        for state in order:
            final, arcs = states[state]
            future = frozenset((word, standing_for(to), _rounded(p)) for word, to, p in arcs)
            same[state] = futures.setdefault((_rounded(final), future), state)
        if len(futures) == len(order):
            break
        order = list(futures.values())
    numbers = {state: number for number, state in enumerate(reversed(order))}
    return WordGraph.from_arcs(
        (
            (number, word, numbers[standing_for(target)], log(probability))
            for state, number in numbers.items()
            for word, target, probability in states[state].arcs
        ),
        {number: log(states[s].final) for s, number in numbers.items() if states[s].final},
        start=numbers[standing_for(0)],
    )


def _deepest_first(states: list[State]) -> list[int]:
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


class _Walk:
    """The arcs from which EXIT can be reached, with each state's probabilities summing to 1."""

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
        self.empty: dict[int, list[tuple[int, float]]] = defaultdict(list)
        self.spoken: dict[int, list[tuple[str, int, float]]] = defaultdict(list)
        self.size = 0
        for state in waiting:
            self.size += len(into[state])
            for source, word, target, weight in into[state]:
                if word:
                    self.spoken[source].append((word, target, weight / totals[source]))
                else:
                    self.empty[source].append((target, weight / totals[source]))
        self.work_left = 0

    def states(self, method: _Method) -> list[State]:
        """Build the states that can be reached, each a mixture of the walk's own."""
        hopeful = method is not _Method.NONE
        self.work_left = min(100_000 + 20 * self.size, 3 * MOST_ARCS) if hopeful else 3 * MOST_ARCS
        mixtures: list[_Mixture] = []
        before_closing: dict[Hashable, int] = {}
        after_closing: dict[Hashable, int] = {}

        def key(mixture: _Mixture) -> Hashable:
            if method is _Method.APPROXIMATE:
                return frozenset(mixture)
            return frozenset((state, _rounded(share)) for state, share in mixture.items())

        def number(mixture: _Mixture) -> int:
            if (name := key(mixture)) not in before_closing:
                closed = self._closed(mixture)
                before_closing[name] = after_closing.setdefault(key(closed), len(mixtures))
                if before_closing[name] == len(mixtures):
                    mixtures.append(closed)
            return before_closing[name]

        number({ENTRY: 1.0})
        states, arc_count = [], 0
        for mixture in mixtures:
            reached: dict[tuple[str, int], _Mixture] = defaultdict(dict)
            for state, share in mixture.items():
                self._spend(len(self.spoken[state]))
                for word, target, probability in self.spoken[state]:
                    targets = reached[word, 0 if hopeful else target]
                    targets[target] = targets.get(target, _LEAST) + share * probability
            arcs = []
            for (word, _), targets in reached.items():
                total = sum(targets.values())
                arcs.append((word, number({s: p / total for s, p in targets.items()}), total))
            states.append(State(mixture.get(EXIT, 0.0), arcs))
            if (arc_count := arc_count + len(arcs)) > MOST_ARCS:
                raise _TooLarge
        return states

    def _closed(self, mixture: Mapping[int, float]) -> _Mixture:
        """Follow empty arcs, round any loops until what still moves is negligible."""
        visits: _Mixture = defaultdict(float)
        moving = mixture
        while moving:
            onward: _Mixture = defaultdict(float)
            for state, share in moving.items():
                if share > 1e-10 * visits[state]:
                    visits[state] += share
                    self._spend(1 + len(self.empty[state]))
                    for target, probability in self.empty[state]:
                        onward[target] += max(share * probability, _LEAST)
            moving = onward
        return {s: share for s, share in visits.items() if s == EXIT or self.spoken[s]}

    def _spend(self, work: int) -> None:
        self.work_left -= work
        if self.work_left < 0:
            raise _TooLarge
