"""The one place where a file's bytes become text."""

import gzip
import os
import zlib

from phonotrellis.errors import PhonotrellisError

MOST_BYTES = 1 << 30
_BLOCK = 1 << 25


def read_text(path: str | os.PathLike[str], *, most_bytes: int = MOST_BYTES) -> str:
    """Return a UTF-8 file, unpacked if its name ends in `.gz`, with every line ending as `\\n`."""
    opener = gzip.open if os.fspath(path).lower().endswith(".gz") else open
    blocks: list[str] = []
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            while block := file.read(min(_BLOCK, most_bytes + 1)):
                if "\0" in block:
                    raise UnicodeError
                blocks.append(block)
                size = sum(map(len, blocks))
                if size == _BLOCK and os.path.isfile(path):
                    # Look at the limit before holding everything up to it in memory.
                    with opener(path, "rb") as whole:
                        whole.seek(most_bytes)
                        size += most_bytes * len(whole.read(1))
                if size > most_bytes:
                    raise PhonotrellisError(
                        f"{path}: over the limit of {most_bytes >> 20} MB of text"
                    )
    except UnicodeError as error:
        raise PhonotrellisError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise PhonotrellisError(f"{path}: cannot read: {cause}") from error
    return "".join(blocks)
