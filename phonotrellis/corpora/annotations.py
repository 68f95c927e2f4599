"""The tiers of intervals in Praat TextGrids and ELAN files."""

import re
from dataclasses import dataclass
from pathlib import Path

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.files import read_text

_MOST_BYTES = 1 << 28
# Praat reads only free-standing strings and numbers, so its long and short formats are one.
# Comments and indices such as `[1]` are matched so as to be passed over.
_PRAAT_VALUE = re.compile(r'"([^"]*+(?:""[^"]*+)*+)"|![^\n]*|(?<![^\s=])([-+.\d][^\s"]*)')


@dataclass(frozen=True)
class Interval:
    """A labelled stretch, in seconds. `speaker` is empty where the file names no one."""

    start: float
    end: float
    text: str
    speaker: str = ""


@dataclass(frozen=True)
class Tier:
    """Intervals in order of time. A tier with a `parent` takes its times from that tier."""

    name: str
    intervals: list[Interval]
    participant: str = ""
    parent: str | None = None


def read_annotations(path: Path) -> list[Tier]:
    """Read an ELAN file or, under any other suffix, a TextGrid."""
    return _read_elan(path) if path.suffix.lower() == ".eaf" else _read_textgrid(path)


def _read_textgrid(path: Path) -> list[Tier]:
    """Read Praat's long or short text format.

    praatio is not used, because it drops the end of a cut-off file, or of one without a final line
    break, and says nothing.
    """
    text = read_text(path, most_bytes=_MOST_BYTES)
    try:
        return _praat_tiers(text)
    except (ValueError, StopIteration) as error:
        cause = str(error)
        raise PhonotrellisError(
            f"{path}: not a readable TextGrid ({cause or 'it is cut off'}); "
            "save it from Praat as a text file"
        ) from error


def _praat_tiers(text: str) -> list[Tier]:
    values = (match for match in _PRAAT_VALUE.finditer(text) if match.lastindex)

    def take(kind: int, expected: str) -> str:
        match = next(values)
        if match.lastindex != kind or (kind == 2 and not _is_time(match[2])):
            line = text.count("\n", 0, match.start()) + 1
            raise ValueError(f"expected {expected} on line {line}")
        return match[kind]

    def string() -> str:
        return take(1, "text in quotes").replace('""', '"')

    def number() -> float:
        return float(take(2, "a number"))

    if "ooTextFile" not in text[:100] or not string() or string() != "TextGrid":
        raise ValueError("it lacks Praat's header")
    number(), number()
    tiers = []
    for _ in range(0 if "<absent>" in text[:300] else int(number())):
        kind, name, _, _, size = string(), string(), number(), number(), int(number())
        if kind == "IntervalTier":
            tiers.append(Tier(name, [Interval(number(), number(), string()) for _ in range(size)]))
        else:
            for _ in range(size):
                number(), string()
    if next(values, None):
        raise ValueError("it holds more than its sizes say")
    return tiers


def _is_time(typed: str) -> bool:
    try:
        return abs(float(typed)) < 1e9
    except ValueError:
        return False


def _read_elan(path: Path) -> list[Tier]:
    """Read the independent tiers of an .eaf file, and those that label their annotations."""
    from xml.etree import ElementTree

    text = read_text(path, most_bytes=_MOST_BYTES)
    try:
        if "<!DOCTYPE" in text:  # ELAN writes none, and entities can expand without bound.
            raise ValueError("it declares a document type")
        document = ElementTree.fromstring(text.lstrip())
        times = {
            slot.get("TIME_SLOT_ID"): int(slot.attrib["TIME_VALUE"]) / 1000
            for slot in document.iter("TIME_SLOT")
            if "TIME_VALUE" in slot.attrib
        }
        spans = {
            each.get("ANNOTATION_ID"): (
                times[each.get("TIME_SLOT_REF1")],
                times[each.get("TIME_SLOT_REF2")],
            )
            for tier in document.iter("TIER")
            if "PARENT_REF" not in tier.attrib
            for each in tier.iter("ALIGNABLE_ANNOTATION")
        }
    except (ElementTree.ParseError, ValueError, KeyError, OverflowError) as error:
        cause = f"no time for {error}" if isinstance(error, KeyError) else error
        raise PhonotrellisError(
            f"{path}: not a readable ELAN file ({cause}); save it from ELAN again"
        ) from error
    tiers = []
    for tier in document.iter("TIER"):
        labels: dict[tuple[float, float], list[str]] = {}
        for each in tier.iterfind("ANNOTATION/*"):
            if span := spans.get(each.get("ANNOTATION_REF") or each.get("ANNOTATION_ID")):
                labels.setdefault(span, []).append(each.findtext("ANNOTATION_VALUE", ""))
        intervals = [Interval(*span, " ".join(labels[span])) for span in sorted(labels)]
        name, participant = tier.get("TIER_ID", ""), tier.get("PARTICIPANT", "")
        tiers.append(Tier(name, intervals, participant, tier.get("PARENT_REF")))
    return tiers
