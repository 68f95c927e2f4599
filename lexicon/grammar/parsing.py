"""Semantic interpretation: which rule a sentence matches, and which words fill its slots.

The search runs on a determinised graph, which has lost the rules and tags. So the recognised words
are parsed afterwards against the acceptor that the rules were first expanded into. The likeliest
parse is a shortest path over pairs of a position and a state (Dijkstra, 1959), and so takes time
about proportional to words times arcs, however ambiguous the grammar is.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import log
from typing import NamedTuple

from phonotrellis.lexicon.grammar.automaton import ENTRY, EXIT, Acceptor
from phonotrellis.lexicon.grammar.expansions import DICTATION, GARBAGE, Tag
from phonotrellis.lexicon.grammar.ranges import number_value

_DICTATED_WORD = 1e-3  # Its probability. So a grammar's own words are preferred to dictation.
_Node = tuple[int, int]  # How many words have been read, and the acceptor's state.


class Filler(NamedTuple):
    """A slot's value, and the words `start:end` of the sentence that gave it."""

    slot: str
    value: str | int
    start: int
    end: int


class Parse(NamedTuple):
    """The rule that a sentence matches, and its slots in the order in which they begin."""

    rule: str
    fillers: list[Filler]


@dataclass
class Marks:
    """What it means to pass through some states of an acceptor.

    A tagged item or a range begins at a state of its own, and ends when the path next reaches the
    state that follows it. Needing no state of its own to end at, it may be right-recursive.

    Attributes:
        rules: The name of the rule that begins at each state after ENTRY, in the grammar's order.
        tags: The tags that begin at a state, and the state at which they end.
        ranges: The state at which the range that begins at a state ends.
    """

    rules: dict[int, str] = field(default_factory=dict)
    tags: dict[int, tuple[list[Tag], int]] = field(default_factory=dict)
    ranges: dict[int, int] = field(default_factory=dict)


class Parser:
    """Parses the sentences of one grammar. It never changes, so threads may share it."""

    def __init__(self, acceptor: Acceptor, marks: Marks) -> None:
        self._acceptor, self._marks = acceptor, marks

    def parse(self, words: Sequence[str]) -> Parse | None:
        """Return the likeliest parse of some words, or None if they are not a whole sentence."""
        path = self._best_path(words)
        return Parse(self._marks.rules[path[1][1]], self._fillers(path, words)) if path else None

    def _best_path(self, words: Sequence[str]) -> list[_Node]:
        """Return the nodes of the likeliest path, or none. Of equal rules, the first one wins."""
        ranks = {state: rank for rank, state in enumerate(self._marks.rules)}
        first, last = (0, ENTRY), (len(words), EXIT)
        previous: dict[_Node, _Node] = {}
        queue = [(0.0, 0, 0.0, first, first)]  # Rounded cost, rule's rank, cost, node, its source.
        while queue and last not in previous:
            _, rank, cost, node, source = heapq.heappop(queue)
            if node in previous:
                continue
            previous[node], (position, state) = source, node
            for target, step in self._steps(words, position, state):
                total = cost + step
                rule = ranks[target[1]] if state == ENTRY else rank
                heapq.heappush(queue, (round(total, 9), rule, total, target, node))
        path = [last] if last in previous else []
        while path and path[-1] != first:
            path.append(previous[path[-1]])
        return path[::-1]

    def _steps(
        self, words: Sequence[str], position: int, state: int
    ) -> Iterator[tuple[_Node, float]]:
        """Yield the nodes that follow one, with their costs. Garbage has left no words."""
        silent = (("", to, p) for to, p in self._acceptor.epsilon.get(state, ()))
        said = words[position] if position < len(words) else None
        for word, to, probability in chain(silent, self._acceptor.spoken.get(state, ())):
            if word in ("", GARBAGE, DICTATION, said):
                cost = -log(max(probability, 1e-300))
                if word != DICTATION:
                    yield (position + (word == said), to), cost
                    continue
                for count in range(1, len(words) - position + 1):
                    yield (position + count, to), cost - count * log(_DICTATED_WORD)

    def _fillers(self, path: list[_Node], words: Sequence[str]) -> list[Filler]:
        reached: dict[int, int] = {}  # Going backwards, the position at which a state comes next.
        numbers: dict[int, set[int]] = defaultdict(set)  # Where ranges begin, and where they end.
        fillers = []
        for start, state in reversed(path):
            if state in self._marks.ranges:
                numbers[start].add(reached[self._marks.ranges[state]])
            tags, following = self._marks.tags.get(state, ([], EXIT))
            for slot, value in reversed(tags):
                end = reached[following]
                if value is None and start < end:
                    said = words[start:end]
                    value = number_value(said) if end in numbers[start] else " ".join(said)
                if value is not None:
                    fillers.append(Filler(slot, value, start, end))
            reached[state] = start
        return list(dict.fromkeys(reversed(fillers)))  # Nested tags may say the same thing twice.
