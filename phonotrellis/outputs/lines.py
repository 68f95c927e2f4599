"""The formats in which recordings follow one another: TSV, CSV, JSON lines, and NIST's trn and CTM.

trn and CTM are the input formats of sclite, in NIST's scoring toolkit SCTK.
"""

import csv
import io
import json
import math
from collections.abc import Iterator
from itertools import groupby, pairwise

from phonotrellis.corpora.phone_tables import FORMULA
from phonotrellis.outputs.escapes import nist_id, nist_word, one_line, path_cell, text_cell
from phonotrellis.outputs.voices import channel_of, follows
from phonotrellis.results import Phone, Result, Word

_MATCH_FIELDS = "intent", "text", "start", "end", "slots", "slot_confidences"


def tsv(result: Result) -> str:
    """`path<TAB>words`."""
    return f"{path_cell(result.path or result.name)}\t{text_cell(result.text)}\n"


def json_line(result: Result) -> str:
    """One object with every field of the result, and its text."""
    fields = {"path": result.path, "name": result.name, "text": result.text, **vars(result)}
    fields.pop("origins", None)
    fields |= {"intent": result.intent, "slots": result.slots}
    if fields.pop("matches"):
        matches = [{name: getattr(each, name) for name in _MATCH_FIELDS} for each in result.matches]
        fields |= {"slot_confidences": result.slot_confidences, "matches": matches}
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


def phone_rows(result: Result) -> str:
    """A row of CSV under `PHONE_HEADINGS` for each phone, and for each word that has none."""

    def cell(text: str) -> str:
        text = one_line(text).strip()
        return f"'{text}" if FORMULA.match(text) else text

    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    for word in result.words:
        where = result.path or result.name, word.utterance or result.name
        names = *map(cell, (*where, word.speaker or result.speaker)), channel_of(word, result)
        said = cell(word.word), f"{word.start:.4f}", f"{word.end:.4f}"
        for phone in word.phones or [Phone("", word.start, word.end)]:
            start, end = round(phone.start, 4), round(phone.end, 4)
            times = (f"{seconds:.4f}" for seconds in (start, end, end - start))
            writer.writerow([*names, *said, cell(phone.phone), *times, f"{word.confidence:.3f}"])
    return table.getvalue()


def trn(result: Result) -> str:
    """`words (id)` for each utterance."""
    utterances: dict[str, list[str]] = {} if result.words else {result.name: []}
    for word in result.words:
        utterances.setdefault(word.utterance or result.name, []).extend(word.word.split())
    return "".join(
        " ".join([*map(nist_word, words), f"({nist_id(name)})\n"])
        for name, words in utterances.items()
    )


def ctm(result: Result) -> str:
    """`id channel start duration word confidence` for each word."""
    return "".join(
        f"{source} {_span(word.start, word.end)} {nist_word(word.word)} "
        f"{min(1.0, max(0.0, word.confidence)):.3f}{speaker}\n"
        for source, word, speaker in _ctm_rows(result)
    )


def phone_ctm(result: Result) -> str:
    """`id channel start duration phone` for each phone. SAMPA's `@` and `{` stay as they are."""
    return "".join(
        f"{source} {_span(phone.start, phone.end)} {phone.phone}{speaker and f' NA{speaker}'}\n"
        for source, word, speaker in _ctm_rows(result)
        for phone in word.phones
    )


def _ctm_rows(result: Result) -> Iterator[tuple[str, Word, str]]:
    """Yield each word, channel by channel as sclite needs, with the columns before and after it.

    Where people talk at once on one channel, times cannot tell whose a word is. The type and
    speaker columns of NIST's Rich Transcription evaluations are then added.
    """

    def channel(word: Word) -> int:
        return channel_of(word, result)

    for number, group in groupby(sorted(result.words, key=channel), key=channel):
        source, words = f"{nist_id(result.name)} {number}", list(group)
        overlap = any(a.speaker != b.speaker and not follows(a, b) for a, b in pairwise(words))
        for word in words:
            yield source, word, f" lex {nist_id(word.speaker or 'unknown')}" if overlap else ""


def _span(start: float, end: float) -> str:
    # Rounding the ends, not the duration, keeps neighbours from overlapping.
    start, end = round(start, 3), round(end, 3)
    return f"{start:.3f} {end - start:.3f}"
