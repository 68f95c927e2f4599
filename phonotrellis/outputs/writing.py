"""Sending results to standard output, to a file, or to a folder with a file for each recording."""

import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from phonotrellis.corpora.phone_tables import PHONE_HEADINGS
from phonotrellis.corpora.utterance import unique_name
from phonotrellis.errors import PhonotrellisError
from phonotrellis.outputs import lines, praat, subtitles
from phonotrellis.outputs.copies import original_of
from phonotrellis.outputs.files import PathLike, remove_drafts, replacing
from phonotrellis.outputs.guard import check_destination
from phonotrellis.outputs.recordings import file_id, origins
from phonotrellis.results import Result

_RENDERERS: dict[str, Callable[[Result], str]] = {
    "tsv": lines.tsv,
    "json": lines.json_line,
    "trn": lines.trn,
    "ctm": lines.ctm,
    "phone-ctm": lines.phone_ctm,
    "csv": lines.phone_rows,
    "srt": subtitles.srt,
    "vtt": subtitles.vtt,
}
FORMATS = (*_RENDERERS, "textgrid", "eaf")
# The suffix of each format that holds one recording a file.
SUFFIXES = {"srt": ".srt", "vtt": ".vtt", "textgrid": ".TextGrid", "eaf": ".eaf"}


def write_results(
    results: Iterable[Result],
    format: str = "tsv",
    out: PathLike | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Write results in one of the output formats. A file is replaced only once it is whole.

    Args:
        results: Those with an `error` appear only in JSON. If all have one, no file is written.
        format: `tsv`, `json`, `trn`, `ctm`, `phone-ctm`, `csv`, `srt`, `vtt`, `textgrid` or `eaf`.
            The last two give a copy of the recording's own file in that format, if it has one.
        out: A file, or None to print each result as it comes. The last four formats hold one
            recording a file, and go into the folder `out` under their results' names. A single one
            can also be printed, or go to a file that is named with a suffix.
        overwrite: Whether to replace files that may hold hand work: TextGrids, ELAN files,
            subtitles, transcripts, manifests, dictionaries and grammars.

    Raises:
        PhonotrellisError: If `out` cannot be written, or holds a recording, a model or hand work.
    """
    output = Output(format, out, overwrite=overwrite)
    results = [results] if isinstance(results, Result) else results
    if isinstance(results, Sequence):
        output.expect([output.id_of(result) for result in _named(results) if not result.error])
    output.write(results)


class Output:
    """A format and a place for results, checked by the guard before any result is asked for.

    The arguments are those of `write_results`, and the `inputs` of `check_destination`.
    """

    def __init__(
        self,
        format: str,
        out: PathLike | None,
        *,
        overwrite: bool = False,
        inputs: Sequence[PathLike] = (),
    ) -> None:
        if format not in FORMATS:
            raise PhonotrellisError(f"no format {format!r}; choose from {', '.join(FORMATS)}")
        self.format, self.out = format, None if out == "-" else out
        self._overwrite, self._inputs = overwrite, inputs
        self._folder: Path | None = None
        if self.out is not None and format in SUFFIXES and _is_folder(self.out):
            self._folder = Path(self.out)
            check_destination(self.out, "folder")
        elif self.out is not None:
            self._check(self.out)

    def expect(self, names: Sequence[str]) -> None:
        """Refuse now whatever would stop recordings with these names from being written."""
        self._make_room(len(names))
        if self._folder is not None:
            taken: dict[str, int] = {}
            for name in names:
                self._check(self._folder / _file_name(name, SUFFIXES[self.format], taken))

    def id_of(self, result: Result) -> str:
        """Return the id that a result's own file is named after."""
        origin = next(iter(origins(result).values()), None)
        return file_id(result.name, Path(result.path), origin, SUFFIXES.get(self.format, ""))

    def write(self, results: Iterable[Result]) -> None:
        """Write results as `write_results` does."""
        shown = _named(results)
        if self.format != "json":  # No other format can tell a failure from silence.
            shown = (result for result in shown if not result.error)
        if self.format in SUFFIXES and self._folder is None:
            first = list(islice(shown, 2))
            self._make_room(len(first))
            shown = chain(first, shown)
        if self._folder is not None:
            self._write_folder(shown, self._folder)
        elif self.out is None:
            for text in self._render(shown, None):
                sys.stdout.write(text)
                sys.stdout.flush()
        elif opening := _through_first_success(shown):
            self._write_file(chain(opening, shown), self.out, tidy=True)

    def _make_room(self, recordings: int) -> None:
        """Take `out` as a folder, if there are more recordings than one file can hold."""
        if recordings < 2 or self.format not in SUFFIXES or self._folder is not None:
            return
        out = self.out
        if out is None or os.path.exists(out) or Path(out).suffix.lower() == f".{self.format}":
            raise PhonotrellisError(
                f"a {self.format} file holds one recording, and there are more; give --out a folder"
            )
        self._folder = Path(out)

    def _check(self, path: PathLike) -> None:
        check_destination(
            path,
            "annotations" if self.format in SUFFIXES else "results",
            inputs=self._inputs,
            overwrite=self._overwrite,
        )

    def _write_folder(self, results: Iterable[Result], folder: Path) -> None:
        taken: dict[str, int] = {}
        tidied: set[Path] = set()
        for result in results:
            path = folder / _file_name(self.id_of(result), SUFFIXES[self.format], taken)
            self._check(path)
            self._write_file([result], path, tidy=False)
            if path.parent not in tidied:
                remove_drafts(path.parent)
                tidied.add(path.parent)

    def _write_file(self, results: Iterable[Result], path: PathLike, *, tidy: bool) -> None:
        with replacing(path, tidy=tidy) as file:
            for text in self._render(results, Path(path)):
                file.write(text.encode(errors="replace"))

    def _render(self, results: Iterable[Result], out: Path | None) -> Iterator[str]:
        for number, result in enumerate(results):
            if self.format == "csv" and not number:
                yield ",".join(PHONE_HEADINGS) + "\n"
            if self.format in _RENDERERS:
                yield _RENDERERS[self.format](result)
            elif self.format == "textgrid":
                yield praat.textgrid(result, original_of(result, ".TextGrid"), out)
            else:
                from phonotrellis.outputs.elan import eaf  # Only this needs an XML library.

                yield eaf(result, original_of(result, ".eaf"), out)


def _named(results: Iterable[Result]) -> Iterator[Result]:
    """Give an id to each result that was decoded from bare samples or a bare path."""
    for number, result in enumerate(results, 1):
        name = result.name or Path(result.path).stem or f"utterance-{number}"
        yield result if result.name else replace(result, name=name)


def _through_first_success(results: Iterator[Result]) -> list[Result]:
    """Take results up to the first that has no error. Returns none if there is no such one."""
    taken = []
    for result in results:
        taken.append(result)
        if not result.error:
            return taken
    return []


def _is_folder(out: PathLike) -> bool:
    if os.path.exists(out):
        return os.path.isdir(out)
    return os.fspath(out).endswith(("/", os.sep)) or not Path(out).suffix


def _file_name(name: str, suffix: str, taken: dict[str, int]) -> str:
    """Return a path for an id that stays within its folder, and is numbered if it is `taken`."""
    parts = re.split(r"[/\\]", re.sub(r"^[A-Za-z]:|\x00", "_", name))
    stem = "/".join(part for part in parts if part.strip(". ")) or "_"
    return unique_name(stem, taken, _as_disks_compare) + suffix


def _as_disks_compare(name: str) -> str:
    """On macOS and Windows, names that differ only in case or in how accents are coded are one."""
    return unicodedata.normalize("NFC", name).casefold()
