"""An n-gram trie as the arrays of a model file, which deflate well and are checked on loading."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.errors import require
from phonotrellis.lexicon import arrays as stored
from phonotrellis.lexicon.arrays import Arrays, offsets
from phonotrellis.lexicon.ngram.tree import MAX_ORDER, NgramTree
from phonotrellis.lexicon.text.normalising import SENTENCE_END, SENTENCE_START


def pack(tree: NgramTree) -> dict[str, NDArray[Any]]:
    """Return the arrays. Each node's parent is stored as the parent's number of children."""
    histories = tree.first[tree.order]
    return {
        "words": stored.pack_strings(tree.vocabulary),
        "sizes": stored.pack_integers(np.diff(tree.first)),
        "children": stored.pack_integers(np.bincount(tree.parent[1:], minlength=histories)),
        "last_words": stored.pack_integers(tree.word),
        "log_probabilities": stored.pack_floats(tree.log_probability),
        "backoffs": stored.pack_floats(tree.backoff[:histories]),
    }


def unpack(arrays: Arrays) -> NgramTree:
    """Rebuild a trie from what `pack` returned, or refuse it as damaged."""
    what = "language model: its arrays disagree"
    vocabulary = stored.unpack_strings(arrays, "words")
    word = stored.unpack_integers(arrays, "last_words", below=len(vocabulary))
    sizes = stored.unpack_integers(arrays, "sizes", below=len(word) + 1)
    require(
        vocabulary[:2] == [SENTENCE_START, SENTENCE_END]
        and len(set(vocabulary)) == len(vocabulary)
        and sizes[:2].tolist() == [1, len(vocabulary)]
        and len(sizes) <= 1 + MAX_ORDER
        and sizes.sum() == len(word),
        what,
    )
    first = offsets(sizes).tolist()
    histories = first[-2]
    children = stored.unpack_integers(arrays, "children", below=len(word), size=histories)
    for length in range(len(sizes) - 1):
        require(children[first[length] : first[length + 1]].sum() == sizes[length + 1], what)
    children[0] += 1  # The root is its own parent.
    backoff = np.zeros(len(word), np.float32)
    backoff[1:histories] = stored.unpack_floats(arrays, "backoffs", size=histories)[1:]
    tree = NgramTree(
        vocabulary,
        first,
        np.repeat(np.arange(histories, dtype=np.int32), children),
        word,
        stored.unpack_floats(arrays, "log_probabilities", size=len(word)),
        backoff,
    )
    require(word[0] == 0 and (tree.keys[1:] > tree.keys[:-1]).all(), what)
    return tree
