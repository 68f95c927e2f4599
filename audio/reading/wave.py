"""Uncompressed WAV and headerless audio, from files and live pipes.

libsndfile cannot serve here: it waits for whole blocks of a pipe, finds no audio where a pipe left
the size as 0, and takes a cut-off file for a short one.
"""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from phonotrellis.audio.reading.samples import Samples, scaled
from phonotrellis.errors import PhonotrellisError

# libsndfile's names for the encodings, by format tag and bytes a sample.
_ENCODINGS = {
    (1, 1): "PCM_U8",
    (1, 2): "PCM_16",
    (1, 3): "PCM_24",
    (1, 4): "PCM_32",
    (3, 4): "FLOAT",
    (3, 8): "DOUBLE",
    (6, 1): "ALAW",
    (7, 1): "ULAW",
}
_NUMPY_TYPES = {"PCM_U8": "u1", "PCM_16": "i2", "PCM_32": "i4", "FLOAT": "f4", "DOUBLE": "f8"}
_EXTENSIBLE = 0xFFFE
_MOST_HEADER_BYTES = 1 << 26
_MOST_CHUNKS = 1000
_ANOTHER, _TAIL_BYTES = re.compile(rb"RIFF....WAVE", re.DOTALL), 1 << 16


def cut_off(found: float, promised: float | None = None) -> PhonotrellisError:
    """Return the error for audio that stops after `found` seconds."""
    whole = f" of {promised:.2f} s" if promised else ""
    return PhonotrellisError(f"cut off at {found:.2f} s{whole}; copy or export the file again")


def damaged(seconds: float) -> PhonotrellisError:
    """Return the error for audio that cannot be decoded beyond `seconds`."""
    return PhonotrellisError(
        f"damaged or cut off after {seconds:.2f} s; copy or export the file again"
    )


class Input:
    """A binary stream that can be looked into before it is read, even if it is a pipe."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self._ahead = bytearray()
        self._read_some = getattr(stream, "read1", stream.read)

    def peek(self, size: int, *, skip: int = 0) -> bytes:
        """Return `size` bytes from `skip` bytes ahead, fewer only at the end, and leave them."""
        while (lacking := skip + size - len(self._ahead)) > 0:
            if not (piece := self._read_some(max(lacking, 512))):
                break
            self._ahead += piece
        return bytes(self._ahead[skip : skip + size])

    def read(self, size: int = 1 << 16, /) -> bytes:
        """Return up to `size` bytes, without waiting for more than have arrived."""
        if not self._ahead:
            return self._read_some(size)
        piece = bytes(self._ahead[:size])
        del self._ahead[:size]
        return piece


@dataclass(frozen=True)
class Wave:
    """Uncompressed audio that begins `offset` bytes into a file or, if not `seekable`, a pipe.

    `length` is in frames, and is None where only the end of a pipe will tell.
    """

    source: Input
    seekable: bool
    rate: int
    channels: int = 1
    length: int | None = None
    offset: int = 0
    encoding: str = "PCM_16"
    width: int = 2
    order: str = "<"

    def frames(self, first: int, size: int) -> Iterator[tuple[int, Samples]]:
        """Yield the position and frames by channels of each block, from `first` or before it."""
        step = self.width * self.channels
        if self.seekable:
            position, read = min(first, self.length or 0), self.source.stream.read
            self.source.stream.seek(self.offset + position * step)
        else:
            position, read = 0, self.source.read
            read(self.offset)
        spare = b""
        while position != self.length:
            wanted = size if self.length is None else min(size, self.length - position)
            if not (piece := read(wanted * step - len(spare))):
                if self.length is not None:
                    raise cut_off(position / self.rate, self.length / self.rate)
                return
            piece = spare + piece
            count = len(piece) // step
            spare = piece[count * step :]
            if count:
                yield position, self._decode(piece[: count * step]).reshape(count, self.channels)
                position += count
        if _ANOTHER.search(read(_TAIL_BYTES) if self.seekable else self.source.peek(_TAIL_BYTES)):
            raise PhonotrellisError(
                f"another WAV file begins at {position / self.rate:.2f} s, as if joined by cat;"
                " join them with sox, or name each one"
            )

    def _decode(self, data: bytes) -> Samples:
        if self.encoding in _NUMPY_TYPES:
            return scaled(np.frombuffer(data, self.order + _NUMPY_TYPES[self.encoding]))
        import soundfile

        samples: Samples = soundfile.read(
            io.BytesIO(data),
            dtype="float32",
            format="RAW",
            subtype=self.encoding,
            endian="BIG" if self.order == ">" else "LITTLE",
            samplerate=self.rate,
            channels=1,
        )[0]
        return samples


def open_wave(source: Input, file_size: int | None) -> Wave | None:
    """Read a WAV header. Return None for another container or a compressed encoding."""
    head = source.peek(12)
    if head[:4] not in (b"RIFF", b"RIFX", b"RF64", b"BW64") or head[8:] != b"WAVE":
        return None
    order = ">" if head[:4] == b"RIFX" else "<"
    try:
        chunks, offset, size = _chunks(source, order)
        tag, channels, rate, _, step = struct.unpack_from(order + "HHIIH", chunks[b"fmt "])
        if tag == _EXTENSIBLE:
            tag = struct.unpack_from(order + "I", chunks[b"fmt "], 24)[0]
        width = step // channels
        if b"ds64" in chunks:
            size = struct.unpack_from("<q", chunks[b"ds64"], 8)[0]
        bytes_a_second = rate * step
        seconds = size / bytes_a_second
    except (struct.error, KeyError, ZeroDivisionError) as error:
        raise PhonotrellisError("the WAV header is cut off or damaged; export it again") from error

    # A program that writes to a pipe cannot go back to fill in the size: it leaves 0, or a number
    # near 2 or 4 GB. A recording that is really empty differs in having metadata after its data.
    if size == 0:
        unknown = source.peek(4, skip=offset) not in (b"LIST", b"id3 ", b"ID3 ", b"JUNK")
    else:
        unknown = size < 0 or min(abs(size - 2**31), abs(size - 2**32)) <= 2**16
    if file_size is not None:
        held = file_size - offset
        if unknown:
            size, unknown = held, False
        elif held < size:
            raise cut_off(held / bytes_a_second, seconds)
    if (tag, width) not in _ENCODINGS or width * channels != step:
        return None
    length = None if unknown else size // step
    seekable = file_size is not None
    return Wave(
        source, seekable, rate, channels, length, offset, _ENCODINGS[tag, width], width, order
    )


def _chunks(source: Input, order: str) -> tuple[dict[bytes, bytes], int, int]:
    """Return the start of each chunk before the audio, and the audio's offset and stated size."""
    chunks: dict[bytes, bytes] = {}
    offset = 12
    for _ in range(_MOST_CHUNKS):
        name, size = struct.unpack(order + "4sI", source.peek(8, skip=offset))
        offset += 8
        if name == b"data":
            return chunks, offset, size
        if offset + size > _MOST_HEADER_BYTES:
            break
        chunks[name] = source.peek(min(size, 40), skip=offset)
        offset += size + size % 2
    raise KeyError("data")
