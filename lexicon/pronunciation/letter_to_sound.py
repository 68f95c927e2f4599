"""Grapheme-to-phoneme conversion (G2P) with a joint-sequence model.

A graphone is a letter paired with the phones that it stands for, which may be none or several. An
n-gram model of graphones is estimated from an aligned dictionary, and a beam search finds the
likeliest graphones that spell a new word. See Bisani and Ney (2008), "Joint-sequence models for
grapheme-to-phoneme conversion". Words are read from the end, as English endings decide the stress.
"""

import re
import string
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.errors import require
from phonotrellis.lexicon.arrays import Arrays, Integers, distinct, offsets, runs
from phonotrellis.lexicon.ngram import kneser_ney, pruning, storage
from phonotrellis.lexicon.ngram.tree import END, START, NgramTree
from phonotrellis.lexicon.pronunciation import letter_alignment
from phonotrellis.lexicon.pronunciation.dictionary import Lexicon, Pronunciation
from phonotrellis.lexicon.text import numerals
from phonotrellis.lexicon.text.normalising import SENTENCE_END, SENTENCE_START, fold

_ORDER = 7
_MAX_NGRAMS = 400_000
_WEIGHT_STEP = 1 / 8  # In nats. Coarse weights deflate to a third, and guess as well.
_BEAM = 7.0
_MAX_ACTIVE = 20
_BATCH = 500
_MAX_LETTERS = 200

# A hyphen or a dot, unless it is a number's minus sign or decimal point. `spoken` takes the rest.
_WORD_BREAK = re.compile(r"[_\s]|(?<=[^\W\d])[.-]|\.(?!\d)")
_ACRONYM = re.compile(r"[a-z]|[b-df-hj-np-tv-xz]{2,5}")
_HANGUL = re.compile("[가-힣]+")
_BASE_LETTER = re.compile(r"LATIN SMALL (?:LETTER|LIGATURE) (?:\w+ )?([A-Z]{1,2})(?: WITH .*)?")
# Stand-ins for letters that a small dictionary happens to lack.
_SIMILAR = {"ß": "ss", "þ": "th", "ð": "th", "x": "ks"} | dict(
    zip("bcdfgijkmpqstuvwyz", "pktvkygcnbkzdofvis", strict=True)
)


class LetterToSound:
    """A G2P model: it guesses how words are said, in the phones of the lexicon that it learnt from.

    Make one with `learn`.
    """

    def __init__(self, tree: NgramTree | None, names: Lexicon) -> None:
        self._tree = tree  # The n-gram model of graphones, each written as "letter phone...".
        self._names = names  # The lexicon's own entries for letters, digits and number words.
        graphones = [graphone.split(" ") for graphone in tree.vocabulary] if tree else []
        self._phones = [graphone[1:] for graphone in graphones]
        self._graphones: dict[str, tuple[int, int]] = {}  # Each letter's range of graphones.
        for number, (letter, *_) in enumerate(graphones[END + 1 :], END + 1):
            self._graphones[letter] = self._graphones.get(letter, (number,))[0], number + 1

    @classmethod
    def learn(cls, lexicon: Mapping[str, Iterable[Pronunciation]]) -> "LetterToSound":
        """Train a model on a pronunciation dictionary.

        Args:
            lexicon: The dictionary. Entries for noises, such as `<sil>`, are not learnt from.
        """
        lexicon = lexicon if isinstance(lexicon, Lexicon) else Lexicon(lexicon)
        named = [*numerals.WORDS, *string.digits]
        names = {word: lexicon[word][:1] for word in named if word in lexicon}
        if sum(word in names for word in numerals.DIGIT_WORDS) >= 5:  # It is English.
            for letter in string.ascii_lowercase:
                if variants := lexicon.get(f"{letter}.") or lexicon.get(letter):
                    # The letter `a` is listed after the article.
                    names[letter] = variants[-1:] if letter == "a" else variants[:1]
        return cls(_estimate(lexicon), Lexicon(names))

    def pronounce(self, word: str) -> tuple[str, ...]:
        """Return a word's likeliest phones, or none if nothing can be guessed.

        Args:
            word: The word, in any case. Numerals and signs in it are read as English words.
        """
        return self.pronounce_all([word])[0]

    def pronounce_all(self, words: Iterable[str]) -> list[tuple[str, ...]]:
        """Return what `pronounce` does for each of many words, far faster than one by one.

        Args:
            words: The words.
        """
        pieces = [self._pieces(fold(word)) for word in words]
        sounds = {
            piece: self._names[piece][0].phones if piece in self._names else ()
            for piece in chain.from_iterable(pieces)
        }
        unnamed = sorted((piece for piece, phones in sounds.items() if not phones), key=len)
        for start in range(0, len(unnamed), _BATCH):
            batch = unnamed[start : start + _BATCH]
            sounds.update(zip(batch, self._guess(batch), strict=True))
        return [tuple(phone for piece in some for phone in sounds[piece]) for some in pieces]

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the model as plain arrays, for a model file."""
        names = {f"names_{key}": array for key, array in self._names.to_arrays().items()}
        return names | (storage.pack(self._tree) if self._tree else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "LetterToSound":
        """Check and load what `to_arrays` returned.

        Args:
            arrays: The arrays, by name.

        Raises:
            PhonotrellisError: If they are damaged.
        """
        names = {key[6:]: arrays[key] for key in arrays if key.startswith("names_")}
        tree = storage.unpack(arrays) if len(names) < len(arrays) else None
        graphones = list(tree.vocabulary[END + 1 :]) if tree else []
        require(graphones == sorted(graphones), "letter-to-sound model: its letters are not sorted")
        return cls(tree, Lexicon.from_arrays(names))

    def _pieces(self, word: str) -> list[str]:
        """Split a word into numerals, letters to be named, and stretches to be guessed."""
        if len(word) > _MAX_LETTERS:
            return []
        if "one" not in self._names:
            if word.isdecimal() and all(digit in self._names for digit in word):
                return list(word)
            if not word.isdecimal() and all(letter in self._graphones for letter in word):
                return [word]  # Its digits or symbols are letters here, as in pinyin's `ni3hao3`.
        pieces = []
        for part in _WORD_BREAK.split(word):
            for piece in numerals.spoken(part):
                spelt = _ACRONYM.fullmatch(piece) and all(letter in self._names for letter in piece)
                pieces += list(piece) if spelt else [piece]
        return pieces

    def _nearest_known(self, letter: str) -> str:
        """Return the nearest spelling of a letter in letters that the lexicon has."""
        if letter in self._graphones:
            return letter
        base = _BASE_LETTER.fullmatch(unicodedata.name(letter, ""))
        plain = base[1].lower() if base and letter != "ß" else unicodedata.normalize("NFKD", letter)
        similar = (part if part in self._graphones else _SIMILAR.get(part, "") for part in plain)
        return "".join(part for part in "".join(similar) if part in self._graphones)

    def _guess(self, words: Sequence[str]) -> list[tuple[str, ...]]:
        if self._tree is None:
            return [()] * len(words)
        spellings = ["".join(map(self._nearest_known, _letters(word)))[::-1] for word in words]
        # Each word's letters as ranges of graphones, then its end, then nothing.
        ranges = np.zeros((len(words), 1 + max(map(len, spellings)), 2), np.int32)
        for row, spelling in zip(ranges, spellings, strict=True):
            row[: len(spelling) + 1] = [*map(self._graphones.__getitem__, spelling), (END, END + 1)]
        sounded = np.array([bool(sound) for sound in self._phones])
        return [
            tuple(phone for graphone in path for phone in self._phones[graphone])
            for path in _beam_search(self._tree, ranges, sounded)
        ]


def _letters(word: str) -> str:
    """Return a word with Hangul's syllables, which are too many to learn, split into letters."""
    if word.isascii():
        return word
    return _HANGUL.sub(lambda match: unicodedata.normalize("NFD", match[0]), word)


def _estimate(lexicon: Lexicon) -> NgramTree | None:
    """Return a pruned Kneser-Ney model of the graphones of a lexicon, or None if it has none."""
    words = [word for word in lexicon if word[:1] not in "<[+!{(#"]
    word_of, first_phone, phones, _ = lexicon.table(words, lexicon.phones)
    spellings = [_letters(words[number]) for number in word_of.tolist()]
    if not spellings:
        return None
    codes = np.frombuffer("".join(spellings).encode("utf-32-le", "replace"), "<i4")
    alphabet = np.flatnonzero(np.bincount(codes))
    letters = np.searchsorted(alphabet, codes)
    lengths = np.fromiter(map(len, spellings), np.int32)
    first_letter = offsets(lengths)
    sound_of, sounds = letter_alignment.align(letters, first_letter, phones, first_phone)
    lengths = lengths[sound_of[first_letter[:-1]] >= 0]
    if not len(lengths):
        return None

    pairs, pair_of = distinct((letters * np.int64(len(sounds)) + sound_of)[sound_of >= 0])
    graphones = [
        " ".join([chr(alphabet[letter]), *(lexicon.phones[phone] for phone in sounds[sound])])
        for letter, sound in zip(*np.divmod(pairs, len(sounds)), strict=True)
    ]
    numbers = {graphone: number for number, graphone in enumerate(sorted(graphones), END + 1)}
    text = np.full(len(pair_of) + 2 * len(lengths), START, np.int32)
    first = offsets(lengths + 2)[:-1]
    text[first] = END  # The whole text is about to be reversed.
    renumber = np.array([numbers[graphone] for graphone in graphones])
    text[runs(first + 1, lengths)] = renumber[pair_of]
    tree, counts = kneser_ney.estimate(text[::-1], [SENTENCE_START, SENTENCE_END, *numbers], _ORDER)
    if len(tree.word) > _MAX_NGRAMS:
        tree = pruning.prune(tree, counts, 0.0, _MAX_NGRAMS)
    log_probability, backoff = (
        np.rint(weights / _WEIGHT_STEP) * _WEIGHT_STEP + 0.0  # Adding zero turns -0 into 0.
        for weights in (tree.log_probability, tree.backoff)
    )
    return replace(tree, log_probability=log_probability, backoff=backoff)


def _beam_search(tree: NgramTree, ranges: Integers, sounded: NDArray[np.bool_]) -> list[list[int]]:
    """Beam-search many words in step. Returns each one's graphones, the last searched first.

    `ranges` is (words, steps, 2): the graphones that each step of each word may take.
    """
    word = np.arange(len(ranges))
    node, score = np.full(len(word), 1 + START), np.zeros(len(word))
    mute = np.ones(len(word), bool)
    steps, ends = [], {}
    for step in range(ranges.shape[1]):
        source, node, score = _extend(tree, word, node, score, ranges[:, step])
        word, graphone = word[source], tree.word[node]
        mute = mute[source] & ~sounded[graphone]
        # The paths of each word, best first, with only the best for each history.
        order = np.lexsort((-score, mute & (graphone == END), word))
        histories = word[order] * len(tree.word) + node[order]
        order = order[np.sort(np.unique(histories, return_index=True)[1])]
        rank = np.arange(len(order)) - np.searchsorted(word[order], word[order])
        order, rank = order[rank < _MAX_ACTIVE], rank[rank < _MAX_ACTIVE]
        word, node, score, mute = word[order], node[order], score[order], mute[order]
        steps.append((source[order], graphone[order]))
        for path in np.flatnonzero((graphone[order] == END) & (rank == 0)).tolist():
            ends[int(word[path])] = step, path
    paths: list[list[int]] = [[] for _ in ranges]
    for number, (last, path) in ends.items():
        for source, graphone in steps[last::-1]:
            paths[number].append(graphone.item(path))
            path = source.item(path)
    return paths


def _extend(
    tree: NgramTree, word: Integers, node: Integers, score: NDArray[np.float64], ranges: Integers
) -> tuple[Integers, Integers, NDArray[np.float64]]:
    """Return the source path, node and score of each next graphone within the beam."""
    path = np.arange(len(word))
    best = np.full(len(ranges), -np.inf)
    found = []
    while len(path):
        bounds = node[:, None] * np.int64(len(tree.vocabulary)) + ranges[word[path]]
        first, last = np.searchsorted(tree.keys, bounds).T
        children, sources = runs(first, last - first), np.repeat(path, last - first)
        scores = np.repeat(score, last - first) + tree.log_probability[children]
        np.maximum.at(best, word[sources], scores)
        found.append((sources, children, scores))
        score = score + tree.backoff[node]
        onward = (node > 0) & (score > best[word[path]] - _BEAM)
        path, node, score = path[onward], tree.suffix[node[onward]], score[onward]
    sources, children, scores = map(np.concatenate, zip(*found, strict=True))
    kept = np.flatnonzero(scores > best[word[sources]] - _BEAM)
    # A graphone takes its score from the longest history that lists it, which was found first.
    choices = sources[kept] * len(tree.vocabulary) + tree.word[children[kept]]
    kept = kept[np.unique(choices, return_index=True)[1]]
    return sources[kept], children[kept], scores[kept]
