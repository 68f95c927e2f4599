"""Choosing the decoder for a file that is not plain WAV.

libsndfile takes the formats in which it can seek to the exact sample: FLAC, Ogg, SPHERE, AIFF and
their like. FFmpeg takes the rest.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from typing import BinaryIO

from phonotrellis.audio.reading.ffmpeg import Ffmpeg
from phonotrellis.audio.reading.samples import Samples
from phonotrellis.audio.reading.wave import cut_off, damaged

_SOUNDFILE_MAGIC = re.compile(rb"fLaC|OggS|NIST|FORM|RIF[FX]|riff|RF64|\.snd|caff")
_UNKNOWN_LENGTH = 2**62
_OGG_PAGE_BYTES = 1 << 16
_VORBIS_PAGE_FRAMES = 255 * 2048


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
            raise damaged(position / self.rate) from error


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
    return Ffmpeg(file, stack)


def _is_chained(file: BinaryIO, head: bytes) -> bool:
    """Tell whether an Ogg file ends in another stream than its first, which libsndfile ignores."""
    file.seek(max(0, file.seek(0, os.SEEK_END) - _OGG_PAGE_BYTES))
    _, found, page = file.read().rpartition(b"OggS\0")
    serial = page[9:13]
    return bool(found) and len(serial) == 4 and serial != head[14:18]
