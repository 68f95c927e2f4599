"""Lists that overflow into nameless files, which the system removes however we end."""

import pickle
import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from typing import IO, Any, NamedTuple

import numpy as np

from phonotrellis.errors import PhonotrellisError

IN_MEMORY = 1 << 27  # Bytes, for all the lists that share a room.
_MOST_FILES = 8  # For each list, so that threads seldom wait for the same one.


class Room:
    """The memory that some lists share. A list gives its part back when it is dropped."""

    def __init__(self, size: int | None = None) -> None:
        self._size, self._lock = IN_MEMORY if size is None else size, threading.Lock()
        self._taken: weakref.WeakKeyDictionary[Spilled, int] = weakref.WeakKeyDictionary()

    def take(self, owner: "Spilled", size: int) -> bool:
        """Claim `size` bytes, if they are free."""
        with self._lock:
            if fits := sum(self._taken.values()) + size <= self._size:
                self._taken[owner] = self._taken.get(owner, 0) + size
        return fits


class _File:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None

    def append(self, parts: list[memoryview]) -> int:
        """Write the parts, and return where they start."""
        with self._lock:
            try:
                self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
                start = self._file.seek(0, 2)
                self._file.writelines(parts)
                self._file.flush()
            except OSError as error:
                raise PhonotrellisError(
                    f"{tempfile.tempdir or 'temporary folder'}: cannot store features:"
                    f" {error.strerror or error}; free some space, or set TMPDIR to a larger disk"
                ) from error
        return start

    def read(self, start: int, sizes: list[int]) -> list[Any]:
        """The parts, each in aligned memory of its own."""
        parts = [np.empty(size, np.uint8) for size in sizes]
        with self._lock:
            self._file.seek(start)  # type: ignore[union-attr]
            for part in parts:
                self._file.readinto(part)  # type: ignore[union-attr]
        return parts

    def __del__(self) -> None:
        if self._file:
            with suppress(OSError):  # On a full disk, closing tries the failed write again.
                self._file.close()


class _OnDisk(NamedTuple):
    file: _File
    start: int
    sizes: list[int]


class Spilled(Sequence[Any]):
    """Up to `threads` threads `store` values; the list is then whatever `places` is set to."""

    def __init__(self, room: Room, threads: int) -> None:
        self.places: list[Any] = []
        self._room, self._turn = room, count()
        self._files = [_File() for _ in range(min(threads, _MOST_FILES))]

    def store(self, value: Any) -> Any:
        """Keep a value in memory if there is room, or else on disk. Returns its place."""
        buffers: list[pickle.PickleBuffer] = []
        head = pickle.dumps(value, 5, buffer_callback=buffers.append)
        parts = [memoryview(head), *(buffer.raw() for buffer in buffers)]
        sizes = [part.nbytes for part in parts]
        if self._room.take(self, sum(sizes)):
            return value
        file = self._files[next(self._turn) % len(self._files)]
        return _OnDisk(file, file.append(parts), sizes)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, number: Any) -> Any:
        place = self.places[number]
        if not isinstance(place, _OnDisk):
            return place
        head, *buffers = place.file.read(place.start, place.sizes)
        return pickle.loads(head, buffers=buffers)
