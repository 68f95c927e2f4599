"""What a result changes in a copy of its recording's TextGrid or ELAN file, in either format.

Decoded text goes where there was none. Words and phones go into tiers named `SPEAKER - words` and
so on. Those are the only tiers in which anything is replaced, and then only within the utterances
of this run, so that a second run adds no further tiers.
"""

import logging
import os
import re
from collections import defaultdict
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

from phonotrellis.corpora.annotations import read_annotations
from phonotrellis.corpora.elan import linked_recordings
from phonotrellis.corpora.grouping import grouped
from phonotrellis.corpora.intervals import Cover, Interval, Tier
from phonotrellis.corpora.tiers import AUTO, DRAFT, SPEAKER_AND_KIND, kind_of
from phonotrellis.corpora.utterance import existing_file, is_audio
from phonotrellis.errors import PhonotrellisError, some
from phonotrellis.outputs.escapes import one_line
from phonotrellis.outputs.files import replacing
from phonotrellis.outputs.recordings import origins
from phonotrellis.outputs.tiers import aligned_tiers
from phonotrellis.results import Result, Word

_log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.5  # It ends a segment of a draft.
_MARGIN_SECONDS = 0.2  # Of the pause, on each side of such a segment.
_OWN_TIER = re.compile(f"{SPEAKER_AND_KIND.pattern}|unexplained")


class Edit(NamedTuple):
    """Intervals `added` to the tier at `place`, or to a new one, once those `cleared` are gone."""

    place: int | None
    added: Tier
    cleared: Cover | None = None


def original_of(result: Result, suffix: str) -> Path | None:
    """Return the recording's own file with a suffix: its transcript, or else one beside it."""
    for origin in origins(result).values():
        if origin.file.suffix.lower() == suffix.lower():
            return origin.file
    recording = Path(result.path)
    if not is_audio(recording.name):
        return None
    path = existing_file(*(str(recording.with_suffix(each)) for each in (suffix, suffix.lower())))
    if path is None:
        return None
    try:
        read_annotations(path)
        linked = linked_recordings(path, {})
    except PhonotrellisError as error:
        _log.warning("not copied: %s", error)
        return None
    return path if not linked or recording.stem in (each.stem for each in linked) else None


def plan_edits(
    result: Result, tiers: list[Tier], bound: set[int], ticks: int, original: Path, out: Path | None
) -> list[Edit]:
    """Return the edits that put a result into its file, and warn of any labels that they replace.

    Args:
        result: The words of the whole recording.
        tiers: The file's tiers.
        bound: The positions of the tiers that the format does not let us rewrite.
        ticks: How many steps the format divides a second into.
        original: The file. If it is also `out`, and labels are to be replaced, a backup is made.
        out: Where the copy will go.
    """
    segments = {
        name: origin.interval
        for name, origin in origins(result).items()
        if origin.interval and origin.file == original
    }
    if origins(result) and not segments and not result.words:
        return []  # The corpus's reader has said that there is nothing to fill.
    if segments and not result.words:
        _log.warning("%s: nothing to fill, as no words were heard outside its text", original)
    words = grouped(result.words, lambda word: word.utterance or result.name)
    if segments:  # The file's own names for its speakers, not the corpus's.
        said = (replace(w, speaker=segments[name].speaker) for name in words for w in words[name])
        result = replace(result, words=tuple(said), speaker="")

    bound = bound | {each.tier for each in segments.values() if each.tier is not None}
    free = {tier.name: place for place, tier in enumerate(tiers) if place not in bound}
    taken = {m[1] or m[0] for at in bound if (m := _OWN_TIER.fullmatch(tiers[at].name))}

    def unused(label: str) -> str:
        return unused(f"{label} ({AUTO})") if label in taken else label

    spans: dict[str | None, list[Interval]] = defaultdict(list)  # By label; None for all.
    for each in segments.values():
        spans[unused(one_line(each.speaker) or AUTO)].append(each)
        spans[None].append(each)
    new = aligned_tiers(
        result, ticks, lambda v: unused(one_line(v.speaker if segments else v.label) or AUTO)
    )
    added = {tier.name: tier for tier in new if tier.intervals and tier.name not in taken}
    for name in free:  # Such as `doubtful`, where no word is doubtful any more.
        if (match := _OWN_TIER.fullmatch(name)) and match[1] in spans:
            added.setdefault(name, Tier(name, []))
    edits = []
    for name, tier in added.items():
        label = name.rpartition(" - ")[0] or None
        edits.append(Edit(free.get(name), tier, Cover(spans[label] or [Interval(0, 1e9, "")])))
    _warn_of_losses(edits, tiers, original, out)
    return _drafts(segments, words, tiers) + edits


def _drafts(
    segments: dict[str, Interval], words: dict[str, list[Word]], tiers: list[Tier]
) -> list[Edit]:
    """Return the edits that fill each marked segment, and divide each gap at its pauses."""
    spare = next((place for place, tier in enumerate(tiers) if tier.name == DRAFT), None)
    of_words = {place for place, tier in enumerate(tiers) if kind_of(tier) == "words"}
    drafts: dict[int | None, list[Interval]] = defaultdict(list)
    for name, segment in segments.items():
        if segment.text:  # It was aligned, and not decoded.
            continue
        runs: list[list[Word]] = []
        pause, margin = (-1, 0) if segment.tier in of_words else (_PAUSE_SECONDS, _MARGIN_SECONDS)
        for word in sorted(words.get(name, []), key=lambda word: word.start):
            if not runs or (not segment.marked and word.start - runs[-1][-1].end >= pause):
                runs.append([])
            runs[-1].append(word)
        for run in runs:
            start, end = segment.start, segment.end
            if not segment.marked:
                start = max(start, round(run[0].start - margin, 3))
                end = min(end, round(run[-1].end + margin, 3))
            text = one_line(" ".join(word.word for word in run))
            drafts[spare if segment.tier is None else segment.tier].append(
                Interval(start, end, text)
            )
    return [Edit(place, Tier(DRAFT, intervals)) for place, intervals in drafts.items()]


def _warn_of_losses(edits: list[Edit], tiers: list[Tier], original: Path, out: Path | None) -> None:
    """No file says which labels were corrected by hand, so any that differ may have been."""

    def key(each: Interval) -> tuple[float, float, str]:
        return round(each.start, 5), round(each.end, 5), each.text

    changed = []
    for place, added, cleared in edits:
        if place is not None and cleared:
            old = (x for x in tiers[place].intervals if x.text.strip() and cleared.touches(x))
            if not set(map(key, old)) <= set(map(key, added.intervals)):
                changed.append(repr(added.name))
    if not changed:
        return
    keeper = original
    if out and os.path.realpath(out) == os.path.realpath(original):
        names = (Path(f"{original}.{number}.bak") for number in count(1))
        keeper = next(name for name in names if not os.path.lexists(name))
        with replacing(keeper, like=original) as file:
            file.write(original.read_bytes())
    _log.warning("replaced %s; any hand corrections to them remain in %s", some(changed), keeper)
