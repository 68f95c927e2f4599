"""The words for numbers in some ninety languages, and telling which language a text's are in.

They come from the Unicode CLDR's rule-based number formats, through `unicode-rbnf`.
"""

from collections.abc import Container, Iterable
from contextlib import suppress
from decimal import Decimal
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from phonotrellis.lexicon.text.normalising import fold
from phonotrellis.lexicon.text.numerals import spoken

if TYPE_CHECKING:
    from unicode_rbnf import RbnfEngine

ENGLISH = "en"
CARDINAL, ORDINAL, YEAR = "cardinal", "ordinal", "year"
_TELLING = (*range(1, 13), 20, 30, 100, 1000)  # The numbers that any text is likeliest to have.
_LEAST_FOUND, _SURE = 3, 8  # How many of them a vocabulary must have.
_MOST_LANGUAGES = 3


class Languages(NamedTuple):
    """The `codes` of the languages whose numbers fit best, if any, and whether that is `sure`."""

    codes: tuple[str, ...] = ()
    sure: bool = False


def codes() -> list[str]:
    """Return the codes of the languages that have number words."""
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.get_supported_languages()


@lru_cache(4096)
def forms(number: int | Decimal, language: str, kind: str = CARDINAL) -> tuple[str, ...]:
    """Return a number in each gender and case that a language has, the plainest first."""
    from unicode_rbnf.engine import RbnfError

    engine, found = _engine(language), []
    for name in _rule_sets(language, kind):
        with suppress(RbnfError, RecursionError):  # Not every rule set reaches every number.
            found.append("".join(engine.iter_format_number(number, name)).replace("\xad", ""))
    return tuple(text for text in dict.fromkeys(found) if not any(map(str.isdecimal, text)))


def languages_of(known: Container[str], words: Iterable[str]) -> Languages:
    """Tell the language by the number words in a dictionary and among some normalised words."""
    if sum(spoken(str(number))[-1] in known for number in _TELLING) >= _SURE:
        return Languages((ENGLISH,), sure=True)
    seen = set(words)

    def has(text: str) -> bool:
        is_telling = len(text) > 2 or not text.isascii()  # `un` turns up in any language.
        return is_telling and all(word in seen or word in known for word in fold(text).split())

    found = {
        code: sum(any(map(has, forms(number, code))) for number in _TELLING)
        for code in sorted(codes(), key=lambda code: (code != ENGLISH, "_" in code))
        if not code.startswith(f"{ENGLISH}_")
    }
    if (most := max(found.values())) < _LEAST_FOUND:
        return Languages()
    best = [code for code, count in found.items() if count == most]
    return Languages(tuple(best[:_MOST_LANGUAGES]), most >= _SURE)


@cache
def _engine(language: str) -> "RbnfEngine":
    from unicode_rbnf import RbnfEngine

    return RbnfEngine.for_language(language)


@cache
def _rule_sets(language: str, kind: str) -> list[str]:
    return [
        name
        for name, rules in _engine(language).rulesets.items()
        if name.startswith("spellout") and not rules.is_private and "financial" not in name
        if kind == (YEAR if YEAR in name else ORDINAL if ORDINAL in name else CARDINAL)
    ]
