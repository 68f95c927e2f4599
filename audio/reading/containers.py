"""Everything but plain WAV: libsndfile where it is exact, and FFmpeg's libraries for the rest."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, BinaryIO

import numpy as np

from phonotrellis.audio.reading.samples import Samples, scaled
from phonotrellis.audio.reading.wave import Input, cut_off
from phonotrellis.errors import PhonotrellisError

# Playlists are left out, so that reading a file never opens another file or an address.
_DEMUXERS = "aac,ac3,aiff,amr,ape,asf,au,avi,caf,flac,matroska,mov,mp3,nistsphere,ogg,w64,wav,wv"
_SOUNDFILE_MAGIC = re.compile(rb"fLaC|OggS|NIST|FORM|RIF[FX]|riff|RF64|\.snd|caff")
_UNKNOWN_LENGTH = 2**62
_OGG_PAGE_BYTES = 1 << 16
_VORBIS_PAGE_FRAMES = 255 * 2048
# Lossy decoders need some audio before the first sample wanted, and pad or trim the last frame.
_RUN_UP_SECONDS = 1.0
_SLACK_SECONDS = 0.2


class Soundfile:
    """A file that libsndfile reads."""

    def __init__(self, file: BinaryIO, stack: ExitStack) -> None:
        import soundfile

        os.lseek(file.fileno(), 0, os.SEEK_SET)
        # libsndfile closes the descriptor if it fails, whatever it is told, so it gets a copy.
        self._sound = stack.enter_context(soundfile.SoundFile(os.dup(file.fileno())))
        self.rate: int = self._sound.samplerate
        self.channels: int = self._sound.channels
        self.length: int = self._sound.frames
        # FLAC written through a pipe has no length, and that of MP3 inside WAV is a guess.
        self.knows_length = self.length < _UNKNOWN_LENGTH and "MPEG" not in self._sound.subtype

    def check_whole(self, head: bytes) -> None:
        """Refuse a cut-off file, which libsndfile would shorten with only a note in its log."""
        log = self._sound.extra_info
        count = re.search(rb"\Anist_1a.*?sample_count -i (\d{1,15})", head.lower(), re.DOTALL)
        sizes = re.search(r"(?:SSND|Data Size|riff) *: (\d+) \(should be (\d+)\)", log)
        if (
            (count and int(count[1]) > self.length)
            or (sizes and int(sizes[2]) < int(sizes[1]) < 0x7F000000)
            or "lacks an end-of-stream" in log
        ):
            raise cut_off(self.length / self.rate)

    def frames(self, first: int, size: int) -> Iterator[tuple[int, Samples]]:
        """Yield the position and frames by channels of each block, from `first` or before it."""
        position = min(first, self.length) if self._sound.seekable() else 0
        if self._sound.subtype == "VORBIS":  # libsndfile misses a place in the last Ogg page.
            position = max(0, min(position, self.length - _VORBIS_PAGE_FRAMES))
        try:
            if 0 < position < self.length:
                self._sound.seek(position)
            while position < self.length:
                wanted = min(size, self.length - position)
                block = self._sound.read(wanted, dtype="float32", always_2d=True)
                if len(block) < wanted:
                    raise cut_off((position + len(block)) / self.rate, self.length / self.rate)
                yield position, block
                position += wanted
        except RuntimeError as error:
            raise _damaged(position / self.rate) from error


class Ffmpeg:
    """The first audio track of a file or pipe that FFmpeg reads."""

    def __init__(self, source: BinaryIO | Input, stack: ExitStack, *, estimated: bool) -> None:
        """`estimated` says that the duration is unknown, or only a guess from the bit rate."""
        import av

        self._live = isinstance(source, Input)
        options = {"format_whitelist": _DEMUXERS}
        if self._live:
            options |= {"probesize": "2048", "analyzeduration": "1"}
        # Before version 19, which has no such option, a tag that is not UTF-8 would be an error.
        older = int(av.__version__.partition(".")[0]) < 19
        lenient: dict[str, Any] = {"metadata_errors": "ignore"} if older else {}
        try:
            self._container = av.open(source, "r", options=options, **lenient)
            stack.callback(self._container.close)
            self._track = self._container.streams.audio[0]
            self._decoded = self._container.decode(self._track)
            self._opening = next(self._decoded, None)
            # Only FLAC's header tells a recording of nothing from one that has been lost.
            empty = self._container.format.name == "flac" and not self._track.duration
            if self._opening is None and not (empty and self._track.codec_context.sample_rate):
                raise EOFError
        except (av.FFmpegError, OSError, IndexError, EOFError) as error:
            raise PhonotrellisError(
                "not audio in a known format, or cut off; convert it to WAV or FLAC"
            ) from error
        shape = self._opening or self._track.codec_context
        self.rate: int = shape.sample_rate
        self.channels = len(shape.layout.channels)
        self.length: int | None = None
        if not estimated and self._container.format.name.startswith(("mov", "matroska", "mp3")):
            if self._track.duration and self._track.time_base:
                self.length = round(self._track.duration * self._track.time_base * self.rate)
            elif self._container.duration and len(self._container.streams) == 1:
                self.length = round(self._container.duration / av.time_base * self.rate)

    def frames(self, first: int, size: int) -> Iterator[tuple[int, Samples]]:
        """Yield the position and frames by channels of each block, from `first` or before it."""
        import av

        if self._opening is None:
            return
        position, held = 0, 0
        pieces: list[Samples] = []
        opening, decoded = self._opening, self._decoded
        try:
            skipped = first / self.rate - _RUN_UP_SECONDS
            if skipped > 0 and not self._live and opening.pts is not None and self._track.time_base:
                target = opening.pts + int(skipped / self._track.time_base)
                self._container.seek(target, stream=self._track)
                decoded = self._container.decode(self._track)
                if (landed := next(decoded, None)) is None:
                    return
                ticks = (landed.pts or 0) - opening.pts
                position, opening = round(ticks * self._track.time_base * self.rate), landed
            for frame in itertools.chain([opening], decoded):
                if (frame.sample_rate, len(frame.layout.channels)) != (self.rate, self.channels):
                    raise PhonotrellisError(
                        f"the rate or channels change at {(position + held) / self.rate:.2f} s; "
                        "convert it to WAV or FLAC"
                    )
                array = scaled(frame.to_ndarray())
                planar = frame.format.is_planar
                pieces.append(array.T if planar else array.reshape(-1, self.channels))
                held += frame.samples
                if self._live or held >= size:
                    yield position, np.concatenate(pieces)
                    position, held, pieces = position + held, 0, []
        except av.FFmpegError as error:
            raise _damaged((position + held) / self.rate) from error
        if self.length and position + held < self.length - _SLACK_SECONDS * self.rate:
            raise cut_off((position + held) / self.rate, self.length / self.rate)
        if pieces:
            yield position, np.concatenate(pieces)


def open_container(file: BinaryIO, stack: ExitStack) -> Soundfile | Ffmpeg:
    """Open a file by its content, whatever its name says. `stack` closes what is opened."""
    file.seek(0)
    head = file.read(4096)
    chained = head.startswith(b"OggS") and _is_chained(file, head)
    if _SOUNDFILE_MAGIC.match(head) and not chained:
        try:
            sound = Soundfile(file, stack)
        except RuntimeError:
            pass  # An encoding that libsndfile lacks, such as SPHERE's "shorten".
        else:
            sound.check_whole(head)
            if sound.knows_length:
                return sound
    # MP3 and raw AAC state their length only in an optional tag.
    framed = head.startswith((b"ID3", b"\xff"))
    estimated = framed and b"Xing" not in head and b"Info" not in head
    os.lseek(file.fileno(), 0, os.SEEK_SET)
    fresh = stack.enter_context(open(file.fileno(), "rb", closefd=False))  # noqa: SIM115
    return Ffmpeg(fresh, stack, estimated=estimated)


def _is_chained(file: BinaryIO, head: bytes) -> bool:
    """Tell whether an Ogg file ends in another stream than its first, which libsndfile ignores."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - _OGG_PAGE_BYTES))
    _, found, page = file.read().rpartition(b"OggS\0")
    serial = page[9:13]
    return bool(found) and len(serial) == 4 and serial != head[14:18]


def _damaged(seconds: float) -> PhonotrellisError:
    return PhonotrellisError(
        f"damaged or cut off after {seconds:.2f} s; copy or export the file again"
    )
