"""Sharing a long transcript among the pieces of its recording.

The pieces are decoded with an n-gram of the transcript itself. A pause is an anchor where the words
heard on both sides of it are neighbours in the transcript, so a mistake costs only its own stretch.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from rapidfuzz.distance import Indel

from phonotrellis.audio.features import FRAME_SECONDS
from phonotrellis.audio.normalisation import Cepstra
from phonotrellis.lexicon.ngram import NgramModel
from phonotrellis.listener import Listener
from phonotrellis.model import Model
from phonotrellis.tasks import word_listener
from phonotrellis.workers import Workers

_LONGEST_FRAMES = 6000
_ORDER = 3


@dataclass(frozen=True)
class Stretch:
    """The next `pieces` of a recording, from `start` to `end` seconds, hold `words` of its text."""

    pieces: int
    words: slice
    start: float
    end: float


def stretches(
    model: Model, pieces: Iterable[Cepstra], words: Sequence[str], workers: Workers
) -> list[Stretch]:
    """Cut a recording at its anchors. Every piece and every word falls in one stretch."""
    # A piece may begin and end anywhere in the text.
    lines = [list(words), *([word] for word in words)]
    biased = replace(model, language=NgramModel.estimate(lines, _ORDER))
    found = list(workers.stream(_rough_words, pieces, word_listener(biased, None)))
    numbers = {word: number for number, word in enumerate(dict.fromkeys(words))}
    heard = [numbers[word] for said, _, _, _ in found for word in said]
    place = np.full(len(heard) + 1, -1)  # In the transcript, of each word heard; -1 comes last too.
    for block in Indel.editops(heard, [numbers[word] for word in words]).as_matching_blocks():
        place[block.a : block.a + block.size] = np.arange(block.b, block.b + block.size)
    matched = np.flatnonzero(place >= 0)
    known = np.r_[-1, matched, len(heard)], np.r_[-1, place[matched], len(words)]
    cut: list[Stretch] = []
    count = frames = first = taken = 0
    start = 0.0
    for number, (said, length, begins, ends) in enumerate(found):
        start = start if frames else begins
        count, frames, taken = count + 1, frames + length, taken + len(said)
        if number == len(found) - 1:
            end = len(words)
        elif place[taken] > 0 and place[taken - 1] == place[taken] - 1:
            end = int(place[taken])
        elif frames + found[number + 1][1] > _LONGEST_FRAMES:
            end = int(np.ceil(np.interp(taken - 0.5, *known)))
        else:
            continue
        cut.append(Stretch(count, slice(first, end), start, ends))
        count, frames, first = 0, 0, end
    return cut


def joined(pieces: Iterator[Cepstra], count: int) -> Cepstra:
    """The next `count` pieces as one."""
    parts = [(piece.frames, piece.starts, piece.speech) for piece in islice(pieces, count)]
    return Cepstra(*map(np.concatenate, zip(*parts, strict=True)))


def _rough_words(piece: Cepstra, listener: Listener) -> tuple[list[str], int, float, float]:
    start, last = piece.starts[[0, -1]].tolist()
    return (
        listener.spoken(listener.hear(piece).lattice),
        len(piece.frames),
        start,
        last + FRAME_SECONDS,
    )
