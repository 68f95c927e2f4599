"""Ranges of whole numbers, such as `0..100`, as the English words that are said for them.

A range is split at its largest scale (million, thousand, hundred, ten) into at most three blocks
of the form "any of these multiples, then any of these remainders". So its size grows with the
number of digits, and not with how many numbers it holds.
"""

import re
from collections.abc import Iterator, Sequence

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.grammar.expansions import NOTHING, Choice, Expansion, Series, Words
from phonotrellis.lexicon.text.numerals import spoken

MAX_BOUND = 1_000_000_000
_BOUND = r"(-?(?:\d{1,3}(?:,\d{3}){1,9}|\d{1,30}))"
_RANGE = re.compile(rf"{_BOUND}\s*\.\.\s*{_BOUND}")
_SCALES = {10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_NAMES = {number: spoken(str(number))[0] for number in (*range(20), *range(20, 100, 10))}
_VALUES = {word: number for number, word in (_NAMES | _SCALES).items()} | {"a": 1}
_SIGNS = "minus", "negative"


def range_expansion(text: str, where: str) -> Expansion:
    """Return the readings of a range. Its numbers are equally likely. Errors name `where`."""
    if not (match := _RANGE.fullmatch(text.replace("−", "-"))):
        raise PhonotrellisError(f"{where}: {text[:40]} is not a range of whole numbers, like 0..10")
    low, high = (int(bound.replace(",", "")) for bound in match.groups())
    if low > high:
        raise PhonotrellisError(f"{where}: the range {text} is empty; write {high}..{low}")
    if max(-low, high) > MAX_BOUND:
        raise PhonotrellisError(f"{where}: the range {text} is over the limit of ±{MAX_BOUND:,}")
    options: list[tuple[float, Expansion]] = []
    if low < 0:
        least, sign = max(1, -high), Choice([(1, Words([word])) for word in _SIGNS])
        options.append((-low - least + 1, Series([sign, _whole_numbers(least, -low)])))
    if high >= 0:
        options.append((high - max(0, low) + 1, _whole_numbers(max(0, low), high)))
    return Choice(options)


def number_value(words: Sequence[str]) -> int:
    """Return the number that a reading of a range stands for."""
    total = group = 0
    for value in (_VALUES[word] for word in words if word in _VALUES):
        if value >= 1000:
            total, group = total + group * value, 0
        else:
            group = group * 100 if value == 100 else group + value
    return -(total + group) if words[0] in _SIGNS else total + group


def _whole_numbers(low: int, high: int) -> Expansion:
    """Return the cardinals, and also readings such as "twelve hundred" from 1,100 to 9,999."""
    options: list[tuple[float, Expansion]] = [(high - low + 1, _cardinals(low, high, leading=True))]
    for thousand in range(1000, 10_000, 1000):
        first, last = max(low, thousand + 100), min(high, thousand + 999)
        if first <= last:
            options.append(((last - first + 1) / 4, _multiples(first, last, 100, leading=False)))
    return Choice(options)


def _cardinals(low: int, high: int, *, leading: bool) -> Expansion:
    """Return the numbers from `low` to `high`. If `leading`, "a hundred" is one of the readings."""
    options: list[tuple[float, Expansion]] = []
    for scale, least in *((scale, scale) for scale in _SCALES), (10, 20):
        if (first := max(low, least)) <= high:
            options.append((high - first + 1, _multiples(first, high, scale, leading=leading)))
            high = first - 1
    return Choice(options + [(1, Words([_NAMES[number]])) for number in range(low, high + 1)])


def _multiples(low: int, high: int, scale: int, *, leading: bool) -> Expansion:
    """Return the numbers from `low` to `high`, each as a multiple of `scale` and a remainder."""
    options: list[tuple[float, Expansion]] = []
    for multiples, remainders in _blocks(low, high, scale):
        head: Expansion
        if scale == 10:
            head = Choice([(1, Words([_NAMES[10 * multiple]])) for multiple in multiples])
        else:
            head = _cardinals(multiples[0], multiples[-1], leading=leading)
            if leading and 1 in multiples:
                head = Choice([(len(multiples), head), (1, Words(["a"]))])
            head = Series([head, Words([_SCALES[scale]])])
        tail = _remainders(remainders[0], remainders[-1], scale)
        options.append((len(multiples) * len(remainders), Series([head, tail])))
    return Choice(options)


def _remainders(low: int, high: int, scale: int) -> Expansion:
    """Return what follows a multiple: nothing for 0, and an optional "and" before 1 to 99."""
    options: list[tuple[float, Expansion]] = [(1, NOTHING)] if low == 0 else []
    for first, last in (max(low, 1), min(high, 99)), (max(low, 100), high):
        if first <= last:
            words = _cardinals(first, last, leading=False)
            if scale > 10 and last < 100:
                words = Series([Choice([(1, Words(["and"])), (1, NOTHING)]), words])
            options.append((last - first + 1, words))
    return Choice(options)


def _blocks(low: int, high: int, scale: int) -> Iterator[tuple[range, range]]:
    """Yield the multiples and remainders whose combinations are the numbers `low` to `high`."""
    while low <= high:
        multiple, remainder = divmod(low, scale)
        count = 1 if remainder else max(1, (high + 1 - low) // scale)
        end = min(high + 1, (multiple + count) * scale)
        yield range(multiple, multiple + count), range(remainder, (end - 1) % scale + 1)
        low = end
