"""Reading and writing the ARPA text format for back-off n-gram models.

Each line holds log10 P(w | h), the n-gram hw, and perhaps the log10 back-off weight of hw as a
history. IRSTLM's intermediate format, iARPA, looks the same, but lists the discounted relative
frequency f(w | h) of an interpolated model, so that P(w | h) = f(w | h) + backoff(h) P(w | h').
"""

import logging
import re
from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.arrays import Integers, distinct, offsets, runs
from phonotrellis.lexicon.ngram.fields import Fields, Numbering
from phonotrellis.lexicon.ngram.tree import END, MAX_ORDER, NEVER, START, NgramTree
from phonotrellis.lexicon.text.normalising import SENTENCE_END, SENTENCE_START, fold

log = logging.getLogger(__name__)

_LOG_TEN = float(np.log(10))
_BLOCK_BYTES = 1 << 17  # Text is handled in blocks, so that memory follows the model's own size.
_BLOCK_LINES = 1 << 14
_DATA = re.compile(rb"\\data\\[ \t]*\n", re.IGNORECASE)
_COUNT = re.compile(rb"ngram[ \t]+(\d{1,9})[ \t]*=[ \t]*(\d{1,18})", re.IGNORECASE)
_HEADING = re.compile(rb"\\(?:(\d{1,9})-grams:|end\\)[ \t]*$", re.IGNORECASE | re.MULTILINE)


class _Section(NamedTuple):
    words: NDArray[np.int32]  # (n-grams, length)
    log_probability: NDArray[np.float32]
    backoff: NDArray[np.float32]


def parse(data: bytes, source: str) -> NgramTree:
    """Return the model in an ARPA file's UTF-8 text. `source` names it in messages."""
    dialect = data[:100].lstrip()[:5]
    if dialect == b"qARPA":
        raise PhonotrellisError(
            f"{source}: IRSTLM's quantised format; convert it with `compile-lm --text=yes`"
        )
    reader = _Reader(data, source)
    sections = [reader.section(length, *span) for length, span in enumerate(reader.spans(), 1)]
    spellings = [word.decode() for word in reader.numbering.words]
    del data, reader
    vocabulary, sections = _folded(spellings, sections, source)
    return _tree(vocabulary, sections, source, interpolated=dialect == b"iARPA")


class _Reader:
    def __init__(self, data: bytes, source: str) -> None:
        self.data, self.source = data, source
        self.numbering = Numbering([])
        self.declared: dict[int, int] = {}
        self.ended = False

    def fail(self, place: int, cause: str, lines_on: int = 0) -> NoReturn:
        line = self.data.count(b"\n", 0, place) + 1 + lines_on
        raise PhonotrellisError(f"{self.source}:{line}: {cause}")

    def begins_line(self, match: re.Match[bytes]) -> bool:
        before = self.data[max(0, match.start() - 80) : match.start()].rstrip(b" \t")
        return before[-1:] in (b"", b"\n")

    def spans(self) -> list[tuple[int, int]]:
        """Read the header, and return where the n-grams of each length lie."""
        header = next(filter(self.begins_line, _DATA.finditer(self.data)), None)
        if header is None:
            raise PhonotrellisError(
                f"{self.source}: not an ARPA language model, as it has no \\data\\ line;"
                " make one from sentences with `phonotrellis lm`"
            )
        starts: list[int] = []
        ends: list[int] = []
        for heading in filter(self.begins_line, _HEADING.finditer(self.data, header.end())):
            ends.append(heading.start())
            if heading[1] is None:
                self.ended = True
                break
            if int(heading[1]) != len(starts) + 1:
                self.fail(heading.start(), f"expected the heading \\{len(starts) + 1}-grams:")
            if len(starts) == MAX_ORDER:
                self.fail(heading.start(), f"over the limit of {MAX_ORDER} words in an n-gram")
            starts.append(heading.end())
        if not starts:
            self.fail(header.end(), "no \\1-grams: section follows; the file is cut off")
        counts = _COUNT.findall(self.data, header.end(), ends[0])
        self.declared = {int(length): int(count) for length, count in counts}
        for length, count in self.declared.items():
            if count and length > len(starts):
                self.fail(len(self.data), f"the {length}-grams are missing; the file is cut off")
        return list(zip(starts, [*ends[1:], len(self.data)], strict=False))

    def section(self, length: int, start: int, end: int) -> _Section:
        if length == 1:
            self.numbering = Numbering(
                chain.from_iterable(
                    text.texts(text.first[text.widths > 1] + 1)
                    for _, text in self.blocks(start, end)
                )
            )
        blocks = [self.n_grams(length, *block) for block in self.blocks(start, end)]
        section = _Section(*map(np.concatenate, zip(*blocks, strict=True)))
        found = len(section.words)
        if (declared := self.declared.get(length, found)) != found:
            cause = f"the header promises {declared} {length}-grams, but there are {found}"
            if found < declared and not self.ended:
                self.fail(end, f"{cause}; the file is cut off")
            log.warning("%s: %s", self.source, cause)
        return section

    def blocks(self, start: int, end: int) -> Iterator[tuple[int, Fields]]:
        """Yield at least one block of whole lines, and where each starts."""
        while stop := self.data.find(b"\n", start + _BLOCK_BYTES, end) + 1:
            yield start, Fields(self.data[start:stop])
            start = stop
        yield start, Fields(self.data[start:end])

    def n_grams(self, length: int, start: int, text: Fields) -> _Section:
        lines, first, widths = text.lines, text.first, text.widths
        if len(wrong := lines[(widths <= length) | (widths > length + 2)]):
            cause = f"expected a log probability, a {length}-gram and perhaps a back-off weight"
            self.fail(start, cause, wrong[0])

        def refuse(fields: Integers, cause: str) -> None:
            if len(fields):
                line = lines[np.searchsorted(first, fields[0], "right") - 1]
                self.fail(start, f"{text.texts(fields[:1])[0].decode()[:40]!r} {cause}", line)

        def weights(fields: Integers, highest: float, what: str) -> NDArray[np.float32]:
            values = text.numbers(fields)
            refuse(fields[~(values <= highest)], f"is not {what}")
            return np.asarray(values.clip(-99) * _LOG_TEN, np.float32)

        # Some tools round a probability of 1 to slightly more.
        log_probability = weights(first, 0.01, "a log probability, which is 0 or less")
        backoff, weighted = np.zeros(len(lines), np.float32), np.flatnonzero(widths == length + 2)
        backoff[weighted] = weights(first[weighted] + length + 1, 100, "a back-off weight")
        names = np.stack([first + 1 + column for column in range(length)], axis=1).ravel()
        words = self.numbering.find(text, names)
        refuse(names[words < 0], "is not among the 1-grams; add it there")
        return _Section(words.reshape(-1, length), log_probability, backoff)


def _folded(
    spellings: list[str], sections: list[_Section], source: str
) -> tuple[list[str], list[_Section]]:
    """Renumber words by their folded forms, with the sentence markers first."""
    numbers = {SENTENCE_START: START, SENTENCE_END: END}
    renumber = np.array(
        [numbers.setdefault(fold(word) or word, len(numbers)) for word in spellings], np.int32
    )
    if len(numbers) == 2:
        raise PhonotrellisError(f"{source}: the language model has no words")
    # `The` and `the` add up as outcomes. As histories they cannot, so the likelier one serves.
    likeliest = sections[0].words[np.argsort(-sections[0].log_probability, kind="stable"), 0]
    serves = np.zeros(len(spellings), bool)
    serves[likeliest[np.unique(renumber[likeliest], return_index=True)[1]]] = True
    folded = []
    for section in sections:
        if not serves.all():
            section.backoff[~serves[section.words[:, -1]]] = np.nan
            rows = serves[section.words[:, :-1]].all(axis=1)
            section = _Section._make(column[rows] for column in section)
        folded.append(section._replace(words=renumber[section.words]))
    if merged := [spellings[number] for number in np.flatnonzero(~serves)]:
        log.warning(
            "%s: words merged with another that differs only in case or typography: %d, such as %r",
            *(source, len(merged), merged[0]),
        )
    return list(numbers), folded


def _tree(
    vocabulary: list[str], sections: list[_Section], source: str, *, interpolated: bool
) -> NgramTree:
    """Sort n-grams into a tree, adding each history that the file uses but does not list."""
    first, parent, word, nodes = _nodes([section.words for section in sections], len(vocabulary))
    log_probability, backoff = np.zeros(first[-1], np.float32), np.zeros(first[-1], np.float32)
    absent = np.ones(first[-1], bool)
    for (start, stop), listed, section in zip(pairwise(first[1:]), nodes, sections, strict=True):
        probability = np.exp(section.log_probability, dtype=np.float64)
        total = np.bincount(listed - start, probability, stop - start)
        absent[start:stop] = total == 0
        np.log(total, out=log_probability[start:stop], where=~absent[start:stop])
        weighted = ~np.isnan(section.backoff)
        backoff[listed[weighted]] = section.backoff[weighted]
    backoff[first[-2] :] = 0  # The longest n-grams are never histories.

    if absent[1 + START]:
        log_probability[1 + START] = NEVER
    if absent[1 + END]:
        log.warning("%s: there is no %s, so a sentence may end anywhere", source, SENTENCE_END)
    tree = NgramTree(vocabulary, first, parent, word, log_probability, backoff)
    for level in tree.levels(2):
        if len(some := level.start + np.flatnonzero(absent[level] | interpolated)):
            backed_off = backoff[parent[some]] + tree.shorter_log_probability(some)
            own = np.where(absent[some], -np.inf, log_probability[some])
            log_probability[some] = np.logaddexp(own, backed_off)
    return tree


def _nodes(
    n_grams: list[NDArray[np.int32]], size: int
) -> tuple[list[int], NDArray[np.int32], NDArray[np.int32], list[NDArray[np.int32]]]:
    """Return a tree's `first`, `parent` and `word`, and the node of each n-gram of each length."""
    first = [0, 1, 1 + size]
    parents, words = [np.zeros(1 + size, np.int32)], [np.arange(-1, size, dtype=np.int32).clip(0)]
    nodes = [1 + rows[:, 0] for rows in n_grams]
    for depth in range(1, len(n_grams)):
        wanted = np.concatenate(nodes[depth:]) * np.int64(size)
        wanted += np.concatenate([rows[:, depth] for rows in n_grams[depth:]])
        keys, numbers = distinct(wanted)
        ends = offsets(np.array([len(rows) for rows in n_grams[depth:]]))
        nodes[depth:] = np.split(first[-1] + numbers, ends[1:-1])
        first.append(first[-1] + len(keys))
        parents.append((keys // size).astype(np.int32))
        words.append((keys % size).astype(np.int32))
    return first, np.concatenate(parents), np.concatenate(words), nodes


def write(tree: NgramTree) -> Iterator[bytes]:
    """Yield an ARPA file in pieces."""
    yield b"\\data\\\n"
    for length, level in enumerate(tree.levels(), 1):
        yield b"ngram %d=%d\n" % (length, level.stop - level.start)
    spellings = [f"{word} ".encode(errors="replace") for word in tree.vocabulary]
    letters = np.frombuffer(b"".join(spellings), np.uint8)
    first_letter = offsets(np.array([len(spelling) for spelling in spellings]))
    # Some readers take a missing weight to mean that the n-gram has no continuation.
    weighted = tree.backoff != 0
    weighted[tree.parent] = True
    for length, level in enumerate(tree.levels(), 1):
        yield b"\n\\%d-grams:\n" % length
        for start in range(level.start, level.stop, _BLOCK_LINES):
            nodes = np.arange(start, min(start + _BLOCK_LINES, level.stop))
            yield _lines(tree, nodes, length, letters, first_letter, weighted[nodes])
    yield b"\n\\end\\\n"


def _lines(
    tree: NgramTree,
    nodes: Integers,
    length: int,
    letters: NDArray[np.uint8],
    first_letter: Integers,
    weighted: NDArray[np.bool_],
) -> bytes:
    """Format n-grams by copying each field, with the separator after it, from a pool of bytes."""
    starts, widths = np.zeros((2, len(nodes), length + 2), np.int32)
    ancestors = nodes
    for column in range(length, 0, -1):
        words = tree.word[ancestors]
        starts[:, column] = first_letter[words]
        widths[:, column] = first_letter[words + 1] - first_letter[words]
        ancestors = tree.parent[ancestors]
    values = np.concatenate([tree.log_probability[nodes], tree.backoff[nodes[weighted]]])
    digits, digit_counts = _decimals(values.astype(np.float64) / _LOG_TEN)
    digit_starts = len(letters) + digits.shape[1] * np.arange(1, len(values) + 1) - digit_counts
    starts[:, 0], starts[weighted, -1] = np.split(digit_starts, [len(nodes)])
    widths[:, 0], widths[weighted, -1] = np.split(digit_counts, [len(nodes)])
    text = np.append(letters, digits).take(runs(starts.ravel(), widths.ravel()))
    ends = offsets(widths.ravel())[1:].reshape(widths.shape) - 1
    text[ends[:, 0]] = text[ends[:, -2]] = ord("\t")
    text[ends[:, -1]] = ord("\n")
    return text.tobytes()


def _decimals(values: NDArray[np.float64]) -> tuple[NDArray[np.uint8], Integers]:
    """Return rows such as `-12.345678 `, flush right, and how many bytes of each are in use."""
    millionths = np.rint(np.abs(values).clip(0, 99) * 1e6).astype(np.int32)
    negative, wide = (values < 0) & (millionths > 0), millionths >= 10_000_000
    rows = np.full((len(values), 11), ord("-"), np.uint8)
    rows[:, 3] = ord(".")
    for column in 9, 8, 7, 6, 5, 4, 2, 1:
        tens = millionths // 10
        rows[:, column], millionths = millionths - 10 * tens + ord("0"), tens
    rows[~wide, 1] = ord("-")
    return rows, 9 + wide.astype(np.int32) + negative
