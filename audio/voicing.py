"""Short-time power spectra, and voicing detection by their generalised autocorrelation.

Voice activity detection and the comparison of channels both work on these frames.
"""

import numpy as np
from numpy.typing import NDArray

FRAME_SECONDS = 0.05  # Four periods of the lowest voice. Frames do not overlap.
_PITCH_HERTZ = 80, 400
_HARMONICS_HERTZ = 200, 2400  # Hum and rumble lie below, and little of a voice's energy above.
_VOICED = 0.5  # The least normalised autocorrelation of a voice, at its pitch period.


def frequency_bin(hertz: float, rate: float) -> int:
    """The column of `power_spectra` for a frequency, or for the highest that the rate can hold."""
    return round(min(hertz, 0.45 * rate) * FRAME_SECONDS)


def power_spectra(frames: NDArray[np.float32], bins: int) -> NDArray[np.floating]:
    """The first `bins` of each frame's spectrum under a Hann window, without its DC offset."""
    tapered = (frames - frames.mean(axis=-1, keepdims=True)) * np.hanning(frames.shape[-1])
    return np.asarray(np.square(np.abs(np.fft.rfft(tapered)[..., :bins])) + 1e-32)


def is_voiced(spectra: NDArray[np.floating], rate: float) -> NDArray[np.bool_]:
    """For each frame, whether it is periodic at a pitch that a voice can have."""
    low, high = (frequency_bin(hertz, rate) for hertz in _HARMONICS_HERTZ)
    harmonics = spectra[..., :high] ** 0.75  # The root flattens the formants.
    harmonics[..., :low] = 0
    autocorrelation = np.fft.irfft(harmonics, 4 * high)
    lags_a_second = 4 * high / FRAME_SECONDS
    longest, shortest = (round(lags_a_second / hertz) for hertz in _PITCH_HERTZ)
    peak = autocorrelation[..., shortest:longest].max(axis=-1)
    return np.asarray(peak > _VOICED * autocorrelation[..., 0])
