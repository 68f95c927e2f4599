"""Labelled intervals and tiers of them: what TextGrids, ELAN files and label files all hold."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate

MAX_FILE_BYTES = 1 << 28


@dataclass(frozen=True)
class Interval:
    """A labelled segment, in seconds.

    Attributes:
        end: Infinite if the segment runs on to the end of the recording.
        speaker: Empty where the file names no one.
        tier: The position of the tier whose speech it is, if any.
        marked: Whether it is an empty segment that someone drew, to be filled in as a whole.
    """

    start: float
    end: float
    text: str
    speaker: str = ""
    tier: int | None = field(default=None, compare=False)
    marked: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Tier:
    """Intervals in order of time.

    Attributes:
        participant: The speaker, if ELAN names one.
        parent: The name of the ELAN tier that it depends on.
        start: The earliest time that it can hold.
        end: The latest.
        praat_class: In a TextGrid, `IntervalTier`, whose gaps are empty intervals, or `TextTier`,
            whose points are intervals of no length.
    """

    name: str
    intervals: list[Interval]
    participant: str = ""
    parent: str | None = None
    start: float = 0.0
    end: float = math.inf
    praat_class: str = ""


class Cover:
    """The time that some intervals take up, as `spans` that are in order and do not overlap."""

    def __init__(self, intervals: Iterable[Interval]) -> None:
        self.spans: list[tuple[float, float]] = []
        for start, end in sorted((each.start, min(each.end, 1e9)) for each in intervals):
            if self.spans and start < self.spans[-1][1]:
                start, earlier_end = self.spans.pop()
                end = max(end, earlier_end)
            self.spans.append((start, end))
        self._totals = list(accumulate((end - start for start, end in self.spans), initial=0.0))
        self.seconds = self._totals[-1]

    def overlap(self, interval: Interval) -> float:
        """Return how many seconds of an interval are covered."""
        return self._before(interval.end) - self._before(interval.start)

    def touches(self, interval: Interval) -> bool:
        """Tell whether more of an interval is covered than rounding would explain."""
        return self.overlap(interval) > min(0.002, (interval.end - interval.start) / 2)

    def _before(self, time: float) -> float:
        count = bisect_right(self.spans, (time, math.inf))
        return self._totals[count] - max(self.spans[count - 1][1] - time, 0.0) if count else 0.0
