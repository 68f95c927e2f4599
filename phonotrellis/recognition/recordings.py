"""A recording, from a file or an array, as the frames of its pieces."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from numpy.typing import ArrayLike

from phonotrellis.audio.features.front_end import Frames
from phonotrellis.audio.features.voice_activity import pieces
from phonotrellis.audio.reading.channels import separate_channels, without_crosstalk
from phonotrellis.audio.reading.samples import Resampler, Samples, as_mono
from phonotrellis.audio.reading.sources import open_audio
from phonotrellis.corpora import Utterance
from phonotrellis.errors import PhonotrellisError
from phonotrellis.model.acoustic_model import AcousticModel
from phonotrellis.results import Result

AudioLike = str | os.PathLike[str] | Utterance | BinaryIO | ArrayLike | bytes


class Recording:
    """Audio at a model's rate, read a block at a time. Arrays need their `rate`."""

    def __init__(
        self,
        acoustic: AcousticModel,
        audio: AudioLike,
        rate: int | None = None,
        channel: int | None = None,
    ) -> None:
        if isinstance(audio, str | os.PathLike):
            audio = Utterance(Path(audio), Path(audio).stem, None, "")
        self._acoustic, self._audio, self._rate = acoustic, audio, rate
        self.utterance = audio if isinstance(audio, Utterance) else None
        self.channel = (self.utterance and self.utterance.channel) or channel
        self.start = self.utterance.start if self.utterance else 0.0
        self._samples, self._crosstalk = 0, False

    def channels(self) -> list["Recording"]:
        """Itself or, if its channels hold different speech and none was chosen, one for each."""
        if self.channel or hasattr(self._audio, "read") or isinstance(self._audio, bytes):
            return [self]
        source, end = self._source
        numbers = separate_channels(source, self.start, end, rate=self._rate)
        apart = [Recording(self._acoustic, self._audio, self._rate, each) for each in numbers]
        for each in apart:
            each._crosstalk = True
        return apart or [self]

    def blocks(self) -> Iterator[Samples]:
        """The samples, in order."""
        self._samples, blocks = 0, self._read()
        if self._crosstalk and self.channel:
            (source, end), rate = self._source, self._acoustic.front_end.rate
            where = source, self.channel, self.start, end
            blocks = without_crosstalk(blocks, rate, *where, rate=self._rate)
        for block in blocks:
            self._samples += len(block)
            yield block

    def pieces(self) -> Iterator[Frames]:
        """The frames of a short recording whole, or of a long one between its pauses."""
        front_end = self._acoustic.front_end
        for piece in pieces(self.blocks(), front_end.rate, self.start):
            yield front_end.frames(piece.samples, piece.start)

    def result(self, parts: Iterable[Result] = (), error: str = "") -> Result:
        """The results of the pieces as one, once they have all been read."""
        duration = round(self.start + self._samples / self._acoustic.front_end.rate, 6)
        said = self.utterance
        return Result.join(
            parts,
            duration=duration,
            path=str(said.path) if said else "",
            name=said.name if said else "",
            error=error,
            speaker=said.speaker if said else "",
            channel=self.channel,
            start=self.start,
        )

    @property
    def _source(self) -> tuple[Any, float | None]:
        """The path or the array, and where the utterance ends in it."""
        return (self.utterance.path, self.utterance.end) if self.utterance else (self._audio, None)

    def _read(self) -> Iterator[Samples]:
        wanted, utterance = self._acoustic.front_end.rate, self.utterance
        if utterance or hasattr(self._audio, "read"):
            source, end = self._source
            with open_audio(source, raw_rate=None if utterance else self._rate) as audio:
                check_band(self._acoustic, audio.rate, f"{utterance.path}: " if utterance else "")
                yield from audio.blocks(wanted, channel=self.channel, start=self.start, end=end)
            return
        if self._rate is None:
            raise PhonotrellisError("samples need their rate, as in decode(samples, rate=16000)")
        resampler = Resampler(self._rate, wanted)
        check_band(self._acoustic, self._rate)
        samples = as_mono(self._audio, self.channel)  # type: ignore[arg-type]
        for first in range(0, len(samples), 1 << 20):
            yield resampler.feed(samples[first : first + (1 << 20)])
        yield resampler.finish()


def check_band(acoustic: AcousticModel, rate: int, where: str = "") -> None:
    """Refuse audio that lacks the frequencies that the model relies on."""
    if rate < 0.93 * acoustic.lowest_rate:
        raise PhonotrellisError(
            f"{where}the audio is at {rate} Hz but the model needs {acoustic.lowest_rate} Hz"
            f" or more; train with --rate {rate}"
        )
