"""Sending results to standard output, a file or a folder."""

import itertools
import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from phonotrellis.audio.reading.suffixes import AUDIO_SUFFIXES
from phonotrellis.errors import PhonotrellisError
from phonotrellis.outputs import lines, subtitles, tiers
from phonotrellis.outputs.files import replacing
from phonotrellis.results import Result

_RENDERERS = {
    "tsv": lines.tsv,
    "json": lines.json_line,
    "trn": lines.trn,
    "ctm": lines.ctm,
    "phone-ctm": lines.phone_ctm,
    "srt": subtitles.srt,
    "vtt": subtitles.vtt,
    "textgrid": tiers.textgrid,
    "eaf": tiers.eaf,
}
FORMATS = tuple(_RENDERERS)
# The suffix of each format that holds one recording a file.
SUFFIXES = {"srt": ".srt", "vtt": ".vtt", "textgrid": ".TextGrid", "eaf": ".eaf"}


def write_results(
    results: Iterable[Result], format: str = "tsv", out: str | os.PathLike[str] | None = None
) -> None:
    """Write results to `out`, or print each as it comes. A file is replaced only once it is whole.

    Subtitles, TextGrids and ELAN files hold one recording each, and go into the folder `out` under
    their results' names. A single one can also be printed, or go to a file named with a suffix.
    Results with an `error` appear only in JSON.
    """
    if format not in _RENDERERS:
        raise PhonotrellisError(f"no format {format!r}; choose from {', '.join(FORMATS)}")
    render = _RENDERERS[format]
    named = _named([results] if isinstance(results, Result) else results)
    if format != "json":  # No other format can tell a failure from silence.
        named = (result for result in named if not result.error)
    if out == "-":
        out = None
    if out is not None and os.path.isfile(out) and Path(out).suffix.lower() in AUDIO_SUFFIXES:
        # As in `--out *.wav`, where the name of the output was forgotten.
        raise PhonotrellisError(f"{out}: a recording, which would be lost; give --out another name")
    if format in SUFFIXES:
        if out is not None and _is_folder(out):
            return _write_folder(named, format, Path(out))
        first = list(itertools.islice(named, 2))
        if len(first) > 1:
            if out is None or os.path.exists(out) or Path(out).suffix.lower() == f".{format}":
                raise PhonotrellisError(
                    f"a {format} file holds one recording, and there are more; give --out a folder"
                )
            return _write_folder(itertools.chain(first, named), format, Path(out))
        if first and out is not None:
            _spare_annotations(first[0], Path(out))
        named = iter(first)
    if out is not None:
        if os.path.isdir(out):
            raise PhonotrellisError(f"{out}: a folder; {format} goes into one file, so name a file")
        return _write_file(map(render, named), out)
    for result in named:
        sys.stdout.write(render(result))
        sys.stdout.flush()
    return None


def _named(results: Iterable[Result]) -> Iterator[Result]:
    """Give an id to each result that was decoded from bare samples or a bare path."""
    for number, result in enumerate(results, 1):
        name = result.name or Path(result.path).stem or f"utterance-{number}"
        yield result if result.name else replace(result, name=name)


def _is_folder(out: str | os.PathLike[str]) -> bool:
    if os.path.exists(out):
        return os.path.isdir(out)
    return os.fspath(out).endswith(("/", os.sep)) or not Path(out).suffix


def _write_file(pieces: Iterable[str], path: str | os.PathLike[str]) -> None:
    with replacing(path) as file:
        for piece in pieces:
            file.write(piece.encode(errors="replace"))


def _write_folder(results: Iterable[Result], format: str, folder: Path) -> None:
    counts: dict[str, int] = {}
    for result in results:
        parts = re.split(r"[/\\]", re.sub(r"^[A-Za-z]:|\x00", "_", result.name))
        name = stem = "/".join(part for part in parts if part.strip(". ")) or "_"
        while _as_disks_compare(name) in counts:
            counts[_as_disks_compare(stem)] += 1
            name = f"{stem}-{counts[_as_disks_compare(stem)]}"
        counts[_as_disks_compare(name)] = 1
        path = folder / f"{name}{SUFFIXES[format]}"
        _spare_annotations(result, path)
        _write_file([_RENDERERS[format](result)], path)


def _spare_annotations(result: Result, path: Path) -> None:
    """Tiers beside a recording are its transcript, and may be days of someone's work."""
    if path.suffix.lower() not in (".textgrid", ".eaf") or not os.path.isfile(path):
        return
    recording = Path(result.path)
    beside = os.path.realpath(path.parent) == os.path.realpath(recording.parent)
    paired = beside and path.stem in (recording.stem, recording.name)
    if paired and (lost := tiers.lost_tiers(result, path)):
        raise PhonotrellisError(
            f"{path}: replacing it would lose the tiers {', '.join(lost)}; give --out another place"
        )


def _as_disks_compare(name: str) -> str:
    """On macOS and Windows, names that differ only in case or in how accents are coded are one."""
    return unicodedata.normalize("NFC", name).casefold()
