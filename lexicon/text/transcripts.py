"""Transcripts as people type them: words, tags, and numerals that have several readings."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from phonotrellis.lexicon.text import readings as verbal
from phonotrellis.lexicon.text.letters import letters_of
from phonotrellis.lexicon.text.normalising import fold, normalise, tokenise
from phonotrellis.lexicon.text.number_words import ENGLISH, Languages, languages_of
from phonotrellis.lexicon.text.readings import NOISE
from phonotrellis.lexicon.text.tags import TAG, has_tags

Reading = tuple[str, ...]
_ROMAN = re.compile(r"\b(?:[IVXLCDM]{2,}|[ivx]{2,})\b|[^\W\dA-Z] [IVX]\b")
_PLAIN_MARKS = re.compile(r"[\s.,?!'-]+")
_SMALL_ROMAN = re.compile("[ivx]{2,}")
_DASHES = "-–"


class Choice(NamedTuple):
    """A normalised `word` that is said as one of some `readings`, the commonest first.

    `NOISE` in a reading is speech of any length. A tag has no readings: it is noise, or nothing.
    """

    word: str
    readings: tuple[Reading, ...] = ()


Token = str | Choice  # A plain word is said as it is written.


class TranscriptReader:
    """Cuts transcripts into tokens.

    Args:
        known: The dictionary. Its entry for a numeral is the only reading.
        texts: All the transcripts. Their words and the dictionary's tell the numerals' language.
        language: That language's code, if it need not be told.
        spelt_digits: Whether digits are phones, so that a numeral can also be said as it is spelt.
    """

    def __init__(
        self,
        known: Container[str],
        texts: Iterable[str],
        *,
        language: str = "",
        spelt_digits: bool = False,
    ) -> None:
        self._known, self._spelt_digits = known, spelt_digits
        self.languages = Languages((language,), sure=True) if language else Languages()
        plain = [TAG.sub(" ", text) if has_tags(text) else text for text in set(texts)]
        if not language and any(map(self.may_have_numerals, plain)):
            words = (word for text in plain for word in normalise(text, known))
            self.languages = languages_of(known, words)

    def tokens(self, text: str) -> list[Token]:
        """Return a transcript's tokens."""
        if not has_tags(text) and not self.may_have_numerals(text):
            words = normalise(text, self._known)
            if self._noises.isdisjoint(words):
                return [*words]
        return [token for _, token in self.typed(text)]

    def typed(self, text: str) -> list[tuple[str, Token]]:
        """Return each token after its spelling as typed, with the punctuation that touches it."""
        found: list[tuple[str, Token]] = []
        reached = 0
        for start, end, word in self._tags(text):
            found += self._between_tags(text[reached:start])
            found.append((" ".join(text[start:end].split()), Choice(word)))
            reached = end
        return found + self._between_tags(text[reached:])

    def may_have_numerals(self, text: str) -> bool:
        """A quick test, which is false only if no word has a choice of readings."""
        return bool(_ROMAN.search(text)) or verbal.is_numeral(_PLAIN_MARKS.sub("", text))

    @cached_property
    def _noises(self) -> frozenset[str]:
        return getattr(self._known, "noises", frozenset())

    def _tags(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Yield the span and the name of each tag that the dictionary does not make a word."""
        reached = 0
        for tag in TAG.finditer(text) if has_tags(text) else ():
            word = " ".join(fold(tag[0]).split())
            if word not in self._known or word in self._noises:
                start, end = tag.span()
                while start > reached and text[start - 1] in '"“«¿¡(':
                    start -= 1
                while text[end : end + 1] and text[end] in '.,;:!?"”»)':
                    end += 1
                yield start, end, word
                reached = end

    def _between_tags(self, text: str) -> list[tuple[str, Token]]:
        pairs = tokenise(text, self._known)
        found: list[tuple[str, Token]] = [
            (typed, Choice(word) if word in self._noises else word) for typed, word in pairs
        ]
        if self.may_have_numerals(text):
            for at, (typed, word) in enumerate(pairs):
                if word not in self._noises and (ways := self._ways(pairs, at, text.isupper())):
                    found[at] = typed, self._choice(word, ways)
        return found

    def _choice(self, word: str, ways: Iterable[str]) -> Token:
        readings = dict.fromkeys(filter(None, map(self._words, ways)))
        return word if set(readings) <= {(word,)} else Choice(word, tuple(readings))

    def _words(self, way: str) -> Reading:
        """Return a reading's words. It begins with noise only if it is nothing else."""
        parts = [normalise(part, self._known) for part in way.split(NOISE)]
        words = [word for part in parts if part for word in (*part, NOISE)]
        return tuple(words[: -1 if parts[-1] else None] or [NOISE] * (NOISE in way))

    def _ways(self, pairs: Sequence[tuple[str, str]], at: int, in_capitals: bool) -> list[str]:
        """Return the readings of one word among its neighbours, or none if it is ordinary."""
        (typed, word), (codes, sure) = pairs[at], self.languages
        before, after = pairs[max(0, at - 2) : at], "".join(w for _, w in pairs[at + 1 : at + 2])
        own = [word] * (word in self._known)
        if not self._is_numeral(word):
            if ways := self._roman(typed, word, [each for each, _ in before], in_capitals):
                return [word, *ways] if own or not _SMALL_ROMAN.fullmatch(word) else ways
            ways = self._after_numeral(word, before) if ENGLISH in codes else []
            return [*ways, word] if ways else []
        if ENGLISH in codes and not own and (pair := verbal.large_sum(word, after)):
            return pair[0]
        ways = own or [way for code in codes for way in verbal.readings(word, code)]
        if ENGLISH in codes and typed[-1] in _DASHES and after[:1].isdecimal():  # A range.
            ways = [f"{way} {link}" for way in ways for link in ("", "to")]
        if not own and not sure:
            ways += [" ".join(word)] * all(digit in self._known for digit in word)
            ways += [word] * self._spelt_digits + [NOISE]
        return ways

    def _is_numeral(self, word: str) -> bool:
        """Outside English, a digit after letters is a tone, and one before them may be a letter."""
        masked = letters_of(self._known).masked(word)
        if not verbal.is_numeral(masked):
            return False
        if self.languages.codes == (ENGLISH,):
            return True
        return not any(map(str.isalpha, masked[:1] if self.languages.codes else masked))

    def _roman(self, typed: str, word: str, before: list[str], in_capitals: bool) -> list[str]:
        is_strange = word not in self._known and bool(_SMALL_ROMAN.fullmatch(word))
        if in_capitals or word.upper() not in typed:
            is_roman = is_strange and self.languages.codes == (ENGLISH,)
        elif len(word) == 1:  # After a name, and not after the first word of `Then I left`.
            is_inside = word != "i" or (len(before) > 1 and before[0][-1].isalpha())
            name = "".join(before[-1:])
            is_roman = word in "ivx" and is_inside and name.istitle() and name.isalpha()
        else:
            is_roman = True
        codes = self.languages.codes if is_roman else ()
        return [way for code in codes for way in verbal.roman_readings(word, code)]

    def _after_numeral(self, word: str, before: Sequence[tuple[str, str]]) -> list[str]:
        """Return the readings of the last word of `$5 million`, `5 km` or `5 km/h`."""
        typed, last = before[-1] if before else ("", "")
        if last not in self._known and (pair := verbal.large_sum(last, word)):
            return pair[1]
        if typed.endswith("/") and any(self._is_numeral(each) for _, each in before):
            return verbal.rate_readings(word)
        return verbal.unit_readings(word, last) if last[-1:].isdecimal() else []


def word_of(token: Token) -> str:
    """Return a token's normalised spelling."""
    return token if isinstance(token, str) else token.word


def is_tag(token: Token) -> bool:
    """Whether a token need not be said at all."""
    return isinstance(token, Choice) and not token.readings


def may_be_noise(token: Token) -> bool:
    """Whether a token can be a noise alone, with no words."""
    return is_tag(token) or (NOISE,) in readings_of(token)


def has_noise(token: Token) -> bool:
    """Whether a noise can be any part of a token."""
    return not isinstance(token, str) and (is_tag(token) or any(NOISE in w for w in token.readings))


def readings_of(token: Token) -> tuple[Reading, ...]:
    """Return the ways to say a token: one for a plain word, and none for a tag."""
    return ((token,),) if isinstance(token, str) else token.readings


def spoken_words(tokens: Iterable[Token]) -> list[str]:
    """Return the words of each token's first reading, without any noise."""
    firsts = (reading for token in tokens for reading in readings_of(token)[:1])
    return [word for reading in firsts for word in reading if word != NOISE]


def possible_words(tokens: Iterable[Token]) -> Iterator[str]:
    """Yield the words of every reading."""
    for token in tokens:
        if isinstance(token, str):
            yield token
        else:
            yield from (word for way in token.readings for word in way if word != NOISE)
