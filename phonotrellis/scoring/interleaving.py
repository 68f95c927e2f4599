"""Multi-stream edit alignment: one sequence against any interleaving of several, by beam search.

This is the problem that NIST's asclite solves for overlapping speech. The exact table has a
dimension for each speaker, so only the best states, and those near in time, are kept.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from heapq import nsmallest
from itertools import accumulate

from phonotrellis.scoring.transcripts import Span

Place = tuple[int, int] | None  # A stream and a token of it, or None for an insertion.
_State = tuple[int, ...]  # How many tokens of each stream have been passed.
_Trail = tuple["_Trail", Place] | None  # The places so far, from the last backwards.

_MAX_ACTIVE = 40
_BEAM = 6.0  # In errors.
_SLACK_SECONDS = 1.0  # How far apart in time two tokens may be, and still stand opposite.


class _Stream:
    """One speaker's tokens, indexed by time and by text."""

    def __init__(self, tokens: list[Span]) -> None:
        self.starts = list(accumulate((token.start for token in tokens), max))
        self.ends = list(accumulate((token.end for token in tokens), max))
        self._places = defaultdict(list)
        for place, token in enumerate(tokens):
            self._places[token.text].append(place)

    def steps(self, token: Span, low: int, high: int) -> Iterator[tuple[int, float]]:
        """Yield the places from `low` to `high` that a token may take, and the cost of each."""
        same = self._places.get(token.text, ())
        match = same[at] if (at := bisect_left(same, low)) < len(same) else high
        if match < high:  # The tokens before it are deleted.
            # Where two speakers say the same word, the nearer in time breaks the tie.
            distance = min(abs(self.starts[match] - token.start), 10.0)
            yield match, (match - low - 1) / 2 + 1e-6 * distance
        if low < min(match, high):
            yield low, 0.5  # A substitution.


def interleave(streams: list[list[Span]], sequence: list[Span]) -> list[Place]:
    """Return what each token of `sequence` stands opposite.

    A state's cost is its errors less half the tokens that it has passed, so that states which lag
    behind have no advantage.
    """
    indexed = list(map(_Stream, streams))
    active: list[tuple[_State, tuple[float, _Trail]]] = [((0,) * len(streams), (0.0, None))]
    for token in sequence:
        lows = [bisect_left(each.ends, token.start - _SLACK_SECONDS) for each in indexed]
        highs = [bisect_right(each.starts, token.end + _SLACK_SECONDS) for each in indexed]
        reached: dict[_State, tuple[float, _Trail]] = {}
        for before, (cost, trail) in active:
            state = tuple(map(max, before, lows))  # What lies too far back is deleted.
            cost += (sum(state) - sum(before)) / 2
            moves: list[tuple[_State, float, Place]] = [(state, cost + 1, None)]
            for n, stream in enumerate(indexed):
                for at, price in stream.steps(token, state[n], highs[n]):
                    moves.append(((*state[:n], at + 1, *state[n + 1 :]), cost + price, (n, at)))
            for after, total, place in moves:
                if after not in reached or total < reached[after][0]:
                    reached[after] = total, (trail, place)
        best = nsmallest(_MAX_ACTIVE, reached.items(), key=lambda entry: entry[1][0])
        active = [entry for entry in best if entry[1][0] <= best[0][1][0] + _BEAM]
    trail = min(active, key=lambda entry: entry[1][0] - sum(entry[0]) / 2)[1][1]
    places = []
    while trail:
        trail, place = trail
        places.append(place)
    return places[::-1]


def merged(streams: list[list[Span]], sequence: list[Span]) -> list[Span]:
    """Return the streams' tokens in the interleaving that is nearest to `sequence`."""
    tokens, passed = [], [0] * len(streams)
    for n, at in filter(None, interleave(streams, sequence)):
        tokens += streams[n][passed[n] : at + 1]
        passed[n] = at + 1
    return tokens + [t for stream, at in zip(streams, passed, strict=True) for t in stream[at:]]
