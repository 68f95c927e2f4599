"""One head of dot-product self-attention, with both matrix products in 8-bit integers."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from phonotrellis.decoder.jit import int8, lanes
from phonotrellis.decoder.jit.int8 import LARGEST_WEIGHT, TO_CODE, TO_WEIGHT
from phonotrellis.decoder.jit.kernel import bare_kernel, inlined_kernel
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.decoder.jit.matrices import Floats
from phonotrellis.decoder.neural.activations import eighth_power
from phonotrellis.decoder.neural.linear import (
    HEAD,
    REPLACE,
    TINY,
    ZERO,
    Linear,
    Quantised,
    find_offsets,
    multiply,
    padded,
    store_codes,
    zeros,
)

_QUERIES = 12  # Frames whose attention weights are held at once.
# A minimax fit, for `eighth_power`, to 255 * exp(-x) from 0 to 14: within a third of a code.
_DECAY = -0.0003669668, 0.01428553, -0.2482498, 1.999022


class Head(NamedTuple):
    """Memory for one head."""

    projected: Floats  # Each frame's query, key and value.
    queries: Quantised  # And then their attention weights.
    keys: Linear
    values: Linear
    scores: Floats


def make_head(frames: int) -> Head:
    """Room for a head to attend over `frames`."""
    keys, floats = frames + -frames % HEAD, partial(zeros, np.float32)

    def linear(columns: int) -> Linear:
        weights, offsets = zeros(np.int8, keys * HEAD), zeros(np.int32, columns)
        return Linear(floats(HEAD), weights, offsets, floats(columns), floats(columns))

    return Head(
        floats(padded(frames) * 3 * HEAD),
        Quantised(zeros(np.uint8, _QUERIES * keys), floats(_QUERIES), floats(HEAD)),
        linear(keys),
        linear(HEAD),
        floats(_QUERIES * keys),
    )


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
        step = lanes.multiply_add(reach, lanes.constant(1 / LARGEST_WEIGHT), lanes.constant(TINY))
        lanes.store(means, n, mean)
        lanes.store(steps, n, step)


@inlined_kernel
def _as_weights(head: Floats, row: int, frames: int, at: int, mean: Any, inverse: Any) -> Any:
    x = lanes.load(head, min(row, frames - 1) * 3 * HEAD + at)
    return lanes.multiply_add(lanes.subtract(x, mean), inverse, lanes.constant(TO_WEIGHT))


@bare_kernel
def _pack(head: Floats, frames: int, keys: Linear, values: Linear) -> None:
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
    find_offsets(keys, HEAD, count, ZERO)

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
    find_offsets(values, count, HEAD, 0)


@inlined_kernel
def softmax(scores: Floats, at: int, count: int, out: Quantised, row: int) -> None:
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
        weights = eighth_power(gap, _DECAY)
        total = lanes.add(total, weights)
        int8.store_bytes(out.codes, row * count + n, lanes.add(weights, lanes.constant(TO_CODE)))
    out.scales[row] = np.float32(1) / lanes.total(total)


@bare_kernel
def attend(work: Head, frames: int, out: Floats, to: int, width: int) -> None:
    """Write a head's attention into `out`, whose rows are `width` long, from column `to`."""
    head, queries, keys, values, scores = work
    _pack(head, frames, keys, values)
    count, step = frames + -frames % WIDTH, len(keys.bias)
    for first in range(0, frames, _QUERIES):
        rows = min(_QUERIES, frames - first)
        for row in range(rows):
            peaks = lanes.constant(0.0)
            for n in range(0, HEAD, WIDTH):
                x = lanes.load(head, (first + row) * 3 * HEAD + n)
                x = lanes.multiply(x, lanes.load(keys.gain, n))
                lanes.store(queries.frame, n, x)
                peaks = lanes.maximum(peaks, int8.absolute(x))
            store_codes(queries, row, HEAD, peaks)
        multiply(queries, keys, (rows, HEAD, 0, count), scores, (0, step, REPLACE))
        for row in range(rows):
            softmax(scores, row * step, count, queries, row)
        place = first * width + to, width, REPLACE
        multiply(queries, values, (rows, count, 0, HEAD), out, place)
