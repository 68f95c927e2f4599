"""The one place where a file's bytes become text."""

import gzip
import io
import os
import zlib
from codecs import BOM_UTF8

from phonotrellis.errors import PhonotrellisError

_MOST_BYTES = 1 << 30
_BLOCK = 1 << 16
_LARGE = 1 << 25


def read_text(path: str | os.PathLike[str], *, most_bytes: int = _MOST_BYTES) -> str:
    """Return a UTF-8 file, unpacked if its name ends in `.gz`, with every line ending as `\\n`."""
    return _decoded(_read(path, most_bytes), path)


def read_utf8(path: str | os.PathLike[str]) -> bytes:
    """Do as `read_text`, but leave the text encoded."""
    data = _read(path, _MOST_BYTES)
    if not data.isascii():
        _decoded(data, path)
    return data


def _read(path: str | os.PathLike[str], most_bytes: int) -> bytes:
    opener = gzip.open if os.fspath(path).lower().endswith(".gz") else open
    held = io.BytesIO()  # It grows in place, where joining blocks would hold the text twice.
    try:
        with opener(path, "rb") as file:
            while block := file.read(_BLOCK):
                if b"\0" in block:
                    raise _not_text(path)
                held.write(block)
                size = held.tell()
                if size == _LARGE and os.path.isfile(path):
                    # Look at the limit before holding everything up to it in memory.
                    with opener(path, "rb") as whole:
                        whole.seek(most_bytes)
                        size += most_bytes * len(whole.read(1))
                if size > most_bytes:
                    raise PhonotrellisError(
                        f"{path}: over the limit of {most_bytes >> 20} MB of text"
                    )
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise PhonotrellisError(f"{path}: cannot read: {cause}") from error
    data = held.getvalue().removeprefix(BOM_UTF8)
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _decoded(data: bytes, path: str | os.PathLike[str]) -> str:
    try:
        return data.decode()
    except UnicodeError as error:
        raise _not_text(path) from error


def _not_text(path: str | os.PathLike[str]) -> PhonotrellisError:
    return PhonotrellisError(f"{path}: not UTF-8 text; save it as UTF-8")
