"""The tables that `--format csv` writes, with a row for each phone. They are no manifests."""

import re
from collections import defaultdict
from pathlib import Path

from phonotrellis.corpora.tables import headings_of, table_rows
from phonotrellis.corpora.utterance import Utterance, read_channel

PHONE_HEADINGS = (
    *("file", "utterance", "speaker", "channel", "word", "word_start", "word_end"),
    *("phone", "start", "end", "duration", "confidence"),
)
# A cell that a spreadsheet would run is written after an apostrophe, its mark for text.
FORMULA = re.compile(r"'*[=+\-@].")


def is_phone_table(text: str) -> bool:
    """Tell whether text is such a table, even if a spreadsheet has saved it with more columns."""
    return set(PHONE_HEADINGS) <= set(headings_of(text))


def read_phone_table(path: Path, text: str, problems: list[str]) -> list[Utterance]:
    """Return the words of each utterance in such a table, for scoring."""
    faults: list[tuple[int, str]] = []
    said: dict[tuple[str, ...], dict[tuple[str, ...], str]] = defaultdict(dict)
    for row in table_rows(text, str(path), faults):
        cells = (row.cell(row.headings.index(name)) or "" for name in PHONE_HEADINGS[:7])
        plain = tuple(c[1:] if c[:1] == "'" and FORMULA.match(c) else c for c in cells)
        said[plain[:2]][plain[2:]] = plain[4]  # The phones of a word repeat it, and its times.
    problems += [f"{path}:{line}: {cause}" for line, cause in faults]
    utterances = []
    for (file, name), words in said.items():
        speaker, channel = next(iter(words))[:2]
        number = read_channel(channel)
        utterances.append(
            Utterance(Path(file), name, " ".join(words.values()), speaker, channel=number)
        )
    return utterances
