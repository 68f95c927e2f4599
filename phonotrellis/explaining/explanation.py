"""Two readings of one recording, side by side."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Postfix, Prefix
from rich.cells import cell_len

from phonotrellis.errors import PhonotrellisError, some
from phonotrellis.explaining.beam import RivalWord, Trellis
from phonotrellis.explaining.readings import Reading
from phonotrellis.outputs.escapes import one_line
from phonotrellis.outputs.files import replacing
from phonotrellis.outputs.guard import check_destination
from phonotrellis.results import Result, Word

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TIE = 0.05  # Nats; anything less is printed as zero.


@dataclass(frozen=True)
class Share:
    """What one reading has in a row: its words, none for silence, and their scores in nats."""

    text: str
    sound: float
    language: float


@dataclass(frozen=True)
class Row:
    """The stretch between two boundaries that both readings have, so that their scores compare.

    The last row lasts no time: it is the end of the sentence.
    """

    start: float
    end: float
    heard: Share
    rival: Share | None


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why the words `heard` beat the `rival`, which is None if the search could find no other.

    `result` is what `decode` gives. `samples`, at `rate`, begin `start` seconds into the recording.
    Under keywords, `keywords` has their words, even those below the threshold. Print it for the
    table.
    """

    WORD_COLUMNS = 1, 4  # Of `cells`; the others hold numbers.

    result: Result = field(repr=False)
    heard: Reading
    rival: Reading | None
    lm_weight: float
    rival_words: tuple[RivalWord, ...] = field(repr=False)
    trellis: Trellis = field(repr=False)
    samples: NDArray[np.float32] = field(repr=False)
    rate: int = field(repr=False)
    start: float = field(repr=False)
    keywords: tuple[Word, ...] | None = field(default=None, repr=False)

    @cached_property
    def rows(self) -> tuple[Row, ...]:
        """The scores word by word. Each reading's shares add up to its own scores."""
        heard, rival, times = self.heard, self.rival, self.trellis.times.tolist()
        cuts = {span.end for span in heard.spans} & {span.end for span in (rival or heard).spans}
        rows = [
            Row(
                round(times[first], 4),
                round(times[end - 1] + self.trellis.step, 4),
                _share(heard, first, end),
                _share(rival, first, end) if rival else None,
            )
            for first, end in pairwise([0, *sorted(cuts)])
        ]
        endings = Share("", 0.0, heard.ending), Share("", 0.0, rival.ending) if rival else None
        return *rows, Row(rows[-1].end, rows[-1].end, *endings)

    @property
    def verdict(self) -> str:
        """The outcome, in a sentence or two."""
        if self.keywords is not None:
            return f"{self._contest()} {_spotting(self.keywords, self.result)}"
        refusal = ""
        if self.result.text != self.heard.text:
            refusal = f" After the confidence threshold, the result is {_quoted(self.result.text)}."
        return self._contest() + refusal

    @property
    def legend(self) -> str:
        """What the numbers are."""
        return f"Scores are in nats; higher is better. The language's weight is {self.lm_weight:g}."

    def cells(self) -> list[list[str]]:
        """The table as text: a heading, the rows and the totals."""
        heading = ["start", "heard", "sound", "language", "rival", "sound", "language", "lead"]
        table = [heading if self.rival else heading[:4]]
        for row in self.rows:
            blank = "(silence)" if row is not self.rows[-1] else "(end)"
            table.append([f"{row.start:.2f}", *_cells(row.heard, row.rival, blank)])
        heard = Share("", self.heard.sound, self.heard.language)
        rival = Share("", self.rival.sound, self.rival.language) if self.rival else None
        return [*table, ["total", *_cells(heard, rival, "")]]

    def __str__(self) -> str:
        table = self.cells()
        widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
        lines = [f"heard: {one_line(self.heard.text)}"]
        lines += [f"rival: {one_line(self.rival.text)}", ""] if self.rival else [""]
        for cells in table:
            padded = []
            for column, (cell, width) in enumerate(zip(cells, widths, strict=True)):
                gap = " " * (width - cell_len(cell))
                padded.append(f" {cell}{gap}" if column in self.WORD_COLUMNS else gap + cell)
            lines.append("  ".join(padded).rstrip())
        return "\n".join([*lines, "", self.legend, self.verdict])

    def figure(self) -> "Figure":
        """The picture, as a matplotlib figure."""
        from phonotrellis.plots.speech import plot_explanation

        return plot_explanation(self)

    def html(self) -> str:
        """A page with the picture, the table and the audio, which needs no other file."""
        from phonotrellis.explaining.page import page

        return page(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to a .png file, or the page to an .html file.

        Args:
            path: The file, whose suffix says which to write.
        """
        from phonotrellis.plots.speech import rendered

        check_destination(path, "picture")
        content = rendered(self.figure(), "png") if is_picture(path) else self.html().encode()
        with replacing(path) as file:
            file.write(content)

    def _contest(self) -> str:
        if self.rival is None:
            return "The search found no other sentence that fits."
        if self.rival.words == self.heard.words:
            return "The rival is the very sentence that was heard."
        ours, theirs = map(_quoted, _difference(self.heard.words, self.rival.words))

        def preference(judge: str, lead: float) -> str:
            if abs(lead) < _TIE:
                return f"{judge} has no preference"
            return f"{judge} prefers {ours if lead > 0 else theirs} by {abs(lead):.1f}"

        sound = preference("The sound", self.heard.sound - self.rival.sound)
        if self.rival.language == -np.inf:
            return f"{sound}, and the language model or grammar does not allow {theirs} there."
        language = preference("the language", self.heard.language - self.rival.language)
        lead = self.heard.total - self.rival.total
        outcome = f"{ours} wins by {lead:.1f}" if lead >= _TIE else "they tie"
        if lead <= -_TIE:
            outcome = f"{theirs} is better by {-lead:.1f}; the search lost it, so widen the beam"
        return f"{sound} and {language}, so {outcome}."


def is_picture(path: str | os.PathLike[str]) -> bool:
    """Whether a file's name asks for the picture, and not the page. Other names are refused."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".png", ".html", ".htm"):
        raise PhonotrellisError(f"{path}: cannot tell what to write; end the name in .png or .html")
    return suffix == ".png"


def _spotting(candidates: tuple[Word, ...], result: Result) -> str:
    found = []
    for confidence, run in groupby(candidates, lambda word: word.confidence):
        words = list(run)  # Those of one phrase share its confidence.
        text = _quoted(" ".join(word.word for word in words))
        found.append(f"{text} at {words[0].start:.2f} s ({confidence:.2f})")
    reported = _quoted(result.text) if result.words else "none"
    return (
        "Keywords have a search of their own, with no language model. "
        f"It weighs {some(found) or 'nothing like them'}, and reports {reported}."
    )


def _share(reading: Reading, first: int, end: int) -> Share:
    spans = [span for span in reading.spans if first < span.end <= end]
    text = " ".join(span.word for span in spans if span.word)
    return Share(text, float(reading.sounds[first:end].sum()), sum(s.language for s in spans))


def _cells(heard: Share, rival: Share | None, blank: str) -> list[str]:
    cells = []
    for share in filter(None, (heard, rival)):
        language = f"{share.language:z.1f}" if share.language > -np.inf else "never"
        cells += [one_line(share.text) or blank, f"{share.sound:z.1f}", language]
    if rival:
        lead = heard.sound + heard.language - rival.sound - rival.language
        cells.append(f"{lead:+.1f}" if _TIE <= abs(lead) < np.inf else "")
    return cells


def _difference(ours: list[str], theirs: list[str]) -> tuple[str, str]:
    """Two sentences without the words that both begin and end with, unless one would be empty."""
    spare = max(0, min(len(ours), len(theirs)) - 1)
    head = min(Prefix.similarity(ours, theirs), spare)
    tail = min(Postfix.similarity(ours, theirs), spare - head)
    return " ".join(ours[head : len(ours) - tail]), " ".join(theirs[head : len(theirs) - tail])


def _quoted(text: str) -> str:
    words = one_line(text).split()
    short = [*words[:3], "...", *words[-3:]] if len(words) > 8 else words
    return f'"{" ".join(short)}"' if words else "silence"
