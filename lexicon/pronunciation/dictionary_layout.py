"""Finding a dictionary's columns and title lines from what they hold, where it has no header."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, takewhile, zip_longest

from phonotrellis.errors import PhonotrellisError

log = logging.getLogger(__name__)

Line = tuple[int, str, tuple[str, ...]]  # Line number, headword, the other fields.

_LEAST_ROWS = 3  # Fewer show no pattern.
_MAX_COLUMNS = 30
_MAX_TITLE_LINES = 5
_SAMPLE = 1000
_NUMBER = re.compile(r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?")
_TONE = re.compile(r"\d|[1-5]{2,3}")
_FRACTION = re.compile(r"[01]|\d*[.,]\d*(?:[eE][-+]?\d+)?|\d[eE]-\d+|")


def spread(rows: Sequence[str]) -> Sequence[str]:
    """A sample from all through a file, since the top of a sorted one is not typical."""
    return rows[:: 1 + len(rows) // _SAMPLE]


def find_columns(rows: Sequence[Sequence[str]], source: str) -> list[int]:
    """The columns of words, any probabilities, and phones; none if the rows can be read whole."""
    if len(rows) < _LEAST_ROWS or max(map(len, rows)) > _MAX_COLUMNS:
        return []
    columns = list(zip_longest(*rows, fillvalue=""))
    tokens = [" ".join(cells).split() for cells in columns]
    spaced = [n for n, cells in enumerate(columns) if _most([" " in cell for cell in cells])]
    worded = [
        n
        for n, cells in enumerate(columns)
        if n not in spaced
        and 2 * len(set(cells)) > len(cells)
        and _most([bool(cell) and not _NUMBER.fullmatch(cell) for cell in cells])
    ]
    if not spaced or not worded:
        return []
    word, phones = worded[0], min(spaced, key=lambda n: len("".join(tokens[n])) / len(tokens[n]))
    weights = [n for n in range(word + 1, phones) if all(map(_FRACTION.fullmatch, columns[n]))]
    wanted = [word, *weights, phones]
    ignored = [n for n in range(len(columns)) if tokens[n] and n not in wanted]
    inventory = set(tokens[phones])
    # Syllables may have a cell each.
    if any(n > word and _most([token in inventory for token in tokens[n]]) for n in ignored):
        return []
    if word < phones and not ignored:
        return []
    log.warning(
        "%s: taking words from column %d and phones from column %d;"
        " a header such as `word,phones` can say otherwise",
        *(source, word + 1, phones + 1),
    )
    return wanted


def without_titles(lines: list[Line], source: str) -> list[Line]:
    """Drop the first and last lines whose phones are plainly words, and say so."""
    edge = min(_MAX_TITLE_LINES, (len(lines) - _LEAST_ROWS + 1) // 2)
    if edge < 1:
        return lines
    uses = Counter(chain.from_iterable(fields for _, _, fields in lines))
    inner = uses - Counter(field for _, _, some in lines[:edge] + lines[-edge:] for field in some)
    longest = max(map(len, inner), default=0)

    def is_title(line: Line) -> bool:
        _, head, fields = line
        new = [field for field in fields if field not in inner and uses[field] <= 2]
        is_noise = head.startswith(("<", "[", "+", "!", "{")) or head.lower() == "sil"
        return (
            not is_noise
            and 2 * len(new) > len(fields)
            and any(len(field) > max(3, longest + 1) for field in new)
        )

    top, bottom = (list(takewhile(is_title, end)) for end in (lines[:edge], lines[:~edge:-1]))
    for number, head, fields in top + bottom:
        log.warning("%s:%d: left out as a title: %.60s", source, number, " ".join([head, *fields]))
    return lines[len(top) : len(lines) - len(bottom)]


def refuse_misplaced(lines: list[Line], source: str) -> None:
    """Refuse a file whose last field is a word or a count, with only spaces to mark its columns."""
    if len(lines) < 2 * _LEAST_ROWS:
        return
    some = [(head, fields) for _, head, fields in lines[:: 1 + len(lines) // _SAMPLE] if fields]
    inner = set(chain.from_iterable(fields[:-1] for _, fields in some))
    strange = [(head, fields[-1]) for head, fields in some if fields[-1] not in inner]
    if not inner or 2 * len(strange) <= len(some):
        return
    if _most([head in inner and len(last) >= len(head) for head, last in strange]):
        cause = "the phones seem to come before the words; put each word first"
    elif _are_counts([last for _, last in strange]) and not any(map(_NUMBER.fullmatch, inner)):
        cause = "the lines end in numbers that are not phones; remove that column"
    else:
        return
    raise PhonotrellisError(f"{source}: {cause}, or set the columns apart with tabs")


def _are_counts(fields: Sequence[str]) -> bool:
    return all(map(_NUMBER.fullmatch, fields)) and not all(map(_TONE.fullmatch, fields))


def _most(flags: Sequence[bool]) -> bool:
    return 2 * sum(flags) > len(flags)
