"""Numerals and symbols as English words."""

import re
import unicodedata

_SMALL = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen"),
    "nineteen",
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = {10**12: "trillion", 10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_ORDINALS = {
    **{word: f"{word}th" for word in (*_SMALL, *_SCALES.values())},
    **{word: f"{word[:-1]}ieth" for word in _TENS},
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
_PLURALS = {word: f"{word[:-1]}ies" for word in _TENS} | {"six": "sixes"}
_CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
_SYMBOLS = {"%": "percent", "&": "and", "+": "plus", "=": "equals", "@": "at", "°": "degrees"}
_PIECE = re.compile(
    r"(?P<currency>[$£€])?(?P<whole>\d{1,3}(?:,\d{3})+(?!\d)|\d+)"
    r"(?:[.,](?P<fraction>\d+)|:(?P<minutes>\d\d)(?!\d)|(?P<ending>st|nd|rd|th|'?s)(?![^\W\d]))?"
    r"|(?P<symbol>[$£€%&+=@°])|[^\d$£€%&+=@°]+"
)

DIGIT_WORDS = _SMALL[:10]
WORDS = (
    *_ORDINALS,
    *_ORDINALS.values(),
    *_PLURALS.values(),
    *_SYMBOLS.values(),
    *(name + ending for name in _CURRENCIES.values() for ending in ("", "s")),
    *("oh", "point", "o'clock"),
)


def spoken(word: str) -> list[str]:
    """Split a word such as `mp3` or `$20` into its letters and the words for the rest."""
    words = []
    for piece in _PIECE.finditer(word):
        if piece["whole"]:
            words += _numeral(piece)
        elif symbol := piece["symbol"]:
            words.append(_SYMBOLS.get(symbol) or f"{_CURRENCIES[symbol]}s")
        else:
            words.append(piece[0])
    return words


def _numeral(piece: re.Match[str]) -> list[str]:
    digits, ending = piece["whole"].replace(",", ""), piece["ending"]
    if len(digits) > 15 or (len(digits) > 1 and int(digits[0]) == 0 and not piece["minutes"]):
        words = _one_by_one(digits)
    elif piece[0].rstrip("'s") == digits and (
        1100 <= int(digits) < 2000 or 2010 <= int(digits) < 2100
    ):
        words = _cardinal(int(digits) // 100) + _pair(int(digits) % 100, "hundred")  # A year.
    else:
        words = _cardinal(int(digits))
    if ending:
        last = words.pop()
        words.append(_PLURALS.get(last, f"{last}s") if ending[-1] == "s" else _ORDINALS[last])
    if piece["minutes"]:
        words += _pair(int(piece["minutes"]), "o'clock")
    fraction, currency = piece["fraction"] or "", _CURRENCIES.get(piece["currency"])
    cents = fraction if currency and len(fraction) == 2 else ""
    if fraction and not cents:
        words += ["point", *_one_by_one(fraction)]
    if currency:
        words.append(currency if words == ["one"] else f"{currency}s")
    return words + (_cardinal(int(cents)) if cents and int(cents) else [])


def _one_by_one(digits: str) -> list[str]:
    return [_SMALL[unicodedata.digit(digit)] for digit in digits]


def _pair(number: int, nothing: str) -> list[str]:
    """Say the last two digits of a year or a time."""
    return ["oh"] * (number < 10) + _cardinal(number) if number else [nothing]


def _cardinal(number: int) -> list[str]:
    if number < 20:
        return [_SMALL[number]]
    scale = next((scale for scale in _SCALES if number >= scale), 10)
    many, rest = divmod(number, scale)
    words = [_TENS[many - 2]] if scale == 10 else [*_cardinal(many), _SCALES[scale]]
    return words + (_cardinal(rest) if rest else [])
