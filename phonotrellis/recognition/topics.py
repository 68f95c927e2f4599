"""A speaker who has said a word is likely to say it again, the more so the rarer it is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.search.lattice import Lattice
from phonotrellis.lexicon.word_graph import WordGraph
from phonotrellis.recognition.hypothesis import Heard

_PRIOR_WORDS = 6000.0  # The language model's own weight against the words heard.
_RAREST = -14.0


class Topic:
    """The words heard in one speaker's lattices, against their rates in an n-gram's `graph`."""

    def __init__(self, graph: WordGraph, lattices: Sequence[Lattice], weight: float) -> None:
        self._size, self._weight = len(graph.words), weight
        heard = np.concatenate([_words(lattice) for lattice in lattices])
        self._words, self._counts = np.unique(heard, return_counts=True)
        rates, unigrams = np.full(self._size, _RAREST), slice(*graph.first_arc[:2])
        rates[graph.arc_word[unigrams]] = graph.arc_weight[unigrams]
        self._expected = _PRIOR_WORDS * np.exp(rates[self._words].clip(_RAREST))

    def reconsidered(self, heard: Heard) -> Heard:
        """One recording in the light of the others. Its own words would confirm its mistakes."""
        places = np.searchsorted(self._words, _words(heard.lattice))
        counts = self._counts - np.bincount(places, minlength=len(self._words))
        bonus = np.full(self._size, -np.log1p(counts.sum() / _PRIOR_WORDS), np.float32)
        bonus[self._words] += np.log1p(counts / self._expected)
        return replace(heard, lattice=heard.lattice.favouring(bonus * np.float32(self._weight)))


def _words(lattice: Lattice) -> NDArray[np.int32]:
    words: NDArray[np.int32] = lattice.spans["word"]
    return words[words >= 0]
