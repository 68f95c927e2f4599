"""Interval tiers of words and phones for each speaker, as Praat TextGrids and ELAN files."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from phonotrellis.audio.reading.suffixes import AUDIO_SUFFIXES
from phonotrellis.lexicon.grammar.collector import uncollected
from phonotrellis.outputs.escapes import one_line
from phonotrellis.outputs.voices import voices
from phonotrellis.results import Result

# A start, an end and a label. The times are whole ticks, so that neighbours meet exactly.
_Interval = tuple[int, int, str]
_Span = tuple[float, float, str]  # The same in seconds.
_PRAAT_TICKS_A_SECOND = 10**9
_ELAN_TICKS_A_SECOND = 1000


class _Tier(NamedTuple):
    name: str
    speaker: str
    intervals: list[_Interval]


def _tiers(result: Result, ticks_a_second: int) -> tuple[int, list[_Tier]]:
    """Return the recording's length in ticks, and tiers named as the Montreal Forced Aligner's."""
    ends = [word.end for word in result.words] + [end for _, end in result.unexplained]
    duration = result.duration or max(ends, default=0)
    length = max(round(duration * ticks_a_second), 1)  # Neither program opens a file of no length.
    tiers = []

    def add(name: str, speaker: str, spans: list[_Span]) -> None:
        intervals = _apart(spans, ticks_a_second, length)
        tiers.append(_Tier(one_line(name), one_line(speaker), intervals))

    for label, speaker, number, words in voices(result):
        before, after = f"{label} - " if label else "", f" {number}" if number > 1 else ""
        phones = [phone for word in words for phone in word.phones]
        add(f"{before}words{after}", speaker, [(w.start, w.end, w.word) for w in words])
        add(f"{before}phones{after}", speaker, [(p.start, p.end, p.phone) for p in phones])
        if doubtful := [(w.start, w.end, w.word) for w in words if w.doubtful]:
            add(f"{before}doubtful{after}", speaker, doubtful)
    if result.unexplained:
        add("unexplained", "", _merged(result.unexplained, "speech"))
    return length, tiers


def _merged(stretches: Iterable[tuple[float, float]], label: str) -> list[_Span]:
    """Join stretches that overlap: two speakers' intervals may hold the same sound."""
    spans: list[_Span] = []
    for start, end in sorted(stretches):
        if spans and start < spans[-1][1]:
            start, earlier_end, _ = spans.pop()
            end = max(end, earlier_end)
        spans.append((start, end, label))
    return spans


def _apart(spans: Iterable[_Span], ticks_a_second: int, length: int) -> list[_Interval]:
    """Fit intervals into the file without overlap. One with no room joins the label before it."""
    intervals: list[_Interval] = []
    reached = 0
    for begins, ends, label in sorted(spans, key=lambda span: span[0]):
        start = min(round(begins * ticks_a_second), length - 1)
        if start < reached + ticks_a_second // 100_000:  # A sliver of a gap is rounding error.
            start = reached
        end = min(round(ends * ticks_a_second), length)
        if end <= start and intervals:
            first, last, before = intervals[-1]
            intervals[-1] = first, last, f"{before} {one_line(label)}"
        else:
            reached = max(end, start + 1)
            intervals.append((start, reached, one_line(label)))
    return intervals


def textgrid(result: Result) -> str:
    """Praat's long text format, in which every tier covers the whole recording."""
    length, tiers = _tiers(result, _PRAAT_TICKS_A_SECOND)

    def time(ticks: int) -> str:
        if ticks == length and result.duration >= 1e-4:
            return repr(float(result.duration))  # Praat compares this with the sound's own length.
        return f"{ticks / _PRAAT_TICKS_A_SECOND:.9f}".rstrip("0").rstrip(".")

    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += ["xmin = 0", f"xmax = {time(length)}", "tiers? <exists>"]
    lines += [f"size = {len(tiers)}", "item []:"]
    for number, (name, _, labelled) in enumerate(tiers, 1):
        intervals = _with_gaps(labelled, length)
        lines += [
            f"    item [{number}]:",
            '        class = "IntervalTier"',
            f"        name = {_quoted(name)}",
            "        xmin = 0",
            f"        xmax = {time(length)}",
            f"        intervals: size = {len(intervals)}",
        ]
        for place, (start, end, label) in enumerate(intervals, 1):
            lines += [
                f"        intervals [{place}]:",
                f"            xmin = {time(start)}",
                f"            xmax = {time(end)}",
                f"            text = {_quoted(label)}",
            ]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _with_gaps(labelled: list[_Interval], length: int) -> list[_Interval]:
    intervals, reached = [], 0
    for start, end, label in labelled:
        intervals += [(reached, start, ""), (start, end, label)]
        reached = end
    return [each for each in [*intervals, (reached, length, "")] if each[0] < each[1]]


@uncollected()
def eaf(result: Result, folder: str = os.curdir) -> str:
    """ELAN's annotation format 3.0, for a file in `folder`. Times are on the recording's clock."""
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    _, tiers = _tiers(result, _ELAN_TICKS_A_SECOND)
    schema = {
        "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
        "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
    }
    # The format demands a date. A fixed one lets the same result give the same bytes.
    date = "1970-01-01T00:00:00Z"
    document = Element(
        "ANNOTATION_DOCUMENT", schema, AUTHOR="", DATE=date, FORMAT="3.0", VERSION="3.0"
    )
    header = SubElement(document, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    if Path(result.path).suffix.lower() in AUDIO_SUFFIXES or os.path.isfile(result.path):
        SubElement(header, "MEDIA_DESCRIPTOR", _media_link(Path(result.path), folder))

    # Each end has a slot of its own, or dragging a boundary in one tier would move another's.
    ends = [time for tier in tiers for each in tier.intervals for time in each[:2]]
    order, slots = SubElement(document, "TIME_ORDER"), {}
    for number, place in enumerate(sorted(range(len(ends)), key=ends.__getitem__), 1):
        slots[place] = f"ts{number}"
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slots[place], TIME_VALUE=str(ends[place]))
    count = 0
    for name, speaker, intervals in tiers:
        tier = SubElement(document, "TIER", LINGUISTIC_TYPE_REF="default-lt", TIER_ID=name)
        if speaker:
            tier.set("PARTICIPANT", speaker)
        for _, _, label in intervals:
            annotation = SubElement(
                SubElement(tier, "ANNOTATION"),
                "ALIGNABLE_ANNOTATION",
                ANNOTATION_ID=f"a{count + 1}",
                TIME_SLOT_REF1=slots[2 * count],
                TIME_SLOT_REF2=slots[2 * count + 1],
            )
            SubElement(annotation, "ANNOTATION_VALUE").text = label
            count += 1
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(count)
    SubElement(
        document,
        "LINGUISTIC_TYPE",
        GRAPHIC_REFERENCES="false",
        LINGUISTIC_TYPE_ID="default-lt",
        TIME_ALIGNABLE="true",
    )
    indent(document)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(document, "unicode")}\n'


def _media_link(recording: Path, folder: str) -> dict[str, str]:
    """Link a recording absolutely, and relatively so that the two can be moved together.

    ELAN takes these URLs as plain paths, and undoes no percent-encoding.
    """
    media = Path(os.path.realpath(recording.parent), recording.name)
    link = {
        "MEDIA_URL": f"file:///{media.as_posix().lstrip('/')}",
        "MIME_TYPE": "audio/x-wav" if media.suffix.lower() == ".wav" else "audio/*",
    }
    with suppress(ValueError):  # On Windows, no relative path leads to another drive.
        relative = Path(os.path.relpath(media, folder)).as_posix()
        link["RELATIVE_MEDIA_URL"] = relative if relative.startswith("../") else f"./{relative}"
    return {name: one_line(value) for name, value in link.items()}
