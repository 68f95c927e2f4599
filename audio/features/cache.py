"""Arrays that are slow to get, kept in the user's cache folder between runs."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray


def cache_folder() -> Path:
    """Where encoders and filter banks are kept."""
    return platformdirs.user_cache_path("phonotrellis", appauthor=False)


def read_cache(path: Path) -> dict[str, NDArray[Any]]:
    """A file's arrays, or none if it is absent or fails the zip format's checksums."""
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as archive:
            return dict(archive)
    except Exception:  # Damage to a zip or to an array's header raises almost anything.
        return {}


def write_cache(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Put the file in place in one step. With nowhere to write, the next run gets them again."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            np.savez(Path(folder, path.name), **arrays)  # type: ignore[arg-type]
            os.replace(Path(folder, path.name), path)
