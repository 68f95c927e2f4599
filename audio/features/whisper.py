"""Features from a hidden layer of Whisper's encoder, run in 8-bit integers.

Radford and others (2022), "Robust speech recognition via large-scale weak supervision". Unlike
Whisper itself, this does not pad a clip to 30 seconds, and its floor under the spectrum is fixed.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from phonotrellis.decoder.jit.int8 import LARGEST_WEIGHT
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.decoder.jit.matrices import aligned
from phonotrellis.decoder.neural import transformer
from phonotrellis.decoder.neural.linear import HEAD, ZERO, Linear, find_offsets, padded, zeros
from phonotrellis.decoder.neural.spectra import log_mel
from phonotrellis.errors import PhonotrellisError, checked_array, require

RATE = 16000
STEP = 320  # Samples from one frame to the next. There are two spectra to a frame.
TRANSFORM_SIZE = 400
POSITIONS = 1500  # The most frames that the network can see at once.

WINDOW_FRAMES = 750  # A longer clip is encoded in windows of at most this many frames,
OVERLAP_FRAMES = 50  # of which neighbours share this many, and each keeps the nearer half.
# Whisper's floor is 80 dB under a clip's loudest band, so that one knock can flatten the speech.
# This is the energy at which that floor lies for speech whose samples peak near 0.5.
MEL_FLOOR = 1e-7

_HOP = STEP // 2
_HANN = np.hanning(TRANSFORM_SIZE + 1)[:-1].astype(np.float32)
_SPECTRA_AT_ONCE = 128  # Keeps them in the processor's cache.
_MOST_CHANNELS = 8192
_LARGEST_FLOAT = 1e4  # Far above any real value.

Floats = NDArray[np.float32]
Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class WhisperEncoder:
    """The first layers of a Whisper encoder. It never changes, so threads may share it.

    Attributes:
        name: Where the weights came from, such as "whisper-base".
        layers: How many Transformer layers it runs.
        width: The size of a frame.
        arrays: All that `from_arrays` needs to make it again.
    """

    name: str
    layers: int
    width: int
    arrays: Arrays = field(repr=False)
    _filters: Floats = field(repr=False)
    _positions: Floats = field(repr=False)
    _stem: tuple[Linear, Linear] = field(repr=False)
    _layers: tuple[tuple[Linear, Linear, Linear, Linear], ...] = field(repr=False)

    @classmethod
    def from_arrays(cls, name: str, arrays: Arrays) -> Self:
        """Make an encoder from a copy of arrays that need not be trusted.

        Raises:
            PhonotrellisError: An array is missing or unknown, or has a wrong type, shape or value.
        """
        reader = _Reader(arrays)
        filters = reader.take("filters", "f4", TRANSFORM_SIZE // 2 + 1, -WIDTH)
        positions = reader.take("positions", "f2", POSITIONS, -HEAD)
        bands, width = filters.shape[1], positions.shape[1]
        stem = reader.linear("conv1", 3 * bands, width), reader.linear("conv2", 3 * width, width)
        layers: list[tuple[Linear, Linear, Linear, Linear]] = []
        while reader.unread or not layers:
            prefix = f"layers.{len(layers)}."
            project = reader.linear(prefix + "qkv", width, 3 * width)
            mix = reader.linear(prefix + "out", width, width)
            widen = reader.linear(prefix + "fc1", width, -HEAD)
            layers.append(
                (project, mix, widen, reader.linear(prefix + "fc2", len(widen.bias), width))
            )
        # The Fourier transform that stays in single precision is the orthonormal one.
        scaled = np.multiply(filters, TRANSFORM_SIZE, out=aligned(*filters.shape))
        tables = scaled, positions.astype(np.float32).ravel()
        kept = MappingProxyType(reader.kept)
        return cls(name, len(layers), width, kept, *tables, stem, tuple(layers))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_arrays, (self.name, dict(self.arrays))

    def first(self, layers: int) -> Self:
        """The encoder cut to its first layers. It shares this one's memory."""
        check_layers(self.name, layers, self.layers)
        dropped = tuple(f"layers.{n}." for n in range(layers, self.layers))
        arrays = {key: array for key, array in self.arrays.items() if not key.startswith(dropped)}
        kept = MappingProxyType(arrays)
        return replace(self, layers=layers, arrays=kept, _layers=self._layers[:layers])

    def encode(self, samples: Floats) -> Floats:
        """The last layer's output, each frame with a mean of 0 and a variance of 1.

        Args:
            samples: One channel at 16 kHz, in which speech peaks near 0.5.

        Returns:
            Frames by `width`. Frame `t` is centred on the stretch from `t` to `t + 1` times 20 ms.
        """
        return self._encode(samples, self.layers - 1)[0]

    def encode_layers(self, samples: Floats) -> list[Floats]:
        """What `encode` would give after each layer, from one pass."""
        return self._encode(samples, 0)

    def _encode(self, samples: Floats, first_output: int) -> list[Floats]:
        shape = (len(samples) + STEP // 2) // STEP, self.width
        outputs = [np.empty(shape, np.float32) for _ in range(first_output, self.layers)]
        bands = self._filters.shape[1]
        widest = max(len(linear.gain) for maps in (self._stem, *self._layers) for linear in maps)
        for seen, kept in _windows(shape[0]):
            frames = len(seen)
            work = transformer.workspace(frames, self.width, widest)
            hidden = zeros(np.float32, padded(frames) * self.width)
            between = zeros(np.float32, padded(2 * frames + 1) * self.width)
            mels = self._log_mel(samples, seen)
            transformer.stem(
                mels, bands, frames, self._stem, self._positions, between, hidden, work.inputs
            )
            for number, maps in enumerate(self._layers):
                transformer.layer(hidden, frames, maps, work)
                if number >= first_output:
                    out = outputs[number - first_output][kept.start : kept.stop]
                    transformer.layer_norm(hidden, kept.start - seen.start, out)
        # Layer norm spreads an overflow to every channel of its frame.
        require(np.isfinite(outputs[-1][:, 0]).all(), "encoder: its numbers overflow")
        return outputs

    def _log_mel(self, samples: Floats, frames: range) -> Floats:
        """The spectra of some frames, flat, between rows of zeros. The clip's ends are mirrored."""
        count, bands = 2 * len(frames), self._filters.shape[1]
        start = frames.start * STEP + _HOP - TRANSFORM_SIZE // 2
        stop = start + (count + -count % 8 - 1) * _HOP + TRANSFORM_SIZE
        inside = np.asarray(samples[max(start, 0) : stop], np.float32)
        stretch = np.pad(inside, (max(-start, 0), max(stop - len(samples), 0)), "reflect")
        windows = sliding_window_view(stretch, TRANSFORM_SIZE)[::_HOP]
        mels = zeros(np.float32, padded(count + 2) * bands)
        for first in range(0, count, _SPECTRA_AT_ONCE):
            spectra = np.fft.rfft(windows[first : first + _SPECTRA_AT_ONCE] * _HANN, norm="ortho")
            pairs, power = spectra.view(np.float32).ravel(), np.empty(spectra.size, np.float32)
            log_mel(pairs, power, self._filters, MEL_FLOOR, mels, 1 + first)
        mels[(1 + count) * bands :] = 0
        return mels


def check_layers(name: str, layers: int, most: int) -> None:
    """Refuse a number of layers that the encoder does not have."""
    if not 1 <= layers <= most:
        raise PhonotrellisError(f"{name} has layers 1 to {most}, and no layer {layers}")


def _windows(frames: int) -> Iterator[tuple[range, range]]:
    """Cut frames evenly into the fewest windows: those that each sees, and those that it keeps."""
    if not frames:
        return
    stride, margin = min(WINDOW_FRAMES, POSITIONS) - OVERLAP_FRAMES, OVERLAP_FRAMES // 2
    count = max(-(-(frames - OVERLAP_FRAMES) // stride), 1)
    for start, stop in pairwise(n * (frames - OVERLAP_FRAMES) // count for n in range(count + 1)):
        end = stop + OVERLAP_FRAMES
        kept = range(start + margin if start else 0, stop + margin if end < frames else frames)
        yield range(start, end), kept


class _Reader:
    """Checks arrays, and copies them to where the kernels can use them. Kernels check nothing."""

    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self.unread = set(arrays)
        self.kept: dict[str, NDArray[Any]] = {}

    def take(self, key: str, kind: str, *shape: int) -> NDArray[Any]:
        """A copy of one array, on a cache line. In `shape`, -n stands for any multiple of n."""
        limit = LARGEST_WEIGHT if kind == "i1" else _LARGEST_FLOAT
        lengths = [length if length > 0 else None for length in shape]
        array = checked_array(self._arrays, key, kind, lengths, low=-limit, high=limit)
        for length, wanted in zip(array.shape, shape, strict=True):
            whole = wanted > 0 or (0 < length <= _MOST_CHANNELS and length % wanted == 0)
            require(whole, f"array {key}: wrong type or shape")
        copy = zeros(kind, array.size).reshape(array.shape)
        copy[...] = array
        self.unread.remove(key)
        self.kept[key] = copy.view()
        self.kept[key].flags.writeable = False
        return copy

    def linear(self, name: str, inputs: int, outputs: int) -> Linear:
        """One affine map, whose inputs are padded to whole blocks of the Hadamard transform."""
        terms = inputs + -inputs % HEAD
        bias = self.take(f"{name}.bias", "f4", outputs)
        columns = len(bias)
        linear = Linear(
            self.take(f"{name}.gain", "f4", terms),
            self.take(f"{name}.weights", "i1", columns // WIDTH, terms // 4, WIDTH, 4).ravel(),
            zeros(np.int32, columns),
            self.take(f"{name}.scales", "f4", columns),
            bias,
        )
        find_offsets(linear, terms, columns, ZERO)
        return linear
