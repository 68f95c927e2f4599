"""The one place where a file's bytes become text: UTF-8, UTF-16 or Windows-1252, maybe gzipped."""

import gzip
import io
import logging
import math
import os
import zlib

from phonotrellis.errors import PhonotrellisError

_log = logging.getLogger(__name__)

_MAX_BYTES = 1 << 30
_BLOCK_BYTES = 1 << 16
_LARGE_BYTES = 1 << 25
# In order of preference. Windows-1252 has all the letters of Latin-1.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Almost any bytes are valid Windows-1252. Other scripts, misread so, score above this.
_MAX_CHAOS = 0.5
_OFFICE_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx, .ods, .docx; .xls, .doc

_folders_noted: set[str] = set()


def read_text(path: str | os.PathLike[str], *, max_bytes: int = _MAX_BYTES) -> str:
    """Return a file's text, unpacked if its name ends in `.gz`, with every line ending as `\\n`.

    Raises:
        PhonotrellisError: If the file is unreadable, is not text, or unpacks to over `max_bytes`.
    """
    return _decode(_read(path, max_bytes), path)


def read_utf8(path: str | os.PathLike[str]) -> bytes:
    """Return what `read_text` does as UTF-8, without copying a large file that is so already."""
    data = _read(path, _MAX_BYTES)
    if data.isascii() and b"\r" not in data and b"\0" not in data:
        return data
    text = _decode(data, path)
    del data
    return text.encode()


def _read(path: str | os.PathLike[str], max_bytes: int) -> bytes:
    opener = gzip.open if os.fspath(path).lower().endswith(".gz") else open
    held = io.BytesIO()  # It grows in place, where joining blocks would hold the text twice.
    try:
        with opener(path, "rb") as file:
            while block := file.read(_BLOCK_BYTES):
                if not held.tell() and block.startswith(_OFFICE_SIGNATURES):
                    raise PhonotrellisError(
                        f"{path}: a spreadsheet or document, not text; save it as CSV or plain text"
                    )
                if b"\0\0\0" in block:  # A null character in any encoding, so read no further.
                    raise _not_text(path)
                held.write(block)
                size = held.tell()
                if size == _LARGE_BYTES and os.path.isfile(path):
                    # Look at the limit before holding everything up to it in memory.
                    with opener(path, "rb") as whole:
                        whole.seek(max_bytes)
                        size += max_bytes * len(whole.read(1))
                if size > max_bytes:
                    raise PhonotrellisError(
                        f"{path}: over the limit of {max_bytes >> 20} MB of text"
                    )
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise PhonotrellisError(f"{path}: cannot read: {cause}") from error
    return held.getvalue()


def _decode(data: bytes, path: str | os.PathLike[str]) -> str:
    text = data.decode() if data.isascii() else _best_reading(data, path)
    if "\0" in text:
        raise _not_text(path)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _best_reading(data: bytes, path: str | os.PathLike[str]) -> str:
    from charset_normalizer import from_bytes

    # The library's own threshold and ranking would reject valid UTF-8 that mixes scripts, as the
    # orthography of `okondzi akyεlii wa` does, and read it as Windows-1252.
    readings = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    best = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if best is None or (best.encoding == "cp1252" and best.chaos > _MAX_CHAOS):
        raise _not_text(path)
    if best.encoding == "cp1252" and (folder := os.path.dirname(path)) not in _folders_noted:
        _folders_noted.add(folder)
        _log.info(
            "%s: read as Windows-1252, like any other file in its folder that is not Unicode;"
            " if letters come out wrong, save it as UTF-8",
            path,
        )
    return str(best)


def _not_text(path: str | os.PathLike[str]) -> PhonotrellisError:
    return PhonotrellisError(f"{path}: not UTF-8, UTF-16 or Windows-1252 text; save it as UTF-8")
