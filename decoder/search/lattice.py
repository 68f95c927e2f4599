"""The lattice that a search leaves: the best path, and the competing hypotheses near it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.jit.kernel import bare_kernel
from phonotrellis.decoder.search.composition import CLOSES

JOIN = -1
# A link says that a path left `state` before frame `end`; `word` is -1 in silence, or if unsettled.
# If `state` is JOIN, it says that the path `previous` beat the path `word` by `lead`.
LINK = np.dtype(
    [*((name, "i4") for name in ("previous", "state", "end", "word", "flags")), ("lead", "f4")],
    align=True,
)


class Competitors(NamedTuple):
    """Words (-1 for silence) over frames, each with how far its best path falls short."""

    word: NDArray[np.int32]
    start: NDArray[np.int32]
    end: NDArray[np.int32]
    shortfall: NDArray[np.float32]


@dataclass(frozen=True)
class Lattice:
    """Links that point backwards, from the last one; none if there is no path."""

    links: NDArray[Any]
    score: float

    @cached_property
    def best(self) -> NDArray[Any]:
        """The links of the best path, in order: one for each visit to a state."""
        numbers = np.empty(len(self.links), np.int32)
        return self.links[numbers[: _trace(self.links, numbers)][::-1]]

    @cached_property
    def states(self) -> NDArray[np.int32]:
        """The best path's state at each frame."""
        return self.best["state"].repeat(lengths(self.best["end"]))

    @cached_property
    def spans(self) -> NDArray[Any]:
        """The links of the best path that close a word or a silence."""
        spans: NDArray[Any] = self.best[self.best["flags"] & CLOSES > 0]
        return spans

    @property
    def labels(self) -> list[int]:
        """The words of the best path, as the word graph numbers them."""
        return [word for word in self.spans["word"].tolist() if word >= 0]

    def competitors(self, margin: float) -> Competitors:
        """Every word on a path within `margin` of the best."""
        shortfall, start = self._shortfalls
        near = np.flatnonzero((shortfall < margin) & (self.links["flags"] & CLOSES > 0))
        return Competitors(
            self.links["word"][near], start[near], self.links["end"][near], shortfall[near]
        )

    def posteriors(self, temperature: float) -> NDArray[np.float64]:
        """For each span, its word's posterior at its middle, among the competing words."""
        word, start, end, shortfall = self.competitors(np.inf)
        middles = self.spans["end"] - lengths(self.spans["end"]) / 2 - 0.25
        low, high = np.searchsorted(middles, start), np.searchsorted(middles, end)
        rival = np.argsort(shortfall, kind="stable")
        covered = (high - low)[rival]
        span = (low[rival] + covered - covered.cumsum()).repeat(covered)
        span += np.arange(len(span))
        rival = rival.repeat(covered)
        best = np.unique((span << 32) + word[rival], return_index=True)[1]
        beliefs = np.exp(-shortfall[rival[best]].astype(np.float64) / temperature)
        return 1 / np.maximum(np.bincount(span[best], beliefs, len(middles)), 1)

    def alternatives(self, count: int, margin: float) -> list[tuple[tuple[int, ...], float]]:
        """The best few distinct sequences of words, and how far each falls short of the best."""
        shortfall, _ = self._shortfalls
        found: dict[int, dict[tuple[int, ...], float]] = {-1: {(): 0.0}}
        for number in np.flatnonzero(shortfall < max(margin, 1e-9)).tolist():
            previous, state, _, word, flags, lead = self.links[number].item()
            paths = found[previous]
            if state == JOIN and word in found:
                losers = {words: gap + lead for words, gap in found[word].items()}
                merged = paths | {w: min(gap, paths.get(w, gap)) for w, gap in losers.items()}
                paths = dict(sorted(merged.items(), key=lambda item: item[1])[:count])
            elif flags & CLOSES and word >= 0:
                paths = {(*words, word): gap for words, gap in paths.items()}
            found[number] = paths
        return list(found[len(self.links) - 1].items())

    @cached_property
    def _shortfalls(self) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        shortfall = np.full(len(self.links), np.inf, np.float32)
        start = np.zeros(len(self.links), np.int32)
        _measure(self.links, shortfall, start)
        return shortfall, start


def lengths(ends: NDArray[Any]) -> NDArray[Any]:
    """How far each of some running totals lies beyond the one before it, or beyond 0."""
    steps = ends.copy()
    steps[1:] -= ends[:-1]
    return steps


def collect(links: NDArray[Any], roots: NDArray[np.int32], kept: NDArray[Any]) -> int:
    """Move the links that `roots` lead to into `kept`, renumber `roots`, and count the links."""
    return _collect(links, roots, kept, np.zeros(len(links) + 1, np.int32))


@bare_kernel
def _collect(
    links: NDArray[Any], roots: NDArray[np.int32], kept: NDArray[Any], moved: NDArray[np.int32]
) -> int:
    for root in roots:
        moved[root] = 1
    for number in range(len(links) - 1, -1, -1):
        if moved[number]:
            moved[links[number]["previous"]] = 1
            if links[number]["state"] == JOIN:
                moved[links[number]["word"]] = 1
    count, moved[-1] = 0, -1
    for number in range(len(links)):
        if moved[number]:
            kept[count] = links[number]
            link = kept[count]
            link["previous"] = moved[link["previous"]]
            if link["state"] == JOIN:
                link["word"] = moved[link["word"]]
            moved[number] = count
            count += 1
    for i in range(len(roots)):
        roots[i] = moved[roots[i]]
    return count


@bare_kernel
def _trace(links: NDArray[Any], numbers: NDArray[np.int32]) -> int:
    count, number = 0, len(links) - 1
    while number >= 0:
        if links[number]["state"] != JOIN:
            numbers[count] = number
            count += 1
        number = links[number]["previous"]
    return count


@bare_kernel
def _measure(links: NDArray[Any], shortfall: NDArray[np.float32], start: NDArray[np.int32]) -> None:
    """How far the best path through each link falls short, and where the link's word began."""
    if len(links):
        shortfall[-1] = 0
    for number in range(len(links) - 1, -1, -1):
        link, gap = links[number], shortfall[number]
        if gap < np.inf:
            if link["previous"] >= 0:
                shortfall[link["previous"]] = min(shortfall[link["previous"]], gap)
            if link["state"] == JOIN and link["word"] >= 0:
                shortfall[link["word"]] = min(shortfall[link["word"]], gap + link["lead"])
    for number in range(len(links)):
        previous = links[number]["previous"]
        if shortfall[number] < np.inf and previous >= 0:
            closed = links[previous]["flags"] & CLOSES
            start[number] = links[previous]["end"] if closed else start[previous]
