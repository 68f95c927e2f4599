"""Minimum edit (Levenshtein) alignment of token sequences, computed by RapidFuzz.

The cost grows with the product of the lengths, so long sequences are first cut at anchors: runs of
tokens that both have, in stretches that mostly agree.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import cast

from rapidfuzz.distance import Levenshtein

Tokens = Sequence[str]
Edit = tuple[str, int, int]  # "replace", "delete" or "insert", and its place on each side.

_LONGEST_UNCUT = 4096
_WINDOW = 1024
_ANCHOR_TOKENS = 10
_MOST_ERRORS_BEFORE_ANCHOR = 0.3  # As a share of the tokens.


def edits(reference: Tokens, hypothesis: Tokens) -> list[Edit]:
    """Return the fewest edits that turn the reference into the hypothesis."""
    if len(reference) <= _LONGEST_UNCUT:
        return cast("list[Edit]", Levenshtein.editops(reference, hypothesis).as_list())
    return [
        (kind, said.start + i, heard.start + j)
        for said, heard in pieces(reference, hypothesis)
        for kind, i, j in _banded_edits(reference[said], hypothesis[heard])
    ]


def aligned(reference: Tokens, hypothesis: Tokens) -> Iterator[tuple[int | None, int | None]]:
    """Yield the places of the tokens that stand opposite each other. None marks a gap."""
    i = j = 0
    for kind, said, heard in edits(reference, hypothesis):
        yield from zip(range(i, said), range(j, heard), strict=True)
        yield None if kind == "insert" else said, None if kind == "delete" else heard
        i, j = said + (kind != "insert"), heard + (kind != "delete")
    yield from zip(range(i, len(reference)), range(j, len(hypothesis)), strict=True)


def pieces(reference: Tokens, hypothesis: Tokens) -> list[tuple[slice, slice]]:
    """Cut two sequences into pairs of pieces that can be aligned on their own."""
    cuts, window = [(0, 0)], _WINDOW
    i = j = 0
    while len(reference) > _LONGEST_UNCUT and i + 2 * window < len(reference):
        if anchor := _last_anchor(reference[i : i + window], hypothesis[j : j + window]):
            i, j, window = i + anchor[0], j + anchor[1], _WINDOW
            cuts.append((i, j))
        else:
            window *= 2
    # Text that repeats itself can give false anchors after a long gap, which shows only at the end.
    if abs((len(reference) - i) - (len(hypothesis) - j)) > _WINDOW // 4:
        cuts[1:] = _unique_anchors(reference, cuts[1:])
    cuts.append((len(reference), len(hypothesis)))
    return [(slice(a[0], b[0]), slice(a[1], b[1])) for a, b in pairwise(cuts)]


def _unique_anchors(reference: Tokens, cuts: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the cuts before the first whose run of tokens occurs twice in the reference."""
    half = _ANCHOR_TOKENS // 2
    runs = Counter(zip(*(reference[n:] for n in range(_ANCHOR_TOKENS)), strict=False))
    return list(takewhile(lambda c: runs[tuple(reference[c[0] - half : c[0] + half])] == 1, cuts))


def _last_anchor(reference: Tokens, hypothesis: Tokens) -> tuple[int, int] | None:
    """Return a place inside a long matching run, clear of the window's arbitrary end."""
    limit, anchor = len(reference) * 3 // 4, None
    i = j = 0
    found = [*_banded_edits(reference, hypothesis), ("end", len(reference), len(hypothesis))]
    for errors, (kind, said, heard) in enumerate(found):
        run = min(said - i, limit - max(i, j))
        if run >= _ANCHOR_TOKENS and errors <= _MOST_ERRORS_BEFORE_ANCHOR * (i + run):
            anchor = i + run - _ANCHOR_TOKENS // 2, j + run - _ANCHOR_TOKENS // 2
        i, j = said + (kind != "insert"), heard + (kind != "delete")
    # An anchor near the start would make little headway.
    return anchor if anchor and anchor[0] > limit // 2 else None


def _banded_edits(reference: Tokens, hypothesis: Tokens) -> list[Edit]:
    """Search a band around the diagonal, which RapidFuzz widens until the result is exact."""
    found = Levenshtein.editops(reference, hypothesis, score_hint=len(reference) // 32)
    return cast("list[Edit]", found.as_list())
