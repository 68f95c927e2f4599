"""Sharing a recording's hypothesis out among the reference's intervals (resegmentation).

Each word goes where it makes the fewest errors, so a word whose time is slightly off costs nothing.
Where speakers overlap, their words may be heard in any interleaving. Against STM without overlap,
words go by their times alone, as in sclite.
"""

import logging
import math
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from operator import attrgetter
from typing import NamedTuple

from rapidfuzz.distance import LCSseq

from phonotrellis.corpora.grouping import grouped
from phonotrellis.scoring.edits import aligned, edits
from phonotrellis.scoring.interleaving import interleave, merged
from phonotrellis.scoring.nist import is_excluded
from phonotrellis.scoring.pairing import Pair
from phonotrellis.scoring.transcripts import Span, Transcript

_log = logging.getLogger(__name__)

_Shares = list[list[Span]]  # The tokens heard for each interval.

_MAX_STREAMS = 8
_TOUCHING_SECONDS = 0.001
_start = attrgetter("start")


class Segment(NamedTuple):
    """One reference, and the tokens said and heard in it."""

    reference: Transcript
    said: list[Span]
    heard: list[Span]


def resegment(
    pair: Pair,
    said_tokens: Callable[[Transcript], list[Span]],
    heard_tokens: Callable[[Transcript], list[Span]],
) -> list[Segment]:
    """Give each reference of a pair its share of the hypotheses' tokens."""
    lines = list(map(heard_tokens, pair.heard))
    heard = list(chain.from_iterable(lines))
    said = list(map(said_tokens, pair.said))
    spans = [each.span for each in pair.said]
    word_times = all(each.words for each in pair.heard)
    kept = [number for number, each in enumerate(pair.said) if not is_excluded(each)]
    if pair.said[0].notation == "stm" and word_times and not _overlap(spans):
        shares = _by_time(spans, heard)
        return [Segment(pair.said[n], said[n], shares[n]) for n in kept]
    if len(kept) < len(spans):
        excluded = [each.span for each in pair.said if is_excluded(each)]
        lines = [[t for t in line if not _within(t.middle, excluded)] for line in lines]
        if not word_times:
            _log.warning("%s: only timed words can be left out of scoring", pair.heard[0].label)
    shares = (
        _fewest_errors([spans[n] for n in kept], [said[n] for n in kept], lines) if kept else []
    )
    return [Segment(pair.said[n], said[n], share) for n, share in zip(kept, shares, strict=True)]


def _within(time: float, spans: list[Span]) -> bool:
    return any(each.start <= time < each.end for each in spans)


def _overlap(spans: list[Span]) -> bool:
    ordered = sorted(spans, key=_start)
    return any(b.start < a.end - _TOUCHING_SECONDS for a, b in pairwise(ordered))


def _by_time(spans: list[Span], heard: list[Span]) -> _Shares:
    """sclite's rule: a word is in the first interval that ends after its middle, or in the last."""
    order = sorted(range(len(spans)), key=lambda number: spans[number].start)
    ends = [spans[number].end for number in order[:-1]]
    shares: _Shares = [[] for _ in spans]
    for token in sorted(heard, key=_start):
        shares[order[bisect_right(ends, token.middle)]].append(token)
    return shares


def _fewest_errors(spans: list[Span], said: _Shares, lines: _Shares) -> _Shares:
    """Try each way to share out the tokens, and keep the first of the best."""

    def errors(shares: _Shares) -> int:
        return sum(len(edits(_texts(a), _texts(b))) for a, b in zip(said, shares, strict=True))

    heard = list(chain.from_iterable(lines))
    by_time = sorted(heard, key=_start)
    untimed = all(token.end == math.inf for token in heard)
    streams = lines if untimed else list(grouped(heard, lambda token: token.stream).values())
    orders = _orders(spans, said, streams)
    sequences = [by_time, heard, list(chain.from_iterable(streams))]
    sequences = [each for n, each in enumerate(sequences) if each not in sequences[:n]]

    def candidates() -> Iterator[_Shares]:
        for sequence in sequences:
            for order in orders:
                yield _cut_by_alignment(spans, said, order, sequence)
        if _overlap(spans) or len({each.channel for each in spans}) > 1:
            if lanes := _lanes(spans):
                yield _cut_by_interleaving(spans, said, lanes, by_time)
        elif 1 < len(streams) <= _MAX_STREAMS and not untimed and _overlap(_timings(heard)):
            # The reference gives turn by turn what was heard from several speakers at once.
            turns = [token for number in orders[0] for token in said[number]]
            yield _cut_by_alignment(spans, said, orders[0], merged(streams, turns))

    best, least = [], math.inf
    for shares in candidates():
        if (count := errors(shares)) < least:
            best, least = shares, count
        if not least:
            break
    if untimed and len(lines) == len(spans):
        # These are the same intervals, unless cutting them afresh removes most of the errors.
        ways = ([line for _, line in sorted(zip(order, lines, strict=True))] for order in orders)
        if errors(line_by_line := min(ways, key=errors)) <= 2 * least:
            return line_by_line
    return best


def _timings(tokens: list[Span]) -> list[Span]:
    """Return the words, cues or intervals that tokens were split from, without their text."""
    return list({token._replace(text="") for token in tokens})


def _texts(tokens: Sequence[Span]) -> list[str]:
    return [token.text for token in tokens]


def _orders(spans: list[Span], said: _Shares, streams: _Shares) -> list[list[int]]:
    """The orders in which a hypothesis may give the intervals: by time, listing or speaker."""
    listed = list(range(len(spans)))
    by_time = sorted(listed, key=lambda number: spans[number].start)
    speakers = grouped(by_time, lambda number: spans[number].stream)
    orders = [by_time, listed, sorted(by_time, key=lambda number: spans[number].channel)]
    if len(speakers) <= _MAX_STREAMS:
        orders.append(list(chain.from_iterable(speakers.values())))
    if 1 < len(speakers) <= _MAX_STREAMS and 1 < len(streams) <= _MAX_STREAMS:
        # Names and channels need not agree, so each speaker goes with the most similar stream.
        texts, nearest = list(map(_texts, streams)), {}
        for who, numbers in speakers.items():
            words = [token.text for number in numbers for token in said[number]]
            likeness = [LCSseq.normalized_similarity(words, text) for text in texts]
            nearest[who] = likeness.index(max(likeness))
        orders.append(sorted(by_time, key=lambda number: nearest[spans[number].stream]))
    return [each for n, each in enumerate(orders) if each not in orders[:n]]


def _cut_by_alignment(
    spans: list[Span], said: _Shares, order: list[int], heard: list[Span]
) -> _Shares:
    """Align with the intervals joined in `order`, and cut the hypothesis where they meet."""
    words = [token.text for number in order for token in said[number]]
    numbers = [number for number in order for _ in said[number]]
    pairs = aligned(words, _texts(heard))
    return _shared(
        spans, heard, [i if i is None else numbers[i] for i, j in pairs if j is not None]
    )


def _cut_by_interleaving(
    spans: list[Span], said: _Shares, lanes: list[list[int]], heard: list[Span]
) -> _Shares:
    """Align with all the lanes of intervals at once."""
    tokens = [[token for number in lane for token in said[number]] for lane in lanes]
    numbers = [[number for number in lane for _ in said[number]] for lane in lanes]
    places = interleave(tokens, heard)
    return _shared(spans, heard, [place and numbers[place[0]][place[1]] for place in places])


def _shared(spans: list[Span], heard: list[Span], owners: list[int | None]) -> _Shares:
    """Give each token to its interval. An insertion has none, and joins its nearer neighbour."""
    known = [(n, token) for n, token in zip(owners, heard, strict=True) if n is not None]
    shares: _Shares = [[] for _ in spans]
    done = 0
    for token, owner in zip(heard, owners, strict=True):
        if owner is None:
            around = known[max(done - 1, 0) : done + 1]
            gaps = [_distance(token, spans[n], other) for n, other in around]
            owner = around[gaps[-1] < gaps[0]][0] if around else 0
        else:
            done += 1
        shares[owner].append(token)
    return shares


def _distance(token: Span, interval: Span, neighbour: Span) -> tuple[float, float]:
    """Return a token's seconds from an interval and, to break ties, from a neighbour in it."""
    if token.end == math.inf:
        return 0.0, 0.0
    outside = max(interval.start - token.middle, token.middle - interval.end, 0.0)
    return outside, min(abs(token.start - neighbour.end), abs(neighbour.start - token.end))


def _lanes(spans: list[Span]) -> list[list[int]]:
    """Deal the intervals into a few lanes without overlap, each one speaker's if possible."""
    for by_speaker in True, False:
        lanes: list[list[int]] = []
        for number in sorted(range(len(spans)), key=lambda number: spans[number].start):
            new = spans[number]
            for lane in lanes:
                last = spans[lane[-1]]
                is_free = last.end - _TOUCHING_SECONDS <= new.start
                if is_free and (last.stream == new.stream or not by_speaker):
                    lane.append(number)
                    break
            else:
                lanes.append([number])
            if len(lanes) > _MAX_STREAMS:
                break
        else:
            return lanes
    return []
