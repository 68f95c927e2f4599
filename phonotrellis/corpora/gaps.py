"""What a TextGrid or ELAN file leaves to be transcribed: its empty segments, or else its gaps."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from phonotrellis.corpora.intervals import Cover, Interval, Tier
from phonotrellis.corpora.tiers import choose_tiers, other_speakers

_MIN_GAP_SECONDS = 0.5
_MAX_SEGMENT_SECONDS = 30.0  # In Praat, a longer empty interval is just what is left over.


def untranscribed(tiers: list[Tier], patterns: Sequence[str], seconds: float) -> list[Interval]:
    """Return the stretches to decode, in order, each with the tier that its words belong in.

    Args:
        tiers: All the tiers of one file.
        patterns: The tiers of speech, as `choose_tiers` takes them.
        seconds: The length of the recording.
    """
    chosen = choose_tiers(tiers, patterns)
    speech = [tiers[place] for place in (*chosen, *other_speakers(tiers, chosen))]
    said = [each for tier in speech for each in tier.intervals if each.text.strip()]
    marked = [
        Interval(max(each.start, 0.0), each.end, "", speaker, place, marked=True)
        for place, speaker in chosen.items()
        for each in _empty_segments(tiers[place], tiers)
        if max(each.start, 0.0) < min(each.end, seconds)
    ]
    if any(tier.praat_class for tier in tiers):  # Praat cannot tell a segment from a gap.
        marked = _shortest(marked, Cover(said))
    elif marked:
        return sorted(marked, key=lambda each: each.start)

    # Only where there is one speaker, on a tier with times of its own, is it known whose a gap is.
    used = [place for place in chosen if any(each.text.strip() for each in tiers[place].intervals)]
    owners = used or [place for place in chosen if tiers[place].name != "default"] or list(chosen)
    owner = owners[0] if len(owners) == 1 and tiers[owners[0]].parent is None else None
    bounds = tiers[owner or 0] if tiers else Tier("", [])
    first, last, taken = max(bounds.start, 0.0), min(bounds.end, seconds), Cover(said + marked)
    edges = {first, last, *(time for span in taken.spans for time in span)}
    edges |= {each.start for each in bounds.intervals if owner is not None}
    stretches = pairwise(sorted(time for time in edges if first <= time <= last))
    gap = Interval(0, 0, "", "" if owner is None else chosen[owner], owner)
    gaps = [replace(gap, start=a, end=b) for a, b in stretches if b - a >= _MIN_GAP_SECONDS]
    return sorted(marked + [g for g in gaps if not taken.touches(g)], key=lambda each: each.start)


def _empty_segments(tier: Tier, tiers: list[Tier]) -> list[Interval]:
    """Return ELAN's empty or missing annotations, or Praat's empty intervals that meet others."""
    if tier.praat_class:
        runs = (list(run) for empty, run in groupby(tier.intervals, _is_empty) if empty)
        drawn = (each for run in runs if len(run) > 1 for each in run)
        return [each for each in drawn if each.end - each.start <= _MAX_SEGMENT_SECONDS]
    own = Cover(tier.intervals)
    above = (each for other in tiers if other.name == tier.parent for each in other.intervals)
    return [*filter(_is_empty, tier.intervals), *(each for each in above if not own.touches(each))]


def _is_empty(interval: Interval) -> bool:
    return not interval.text.strip()


def _shortest(segments: list[Interval], said: Cover) -> list[Interval]:
    """Of segments that overlap keep the shortest, as the others are their speakers' silences."""
    kept: list[Interval] = []
    for each in sorted(segments, key=lambda each: each.end - each.start):
        place = bisect(kept, each.start, key=lambda other: other.start)
        if not said.touches(each) and not Cover(kept[max(place - 1, 0) : place + 1]).touches(each):
            kept.insert(place, each)
    return kept
