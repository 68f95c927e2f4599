"""Mel-frequency cepstral coefficients (MFCCs), relative to the level of the speech.

Davis and Mermelstein, "Comparison of parametric representations for monosyllabic word recognition
in continuously spoken sentences", 1980.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from phonotrellis.audio.features.cache import cache_folder, read_cache, write_cache
from phonotrellis.audio.features.front_end import Frames
from phonotrellis.audio.features.level import DECIBEL, measure_level
from phonotrellis.audio.reading.samples import Samples
from phonotrellis.errors import PhonotrellisError, checked_array, checked_number, require

_WINDOW_SECONDS = 0.025
_PREEMPHASIS = np.float32(0.97)
_BANDS = 30
_LOWEST_HERTZ = 60.0
_HIGHEST_SHARE = 0.93  # Of the Nyquist frequency, near which each codec rolls off in its own way.
_FLOOR = 60 * DECIBEL  # Detail this far below the speech is the recorder's, not the speaker's.
_FRAMES_AT_ONCE = 128  # Keeps the spectra in the processor's cache.


@dataclass(frozen=True, eq=False)
class Mfcc:
    """A `FrontEnd`. Frame `t` is centred on the stretch from `t` to `t + 1` hundredths of a second.

    `filters` is the mel filter bank: frequency bins by bands.
    """

    rate: int
    filters: NDArray[np.float32]

    name = "mfcc"
    frame_seconds = 0.01
    size = 16
    hidden_size = 0

    @classmethod
    def at(cls, rate: int) -> "Mfcc":
        """The front end for a sample rate. Its filters are cached: librosa is slow to import."""
        bank: Any = {"sr": rate, "n_fft": _fft_size(rate), "n_mels": _BANDS}
        bank |= {"fmin": _LOWEST_HERTZ, "fmax": _HIGHEST_SHARE * rate / 2}
        path = cache_folder() / "mel" / f"{'-'.join(map(str, bank.values()))}.npz"
        with suppress(PhonotrellisError):
            return cls.unpack({"rate": rate}, read_cache(path))
        import librosa

        # Each filter peaks at 1. Asking for no norm would make librosa compile kernels for 10 s.
        edges = librosa.mel_frequencies(_BANDS + 2, fmin=bank["fmin"], fmax=bank["fmax"], htk=True)
        equal_areas = librosa.filters.mel(htk=True, dtype=np.float64, **bank).T
        filters = (equal_areas * (edges[2:] - edges[:-2]) / 2).astype(np.float32, order="C")
        write_cache(path, {"filters": filters})
        return cls(rate, filters)

    @classmethod
    def unpack(cls, settings: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> "Mfcc":
        """Check and load what `pack` returned."""
        rate = checked_number(settings, "rate", 4000, 48000)
        require(rate % 100 == 0, "front end")
        shape = _fft_size(rate) // 2 + 1, _BANDS
        return cls(rate, checked_array(arrays, "filters", "f4", shape, low=0, high=1))

    def pack(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """The settings and the arrays to save."""
        return {"name": self.name, "rate": self.rate}, {"filters": self.filters}

    @property
    def hop(self) -> int:
        """Samples from one frame to the next."""
        return round(self.rate * self.frame_seconds)

    @property
    def width(self) -> int:
        """Samples in a frame's window."""
        return round(self.rate * _WINDOW_SECONDS)

    def frames(self, samples: Samples, start: float = 0.0) -> Frames:
        """The frames of mono audio that begins `start` seconds in. Steady noise alone has none."""
        samples, start = without_padding(samples, self.rate, start)
        energies, step = self.energies(samples), self.frame_seconds
        level, speech, kept = measure_level(energies, step)
        starts = start + np.flatnonzero(kept) * step
        return Frames(
            self.cepstra(energies[kept], level),
            starts,
            speech[kept],
            step,
            np.zeros((len(starts), 0), np.float32),
        )

    def cepstra(self, energies: NDArray[np.float32], level: float) -> NDArray[np.float32]:
        """The cosine transform of the log of mel-band energies, relative to a log `level`."""
        relative = energies * np.float32(np.exp(-level)) + np.float32(np.exp(-_FLOOR))
        return np.asarray(np.log(relative) @ self._cosines)

    def energies(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """Mel-band energies of a whole recording, mirrored at its ends: frames by bands."""
        frames = (len(samples) + self.hop // 2) // self.hop
        if len(samples) < self.width:
            return np.zeros((0, _BANDS), np.float32)
        before = (self.width - self.hop) // 2 + 1
        after = (frames - 1) * self.hop + self.width + 1 - before - len(samples)
        padded = np.concatenate([samples[before:0:-1], samples, samples[-2 : -2 - after : -1]])
        return self.window_energies(padded)

    def window_energies(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """Energies of every whole window. The first sample only starts the pre-emphasis."""
        size, count = _fft_size(self.rate), (len(samples) - 1 - self.width) // self.hop + 1
        emphasised = np.zeros(len(samples) + size, np.float32)
        emphasised[: len(samples) - 1] = samples[1:] - _PREEMPHASIS * samples[:-1]
        strides = self.hop * emphasised.itemsize, emphasised.itemsize
        windows = as_strided(emphasised, (count, size), strides)
        taper, averager = self._padded
        energies = np.empty((count, _BANDS), np.float32)
        for first in range(0, count, _FRAMES_AT_ONCE):
            block = windows[first : first + _FRAMES_AT_ONCE].copy()
            block -= (block @ averager)[:, None]  # Removes any DC offset.
            block *= taper
            # Without a norm, numpy would promote the transform to double precision.
            parts = np.fft.rfft(block, norm="ortho").view(np.float32)
            np.square(parts, out=parts)
            np.matmul(parts, self._paired_filters, out=energies[first : first + len(block)])
        return energies

    @cached_property
    def _padded(self) -> NDArray[np.float32]:
        """A Hamming window, and the weights of a mean, each as long as the transform."""
        both = np.array([np.hamming(self.width), np.full(self.width, 1 / self.width)], np.float32)
        return np.pad(both, [(0, 0), (0, _fft_size(self.rate) - self.width)])

    @cached_property
    def _paired_filters(self) -> NDArray[np.float32]:
        return np.repeat(self.filters, 2, axis=0)  # For the real and the imaginary part.

    @cached_property
    def _cosines(self) -> NDArray[np.float32]:
        """The orthonormal cosine transform: bands by cepstra."""
        basis = np.cos(np.outer(np.arange(_BANDS) + 0.5, np.arange(self.size)) * np.pi / _BANDS)
        return np.asarray(basis / np.linalg.norm(basis, axis=0), np.float32)


def without_padding(samples: Samples, rate: int, start: float) -> tuple[Samples, float]:
    """The samples without any zeros at their ends, and the time at which they then begin."""
    if len(samples) and not (samples[0] and samples[-1]):
        sound = samples != 0
        first = int(sound.argmax())
        return samples[first : len(samples) - int(sound[::-1].argmax())], start + first / rate
    return samples, start


def _fft_size(rate: int) -> int:
    return 1 << (round(rate * _WINDOW_SECONDS) - 1).bit_length()
