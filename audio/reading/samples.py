"""Arrays of samples: scaling to floats, downmixing to mono, and resampling with soxr."""

from typing import Any

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from phonotrellis.errors import PhonotrellisError

Samples = NDArray[np.float32]

LOWEST_RATE = 1_000
HIGHEST_RATE = 768_000
MOST_CHANNELS = 64
# Floats may pass full scale, or be stored on the scale of 32-bit integers, but no further.
_LARGEST_SAMPLE = 2.0**32


def check_rate(rate: float) -> None:
    """Refuse a sample rate that no recording has."""
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise PhonotrellisError(
            f"a sample rate of {rate} Hz is outside {LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz"
        )


def as_mono(samples: ArrayLike | bytes, channel: int | None = None) -> Samples:
    """Return one `channel` of what `as_frames` takes, counted from 1, or else their mix."""
    return Mixer(channel).mix(as_frames(samples))


def as_frames(samples: ArrayLike | bytes) -> Samples:
    """Return mono or multichannel samples as frames by channels, with full scale at 1.

    Integers are scaled by their type; plain Python integers and bytes count as 16-bit audio.
    """
    try:
        raw = raw_bytes(samples)
        array = np.asarray(samples) if raw is None else np.frombuffer(raw, "<i2")
    except ValueError as error:
        raise PhonotrellisError(f"not an array of samples: {error}") from error
    if array.dtype.kind not in "iuf" or array.ndim not in (1, 2):
        raise PhonotrellisError(
            f"samples must be numbers, or frames by channels, not {array.dtype} "
            f"of shape {array.shape}"
        )
    if array.ndim == 1:
        array = array[:, None]
    elif 0 < array.shape[0] <= MOST_CHANNELS < array.shape[1]:
        array = array.T  # Channels by frames, as librosa and torchaudio give them.
    if not 0 < array.shape[1] <= MOST_CHANNELS:
        raise PhonotrellisError(f"samples of shape {array.shape} are not frames by channels")
    return scaled(array)


def raw_bytes(samples: Any) -> bytes | None:
    """The bytes of a plain buffer, as a socket or sounddevice's `RawInputStream` gives, or None."""
    if isinstance(samples, np.ndarray):  # One of bytes holds 8-bit samples.
        return None
    try:
        view = memoryview(samples)
    except TypeError:
        return None
    return view.tobytes() if view.format in ("B", "c") else None


def scaled(array: NDArray[np.number]) -> Samples:
    """Return integers or floats as float32 with full scale at 1."""
    if array.dtype.kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):  # check_samples refuses these.
            return array.astype(np.float32, copy=False)
    bits = 8 * array.itemsize
    if bits == 64:
        if array.size and not -(2**15) <= int(array.min()) <= int(array.max()) < 2**15:
            raise PhonotrellisError("integers beyond 16 bits have no scale; pass int32 or floats")
        bits = 16
    floats = array.astype(np.float32)
    floats *= np.float32(2.0 ** (1 - bits))
    if array.dtype.kind == "u":
        floats -= 1
    return floats


def check_samples(frames: Samples) -> None:
    """Refuse values that no recording has."""
    if frames.size and not -_LARGEST_SAMPLE <= frames.min() <= frames.max() <= _LARGEST_SAMPLE:
        raise PhonotrellisError("samples are NaN, infinite or huge; export the audio again")


class Mixer:
    """Downmixes successive blocks of frames by channels, or picks one `channel`, from 1.

    A channel wired with the opposite polarity would cancel the speech, so it is inverted first.
    Polarity is judged by the covariance of the channels so far, which a DC offset does not affect.
    """

    def __init__(self, channel: int | None) -> None:
        self._channel = channel
        self._count = 0
        self._mean = self._scatter = np.zeros(1)

    def mix(self, frames: Samples) -> Samples:
        """Return the chosen channel, or else the mean of them all."""
        channels = frames.shape[1]
        if self._channel is not None:
            if not 1 <= self._channel <= channels:
                raise PhonotrellisError(
                    f"no channel {self._channel}; the audio has {channels}, numbered from 1"
                )
            frames = frames[:, self._channel - 1 : self._channel]
        check_samples(frames)
        if frames.shape[1] == 1 or not len(frames):
            return np.ascontiguousarray(frames[:, 0])
        self._accumulate(frames)
        energies = self._scatter.diagonal()
        loudest = energies.argmax()
        opposed = self._scatter[loudest] < -0.5 * np.sqrt(energies[loudest] * energies)
        mono = frames[:, 0].copy()
        for other in range(1, channels):
            combine = np.add if opposed[other] == opposed[0] else np.subtract
            combine(mono, frames[:, other], out=mono)
        mono /= channels
        return mono

    def _accumulate(self, frames: Samples) -> None:
        """Pool a block's mean and scatter matrix with those of the blocks before it."""
        centred = frames.T.copy()
        mean = centred.mean(axis=1)
        centred -= mean[:, None]
        shift, share = mean - self._mean, len(frames) / (self._count + len(frames))
        between = self._count * share * np.outer(shift, shift)
        self._scatter = self._scatter + centred @ centred.T + between
        self._mean = self._mean + share * shift
        self._count += len(frames)


class Resampler:
    """Changes the rate of mono audio. How the input is cut up makes no difference to the output."""

    def __init__(self, from_rate: float, to_rate: float) -> None:
        check_rate(from_rate)
        check_rate(to_rate)
        self._stream = None if from_rate == to_rate else soxr.ResampleStream(from_rate, to_rate, 1)

    def feed(self, samples: Samples) -> Samples:
        """Return as much of the output as these samples settle."""
        return self._convert(samples, last=False)

    def finish(self) -> Samples:
        """Return the rest of the output."""
        return self._convert(np.empty(0, np.float32), last=True)

    def _convert(self, samples: Samples, *, last: bool) -> Samples:
        samples = np.ascontiguousarray(samples, np.float32)
        if self._stream is not None:
            samples = self._stream.resample_chunk(samples, last=last)
        return samples
