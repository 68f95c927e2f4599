"""Labelled intervals and tiers of them: what TextGrids, ELAN files and label files all hold."""

from dataclasses import dataclass

MAX_FILE_BYTES = 1 << 28


@dataclass(frozen=True)
class Interval:
    """A labelled segment, in seconds. `speaker` is empty where the file names no one.

    `end` is infinite if the segment runs on to the end of the recording.
    """

    start: float
    end: float
    text: str
    speaker: str = ""


@dataclass(frozen=True)
class Tier:
    """Intervals in order of time. Those of a point tier have no length.

    ELAN may name a tier's speaker, as its `participant`, and the `parent` tier that it depends on.
    """

    name: str
    intervals: list[Interval]
    participant: str = ""
    parent: str | None = None
