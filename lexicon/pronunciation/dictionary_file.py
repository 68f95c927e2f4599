"""Pronunciation dictionaries, as CMU Sphinx, Kaldi, HTK, aligners and spreadsheets write them."""

import logging
import os
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import chain

from anyascii import anyascii

from phonotrellis.errors import PhonotrellisError, some
from phonotrellis.lexicon.pronunciation import dictionary_layout as layout
from phonotrellis.lexicon.pronunciation.dictionary_layout import Line
from phonotrellis.lexicon.text.files import read_text
from phonotrellis.lexicon.text.letters import dictionary_capitals
from phonotrellis.lexicon.text.normalising import fold
from phonotrellis.lexicon.text.tags import is_noise_entry

log = logging.getLogger(__name__)

Entry = tuple[str, tuple[str, ...], float]  # Word, phones, probability.

MAX_PHONES = 1000
_MAX_BYTES = 128 << 20
_MAX_LISTED = 20
_LONGEST_ROW = 500  # Enough to show what its columns hold.

_VOWELS = {
    *("AA", "AE", "AH", "AO", "AW", "AX", "AXR", "AY", "EH", "ER"),
    *("EY", "IH", "IX", "IY", "OW", "OY", "UH", "UW", "UX"),
}
_ARPABET = {*_VOWELS, *"BDFGKLMNPRSTVWYZ", "CH", "DH", "DX", "HH", "JH", "NG", "SH", "TH", "ZH"}
_PAUSES = ("sp", "sil")
_SYLLABLE = re.compile("[aeiouy][^aeiouy]|[^aeiouy][aeiouy]", re.IGNORECASE)
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_DECIMAL = re.compile(r"-?(\d*[.,]\d+|\d+\.|\d+(\.\d*)?(?=[eE]-\d))([eE][-+]?\d+)?")
_FIRST_CELL = re.compile(r"[^\s,;]++ *+([\t;]|(?<!\d),|,(?!\d))")
_HEADINGS = [  # Of the columns of words, probabilities and phones.
    re.compile(r"(head)?words?|letters?|graphemes?|spelling|orthography"),
    re.compile(r"prob(ability)?"),
    re.compile(r"phone(me)?s?|pronunciations?|transcriptions?|sounds?|ipa|arpabet"),
]
_TRAILING_COMMENT = re.compile(r"\s(#+|//|;;+)\s+\S.*|\s(#|//|;;+)[^\W\d]{2}.*")


def read_entries(
    path: str | os.PathLike[str],
    phones: Collection[str] | None,
    complain: Callable[[str], None] = log.warning,
) -> list[Entry]:
    """Return a file's usable entries, and `complain` of the rest."""
    text, source = read_text(path, max_bytes=_MAX_BYTES), str(path)
    lines = _without_comments(list(split_lines(text, source)))
    if "[" in text or "/" in text:
        lines = _without_brackets(lines, source)
    lines = layout.without_titles(lines, source)
    if 2 * text.count("\t") < len(lines):  # Otherwise a tab says where each headword ends.
        lines = _with_whole_headwords(lines)
    lines, probabilities = _take_probabilities(lines, source)
    layout.refuse_misplaced(lines, source)
    symbols = set(chain.from_iterable(fields for _, _, fields in lines))
    if not symbols.isdisjoint(_PAUSES):
        lines = _without_short_pauses(lines)
    unstressed = _without_stress(symbols, phones)
    lacking = set() if phones is None else {unstressed.get(s, s) for s in symbols} - set(phones)
    entries, faults = [], []
    typed = [(_VARIANT.sub("", h) if h[-1:] == ")" else h, fields) for _, h, fields in lines]
    capitals = dictionary_capitals(typed)
    for (number, _, _), (head, fields), probability in zip(
        lines, typed, probabilities, strict=True
    ):
        word = fold(head, capitals)
        if unstressed:
            fields = tuple(map(unstressed.get, fields, fields))
        if len(fields) > MAX_PHONES:
            raise PhonotrellisError(
                f"{source}:{number}: over the limit of {MAX_PHONES} phones; put one word on a line"
            )
        if not word:
            faults.append((number, " ".join(fields), "has no word before it"))
        elif not fields:
            faults.append((number, word, "has no phones"))
        elif word.split() != [word]:
            faults.append((number, word, "has a space in it; give each word its own entry"))
        elif lacking and not lacking.isdisjoint(fields) and not is_noise_entry(word, *fields):
            names = " ".join(dict.fromkeys(phone for phone in fields if phone in lacking))
            faults.append((number, word, f"has phones that the model lacks: {names}"))
        else:
            entries.append((word, fields, probability))
    _report(source, entries, faults, sorted(phones or ()) if lacking else [], complain)
    return entries


def split_lines(text: str, dictionary: str | None = None) -> Iterator[Line]:
    """Yield the number, first field and other fields of each line, without trailing comments.

    A spreadsheet's separators, quotation marks and header, with any title above it, are removed.
    Given the name of a `dictionary`, columns without a header are told apart by what they hold.
    """
    lines = unicodedata.normalize("NFC", text).split("\n")
    top = [line.strip() for line in lines[:200] if line.strip() and line[0] not in "#;"]
    separators = Counter(match[1] for line in top if (match := _FIRST_CELL.match(line)))
    usual = next((mark for mark, count in separators.items() if 2 * count > len(top)), None)
    header = _header(lines[:10]) or (_unheaded(lines, dictionary) if dictionary else None)
    first, separator, columns = header or (0, usual, [])
    for number, line in enumerate(lines[first:], first + 1):
        if "#" in line or "//" in line or ";;" in line:
            line = _TRAILING_COMMENT.sub("", line.strip())
        if separator and separator in line.rstrip():
            cells = _cells(line, separator)
            head, *cells = ["".join(cells[column : column + 1]) for column in columns] or cells
            fields = " ".join(cells).split()
            # Several cells after an empty one are an indented entry; one has lost its word.
            if head or (fields and sum(map(bool, cells)) == 1):
                fields.insert(0, head)
        else:
            fields = line.split()
        if fields:
            yield number, fields[0], tuple(map(sys.intern, fields[1:]))


def _header(lines: list[str]) -> tuple[int, str | None, list[int]] | None:
    """Return a header's line number, its separator, and the columns to read if not simply all."""
    for number, line in enumerate(lines, 1):
        separator = next((mark for mark in "\t;," if mark in line), None)
        names = _cells(line.lower(), separator) if separator else line.lower().split()[:3]
        found = [[n for n, name in enumerate(names) if kind.fullmatch(name)] for kind in _HEADINGS]
        is_comment = line.lstrip().startswith(("#", ";;", "//"))
        if found[0] and found[2] and (separator or found[0] == [0]) and not is_comment:
            columns = [places[0] for places in found if places]
            return number, separator, [] if columns == list(range(len(names))) else columns
    return None


def _unheaded(lines: list[str], source: str) -> tuple[int, str, list[int]] | None:
    """Return what `_header` does, for a table with no header and columns swapped or to spare."""
    sample = [line for line in layout.spread(lines) if line.strip(" \t,;") and line[0] not in "#;"]
    for separator in "\t;,":
        entries = (_TRAILING_COMMENT.sub("", line[:_LONGEST_ROW]) for line in sample)
        rows = [_cells(line, separator) for line in entries if separator in line]
        if 2 * len(rows) > len(sample):
            columns = layout.find_columns(rows, source)
            return (0, separator, columns) if columns else None
    return None


def _cells(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    # The csv module would take the stress mark of X-SAMPA, a lone ", for an opening quote.
    cell = f' *+(?:"((?:[^"\t]|"")*+)" *+|([^{separator}]*+)){separator}'
    cells = re.findall(cell, line + separator)
    return [(quoted.replace('""', '"') or plain).strip() for quoted, plain in cells]


def _without_comments(lines: list[Line]) -> list[Line]:
    """Drop comment lines. `#hash-mark` and `;semi-colon` are words if phones follow them."""
    marked = {
        number: (head, fields)
        for number, head, fields in lines
        if head.startswith(("#", ";", "//"))
    }
    if not marked:
        return lines
    phones = set(chain.from_iterable(fields for number, _, fields in lines if number not in marked))
    comments = {
        number
        for number, (head, fields) in marked.items()
        if head.startswith(("##", ";;", "//"))
        or " " in head
        or not fields
        or not phones.issuperset(fields)
    }
    return [line for line in lines if line[0] not in comments]


def _without_brackets(lines: list[Line], source: str) -> list[Line]:
    """Drop HTK's output symbol, as in `dog [woof] d ao g`, and the brackets of `dog /d o g/`."""
    bare, renamed = [], []
    for number, head, fields in lines:
        if len(fields) > 1 and fields[0][0] + fields[0][-1] == "[]":
            head = head.replace("\\'", "'")  # HTK escapes an apostrophe that starts a word.
            if fold(fields[0][1:-1].replace("\\'", "'")) not in ("", fold(_VARIANT.sub("", head))):
                renamed.append(f"{head} {fields[0]}")
            fields = fields[1:]
        elif len(fields) > 1 and fields[0][0] + fields[-1][-1] in ("[]", "//"):
            fields = tuple(" ".join(fields)[1:-1].split())
        bare.append((number, head, fields))
    if renamed:
        log.warning("%s: results show the word, not its output symbol: %s", source, some(renamed))
    return bare


def _with_whole_headwords(lines: list[Line]) -> list[Line]:
    """Give a headword with a space in it, as in `ice cream AY S K R IY M`, its other words back."""
    if all(first.rstrip("012") in _ARPABET for first in {f[0] for _, _, f in lines if f}):
        return lines
    # The later half of a line holds phones, however many words come before them.
    halves = (fields[len(fields) // 2 :] for _, _, fields in lines if len(fields) > 1)
    phones = set(chain.from_iterable(halves))
    longest = max(map(len, phones), default=0)
    is_arpabet = {phone.rstrip("012") for phone in phones} <= _ARPABET
    if not is_arpabet and 2 * sum(map(_has_syllable, phones)) > len(phones):
        return lines  # The units are syllables or whole words, and cannot be told from headwords.

    @cache
    def is_word(field: str) -> bool:
        if field in phones or not field.replace("'", "").replace("-", "").isalpha():
            return False
        if is_arpabet and not field.isupper():
            return True
        is_long = len(field) > (2 if is_arpabet else max(2, longest))
        return is_long and field not in _ARPABET and _has_syllable(field)

    whole = []
    for number, head, fields in lines:
        while len(fields) > 1 and is_word(fields[0]) and len(fields) <= MAX_PHONES:
            head, fields = f"{head} {fields[0]}", fields[1:]
        whole.append((number, head, fields))
    return whole


def _has_syllable(field: str) -> bool:
    return bool(_SYLLABLE.search(anyascii(field)))


def _without_short_pauses(lines: list[Line]) -> list[Line]:
    """Drop the `sp` or `sil` that ends each entry for HTK. Here a pause may follow any word."""
    paused = [len(fields) > 1 and fields[-1] in _PAUSES for _, _, fields in lines]
    if 2 * sum(paused) <= len(lines):
        return lines
    return [
        (number, head, fields[:-1] if ends_in_pause else fields)
        for (number, head, fields), ends_in_pause in zip(lines, paused, strict=True)
    ]


def _take_probabilities(lines: list[Line], source: str) -> tuple[list[Line], list[float]]:
    """Split off the column of probabilities, and the columns for silence that may follow it."""
    second = {fields[0] for _, _, fields in lines if fields}
    numbers = {field for field in second if _DECIMAL.fullmatch(field)}
    if numbers or (second == {"1"} and len(lines) >= 5):
        # Here 0 and 1 are numbers too, unless they also stand where only a phone can.
        ones = second & {"0", "1"}
        if not second <= numbers | ones or not numbers:
            ones -= set(chain.from_iterable(fields[1:] or fields for _, _, fields in lines))
        numbers |= ones
    if not numbers:
        return lines, [1.0] * len(lines)
    remaining, probabilities = [], []
    for number, head, fields in lines:
        probability = 1.0
        if fields and fields[0] in numbers:
            probability = float(fields[0].replace(",", "."))
            if not 0 < probability <= 1:
                raise PhonotrellisError(
                    f"{source}:{number}: the probability of {head!r} is {fields[0]};"
                    " it must be above 0 and at most 1"
                )
            silence = len(fields) > 4 and all(map(_DECIMAL.fullmatch, fields[1:4]))
            fields = fields[4 if silence else 1 :]
        remaining.append((number, head, fields))
        probabilities.append(probability)
    return remaining, probabilities


def _without_stress(symbols: set[str], phones: Collection[str] | None) -> dict[str, str]:
    """Map ARPAbet's stressed vowels to plain ones. Digits in other phone sets are left alone."""
    numbered = {s for s in symbols if s[-1].isdigit() and s[:-1].upper() in _VOWELS}
    stressed = {symbol: symbol[:-1] for symbol in numbered if symbol[-1] in "012"}
    if phones is not None:
        return {symbol: plain for symbol, plain in stressed.items() if symbol not in phones}
    # Names of silences and noises say nothing about the phone set.
    speech = [stressed.get(s, s).upper() for s in symbols if s.isalnum()]
    foreign = [s for s in speech if s not in _ARPABET and s not in ("SIL", "SP", "SPN", "NSN")]
    tones = any(symbol[-1].isdigit() and symbol[0].isalpha() for symbol in foreign)
    return {} if tones or 4 * len(foreign) > len(speech) else stressed


def _report(
    source: str,
    entries: list[Entry],
    faults: list[tuple[int, str, str]],
    phones: list[str],
    complain: Callable[[str], None],
) -> None:
    advice = f"; the model's phones are {' '.join(phones)}" if phones else ""
    if not entries:
        where = "{}:{}: {!r} {}, and".format(source, *faults[0]) if faults else f"{source}:"
        advice = advice or "; each line needs a word and then its phones, with spaces between"
        raise PhonotrellisError(f"{where} no entry can be used{advice}")
    if not faults:
        return
    for number, word, cause in faults[:_MAX_LISTED]:
        complain(f"{source}:{number}: {word!r} {cause}")
    kept = {word for word, _, _ in entries}
    lost = list(dict.fromkeys(word for _, word, _ in faults if word not in kept))
    summary = f"{source}: entries left out: {len(faults)}; words lost: {len(lost)}"
    complain(summary + (f" ({some(lost, _MAX_LISTED)})" if lost else "") + advice)
