"""Writing a file so that a failure leaves the old one whole."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
        draft = target.with_name(_draft_name(target, os.urandom(6).hex()))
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


def remove_drafts(path: str | os.PathLike[str], before: float) -> None:
    """Remove what writers of `path` left when they were killed, earlier than a `time.time()`."""
    target = Path(path).resolve()
    pattern = glob.escape(_draft_name(target, "\0")).replace("\0", "[0-9a-f]" * 12)
    for draft in target.parent.glob(pattern):
        with suppress(OSError):
            if draft.stat().st_mtime < before:
                draft.unlink()


def _draft_name(target: Path, tag: str) -> str:
    return f".{target.name[:50]}.{tag}.part"  # Short enough for any file system, in any script.
