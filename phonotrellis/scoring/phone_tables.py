"""Reading the words and phones, with their times, that `--format csv` has written."""

import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from phonotrellis.corpora.phone_tables import FORMULA, plain_heading
from phonotrellis.corpora.tables import Row, table_rows
from phonotrellis.corpora.times import seconds
from phonotrellis.corpora.utterance import read_channel
from phonotrellis.errors import PhonotrellisError
from phonotrellis.results import Phone, Result, Word
from phonotrellis.scoring.transcripts import Transcript, as_transcript

_log = logging.getLogger(__name__)


def read_phone_table(path: Path, text: str) -> list[Transcript]:
    """Return each utterance of such a table. A bad row is left out, with a warning."""
    faults: list[tuple[int, str]] = []
    # By file and utterance, and then by the word, which each of its phones' rows repeats.
    said: dict[tuple[str, str], dict[Word, list[Phone]]] = defaultdict(dict)
    for row in table_rows(text, str(path), faults):
        cells = _cells(row)
        try:
            start, end = seconds(cells["word_start"]), seconds(cells["word_end"])
            phone = Phone(cells["phone"], seconds(cells["start"]), seconds(cells["end"]))
            speaker, channel = cells["speaker"], read_channel(cells["channel"])
        except PhonotrellisError as error:
            faults.append((row.line, str(error)))
            continue
        word = Word(cells["word"], start, end, speaker=speaker, channel=channel)
        phones = said[cells["file"], cells["utterance"]].setdefault(word, [])
        phones += [phone] if phone.phone else []
    for line, cause in sorted(faults):
        _log.warning("not scored: %s:%d: %s", path, line, cause)
    transcripts = []
    for (file, name), own in said.items():
        words = tuple(replace(word, phones=tuple(phones)) for word, phones in own.items())
        result = Result(words, path=file, name=name, speaker=words[0].speaker)
        transcripts.append(as_transcript(result))
    return transcripts


def _cells(row: Row) -> dict[str, str]:
    """Return a row's cells by their headings, without the mark that stops a formula."""
    cells = defaultdict(str)
    for heading, cell in zip(row.headings, row.cells, strict=False):
        if cell:
            cells[plain_heading(heading)] = cell.removeprefix("'") if FORMULA.match(cell) else cell
    return cells
