"""The public n-gram language model: estimating, reading, scoring, pruning and storing it."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, count, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.arrays import Arrays
from phonotrellis.lexicon.ngram import arpa, kneser_ney, pruning, storage
from phonotrellis.lexicon.ngram.tree import END, MAX_ORDER, START, NgramTree
from phonotrellis.lexicon.text.files import read_utf8
from phonotrellis.lexicon.text.normalising import SENTENCE_END, SENTENCE_START, UNKNOWN, normalise
from phonotrellis.lexicon.word_graph import WordGraph

DEFAULT_ORDER = 2
_MAX_ADDED_MASS = 0.5  # However many words are added, they get at most this for each 1 of the old.


class NgramModel:
    """A back-off n-gram language model. Make one with `estimate` or `read`.

    Wherever a method takes a sentence, that is a list of normalised words or a string of text.
    """

    def __init__(self, tree: NgramTree, counts: NDArray[np.int32] | None = None) -> None:
        self._tree = tree
        self._counts = counts  # Known only straight after estimating, and then a guide to pruning.

    @classmethod
    def estimate(
        cls,
        sentences: Iterable[Sequence[str]],
        order: int = DEFAULT_ORDER,
        *,
        most_words: int | None = None,
    ) -> "NgramModel":
        """Estimate a model with interpolated modified Kneser-Ney smoothing.

        Args:
            sentences: The training text.
            order: The number of words in the longest n-gram.
            most_words: If given, only this many of the commonest words are kept, and the rest
                become `<unk>`.

        Raises:
            PhonotrellisError: If there are no words, or a number is out of range.
        """
        if most_words is not None and most_words < 1:
            raise PhonotrellisError(f"the vocabulary needs at least 1 word, not {most_words}")
        if not 1 <= order <= MAX_ORDER:
            raise PhonotrellisError(f"the order must be from 1 to {MAX_ORDER}, not {order}")
        numbers = defaultdict(count(2).__next__, {SENTENCE_START: START, SENTENCE_END: END})
        text = np.fromiter(map(numbers.__getitem__, _running_text(sentences)), np.int32)
        if len(numbers) == 2:
            raise PhonotrellisError("a language model needs at least one sentence with words in it")
        if spaced := [word for word in numbers if word.split() != [word]]:
            raise PhonotrellisError(f"{spaced[0]!r}: a word is empty or has a space in it")
        # With the commonest words first, the stored model is small and the same for any order of
        # the sentences.
        names, frequency = list(numbers), np.bincount(text).tolist()
        ranked = sorted(range(END + 1, len(names)), key=lambda n: (-frequency[n], names[n]))
        kept = [START, END, *[number for number in ranked if names[number] != UNKNOWN][:most_words]]
        renumber = np.full(len(names), len(kept), np.int32)
        renumber[kept] = np.arange(len(kept))
        text = renumber[text]
        vocabulary = [names[number] for number in kept] + [UNKNOWN] * (len(kept) < len(names))
        return cls(*kneser_ney.estimate(text, vocabulary, order))

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "NgramModel":
        """Read a model in the ARPA format.

        Args:
            path: The file, which may be gzipped, or in IRSTLM's intermediate format.

        Raises:
            PhonotrellisError: If the file is unreadable, cut off, or has a bad line.
        """
        return cls(arpa.parse(read_utf8(path), str(path)))

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The vocabulary, without the sentence markers and `<unk>`."""
        return tuple([word for word in self._tree.vocabulary[END + 1 :] if word != UNKNOWN])

    @property
    def order(self) -> int:
        """The number of words in the longest n-gram."""
        return self._tree.order

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of n-grams of each length, from 1 up."""
        return tuple(level.stop - level.start for level in self._tree.levels())

    def __contains__(self, word: object) -> bool:
        return word in self._numbers

    def __repr__(self) -> str:
        return f"<NgramModel with {' + '.join(map(str, self.sizes))} n-grams>"

    def log_probabilities(self, words: Sequence[str]) -> list[float]:
        """Return the natural log of P(word | history) for each word of a sentence, and for its end.

        Args:
            words: The sentence. A word outside the vocabulary scores as `<unk>`, or minus infinity
                if the model has no `<unk>`.
        """
        scores: list[float] = self._score([words])[1][1:].tolist()
        return scores

    def perplexity(self, sentences: Iterable[Sequence[str]]) -> float:
        """Return the perplexity of a text, over its sentence ends and in-vocabulary words.

        Args:
            sentences: The text.

        Raises:
            PhonotrellisError: If there is no sentence.
        """
        text, scores = self._score(sentences)
        counted = (text > START) & (text != self._numbers.get(UNKNOWN, -1))
        if not counted.any():
            raise PhonotrellisError("perplexity needs at least one sentence with words in it")
        with np.errstate(over="ignore"):
            return float(np.exp(-scores[counted].mean()))

    def pruned(self, *, threshold: float = 0.0, size: int | None = None) -> "NgramModel":
        """Return a smaller model, by relative-entropy pruning. Every word stays.

        Args:
            threshold: An n-gram is dropped if that raises perplexity by less than this fraction.
            size: If given, the most n-grams to keep, counting the unigrams.

        Raises:
            PhonotrellisError: If either is negative.
        """
        if not threshold >= 0 or (size is not None and size < 0):
            raise PhonotrellisError("the threshold and size for pruning must be 0 or more")
        return NgramModel(pruning.prune(self._tree, self._counts, np.log1p(threshold), size))

    def with_words(self, words: Iterable[str]) -> "NgramModel":
        """Return a renormalised model with a larger vocabulary.

        Args:
            words: Normalised words. Each new one becomes a unigram, as likely as the average word.
        """
        tree = self._tree
        new = [word for word in dict.fromkeys(words) if word not in self]
        if not new:
            return self
        mass = min(len(new) / (len(tree.vocabulary) - 1), _MAX_ADDED_MASS)
        # A history reaches the new words by backing off all the way, which adds this to its total.
        reach = tree.backoff.astype(np.float64)
        for level in tree.levels(2):
            reach[level] += reach[tree.suffix[level]]
        total = np.logaddexp(0, reach + np.log(mass))
        log_probability = (tree.log_probability - total[tree.parent]).astype(np.float32)
        backoff = (tree.backoff + total[tree.suffix] - total).astype(np.float32)
        place, size = tree.first[2], len(tree.vocabulary)
        each = np.log(mass / len(new)) - total[0]
        parent = np.where(tree.parent < place, tree.parent, tree.parent + len(new))
        return NgramModel(
            NgramTree(
                [*tree.vocabulary, *new],
                [0, 1, *(first + len(new) for first in tree.first[2:])],
                np.insert(parent, place, np.zeros(len(new))),
                np.insert(tree.word, place, np.arange(size, size + len(new))),
                np.insert(log_probability, place, np.full(len(new), each)),
                np.insert(backoff, place, np.zeros(len(new))),
            )
        )

    def graph(self) -> WordGraph:
        """Return the word graph that gives every sentence this model's exact score."""
        return self._tree.graph()

    def to_arpa(self) -> str:
        """Return the text of an ARPA file."""
        return b"".join(self.arpa_blocks()).decode()

    def arpa_blocks(self) -> Iterator[bytes]:
        """Yield an ARPA file in pieces, so that a large one is never held whole."""
        return arpa.write(self._tree)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the model as plain arrays, for a model file."""
        return storage.pack(self._tree)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "NgramModel":
        """Check and load what `to_arrays` returned.

        Args:
            arrays: The arrays, by name.

        Raises:
            PhonotrellisError: If they are damaged.
        """
        return cls(storage.unpack(arrays))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self._tree.vocabulary)}

    def _score(
        self, sentences: Iterable[Sequence[str]]
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """Return the numbers of the words and markers of `sentences`, and their scores."""
        unknown = repeat(self._numbers.get(UNKNOWN, -1))
        words = _running_text(sentences, self)
        text = np.fromiter(map(self._numbers.get, words, unknown), np.int32)
        return text, self._tree.score(text)


def _running_text(
    sentences: Iterable[Sequence[str]], known: NgramModel | tuple[()] = ()
) -> Iterator[str]:
    def marked(sentence: Sequence[str]) -> list[str]:
        if isinstance(sentence, str):
            sentence = normalise(sentence, known)
        elif SENTENCE_START in sentence or SENTENCE_END in sentence:
            sentence = [word for word in sentence if word not in (SENTENCE_START, SENTENCE_END)]
        return [SENTENCE_START, *sentence, SENTENCE_END]

    lines = sentences.splitlines() if isinstance(sentences, str) else sentences
    return chain.from_iterable(map(marked, lines))
