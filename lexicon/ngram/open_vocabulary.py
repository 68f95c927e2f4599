"""An open vocabulary: an n-gram of known words that backs off to an n-gram of spelling.

A word that the language model lacks is read piece by piece, where a piece is a letter or a few with
their phones. Both kinds of word lie in one graph, so they compete in one search.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.lexicon.ngram.model import NgramModel
from phonotrellis.lexicon.word_graph import WordGraph

_ORDER = 5
_MOST_WORDS = 20_000  # To learn spelling from.
_LONGEST_WORD = 40
_SEPARATOR = "\x01"  # Between a piece's letters and each of its phones.
_NO_HISTORY = 0  # The state of an n-gram's graph to which all others back off.
# A piece has a label for each place in a word, as (begins, ends).
_PLACES = (False, False), (False, True), (True, False), (True, True)

Column = NDArray[Any]


class Piece(NamedTuple):
    """Some letters of a word, and the phones that they stand for."""

    letters: str
    phones: tuple[str, ...]


@dataclass(frozen=True)
class SpellingModel:
    """An n-gram of the pieces of words, and the `share` of running words that are new."""

    ngram: NgramModel
    share: float

    @classmethod
    def estimate(
        cls, words: Sequence[str], pronounce: Callable[[str], tuple[str, ...]], share: float
    ) -> "SpellingModel | None":
        """Learn from each word once, since new words are like rare ones. None if none is said."""
        sample = (word for word in words[:: len(words) // _MOST_WORDS + 1])
        cut = (_pieces(word, pronounce) for word in sample if len(word) <= _LONGEST_WORD)
        spelt = [[_SEPARATOR.join([p.letters, *p.phones]) for p in pieces] for pieces in cut]
        spelt = [pieces for pieces in spelt if pieces]
        return cls(NgramModel.estimate(spelt, _ORDER), share) if spelt else None

    @cached_property
    def pieces(self) -> list[Piece]:
        """The n-gram's vocabulary."""
        fields = (name.split(_SEPARATOR) for name in self.ngram.words)
        return [Piece(letters, tuple(phones)) for letters, *phones in fields]

    def opened(self, known: WordGraph) -> "OpenGraph":
        """An n-gram's graph with a way from its empty history, through any pieces, and back."""
        inner, count = self.ngram.graph(), len(self.pieces)
        states, cut = len(known.final_weight), known.first_arc[_NO_HISTORY + 1]

        def doubled(begins: bool, piece: Column, target: Column, weight: Column) -> list[Column]:
            """The labels, targets and weights of some arcs, each beside one that ends the word."""
            label = len(known.words) + len(_PLACES) * piece + _PLACES.index((begins, False))
            pairs = (
                (label, label + 1),
                (states + target, np.full(len(target), _NO_HISTORY)),
                (weight, weight + inner.final_weight[target]),
            )
            return [np.column_stack(pair).ravel() for pair in pairs]

        target, weight = np.transpose([inner.follow(inner.start, n)[0] for n in range(count)])
        first = doubled(True, np.arange(count), target.astype(int), weight + math.log(self.share))
        later = doubled(False, inner.arc_word, inner.arc_target, inner.arc_weight)
        own: tuple[Column, ...] = known.arc_word, known.arc_target, known.arc_weight
        word, target, weight = (
            np.concatenate([old[:cut], opening, old[cut:], rest]).astype(old.dtype)
            for old, opening, rest in zip(own, first, later, strict=True)
        )
        ends = np.append(known.first_arc[1:], known.first_arc[-1] + 2 * inner.first_arc[1:])
        shorter = np.where(inner.backoff_state < 0, -1, states + inner.backoff_state)
        names = (
            "-" * (not begins) + piece.letters + "-" * (not ends)
            for piece in self.pieces
            for begins, ends in _PLACES
        )
        return OpenGraph(
            words=(*known.words, *names),
            start=known.start,
            first_arc=np.append(0, ends + 2 * count).astype(np.int32),
            arc_word=word,
            arc_target=target,
            arc_weight=weight,
            backoff_state=np.append(known.backoff_state, shorter).astype(np.int32),
            backoff_weight=np.append(known.backoff_weight, inner.backoff_weight),
            final_weight=np.append(known.final_weight, np.full(len(shorter), -np.inf, np.float32)),
            pieces=[piece for piece in self.pieces for _ in _PLACES],
        )


@dataclass(frozen=True)
class OpenGraph(WordGraph):
    """A word graph whose last labels are `pieces`, each once for every place in a word."""

    pieces: Sequence[Piece]

    @property
    def known(self) -> int:
        """How many of the labels are whole words."""
        return len(self.words) - len(self.pieces)

    @cached_property
    def edges(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        places = np.resize(_PLACES, (len(self.pieces), 2))
        begins, ends = np.vstack([np.ones((self.known, 2), bool), places]).T
        return begins, ends

    def __contains__(self, word: str) -> bool:
        return word in self._numbers

    def written(self, labels: Sequence[int]) -> list[tuple[str, slice]]:
        begins, _ = self.edges
        firsts = [at for at, label in enumerate(labels) if begins[label]]
        spans = (slice(*pair) for pair in pairwise([*firsts, len(labels)]))
        return [("".join(map(self._letters, labels[span])), span) for span in spans]

    def labels(self, word: str) -> list[int]:
        """A new word is cut into the longest pieces that there are."""
        if word in self:
            return [self._numbers[word]]
        labels, start = [], 0
        while start < len(word):
            fitting = (n for n in range(len(word), start, -1) if word[start:n] in self._by_letters)
            if (end := next(fitting, None)) is None:
                return [-1]
            place = _PLACES.index((start == 0, end == len(word)))
            labels.append(self._by_letters[word[start:end]] + place)
            start = end
        return labels

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words[: self.known])}

    @cached_property
    def _by_letters(self) -> dict[str, int]:
        """The first label of the commonest piece with some letters."""
        firsts = range(self.known, len(self.words), len(_PLACES))
        return {self._letters(label): label for label in reversed(firsts)}

    def _letters(self, label: int) -> str:
        return self.words[label] if label < self.known else self.pieces[label - self.known].letters


def _pieces(word: str, pronounce: Callable[[str], tuple[str, ...]]) -> list[Piece]:
    """Cut a word wherever its beginning alone is said as it is in the whole.

    A silent letter stays with the one before it.
    """
    whole = pronounce(word)
    said = ((pronounce(word[:end]), end) for end in range(1, len(word)))
    cuts = {len(part): end for part, end in said if part == whole[: len(part)]}
    cuts |= {0: 0, len(whole): len(word)}
    pieces = [
        Piece(word[start:end], whole[low:high])
        for (low, start), (high, end) in pairwise(sorted(cuts.items()))
    ]
    return pieces if all(piece.letters for piece in pieces) else []
