"""Edit alignment with alternatives: sclite's `{ a / b }`, and a word's pronunciation variants.

A transcript is a sequence of slots, as in a confusion network, and a reading takes one choice from
each. The reading nearest to the other side is found by dynamic programming.
"""

import itertools
import math
import re
from collections.abc import Callable, Sequence

from rapidfuzz.distance import Levenshtein

from phonotrellis.errors import PhonotrellisError

# One choice is made in each slot, and each choice is some tokens or none.
Slots = list[list[list[str]]]

_MOST_NESTING = 20
_MOST_READINGS = 4096
_MOST_CELLS = 400_000_000
_CELLS_A_ROW = 1000  # What numpy's overhead on one row of the table is worth.
_FEW_READINGS = 128
# sclite's costs. With them, a tie in errors goes to the reading with more tokens right.
_GAP, _SUBSTITUTION = 3, 4


def parse_alternatives(text: str, tokens: Callable[[str], list[str]]) -> Slots:
    """Read `a { b c / d / @ } e`, where `@` is no word. `tokens` splits a run of plain text."""
    slots: Slots = []
    # For each open brace: the slots outside it, and the choices that it has had so far.
    open_braces: list[tuple[Slots, list[list[str]]]] = []
    for piece in re.split(r"([{}])", text):
        if piece == "{":
            if len(open_braces) == _MOST_NESTING:
                raise PhonotrellisError(f"braces nest over {_MOST_NESTING} deep")
            open_braces.append((slots, []))
            slots = []
        elif piece == "}":
            if not open_braces:
                raise PhonotrellisError("a } closes nothing; add its {")
            outside, choices = open_braces.pop()
            outside.append(choices + readings(slots))
            slots = outside
        else:
            first, *others = piece.split("/") if open_braces else [piece]
            slots.append([tokens(first)])
            for other in others:
                open_braces[-1][1].extend(readings(slots))
                if len(open_braces[-1][1]) > _MOST_READINGS:
                    raise PhonotrellisError(f"over {_MOST_READINGS} alternatives in one place")
                slots = [[tokens(other)]]
    if open_braces:
        raise PhonotrellisError("a { is never closed; add its }")
    return slots


def readings(slots: Slots) -> list[list[str]]:
    """Return every way to read the slots."""
    if _count(slots) > _MOST_READINGS:
        raise PhonotrellisError(f"alternatives give over {_MOST_READINGS} readings; split the line")
    return [list(itertools.chain.from_iterable(way)) for way in itertools.product(*slots)]


def _count(slots: Slots) -> float:
    return math.prod(float(len(slot)) for slot in slots)


def closest(reference: Slots, hypothesis: Slots) -> tuple[list[str], list[str]]:
    """Return the readings of the two that lie nearest to each other."""
    heard = readings(hypothesis)
    count = _count(reference)
    if count == len(heard) == 1:
        return readings(reference)[0], heard[0]
    size = sum(len(choice) + 1 for slot in reference for choice in slot)
    cells = size * sum(len(each) + _CELLS_A_ROW for each in heard)
    if cells > _MOST_CELLS:
        raise PhonotrellisError("too long to choose among its alternatives; split it")
    if count <= _FEW_READINGS and count * cells <= _MOST_CELLS:
        pairs = list(itertools.product(readings(reference), heard))
    else:
        pairs = [(_closest_reading(reference, each), each) for each in heard]
    return pairs[0] if len(pairs) == 1 else min(pairs, key=lambda pair: cost(*pair))


def cost(reference: Sequence[str], hypothesis: Sequence[str]) -> int:
    """Return the cost of the best alignment."""
    return Levenshtein.distance(reference, hypothesis, weights=(_GAP, _GAP, _SUBSTITUTION))


def _closest_reading(slots: Slots, heard: list[str]) -> list[str]:
    """Choose in each slot by the cost of what comes before it and the best that can follow."""
    import numpy as np
    from numpy.typing import NDArray

    numbers = {token: number for number, token in enumerate(heard)}
    forwards = np.array([numbers[token] for token in heard], np.int32)
    gaps = _GAP * np.arange(len(heard) + 1, dtype=np.int32)

    def advance(row: NDArray[np.int32], choice: list[str], step: int) -> NDArray[np.int32]:
        """`row[j]` is the cost so far against j heard tokens, from the start or from the end."""
        for token in choice[::step]:
            wrong = forwards[::step] != numbers.get(token, -1)
            after = row + _GAP
            np.minimum(after[1:], row[:-1] + wrong * np.int32(_SUBSTITUTION), out=after[1:])
            row = np.minimum.accumulate(after - gaps) + gaps
        return row

    to_come = [gaps]
    for slot in slots[:0:-1]:
        to_come.append(np.minimum.reduce([advance(to_come[-1], choice, -1) for choice in slot]))
    row, chosen = gaps, []
    for slot, rest in zip(slots, reversed(to_come), strict=True):
        rows = [advance(row, choice, 1) for choice in slot]
        best = int(np.argmin([(each + rest[::-1]).min() for each in rows])) if len(slot) > 1 else 0
        row = rows[best]
        chosen += slot[best]
    return chosen
