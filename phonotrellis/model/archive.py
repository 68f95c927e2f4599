"""A file of named arrays and a JSON header: a zip that numpy can open, and that runs no code."""

import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.errors import PhonotrellisError, require
from phonotrellis.outputs.files import replacing

_HEADER = "header.json"
_MOST_BYTES = 1 << 31
_MOST_HEADER_BYTES = 1 << 22
_MOST_PACKING = 200  # Real arrays deflate by a factor of ten or so.
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError


def write_archive(
    path: str | os.PathLike[str],
    header: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
    *,
    like: str | os.PathLike[str] | None = None,
) -> None:
    """Replace `path` in one step. The same content always gives the same bytes.

    The file takes the permissions of `like`, if that exists.
    """
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header, indent=1))
        for name, array in arrays.items():
            member = io.BytesIO()
            array = np.ascontiguousarray(array)
            np.save(member, array, allow_pickle=False)
            # Measured numbers barely deflate, and are quicker to read as they are.
            measured = array.dtype.kind == "f" or array.dtype == np.int8
            packing = zipfile.ZIP_STORED if measured else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), member.getvalue(), packing)
    with replacing(path, like=like) as file:
        file.write(content.getvalue())


class Archive(Mapping[str, NDArray[Any]]):
    """A file's arrays, each unpacked when it is asked for."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._zip = archive
        self._names = {n[:-4]: None for n in archive.namelist() if n.endswith(".npy")}

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> tuple[dict[str, Any], "Archive"]:
        """The header and the arrays. Errors do not name the file."""
        try:
            with open(path, "rb") as file:
                if file.peek(2)[:2] != b"PK":
                    raise PhonotrellisError("not a phonotrellis model")
                if os.fstat(file.fileno()).st_size > _MOST_BYTES:
                    raise PhonotrellisError(f"over the limit of {_MOST_BYTES >> 30} GB for a model")
                content = file.read()
        except OSError as error:
            raise PhonotrellisError(f"cannot read: {error.strerror}") from error
        try:
            archive = zipfile.ZipFile(io.BytesIO(content))
            unpacked = sum(member.file_size for member in archive.infolist())
            if unpacked > min(_MOST_BYTES, _MOST_PACKING * len(content)):
                raise ValueError
            return dict(json.loads(_unpacked(archive, _HEADER, _MOST_HEADER_BYTES))), cls(archive)
        except (*_DAMAGE, TypeError, OverflowError) as error:
            raise PhonotrellisError("cut off or damaged") from error

    def __getitem__(self, name: str) -> NDArray[Any]:
        try:
            member = io.BytesIO(_unpacked(self._zip, f"{name}.npy", _MOST_BYTES))
            np.lib.format.read_magic(member)
            shape, _, kind = np.lib.format.read_array_header_1_0(member)
            if kind.kind not in "biuf":
                raise ValueError
            # Unlike numpy's own reader, this never allocates what a false header asks for.
            values = np.frombuffer(member.getbuffer(), kind, math.prod(shape), member.tell())
            return values.reshape(shape)
        except Exception as error:  # The header's parser raises almost anything.
            raise PhonotrellisError(f"damaged array {name}") from error

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class _Part(Mapping[str, NDArray[Any]]):
    def __init__(self, arrays: Mapping[str, NDArray[Any]], prefix: str) -> None:
        self._arrays = arrays
        self._names = {n.removeprefix(prefix): n for n in arrays if n.startswith(prefix)}

    def __getitem__(self, name: str) -> NDArray[Any]:
        require(name in self, f"model: array {name} is missing")
        return self._arrays[self._names[name]]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # An open zip file cannot be pickled.


def part(arrays: Mapping[str, NDArray[Any]], name: str) -> Mapping[str, NDArray[Any]]:
    """The arrays stored under `name/`, none of which is unpacked until it is asked for."""
    return _Part(arrays, f"{name}/")


def _unpacked(archive: zipfile.ZipFile, name: str, most_bytes: int) -> bytes:
    """A member's content. `ZipFile.read` would unpack it all before noticing a false size."""
    member = archive.getinfo(name)
    usual = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if not usual or member.file_size > most_bytes:
        raise ValueError
    with archive.open(member) as file:
        return file.read(member.file_size)


def under(name: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The arrays, renamed so that `part` finds them."""
    return {f"{name}/{key}": array for key, array in arrays.items()}
