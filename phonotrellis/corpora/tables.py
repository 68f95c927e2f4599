"""Text to rows of cells under headings: CSV and TSV as people save them, JSON, and LJSpeech."""

import csv
import functools
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from phonotrellis.corpora.utterance import is_audio
from phonotrellis.errors import PhonotrellisError

# The headings that each column goes by, best first, in lower case without spaces or underscores.
_HEADINGS = {
    "path": "path audiofilepath audiopath filepath wavfilename wavpath filename audiofile audio "
    "file wav",
    "text": "text transcript transcription sentence words",
    "speaker": "speaker speakerid clientid spkid spk",
    "channel": "channel",
}
_DELIMITERS = "\t,;|"
_MAX_TITLE_LINES = 50
_MAX_HEADING_CHARACTERS = 1 << 16
_MAX_CELL_LINES = 10_000
# The csv module's own limit, 128 KB a cell, is under three hours of speech.
csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))


class Row(NamedTuple):
    """The line on which a row starts, its headings, and its cells, which may be fewer."""

    line: int
    headings: tuple[str, ...]
    cells: list[str | None]

    def cell(self, place: int) -> str | None:
        """Return the cell at a position, or None if the row has none there."""
        return self.cells[place] if place < len(self.cells) else None

    def get(self, column: str) -> str | None:
        """Return the cell for `path`, `text`, `speaker` or `channel`, or None."""
        place = named_columns(self.headings).get(column)
        return None if place is None else self.cell(place)


@functools.lru_cache(maxsize=64)
def named_columns(headings: tuple[str, ...]) -> dict[str, int]:
    """Return the positions of the columns for `path`, `text`, `speaker` and `channel`."""
    plain = [re.sub(r"[\W_]+", "", heading.lower()) for heading in headings]
    return {
        column: plain.index(name)
        for column, names in _HEADINGS.items()
        for name in reversed(names.split())
        if name in plain
    }


def headings_of(text: str) -> tuple[str, ...]:
    """Return the headings that a delimited table has or implies, or none if it is no such table."""
    found = _find_headings(text)
    return found[2] if found else _ljspeech_headings(text) or ()


def json_rows(text: str, faults: list[tuple[int, str]]) -> Iterator[Row]:
    """Yield the objects of JSON lines or of a JSON list, and add bad lines to `faults`."""
    decoder, gap = json.JSONDecoder(), re.compile(r"[\s,\[\]]*")
    lines = text.split("\n")
    indented = any(line.lstrip().startswith('"') for line in lines)
    # Taken line by line, a bad line costs only itself.
    for number, piece in enumerate([text] if indented else lines, 1):
        position = counted = 0
        while (position := gap.match(piece, position).end()) < len(piece):  # type: ignore[union-attr]
            number, counted = number + piece.count("\n", counted, position), position
            try:
                entry, position = decoder.raw_decode(piece, position)
                cells = list(map(_json_cell, entry.values()))
            except (ValueError, RecursionError, AttributeError):
                lost = ", so the rest is unread" if indented else ""
                faults.append((number, f"not a JSON object{lost}; correct it"))
                break
            yield Row(number, tuple(entry), cells)


def _json_cell(value: object) -> str | None:
    if isinstance(value, dict):
        value = value.get("path")  # As Hugging Face exports audio.
    if isinstance(value, list) and [type(item) in (int, float) for item in value] == [True] * 2:
        return str(value)  # Perhaps a start and an end, which must not pass unnoticed.
    if isinstance(value, str | int | float):
        return str(value).strip().encode(errors="replace").decode()
    return None


def table_rows(text: str, source: str, faults: list[tuple[int, str]]) -> Iterator[Row]:
    """Yield the rows of a delimited table, and add bad lines to `faults`.

    Raises:
        PhonotrellisError: If the table has no headings and is not in LJSpeech's layout.
    """
    if found := _find_headings(text):
        return _headed_rows(text, *found, faults)
    if headings := _ljspeech_headings(text):
        return _ljspeech_rows(text, headings, faults)
    raise PhonotrellisError(f"{source}: no column headed path; begin with a row like path,text")


def _headed_rows(
    text: str,
    skipped: int,
    delimiter: str,
    headings: tuple[str, ...],
    faults: list[tuple[int, str]],
) -> Iterator[Row]:
    body = "".join(text.split("\n", skipped)[skipped:])
    width = max(place for place, heading in enumerate(headings) if heading.strip()) + 1
    for line, cells in _records(body, delimiter, skipped):
        if not "".join(cells).strip() or tuple(cells) == headings:
            continue
        if cells[0].startswith("#") and not any(is_audio(cell.strip()) for cell in cells):
            continue
        if "".join(cells[len(headings) :]).strip():
            # A comma in a sentence has a space after it; one between cells seldom does.
            prose = all(cell.startswith(" ") for cell in cells[width:] if cell)
            if named_columns(headings).get("text") != width - 1 or not prose:
                advice = f"put quotes around text that holds {delimiter!r}"
                faults.append((line, f"{len(cells)} cells under {width} headings; {advice}"))
                continue
            cells[width - 1 :] = [delimiter.join(filter(None, cells[width - 1 :]))]
        yield Row(line, headings, list(map(str.strip, cells)))


def _top_lines(text: str) -> list[str]:
    lines = text.split("\n", _MAX_TITLE_LINES)[:_MAX_TITLE_LINES]
    return [line[:_MAX_HEADING_CHARACTERS] for line in lines]


def _find_headings(text: str) -> tuple[int, str, tuple[str, ...]] | None:
    """Return the number of lines before the rows, the delimiter and the headings."""
    candidates = [
        (number, delimiter, headings)
        for number, line in enumerate(_top_lines(text), 1)
        for delimiter in _DELIMITERS
        if "path" in named_columns(headings := tuple(_cells(line, delimiter)))
        and not is_audio(headings[0].strip())  # A row whose text is the word "file".
    ]
    # A title may be a word such as "Audio", so the row with the most known headings wins.
    return max(
        candidates,
        key=lambda each: (len(named_columns(each[2])), len(each[2]) > 1, -each[0], len(each[2])),
        default=None,
    )


def _ljspeech_headings(text: str) -> tuple[str, ...] | None:
    """Name the columns of `id|text|normalised text`, or of its variants, which have no headings.

    Speech synthesis toolkits also write `id|text`, `id|speaker|text` and `id|text|speaker`.
    """
    lines = [line for line in _top_lines(text) if line.strip()]
    rows = [cells for line in lines if len(cells := line.rstrip("| \t").split("|")) in (2, 3)]
    if 2 * len(rows) <= len(lines) or any("\t" in cells[0] for cells in rows):
        return None
    second, third = ([cells[at].strip() for cells in rows if at < len(cells)] for at in (1, 2))
    if not any(third):
        return "path", "text"
    if any(all(re.fullmatch(r"\d+[.:][\d.:]+", cell) for cell in col) for col in (second, third)):
        return None  # Times, of no known meaning.
    if not any(" " in cell for cell in second) and (
        any(" " in cell for cell in third) or len(set(second)) < len(set(third))
    ):
        return "path", "speaker", "text"
    if not any(" " in cell for cell in third) and (
        any(" " in cell for cell in second) or all(map(str.isdecimal, third))
    ):
        return "path", "text", "speaker"
    return "path", "as printed", "text"


def _ljspeech_rows(
    text: str, headings: tuple[str, ...], faults: list[tuple[int, str]]
) -> Iterator[Row]:
    for number, line in enumerate(text.split("\n"), 1):
        cells = [cell.strip() for cell in line.rstrip("| \t").split("|")]
        if len(cells) > len(headings):
            faults.append((number, f"{len(cells)} cells, not {len(headings)}; remove a '|'"))
        elif len(cells) == 2 and headings[1] == "as printed":  # Not normalised.
            yield Row(number, ("path", "text"), list(cells))
        elif any(cells):
            yield Row(number, headings, list(cells))


def _cells(line: str, delimiter: str) -> list[str]:
    """Split one line, taking quotes that do not pair up as part of the text."""
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True), [])
    except csv.Error:
        return [re.sub(r'^"(.*)"$', r"\1", cell) for cell in line.split(delimiter)]


def _records(body: str, delimiter: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with its first line's number. A stray quote never swallows the next rows."""

    def has_path(line: str) -> int:
        return any(is_audio(cell.strip('" ')) for cell in line.split(delimiter))

    lines = body.split("\n")
    place = 0
    while place < len(lines):
        line, taken = lines[place], 1
        if line.count('"') % 2:  # Perhaps a cell with line breaks in it.
            paths = has_path(line)
            for more in range(place + 1, min(place + _MAX_CELL_LINES, len(lines))):
                if (paths := paths + has_path(lines[more])) > 1:
                    break
                if lines[more].count('"') % 2:
                    line, taken = " ".join(lines[place : more + 1]), more + 1 - place
                    break
        yield skipped + place + 1, _cells(line, delimiter) if '"' in line else line.split(delimiter)
        place += taken
