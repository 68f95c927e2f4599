"""A vectorised tokeniser for ARPA files, which makes no Python object for each number or word.

Arrays settle the usual fields by their first 16 bytes. `float` and a dictionary take the others.
"""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from phonotrellis.lexicon.arrays import Integers

_HEAD = 16
_MASKS = np.tri(_HEAD + 1, _HEAD, -1, np.uint8) * np.uint8(255)  # Row n keeps n bytes.
_DECIMALS = _HEAD - 2
# What each byte of `1.25` is worth, as a whole number. Their sum is exact in double precision.
_PLACES = np.array([10**_DECIMALS, 0, *(10**n for n in reversed(range(_DECIMALS)))], np.float64)
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)  # Any large odd numbers.


class Fields:
    """The runs of bytes between white space, in UTF-8 text without null characters.

    For each line that has any, `lines` holds its number from 0, `first` the number of its first
    field, and `widths` how many it has.
    """

    def __init__(self, text: bytes) -> None:
        self._text = b"".join([b"\n", text, b"\n", b" " * _HEAD])
        self._codes = codes = np.frombuffer(self._text, np.uint8)
        self._windows = np.ndarray(len(codes) - _HEAD + 1, f"V{_HEAD}", self._text, strides=(1,))
        spaces = np.flatnonzero((codes == 32) | (codes - np.uint8(9) <= 4))
        gaps = np.diff(spaces) - 1
        before = np.flatnonzero(gaps > 0)  # The spaces that a field follows.
        self._starts, self._lengths = spaces.take(before) + 1, gaps.take(before)
        breaks = np.flatnonzero(codes.take(spaces) == 10)
        first = np.append(0, np.cumsum(gaps > 0)).take(breaks)
        self.lines = np.flatnonzero(first[1:] > first[:-1])
        self.first, self.widths = first.take(self.lines), np.diff(first).take(self.lines)

    def texts(self, fields: Integers) -> list[bytes]:
        """Return the bytes of each field."""
        starts = self._starts[fields]
        spans = map(slice, starts.tolist(), (starts + self._lengths[fields]).tolist())
        return list(map(self._text.__getitem__, spans))

    def numbers(self, fields: Integers) -> NDArray[np.float64]:
        """Return what `float` makes of each field, or NaN."""
        starts, lengths = self._starts.take(fields), self._lengths.take(fields)
        negative = self._codes.take(starts) == ord("-")
        starts, lengths = starts + negative, lengths - negative
        digits = self._bytes_at(starts) - np.uint8(ord("0"))
        digits &= _MASKS.take(lengths, axis=0, mode="clip")
        digits[:, 1] = 0
        strays = (digits > 9).view(np.uint64)
        pointed = (self._codes.take(starts + 1) == ord(".")) & (lengths > 1) & (lengths <= _HEAD)
        usual = (pointed | (lengths == 1)) & (strays[:, 0] | strays[:, 1] == 0)
        values: NDArray[np.float64] = digits.astype(np.float64) @ _PLACES / 10**_DECIMALS
        values *= 1 - 2 * negative
        others = np.flatnonzero(~usual)
        values[others] = list(map(_number_or_nan, self.texts(fields[others])))
        return values

    def heads(self, fields: Integers) -> NDArray[np.uint64]:
        """Return each field's first 16 bytes, padded with zeros, as (fields, 2)."""
        heads = self._bytes_at(self._starts.take(fields))
        heads &= _MASKS.take(self._lengths.take(fields), axis=0, mode="clip")
        return heads.view(np.uint64)

    def _bytes_at(self, starts: Integers) -> NDArray[np.uint8]:
        return self._windows[starts].view(np.uint8).reshape(-1, _HEAD)


class Numbering:
    """A hash table that numbers the distinct `words` in order, and looks up many fields at once."""

    def __init__(self, words: Iterable[bytes]) -> None:
        self.words = list(dict.fromkeys(words))
        self._numbers = dict(zip(self.words, range(len(self.words)), strict=True))
        # A word that fills its head cannot be told from longer ones, so its row matches no field.
        short = [word if len(word) < _HEAD else b"" for word in self.words]
        self._heads = np.array([*short, b""], f"S{_HEAD}").view(np.uint64).reshape(-1, 2)
        self._bits = min(len(self._heads).bit_length() + 4, 24)
        # Of the words that share a slot, the first keeps it, as common words tend to be early.
        self._table = np.zeros(1 << self._bits, np.int32)
        self._table[self._slots(self._heads)[::-1]] = np.arange(len(self._heads))[::-1]

    def find(self, text: Fields, fields: Integers) -> NDArray[np.int32]:
        """Return the number of the word in each field, or -1."""
        heads = text.heads(fields)
        numbers = self._table.take(self._slots(heads))
        heads ^= self._heads.take(numbers, axis=0)
        others = np.flatnonzero(heads[:, 0] | heads[:, 1] != 0)
        numbers[others] = list(map(self._numbers.get, text.texts(fields[others]), repeat(-1)))
        return numbers

    def _slots(self, heads: NDArray[np.uint64]) -> NDArray[np.int64]:
        mixed: NDArray[np.uint64] = heads[:, 0] * _MIXERS[0] + heads[:, 1] * _MIXERS[1]
        return (mixed >> np.uint64(64 - self._bits)).view(np.int64)


def _number_or_nan(text: bytes) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan
