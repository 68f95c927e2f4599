"""Word, sentence, character and phone error rates, and the report that shows them.

An error rate is the substitutions, deletions and insertions of a minimum edit alignment, over the
length of the reference. All but the word error rate are computed when they are first asked for.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from rapidfuzz.distance import Levenshtein

from phonotrellis.corpora.grouping import grouped
from phonotrellis.lexicon.text.unspaced import is_unspaced
from phonotrellis.scoring.edits import aligned, edits, pieces
from phonotrellis.scoring.resampling import bootstrap_interval

Pair = tuple[str | None, str | None]

_CONFUSIONS_SHOWN = 10
_PAGE_WIDTH = 100


class ScoredUtterance(NamedTuple):
    """One reference and its hypothesis, and the errors between them. Printing it aligns them.

    Attributes:
        name: The utterance's id or path, or else its number in the list.
        speaker: Its speaker, or an empty string.
        reference: The words said, as they were compared.
        hypothesis: The words heard, likewise.
        substitutions: How many words were heard as others.
        deletions: How many were said and not heard.
        insertions: How many were heard and not said.
    """

    name: str
    speaker: str
    reference: list[str]
    hypothesis: list[str]
    substitutions: int
    deletions: int
    insertions: int

    @property
    def errors(self) -> int:
        """Substitutions, deletions and insertions together."""
        return self.substitutions + self.deletions + self.insertions

    @property
    def alignment(self) -> list[Pair]:
        """Each word of the reference and the word heard for it. None marks a gap."""
        return [
            (None if i is None else self.reference[i], None if j is None else self.hypothesis[j])
            for i, j in aligned(self.reference, self.hypothesis)
        ]

    def __str__(self) -> str:
        blocks = [["ref:", "hyp:", "    "]]
        for said, heard in self.alignment:
            mark = "" if said == heard else "I" if said is None else "D" if heard is None else "S"
            width = max(_width(said or "*"), _width(heard or "*"))
            if _width(blocks[-1][2]) + width >= _PAGE_WIDTH:
                blocks.append(["ref:", "hyp:", "    "])
            for row, cell in enumerate([said or "*" * width, heard or "*" * width, mark]):
                blocks[-1][row] += f" {cell}{' ' * (width - _width(cell))}"
        return "\n".join([self.name, *(row.rstrip() for block in blocks for row in block)])


def scored(name: str, speaker: str, reference: list[str], hypothesis: list[str]) -> ScoredUtterance:
    """Count the fewest edits that turn one list of tokens into the other."""
    if reference == hypothesis:
        return ScoredUtterance(name, speaker, reference, hypothesis, 0, 0, 0)
    tags = [edit[0] for edit in edits(reference, hypothesis)]
    counts = tags.count("replace"), tags.count("delete"), tags.count("insert")
    return ScoredUtterance(name, speaker, reference, hypothesis, *counts)


@dataclass(frozen=True)
class Counts:
    """Errors pooled over utterances.

    Attributes:
        words: The length of the references.
        substitutions: How many words were heard as others.
        deletions: How many were said and not heard.
        insertions: How many were heard and not said.
        sentences: The number of utterances.
        wrong_sentences: How many of those have an error.
    """

    words: int
    substitutions: int
    deletions: int
    insertions: int
    sentences: int
    wrong_sentences: int

    @property
    def errors(self) -> int:
        """Substitutions, deletions and insertions together."""
        return self.substitutions + self.deletions + self.insertions

    @property
    def wer(self) -> float:
        """The word error rate, as a fraction. Insertions can take it past 1."""
        return self.errors / max(self.words, 1)

    @property
    def ser(self) -> float:
        """The fraction of utterances with any error."""
        return self.wrong_sentences / max(self.sentences, 1)

    def to_dict(self) -> dict[str, Any]:
        """Return the rates and counts, ready for JSON."""
        names = "wer", "words", "errors", "substitutions", "deletions", "insertions", "ser"
        return {name: getattr(self, name) for name in (*names, "sentences", "wrong_sentences")}


def totals(utterances: Sequence[ScoredUtterance]) -> tuple[int, int, int, int, int, int]:
    """Return the fields of `Counts`."""
    return (
        sum(len(each.reference) for each in utterances),
        sum(each.substitutions for each in utterances),
        sum(each.deletions for each in utterances),
        sum(each.insertions for each in utterances),
        len(utterances),
        sum(each.reference != each.hypothesis for each in utterances),
    )


@dataclass(frozen=True)
class Score(Counts):
    """How far hypotheses are from their references. Printing it gives a report.

    Attributes:
        utterances: Each reference with its hypothesis.
        missing: The names of references without a hypothesis, which count as deletions.
        extra: The names of hypotheses without a reference, which do not count.
        phones: The counts in phones, if there is a dictionary or the hypotheses are phones.
        unit: "word", or else "phone" or "letter", which then stands in for words throughout.
        exact: Whether the text was compared as typed.
    """

    utterances: tuple[ScoredUtterance, ...] = field(repr=False)
    missing: tuple[str, ...] = field(repr=False)
    extra: tuple[str, ...] = field(repr=False)
    phones: Counts | None = field(repr=False)
    unit: str = field(repr=False)
    exact: bool = field(default=False, repr=False)

    @property
    def per(self) -> float | None:
        """The phone error rate, if there is a dictionary or the transcripts are phones."""
        return None if self.phones is None else self.phones.wer

    @cached_property
    def cer(self) -> float:
        """The character error rate. Spaces between words count, in scripts that have them."""
        errors = characters = 0
        write = " ".join if self.exact else _written
        for each in self.utterances:
            characters += len(write(each.reference))
            if not each.errors:
                continue
            for ours, theirs in pieces(each.reference, each.hypothesis):
                said, heard = write(each.reference[ours]), write(each.hypothesis[theirs])
                # The hint confines the search to a band, which matters for long recordings.
                hint = each.errors * len(said) // max(len(each.reference), 1)
                errors += Levenshtein.distance(said, heard, score_hint=hint)
        return errors / max(characters, 1)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """A 95% bootstrap interval of the word error rate, over utterances."""
        return bootstrap_interval((each.errors, len(each.reference)) for each in self.utterances)

    @cached_property
    def speakers(self) -> dict[str, Counts]:
        """The counts for each speaker."""
        groups = grouped(self.utterances, lambda each: each.speaker)
        return {speaker: Counts(*totals(groups[speaker])) for speaker in sorted(groups)}

    @cached_property
    def confusions(self) -> list[tuple[str | None, str | None, int]]:
        """Each (word said, word heard, count), commonest first. None marks a gap."""
        pairs = (pair for each in self.utterances if each.errors for pair in each.alignment)
        counts = Counter((said, heard) for said, heard in pairs if said != heard)
        return [(said, heard, count) for (said, heard), count in counts.most_common()]

    def to_dict(self) -> dict[str, Any]:
        """Return what the report shows, ready for JSON."""
        return super().to_dict() | {
            "unit": self.unit,
            "interval": list(self.interval),
            "cer": self.cer,
            "per": self.per,
            "speakers": {name: counts.to_dict() for name, counts in self.speakers.items()},
            "confusions": [
                {"reference": said, "hypothesis": heard, "count": count}
                for said, heard, count in self.confusions[:_CONFUSIONS_SHOWN]
            ],
            "missing": list(self.missing),
            "extra": list(self.extra),
        }

    def __str__(self) -> str:
        detail = f"{self.errors} of {self.words}"
        if self.sentences > 1:
            detail += ", 95% interval {:.2%} to {:.2%}".format(*self.interval)
        rows = [
            [f"{self.unit} error rate", f"{self.wer:.2%}", detail],
            ["  substitutions", str(self.substitutions), ""],
            ["  deletions", str(self.deletions), ""],
            ["  insertions", str(self.insertions), ""],
            [
                "sentence error rate",
                f"{self.ser:.2%}",
                f"{self.wrong_sentences} of {self.sentences}",
            ],
        ]
        if self.unit == "word":
            rows.append(["character error rate", f"{self.cer:.2%}", ""])
            if phones := self.phones:
                rows.append(
                    ["phone error rate", f"{phones.wer:.2%}", f"{phones.errors} of {phones.words}"]
                )
        rows += unpaired_rows(self.missing, self.extra, "counted as deletions")
        tables = [table(rows, "<><")]
        if len(self.speakers) > 1 and any(c.sentences > 1 for c in self.speakers.values()):
            rows = [["speaker", "sentences", f"{self.unit}s", "sub", "del", "ins", "error rate"]]
            for name, each in self.speakers.items():
                counts = each.sentences, each.words, each.substitutions, each.deletions
                rows.append([name, *map(str, counts), str(each.insertions), f"{each.wer:.2%}"])
            tables.append(table(rows, "<>>>>>>"))
        if self.confusions:
            rows = [["count", "said", "heard"]] + [
                [str(count), said or "(nothing)", heard or "(nothing)"]
                for said, heard, count in self.confusions[:_CONFUSIONS_SHOWN]
            ]
            tables.append(table(rows, "><<"))
        return "\n\n".join(tables)


def _written(words: list[str]) -> str:
    """Join words as their script does: with no space beside a Chinese character, for example."""
    text = " ".join(words)
    if not is_unspaced(text):
        return text
    spaced = (not is_unspaced(word) for word in words)
    gaps = ["", *(" " * (before and after) for before, after in pairwise(spaced))]
    return "".join(gap + word for gap, word in zip(gaps, words, strict=True))


def unpaired_rows(missing: Sequence[str], extra: Sequence[str], fate: str) -> list[list[str]]:
    """Return a report's rows for what has no partner. `fate` is that of the `missing`."""
    kinds = ("without a hypothesis", missing, fate), ("without a reference", extra, "not counted")
    return [[kind, str(len(names)), what] for kind, names, what in kinds if names]


def table(rows: Iterable[Sequence[str]], sides: str) -> str:
    """Lay out rows in columns, each flush left (`<`) or right (`>`)."""
    columns = []
    for cells, side in zip(zip(*rows, strict=True), sides, strict=True):
        width = max(map(_width, cells))
        pads = [" " * (width - _width(cell)) for cell in cells]
        columns.append([c + p if side == "<" else p + c for c, p in zip(cells, pads, strict=True)])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _width(text: str) -> int:
    """Return the columns that text takes in a terminal."""
    if text.isascii():
        return len(text)
    marks = sum(unicodedata.category(letter) in ("Mn", "Me", "Cf") for letter in text)
    return len(text) - marks + sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
