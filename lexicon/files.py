"""The one place where a file's bytes become text."""

import gzip
import os
import zlib

from phonotrellis.errors import PhonotrellisError

MOST_BYTES = 1 << 30


def read_text(path: str | os.PathLike[str], *, most_bytes: int = MOST_BYTES) -> str:
    """Return a UTF-8 file, unpacked if its name ends in `.gz`, with every line ending as `\\n`."""
    opener = gzip.open if os.fspath(path).lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text: str = file.read(most_bytes + 1)
    except UnicodeDecodeError as error:
        raise PhonotrellisError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise PhonotrellisError(f"{path}: cannot read: {cause}") from error
    if len(text) > most_bytes:
        raise PhonotrellisError(f"{path}: over the limit of {most_bytes >> 20} MB of text")
    if "\0" in text:
        raise PhonotrellisError(f"{path}: not UTF-8 text; save it as UTF-8")
    return text
