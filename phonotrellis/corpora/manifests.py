"""Manifests: tables with a row for each utterance, which give its recording, words and times."""

import logging
import math
import os
import posixpath
import re
import unicodedata
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from phonotrellis.corpora import tables, times
from phonotrellis.corpora.grouping import grouped
from phonotrellis.corpora.phone_tables import is_phone_table
from phonotrellis.corpora.tables import Row, named_columns
from phonotrellis.corpora.times import TimeColumn
from phonotrellis.corpora.utterance import (
    Findings,
    Need,
    Utterance,
    existing_file,
    folder_name,
    is_audio,
    naming,
    read_channel,
    speaker_of,
    without_suffix,
)
from phonotrellis.errors import PhonotrellisError, some

_log = logging.getLogger(__name__)

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")
_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_AUDIO_FOLDERS = ("clips", "wavs", "wav")  # Where Common Voice and LJSpeech keep bare names.
_IMPLIED_SUFFIXES = ("", ".wav", ".flac", ".mp3")
# A segment of this many whole "seconds" is checked against the audio, as it may be milliseconds.
_SUSPECT_SECONDS = 100
_MIN_COUNTED_SECONDS = 0.05  # Below this, `1.700` in a column of milliseconds meant 1700.


class _Entry(NamedTuple):
    line: int
    utterance: Utterance
    timed: bool  # The row gives a start or an end.
    open_ended: bool  # The table gives starts alone.


def is_manifest(name: str) -> bool:
    """Tell whether a file's name is that of a manifest."""
    return name.lower().removesuffix(".gz").endswith(_MANIFEST_SUFFIXES)


def is_spreadsheet(name: str) -> bool:
    """Tell whether a file's name is that of a workbook, which has to be saved as CSV."""
    return name.lower().endswith(_SPREADSHEET_SUFFIXES)


def is_table(text: str) -> bool:
    """Tell whether text is a table of recordings and their words."""
    return "text" in named_columns(tables.headings_of(text)) and not is_phone_table(text)


def read_manifest(path: Path, text: str, found: Findings) -> None:
    """Add the rows of the manifest at `path` to `found`. Its paths start from its own folder.

    Raises:
        PhonotrellisError: If a column is missing or unclear. A bad row is only a problem.
    """
    if is_phone_table(text):
        raise PhonotrellisError(f"{path}: a table of phones, not a manifest; name the corpus")
    faults: list[tuple[int, str]] = []
    if "json" in path.suffix.lower() or re.match(r"\s*(\{|\[\s*\{)", text):
        rows = list(tables.json_rows(text, faults))
    else:
        rows = list(tables.table_rows(text, str(path), faults))
        if rows and found.need is not Need.AUDIO and "text" not in named_columns(rows[0].headings):
            raise PhonotrellisError(f"{path}: no column headed text; add one")
    reader = _RowReader(path, found)
    columns = reader.time_columns(rows)
    entries = []
    for row in rows:
        try:
            entries.append(reader.entry(row, columns[row.headings]))
        except PhonotrellisError as error:
            faults.append((row.line, str(error)))
    found.utterances += _settle_repeats(entries, faults, found.need)
    found.problems += [f"{path}:{line}: {cause}" for line, cause in sorted(faults)]


class _RowReader:
    """Turns the rows of one manifest into utterances."""

    def __init__(self, path: Path, found: Findings) -> None:
        self._path, self._found, folder = path, found, path.parent
        self._roots = [folder, *filter(os.path.isdir, map(folder.joinpath, _AUDIO_FOLDERS))]
        self._absolute = os.path.abspath(folder).replace("\\", "/").rstrip("/") + "/"
        self._flat_speaker = folder_name(folder)

    def time_columns(self, rows: list[Row]) -> dict[tuple[str, ...], dict[str, TimeColumn]]:
        """Return the columns of times under each set of headings, of which JSON may have many."""
        chosen = {}
        unused: list[str] = []
        for headings, group in grouped(rows, lambda row: row.headings).items():
            taken = named_columns(headings).values()
            spare = {
                place: [row.cell(place) or "" for row in group]
                for place in range(min(len(headings), max(len(row.cells) for row in group)))
                if place not in taken
            }
            with naming(self._path):
                length = partial(self._recording_seconds, group[0])
                chosen[headings], others = times.find_time_columns(headings, spare, length)
            unused += map(repr, others)
        if unused:
            names = some(list(dict.fromkeys(unused)))
            _log.warning("%s: columns not taken as a start or an end: %s", self._path, names)
        return chosen

    def entry(self, row: Row, columns: dict[str, TimeColumn]) -> _Entry:
        """Read one row, or raise what is wrong with it."""
        need, typed = self._found.need, (row.get("path") or "").replace("\\", "/")
        if not typed or "\0" in typed:
            raise PhonotrellisError("no path; fill it in or remove the row")
        text = None if need is Need.AUDIO else row.get("text")
        if need is not Need.AUDIO and text is None:
            raise PhonotrellisError("no text; fill it in or remove the row")
        if not (audio := self._locate(typed)):
            audio = self._roots[0] / typed
            if need is not Need.TEXT:
                raise PhonotrellisError(f"no audio file {audio}; correct the path")
        below = without_suffix(posixpath.normpath(typed)).removeprefix(self._absolute)
        name = re.sub(r"^(?:[A-Za-z]:/|\.\./|/)+", "", below)
        # For a file outside the manifest's folder, the first folder of its path says nothing.
        speaker = unicodedata.normalize("NFC", row.get("speaker") or "") or (
            speaker_of(name, self._flat_speaker) if name == below else folder_name(audio.parent)
        )
        start, end = self._span(row, columns, audio) if columns else (None, None)
        channel = read_channel(row.get("channel") or "")
        words = text and " ".join(text.split())
        return _Entry(
            row.line,
            Utterance(audio, name, words, speaker, start or 0.0, end, channel, name),
            timed=start is not None or end is not None,
            open_ended=list(columns) == ["start"],
        )

    def _locate(self, typed: str) -> Path | None:
        for suffix in ("",) if is_audio(typed) else _IMPLIED_SUFFIXES:
            for root in self._roots:
                if audio := existing_file(os.path.join(root, typed + suffix)):
                    return audio
        return None

    def _recording_seconds(self, row: Row) -> float:
        audio = self._locate((row.get("path") or "").replace("\\", "/"))
        header = self._found.header(audio) if audio else None
        return header.seconds if header else math.inf

    def _span(
        self, row: Row, columns: dict[str, TimeColumn], audio: Path
    ) -> tuple[float | None, float | None]:
        def time(role: str) -> float | None:
            if role not in columns or not (cell := row.cell(columns[role].place)):
                return None
            unit = columns[role].unit
            header = self._found.header(audio) if unit == times.SAMPLES else None
            return times.seconds(cell, unit, header.rate if header else None)

        start, end = time("start"), time("end")
        if end is None and start is not None and (duration := time("duration")) is not None:
            end = start + duration
        times.check_span(start or 0.0, end)
        counted = any(column.unit in ("ms", times.SAMPLES) for column in columns.values())
        if counted and end and end - (start or 0) < _MIN_COUNTED_SECONDS:
            raise PhonotrellisError(
                f"lasts only {end - (start or 0):g} s; check the unit, and remove thousands points"
            )
        if end and end.is_integer() and end - (start or 0) >= _SUSPECT_SECONDS:
            header = self._found.header(audio)
            if header and end > header.seconds + 1:
                raise PhonotrellisError(
                    f"ends at {end:.0f} s, but the audio at {header.seconds:.2f} s; give seconds,"
                    " or head the times start_ms and end_ms, or start_sample and end_sample"
                )
        return start, end


def _settle_repeats(
    entries: list[_Entry], faults: list[tuple[int, str]], need: Need
) -> list[Utterance]:
    """Return the rows' utterances, minus those that share a recording and give no times.

    Where the table gives only starts, each utterance ends where its recording's next one starts.
    """
    kept = {place: entry.utterance for place, entry in enumerate(entries)}
    for places in grouped(kept, lambda at: (kept[at].path, kept[at].channel)).values():
        if len(places) == 1:
            continue
        for place, following in pairwise(sorted(places, key=lambda at: kept[at].start)):
            if entries[place].open_ended and kept[following].start > kept[place].start:
                kept[place] = replace(kept[place], end=kept[following].start)
        untimed = [place for place in places if not entries[place].timed]
        if untimed == places and len({kept[place].text for place in places}) == 1:
            untimed = untimed[1:]  # The same row again.
        if untimed and need is not Need.AUDIO:
            lines = some([str(entries[place].line) for place in places])
            cause = f"{kept[places[0]].path} is listed on lines {lines}, and here without times"
            advice = "give each row a start and an end, or keep one row"
            faults += [(entries[place].line, f"{cause}; {advice}") for place in untimed]
            for place in untimed:
                del kept[place]
    return list(kept.values())
