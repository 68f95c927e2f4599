"""Times as people write them, and the columns of a manifest that hold them.

A column that looks like a time is used, refused by name or at least mentioned, because a row read
without its times would pair a sentence with a whole recording.
"""

import math
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from phonotrellis.errors import PhonotrellisError

OVERRUN_SECONDS = 0.5  # How far past the end of its recording a segment may end.
SAMPLES, FRAMES = "samples", "frames"

_PER_SECOND = {"": 1.0, "s": 1.0, "ms": 1000.0, "min": 1 / 60}
# The words of a heading, in lower case: what the column marks, in which unit, and mere padding.
_ROLES = {
    "start": "start starts begin begins beginning beg onset from tmin xmin tstart tbeg stime"
    " début debut inicio início inizio anfang beginn начало",
    "end": "end ends ending stop finish until to tmax xmax tend etime fin fim ende конец",
    "offset": "offset",
    "duration": "duration dur length",
}
_UNITS = {
    "s": "s sec secs second seconds ss",
    "ms": "ms msec msecs milli millis millisecond milliseconds",
    "min": "min mins minute minutes",
    SAMPLES: "sample samples",
    FRAMES: "frame frames pal ntsc",
}
_TIME_WORDS = {"time", "times", "timestamp", "timestamps", "timecode", "interval", "span"}
_PADDING = {"t", "ts", "at", "in", "of", "h", "hh", "mm", "stamp", "code", "pos", "position"} | {
    *("segment", "seg", "utt", "utterance", "clip", "audio", "speech", "turn", "sentence")
}
_RUN_TOGETHER = re.compile(r"\b(start|begin|end|stop)(?=time|ms|sec|sample|frame)")
_TIME = r"\d{1,9}(?::\d\d){0,3}(?:[.,]\d+)?"
_TIME_OR_RANGE = re.compile(rf"[\[(]?{_TIME} ?(?:m?s)?(?: *(?:-->|[-–,;]) *{_TIME})?[\])]?")
_WITH_UNIT = re.compile(r"(.*\d) ?(s|ms|sec)")
_THOUSANDS = re.compile(r"\d{1,3}(?:[, \xa0]\d{3})+(?:\.\d*)?")
_UTTERANCE_SECONDS = (0.2, 120.0)
_ADVICE = "head the times start and end, with a unit such as start_ms if they are not seconds"


class TimeColumn(NamedTuple):
    """A column's position, and its unit, which is empty where the heading gives none."""

    place: int
    unit: str


def seconds(typed: str, unit: str = "", rate: int | None = None) -> float:
    """Read a time such as `75.5`, `75,5`, `1:15.5` or `500 ms`.

    Args:
        typed: The time.
        unit: The unit of a bare number: `s` (the default), `ms`, `min` or `samples`.
        rate: The recording's sample rate, if it is known.
    """
    number = typed
    if match := _WITH_UNIT.fullmatch(typed):
        number, unit = match[1], "ms" if match[2] == "ms" else "s"
    if unit in ("ms", SAMPLES) and _THOUSANDS.fullmatch(number):
        number = re.sub(r"[^\d.]", "", number)
    try:
        parts = [float(part) for part in number.replace(",", ".").split(":", 2)]
    except ValueError:
        parts = [math.nan]
    if not all(0 <= part < 1e12 for part in parts):
        raise PhonotrellisError(f"{typed!r} is not a time; give seconds, such as 12.5")
    if len(parts) > 1:
        return sum(part * 60.0**place for place, part in enumerate(reversed(parts)))
    if not (per_second := rate if unit == SAMPLES else _PER_SECOND[unit]):
        raise PhonotrellisError("times in samples need a readable recording; correct the path")
    return parts[0] / per_second


def check_span(start: float, end: float | None) -> None:
    """Refuse a segment that has no length."""
    if end is not None and end <= start:
        raise PhonotrellisError(f"ends at {end:g} s but starts at {start:g} s; correct the times")


def find_time_columns(
    headings: Sequence[str],
    columns: dict[int, list[str]],
    recording_seconds: Callable[[], float],
) -> tuple[dict[str, TimeColumn], list[str]]:
    """Choose the columns for `start`, and for `end` or `duration`.

    Args:
        headings: Every column's heading.
        columns: The cells of each column that has no other use, by its position.
        recording_seconds: Gives the length of the first row's recording, or infinity.

    Returns:
        The columns chosen, and the headings of any others that look like times.

    Raises:
        PhonotrellisError: If a column seems to mark the segments, but its meaning is unclear.
    """
    chosen: dict[str, TimeColumn] = {}
    unclear, unused = [], []
    for place, cells in columns.items():
        role, unit, words = _read_heading(headings[place])
        first = next(filter(None, cells), "")
        is_time = bool(_TIME_OR_RANGE.fullmatch(first))
        if role and not words - _TIME_WORDS and unit != FRAMES:
            # `from` and `to` may be people. Of several columns for one role, the first serves.
            if first and (is_time or headings[place].lower() not in ("from", "to", "length")):
                chosen.setdefault(role, TimeColumn(place, unit))
        elif is_time and role != "duration":
            if role or (words and words <= _TIME_WORDS):
                unclear.append(headings[place])
            elif words & _TIME_WORDS or ":" in first or (words and unit in ("s", "ms")):
                unused.append(headings[place])

    # An offset is the start in NeMo's manifests, and the end where there is an onset.
    if offset := chosen.pop("offset", None):
        if "start" not in chosen:
            chosen["start"] = offset
        elif "end" not in chosen and "onset" in headings[chosen["start"].place].lower():
            chosen["end"] = offset
        else:
            unclear.append(headings[offset.place])
    if "start" not in chosen:
        chosen.pop("duration", None)  # It merely describes the recording.
    if unclear and len(chosen) < 2:
        raise PhonotrellisError(
            f"the column {unclear[0]!r} looks like times; {_ADVICE}, or else rename it"
        )
    if not chosen:
        for left, right in pairwise(columns):
            named = _read_heading(headings[right])[0]
            if not named and _are_segments(columns[left], columns[right], recording_seconds):
                raise PhonotrellisError(
                    f"the columns {headings[left]!r} and {headings[right]!r} look like times;"
                    f" {_ADVICE}, or else remove them"
                )
    return chosen, unclear + unused


def _read_heading(heading: str) -> tuple[str, str, set[str]]:
    """Return the role and the unit that a heading names, if any, and its other telling words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", heading).lower()
    words = set(re.findall(r"[^\W_]+", _RUN_TOGETHER.sub(r"\1 ", spaced))) - _PADDING
    # The first match wins, so that `start offset` is a start and ELAN's `ss.msec` is seconds.
    roles, units = (
        [name for name, spellings in table.items() if not words.isdisjoint(spellings.split())]
        for table in (_ROLES, _UNITS)
    )
    if roles[:2] == ["start", "end"]:
        return "start", "", words  # Both in one cell, which is unclear.
    words -= set(" ".join([*_ROLES.values(), *_UNITS.values()]).split())
    return "".join(roles[:1]), "".join(units[:1]), words


def _are_segments(starts: list[str], ends: list[str], length: Callable[[], float]) -> bool:
    """Tell whether two columns, whatever their headings, hold the seconds of utterances."""
    shortest, longest = _UTTERANCE_SECONDS
    try:
        spans = (seconds(end) - seconds(start) for start, end in zip(starts, ends, strict=True))
        plausible = all(shortest <= span <= longest for span in spans)
    except PhonotrellisError:
        return False
    are_counts = all(map(str.isdecimal, ends))
    return plausible and not are_counts and seconds(ends[0]) <= length() + OVERRUN_SECONDS
