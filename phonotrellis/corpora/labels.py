"""Transcripts whose lines begin with times: the label files of TIMIT, HTK, Audacity and Festival.

None of these declares itself, and they share the suffixes `.txt` and `.lab` with plain transcripts,
which may begin with numbers too. So whole numbers are times in whichever unit spans the recording.
"""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING
from unicodedata import normalize

from phonotrellis.corpora.intervals import Interval
from phonotrellis.corpora.times import OVERRUN_SECONDS, seconds
from phonotrellis.errors import PhonotrellisError

if TYPE_CHECKING:
    from phonotrellis.audio.reading.sources import AudioInfo

# A comma is a decimal mark only between tabs or semicolons, or `1,000 2,000 people` would be times.
_TIME = r'"?(\d{1,12}(?::\d\d){0,2}(?:\.\d+(?:[eE][-+]?0\d)?|,\d+(?="?[\t;]))?)"?'
_START_END_LABEL = re.compile(rf"{_TIME}[\s,;]+{_TIME}(?:[\s,;]+(.*))?")
_END_COLOUR_LABEL = re.compile(rf"{_TIME}\s+\d+(?:\s+(.*))?")  # xlabel, which Festival writes.
# East Asian keyboards type digits, points and colons at full width.
_LEADING_NUMBERS = re.compile(r'^(?:[\d".:．：]+(?:[\s,;，；]+|$)){2}')
_HTK_SCORE = re.compile(r"(?<=\S)\s+-\d+\.\d+(?:\s.*)?")  # With any labels of higher levels.
_HTK_TICKS_A_SECOND = 10**7
_TIMIT_RATE = 16000  # Its sample numbers stay the same when people resample its audio.
_MIN_SECONDS = 0.1


def read_labels(text: str, header: "Callable[[], AudioInfo | None]") -> list[Interval] | None:
    """Return the labelled intervals of a label file, or None if the text is a plain transcript.

    Args:
        text: The file's text.
        header: Gives the recording's rate and length, or None. It is called only if need be.

    Raises:
        PhonotrellisError: If the lines plainly begin with times, but no unit fits the recording.
    """
    # Audacity puts a label's range of frequencies on a line of its own, after a backslash.
    lines = [line for raw in text.split("\n") if (line := raw.strip()) and line[:2] != "\\\t"]
    lines = [_LEADING_NUMBERS.sub(lambda m: normalize("NFKC", m[0]), line) for line in lines]
    if "#" in lines[:20] and (intervals := _xlabel(lines[lines.index("#") + 1 :])):
        return intervals
    rows = [match for line in lines if (match := _START_END_LABEL.fullmatch(line))]
    if not rows or (len(rows) < len(lines) and len(rows) < max(2, len(lines) / 3)):
        return None
    spans = [(seconds(row[1]), seconds(row[2])) for row in rows]
    labels = [_HTK_SCORE.sub("", row[3] or "") for row in rows]
    first, last = min(start for start, _ in spans), max(end for _, end in spans)
    if 2 * sum(end > start for start, end in spans) <= len(spans):
        return None

    whole = all(row[1].isdecimal() and row[2].isdecimal() for row in rows)
    tabbed = all("\t" in row[0] for row in rows)
    worded = any(character.isalpha() for label in labels for character in label)
    if whole and last >= 1000:
        plain = tabbed or (worded and (len(rows) > 1 or (first == 0 and last >= _TIMIT_RATE / 2)))
        units = [_HTK_TICKS_A_SECOND, _TIMIT_RATE, *[1000] * plain]
        unit = _unit(first, last, header(), units, plain) if worded or plain else None
    elif tabbed or (worded and len(rows) > 1 and not whole):
        unit = 1
    else:
        info = header() if worded and not whole else None
        unit = 1 if info and _spans_most(first, last, info.seconds) else None
    if unit is None:
        return None
    if len(rows) < len(lines):
        stray = next(line for line in lines if not _START_END_LABEL.fullmatch(line))
        raise PhonotrellisError(
            f"the line {stray[:40]!r} lacks the times that others have; add them or remove it"
        )
    return [
        Interval(start / unit, end / unit, label)
        for (start, end), label in zip(spans, labels, strict=True)
    ]


def _xlabel(lines: list[str]) -> list[Interval]:
    rows = [match for line in lines if (match := _END_COLOUR_LABEL.fullmatch(line))]
    if len(rows) < len(lines):
        return []
    ends = [seconds(row[1]) for row in rows]
    return list(map(Interval, [0.0, *ends], ends, [row[2] or "" for row in rows]))


def _spans_most(first: float, last: float, length: float) -> bool:
    return last - first >= length / 2 and last <= length + OVERRUN_SECONDS


def _unit(
    first: float, last: float, info: "AudioInfo | None", units: list[int], plain: bool
) -> int | None:
    """Return how many of a file's ticks make a second. `plain` says that they must be times."""
    if info is None:  # As in scoring, where the words matter and the times hardly do.
        return next((unit for unit in units if plain and last / unit >= _MIN_SECONDS), None)
    limit = info.seconds + OVERRUN_SECONDS
    fitting = {unit for unit in [*units, info.rate] if _MIN_SECONDS <= last / unit <= limit}
    best = min(fitting, key=lambda unit: abs(last / unit - info.seconds), default=None)
    if best and (
        _spans_most(first / best, last / best, info.seconds) or (plain and len(fitting) == 1)
    ):
        return best
    if plain:
        raise PhonotrellisError(
            f"its lines begin with times up to {last:.0f}, in no unit that fits"
            f" {info.seconds:.2f} s of audio; give seconds, such as 12.5, or remove the times"
        )
    return None
