"""Recordings, from files or pipes, as blocks of mono samples at the rate asked for."""

import math
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import BinaryIO, Self

import numpy as np

from phonotrellis.audio.reading.containers import Soundfile, open_container
from phonotrellis.audio.reading.ffmpeg import Ffmpeg
from phonotrellis.audio.reading.samples import MOST_CHANNELS, Mixer, Resampler, Samples, check_rate
from phonotrellis.audio.reading.wave import Input, Wave, open_wave
from phonotrellis.errors import PhonotrellisError

Source = str | os.PathLike[str] | BinaryIO

_BLOCK_SECONDS = 30
_MOST_BLOCK_SAMPLES = 1 << 22
# Containers that can be decoded as they arrive: FLAC, Ogg, WebM, and MP3 with or without a tag.
_STREAMABLE = (b"fLaC", b"OggS", b"\x1aE\xdf\xa3", b"ID3", b"\xff\xfb", b"\xff\xf3", b"\xff\xe3")
# Those that are read out of order: SPHERE, AIFF, AVI, AU, CAF, FLV, ASF and MPEG's two streams.
_NEED_A_FILE = b"NIST", b"FORM", b"RIFF", b".snd", b"caff", b"FLV", b"0&\xb2u", b"\0\0\1\xba", b"G@"


@dataclass(frozen=True)
class AudioInfo:
    """A recording's own sample rate, length and number of channels."""

    rate: int
    seconds: float
    channels: int


class Audio:
    """An open recording, with its own `rate` and `channels`. It can be read once.

    It closes when its blocks run out, or at the end of a `with` statement. A stream that the
    caller opened is left open.
    """

    def __init__(self, source: Source, *, raw_rate: int | None = None) -> None:
        if isinstance(source, str | os.PathLike):
            self._name = os.fspath(source)
        else:
            name = getattr(source, "name", None)
            self._name = "standard input" if name == "<stdin>" else str(name or "audio stream")
        with self._naming_errors(), ExitStack() as stack:
            self._decoder = _open(source, raw_rate, stack)
            self.rate, self.channels = self._decoder.rate, self._decoder.channels
            check_rate(self.rate)
            if self.channels > MOST_CHANNELS:
                raise PhonotrellisError(f"{self.channels} channels; the limit is {MOST_CHANNELS}")
            self._stack = stack.pop_all()
        self._block = min(_BLOCK_SECONDS * self.rate, _MOST_BLOCK_SAMPLES // self.channels)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def blocks(
        self, rate: int, *, channel: int | None = None, start: float = 0.0, end: float | None = None
    ) -> Iterator[Samples]:
        """Yield mono samples at `rate`, full scale at 1, from `start` to `end` seconds.

        A block is never empty, and holds about 30 s or what a pipe gives. `channel` picks one
        channel, from 1; without it they are mixed.
        """
        with self, self._naming_errors():
            mixer, resampler = Mixer(channel), Resampler(self.rate, rate)
            for position, frames in self._stretch(start, end):
                try:
                    mono = mixer.mix(frames)
                except PhonotrellisError as error:
                    bad = np.flatnonzero(~np.isfinite(frames).all(axis=1))
                    when = f"at {(position + bad[0]) / self.rate:.2f} s, " if len(bad) else ""
                    raise PhonotrellisError(f"{when}{error}") from error
                if len(block := resampler.feed(mono)):
                    yield block
            if len(block := resampler.finish()):
                yield block

    def frames(self, start: float = 0.0, end: float | None = None) -> Iterator[Samples]:
        """Yield blocks of frames by channels, at the recording's own rate and unchecked."""
        with self, self._naming_errors():
            yield from (frames for _, frames in self._stretch(start, end))

    @property
    def stated_seconds(self) -> float | None:
        """The length that the header gives, if it gives one."""
        return None if self._decoder.length is None else self._decoder.length / self.rate

    def info(self) -> AudioInfo:
        """Describe the recording, reading it through only if its header gives no length."""
        with self, self._naming_errors():
            seconds = self.stated_seconds
            if seconds is None:
                seconds = sum(len(frames) for _, frames in self._stretch(0, None)) / self.rate
        return AudioInfo(self.rate, seconds, self.channels)

    def _stretch(self, start: float, end: float | None) -> Iterator[tuple[int, Samples]]:
        """The position and the frames of each block from `start` to `end` seconds."""
        if not 0 <= start < math.inf or not (end is None or start <= end < math.inf):
            raise PhonotrellisError(f"cannot read from {start} s to {end} s")
        first = round(start * self.rate)
        last = None if end is None else round(end * self.rate)
        size = self._block if last is None else min(self._block, max(last - first, 1024))
        reached = 0
        for position, frames in self._decoder.frames(first, size):
            reached = position + len(frames)
            wanted = slice(max(first - position, 0), None if last is None else last - position)
            yield max(position, first), frames[wanted]
            if last is not None and reached >= last:
                break
        if first and reached <= first:
            raise PhonotrellisError(f"the audio ends before {start:g} s; check the times")

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = error.strerror or error
            raise PhonotrellisError(f"{self._name}: cannot read: {cause}") from error
        except PhonotrellisError as error:
            raise PhonotrellisError(f"{self._name}: {error}") from error


def open_audio(source: Source, *, raw_rate: int | None = None) -> Audio:
    """Open a path or a binary stream.

    With `raw_rate`, audio without a WAV header is mono 16-bit little-endian samples at that rate.
    """
    return Audio(source, raw_rate=raw_rate)


def audio_info(path: str | os.PathLike[str]) -> AudioInfo:
    """Describe a file from its header."""
    return open_audio(path).info()


def read_audio(
    source: Source,
    rate: int,
    *,
    channel: int | None = None,
    start: float = 0.0,
    end: float | None = None,
    raw_rate: int | None = None,
) -> Samples:
    """Return all that `Audio.blocks` yields as one array."""
    audio = open_audio(source, raw_rate=raw_rate)
    whole = bytearray()  # It grows in place, where joining the blocks would hold them twice.
    for block in audio.blocks(rate, channel=channel, start=start, end=end):
        whole += block.data
    return np.frombuffer(whole, np.float32)


def _open(source: Source, raw_rate: int | None, stack: ExitStack) -> Wave | Soundfile | Ffmpeg:
    size = None
    if isinstance(source, str | os.PathLike):
        source = stack.enter_context(open(source, "rb"))  # noqa: SIM115
        status = os.fstat(source.fileno())
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
    stream = Input(source)
    if wave := open_wave(stream, size):
        return wave
    head = stream.peek(4)
    if raw_rate is not None and head not in (b"fLaC", b"OggS", b"NIST", b"FORM", b"RIFF"):
        return Wave(stream, size is not None, raw_rate, length=None if size is None else size // 2)
    if not head:
        raise PhonotrellisError("empty, without even a header; record or export it again")
    if size is not None:
        return open_container(source, stack)
    if head.startswith(_STREAMABLE):
        return Ffmpeg(stream, stack)
    if not head.startswith(_NEED_A_FILE) and stream.peek(8)[4:] != b"ftyp":
        # Waiting for the end of a live pipe of bare samples would hang.
        raise PhonotrellisError("no audio header; send WAV, or give the rate of raw 16-bit audio")
    import shutil
    import tempfile

    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(stream, copy)
    copy.flush()
    return open_container(copy, stack)
