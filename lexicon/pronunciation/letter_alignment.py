"""Aligning each letter of a dictionary with a chunk of phones, to train G2P.

A chunk has from no phones to four. P(chunk | letter) is estimated by expectation-maximisation with
the forward-backward algorithm, and each entry is then aligned by the Viterbi algorithm: the
one-to-many case of Jiampojamarn, Kondrak and Sherif (2007), "Applying many-to-many alignments and
hidden Markov models to letter-to-phoneme conversion".
"""

import numpy as np
from numpy.typing import NDArray

from phonotrellis.lexicon.arrays import Integers, distinct

_EM_ITERATIONS = 6
_SAMPLE = 12_000  # Entries enough to learn the few hundred common pairs of letter and chunk.
_MAX_CELLS = 1_000_003  # Past this, as with Chinese, a few pairs share a cell, to little harm.
_BATCH = 2000
# A prior on the width of a chunk. Without its preference for one phone, small dictionaries overfit.
_PRIOR = np.array([0.3, 1.0, 0.1, 0.05, 0.02])
_FLOOR = 1e-5

_MAX_PHONES_A_LETTER = len(_PRIOR) - 1
_MAX_LETTERS = 40  # So that a product of probabilities cannot underflow.


def align(
    letters: Integers, first_letter: Integers, phones: Integers, first_phone: Integers
) -> tuple[NDArray[np.int32], list[tuple[int, ...]]]:
    """Return the number of each letter's chunk, and those chunks as tuples of phones.

    Entries are runs of `letters` and `phones`. Those that cannot be aligned get -1 throughout.
    """
    letter_counts, phone_counts = np.diff(first_letter), np.diff(first_phone)
    usual = np.quantile(phone_counts / letter_counts, 0.95, method="lower")
    widest = int(np.clip(np.ceil(usual), 2, _MAX_PHONES_A_LETTER))
    chunk_at, chunks = _chunks(phones, widest)
    cells = min((int(letters.max()) + 1) * len(chunks), _MAX_CELLS)
    entries = np.flatnonzero(
        (phone_counts <= widest * letter_counts) & (letter_counts <= _MAX_LETTERS)
    )

    def batches(chosen: Integers) -> list[tuple[Integers, Integers]]:
        """Group entries of one shape, as places (letters, entries) and (phones + 1, entries)."""
        shapes = letter_counts[chosen] * 1000 + phone_counts[chosen]
        groups = (chosen[shapes == shape] for shape in sorted(set(shapes.tolist())))
        return [
            (
                first_letter[batch] + np.arange(letter_counts[batch[0]])[:, None],
                first_phone[batch] + np.arange(phone_counts[batch[0]] + 1)[:, None],
            )
            for group in groups
            for batch in np.array_split(group, -(-len(group) // _BATCH))
        ]

    def pairs(letter_places: Integers, phone_places: Integers) -> list[Integers]:
        """For each width of chunk, the cells of (letters, phones before the chunk, entries)."""
        rows = letters[letter_places][:, None].astype(np.intp) * len(chunks)
        ends = (max(0, len(phone_places) - width) for width in range(widest + 1))
        found = [rows + chunk_at[width][phone_places[:end]] for width, end in enumerate(ends)]
        return [some % cells for some in found] if cells == _MAX_CELLS else found

    sample = [pairs(*batch) for batch in batches(entries[:: 1 + len(entries) // _SAMPLE])]
    probability = np.ones(cells)
    letter_of = np.arange(cells) // len(chunks)
    for _ in range(_EM_ITERATIONS):
        counts = np.zeros(cells)
        for batch in sample:
            _add_expected_counts(counts, batch, probability)
        probability = counts / (np.bincount(letter_of, counts)[letter_of] + _FLOOR) + _FLOOR

    aligned = np.full(len(letters), -1, np.int32)
    # Whole numbers make the ties of doubled letters exact, so that they always fall the same way.
    scores = [np.rint(1000 * np.log(probability * prior)).astype(np.int32) for prior in _PRIOR]
    for letter_places, phone_places in batches(entries):
        widths = _viterbi_widths(pairs(letter_places, phone_places), scores)
        starts = phone_places[0] + np.cumsum(widths, axis=0) - widths
        aligned[letter_places] = chunk_at[widths, starts]
    return aligned, chunks


def _chunks(phones: Integers, widest: int) -> tuple[NDArray[np.int32], list[tuple[int, ...]]]:
    """Number the runs of up to `widest` phones. Returns (width, place) and each number's phones."""
    chunk_at = np.zeros((widest + 1, len(phones) + 1), np.int32)
    padded, base = np.append(phones, np.zeros(widest, np.int64)), int(phones.max()) + 1
    chunks: list[tuple[int, ...]] = [()]
    for width in range(1, widest + 1):
        keys = chunk_at[width - 1] * np.int64(base) + padded[width - 1 : len(phones) + width]
        found, numbers = distinct(keys)
        chunk_at[width] = len(chunks) + numbers
        chunks += [(*chunks[key // base], key % base) for key in found.tolist()]
    return chunk_at, chunks


def _add_expected_counts(
    counts: NDArray[np.float64], pairs: list[Integers], probability: NDArray[np.float64]
) -> None:
    """The E step: add the posterior of each pair of letter and chunk, by forward-backward."""
    letters, places, entries = pairs[0].shape
    weights = [probability.take(cells) * _PRIOR[width] for width, cells in enumerate(pairs)]
    forward, backward = np.zeros((2, letters + 1, places, entries))
    forward[0, 0] = backward[-1, -1] = 1
    for letter, mirror in enumerate(reversed(range(letters))):
        for width, weight in enumerate(weights):
            end = weight.shape[1]
            forward[letter + 1, width:] += forward[letter, :end] * weight[letter]
            backward[mirror, :end] += backward[mirror + 1, width:] * weight[mirror]
    forward /= forward[-1, -1].copy()
    for width, (cells, weight) in enumerate(zip(pairs, weights, strict=True)):
        weight *= forward[:-1, : weight.shape[1]] * backward[1:, width:]
        np.add.at(counts, cells.ravel(), weight.ravel())


def _viterbi_widths(pairs: list[Integers], scores: list[NDArray[np.int32]]) -> Integers:
    """Return how many phones each letter takes on the best path, as (letters, entries)."""
    letters, places, entries = pairs[0].shape
    best = np.full((letters + 1, places, entries), -(1 << 30), np.int32)
    best[0, 0] = 0
    choice = np.zeros((letters, places, entries), np.int8)
    for letter in range(letters):
        for width, cells in enumerate(pairs):
            score = best[letter, : cells.shape[1]] + scores[width].take(cells[letter])
            np.copyto(choice[letter, width:], width, where=score > best[letter + 1, width:])
            np.maximum(best[letter + 1, width:], score, out=best[letter + 1, width:])
    widths = np.zeros((letters, entries), np.intp)
    place = np.full(entries, places - 1)
    for letter in reversed(range(letters)):
        widths[letter] = choice[letter, place, np.arange(entries)]
        place -= widths[letter]
    return widths
