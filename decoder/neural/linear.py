"""Affine maps of frames, with the matrix product in 8-bit integers.

Each frame is quantised with a scale of its own. A few channels are far larger than the rest, and
would take the whole range, so a Hadamard transform first spreads them over 64 channels; the weights
hold its inverse (Ashkboos and others, 2024, "QuaRot"). Arrays are indexed flat, and not checked.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.jit import int8, lanes, matrices
from phonotrellis.decoder.jit.int8 import TILE_COLUMNS, TILE_ROWS, TO_CODE
from phonotrellis.decoder.jit.kernel import bare_kernel, inlined_kernel
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.decoder.jit.matrices import Floats
from phonotrellis.decoder.neural.activations import gelu, normalise

HEAD = 64  # Channels in an attention head, and in a block of the Hadamard transform.
BLOCK = 96  # Frames that go through a map together, within the processor's cache.
ZERO = 128  # The code for nought, where values have either sign.
TINY = 1e-20
PLAIN, LAYER_NORM, GELU = range(3)  # What is done to a frame as it is quantised.
REPLACE, ADD = range(2)  # What a product does to the array that it goes into.


class Linear(NamedTuple):
    """The affine map `hadamard(x * gain) @ weights * scales + bias`.

    The weights are in the panels of `jit.int8`, and `offsets` come from `find_offsets`.
    """

    gain: Floats
    weights: NDArray[np.int8]
    offsets: NDArray[np.int32]
    scales: Floats
    bias: Floats


class Quantised(NamedTuple):
    """Frames as 8-bit codes, with a scale for each frame, and room for one frame as floats."""

    codes: NDArray[np.uint8]
    scales: Floats
    frame: Floats


def zeros(kind: Any, size: int) -> NDArray[Any]:
    """A flat array that starts on a cache line."""
    array: NDArray[Any] = matrices.aligned(-(-size * np.dtype(kind).itemsize // 4)).view(kind)
    return array[:size]


def padded(frames: int) -> int:
    """How many rows to give an array of frames, as kernels work on whole tiles."""
    return frames + max(TILE_ROWS, 8)


@bare_kernel
def find_offsets(linear: Linear, terms: int, columns: int, zero: int) -> None:
    """Fill in the offsets of a map whose input codes stand for nought by `zero`."""
    for column in range(0, columns, WIDTH):
        int8.find_offsets(linear.weights, column, terms, zero, linear.offsets)


@inlined_kernel
def store_codes(out: Quantised, row: int, terms: int, peaks: Any) -> None:
    """Quantise `out.frame`, whose largest magnitude is among `peaks`."""
    peak = max(int8.largest(peaks), TINY)
    out.scales[row] = peak / 127
    scale, rounder = lanes.constant(127 / peak), lanes.constant(TO_CODE + ZERO)
    for n in range(0, terms, WIDTH):
        codes = lanes.multiply_add(lanes.load(out.frame, n), scale, rounder)
        int8.store_bytes(out.codes, row * terms + n, codes)


@inlined_kernel
def _input(source: Floats, at: int, gain: Floats, n: int, mode: int) -> Any:
    x = lanes.load(source, at + n)
    return int8.hadamard(lanes.multiply(gelu(x) if mode == GELU else x, lanes.load(gain, n)))


@bare_kernel
def quantise(
    source: Floats, start: int, step: int, frames: int, mode: int, gain: Floats, out: Quantised
) -> None:
    """Make a map's input from frames that lie `step` apart. For a convolution they overlap."""
    terms = len(gain)
    for row in range(frames):
        frame, at = source, start + row * step
        if mode == LAYER_NORM:
            normalise(source, at, terms, out.frame, 0)
            frame, at = out.frame, 0
        peaks = lanes.constant(0.0)
        for n in range(0, terms, HEAD):
            a = _input(frame, at, gain, n, mode)
            b = _input(frame, at, gain, n + WIDTH, mode)
            c = _input(frame, at, gain, n + 2 * WIDTH, mode)
            d = _input(frame, at, gain, n + 3 * WIDTH, mode)
            a, b, c, d = (
                lanes.add(a, b),
                lanes.subtract(a, b),
                lanes.add(c, d),
                lanes.subtract(c, d),
            )
            a, b, c, d = (
                lanes.add(a, c),
                lanes.add(b, d),
                lanes.subtract(a, c),
                lanes.subtract(b, d),
            )
            lanes.store(out.frame, n, a)
            lanes.store(out.frame, n + WIDTH, b)
            lanes.store(out.frame, n + 2 * WIDTH, c)
            lanes.store(out.frame, n + 3 * WIDTH, d)
            a = lanes.maximum(int8.absolute(a), int8.absolute(b))
            c = lanes.maximum(int8.absolute(c), int8.absolute(d))
            peaks = lanes.maximum(peaks, lanes.maximum(a, c))
        store_codes(out, row, terms, peaks)


@bare_kernel
def multiply(
    inputs: Quantised,
    linear: Linear,
    shape: tuple[int, int, int, int],
    out: Floats,
    place: tuple[int, int, int],
) -> None:
    """Apply a map to quantised frames.

    `shape` is the frames, the terms of each sum, the first column and the number of columns.
    `place` is where the result starts in `out`, the step between its rows, and whether to add it.
    """
    frames, terms, first, columns = shape
    to, step, action = place
    _, weights, offsets, scales, bias = linear
    pace = min(-(-TILE_COLUMNS * TILE_ROWS // frames), WIDTH)
    for column in range(first, first + columns, TILE_COLUMNS):
        ahead = (column + TILE_COLUMNS) * terms  # The next panels arrive while these are in use.
        for row in range(0, frames, TILE_ROWS):
            at = to + row * step + column - first
            int8.multiply_tile(
                inputs.codes, inputs.scales, row, weights, offsets, scales, bias, column, terms,
                out, at, step, action == ADD, ahead, pace,
            )  # fmt: skip
            ahead += pace * terms


@bare_kernel
def apply(
    linear: Linear,
    source: Floats,
    layout: tuple[int, int, int],
    mode: int,
    out: Floats,
    place: tuple[int, int],
    inputs: Quantised,
) -> None:
    """Apply a map to frames of floats.

    `layout` is their start in `source`, the step between them, and their number. `place` is where
    the result starts in `out`, and whether to add it.
    """
    (start, step, frames), (to, action) = layout, place
    terms, columns = len(linear.gain), len(linear.bias)
    for first in range(0, frames, BLOCK):
        rows = min(BLOCK, frames - first)
        quantise(source, start + first * step, step, rows, mode, linear.gain, inputs)
        there = to + first * columns, columns, action
        multiply(inputs, linear, (rows, terms, 0, columns), out, there)
