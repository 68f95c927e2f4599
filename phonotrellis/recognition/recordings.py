"""A recording, from a file or an array, as the cepstra of its pieces."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from numpy.typing import ArrayLike

from phonotrellis.audio.features.normalisation import Cepstra, cepstra
from phonotrellis.audio.features.voice_activity import Samples, pieces
from phonotrellis.audio.reading.samples import Resampler, as_mono
from phonotrellis.audio.reading.sources import open_audio
from phonotrellis.corpora import Utterance
from phonotrellis.errors import PhonotrellisError
from phonotrellis.model.acoustic_model import Acoustics
from phonotrellis.results import Result

AudioLike = str | os.PathLike[str] | Utterance | BinaryIO | ArrayLike | bytes


class Recording:
    """Audio at a model's rate, read a block at a time. Arrays need their `rate`."""

    def __init__(
        self,
        acoustics: Acoustics,
        audio: AudioLike,
        rate: int | None = None,
        channel: int | None = None,
    ) -> None:
        if isinstance(audio, str | os.PathLike):
            audio = Utterance(Path(audio), Path(audio).stem, None, "")
        self._acoustics, self._audio, self._rate, self._channel = acoustics, audio, rate, channel
        self.utterance = audio if isinstance(audio, Utterance) else None
        self.start = self.utterance.start if self.utterance else 0.0
        self._samples = 0

    def blocks(self) -> Iterator[Samples]:
        """The samples, in order."""
        self._samples = 0
        for block in self._read():
            self._samples += len(block)
            yield block

    def pieces(self) -> Iterator[Cepstra]:
        """The cepstra of a short recording whole, or of a long one between its pauses."""
        front_end = self._acoustics.front_end
        for piece in pieces(self.blocks(), front_end.rate, self.start):
            yield cepstra(front_end, piece.samples, piece.start)

    def result(self, parts: Iterable[Result] = (), error: str = "") -> Result:
        """The results of the pieces as one, once they have all been read."""
        duration = round(self.start + self._samples / self._acoustics.front_end.rate, 6)
        path, name = (str(self.utterance.path), self.utterance.name) if self.utterance else ("", "")
        return Result.join(parts, duration=duration, path=path, name=name, error=error)

    def _read(self) -> Iterator[Samples]:
        wanted, utterance = self._acoustics.front_end.rate, self.utterance
        if utterance or hasattr(self._audio, "read"):
            source = utterance.path if utterance else self._audio
            with open_audio(source, raw_rate=None if utterance else self._rate) as audio:  # type: ignore[arg-type]
                check_band(self._acoustics, audio.rate, f"{utterance.path}: " if utterance else "")
                channel, end = (utterance.channel, utterance.end) if utterance else (None, None)
                channel = channel or self._channel
                yield from audio.blocks(wanted, channel=channel, start=self.start, end=end)
            return
        if self._rate is None:
            raise PhonotrellisError("samples need their rate, as in decode(samples, rate=16000)")
        resampler = Resampler(self._rate, wanted)
        check_band(self._acoustics, self._rate)
        samples = as_mono(self._audio, self._channel)  # type: ignore[arg-type]
        for first in range(0, len(samples), 1 << 20):
            yield resampler.feed(samples[first : first + (1 << 20)])
        yield resampler.finish()


def check_band(acoustics: Acoustics, rate: int, where: str = "") -> None:
    """Refuse audio that lacks the frequencies that the model relies on."""
    if rate < 0.93 * acoustics.lowest_rate:
        raise PhonotrellisError(
            f"{where}the audio is at {rate} Hz but the model needs {acoustics.lowest_rate} Hz"
            f" or more; train with --rate {rate}"
        )
