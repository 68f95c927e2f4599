"""Reading the encoder's tensors, and no others, from a Whisper checkpoint in safetensors format.

The safetensors library reads only whole local files, and gives numpy no bfloat16. The format is
the length of a JSON header, that header with each tensor's type, shape and place, and the bytes.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from phonotrellis.audio.features.whisper import Arrays
from phonotrellis.errors import PhonotrellisError

STEM = -1  # A part is the stem, or a layer by its number.
_FIRST = "conv1.weight"
_TYPES = {"F16": "<f2", "BF16": "<u2", "F32": "<f4", "F64": "<f8"}
_MOST_HEADER_BYTES = 1 << 24


class Checkpoint:
    """A checkpoint, of which `read(start, stop)` gives the bytes. `where` names it in errors."""

    def __init__(self, where: str, read: Callable[[int, int], bytes]) -> None:
        self._where, self._read = where, read
        with self.parsing():
            length = int.from_bytes(read(0, 8), "little")
            if not 0 < length <= _MOST_HEADER_BYTES:
                raise ValueError
            self._data_start = 8 + length
            header = json.loads(read(8, self._data_start))
            prefix = "encoder." if f"encoder.{_FIRST}" in header else "model.encoder."
            self._entries = {
                key.removeprefix(prefix): header[key] for key in header if key.startswith(prefix)
            }
            self.layers = sum(key.endswith(".fc1.weight") for key in self._entries)
            if _FIRST not in self._entries or not self.layers:
                raise ValueError

    @contextmanager
    def parsing(self) -> Iterator[None]:
        """Blame the file for what goes wrong with its content."""
        try:
            with np.errstate(all="raise", under="ignore"):
                yield
        except PhonotrellisError:
            raise
        except (
            ArithmeticError,
            AttributeError,
            LookupError,
            RecursionError,
            TypeError,
            ValueError,
        ) as error:
            raise PhonotrellisError(
                f"{self._where}: damaged, or not a Whisper checkpoint"
            ) from error

    def size(self, part: int) -> int:
        """How many bytes are read for a part."""
        with self.parsing():
            return sum(stop - start for start, stop, _ in self._runs(part))

    def tensors(self, part: int) -> tuple[Arrays, str]:
        """A part's tensors as doubles, and the SHA-256 of their names, shapes and bytes."""
        tensors, digest = {}, hashlib.sha256()
        with self.parsing():
            for start, stop, keys in self._runs(part):
                content = memoryview(self._read(self._data_start + start, self._data_start + stop))
                for key in keys:
                    entry = self._entries[key]
                    first, last = entry["data_offsets"]
                    raw = content[first - start : last - start]
                    digest.update(f"{key} {entry['dtype']} {entry['shape']}".encode())
                    digest.update(raw)
                    values = np.frombuffer(raw, _TYPES[entry["dtype"]]).reshape(entry["shape"])
                    if entry["dtype"] == "BF16":  # The upper half of a float32.
                        values = (values.astype(np.uint32) << 16).view(np.float32)
                    tensors[key.removeprefix(f"layers.{part}.")] = values.astype(np.float64)
        return tensors, digest.hexdigest()

    def _runs(self, part: int) -> list[tuple[int, int, list[str]]]:
        """A part's tensors by name, with those that adjoin gathered into one read."""
        prefixes = ("conv", "embed_positions.") if part == STEM else (f"layers.{part}.",)
        runs: list[tuple[int, int, list[str]]] = []
        for key in sorted(key for key in self._entries if key.startswith(prefixes)):
            start, stop = self._entries[key]["data_offsets"]
            if not 0 <= start < stop:
                raise ValueError
            first, _, keys = runs.pop() if runs and runs[-1][1] == start else (start, stop, [])
            runs.append((first, stop, [*keys, key]))
        return runs
