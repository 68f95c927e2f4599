"""Samples to mel-frequency cepstra."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

FRAME_SECONDS = 0.01
_FRAMES_AT_ONCE = 128  # Keeps the spectra in the processor's cache.


@dataclass(frozen=True)
class FrontEnd:
    """The settings that turn samples into frames. They travel in the model.

    Frame `t` is centred on the stretch from `t` to `t + 1` hundredths of a second.
    """

    rate: int = 16000
    window_seconds: float = 0.025
    preemphasis: float = 0.97
    bands: int = 30
    cepstra: int = 16
    lowest_hertz: float = 60.0
    # Resamplers and codecs roll off just below the Nyquist frequency, each in its own way.
    highest_share: float = 0.93

    @property
    def step(self) -> int:
        """Samples from one frame to the next."""
        return round(self.rate * FRAME_SECONDS)

    @property
    def width(self) -> int:
        """Samples in a frame's window."""
        return round(self.rate * self.window_seconds)

    @property
    def transform_size(self) -> int:
        """The length of the Fourier transform."""
        return 1 << (self.width - 1).bit_length()

    @cached_property
    def window(self) -> NDArray[np.float32]:
        """The taper applied to each frame."""
        return np.hamming(self.width).astype(np.float32)

    @cached_property
    def filters(self) -> NDArray[np.float32]:
        """Triangles evenly spaced in mels: frequency bins by bands."""
        ends = np.array([self.lowest_hertz, self.highest_share * self.rate / 2])
        low, high = np.log1p(ends / 700)
        edges = 700 * np.expm1(np.linspace(low, high, self.bands + 2))
        hertz = np.fft.rfftfreq(self.transform_size, 1 / self.rate)
        triangles = [np.interp(hertz, edges[b : b + 3], [0, 1, 0]) for b in range(self.bands)]
        return np.stack(triangles, axis=1).astype(np.float32)

    @cached_property
    def cosines(self) -> NDArray[np.float32]:
        """The orthonormal cosine transform: bands by cepstra."""
        angles = np.outer(np.arange(self.bands) + 0.5, np.arange(self.cepstra)) * np.pi / self.bands
        basis = np.cos(angles)
        return np.asarray(basis / np.linalg.norm(basis, axis=0), np.float32)

    def energies(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """Mel-band energies of a whole recording, mirrored at its ends: frames by bands."""
        frames = (len(samples) + self.step // 2) // self.step
        if len(samples) < self.width:
            return np.zeros((0, self.bands), np.float32)
        before = (self.width - self.step) // 2 + 1
        after = (frames - 1) * self.step + self.width + 1 - before - len(samples)
        padded = np.concatenate([samples[before:0:-1], samples, samples[-2 : -2 - after : -1]])
        return self.window_energies(padded)

    def window_energies(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """Energies of every whole window. The first sample only starts the pre-emphasis."""
        size, count = self.transform_size, (len(samples) - 1 - self.width) // self.step + 1
        emphasised = np.zeros(len(samples) + size, np.float32)
        emphasised[: len(samples) - 1] = samples[1:] - np.float32(self.preemphasis) * samples[:-1]
        strides = self.step * emphasised.itemsize, emphasised.itemsize
        windows = as_strided(emphasised, (count, size), strides)
        taper, averager = self._padded
        energies = np.empty((count, self.bands), np.float32)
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
        """The window, and the weights of a mean, each as long as the transform."""
        both = np.stack([self.window, np.full(self.width, 1 / self.width, np.float32)])
        return np.pad(both, [(0, 0), (0, self.transform_size - self.width)])

    @cached_property
    def _paired_filters(self) -> NDArray[np.float32]:
        return np.repeat(self.filters, 2, axis=0)  # For the real and the imaginary part.
