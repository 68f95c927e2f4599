"""Manifests: CSV and TSV as people save them, Common Voice's TSV, and JSON lines."""

import csv
import functools
import json
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from phonotrellis.corpora.utterance import (
    Findings,
    Need,
    Utterance,
    check_span,
    folder_name,
    is_audio,
    seconds,
    speaker_of,
    without_suffix,
)
from phonotrellis.errors import PhonotrellisError

MANIFEST_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")

# The headings that each column goes by, best first, in lower case without spaces or underscores.
_HEADINGS = {
    "path": "path audiofilepath audiopath filepath wavfilename wavpath filename audiofile audio "
    "file wav",
    "text": "text transcript transcription sentence words",
    "speaker": "speaker speakerid clientid spkid spk",
    "start": "start starttime offset begin",
    "end": "end endtime stop",
    "duration": "duration",
    "channel": "channel",
}
_DELIMITERS = "\t,;|"
_MOST_TITLE_LINES = 50
_LONGEST_HEADING_LINE = 1 << 16
_MOST_CELL_LINES = 10_000
# The csv module's own limit, 128 KB a cell, is under three hours of speech.
csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))

Row = dict[str, str]


def is_manifest(name: str) -> bool:
    """Tell whether a file's name is that of a manifest."""
    return name.lower().removesuffix(".gz").endswith(MANIFEST_SUFFIXES)


def is_table(text: str) -> bool:
    """Tell whether text has a row of headings for paths and their words."""
    try:
        return "text" in _columns(_find_headings(text, "")[2])
    except PhonotrellisError:
        return False


def read_manifest(path: Path, text: str, found: Findings) -> None:
    """Read the text of the manifest at `path`. Its paths start from its own folder."""
    folder = path.parent
    clips = (folder / "clips").is_dir()  # Common Voice lists bare names, and keeps them here.
    absolute = os.path.abspath(folder).replace("\\", "/").rstrip("/") + "/"
    flat_speaker = folder_name(folder)
    is_json = "json" in path.suffix.lower() or re.match(r"\s*(\{|\[\s*\{)", text)
    for number, row in (_json_rows if is_json else _table_rows)(text, str(path), found):
        where = f"{path}:{number}"
        try:
            typed = row.get("path", "").replace("\\", "/")
            if not typed or "\0" in typed:
                raise PhonotrellisError("no path; fill it in or remove the row")
            if found.need is not Need.AUDIO and "text" not in row:
                raise PhonotrellisError("no text; fill it in or remove the row")
            start, end = _span(row)
            channel = _channel(row.get("channel", ""))
        except PhonotrellisError as error:
            found.problems.append(f"{where}: {error}")
            continue
        audio = folder / typed
        if clips and not os.path.isfile(audio):
            audio = folder / "clips" / typed
        below = without_suffix(posixpath.normpath(typed)).removeprefix(absolute)
        name = re.sub(r"^(?:[A-Za-z]:/|\.\./|/)+", "", below)
        # For a file outside the manifest's folder, the first folder of its path says nothing.
        implied = speaker_of(name, flat_speaker) if name == below else folder_name(audio.parent)
        said = None if found.need is Need.AUDIO else " ".join(row["text"].split())
        speaker = row.get("speaker") or implied
        found.add(Utterance(audio, name, said, speaker, start, end, channel), where)


def _span(row: Row) -> tuple[float, float | None]:
    start = seconds(row["start"]) if row.get("start") else 0.0
    end = seconds(row["end"]) if row.get("end") else None
    if end is None and row.get("start") and row.get("duration"):
        end = start + seconds(row["duration"])
    check_span(start, end)
    return start, end


def _channel(typed: str) -> int | None:
    if not typed:
        return None
    if typed.upper() in ("A", "B"):
        return "AB".index(typed.upper()) + 1
    if not (match := re.fullmatch(r"([1-9][0-9]?)([.,]0+)?", typed)):
        raise PhonotrellisError(f"{typed!r} is not a channel; they are numbered from 1")
    return int(match[1])


@functools.lru_cache(maxsize=64)
def _columns(headings: tuple[str, ...]) -> dict[str, int]:
    """Return the position of each column that we use."""
    plain = [re.sub(r"[\W_]+", "", heading.lower()) for heading in headings]
    return {
        column: plain.index(name)
        for column, names in _HEADINGS.items()
        for name in reversed(names.split())
        if name in plain
    }


def _json_rows(text: str, source: str, found: Findings) -> Iterator[tuple[int, Row]]:
    """Yield the rows of JSON lines, of indented objects, or of one list of objects."""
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
                cells = list(entry.values())
            except (ValueError, RecursionError, AttributeError):
                lost = ", so the rest is unread" if indented else ""
                found.problems.append(f"{source}:{number}: not a JSON object{lost}; correct it")
                break
            row = {}
            for column, place in _columns(tuple(entry)).items():
                cell = cells[place]
                if column == "path" and isinstance(cell, dict):
                    cell = cell.get("path")  # As Hugging Face exports it.
                if isinstance(cell, str | int | float):
                    row[column] = str(cell).strip().encode(errors="replace").decode()
            yield number, row


def _table_rows(text: str, source: str, found: Findings) -> Iterator[tuple[int, Row]]:
    skipped, delimiter, headings = _find_headings(text, source)
    columns = _columns(headings)
    if found.need is not Need.AUDIO and "text" not in columns:
        raise PhonotrellisError(f"{source}:{skipped}: no column headed text; add one")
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
            if columns.get("text") != width - 1 or not prose:
                found.problems.append(
                    f"{source}:{line}: {len(cells)} cells under {width} headings; "
                    f"put quotes around text that holds {delimiter!r}"
                )
                continue
            cells[width - 1 :] = [delimiter.join(filter(None, cells[width - 1 :]))]
        yield line, {key: cells[at].strip() for key, at in columns.items() if at < len(cells)}


def _find_headings(text: str, source: str) -> tuple[int, str, tuple[str, ...]]:
    """Return the number of lines before the rows, the delimiter and the headings."""
    candidates = [
        (number, delimiter, tuple(_cells(line[:_LONGEST_HEADING_LINE], delimiter)))
        for number, line in enumerate(text.split("\n", _MOST_TITLE_LINES)[:_MOST_TITLE_LINES], 1)
        for delimiter in _DELIMITERS
    ]
    candidates = [each for each in candidates if "path" in _columns(each[2])]
    if not candidates:
        raise PhonotrellisError(f"{source}: no column headed path; begin with a row like path,text")
    # A title may be a word such as "Audio", so the row with the most headings wins.
    return max(candidates, key=lambda each: (len(_columns(each[2])), -each[0], len(each[2])))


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
            for more in range(place + 1, min(place + _MOST_CELL_LINES, len(lines))):
                if (paths := paths + has_path(lines[more])) > 1:
                    break
                if lines[more].count('"') % 2:
                    line, taken = " ".join(lines[place : more + 1]), more + 1 - place
                    break
        yield skipped + place + 1, _cells(line, delimiter) if '"' in line else line.split(delimiter)
        place += taken
