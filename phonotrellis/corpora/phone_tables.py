"""Recognising the tables that `--format csv` writes, which have a row for each phone."""

import re

from phonotrellis.corpora.tables import headings_of

PHONE_HEADINGS = (
    *("file", "utterance", "speaker", "channel", "word", "word_start", "word_end"),
    *("phone", "start", "end", "duration", "confidence"),
)
_DISPENSABLE = {"utterance", "speaker", "channel", "duration", "confidence"}
# A cell that a spreadsheet would run is written after an apostrophe, its mark for text.
FORMULA = re.compile(r"'*[=+\-@].")


def is_phone_table(text: str) -> bool:
    """Tell whether text is such a table, even after a spreadsheet has changed its columns."""
    return set(PHONE_HEADINGS) - _DISPENSABLE <= set(map(plain_heading, headings_of(text)))


def plain_heading(heading: str) -> str:
    """Return a heading such as `Word Start` as it was written."""
    return "_".join(heading.lower().split())
