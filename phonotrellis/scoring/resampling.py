"""Bootstrap confidence intervals and paired permutation tests over utterances, both seeded.

Both methods toss a coin for each utterance. The tosses are the bits of one large integer, so a
whole resample is a few bit counts, and takes less time than importing numpy would.
"""

import random
from collections import Counter
from collections.abc import Iterable, Sequence

_RESAMPLES = 2000
_PERMUTATIONS = 10_000


def bootstrap_interval(errors_and_words: Iterable[tuple[int, int]]) -> tuple[float, float]:
    """Return the middle 95% of errors over words, by the double-or-nothing bootstrap.

    Counting each utterance twice or not at all gives it the same mean and variance as drawing
    with replacement does.
    """
    kinds = sorted(Counter(errors_and_words).items())  # The utterances' order must not matter.
    errors, words = _sums_of_halves(kinds, _RESAMPLES)
    rates = sorted(wrong / count for wrong, count in zip(errors, words, strict=True) if count)
    if not rates:  # With no words, the rate is the number of errors.
        rates = [float(sum(kind[0] * count for kind, count in kinds))]
    tail = len(rates) // 40
    return rates[tail], rates[-1 - tail]


def permutation_p_value(differences: Iterable[int]) -> float:
    """Return the chance of so large a total difference if each one's sign were a coin toss."""
    signed = [difference for difference in differences if difference]
    if not signed:
        return 1.0
    kinds = sorted(Counter((abs(difference),) for difference in signed).items())
    [positive] = _sums_of_halves(kinds, _PERMUTATIONS)
    whole, observed = sum(map(abs, signed)), abs(sum(signed))
    as_large = sum(abs(2 * part - whole) >= observed for part in positive)
    return (as_large + 1) / (len(positive) + 1)


def _sums_of_halves(kinds: Sequence[tuple[tuple[int, ...], int]], draws: int) -> list[list[int]]:
    """Sum each column of a table over random halves of its rows, given as (row, how many)."""
    counts = [count for _, count in kinds]
    toss, size = random.Random(0).getrandbits, sum(counts)
    halves = [toss(size) for _ in range(draws)]
    columns = []
    for values in zip(*(row for row, _ in kinds), strict=True):
        least = min(0, *values)
        sums = [least * half.bit_count() for half in halves] if least else [0] * draws
        for bit in range((max(values) - least).bit_length()):
            digits = ("01"[(v - least) >> bit & 1] * n for v, n in zip(values, counts, strict=True))
            rows = int("".join(digits), 2)
            sums = [s + ((h & rows).bit_count() << bit) for s, h in zip(sums, halves, strict=True)]
        columns.append(sums)
    return columns
