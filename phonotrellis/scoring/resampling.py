"""How far a rate could move with another sample of utterances. Seeded, so figures repeat."""

from collections import Counter
from collections.abc import Iterable

_RESAMPLES = 10_000
_MOST_DRAWS = 2_000_000
_FEWEST_RESAMPLES = 1000


def bootstrap_interval(errors_and_words: Iterable[tuple[int, int]]) -> tuple[float, float]:
    """Return the middle 95% of errors over words when utterances are drawn with replacement."""
    import numpy as np

    # Utterances with equal counts are interchangeable, so the work does not grow with their number.
    kinds = sorted(Counter(errors_and_words).items())
    values = np.array([kind for kind, _ in kinds], np.float64)
    counts = np.array([count for _, count in kinds])
    random = np.random.default_rng(0)
    drawn = random.multinomial(counts.sum(), counts / counts.sum(), _resamples(len(kinds)))
    errors, words = (drawn @ values).T
    rates = np.sort(errors / np.maximum(words, 1))
    tail = len(rates) // 40
    return float(rates[tail]), float(rates[-1 - tail])


def permutation_p_value(differences: Iterable[int]) -> float:
    """Return the chance of so large a total difference if each one's sign were a coin toss."""
    import numpy as np

    signed = [difference for difference in differences if difference]
    if not signed:
        return 1.0
    sizes, counts = np.unique(np.abs(signed), return_counts=True)
    heads = np.random.default_rng(0).binomial(counts, 0.5, (_resamples(len(sizes)), len(sizes)))
    as_large = np.abs((2 * heads - counts) @ sizes) >= abs(sum(signed))
    return float((as_large.sum() + 1) / (len(as_large) + 1))


def _resamples(kinds: int) -> int:
    return max(_FEWEST_RESAMPLES, min(_RESAMPLES, _MOST_DRAWS // kinds))
