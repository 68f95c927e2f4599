"""A Transformer encoder over log-mel spectra, with every matrix product in 8-bit integers.

The network is that of Radford and others (2022), "Robust speech recognition via large-scale weak
supervision": two convolutions, then pre-norm layers of self-attention and feed-forward blocks.

Each frame is quantised with a scale of its own. A few channels are far larger than the rest, and
would take the whole range, so a Hadamard transform first spreads them over 64 channels; the weights
hold its inverse (Ashkboos and others, 2024, "QuaRot"). Arrays are indexed flat, and not checked.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonotrellis.decoder.jit import int8, lanes, matrices
from phonotrellis.decoder.jit.int8 import (
    LARGEST_WEIGHT,
    TILE_COLUMNS,
    TILE_ROWS,
    TO_CODE,
    TO_WEIGHT,
)
from phonotrellis.decoder.jit.kernel import bare_kernel, inlined_kernel, int64
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.decoder.jit.matrices import Floats

HEAD = 64  # Channels in an attention head, and in a block of the Hadamard transform.
_BLOCK = 96  # Frames that go through a feed-forward block together, within the processor's cache.
_QUERIES = 12  # Frames whose attention weights are held at once.
ZERO = 128  # The code for nought, where values have either sign.
_TINY = 1e-20
# Minimax fits for `_eighth_power`, highest degree first. The first is the normal distribution's
# tail from 0 to 5, and gives GELU to within 0.00006. The second is 255 * exp(-x) from 0 to 14, to
# within a third of a code.
_NORMAL_TAIL = 0.0005209204, 0.002628612, -0.03596128, -0.08950904, 0.9167212
_DECAY = -0.0003669668, 0.01428553, -0.2482498, 1.999022
# These are numpy's scalars, since numba would compile a kernel again for each plain constant.
_PLAIN, _LAYER_NORM, _GELU = map(int64, range(3))  # What is done to a frame as it is quantised.
_REPLACE, _ADD = map(int64, range(2))  # What a product does to the array that it goes into.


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


class Workspace(NamedTuple):
    """Memory for what a layer holds on the way."""

    inputs: Quantised
    queries: Quantised  # And then their attention weights.
    keys: Linear
    values: Linear
    head: Floats  # Each frame's query, key and value in one head.
    wide: Floats  # The heads' outputs, or the feed-forward block's hidden units.
    scores: Floats


def zeros(kind: Any, size: int) -> NDArray[Any]:
    """A flat array that starts on a cache line."""
    array: NDArray[Any] = matrices.aligned(-(-size * np.dtype(kind).itemsize // 4)).view(kind)
    return array[:size]


def padded(frames: int) -> int:
    """How many rows to give an array of frames, as kernels work on whole tiles."""
    return frames + max(TILE_ROWS, 8)


def workspace(frames: int, width: int, widest: int) -> Workspace:
    """Room for `frames` of `width` channels, and for maps with up to `widest` inputs."""
    rows, keys = padded(frames), frames + -frames % HEAD
    most = max(rows * width, min(2 * rows, _BLOCK) * widest)

    def floats(size: int) -> Floats:
        return zeros(np.float32, size)

    def linear(columns: int) -> Linear:
        weights, offsets = zeros(np.int8, keys * HEAD), zeros(np.int32, columns)
        return Linear(floats(HEAD), weights, offsets, floats(columns), floats(columns))

    return Workspace(
        Quantised(zeros(np.uint8, most), floats(max(rows, _BLOCK)), floats(widest)),
        Quantised(zeros(np.uint8, _QUERIES * keys), floats(_QUERIES), floats(HEAD)),
        linear(keys),
        linear(HEAD),
        floats(rows * 3 * HEAD),
        floats(most),
        floats(_QUERIES * keys),
    )


@bare_kernel
def find_offsets(linear: Linear, terms: int, columns: int, zero: int) -> None:
    """Fill in the offsets of a map whose input codes stand for nought by `zero`."""
    for column in range(0, columns, WIDTH):
        int8.find_offsets(linear.weights, column, terms, zero, linear.offsets)


@inlined_kernel
def _eighth_power(x: Any, coefficients: tuple[float, ...]) -> Any:
    """The eighth power of a polynomial, which can follow a function that dies away quickly."""
    y = lanes.constant(coefficients[0])
    for n in range(1, len(coefficients)):
        y = lanes.multiply_add(y, x, lanes.constant(coefficients[n]))
    for _ in range(3):
        y = lanes.multiply(y, y)
    return y


@inlined_kernel
def _gelu(x: Any) -> Any:
    """x times the normal distribution function."""
    size = int8.minimum(int8.absolute(x), lanes.constant(5.0))
    tail = lanes.multiply(size, _eighth_power(size, _NORMAL_TAIL))
    return lanes.subtract(lanes.maximum(x, lanes.constant(0.0)), tail)


@inlined_kernel
def _layer_norm(source: Floats, at: int, size: int, out: Floats, to: int) -> None:
    """Give one frame a mean of 0 and a variance of 1."""
    total = squares = lanes.constant(0.0)
    for n in range(at, at + size, WIDTH):
        x = lanes.load(source, n)
        total, squares = lanes.add(total, x), lanes.multiply_add(x, x, squares)
    mean = lanes.total(total) / size
    factor = 1 / math.sqrt(max(lanes.total(squares) / size - mean * mean, 0.0) + 1e-5)
    scale, shift = lanes.constant(factor), lanes.constant(-mean * factor)
    for n in range(0, size, WIDTH):
        lanes.store(out, to + n, lanes.multiply_add(lanes.load(source, at + n), scale, shift))


@inlined_kernel
def _store_codes(out: Quantised, row: int, terms: int, peaks: Any) -> None:
    """Quantise `out.frame`, whose largest magnitude is among `peaks`."""
    peak = max(int8.largest(peaks), _TINY)
    out.scales[row] = peak / 127
    scale, rounder = lanes.constant(127 / peak), lanes.constant(TO_CODE + ZERO)
    for n in range(0, terms, WIDTH):
        codes = lanes.multiply_add(lanes.load(out.frame, n), scale, rounder)
        int8.store_bytes(out.codes, row * terms + n, codes)


@inlined_kernel
def _input(source: Floats, at: int, gain: Floats, n: int, mode: int) -> Any:
    x = lanes.load(source, at + n)
    return int8.hadamard(lanes.multiply(_gelu(x) if mode == _GELU else x, lanes.load(gain, n)))


@bare_kernel
def _quantise(
    source: Floats, start: int, step: int, frames: int, mode: int, gain: Floats, out: Quantised
) -> None:
    """Make a map's input from frames that lie `step` apart. For a convolution they overlap."""
    terms = len(gain)
    for row in range(frames):
        frame, at = source, start + row * step
        if mode == _LAYER_NORM:
            _layer_norm(source, at, terms, out.frame, 0)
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
        _store_codes(out, row, terms, peaks)


@bare_kernel
def _multiply(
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
                out, at, step, action == _ADD, ahead, pace,
            )  # fmt: skip
            ahead += pace * terms


@inlined_kernel
def _spans(head: Floats, start: int, frames: int, means: Floats, steps: Floats) -> None:
    """Each channel's mean, and the step with which weights reach its furthest value from that."""
    for n in range(0, HEAD, WIDTH):
        total = low = high = lanes.load(head, start + n)
        for row in range(1, frames):
            x = lanes.load(head, row * 3 * HEAD + start + n)
            total, low, high = lanes.add(total, x), int8.minimum(low, x), lanes.maximum(high, x)
        mean = lanes.multiply(total, lanes.constant(1 / frames))
        reach = lanes.maximum(lanes.subtract(high, mean), lanes.subtract(mean, low))
        step = lanes.multiply_add(reach, lanes.constant(1 / LARGEST_WEIGHT), lanes.constant(_TINY))
        lanes.store(means, n, mean)
        lanes.store(steps, n, step)


@inlined_kernel
def _as_weights(head: Floats, row: int, frames: int, at: int, mean: Any, inverse: Any) -> Any:
    x = lanes.load(head, min(row, frames - 1) * 3 * HEAD + at)
    return lanes.multiply_add(lanes.subtract(x, mean), inverse, lanes.constant(TO_WEIGHT))


@bare_kernel
def _pack_head(head: Floats, frames: int, keys: Linear, values: Linear) -> None:
    """Make maps of one head's keys and values, from queries to scores and from weights to outputs.

    Both lose their means first. The keys' mean moves all of a query's scores alike, which softmax
    ignores, and the values' mean returns as a bias (Zhang and others, 2024, "SageAttention").
    """
    count, inverses = frames + -frames % WIDTH, values.gain
    _spans(head, HEAD, frames, values.bias, keys.gain)
    for n in range(HEAD):
        inverses[n] = np.float32(1) / keys.gain[n]
    for n in range(0, HEAD, WIDTH):
        mean, inverse = lanes.load(values.bias, n), lanes.load(inverses, n)
        for row in range(count):
            at = (row - row % WIDTH) * HEAD + n * WIDTH + row % WIDTH * 4
            int8.store_column(
                keys.weights, at, _as_weights(head, row, frames, HEAD + n, mean, inverse)
            )
    for row in range(count):
        keys.scales[row], keys.bias[row] = 1.0, 0.0 if row < frames else -1e30
    find_offsets(keys, int64(HEAD), count, int64(ZERO))

    _spans(head, 2 * HEAD, frames, values.bias, values.scales)
    for n in range(HEAD):
        inverses[n] = np.float32(1) / values.scales[n]
    for n in range(0, HEAD, WIDTH):
        mean, inverse, at = lanes.load(values.bias, n), lanes.load(inverses, n), 2 * HEAD + n
        for row in range(0, count, 4):
            a = _as_weights(head, row, frames, at, mean, inverse)
            b = _as_weights(head, row + 1, frames, at, mean, inverse)
            c = _as_weights(head, row + 2, frames, at, mean, inverse)
            d = _as_weights(head, row + 3, frames, at, mean, inverse)
            int8.store_terms(values.weights, n * count + row * WIDTH, a, b, c, d)
    find_offsets(values, count, int64(HEAD), int64(0))


@inlined_kernel
def _softmax(scores: Floats, at: int, count: int, out: Quantised, row: int) -> None:
    """Quantise one query's attention weights, so that the largest has the code 255."""
    best, last = lanes.load(scores, at), at + count - WIDTH
    for n in range(at, last, 2 * WIDTH):  # In pairs, since each step waits for the one before.
        best = lanes.maximum(
            best, lanes.maximum(lanes.load(scores, n), lanes.load(scores, n + WIDTH))
        )
    best = lanes.constant(int8.largest(lanes.maximum(best, lanes.load(scores, last))))
    total = lanes.constant(0.0)
    for n in range(0, count, WIDTH):
        gap = int8.minimum(lanes.subtract(best, lanes.load(scores, at + n)), lanes.constant(14.0))
        weights = _eighth_power(gap, _DECAY)
        total = lanes.add(total, weights)
        int8.store_bytes(out.codes, row * count + n, lanes.add(weights, lanes.constant(TO_CODE)))
    out.scales[row] = np.float32(1) / lanes.total(total)


@bare_kernel
def _attend(frames: int, work: Workspace, to: int, width: int) -> None:
    """Write one head's dot-product attention into its columns of `work.wide`."""
    _, queries, keys, values, head, wide, scores = work
    count, step, size, zero = frames + -frames % WIDTH, len(keys.bias), int64(HEAD), int64(0)
    for first in range(0, frames, _QUERIES):
        rows = min(_QUERIES, frames - first)
        for row in range(rows):
            peaks = lanes.constant(0.0)
            for n in range(0, HEAD, WIDTH):
                x = lanes.load(head, (first + row) * 3 * HEAD + n)
                x = lanes.multiply(x, lanes.load(keys.gain, n))
                lanes.store(queries.frame, n, x)
                peaks = lanes.maximum(peaks, int8.absolute(x))
            _store_codes(queries, row, HEAD, peaks)
        _multiply(queries, keys, (rows, size, zero, count), scores, (zero, step, _REPLACE))
        for row in range(rows):
            _softmax(scores, row * step, count, queries, row)
        place = first * width + to, width, _REPLACE
        _multiply(queries, values, (rows, count, zero, size), wide, place)


@bare_kernel
def _apply(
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
    for first in range(0, frames, _BLOCK):
        rows = min(_BLOCK, frames - first)
        _quantise(source, start + first * step, step, rows, mode, linear.gain, inputs)
        there = to + first * columns, columns, action
        _multiply(inputs, linear, (rows, terms, int64(0), columns), out, there)


@bare_kernel
def layer(
    hidden: Floats, frames: int, maps: tuple[Linear, Linear, Linear, Linear], work: Workspace
) -> None:
    """Take frames through one layer, in place.

    The maps make each head's queries, keys and values; mix the heads; and widen and narrow again.
    """
    project, mix, widen, narrow = maps
    width, units, zero = len(mix.bias), len(widen.bias), int64(0)
    replace, add = (zero, _REPLACE), (zero, _ADD)
    _quantise(hidden, zero, width, frames, _LAYER_NORM, project.gain, work.inputs)
    for channel in range(0, width, HEAD):
        shape = frames, width, 3 * channel, int64(3 * HEAD)
        _multiply(work.inputs, project, shape, work.head, (zero, int64(3 * HEAD), _REPLACE))
        _pack_head(work.head, frames, work.keys, work.values)
        _attend(frames, work, channel, width)
    _apply(mix, work.wide, (zero, width, frames), _PLAIN, hidden, add, work.inputs)
    for first in range(0, frames, _BLOCK):
        rows, at = min(_BLOCK, frames - first), first * width
        _apply(widen, hidden, (at, width, rows), _LAYER_NORM, work.wide, replace, work.inputs)
        _apply(narrow, work.wide, (zero, units, rows), _GELU, hidden, (at, _ADD), work.inputs)


@bare_kernel
def stem(
    mels: Floats,
    bands: int,
    frames: int,
    maps: tuple[Linear, Linear],
    positions: Floats,
    between: Floats,
    hidden: Floats,
    inputs: Quantised,
) -> None:
    """Convolve twice as many `mels` as `frames` into `hidden`, and add the positions.

    The first row of `mels`, and that of `between`, is the convolution's padding of zeros.
    """
    first, second = maps
    width, zero = len(first.bias), int64(0)
    layout = zero, bands, 2 * frames
    _apply(first, mels, layout, _PLAIN, between, (width, _REPLACE), inputs)
    _apply(second, between, (zero, 2 * width, frames), _GELU, hidden, (zero, _REPLACE), inputs)
    for n in range(0, frames * width, WIDTH):
        lanes.store(hidden, n, lanes.add(_gelu(lanes.load(hidden, n)), lanes.load(positions, n)))


@bare_kernel
def layer_norm(hidden: Floats, first: int, out: Floats) -> None:
    """Fill `out` with the frames from `first` on, each with a mean of 0 and a variance of 1."""
    frames, width = out.shape
    for row in range(frames):
        _layer_norm(hidden, (first + row) * width, width, out, row * width)
