"""Interpolated modified Kneser-Ney smoothing (Chen and Goodman, 1998)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phonotrellis.lexicon.arrays import Integers
from phonotrellis.lexicon.ngram_tree import END, NEVER, START, NgramTree

# For counts of 0, 1, 2 and more, where the text is too small or too even to estimate them.
_DEFAULT_DISCOUNTS = np.array([0.0, 0.5, 1.0, 1.5])


def estimate(
    text: NDArray[np.int32], vocabulary: Sequence[str], order: int
) -> tuple[NgramTree, NDArray[np.int32]]:
    """Return a model of `text`, whose sentences lie between markers, and each node's count."""
    size = len(vocabulary)
    first = [0, 1, 1 + size]
    parents = [np.zeros(1 + size, np.int32)]
    words = [np.arange(-1, size, dtype=np.int32).clip(0)]
    suffixes = [np.zeros(1 + size, np.int32)]
    counts = [np.append(len(text), np.bincount(text, minlength=size)).astype(np.int32)]
    node_at = text + 1  # The longest n-gram so far that ends at each place.
    places = np.arange(len(text), dtype=np.int32)
    for _ in range(2, order + 1):
        places = places[text[places] != END] + 1
        keys = node_at[places - 1] * np.int64(size)
        keys += text[places]
        keys, sorted_places = _sorted_together(keys, places)
        is_new = np.ones(len(keys), bool)
        np.not_equal(keys[1:], keys[:-1], out=is_new[1:])
        starts = np.flatnonzero(is_new)
        parents.append((keys[starts] // size).astype(np.int32))
        words.append(text[sorted_places[starts]])
        suffixes.append(node_at[sorted_places[starts]])
        counts.append(np.diff(starts, append=len(keys)).astype(np.int32))
        node_at[sorted_places] = np.cumsum(is_new, dtype=np.int32) + (first[-1] - 1)
        first.append(first[-1] + len(starts))
        del keys, sorted_places, is_new, starts
    del node_at, places

    parent, word, suffix, count = map(np.concatenate, (parents, words, suffixes, counts))
    del parents, words, suffixes, counts
    weights = np.zeros((2, len(word)), np.float32)
    tree = NgramTree(vocabulary, first, parent, word, weights[0], weights[1])
    _smooth(tree, suffix, count)
    return tree, count


def _sorted_together(keys: NDArray[np.int64], places: Integers) -> tuple[Integers, Integers]:
    shift = int(places.max(initial=0)).bit_length()
    if int(keys.max(initial=0)).bit_length() + shift > 64:
        order = np.argsort(keys)
        return keys[order], places[order]
    # Sorting the two as one number is several times faster than an indirect sort.
    packed = keys.view(np.uint64)
    packed <<= np.uint64(shift)
    packed |= places.astype(np.uint32)
    packed.sort()
    sorted_places = packed.astype(np.int32) & np.int32((1 << shift) - 1)
    packed >>= np.uint64(shift)
    return keys, sorted_places


def _smooth(tree: NgramTree, suffix: NDArray[np.int32], count: NDArray[np.int32]) -> None:
    """Fill in the weights of `tree`, from the shortest n-grams up."""
    shorter = np.array([1 / (len(tree.vocabulary) - 1)])
    for length, level in enumerate(tree.levels(), 1):
        below = tree.level(length - 1)
        adjusted = count[level].copy()
        if length < tree.order:
            # A shorter n-gram counts once for each word seen before it, if any can come before it.
            longer = suffix[tree.level(length + 1)] - level.start
            contexts = np.bincount(longer, minlength=len(adjusted))
            np.copyto(adjusted, contexts, where=contexts > 0, casting="unsafe")
        if length == 1:
            adjusted[START] = 0
        discount = _discounts(adjusted)[np.minimum(adjusted, 3)]
        history, histories = tree.parent[level] - below.start, below.stop - below.start
        total = np.bincount(history, adjusted, histories)
        spare = np.bincount(history, discount, histories)
        share = np.divide(spare, total, out=np.ones(histories), where=total > 0)
        probability = (adjusted - discount) / total[history]
        probability += share[history] * shorter[suffix[level] - below.start]
        tree.log_probability[level] = np.log(probability)
        tree.backoff[below] = np.log(share)
        shorter = probability
    tree.log_probability[1 + START] = NEVER
    tree.backoff[0] = 0


def _discounts(counts: Integers) -> NDArray[np.float64]:
    seen = np.bincount(np.minimum(counts, 5), minlength=6)[1:5]  # N-grams seen 1 to 4 times.
    if not seen.all():
        return _DEFAULT_DISCOUNTS
    times = np.arange(1, 4)
    discounts = times - (times + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
    return np.append(0.0, discounts) if (discounts > 0.01).all() else _DEFAULT_DISCOUNTS
