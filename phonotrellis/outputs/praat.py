"""Writing Praat TextGrids, in the long text format: new ones, and copies of a user's."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from phonotrellis.corpora.intervals import Interval, Tier
from phonotrellis.corpora.praat import read_textgrid
from phonotrellis.outputs.copies import plan_edits
from phonotrellis.outputs.tiers import aligned_tiers
from phonotrellis.results import Result

_TICKS_A_SECOND = 10**9
_OVERHANG_SECONDS = 0.02  # A word that ends no further past a TextGrid's end is cut short.


def textgrid(result: Result, original: Path | None = None, out: Path | None = None) -> str:
    """Return a result's tiers, added to those of `original` if there is one, to go in `out`."""
    if original is None:
        tiers = aligned_tiers(result, _TICKS_A_SECOND)
        return _text(0, tiers[0].end, [_tiled(tier, []) for tier in tiers])
    start, end, tiers = read_textgrid(original, verbatim=True)
    *_, shown = read_textgrid(original)
    points = {place for place, tier in enumerate(tiers) if tier.praat_class != "IntervalTier"}
    for place, added, cleared in plan_edits(result, shown, points, _TICKS_A_SECOND, original, out):
        old = Tier(added.name, [], start=start, end=end) if place is None else tiers[place]
        kept = [each for each in old.intervals if not (cleared and cleared.touches(each))]
        labelled = [each for each in kept if each.text.strip()] + added.intervals
        first = min([old.start, *(each.start for each in added.intervals)])
        late = (each.end for each in added.intervals if each.end > old.end + _OVERHANG_SECONDS)
        tier = replace(old, intervals=labelled, start=first, end=max(late, default=old.end))
        # The boundaries between empty intervals are the user's too.
        tier = _tiled(tier, [] if cleared else [each.start for each in kept])
        start, end = min(start, tier.start), max(end, tier.end)
        if place is None:
            tiers.append(tier)
        else:
            tiers[place] = tier
    return _text(start, end, tiers)


def _tiled(tier: Tier, boundaries: Iterable[float]) -> Tier:
    """Fill a tier's gaps with empty intervals, divided at `boundaries`, as Praat requires."""
    cuts = [Interval(time, time, "") for time in (*boundaries, tier.end)]
    intervals, reached = [], tier.start
    for each in sorted(tier.intervals + cuts, key=lambda each: (each.start, each.end)):
        start, end = (min(max(time, reached), tier.end) for time in (each.start, each.end))
        if start > reached:
            intervals.append(Interval(reached, start, ""))
        if each.text and end == start and intervals:  # With no room, it joins the label before it.
            intervals[-1] = replace(intervals[-1], text=f"{intervals[-1].text} {each.text}".strip())
        elif each.text:
            intervals.append(Interval(start, end, each.text))
        reached = end
    return replace(tier, intervals=intervals, praat_class="IntervalTier")


def _text(start: float, end: float, tiers: list[Tier]) -> str:
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += [f"xmin = {_time(start)}", f"xmax = {_time(end)}", "tiers? <exists>"]
    lines += [f"size = {len(tiers)}", "item []:"]
    for number, tier in enumerate(tiers, 1):
        items = "intervals" if tier.praat_class == "IntervalTier" else "points"
        lines += [
            f"    item [{number}]:",
            f"        class = {_quoted(tier.praat_class)}",
            f"        name = {_quoted(tier.name)}",
            f"        xmin = {_time(tier.start)}",
            f"        xmax = {_time(tier.end)}",
            f"        {items}: size = {len(tier.intervals)}",
        ]
        for place, each in enumerate(tier.intervals, 1):
            first, last, label = _time(each.start), _time(each.end), _quoted(each.text)
            fields = [f"xmin = {first}", f"xmax = {last}", f"text = {label}"]
            if items == "points":
                fields = [f"number = {first}", f"mark = {label}"]
            lines += [f"        {items} [{place}]:", *(f"            {field}" for field in fields)]
    return "\n".join(lines) + "\n"


def _time(seconds: float) -> str:
    """Write a time exactly, and without the exponent that some readers cannot take."""
    text = repr(float(seconds))
    return (f"{seconds:.20f}" if "e" in text else text).rstrip("0").rstrip(".")


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
