"""Verbalisation: numerals, signs and symbols as the English words most often said for them."""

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
CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro", "₹": "rupee", "₽": "ruble", "¢": "cent"}
_SYMBOLS = {
    **{sign: f"{name}s" for sign, name in CURRENCIES.items()},
    "%": "percent",
    "‰": "per mille",
    "&": "and",
    "@": "at",
    "°": "degrees",
    "§": "section",
    "+": "plus",
    "−": "minus",
    "±": "plus or minus",
    "×": "times",
    "÷": "divided by",
    "=": "equals",
    "≠": "not equal to",
    "≤": "at most",
    "≥": "at least",
    "≈": "about",
    "²": "squared",
    "³": "cubed",
    "√": "root",
    "∞": "infinity",
    "#": "sharp",
    "♭": "flat",
    "¥": "yen",
    "₩": "won",
}
# Signs that are said only before a number.
_PREFIXES = {
    "-": "minus",
    "#": "number",
    "<": "less than",
    ">": "more than",
    "~": "about",
    "*": "times",
    "^": "to the power of",
}
# Over any other number, a stroke is more often in a date, or in `24/7`, and is not said.
_DENOMINATORS = {*range(2, 11), 12, 16, 32, 64, 100}
_MONEY, _SIGNS = (re.escape("".join(signs)) for signs in (CURRENCIES, [*_SYMBOLS, *_PREFIXES]))
PIECE = re.compile(
    r"(?<![\d/])(?P<numerator>\d\d?)/(?P<denominator>\d{1,3})(?![\d/])(?:(?:st|nd|rd|th)s?)?"
    r"|(?P<units>\d{1,9})?(?P<glyph>[¼-¾⅐-⅞])"
    rf"|(?P<currency>[{_MONEY}])?(?P<whole>\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+|(?<!\d)(?=\.\d))"
    r"(?:[.,](?P<decimals>\d+)|:(?P<minutes>\d\d)(?!\d)|(?P<ending>st|nd|rd|th|'?s)(?![^\W\d]))?"
    rf"|(?P<sign>[{_SIGNS}])(?P<before_number>(?=[{_MONEY}]?\.?\d))?"
    rf"|(?P<letters>[^\d/¼-¾⅐-⅞{_SIGNS}]+)"
)

DIGIT_WORDS = _SMALL[:10]
WORDS = (  # All that `spoken` adds, apart from regular plurals.
    *_ORDINALS,
    *_ORDINALS.values(),
    *_PLURALS.values(),
    *CURRENCIES.values(),
    *" ".join([*_SYMBOLS.values(), *_PREFIXES.values()]).split(),
    *("oh", "point", "o'clock", "half", "quarter"),
)


def spoken(word: str) -> list[str]:
    """Split a word such as `mp3`, `-$20` or `c#` into its letters and the words for the rest."""
    return [each for piece in PIECE.finditer(word) for each in said(piece)]


def said(piece: re.Match[str]) -> list[str]:
    """Return the commonest reading of one match of `PIECE`."""
    if piece["numerator"]:
        return _fraction(int(piece["numerator"]), int(piece["denominator"]))
    if piece["glyph"]:
        words = [*_cardinal(int(piece["units"])), "and"] if piece["units"] else []
        return words + _fraction(
            *map(int, unicodedata.normalize("NFKC", piece["glyph"]).split("⁄"))
        )
    if piece["whole"] is not None:
        return _numeral(piece)
    if (sign := piece["sign"]) in _PREFIXES and _leads_number(piece):
        return _PREFIXES[sign].split()
    return _SYMBOLS.get(sign, "").split() if sign else [piece["letters"]]


def inflected(words: list[str], ending: str) -> list[str]:
    """Return a number's words with the ending of `1990s` or of `21st`."""
    *others, last = words
    is_plural = ending[-1] == "s"
    return [*others, _PLURALS.get(last, f"{last}s") if is_plural else _ORDINALS.get(last, last)]


def _leads_number(sign: re.Match[str]) -> bool:
    """Tell the sign of `-5` or `#1` from that of `covid-19` or `c#7`."""
    follows_word = sign.string[: sign.start()][-1:].isalnum()
    return sign["before_number"] is not None and not (follows_word and sign[0] in "-#")


def _fraction(numerator: int, denominator: int) -> list[str]:
    if not 0 < numerator < denominator or denominator not in _DENOMINATORS:
        return _cardinal(numerator) + _cardinal(denominator)
    *tens, last = ["hundred"] if denominator == 100 else _cardinal(denominator)
    part = {2: "half", 4: "quarter"}.get(denominator, _ORDINALS[last])
    return [*_cardinal(numerator), *tens, part + "s" * (numerator > 1)]


def _numeral(piece: re.Match[str]) -> list[str]:
    digits, ending = piece["whole"].replace(",", ""), piece["ending"]
    if not 0 < len(digits) <= 15 or (digits[1:] and int(digits[0]) == 0 and not piece["minutes"]):
        words = _one_by_one(digits)
    elif piece[0].rstrip("'s") == digits and (
        1100 <= int(digits) < 2000 or 2010 <= int(digits) < 2100
    ):
        words = _cardinal(int(digits) // 100) + _pair(int(digits) % 100, "hundred")  # A year.
    else:
        words = _cardinal(int(digits))
    if ending:
        words = inflected(words, ending)
    if piece["minutes"]:
        words += _pair(int(piece["minutes"]), "o'clock")
    decimals, currency = piece["decimals"] or "", CURRENCIES.get(piece["currency"])
    cents = decimals if currency and digits and len(decimals) == 2 else ""
    if decimals and not cents:
        words += ["point", *_one_by_one(decimals)]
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
