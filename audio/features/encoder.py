"""The front end that adds a pretrained encoder's hidden states to the cepstra."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from phonotrellis.audio.features.front_end import Frames
from phonotrellis.audio.features.level import measure_level
from phonotrellis.audio.features.mfcc import Mfcc, without_padding
from phonotrellis.audio.features.whisper import RATE, STEP, WhisperEncoder
from phonotrellis.audio.reading.samples import Samples

_LEVEL = -6.0  # The speech's log energy at which its samples peak near 0.5, as the encoder expects.
_LEAST_SAMPLES = 24_000  # The encoder hears a single word better with some silence after it.


@dataclass(frozen=True, eq=False)
class EncoderFrontEnd:
    """A `FrontEnd` whose frames last 20 ms. Each holds two frames of `mfcc`, side by side.

    The cepstra give training its first alignments, and forced alignment its exact boundaries.
    """

    mfcc: Mfcc
    encoder: WhisperEncoder

    frame_seconds = STEP / RATE
    size = 2 * Mfcc.size

    @property
    def name(self) -> str:
        """The encoder's."""
        return self.encoder.name

    @property
    def rate(self) -> int:
        """The sample rate that it takes. At any other than 16 kHz, the encoder's is resampled."""
        return self.mfcc.rate

    @property
    def hidden_size(self) -> int:
        """The encoder's width."""
        return self.encoder.width

    def frames(self, samples: Samples, start: float = 0.0) -> Frames:
        """The frames of mono audio that begins `start` seconds in. Steady noise alone has none."""
        mfcc, step = self.mfcc, self.frame_seconds
        samples, start = without_padding(samples, self.rate, start)
        energies = mfcc.energies(samples)
        level, speech, kept = measure_level(energies, mfcc.frame_seconds)
        halves = np.arange(len(energies) // 2 * 2).reshape(-1, 2)
        wanted = kept[halves[:, 0]] & kept[halves[:, 1]]
        halves = halves[wanted]
        ticks = np.pad(samples, (0, 2 * mfcc.hop))[: len(wanted) * 2 * mfcc.hop]
        sound = ticks.reshape(len(wanted), 2 * mfcc.hop)[wanted].ravel()
        return Frames(
            mfcc.cepstra(energies[halves.ravel()], level).reshape(-1, self.size),
            start + np.flatnonzero(wanted) * step,
            speech[halves[:, 0]] | speech[halves[:, 1]],
            step,
            self._encode(sound, level),
        )

    def _encode(self, sound: Samples, level: float) -> NDArray[np.float32]:
        if not len(sound):
            return np.zeros((0, self.hidden_size), np.float32)
        sound = (sound - sound.mean()) * np.float32(np.exp((_LEVEL - level) / 2))
        if self.rate != RATE:
            sound = soxr.resample(sound, self.rate, RATE)
        padded = np.pad(sound, (0, max(0, _LEAST_SAMPLES - len(sound))))
        return self.encoder.encode(padded)[: round(len(sound) / STEP)]

    def pack(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The settings and the arrays to save."""
        settings, arrays = self.mfcc.pack()
        weights = {f"encoder/{name}": array for name, array in self.encoder.arrays.items()}
        return settings | {"name": self.name, "layers": self.encoder.layers}, arrays | weights
