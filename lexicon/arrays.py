"""Ragged tables, and the checked arrays in which a model file holds this package's objects."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.errors import PhonotrellisError, checked_array, require

Arrays = Mapping[str, NDArray[Any]]
Integers = NDArray[np.integer[Any]]


def offsets(lengths: Integers) -> NDArray[np.int32]:
    """Return where each of several consecutive runs starts, and where the last one ends."""
    first = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths, out=first[1:], dtype=np.int32)
    return first


def runs(starts: Integers, lengths: Integers) -> Integers:
    """Return the ranges `start:start + length`, joined."""
    first = offsets(lengths)
    indices: Integers = np.repeat(starts - first[:-1], lengths)
    indices += np.arange(first[-1], dtype=np.int32)
    return indices


def sort_together(keys: NDArray[np.int64], places: Integers) -> tuple[Integers, Integers]:
    """Return `keys` sorted, and `places` in that order. None is negative, and `keys` is spoilt."""
    shift = int(places.max(initial=0)).bit_length()
    if int(keys.max(initial=0)).bit_length() + shift > 64:
        order = np.argsort(keys)
        return keys[order], places[order]
    # Sorting the two as one number is several times faster than an indirect sort.
    packed = keys.view(np.uint64)
    packed <<= np.uint64(shift)
    packed |= places.astype(np.uint32)
    packed.sort()
    sorted_places = packed.astype(np.int32) & np.int32((1 << shift) - 1)
    packed >>= np.uint64(shift)
    return keys, sorted_places


def distinct(keys: NDArray[np.int64]) -> tuple[Integers, NDArray[np.int32]]:
    """Return the different keys, sorted, and each key's place among them. `keys` is spoilt."""
    ordered, places = sort_together(keys, np.arange(len(keys), dtype=np.int32))
    is_new = np.ones(len(keys), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
    numbers = np.empty(len(keys), np.int32)
    numbers[places] = np.cumsum(is_new, dtype=np.int32) - 1
    return ordered[is_new], numbers


def pack_strings(strings: Iterable[str]) -> NDArray[np.uint8]:
    """Store strings that hold no line break."""
    return np.frombuffer("\n".join([*strings, ""]).encode(errors="replace"), np.uint8)


def unpack_strings(arrays: Arrays, name: str) -> list[str]:
    try:
        return str(checked_array(arrays, name, "u1", [None]).data, "utf-8").split("\n")[:-1]
    except UnicodeDecodeError:
        raise PhonotrellisError(f"damaged array {name}") from None


def pack_integers(values: Integers) -> NDArray[np.uint8]:
    """Store numbers below 2**31 as planes of bytes, lowest first, since like bytes deflate well."""
    width = max(1, (int(values.max(initial=0)).bit_length() + 7) // 8)
    return _planes(values.astype("<i4"))[:width]


def unpack_integers(
    arrays: Arrays, name: str, *, below: int, size: int | None = None
) -> NDArray[np.int32]:
    values = _from_planes(arrays, name, size).view("<i4")
    in_range = values.min(initial=0) >= 0 and values.max(initial=-1) < below
    require(in_range, f"array {name}: a number is out of range")
    return values


def pack_floats(values: NDArray[np.float32]) -> NDArray[np.uint8]:
    return _planes(values.astype("<f4"))


def unpack_floats(arrays: Arrays, name: str, *, size: int) -> NDArray[np.float32]:
    """Return logarithms or probabilities, all small enough that sums of them stay finite."""
    values = _from_planes(arrays, name, size).view("<f4")
    in_range = values.min(initial=0) > -1e6 and values.max(initial=0) < 1e6
    require(in_range, f"array {name}: a number is out of range")
    return values


def _planes(values: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(values.view(np.uint8).reshape(-1, 4).T)


def _from_planes(arrays: Arrays, name: str, size: int | None) -> NDArray[np.uint8]:
    planes = checked_array(arrays, name, "u1", (None, size))
    require(1 <= len(planes) <= 4, f"array {name}: wrong size")
    values = np.zeros((planes.shape[1], 4), np.uint8)
    for place, plane in enumerate(planes):
        values[:, place] = plane
    return values.reshape(-1)
