"""Tiers of words and phones, for Praat and ELAN."""

import re
from collections.abc import Iterable
from pathlib import Path

from phonotrellis.lexicon.grammar.collector import uncollected
from phonotrellis.outputs.escapes import one_line
from phonotrellis.outputs.voices import voices
from phonotrellis.results import Result

# A start, an end and a label. The times are whole ticks, so that neighbours meet exactly.
_Interval = tuple[int, int, str]
_Span = tuple[float, float, str]  # The same in seconds.
_PRAAT_TICKS_A_SECOND = 10**9
_ELAN_TICKS_A_SECOND = 1000
_FLAGS = re.compile(r"(.* - )?doubtful( \d+)?|unexplained")


def lost_tiers(result: Result, old: Path) -> list[str]:
    """The labelled tiers of a TextGrid or ELAN file that the result has nothing to replace with."""
    from phonotrellis.corpora.annotations import read_annotations

    labelled = (t.name for t in read_annotations(old) if any(i.text.strip() for i in t.intervals))
    written = _spans(result).keys()
    return [name for name in labelled if name not in written and not _FLAGS.fullmatch(name)]


def _spans(result: Result) -> dict[str, list[_Span]]:
    """What each tier holds, by its name. The names are those that a corpus's tiers may have."""
    spans: dict[str, list[_Span]] = {}
    for speaker, number, words in voices(result.words):
        before, after = f"{one_line(speaker)} - " * bool(speaker), f" {number}" * (number > 1)
        kinds = {
            "words": [(word.start, word.end, word.word) for word in words],
            "phones": [(p.start, p.end, p.phone) for word in words for p in word.phones],
        }
        if doubtful := [(word.start, word.end, word.word) for word in words if word.doubtful]:
            kinds["doubtful"] = doubtful
        spans |= {before + kind + after: tier for kind, tier in kinds.items()}
    for start, end in sorted(result.unexplained):
        tier = spans.setdefault("unexplained", [])
        if tier and start < tier[-1][1]:  # Both speakers' intervals may hold the same sound.
            start, earlier_end, _ = tier.pop()
            end = max(end, earlier_end)
        tier.append((start, end, "speech"))
    return spans


def _tiers(result: Result, ticks_a_second: int) -> tuple[int, dict[str, list[_Interval]]]:
    """Return the recording's length in ticks, and the labelled intervals of each tier."""
    spans = _spans(result)
    duration = result.duration or max(
        (end for tier in spans.values() for _, end, _ in tier), default=0
    )
    length = max(round(duration * ticks_a_second), 1)  # Neither program opens a file of no length.
    return length, {name: _apart(tier, ticks_a_second, length) for name, tier in spans.items()}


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
    for number, (name, labelled) in enumerate(tiers.items(), 1):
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
def eaf(result: Result) -> str:
    """ELAN's annotation format 3.0, linked to the recording."""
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
    if result.path not in ("", "-"):
        media = Path(result.path).resolve()
        kind = "audio/x-wav" if media.suffix.lower() == ".wav" else "audio/*"
        SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=media.as_uri(), MIME_TYPE=kind)

    # Each end has a slot of its own, or dragging a boundary in one tier would move another's.
    ends = [time for tier in tiers.values() for each in tier for time in each[:2]]
    order, slots = SubElement(document, "TIME_ORDER"), {}
    for number, place in enumerate(sorted(range(len(ends)), key=ends.__getitem__), 1):
        slots[place] = f"ts{number}"
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slots[place], TIME_VALUE=str(ends[place]))
    count = 0
    for name, intervals in tiers.items():
        tier = SubElement(document, "TIER", LINGUISTIC_TYPE_REF="default-lt", TIER_ID=name)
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
