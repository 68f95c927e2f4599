"""Relative-entropy pruning of a back-off n-gram model.

An n-gram is dropped if backing off in its place changes the model little, and the back-off weights
are then recomputed. See Stolcke (1998), "Entropy-based pruning of backoff language models".
"""

import numpy as np
from numpy.typing import NDArray

from phonotrellis.lexicon.ngram.tree import END, START, NgramTree

_MIN_MASS = 1e-7  # Sums of float32 probabilities say nothing below this.


def prune(
    tree: NgramTree, counts: NDArray[np.int32] | None, threshold: float, size: int | None
) -> NgramTree:
    """Keep every unigram, and n-grams whose loss costs `threshold` nats: at most `size` in all."""
    loss = _relative_entropy(
        tree, _history_probabilities(tree) if counts is None else counts / counts[0]
    )
    for level in reversed(tree.levels(3)):  # An n-gram stays as long as any longer one needs it.
        np.maximum.at(loss, tree.parent[level], loss[level].copy())
    loss[: tree.first[2]] = np.inf
    keep = loss >= threshold
    if size is not None:
        # Among equals the stable sort keeps the shorter, so no n-gram loses its parent.
        keep[np.argsort(-loss, kind="stable")[max(1 + size, tree.first[2]) :]] = False
    kept = np.flatnonzero(keep)
    pruned = NgramTree(
        tree.vocabulary,
        np.searchsorted(kept, tree.first).tolist(),
        (np.cumsum(keep, dtype=np.int32) - 1)[tree.parent[kept]],
        tree.word[kept],
        tree.log_probability[kept],
        np.zeros(len(kept), np.float32),
    )
    for length in range(2, pruned.order + 1):
        _, _, spare, shorter_spare = _masses(pruned, length)
        pruned.backoff[pruned.level(length - 1)] = np.log(spare / shorter_spare)
    return pruned


def _masses(tree: NgramTree, length: int) -> tuple[NDArray[np.float64], ...]:
    """Return P(w | h) and P(w | h') for each n-gram hw of a length, where h' is h backed off.

    Then return, for each h, the mass that its n-grams leave over in those two distributions.
    """
    level, below = tree.level(length), tree.level(length - 1)
    history = tree.parent[level] - below.start
    own = np.exp(tree.log_probability[level].clip(max=0), dtype=np.float64)
    shorter = np.exp(tree.shorter_log_probability(level).clip(-300, 0))
    spares = (1 - np.bincount(history, p, below.stop - below.start) for p in (own, shorter))
    return own, shorter, *(np.maximum(spare, _MIN_MASS) for spare in spares)


def _relative_entropy(tree: NgramTree, frequency: NDArray[np.float64]) -> NDArray[np.float32]:
    """Return the relative entropy between the model and the model without each one n-gram."""
    loss = np.zeros(len(tree.word), np.float32)
    for length, level in enumerate(tree.levels(2), 2):
        own, shorter, spare, shorter_spare = _masses(tree, length)
        history = tree.parent[level] - tree.first[length - 1]
        spare, shorter_spare = spare[history], shorter_spare[history]
        backoff = np.log((spare + own) / (shorter_spare + shorter))
        change = own * (tree.log_probability[level] - np.log(shorter) - backoff)
        change += spare * (np.log(spare / shorter_spare) - backoff)
        loss[level] = frequency[tree.parent[level]] * np.maximum(change, 0)
    return loss


def _history_probabilities(tree: NgramTree) -> NDArray[np.float64]:
    """Estimate how often each history occurs, where the counts are no longer known.

    Kneser-Ney's unigrams are not frequencies, so they are first passed through the bigrams.
    """
    # A file's wild back-off weights can imply probabilities far above 1.
    probability = np.exp(tree.log_probability.clip(max=0), dtype=np.float64)
    words = tree.level(1)
    frequency: NDArray[np.float64] = probability.copy()
    if tree.order > 1:
        pairs = tree.level(2)
        before, after = tree.parent[pairs] - 1, tree.word[pairs]
        unigram, backoff = probability[words], np.exp(tree.backoff[words], dtype=np.float64)
        gain = probability[pairs] - backoff[before] * unigram[after]
        share = unigram.copy()
        for _ in range(10):
            share[START], share[END] = share[END], 0
            share = (share @ backoff) * unigram + np.bincount(
                after, share[before] * gain, len(share)
            )
            share[START] = 0
            share = share.clip(1e-30) / share.clip(1e-30).sum()
        share[START] = share[END]
        frequency[words] = share
    for level in tree.levels(2):
        frequency[level] *= frequency[tree.parent[level]]
    return frequency
