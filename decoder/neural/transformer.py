"""A Transformer encoder over log-mel spectra, with every matrix product in 8-bit integers.

The network is that of Radford and others (2022), "Robust speech recognition via large-scale weak
supervision": two convolutions, then pre-norm layers of self-attention and feed-forward blocks.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from phonotrellis.decoder.jit import lanes
from phonotrellis.decoder.jit.kernel import bare_kernel
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.decoder.jit.matrices import Floats
from phonotrellis.decoder.neural.activations import gelu, normalise
from phonotrellis.decoder.neural.attention import Head, attend, make_head
from phonotrellis.decoder.neural.linear import (
    ADD,
    BLOCK,
    GELU,
    HEAD,
    LAYER_NORM,
    PLAIN,
    REPLACE,
    Linear,
    Quantised,
    apply,
    multiply,
    padded,
    quantise,
    zeros,
)


class Workspace(NamedTuple):
    """Memory for what a layer holds on the way."""

    inputs: Quantised
    head: Head
    wide: Floats  # The heads' outputs, or the feed-forward block's hidden units.


def workspace(frames: int, width: int, widest: int) -> Workspace:
    """Room for `frames` of `width` channels, and for maps with up to `widest` inputs."""
    rows, floats = padded(frames), partial(zeros, np.float32)
    most = max(rows * width, min(2 * rows, BLOCK) * widest)
    inputs = Quantised(zeros(np.uint8, most), floats(max(rows, BLOCK)), floats(widest))
    return Workspace(inputs, make_head(frames), floats(most))


@bare_kernel
def layer(
    hidden: Floats, frames: int, maps: tuple[Linear, Linear, Linear, Linear], work: Workspace
) -> None:
    """Take frames through one layer, in place.

    The maps make each head's queries, keys and values; mix the heads; and widen and narrow again.
    """
    project, mix, widen, narrow = maps
    width, units = len(mix.bias), len(widen.bias)
    quantise(hidden, 0, width, frames, LAYER_NORM, project.gain, work.inputs)
    for channel in range(0, width, HEAD):
        shape = frames, width, 3 * channel, 3 * HEAD
        multiply(work.inputs, project, shape, work.head.projected, (0, 3 * HEAD, REPLACE))
        attend(work.head, frames, work.wide, channel, width)
    apply(mix, work.wide, (0, width, frames), PLAIN, hidden, (0, ADD), work.inputs)
    for first in range(0, frames, BLOCK):
        rows, at = min(BLOCK, frames - first), first * width
        apply(widen, hidden, (at, width, rows), LAYER_NORM, work.wide, (0, REPLACE), work.inputs)
        apply(narrow, work.wide, (0, units, rows), GELU, hidden, (at, ADD), work.inputs)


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
    width = len(first.bias)
    apply(first, mels, (0, bands, 2 * frames), PLAIN, between, (width, REPLACE), inputs)
    apply(second, between, (0, 2 * width, frames), GELU, hidden, (0, REPLACE), inputs)
    for n in range(0, frames * width, WIDTH):
        lanes.store(hidden, n, lanes.add(gelu(lanes.load(hidden, n)), lanes.load(positions, n)))


@bare_kernel
def layer_norm(hidden: Floats, first: int, out: Floats) -> None:
    """Fill `out` with the frames from `first` on, each with a mean of 0 and a variance of 1."""
    frames, width = out.shape
    for row in range(frames):
        normalise(hidden, (first + row) * width, width, out, row * width)
