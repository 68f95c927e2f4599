"""Every usual way to say a numeral, a time, a sum of money or a measure, the commonest first.

Each reading is words with spaces between. In English all of it is known. In other languages only
the numbers are, and `NOISE` stands for the name of a sign or a unit.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice, product

from phonotrellis.lexicon.text import numerals
from phonotrellis.lexicon.text.number_words import CARDINAL, ENGLISH, ORDINAL, YEAR, forms

NOISE = "<spn>"  # Speech that no words are known for.
_MOST_READINGS = 40
_MOST_DIGITS = 15
_MOST_CHARACTERS = 60
_LAST_DAY = 31
_ROMAN = re.compile("m{0,3}(?:cm|cd|d?c{0,3})(?:xc|xl|l?x{0,3})(?:ix|iv|v?i{0,3})")
_ROMAN_VALUES = dict(zip("ivxlcdm", (1, 5, 10, 50, 100, 500, 1000), strict=True))
_DATE = re.compile(r"(\d\d?)([/.])(\d\d?)\2(\d\d|\d{4})")
_SUM = re.compile(r"(?P<currency>[$£€₹₽])(?P<amount>\d[\d.,]*)(?P<scale>k|m|mn|b|bn|tn)?")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_SCALES = {"k": "thousand", "m": "million", "b": "billion", "t": "trillion"}
_COINS = {"$": "cents", "£": "pence", "€": "cents", "₹": "paise", "₽": "kopecks"}
_SIGNS = {"minus": "negative", "number": "hash", "times": "by", "degrees": "degree"}
# `(s)` is said after any number but 1, unless the measure describes a noun.
_UNITS = {
    "mm": "millimeter(s)",
    "cm": "centimeter(s)",
    "m": "meter(s)|million|minute(s)|mile(s)",
    "km": "kilometer(s)|k",
    "ft": "feet|foot",
    "yd": "yard(s)",
    "mi": "mile(s)",
    "mg": "milligram(s)",
    "g": "gram(s)",
    "kg": "kilogram(s)|kilo(s)",
    "lb": "pound(s)",
    "lbs": "pound(s)",
    "oz": "ounce(s)",
    "ml": "milliliter(s)",
    "l": "liter(s)",
    "ms": "millisecond(s)",
    "s": "second(s)",
    "sec": "second(s)",
    "min": "minute(s)",
    "h": "hour(s)",
    "hr": "hour(s)",
    "hrs": "hour(s)",
    "mph": "mile(s) per hour|mile(s) an hour",
    "kph": "kilometer(s) per hour|kilometer(s) an hour",
    "hz": "hertz",
    "khz": "kilohertz",
    "mhz": "megahertz",
    "ghz": "gigahertz",
    "db": "decibel(s)",
    "kb": "kilobyte(s)",
    "mb": "megabyte(s)|meg(s)",
    "gb": "gigabyte(s)|gig(s)",
    "tb": "terabyte(s)",
    "v": "volt(s)",
    "w": "watt(s)",
    "kw": "kilowatt(s)",
    "kwh": "kilowatt hour(s)",
    "c": "celsius|centigrade|cent(s)",
    "f": "fahrenheit",
    "k": "k|thousand",
    "bn": "billion",
    "x": "times|by",
    "am": "a m",
    "pm": "p m",
}


def is_numeral(word: str) -> bool:
    """Whether a normalised word has a digit or a symbol that is said."""
    return not word.isalpha() and any(not p["letters"] for p in numerals.PIECE.finditer(word))


def readings(word: str, language: str) -> list[str]:
    """Return the ways to say a numeral, given as a normalised word."""
    if len(word) > _MOST_CHARACTERS:
        return [NOISE]
    if language != ENGLISH and re.fullmatch(rf"-\d{{1,{_MOST_DIGITS}}}", word):
        return list(forms(int(word), language)) or [NOISE]
    if language != ENGLISH:
        return _joined(_foreign(piece, language) for piece in numerals.PIECE.finditer(word))
    if (money := _SUM.fullmatch(word)) and money["scale"]:
        return _joined(large_sum(word[: money.start("scale")], _SCALES[money["scale"][0]]) or ())
    pieces = list(numerals.PIECE.finditer(word))
    said = _joined(map(_english, pieces, [None, *pieces]))
    return _distinct([*said[:1], *_dates(word), *said[1:]])


def large_sum(word: str, scale: str) -> tuple[list[str], list[str]] | None:
    """Return the readings of both words of `$5 million`, or None if these are not such a pair."""
    if not (money := _SUM.fullmatch(word)) or money["scale"] or scale not in _SCALES.values():
        return None
    name = numerals.CURRENCIES[money["currency"]]
    ordinals = _ordinals(int(money["amount"][:2].rstrip(".,")))
    amounts = [way for way in readings(money["amount"], ENGLISH) if way not in ordinals]
    return amounts, [f"{scale} {name}s", f"{scale} {name}", scale]


def unit_readings(unit: str, amount: str) -> list[str]:
    """Return the English for the abbreviation of a unit, after a numeral, if it is one."""
    endings = ("", "s") if amount == "1" else ("s", "")
    names = _UNITS[unit].split("|") if unit in _UNITS else []
    return _distinct(name.replace("(s)", ending) for name in names for ending in endings)


def rate_readings(unit: str) -> list[str]:
    """Return the English for a unit under a stroke, as the `h` of `km/h`."""
    names = unit_readings(unit, "1")[:1]
    return [f"{link} {name}" for name in names for link in ("per", "an" if unit == "h" else "a")]


def roman_readings(word: str, language: str) -> list[str]:
    """Return the ways to say a Roman numeral, or none if the word is not one."""
    if not word or not _ROMAN.fullmatch(word):
        return []
    values = [_ROMAN_VALUES[letter] for letter in word]
    number = sum(-v if v < after else v for v, after in zip(values, [*values[1:], 0], strict=True))
    if language != ENGLISH:
        return _distinct(_alternating(forms(number, language, k) for k in (CARDINAL, ORDINAL)))
    return _distinct([*_whole(str(number))[:3], *_ordinals(number)])


def _joined(parts: Iterable[Sequence[str]]) -> list[str]:
    """Return the commonest ways to take one reading from each part."""
    ranked = [(0, "")]
    for part in parts:
        longer = ((r + n, f"{old} {new}") for r, old in ranked for n, new in enumerate(part))
        ranked = sorted(longer, key=lambda each: each[0])[:_MOST_READINGS]
    return _distinct(text for _, text in ranked)


def _distinct(texts: Iterable[str]) -> list[str]:
    tidy = dict.fromkeys(" ".join(text.split()) for text in texts)
    return list(islice(filter(None, tidy), _MOST_READINGS))


def _alternating(lists: Iterable[Sequence[str]]) -> Iterator[str]:
    """Yield the first of each list, then the second of each, and so on."""
    ranked = sorted((pair for each in lists for pair in enumerate(each)), key=lambda p: p[0])
    return (text for _, text in ranked)


def _foreign(piece: re.Match[str], language: str) -> list[str]:
    if letters := piece["letters"]:  # An ending that the number already has, or a unit.
        return ["", NOISE] if piece.start() else [letters]
    digits = (piece["whole"] or "").replace(",", "")
    if not 0 < len(digits) <= _MOST_DIGITS:
        return [NOISE]
    number, decimals, minutes = int(digits), piece["decimals"], piece["minutes"]
    ways = [forms(number, language, kind) for kind in (CARDINAL, YEAR, ORDINAL)]
    plain = ways[0][:2]
    if minutes:
        after = forms(int(minutes), language)[:1] if int(minutes) else [""]
        said = [f"{hour} {NOISE} {rest}" for hour in plain for rest in after]
    elif decimals or digits != piece["whole"]:  # A point or a comma may also group thousands.
        whole, *groups = re.findall(r"\d+", piece[0])
        rest = "".join(groups)[:_MOST_DIGITS]
        grouped = forms(int(whole + rest), language) if len(rest) % 3 == 0 else ()
        said = [*_alternating([grouped, forms(Decimal(f"{whole}.{rest}"), language)])]
        said += _joined([forms(int(whole), language)[:1], [NOISE], forms(int(rest), language)[:1]])
    else:
        one_by_one = _joined(forms(int(digit), language)[:1] for digit in digits)
        # The `one` of a hundred or a thousand is often left out.
        is_round_one = digits[0] == "1" and len(digits) in (3, 4)
        split = (text.partition(" ") for text in _alternating(ways) if is_round_one)
        short = [rest for first, _, rest in split if first in forms(1, language)]
        said = [*_alternating([*ways, short, one_by_one])]
    return _joined([said or [NOISE], [NOISE if piece["currency"] else ""]])


def _english(piece: re.Match[str], before: re.Match[str] | None) -> list[str]:
    usual = " ".join(numerals.said(piece))
    if letters := piece["letters"]:
        bare = letters.strip(".:'")
        spelt = [" ".join(bare)] if bare.isalpha() and len(bare) <= 3 else []
        return [*(unit_readings(bare, before[0]) if before else []), bare, *spelt]
    if piece["sign"]:
        return [usual, _SIGNS.get(usual, usual)]
    if piece["numerator"]:
        pair = [_whole(piece["numerator"])[:1], _whole(piece["denominator"])[:1]]
        links = _joined([pair[0], ["over", "out of", "slash", ""], pair[1]])
        return [*_fractions(usual), *links]
    if piece["glyph"]:
        return _fractions(usual)
    digits = piece["whole"].replace(",", "")
    if len(digits) > _MOST_DIGITS:
        return _one_by_one(digits)
    if piece["ending"]:
        said = [" ".join(numerals.inflected(w.split(), piece["ending"])) for w in _whole(digits)]
        other = f"{_whole(digits)[0]} seconds" if piece["ending"] == "s" else f"the {usual}"
        return [usual, other, *said]
    if piece["minutes"] and digits:
        return [usual, *_times(int(digits), int(piece["minutes"]))]
    if piece["currency"]:
        return [usual, *_sums(digits, piece["decimals"] or "", piece["currency"])]
    if piece["decimals"]:
        return [usual, *_decimals(digits, piece["decimals"])]
    is_day = piece.string == digits and 0 < int(digits) <= _LAST_DAY
    return [usual, *_whole(digits), *(_ordinals(int(digits)) if is_day else [])]


def _cardinals(number: int, kind: str = CARDINAL) -> list[str]:
    """With and without `and`, and with `a hundred` for `one hundred`."""
    said = [re.sub("[-,]", " ", text) for text in forms(number, ENGLISH, kind)]
    return said + [f"a {text[4:]}" for text in said if text.startswith("one ")]


def _ordinals(number: int) -> list[str]:
    return _joined([["", "the"], _cardinals(number, ORDINAL)[:1]])


def _whole(digits: str) -> list[str]:
    """As a cardinal, in hundreds, in pairs as a year is, and digit by digit."""
    number, (hundreds, rest) = int(digits), divmod(int(digits), 100)
    said = _cardinals(number)
    if 1 <= hundreds <= 99:
        links = ["", "hundred", "hundred and"] if rest else ["hundred"]
        tails = [_pair(rest), *_cardinals(rest)[:1] * 2] if rest else [""]
        head = _cardinals(hundreds)[0]
        said += [f"{head} {link} {tail}" for link, tail in zip(links, tails, strict=True)]
    return _distinct([*said, *_one_by_one(digits), "nought" if digits == "0" else ""])


def _pair(number: int) -> str:
    return "oh " * (number < 10) + _cardinals(number)[0]


def _one_by_one(digits: str) -> list[str]:
    plain = " ".join(_cardinals(int(digit))[0] for digit in digits)
    said = [plain, plain.replace("zero", "oh")]
    return _distinct(said + [re.sub(r"\b(\w+) \1\b", r"double \1", text) for text in said])


def _fractions(usual: str) -> list[str]:
    short = re.sub(r"\bone (\w+)$", r"a \1", usual)
    return [usual, short, re.sub("^a half", "half", short), usual.replace("quarter", "fourth")]


def _decimals(digits: str, decimals: str) -> list[str]:
    heads = _cardinals(int(digits)) if digits.strip("0") else ["zero", "", "oh", "nought"]
    tails = [f"point {text}" for text in _one_by_one(decimals)[:2]]
    if len(decimals) == 2:  # As a version, a price or a time.
        tails += [_pair(int(decimals)), f"point {_cardinals(int(decimals))[0]}"]
    return _joined([heads, tails + ["and a half"] * (decimals.rstrip("0") == "5")])


def _sums(digits: str, decimals: str, sign: str) -> list[str]:
    name = numerals.CURRENCIES[sign]
    names = [f"{name}s", name, ""]
    if decimals and len(decimals) != 2:
        return _joined([_decimals(digits, decimals), names])
    amounts = _whole(digits)[:6] + ["a"] * (digits == "1") if digits.strip("0") else []
    if not decimals.strip("0"):
        return _joined([amounts or ["zero"], names[:2]]) + _whole(digits or "0")[:4]
    cents, coins = _cardinals(int(decimals))[0], _COINS.get(sign, "")
    if not amounts:
        return [f"{cents} {coins}", cents]
    tails = [f"{link} {cents} {coins}" for link in ("and", "")] + [cents]
    return _joined([amounts, names[:2], tails]) + _joined([amounts[:2], [_pair(int(decimals))]])


def _times(hour: int, minutes: int) -> list[str]:
    """By the 24-hour clock and the 12-hour one."""
    hours = _distinct(_cardinals(each)[0] for each in (hour, (hour - 1) % 12 + 1))
    if not minutes:
        names = {0: ["midnight"], 12: ["noon"]}.get(hour, [])
        return _joined([hours, ["o'clock", "", "hundred"]]) + names

    def span(length: int) -> list[str]:
        named = {15: ["quarter", "a quarter"], 30: ["half"]}.get(length, [])
        return named + _joined([_cardinals(length)[:1], ["", "minutes"]])

    said = _joined([[*hours, *[f"oh {hours[0]}"] * (hour < 10)], [_pair(minutes)]])
    if 30 < minutes < 60:
        return said + _joined([span(60 - minutes), ["to"], _cardinals(hour % 12 + 1)])
    return said + _joined([span(minutes), ["past", "after"], hours[-1:]])


def _dates(word: str) -> Iterator[str]:
    """With the month first and with the day first, where either can be meant."""
    if not (date := _DATE.fullmatch(word)):
        return
    years = _distinct([" ".join(numerals.spoken(date[4])), *_whole(date[4])])[:3]
    orders = (int(date[1]), int(date[3])), (int(date[3]), int(date[1]))
    for year, (month, day) in product(years, orders):
        if 0 < month <= len(_MONTHS) and 0 < day <= _LAST_DAY:
            for nth in _ordinals(day):
                yield f"{_MONTHS[month - 1]} {nth} {year}"
                yield f"{nth} of {_MONTHS[month - 1]} {year}"
