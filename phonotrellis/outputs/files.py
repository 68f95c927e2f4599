"""Atomic writes: a file is written as a hidden draft beside its place, and then renamed.

A writer holds a lock on its draft. The system frees that lock however the writer ends, so a draft
that can be locked was abandoned.
"""

import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from phonotrellis.errors import PhonotrellisError

if sys.platform != "win32":  # Windows needs no lock, since it never deletes an open file.
    import fcntl

PathLike = str | os.PathLike[str]

_DRAFT = re.compile(r"\.(.*)\.[0-9a-f]{12}\.part", re.DOTALL)
_NAME_LETTERS = 50  # Of the file's name in its draft's: few enough for any disk, in any script.


def is_stream(path: PathLike) -> bool:
    """Tell whether a path is a pipe, a device or an open descriptor, which cannot be replaced."""
    special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return special or os.fspath(path).startswith(("/dev/std", "/dev/fd/"))


@contextmanager
def replacing(
    path: PathLike, *, like: PathLike | None = None, tidy: bool = True
) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once it is complete and on disk.

    Args:
        path: The file to write. It keeps its permissions, and missing folders are made.
        like: A file whose permissions to take instead, if it exists.
        tidy: Whether to remove abandoned drafts of `path`, which takes a listing of its folder.

    Raises:
        PhonotrellisError: If the file cannot be written. The old one is then untouched.
    """
    try:
        if is_stream(path):
            with open(path, "ab") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        if tidy:
            remove_drafts(target)
        example = next((os.stat(p) for p in (like, target) if p and os.path.exists(p)), None)
        with _draft(target, example) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":
                file.close()
            os.replace(file.name, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise PhonotrellisError(f"{path}: cannot write: {error.strerror}") from error


def remove_drafts(path: PathLike) -> None:
    """Remove the abandoned drafts of a file, or of every file in a folder.

    Args:
        path: The file or the folder.
    """
    target = Path(os.path.realpath(path))
    folder = target if target.is_dir() else target.parent
    with suppress(OSError):
        for match in filter(None, map(_DRAFT.fullmatch, os.listdir(folder))):
            if folder == target or match[1] == target.name[:_NAME_LETTERS]:
                with suppress(OSError):  # It is in use, or someone else's.
                    _remove_unless_locked(folder / match[0])


def _remove_unless_locked(draft: Path) -> None:
    if sys.platform == "win32":
        draft.unlink()
    elif draft.is_file():
        with draft.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            draft.unlink()


@contextmanager
def _draft(target: Path, example: os.stat_result | None) -> Iterator[BinaryIO]:
    """Yield a new, locked file with the example's permissions. It goes, unless it was renamed."""
    # Until it has those permissions, no one else may open it.
    opener = partial(os.open, mode=0o600 if example else 0o666)
    while True:
        draft = target.with_name(f".{target.name[:_NAME_LETTERS]}.{os.urandom(6).hex()}.part")
        try:
            with open(draft, "xb", opener=opener) as file:
                if sys.platform != "win32":
                    with suppress(OSError):  # Some network disks have no locks.
                        fcntl.flock(file, fcntl.LOCK_EX)
                if not draft.exists():  # Another run took it for abandoned before it was locked.
                    continue
                if example:
                    _copy_permissions(example, draft)
                yield file
                return
        finally:
            draft.unlink(missing_ok=True)


def _copy_permissions(example: os.stat_result, path: Path) -> None:
    mode = stat.S_IMODE(example.st_mode)
    if sys.platform != "win32" and path.stat().st_gid != example.st_gid:
        try:
            os.chown(path, -1, example.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG  # Those rights were another group's.
    path.chmod(mode)
