"""Graphemic pronunciations: letters as phones, for languages that have no dictionary.

After Killer, Stüker and Schultz (2003), "Grapheme based speech recognition". As in Gales, Knill
and Ragni (2015), Unicode's character names split syllabic signs into shared units.
"""

import os
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon import arrays as stored
from phonotrellis.lexicon.arrays import Arrays
from phonotrellis.lexicon.pronunciation.dictionary_file import split_lines
from phonotrellis.lexicon.pronunciation.segments import (
    APOSTROPHE,
    HYPHEN,
    Letter,
    nearest,
    segments,
)
from phonotrellis.lexicon.text.files import read_text
from phonotrellis.lexicon.text.letters import Letters, capitals_in, contrasting_capitals, is_unusual
from phonotrellis.lexicon.text.normalising import fold

_MAX_BYTES = 16 << 20
_MAX_RULE_LETTERS = 64
_ARROWS = (("=",), ("->",), ("=>",), ("→",))

# The signs of `-5`, `1/2` and `c#` are said, so each has a phone, as a digit does.
_SIGNS = {"-": "−", "/": "/", "*": "×", "#": "♯"}
_MUTE = {"'": APOSTROPHE, "-": HYPHEN}
_SIGN_IN_PLACE = re.compile(r"(?<!\w)-\W?\d|(?<=\d)[/*]\d|#\d|(?<=\b\w)#")
_CLITIC = re.compile(r"(?<=.)=\D")  # Its boundary, by the Leipzig glossing rules.
_TONES = "\u0300\u0301\u0303\u0309\u0323"  # The marks that Vietnamese stacks on other marks.
_UNSOUNDED = re.compile(
    r"VIRAMA|AL-LAKUNA|NUKTA|SUKUN|SHADDA|DAGESH|HEBREW ACCENT|METEG|S[HI]+N DOT|COENG|ASAT"
    r"|CHARACTER MAI |TONE MAI|THANTHAKHAT|MAITAIKHU|VARIATION SELECTOR|CHOSEONG IEUNG"
)
_SYLLABLE = re.compile(
    r"(?:(?:HIRA|KATA)[GK]ANA LETTER|CHEROKEE (?:SMALL )?LETTER|CANADIAN SYLLABICS"
    r"|(?:ETHIOPIC|VAI) SYLLABLE) (?:.* )?([^AEIOU ]*?)([AEIOU]*|(?<=[^ ])V)"
)
_PINYIN = re.compile("([^aeiou]*)(.*)", re.IGNORECASE)  # The initial and the final.
_INDIC = range(0x900, 0xD80)  # Devanagari to Malayalam: blocks of 128 with one layout.
_DROPS_LAST_VOWEL = range(0x900, 0xB00)  # Devanagari, Bengali, Gurmukhi and Gujarati.
# Thai and Lao vowels, said after the consonant.
_WRITTEN_FIRST = re.compile("([เ-ไເ-ໄ])([ก-ฮກ-ຮ])")


class Spelling:
    """Pronounces a word by its letters.

    `rules` maps letters to the phones that they stand for, as a sequence or as one string with
    spaces; no phones means silent. `^` and `$` tie a rule to the start or end of a word. Unless
    `segmented`, as in models of format 1, each modifier, tone and second accent is a phone.
    """

    def __init__(
        self, rules: Mapping[str, Sequence[str]] | None = None, *, segmented: bool = True
    ) -> None:
        typed = [
            (letters, tuple((sound if isinstance(sound, str) else " ".join(sound)).split()))
            for letters, sound in (rules or {}).items()
        ]
        self._capitals, self._segmented = contrasting_capitals(typed), segmented
        self.rules: Mapping[str, tuple[str, ...]] = {
            fold(letters, self._capitals): phones for letters, phones in typed
        }
        for letters in self.rules:
            _check_letters(letters, repr(letters[:40]))
        self._table = {self._plain(letters): phones for letters, phones in self.rules.items()}
        self._longest = max(map(len, self.rules), default=0)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> "Spelling":
        """Read lines of letters and then their phones, or `-` where they are silent."""
        rules: dict[str, tuple[str, ...]] = {}
        for number, head, fields in split_lines(read_text(path, max_bytes=_MAX_BYTES)):
            if head.startswith(("#", ";;", "//")):
                continue
            where, phones = f"{path}:{number}", fields[1:] if fields[:1] in _ARROWS else fields
            _check_letters(fold(head), where)
            if not phones:
                raise PhonotrellisError(
                    f"{where}: {head!r} has no phones;"
                    f" write `{head} {head}` for one sound, or `{head} -` if it is silent"
                )
            phones = () if phones == ("-",) else phones
            if rules.setdefault(fold(head, capitals_in(head)), phones) != phones:
                raise PhonotrellisError(f"{where}: a second rule for {head!r}; keep one of them")
        if not rules:
            raise PhonotrellisError(f"{path}: no rules; write letters and then their phones")
        return cls(rules)

    @property
    def letters(self) -> Letters:
        """What the rules make a letter, and normalising must therefore keep."""
        sounded = (rule for rule, phones in self.rules.items() if phones or capitals_in(rule))
        return Letters(tuple(filter(is_unusual, sounded)))

    def pronounce(self, word: str, phones: Collection[str] | None = None) -> tuple[str, ...]:
        """Return a word's phones, taking the longest rule at each place. It may have none.

        If a model's `phones` are given, the nearest of them stands for each one that they lack.
        """
        word = self._plain(word)
        letters: list[Letter] = []
        place = unruled = 0
        while place < len(word):
            if rule := self._rule_at(word, place):
                letters += map(Letter, _sounds(word, unruled, place))
                letters += (Letter(sound, ruled=True) for sound in rule[1])
                place = unruled = rule[0]
                letters += map(Letter, _inherent_vowel(word, place - 1) if rule[1] else [])
            else:
                place += 1
        letters += map(Letter, _sounds(word, unruled, len(word)))
        if self._segmented:
            said = segments(letters)
        else:
            said = [sound for sound, ruled in letters if ruled or sound not in _MUTE.values()]
        return tuple(said if phones is None else (p for s in said for p in nearest(s, phones)))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Return the rules as plain arrays, for a model file."""
        lines = (" ".join([letters, *phones]) for letters, phones in self.rules.items())
        flag = {"segmented": np.ones(1, bool)} if self._segmented else {}
        return {"rules": stored.pack_strings(lines), **flag}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Spelling":
        """Check and load what `to_arrays` returned."""
        lines = (line.partition(" ") for line in stored.unpack_strings(arrays, "rules"))
        rules = {letters: phones for letters, _, phones in lines}
        return cls(rules, segmented="segmented" in arrays)

    def _plain(self, letters: str) -> str:
        return fold(letters, self._capitals).replace(APOSTROPHE, "'")

    def _rule_at(self, word: str, start: int) -> tuple[int, tuple[str, ...]] | None:
        """Return where the best rule that begins at `start` ends, and its phones."""
        for end in range(min(len(word), start + self._longest), start, -1):
            if end < len(word) and _is_accent(word[end]) and word[end] not in self._table:
                continue  # A rule for `ɛ` is not one for `ɛ̃`.
            for before in ("^", "") if start == 0 else ("",):
                for after in ("$", "") if end == len(word) else ("",):
                    if (phones := self._table.get(before + word[start:end] + after)) is not None:
                        return end, phones
        return None


def _check_letters(letters: str, where: str) -> None:
    if letters.split() != [letters] or len(letters) > _MAX_RULE_LETTERS:
        raise PhonotrellisError(
            f"{where}: a rule takes 1 to {_MAX_RULE_LETTERS} letters, without spaces"
        )


def _sounds(word: str, start: int, end: int) -> list[str]:
    """Return the phones of a stretch of a word that no rule covers."""
    word = word[:start] + _WRITTEN_FIRST.sub(r"\2\1", word[start:end]) + word[end:]
    phones: list[str] = []
    place = start
    while place < end:
        stop = place + 1
        while stop < end and _is_accent(word[stop]):
            stop += 1
        letter = word[place:stop]
        if letter == "ー":  # The long vowel of kana.
            phones += phones[-1:]
        elif letter in "ゃゅょャュョ" and phones[-1:] == ["i"]:  # ki and small ya are kya.
            phones[-1:] = _letter_sounds(letter)
        elif letter in _SIGNS and _SIGN_IN_PLACE.match(word, place):
            phones.append(_SIGNS[letter])
        elif letter in _MUTE:
            phones.append(_MUTE[letter])
        elif letter == "=" and _CLITIC.match(word, place):
            phones.append(HYPHEN)
        elif place and "ሀ" <= letter < "ፘ" and ord(letter[0]) % 8 == 5:
            # Ethiopic's sixth order is mostly a bare consonant.
            phones += _letter_sounds(letter)[:1]
        else:
            phones += _letter_sounds(letter)
        phones += _inherent_vowel(word, stop - 1)
        place = stop
    return phones


def _is_accent(character: str) -> bool:
    return "\u0300" <= character <= "\u036f"


def _inherent_vowel(word: str, place: int) -> list[str]:
    """Return the unwritten vowel after an Indic consonant, unless a sign replaces or removes it."""
    code = ord(word[place])
    if code not in _INDIC or not (0x15 <= code % 128 <= 0x39 or code % 128 == 0x3C):
        return []
    if place + 1 == len(word):
        silent = code in _DROPS_LAST_VOWEL and place > 0
    else:
        following = ord(word[place + 1])
        silent = following in _INDIC and 0x3A <= following % 128 <= 0x4D
    return [] if silent else [chr(code - code % 128 + 5)]


@cache
def _letter_sounds(letter: str) -> tuple[str, ...]:
    """Return the phones of one character and the accents on it."""
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if marks and all(map(_is_accent, marks)) and base.isalpha():
        # Further accents stand apart until the letters are joined into segments.
        first, *others = sorted(marks, key=lambda mark: mark in _TONES)
        return unicodedata.normalize("NFC", base + first), *(f"◌{mark}" for mark in others)
    name, category = unicodedata.name(letter[0], ""), unicodedata.category(letter[0])
    if name.startswith(("HANGUL SYLLABLE", "ARABIC LIGATURE")):
        parts = unicodedata.normalize("NFKD", letter[0])
        if parts != letter[0]:
            return tuple(phone for part in parts for phone in _letter_sounds(part))
    if _UNSOUNDED.search(name) or (category[0] in "ZC" and category not in ("Co", "Cn")):
        return ()
    if category[0] == "P" and letter not in "%&@:‰§":
        return ()
    if category == "Nd":
        return (str(unicodedata.digit(letter[0])),)
    if name.startswith("CJK UNIFIED") and (syllable := _PINYIN.fullmatch(anyascii(letter[0]))):
        # Capitals keep these apart from the sounds of any kana or Latin letters beside them.
        return tuple(part.upper() for part in syllable.groups() if part)
    if name.endswith("SMALL TU"):  # The pause before a doubled consonant.
        return ("q",)
    if syllable := _SYLLABLE.fullmatch(name):
        return tuple(part.lower() for part in syllable.groups() if part)
    if name.startswith(("HANGUL CHOSEONG", "HANGUL JUNGSEONG", "HANGUL JONGSEONG")):
        jamo = name.split(" ", 2)[2].split("-")
        return tuple(_named(f"HANGUL LETTER {part}", letter[0]) for part in jamo)
    if ord(letter[0]) in _INDIC:
        name = name.replace("VOWEL SIGN", "LETTER")
    plain = _named(name.replace(" FINAL ", " "), letter[0])
    return (f"◌{plain}" if unicodedata.category(plain)[0] == "M" else plain,)


def _named(name: str, otherwise: str) -> str:
    try:
        return unicodedata.lookup(name)
    except KeyError:
        return otherwise
