"""ELAN annotation files (EAF): their tiers, and the recordings that they link to.

An alignable annotation lies between two time slots, either of which may be unaligned: it then has
no time. A reference annotation takes the times of the annotation that it refers to. Times count
from the linked recording's `TIME_ORIGIN`.
"""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from phonotrellis.corpora.intervals import MAX_FILE_BYTES, Interval, Tier
from phonotrellis.corpora.utterance import existing_file, is_audio, without_suffix
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.files import read_text

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_Span = tuple[float, float]  # In milliseconds.
_FILE_SCHEME = re.compile(r"^file:(?://(?:localhost)?(?=/))?(?:/(?=[A-Za-z]:))?")
_FAULTS = (SyntaxError, ValueError, KeyError, OverflowError)  # ParseError is a SyntaxError.


def is_elan(name: str) -> bool:
    """Tell whether a file's name is that of an ELAN file."""
    return name.lower().endswith(".eaf")


def read_elan(path: Path, recording: Path | None = None) -> list[Tier]:
    """Return every tier of an ELAN file, timed by `recording`, or else by the one that it links.

    Raises:
        PhonotrellisError: If the file is not well formed, or refers to a time slot that it lacks.
    """
    text = read_text(path, max_bytes=MAX_FILE_BYTES)
    try:
        document = parse_elan(text)
        origin = time_origin(document, recording)
        spans = annotation_spans(document)
    except _FAULTS as error:
        cause = f"no time slot {error}" if isinstance(error, KeyError) else error
        raise PhonotrellisError(
            f"{path}: not a readable ELAN file ({cause}); save it from ELAN again"
        ) from error
    tiers = []
    for tier in document.iter("TIER"):
        labels = defaultdict(list)
        for each in tier.iterfind("ANNOTATION/*[ANNOTATION_VALUE]"):
            span = spans.get(each.get("ANNOTATION_REF") or each.get("ANNOTATION_ID"))
            # An annotation that refers to none has no length, and so is reported, not lost.
            labels[span or (0, 0)].append(each.findtext("ANNOTATION_VALUE", ""))
        intervals = [
            Interval((origin + start) / 1000, (origin + end) / 1000, " ".join(labels[start, end]))
            for start, end in sorted(labels)
        ]
        name, participant = tier.get("TIER_ID", ""), tier.get("PARTICIPANT", "").strip()
        tiers.append(Tier(name, intervals, participant, tier.get("PARENT_REF"), origin / 1000))
    return tiers


def linked_recordings(path: Path, beside: dict[str, list[str]]) -> list[Path]:
    """Return the recordings that an ELAN file links and that exist, with sound before video.

    Links outlive moves and conversions, so a recording is also looked for beside the file, under
    any suffix. `beside` holds the names of the recordings there, by their stems. Any other file,
    or one that cannot be read, links nothing.
    """
    if not is_elan(path.name):
        return []
    found: list[Path] = []
    with suppress(*_FAULTS):
        header, end, _ = read_text(path, max_bytes=MAX_FILE_BYTES).partition("</HEADER>")
        for media in _media(parse_elan(f"{header}{end}</ANNOTATION_DOCUMENT>")) if end else []:
            links = _links(media)
            names = [link.rpartition("/")[2] for link in links]
            near = [file for name in names for file in beside.get(without_suffix(name), [])]
            near.sort(key=lambda file: file not in names)
            # A namesake comes first, as a copied corpus still links to the original's audio.
            order = [*(file for file in near if without_suffix(file) == path.stem), *links, *near]
            paths = (os.path.normpath(path.parent / link) for link in order if is_audio(link))
            found += filter(None, [existing_file(*paths)])
    return list(dict.fromkeys(found))


def parse_elan(text: str) -> "Element":
    """Return the root of an ELAN file's XML, with any comments in it."""
    from xml.etree.ElementTree import TreeBuilder, XMLParser, fromstring

    if "<!DOCTYPE" in text:  # ELAN writes none, and entities can expand without bound.
        raise ValueError("it declares a document type")
    return fromstring(text.lstrip(), XMLParser(target=TreeBuilder(insert_comments=True)))


def _media(document: "Element") -> "list[Element]":
    media = document.iter("MEDIA_DESCRIPTOR")
    return sorted(media, key=lambda each: not each.get("MIME_TYPE", "").startswith("audio"))


def _links(media: "Element") -> list[str]:
    """Return the paths that a link may mean. ELAN writes them plain, and some tools encode them."""
    urls = filter(None, (media.get("RELATIVE_MEDIA_URL"), media.get("MEDIA_URL")))
    paths = [_FILE_SCHEME.sub("", url.replace("\\", "/")) for url in urls]
    return [spelling for path in paths for spelling in (path, unquote(path))]


def time_origin(document: "Element", recording: Path | None) -> int:
    """Return the time in the recording, in milliseconds, that the annotations call zero."""

    def unlikeness(media: "Element") -> tuple[bool, bool]:
        names = [link.rpartition("/")[2] for link in _links(media)]
        wanted = recording.name if recording else ""
        return wanted not in names, without_suffix(wanted) not in map(without_suffix, names)

    media = min(_media(document), key=unlikeness, default=None)
    return 0 if media is None else _milliseconds(media.get("TIME_ORIGIN") or "0")


def _milliseconds(typed: str) -> int:
    if abs(value := int(typed)) > 1e12:
        raise ValueError(f"{typed[:20]} is not a time")
    return value


def annotation_spans(document: "Element") -> dict[str | None, _Span]:
    """Return the times of every annotation that has any, by its id."""
    slots = {
        slot.get("TIME_SLOT_ID"): _milliseconds(value)
        if (value := slot.get("TIME_VALUE"))
        else None
        for slot in document.iter("TIME_SLOT")
    }
    spans = {
        name: span
        for tier in document.iter("TIER")
        for names, span in _aligned_runs(tier, slots)
        for name in names
    }
    children = defaultdict(list)
    for each in document.iter("REF_ANNOTATION"):
        children[each.get("ANNOTATION_REF")].append(each.get("ANNOTATION_ID"))
    timed = list(spans)
    for parent in timed:
        for child in children.pop(parent, []):
            spans.setdefault(child, spans[parent])
            timed.append(child)
    return spans


def _aligned_runs(
    tier: "Element", slots: dict[str | None, int | None]
) -> Iterator[tuple[list[str | None], _Span]]:
    """Yield the ids of the annotations between each two known times of a tier, and those times.

    ELAN draws unaligned boundaries at even steps, but nobody put them there. So annotations that
    meet at one are a single interval here.
    """
    run: list[str | None] = []
    reached = 0
    for each in tier.iter("ALIGNABLE_ANNOTATION"):
        start, end = slots[each.get("TIME_SLOT_REF1")], slots[each.get("TIME_SLOT_REF2")]
        if start is not None:
            if run:
                yield run, (reached, start)
            run, reached = [], start
        run.append(each.get("ANNOTATION_ID"))
        if end is not None:
            yield run, (reached, end)
            run, reached = [], end
    if run:
        yield run, (reached, math.inf)
