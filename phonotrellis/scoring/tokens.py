"""Tokenisation: from a transcript's text to the words or phones that are compared."""

import os
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING

from phonotrellis.corpora.grouping import grouped
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.normalising import fold, normalise
from phonotrellis.lexicon.text.tags import SPOKEN_NOISE, TAG, has_tags
from phonotrellis.lexicon.text.unspaced import is_unspaced, units
from phonotrellis.outputs.files import PathLike
from phonotrellis.scoring.choices import Slots, parse_alternatives
from phonotrellis.scoring.edits import aligned
from phonotrellis.scoring.nist import plain_words
from phonotrellis.scoring.transcripts import Span, Transcript

if TYPE_CHECKING:
    from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
    from phonotrellis.lexicon.pronunciation.spelling import Spelling
    from phonotrellis.lexicon.text.transcripts import TranscriptReader

Splitter = Callable[[str], list[str]]

_ENGLISH = re.compile(r"english|eng?(?:[-_]\w+)?", re.IGNORECASE)
_BARE_NUMBER = re.compile(r"-?[\d.,]+|[^\W\d]+")  # In digits, or Roman.


class Normaliser:
    """Turns text into the words or phones that are compared. `score` describes the arguments."""

    def __init__(
        self,
        lexicon: "Lexicon | PathLike | None",
        spelling: "PathLike | Mapping[str, Sequence[str]] | None",
        language: str | None,
        exact: bool,
    ) -> None:
        if language and exact:
            raise PhonotrellisError("--exact keeps numerals as typed; leave out it or --language")
        self.exact = exact
        self.spelling: Spelling | None = None
        if isinstance(lexicon, str | os.PathLike):  # These import numpy, which is slow to start.
            from phonotrellis.lexicon.pronunciation.dictionary import Lexicon

            lexicon = Lexicon.read(lexicon)
        self.lexicon = lexicon
        self._known: Container[str] = lexicon or ()
        if spelling is not None:
            from phonotrellis.lexicon.pronunciation import spelling as rules
            from phonotrellis.lexicon.pronunciation.dictionary import Lexicon

            if isinstance(spelling, Mapping):
                self.spelling = rules.Spelling(spelling)
            else:
                self.spelling = rules.Spelling.read(spelling)
            self._known = Lexicon(letters=self.spelling.letters).updated(lexicon or {})
        self._noises = lexicon.noises if lexicon else frozenset()
        self.numerals = None if language is None else _reader(language, self._known)

    def words(self, text: str) -> list[str]:
        """Return the words, whole, so that they can be pronounced."""
        if self.exact:
            return text.split()
        if self.has_numerals(text):
            return [word for slot in self._readings(text) for word in slot[0]]
        words = normalise(TAG.sub(" ", text) if has_tags(text) else text, self._known)
        return [word for word in words if word not in self._noises] if self._noises else words

    def phones(self, text: str) -> list[str]:
        """Return the symbols as typed, without tags."""
        if self.exact:
            return text.split()
        return [p for p in text.split() if p.lower() != SPOKEN_NOISE and not TAG.fullmatch(p)]

    def tokens(self, text: str) -> list[str]:
        """Return the words or, in a script without spaces, units that no cutting can change."""
        return self._units(self.words(text), text)

    def has_numerals(self, text: str) -> bool:
        """Tell whether a language was given, and some text may have numerals to be read in it."""
        return self.numerals is not None and self.numerals.may_have_numerals(text)

    def choices(self, text: str) -> Slots:
        """Return the tokens, with every reading of each numeral, if a language was given."""
        return [[self._units(way, "".join(way)) for way in slot] for slot in self._readings(text)]

    def _units(self, words: list[str], text: str) -> list[str]:
        if self.exact or self.lexicon or not (is_unspaced(text) or self.numerals):
            return words
        return [unit for word in words for unit in (units(word) if is_unspaced(word) else [word])]

    def _readings(self, text: str) -> Slots:
        """Outside English only a bare number is read, since its sign or unit would be lost."""
        from phonotrellis.lexicon.text.readings import NOISE

        assert self.numerals
        is_english = self.numerals.languages.codes == ("en",)
        found: Slots = []
        for token in self.numerals.tokens(TAG.sub(" ", text)):
            if isinstance(token, str):
                found.append([[token]])
            elif token.readings:
                is_read = is_english or _BARE_NUMBER.fullmatch(token.word)
                ways = [list(way) for way in token.readings if is_read and NOISE not in way]
                found.append(ways or [[token.word]])
        return found


def _reader(language: str, known: Container[str]) -> "TranscriptReader":
    """Return a reader of numerals for a language's code, such as `fr`, `fr-CH` or `fr-CA`."""
    from phonotrellis.lexicon.text.number_words import ENGLISH, codes
    from phonotrellis.lexicon.text.transcripts import TranscriptReader

    wanted = ENGLISH if _ENGLISH.fullmatch(language) else language.lower().replace("-", "_")
    offered = {code.lower(): code for code in codes()}
    if not (code := offered.get(wanted) or offered.get(wanted.partition("_")[0])):
        raise PhonotrellisError(f"no numerals for {language!r}; there are {' '.join(codes())}")
    return TranscriptReader(known, (), language=code)


class Pronouncer:
    """Turns words into phones, and remembers those that the dictionary lacks."""

    def __init__(self, lexicon: "Lexicon") -> None:
        self._lexicon = lexicon
        self._variants = cache(self._look_up)
        self.unknown: list[str] = []

    def variants(self, words: Iterable[str]) -> Slots:
        """Return every pronunciation of each word, the likeliest first."""
        return list(map(self._variants, words))

    def likeliest(self, words: Iterable[str]) -> list[str]:
        """Return the phones of each word's likeliest pronunciation."""
        return [phone for word in words for phone in self._variants(word)[0]]

    def _look_up(self, word: str) -> list[list[str]]:
        ways = self._lexicon.get(word) or self._lexicon.get(fold(word))
        if not ways:
            self.unknown.append(word)
            return [[f"<{word}>"]]
        return [list(way.phones) for way in sorted(ways, key=lambda way: -way.probability)]


def slots(transcript: Transcript, split: Splitter) -> Slots:
    """Split a transcript's text, with any alternatives that it offers."""
    if not transcript.notation:
        return [[split(transcript.text)]]
    return parse_alternatives(transcript.text, lambda text: split(plain_words(text)))


def timed_tokens(transcript: Transcript, split: Splitter) -> list[Span]:
    """Split a transcript, giving each token the times of its word or interval.

    Of any alternatives, the first is taken.
    """
    if not transcript.words:
        where = transcript.span[1:]
        return [Span(token, *where) for slot in slots(transcript, split) for token in slot[0]]
    streams = grouped(range(len(transcript.words)), lambda place: transcript.words[place].stream)
    found: list[tuple[int, str]] = []
    for places in streams.values():
        texts = [transcript.words[place].text for place in places]
        # Neighbours can change how a word is split, so the whole text decides the tokens.
        tokens, parts = split(" ".join(texts)), list(map(split, texts))
        owners = [place for place, part in zip(places, parts, strict=True) for _ in part]
        owner = places[0]
        for i, j in aligned(list(chain.from_iterable(parts)), tokens):
            owner = owner if i is None else owners[i]
            if j is not None:
                found.append((owner, tokens[j]))
    found.sort(key=lambda each: each[0])
    return [transcript.words[place]._replace(text=token) for place, token in found]
