"""Writing ELAN annotation files (EAF 3.0): new ones, and copies of a user's.

A copy is the original's own XML tree, so that whatever is not edited is kept, known or not.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, count
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from phonotrellis.corpora.elan import annotation_spans, parse_elan, read_elan, time_origin
from phonotrellis.corpora.intervals import MAX_FILE_BYTES, Interval
from phonotrellis.corpora.utterance import existing_file, is_audio
from phonotrellis.lexicon.grammar.collector import uncollected
from phonotrellis.lexicon.text.files import read_text
from phonotrellis.outputs.copies import Edit, plan_edits
from phonotrellis.outputs.escapes import one_line
from phonotrellis.outputs.tiers import aligned_tiers
from phonotrellis.results import Result

_TICKS_A_SECOND = 1000
_SLOT_REFS = "TIME_SLOT_REF1", "TIME_SLOT_REF2"
# The format demands a date. A fixed one lets the same result give the same bytes.
_EMPTY = '<ANNOTATION_DOCUMENT AUTHOR="" DATE="1970-01-01T00:00:00Z" FORMAT="3.0" VERSION="3.0"/>'
_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"


@uncollected()
def eaf(result: Result, original: Path | None = None, out: Path | None = None) -> str:
    """Return a result's tiers, added to those of `original` if there is one, to go in `out`."""
    recording = Path(result.path)
    if original is None:
        document = _Document(_EMPTY, recording)
        edits = [Edit(None, tier) for tier in aligned_tiers(result, _TICKS_A_SECOND)]
    else:
        tiers = read_elan(original, recording)
        document = _Document(read_text(original, max_bytes=MAX_FILE_BYTES), recording)
        edits = plan_edits(result, tiers, document.bound_tiers(), _TICKS_A_SECOND, original, out)
    for edit in edits:
        document.apply(edit)
    folder = os.path.dirname(os.path.realpath(out)) if out else os.curdir
    document.link(recording, original.parent if original else Path(folder), folder)
    return document.text()


class _Document:
    """An ELAN file while it is being edited."""

    def __init__(self, text: str, recording: Path) -> None:
        root = self._root = parse_elan(text)
        root.attrib.setdefault(_SCHEMA, "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
        self._header = self._part("HEADER", "LICENSE", MEDIA_FILE="", TIME_UNITS="milliseconds")
        self._order = self._part("TIME_ORDER", "HEADER")
        self._tiers = root.findall("TIER")
        self._origin, self._spans = time_origin(root, recording), annotation_spans(root)
        self._counter = self._header.find("PROPERTY[@NAME='lastUsedAnnotationId']")
        ids = [each.get("ANNOTATION_ID") for each in root.iterfind("TIER/ANNOTATION/*")]
        self._ids = _after([*ids, None if self._counter is None else self._counter.text])
        self._ends: list[tuple[int, Element, str]] = []  # Each needs a time slot.
        self._freed: set[str | None] = set()  # The slots of annotations that have been removed.

    def bound_tiers(self) -> set[int]:
        """Return the positions of the tiers that depend on others, or that anything refers to."""
        parents = {tier.get("PARENT_REF") for tier in self._tiers}
        links = self._root.iterfind("REF_LINK_SET/*")
        linked = {
            name for link in links for value in link.attrib.values() for name in value.split()
        }
        return {
            place
            for place, tier in enumerate(self._tiers)
            if tier.get("PARENT_REF")
            or tier.get("TIER_ID") in parents
            or any(each.get("ANNOTATION_ID") in linked for each in tier.iterfind("ANNOTATION/*"))
        }

    def apply(self, edit: Edit) -> None:
        """Add a tier, or annotations to one. An empty annotation with the same times is filled."""
        if edit.place is None:
            tier = Element("TIER", LINGUISTIC_TYPE_REF=self._plain_type(), TIER_ID=edit.added.name)
            if edit.added.participant:
                tier.set("PARTICIPANT", edit.added.participant)
            self._insert(tier, "TIME_ORDER", "TIER")
        else:
            tier = self._tiers[edit.place]
        kept = []
        for holder in tier:
            start, end = ((self._origin + time) / 1000 for time in self._span(holder))
            if edit.cleared and edit.cleared.touches(Interval(start, end, "")):
                self._freed |= {each.get(ref) for each in holder for ref in _SLOT_REFS}
            else:
                kept.append(holder)
        tier[:] = kept
        empty = {
            self._span(holder): value
            for holder in reversed(kept)
            for value in holder.iter("ANNOTATION_VALUE")
            if not (value.text or "").strip()
        }
        above = (each for each in self._tiers if each.get("TIER_ID") == tier.get("PARENT_REF"))
        parents = {
            self._span(h): x
            for each in above
            for h in each
            for x in h.iterfind("*[@ANNOTATION_ID]")
        }
        for each in edit.added.intervals:
            start, end = (max(round(t * 1000, 0) - self._origin, 0) for t in (each.start, each.end))
            if (value := empty.get((start, end))) is None:
                value = self._annotate(tier, start, end, parents.get((start, end)))
            value.text = each.text
        if edit.place is not None and len(tier) > len(kept):
            tier[:] = sorted(tier, key=self._span)

    def link(self, recording: Path, was: Path, folder: str) -> None:
        """Make the links that led from the folder `was` lead from `folder` to the same files.

        ELAN takes these URLs as plain paths, and undoes no percent-encoding.
        """
        media = self._header.findall("MEDIA_DESCRIPTOR")
        whole = Path(os.path.realpath(recording.parent), recording.name)
        if not media and (is_audio(recording.name) or os.path.isfile(recording)):
            url = one_line(f"file:///{whole.as_posix().lstrip('/')}")
            kind = "audio/x-wav" if whole.suffix.lower() == ".wav" else "audio/*"
            media = [Element("MEDIA_DESCRIPTOR", MEDIA_URL=url, MIME_TYPE=kind)]
            self._header.insert(0, media[0])
        elif os.path.realpath(was) == os.path.realpath(folder):
            return
        for link in media + self._header.findall("LINKED_FILE_DESCRIPTOR"):
            key = "MEDIA_URL" if link in media else "LINK_URL"
            url = (link.get(f"RELATIVE_{key}") or link.get(key, "")).replace("\\", "/")
            names = [url, unquote(url), url.rpartition("/")[2], unquote(url).rpartition("/")[2]]
            target = existing_file(*(os.path.join(was, name) for name in names))
            if [link] == media or (not target and Path(url).stem == recording.stem):
                target = target if target and not is_audio(target.name) else whole
            with suppress(ValueError):  # On Windows, no relative path leads to another drive.
                if target:
                    target = Path(os.path.realpath(target.parent), target.name)
                    path = one_line(Path(os.path.relpath(target, folder)).as_posix())
                    link.set(f"RELATIVE_{key}", path if path.startswith("../") else f"./{path}")

    def text(self) -> str:
        """Give the new annotations their time slots, and return the file."""
        old = self._order.findall("TIME_SLOT")
        numbers = _after([slot.get("TIME_SLOT_ID") for slot in old])
        used = {x.get(ref) for x in self._root.iter("ALIGNABLE_ANNOTATION") for ref in _SLOT_REFS}
        unused = self._freed - used
        old = [slot for slot in old if slot.get("TIME_SLOT_ID") not in unused]
        # An unaligned slot has only its place in the order, so the old ones keep theirs.
        times = accumulate((int(slot.get("TIME_VALUE") or 0) for slot in old), max)
        slots = list(zip(times, old, strict=True))
        # Each end has a slot of its own, or dragging a boundary in one tier would move another's.
        for time, annotation, ref in sorted(self._ends, key=lambda end: end[0]):
            annotation.set(ref, name := f"ts{next(numbers)}")
            slots.append((time, Element("TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(time))))
        self._order[:] = [slot for _, slot in sorted(slots, key=lambda each: each[0])]
        if self._counter is None:
            self._counter = SubElement(self._header, "PROPERTY", NAME="lastUsedAnnotationId")
        self._counter.text = str(next(self._ids) - 1)
        indent(self._root)
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(self._root, "unicode")}\n'

    def _annotate(self, tier: Element, start: float, end: float, parent: Element | None) -> Element:
        """Add an annotation of the kind that a tier's type allows, and return its value."""
        name, holder = f"a{next(self._ids)}", SubElement(tier, "ANNOTATION")
        self._spans[name] = start, end
        constraint = "" if parent is None else self._constraint(tier)
        annotation = SubElement(holder, "ALIGNABLE_ANNOTATION", ANNOTATION_ID=name)
        if parent is not None and constraint not in ("Time_Subdivision", "Included_In"):
            annotation.tag = "REF_ANNOTATION"
            annotation.set("ANNOTATION_REF", parent.get("ANNOTATION_ID", ""))
        elif parent is not None and constraint == "Time_Subdivision":
            annotation.attrib |= {ref: parent.get(ref, "") for ref in _SLOT_REFS}
        else:
            last = int(min(end, start + 1e9))
            self._ends += zip((int(start), last), [annotation] * 2, _SLOT_REFS, strict=True)
        return SubElement(annotation, "ANNOTATION_VALUE")

    def _span(self, holder: Element) -> tuple[float, float]:
        names = (each.get("ANNOTATION_REF") or each.get("ANNOTATION_ID") for each in holder)
        return self._spans.get(next(filter(None, names), ""), (0, 0))

    def _types(self) -> dict[str | None, Element]:
        return {x.get("LINGUISTIC_TYPE_ID"): x for x in self._root.findall("LINGUISTIC_TYPE")}

    def _constraint(self, tier: Element) -> str:
        kind = self._types().get(tier.get("LINGUISTIC_TYPE_REF"))
        return "" if kind is None else kind.get("CONSTRAINTS", "")

    def _plain_type(self) -> str:
        """Return the name of a time-alignable type with no constraint or vocabulary."""
        types, name = self._types(), "default-lt"
        plain = {"GRAPHIC_REFERENCES": "false", "TIME_ALIGNABLE": "true"}
        while name in types:
            if types[name].attrib.items() <= (plain | {"LINGUISTIC_TYPE_ID": name}).items():
                return name
            name += "-2"
        added = Element("LINGUISTIC_TYPE", plain, LINGUISTIC_TYPE_ID=name)
        self._insert(added, "TIME_ORDER", "TIER", "LINGUISTIC_TYPE")
        return name

    def _part(self, tag: str, after: str, **attributes: str) -> Element:
        if (element := self._root.find(tag)) is None:
            self._insert(element := Element(tag, attributes), after)
        return element

    def _insert(self, element: Element, *after: str) -> None:
        """Put an element where the schema wants it: after the last with any of these tags."""
        places = (place for place, each in enumerate(self._root, 1) if each.tag in after)
        self._root.insert(max(places, default=0), element)


def _after(ids: list[str | None]) -> Iterator[int]:
    """Count on from the highest number in some ids."""
    numbers = (int(n) for each in ids for n in re.findall(r"\d{1,15}", each or ""))
    return count(max(numbers, default=0) + 1)
