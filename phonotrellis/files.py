"""Writing a file so that a failure leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from phonotrellis.errors import PhonotrellisError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once it is complete and on disk."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():  # A pipe or a device cannot be replaced.
            with target.open("wb") as file:
                yield file
            return
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{os.urandom(6).hex()}.part")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PhonotrellisError(f"{path}: cannot write: {error.strerror}") from error
