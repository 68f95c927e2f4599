"""The one check that every output passes before any work: would writing here lose something?

| What lies at the destination | Replaced |
|---|---|
| An input of the run, a recording, or a binary file of unknown kind | never |
| A model, an HMM, an n-gram or a picture | by another of its kind |
| Hand work: annotations, a transcript, a manifest, a dictionary, a grammar | under `overwrite` |
| Any other text, such as earlier results | by anything but a model or an HMM |

Annotations are TextGrids, ELAN files and subtitles. Aligning a corpus in place replaces its own, so
under `overwrite` they may be inputs.
"""

import gzip
import os
import re
import zlib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from phonotrellis.audio.reading.suffixes import AUDIO_SUFFIXES
from phonotrellis.errors import PhonotrellisError
from phonotrellis.outputs.files import PathLike, is_stream

Kind = Literal["results", "annotations", "model", "HMM", "n-gram", "picture", "folder"]

_HEAD_BYTES = 8192
_BINARY_SIGNATURES = {
    "HMM": re.compile(rb'PK.{28}header\.json.{,8}"kind": "phonotrellis HMM"', re.DOTALL),
    "model": re.compile(rb"PK.{28}header\.json", re.DOTALL),
    "picture": re.compile(rb"\x89PNG"),
}
_TEXT_SIGNATURES = {
    "annotations": re.compile(
        r'\A\s*(File type = "ooTextFile|WEBVTT|\d+\s+[\d:,.]+ --> )|<ANNOTATION_DOCUMENT'
    ),
    "n-gram": re.compile(r"^\\data\\", re.MULTILINE),
}
_BY_SUFFIX = {
    **dict.fromkeys([".textgrid", ".eaf", ".srt", ".vtt", ".ass", ".ssa"], "annotations"),
    **dict.fromkeys([".dict", ".dic"], "dictionary"),
    **dict.fromkeys([".gram", ".jsgf"], "grammar"),
}
_HAND_WORK = {"annotations", "transcript", "manifest", "dictionary", "grammar"}
_DESCRIPTIONS = {
    "annotations": "a file of tiers or subtitles",
    "binary": "a file that is not text",
    "HMM": "an HMM",
    "n-gram": "a language model",
}


def check_destination(
    out: PathLike, kind: Kind, *, inputs: Iterable[PathLike] = (), overwrite: bool = False
) -> None:
    """Refuse a place where an output cannot go, or where it would destroy something.

    Args:
        out: The file to be written or, if `kind` is "folder", the folder to be written in.
        kind: What is to be written.
        inputs: The files that the run reads, under any name or link. "-" is standard input.
        overwrite: Whether the user has agreed to lose hand work.

    Raises:
        PhonotrellisError: If `out` must not or cannot be written.
    """
    if not os.fspath(out):
        raise PhonotrellisError("the output has an empty name; give --out a name")
    if kind != "folder" and is_stream(out):
        return
    path = Path(os.path.realpath(out))
    if kind != "folder" and os.path.isdir(path):
        raise PhonotrellisError(f"{out}: is a folder; name a file for the {kind}")
    if kind != "folder" and os.path.isfile(path):
        _check_replacing(out, _content(path), kind, inputs, overwrite)
    places = [path, *path.parents] if kind == "folder" else path.parents
    folder = next(filter(os.path.exists, places))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise PhonotrellisError(f"{out}: cannot write in {folder}")


def lies_beside_recording(path: PathLike) -> bool:
    """Tell whether a file has the name and place of a recording's plain transcript."""
    stem, suffix = os.path.splitext(os.path.realpath(path))
    names = [stem + case for each in AUDIO_SUFFIXES for case in (each, each.upper())]
    if os.path.splitext(stem)[1].lower() in AUDIO_SUFFIXES:  # As in a.wav.txt.
        names.append(stem)
    return suffix.lower() in (".txt", ".lab") and any(map(os.path.isfile, names))


def _check_replacing(
    out: PathLike, content: str, kind: Kind, inputs: Iterable[PathLike], overwrite: bool
) -> None:
    mend = "give --out another name"
    if not content == kind == "annotations" and _is_among(out, inputs):
        raise PhonotrellisError(f"{out}: an input of this run, which would be lost; {mend}")
    if content in _HAND_WORK:
        if overwrite:
            return
        mend += ", or add --overwrite" * (kind in ("results", "annotations"))
    elif content in (kind, "nothing") or (content == "text" and kind not in ("model", "HMM")):
        return
    if kind == "model" and content != "HMM":
        raise PhonotrellisError(f"{out}: exists and is not a model; {mend}")
    what = _DESCRIPTIONS.get(content, "a text file" if content == "text" else f"a {content}")
    raise PhonotrellisError(f"{out}: {what}, which would be lost; {mend}")


def _is_among(out: PathLike, inputs: Iterable[PathLike]) -> bool:
    status = os.stat(out)
    for each in inputs:
        with suppress(OSError, ValueError):  # Whatever reads it will report a missing input.
            if os.path.samestat(status, os.stat(0 if each == "-" else each)):
                return True
    return False


def _content(path: Path) -> str:
    """Name what an existing file holds, from its first bytes, its suffix and its neighbours."""
    from phonotrellis.corpora.manifests import is_table

    suffix = path.suffix.lower()
    if suffix in AUDIO_SUFFIXES:
        return "recording"
    head = _head(path)
    for content, signature in _BINARY_SIGNATURES.items():
        if signature.match(head):
            return content
    wide = head.startswith((BOM_UTF16_BE, BOM_UTF16_LE))
    text = head.decode("utf-16" if wide else "utf-8-sig", "replace")
    if "\0" in text:
        return "binary"
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    for content, pattern in _TEXT_SIGNATURES.items():
        if pattern.search(text):
            return content
    if not text:
        return "nothing"
    if not text.startswith("{") and is_table(text):
        return "manifest"
    # After `decode a.wav --out a.txt`, the file begins with its recording's path and a tab.
    first_cell = text.partition("\t")[0] if "\t" in text else ""
    decoded = os.path.splitext(first_cell)[1].lower() in AUDIO_SUFFIXES
    return "transcript" if not decoded and lies_beside_recording(path) else "text"


def _head(path: Path) -> bytes:
    """The first bytes of a file, unpacked if it is gzipped."""
    try:
        with suppress(gzip.BadGzipFile, EOFError, zlib.error), gzip.open(path) as packed:
            return packed.read(_HEAD_BYTES)
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError as error:
        cause = f"cannot read it to see what would be lost: {error.strerror}"
        raise PhonotrellisError(f"{path}: {cause}") from error
