"""An orthography's own letters: the marks, digits and capitals that normalising would lose."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, permutations

APOSTROPHES = "'`´‘’ʼ′"
_LEAST_SHARE = 0.01  # Of a dictionary's words. `pH` beside `ph` does not make a letter of H.
_MOST_ALIKE = 16  # Spellings that differ only in case, and are compared.

_Entries = Sequence[tuple[str, Sequence[str]]]  # Spellings as typed, and their phones.


@dataclass(frozen=True)
class Letters:
    """What spelling rules or a dictionary call a letter, where ordinary text does not.

    Attributes:
        ruled: The spellings that rules give a sound, and that have a mark, a digit or a capital.
        listed: The capitals that a dictionary's words keep.
    """

    ruled: tuple[str, ...] = ()
    listed: str = ""

    def __bool__(self) -> bool:
        return bool(self.ruled or self.listed)

    @cached_property
    def capitals(self) -> str:
        """The capitals that are not the same letter as their lower case."""
        return capitals_in("".join(self.ruled) + self.listed)

    @cached_property
    def apostrophe(self) -> str:
        """The form in which rules write the apostrophe, if they make it a letter."""
        return next((mark for mark in "ʼ'" if mark in "".join(self.ruled)), "")

    def masked(self, text: str) -> str:
        """Return text in which an `a` stands for each character of these letters."""
        if self._pattern is None or not any(map(str.isalnum, text)):
            return text
        return self._pattern.sub(lambda letter: "a" * len(letter[0]), text)

    @cached_property
    def _pattern(self) -> re.Pattern[str] | None:
        ways = []
        for rule in sorted(self.ruled, key=len, reverse=True):
            bare = without_anchors(rule)
            body = re.sub("['ʼ]", f"[{APOSTROPHES}]", re.escape(bare))
            before, after = rule != bare and rule[0] == "^", rule != bare and rule[-1] == "$"
            ways.append(r"(?<!\w)" * before + body + r"(?!\w)" * after)
        return re.compile("|".join(ways), re.IGNORECASE) if ways else None


_ORDINARY = Letters()


def letters_of(known: Container[str]) -> Letters:
    """Return the letters of a dictionary. A plain set of words has only the ordinary ones."""
    return getattr(known, "letters", _ORDINARY)


def without_anchors(rule: str) -> str:
    """Return a rule's letters without the `^` and `$` that tie it to the ends of a word."""
    return rule.removeprefix("^").removesuffix("$") or rule


def is_unusual(rule: str) -> bool:
    """Whether a rule's letters have any that normalising would drop, change or read as a number."""
    bare = without_anchors(rule)
    kinds = {unicodedata.category(character)[0] for character in bare}
    return not kinds <= {"L", "M"} or "ʼ" in bare or bare != bare.lower()


def capitals_in(text: str) -> str:
    """Return the distinct capitals of some text."""
    return "" if text == text.lower() else "".join(sorted(c for c in set(text) if c != c.lower()))


def contrasting_capitals(entries: _Entries, first: int = 0) -> str:
    """Return the capitals, from place `first` on, that alone tell two sounds or words apart."""
    sounds: dict[str, dict[str, set[tuple[str, ...]]]] = defaultdict(lambda: defaultdict(set))
    for spelling, phones in entries:
        sounds[spelling.lower()][spelling].add(tuple(phones))
    found = (
        mine
        for alike in sounds.values()
        if len(alike) > 1
        for one, other in permutations(islice(alike, _MOST_ALIKE), 2)
        if alike[one].isdisjoint(alike[other]) and not (first and one.isupper())
        for mine, theirs in zip(one[first:], other[first:], strict=False)
        if mine != theirs
    )
    return capitals_in("".join(found))


def dictionary_capitals(entries: _Entries) -> str:
    """Return the capitals that a dictionary uses as letters, as in `naTa` beside `nata`.

    `US` beside `us`, and `Polish` beside `polish`, show nothing of the kind.
    """
    mixed = [w for w, _ in entries if not (w.islower() or w.isupper()) and capitals_in(w[1:])]
    contrasting = contrasting_capitals(entries, first=1) if mixed else ""
    least = _LEAST_SHARE * len(entries)
    return "".join(c for c in contrasting if sum(c in word[1:] for word in mixed) >= least)
