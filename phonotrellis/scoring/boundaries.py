"""Boundary error: how far a forced alignment's times lie from those of a reference alignment.

Words, and phones, are matched by edit alignment of their labels. Each match gives two boundary
errors: the absolute differences of its starts and of its ends.
"""

import logging
import math
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from phonotrellis.corpora.tiers import PAUSES
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.grammar.collector import uncollected
from phonotrellis.scoring.edits import aligned
from phonotrellis.scoring.pairing import Pairing, pair
from phonotrellis.scoring.reading import Side
from phonotrellis.scoring.scores import table, unpaired_rows
from phonotrellis.scoring.segmenting import resegment
from phonotrellis.scoring.tokens import Normaliser, Splitter, timed_tokens
from phonotrellis.scoring.transcripts import Span, Transcript

_log = logging.getLogger(__name__)

_TOLERANCES_MS = 10, 20, 25, 50, 100
_UNMATCHED_SHOWN = 10
_SLIDE = 10  # How many places a match may move, to a repeat of its label that is nearer in time.
# ARPAbet's stress digit, and Kaldi's mark for a phone's place in its word.
_PHONE_DETAIL = re.compile(r"(?:(?<=^[AEIOU][A-Z])[012])?(?:_[BEIS])?$")
_PHONE_SECONDS = 0.15  # Most phones are shorter than this and have few letters, and few words do.
_PHONE_LETTERS = 3

_Levels = dict[str, list[Transcript]]  # An alignment's "words" or "phones", or both.


class Unmatched(NamedTuple):
    """A word or phone, in the "reference" or the "hypothesis", that the other side lacks."""

    name: str
    side: str
    label: str
    start: float


@dataclass(frozen=True)
class BoundaryErrors:
    """The boundary errors of words, or of phones.

    Attributes:
        errors_ms: The absolute error of each start and end of a match, from least to most.
        unmatched: What has no match, each with its recording's `name`, `side`, `label` and `start`.
    """

    errors_ms: tuple[float, ...] = field(repr=False)
    unmatched: tuple[Unmatched, ...] = field(repr=False)

    @property
    def matched(self) -> int:
        """The number of words or phones that both sides have."""
        return len(self.errors_ms) // 2

    @property
    def mean_ms(self) -> float:
        """The mean absolute error."""
        return sum(self.errors_ms) / len(self.errors_ms)

    @property
    def median_ms(self) -> float:
        """The median absolute error."""
        return (self.errors_ms[self.matched - 1] + self.errors_ms[self.matched]) / 2

    def within(self, milliseconds: float) -> float:
        """Return the share of the boundaries that are near the reference's.

        Args:
            milliseconds: The tolerance. An error of exactly this much is within it.
        """
        return bisect_right(self.errors_ms, milliseconds) / len(self.errors_ms)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures and all that is unmatched, ready for JSON."""
        sides = [each.side for each in self.unmatched]
        return {
            "mean_ms": self.mean_ms,
            "median_ms": self.median_ms,
            "within_ms": {str(limit): self.within(limit) for limit in _TOLERANCES_MS},
            "matched": self.matched,
            "only_in_reference": sides.count("reference"),
            "only_in_hypothesis": sides.count("hypothesis"),
            "unmatched": [each._asdict() for each in self.unmatched],
        }


@dataclass(frozen=True)
class BoundaryScore:
    """How far an alignment's boundaries are from a reference's. Printing it gives a report.

    Attributes:
        words: The errors of words, or None unless both sides have timed words that match.
        phones: Those of phones, likewise.
        missing: The names of references without a hypothesis, which are all unmatched.
        extra: The names of hypotheses without a reference, which do not count.
    """

    words: BoundaryErrors | None
    phones: BoundaryErrors | None
    missing: tuple[str, ...] = field(repr=False)
    extra: tuple[str, ...] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Return what the report shows, ready for JSON."""
        return {
            "words": self.words and self.words.to_dict(),
            "phones": self.phones and self.phones.to_dict(),
            "missing": list(self.missing),
            "extra": list(self.extra),
        }

    def __str__(self) -> str:
        levels = {n: each for n, each in (("words", self.words), ("phones", self.phones)) if each}
        figures = [each.to_dict() for each in levels.values()]
        rows = [["boundary error", *levels]]
        for name in "mean", "median":
            rows.append([f"  {name}", *(f"{each[name + '_ms']:.1f} ms" for each in figures)])
        for limit in _TOLERANCES_MS:
            shares = (f"{each.within(limit):.1%}" for each in levels.values())
            rows.append([f"  within {limit} ms", *shares])
        for name in "matched", "only_in_reference", "only_in_hypothesis":
            rows.append([name.replace("_", " "), *(str(each[name]) for each in figures)])
        tables = [table(rows, "<" + ">" * len(levels))]
        if rows := unpaired_rows(self.missing, self.extra, "unmatched"):
            tables.append(table(rows, "<><"))
        for level, errors in levels.items():
            if first := errors.unmatched[:_UNMATCHED_SHOWN]:
                rows = [[f"first unmatched {level}", "only in", "at", "of"]]
                rows += [[each.label, each.side, f"{each.start:.2f}", each.name] for each in first]
                tables.append(table(rows, "<<><"))
        return "\n\n".join(tables)


@uncollected()
def score_boundaries(
    said: Side, heard: Side, normaliser: Normaliser, phones: bool
) -> BoundaryScore:
    """Measure each level that both sides have or, with `phones`, only the phones."""
    ours, theirs = _levels(said, "the reference has"), _levels(heard, "the hypotheses have")
    # CTM does not say whether it holds words or phones. What one side is can decide the other.
    for one, other in (ours, theirs), (theirs, ours), (ours, theirs):
        if one.keys() == {"words"} and (phones or _are_phones(one["words"], other)):
            one["phones"] = one.pop("words")
    splitters: dict[str, Splitter] = {
        "words": normaliser.words,
        "phones": partial(_plain_phones, normaliser),
    }
    found, pairing = {}, Pairing([], [])
    for level in ["phones"] if phones else ["phones", "words"]:
        if level in ours and level in theirs:
            pairing = pair(ours[level], theirs[level])
            found[level] = _measure(pairing, partial(_labels, split=splitters[level]))
    if not found:
        raise PhonotrellisError(
            f"the reference has {' and '.join(ours)} but the hypotheses have "
            f"{' and '.join(theirs)}; --format ctm writes words, and phone-ctm phones"
        )
    matched = {level: errors for level, errors in found.items() if errors.matched}
    if unlike := " or ".join(level for level in found if level not in matched):
        problem = f"the two sides have no {unlike} in common; align the reference's own labels"
        if not matched:
            raise PhonotrellisError(problem)
        _log.warning("%s", problem)
    pairing.warn("unmatched")
    names = tuple(pairing.missing), tuple(pairing.extra)
    return BoundaryScore(matched.get("words"), matched.get("phones"), *names)


def _levels(side: Side, has: str) -> _Levels:
    levels = {"words": side.alignments, "phones": side.phones}
    if timed := {name: each for name, each in levels.items() if any(t.words for t in each)}:
        return timed
    raise PhonotrellisError(
        f"{has} no times of words or phones; give CTM, CSV, JSON, or tiers called words or phones"
    )


def _are_phones(transcripts: Sequence[Transcript], other: _Levels) -> bool:
    """Judge by which of the other side's levels has these labels, or else by their lengths."""
    spans = [span for each in transcripts for span in each.words if span.text not in PAUSES]
    labels = [_PHONE_DETAIL.sub("", span.text) for span in spans]
    if "phones" in other:
        known = {
            level: {_PHONE_DETAIL.sub("", w.text) for each in theirs for w in each.words}
            for level, theirs in other.items()
        }
        shared = {level: sum(label in known[level] for label in labels) for level in known}
        return shared["phones"] > max(shared.get("words", 0), len(labels) // 2)
    short = sum(
        span.end - span.start < _PHONE_SECONDS and len(label) <= _PHONE_LETTERS
        for span, label in zip(spans, labels, strict=True)
    )
    return 2 * short > len(spans)


def _plain_phones(normaliser: Normaliser, text: str) -> list[str]:
    phones = normaliser.phones(text)
    return phones if normaliser.exact else [_PHONE_DETAIL.sub("", phone) for phone in phones]


def _labels(transcript: Transcript, split: Splitter) -> list[Span]:
    """Return one token for each timed label, since the times inside `well-known` are unknown."""
    timed = (each for each in transcript.words if math.isfinite(each.end - each.start))
    spoken = transcript.with_words(each for each in timed if each.text.lower() not in PAUSES)
    return [
        Span(" ".join(token.text for token in tokens), *where)
        for where, tokens in groupby(timed_tokens(spoken, split), key=lambda token: token[1:])
    ]


def _measure(pairing: Pairing, labels: Callable[[Transcript], list[Span]]) -> BoundaryErrors:
    errors: list[float] = []
    unmatched: list[Unmatched] = []
    for paired in pairing.pairs:
        for reference, said, heard in resegment(paired, labels, labels):
            matches = _matches(said, heard)
            for i, j in matches.items():
                errors += [said[i].start - heard[j].start, said[i].end - heard[j].end]
            sides = ("reference", said, set(matches)), ("hypothesis", heard, set(matches.values()))
            unmatched += [
                Unmatched(reference.label, side, span.text, span.start)
                for side, spans, matched in sides
                for place, span in enumerate(spans)
                if place not in matched
            ]
    # Rounding keeps an error of exactly 20 ms within 20 ms.
    return BoundaryErrors(tuple(sorted(round(abs(1000 * e), 3) for e in errors)), tuple(unmatched))


def _matches(said: list[Span], heard: list[Span]) -> dict[int, int]:
    """Match the places of equal labels. Within a repeat, such as `no no no`, the times choose."""
    ours, theirs = ([span.text for span in side] for side in (said, heard))
    pairs = [(i, j) for i, j in aligned(ours, theirs) if i is not None and j is not None]
    pairs = [
        (-1, -1),
        *((i, j) for i, j in pairs if ours[i] == theirs[j]),
        (len(ours), len(theirs)),
    ]

    def distance(i: int, j: int) -> float:
        return abs(said[i].middle - heard[j].middle) if ours[i] == theirs[j] else math.inf

    inner = range(1, len(pairs) - 1)
    for n in [*inner, *reversed(inner)]:  # Each match may slide over what is unmatched beside it.
        (low_i, low_j), (i, j), (high_i, high_j) = pairs[n - 1 : n + 2]
        if high_i - low_i > 2 or high_j - low_j > 2:
            ways = [
                (each, j) for each in range(max(low_i + 1, i - _SLIDE), min(high_i, i + _SLIDE))
            ]
            ways += [
                (i, each) for each in range(max(low_j + 1, j - _SLIDE), min(high_j, j + _SLIDE))
            ]
            pairs[n] = min(ways, key=lambda way: distance(*way))
    return dict(pairs[1:-1])
