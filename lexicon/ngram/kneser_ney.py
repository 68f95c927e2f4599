"""Estimating an n-gram model with interpolated modified Kneser-Ney smoothing.

    P(w | h) = (c(hw) - D(c(hw))) / c(h) + backoff(h) P(w | h')

Here h' is the history h without its first word, D is one of three discounts, and backoff(h) is the
mass that they free. Below the highest order, c is the continuation count: the number of different
words seen before the n-gram. See Chen and Goodman (1998), "An empirical study of smoothing
techniques for language modeling".
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from phonotrellis.lexicon.arrays import Integers, sort_together
from phonotrellis.lexicon.ngram.tree import END, NEVER, START, NgramTree

# For counts of 0, 1, 2 and more, where the text is too small or too even to estimate them.
_DEFAULT_DISCOUNTS = np.array([0.0, 0.5, 1.0, 1.5])
_BLOCK = 1 << 16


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
        keys, sorted_places = sort_together(keys, places)
        is_new = np.ones(len(keys), bool)
        np.not_equal(keys[1:], keys[:-1], out=is_new[1:])
        keys = keys[is_new]
        keys //= size
        parents.append(keys.astype(np.int32))
        del keys
        examples = sorted_places[is_new]
        words.append(text[examples])
        suffixes.append(node_at[examples])
        nodes = np.cumsum(is_new, dtype=np.int32) - 1
        counts.append(np.zeros(len(examples), np.int32))
        np.add.at(counts[-1], nodes, np.int32(1))
        nodes += first[-1]
        node_at[sorted_places] = nodes
        first.append(first[-1] + len(examples))
        del sorted_places, is_new, examples, nodes
    del node_at, places

    parent, word, suffix, count = map(_joined, (parents, words, suffixes, counts))
    weights = np.zeros((2, len(word)), np.float32)
    tree = NgramTree(vocabulary, first, parent, word, weights[0], weights[1])
    _smooth(tree, suffix, count)
    return tree, count


def _joined(parts: list[NDArray[np.int32]]) -> NDArray[np.int32]:
    """Join arrays and release them, so that no more than one column is held twice."""
    whole = np.concatenate(parts)
    parts.clear()
    return whole


def _smooth(tree: NgramTree, suffix: NDArray[np.int32], count: NDArray[np.int32]) -> None:
    """Fill in the weights of `tree`, from the shortest n-grams up."""
    probability = tree.log_probability  # The logarithm is taken in place at the end.
    probability[0] = 1 / (len(tree.vocabulary) - 1)
    for length, level in enumerate(tree.levels(), 1):
        adjusted = count[level]
        if length < tree.order:
            # Continuation counts. An n-gram that starts a sentence has none, and keeps its own.
            contexts = np.zeros(level.stop, np.int32)
            np.add.at(contexts, suffix[tree.level(length + 1)], np.int32(1))
            adjusted = np.where(contexts[level] > 0, contexts[level], adjusted)
        if length == 1:
            adjusted = adjusted * (tree.word[level] != START)
        discounts = _discounts(adjusted)
        # Whole histories a block at a time, since the working arrays outweigh the model's own.
        parents = tree.parent[level]
        cuts = sorted(set(np.searchsorted(parents, parents[::_BLOCK]).tolist()))
        for start, stop in pairwise([*cuts, len(parents)]):
            nodes = slice(level.start + start, level.start + stop)
            history, seen = parents[start:stop] - parents[start], adjusted[start:stop]
            discount = discounts[np.minimum(seen, 3)]
            total = np.bincount(history, seen)[history]
            share = np.bincount(history, discount)[history] / total
            probability[nodes] = (seen - discount) / total + share * probability[suffix[nodes]]
            tree.backoff[tree.parent[nodes]] = np.log(share)
    np.log(probability, out=probability)
    tree.log_probability[1 + START] = NEVER
    tree.log_probability[0] = tree.backoff[0] = 0


def _discounts(counts: Integers) -> NDArray[np.float64]:
    """Return the discounts for counts of 0, 1, 2 and more, from the counts of counts."""
    seen = np.array([np.count_nonzero(counts == times) for times in (1, 2, 3, 4)])
    if not seen.all():
        return _DEFAULT_DISCOUNTS
    times = np.arange(1, 4)
    discounts = times - (times + 1) * seen[0] / (seen[0] + 2 * seen[1]) * seen[1:] / seen[:-1]
    return np.append(0.0, discounts) if (discounts > 0.01).all() else _DEFAULT_DISCOUNTS
