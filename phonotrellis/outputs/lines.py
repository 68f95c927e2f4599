"""Formats in which any number of recordings follow one another."""

import json
import math

from phonotrellis.outputs.escapes import nist_id, nist_word, path_cell, text_cell
from phonotrellis.results import Result


def tsv(result: Result) -> str:
    """`path<TAB>words`."""
    return f"{path_cell(result.path or result.name)}\t{text_cell(result.text)}\n"


def json_line(result: Result) -> str:
    """One object with every field of the result, and its text."""
    fields = {"path": result.path, "name": result.name, "text": result.text, **vars(result)}
    line = json.dumps(_plain(fields), ensure_ascii=False, allow_nan=False)
    for separator in "\x85\u2028\u2029":  # Some readers end a line at these.
        line = line.replace(separator, f"\\u{ord(separator):04x}")
    # Bytes of a file's name that are not UTF-8 become JSON's own escapes.
    return line.encode(errors="backslashreplace").decode() + "\n"


def _plain(value: object) -> object:
    if isinstance(value, float):
        return round(float(value), 6) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    if hasattr(value, "item"):  # A numpy scalar.
        return _plain(value.item())
    fields = value if isinstance(value, dict) else vars(value)
    return {name: _plain(each) for name, each in fields.items()}


def trn(result: Result) -> str:
    """`words (id)`, as sclite reads it."""
    return " ".join([*map(nist_word, result.text.split()), f"({nist_id(result.name)})\n"])


def ctm(result: Result) -> str:
    """`id 1 start duration word confidence` for each word."""
    name = nist_id(result.name)
    return "".join(
        f"{name} 1 {_span(word.start, word.end)} {nist_word(word.word)} "
        f"{min(1.0, max(0.0, word.confidence)):.3f}\n"
        for word in result.words
    )


def phone_ctm(result: Result) -> str:
    """`id 1 start duration phone` for each phone. SAMPA's `@` and `{` are written as they are."""
    name = nist_id(result.name)
    return "".join(
        f"{name} 1 {_span(phone.start, phone.end)} {phone.phone}\n"
        for word in result.words
        for phone in word.phones
    )


def _span(start: float, end: float) -> str:
    # Rounding the ends, not the duration, keeps neighbours from overlapping.
    start, end = round(start, 3), round(end, 3)
    return f"{start:.3f} {end - start:.3f}"
