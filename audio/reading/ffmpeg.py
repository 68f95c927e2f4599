"""Compressed audio and the sound of videos, decoded by FFmpeg's libraries through PyAV.

Samples are placed by their presentation time stamps, so that times agree with a video player's:
a late start or a gap in the track becomes silence.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from phonotrellis.audio.reading.samples import Samples, scaled
from phonotrellis.audio.reading.wave import Input, cut_off, damaged
from phonotrellis.errors import PhonotrellisError

if TYPE_CHECKING:
    from av import AudioFrame

MOST_GAP_HOURS = 6  # Of a late start and all gaps together.

# Playlists are left out, so that reading a file never opens another file or an address.
_DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dv,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,mxf,"
    "nistsphere,ogg,rm,tta,w64,wav,wv"
)
_COUNT_FROM_ZERO = "matroska", "mov"  # Other containers' clocks begin with their earliest track.
_EXACT_LENGTH = "ape", "flac", "nistsphere", "tta", "wv"
_STREAMS = "mpeg", "mpegts", "ogg"  # These may begin in mid-packet, or be joined end to end.
# A frame's header and side information, of three possible sizes, then the name and its flags.
_XING = re.compile(rb"\xff(.{12}|.{20}|.{35})(Xing|Info)\0{3}[\x01\x03\x07\x0f]", re.DOTALL)

_RUN_UP_SECONDS = 1.0, 15.0  # Decoders need audio before the first sample wanted; seeks overshoot.
_PADDING_SECONDS = 0.2  # Lossy encoders pad or trim the last frame.
_JITTER_SECONDS = 0.05  # A time stamp that is late by less than this marks no gap.
_RESTART_SECONDS = 1.0  # One that is early by more than this begins a new clock.

# By inode, size and date: whether a file's clock never restarts. Finding out takes a whole pass.
_has_one_clock: dict[tuple[int, int, int], bool] = {}


class Ffmpeg:
    """The default audio track of a file, or of a pipe that is decoded as it arrives.

    `length` is in frames, and is None where only reading to the end will tell.
    """

    def __init__(self, source: BinaryIO | Input, stack: ExitStack) -> None:
        import av

        self._source, self._stack = source, stack
        live = isinstance(source, Input)
        counted = not isinstance(source, Input) and _has_xing_header(source)
        try:
            self._rewind()
            # Only FLAC's header tells a recording of nothing from one that has been lost.
            empty = self._format == "flac" and not self._track.duration
            if self._opening is None and not (empty and self._track.codec_context.sample_rate):
                raise EOFError
        except (av.FFmpegError, OSError, EOFError) as error:
            raise PhonotrellisError(
                "not audio in a known format, or cut off; convert it to WAV or FLAC"
            ) from error
        shape = self._opening or self._track.codec_context
        self.rate: int = shape.sample_rate
        self.channels = len(shape.layout.channels)
        begins = (self._opening and self._opening.time) or 0.0
        self._origin = self._clock_origin(begins)
        guessed = live or (self._format == "mp3" and not counted)
        self._promised = 0 if guessed else round(self._stated_seconds() * self.rate)
        # Writers disagree on whether a track's duration includes its late start.
        punctual = abs(begins) < _JITTER_SECONDS or self._format == "mp3"
        self.length = self._promised if self._promised > 0 and punctual else None

    def frames(self, first: int, size: int) -> Iterator[tuple[int, Samples]]:
        """Yield the position and frames by channels of each block, from `first` or before it."""
        pieces: list[Samples] = []
        held = end = 0
        for position, piece in self._pieces(first, size):
            end = position + len(piece)
            if end >= first:
                pieces.append(piece)
                held += len(piece)
            if pieces and (held >= size or isinstance(self._source, Input)):
                yield end - held, np.concatenate(pieces)
                pieces, held = [], 0
        padding = 0 if self._format in _EXACT_LENGTH else _PADDING_SECONDS * self.rate
        if end < self._promised - padding:
            raise cut_off(end / self.rate, self._promised / self.rate)
        if pieces:
            yield end - held, np.concatenate(pieces)

    def _pieces(self, first: int, size: int) -> Iterator[tuple[int, Samples]]:
        """Each decoded frame with its position, and the silences between them."""
        import av

        position, silence, origin = 0, 0, self._origin
        try:
            position = self._seek(first)
            tolerance = 0.0  # The first frame is placed exactly.
            for frame in chain([self._opening] if self._opening else [], self._decoded):
                if (frame.sample_rate, len(frame.layout.channels)) != (self.rate, self.channels):
                    raise PhonotrellisError(
                        f"the rate or channels change at {position / self.rate:.2f} s; "
                        "convert it to WAV or FLAC"
                    )
                late = 0.0 if frame.time is None else frame.time - origin - position / self.rate
                if late < -_RESTART_SECONDS:
                    origin += late
                elif late > tolerance:
                    resumes = position + round(late * self.rate)
                    silence += resumes - position
                    if silence > MOST_GAP_HOURS * 3600 * self.rate:
                        raise PhonotrellisError(
                            f"the gaps in the sound pass {MOST_GAP_HOURS} hours at "
                            f"{position / self.rate:.2f} s; convert it to WAV or FLAC"
                        )
                    for at in range(max(position, first), resumes, size):
                        yield at, np.zeros((min(size, resumes - at), self.channels), np.float32)
                    position = resumes
                array = scaled(frame.to_ndarray())
                planar = frame.format.is_planar
                yield position, array.T if planar else array.reshape(-1, self.channels)
                position, tolerance = position + frame.samples, _JITTER_SECONDS
        except av.FFmpegError as error:
            raise damaged(position / self.rate) from error

    def _rewind(self) -> None:
        """Open the container, choose the track and decode its first frame."""
        import av

        source, options = self._source, {"format_whitelist": _DEMUXERS}
        if isinstance(source, Input):
            options |= {"probesize": "2048", "analyzeduration": "1"}
        else:
            # libsndfile may have moved the descriptor behind the back of the file's buffer.
            os.lseek(source.fileno(), 0, os.SEEK_SET)
            source = self._stack.enter_context(open(source.fileno(), "rb", closefd=False))  # noqa: SIM115
        # Before version 19, which has no such option, a tag that is not UTF-8 would be an error.
        older = int(av.__version__.partition(".")[0]) < 19
        lenient: dict[str, Any] = {"metadata_errors": "ignore"} if older else {}
        self._container = av.open(source, "r", options=options, **lenient)
        self._stack.callback(self._container.close)
        self._format = self._container.format.name.partition(",")[0]
        if not (tracks := self._container.streams.audio):
            raise PhonotrellisError("there is no audio track in it")
        self._track = max(
            tracks, key=lambda each: av.stream.Disposition.default in each.disposition
        )
        self._start_decoding()

    def _start_decoding(self) -> None:
        import av

        packets = self._container.demux(self._track)
        self._decoded: Iterator[AudioFrame] = (each for one in packets for each in one.decode())
        if self._format in _STREAMS:
            for packet in packets:
                with suppress(av.FFmpegError):
                    if frames := packet.decode():
                        self._decoded = chain(frames, self._decoded)
                        break
        self._opening = next(self._decoded, None)

    def _seek(self, first: int) -> int:
        """Move to a frame a little before `first`, or else stay at the start. Return its place."""
        import av

        tick = self._track.time_base
        run_ups = [seconds for seconds in _RUN_UP_SECONDS if seconds * self.rate < first]
        if not (run_ups and tick and self._can_seek()):
            return 0
        for run_up in run_ups:
            with suppress(av.FFmpegError):
                target = self._origin + first / self.rate - run_up
                self._container.seek(int(target / tick), stream=self._track)
                self._start_decoding()
                landed = self._opening
                if landed and landed.time is not None and landed.time < target + run_up / 2:
                    return round((landed.time - self._origin) * self.rate)
        self._rewind()
        return 0

    def _can_seek(self) -> bool:
        """Whether a time stamp names one place in the source."""
        if isinstance(self._source, Input) or not self._opening or self._opening.pts is None:
            return False
        if self._format not in _STREAMS:
            return True
        status = os.fstat(self._source.fileno())
        file = status.st_ino, status.st_size, status.st_mtime_ns
        if file not in _has_one_clock:
            self._rewind()
            stamps = (p.pts for p in self._container.demux(self._track) if p.pts is not None)
            _has_one_clock[file] = all(one <= other for one, other in pairwise(stamps))
            self._rewind()
        return _has_one_clock[file]

    def _clock_origin(self, begins: float) -> float:
        """The time stamp that counts as 0 s, for a track whose first is `begins`."""
        # A piece of a broadcast has the broadcast's clock, which may have run for days.
        earliest = (self._container.start_time or 0) / 1e6
        if self._format in _COUNT_FROM_ZERO and earliest < MOST_GAP_HOURS * 3600:
            return min(0.0, begins)
        has_pictures = self._container.streams.video and self._format != "mp3"  # Not cover art.
        return min(earliest, begins) if has_pictures else begins

    def _stated_seconds(self) -> float:
        """The least that the header says the track lasts, or 0 if FFmpeg could only guess."""
        track, whole = self._track, (self._container.duration or 0) / 1e6
        own = float((track.duration or 0) * (track.time_base or 0))
        if self._format in _EXACT_LENGTH or self._format == "mp3":
            return own
        if self._format == "matroska":
            own = whole if len(self._container.streams) == 1 else 0.0
            if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.\d+)", track.metadata.get("DURATION", "")):
                tagged = 3600 * float(tag[1]) + 60 * float(tag[2]) + float(tag[3])
                if tagged < whole + _JITTER_SECONDS:  # Else it was left from a longer original.
                    own = tagged
        return own - max(0.0, self._origin) if self._format in _COUNT_FROM_ZERO else 0.0


def _has_xing_header(file: BinaryIO) -> bool:
    """Whether a file is an MP3 that counts its frames, in the first one after any ID3 tag."""
    file.seek(0)
    tag = file.read(10)
    size = sum(byte << 7 * power for power, byte in enumerate(tag[:5:-1]))
    file.seek(10 + size if tag.startswith(b"ID3") else 0)
    return bool(_XING.match(file.read(44)))
