"""From the tensors of a Hugging Face Whisper checkpoint to the arrays of a `WhisperEncoder`.

Weights are rounded to the nearest of 129 levels, with a scale for each output. Every step is
elementwise or a sum in a fixed order, with no BLAS, so that all machines round them alike.
"""

import hashlib
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.audio.features.whisper import RATE, TRANSFORM_SIZE, Arrays
from phonotrellis.decoder.jit.int8 import LARGEST_WEIGHT
from phonotrellis.decoder.jit.lanes import WIDTH
from phonotrellis.decoder.neural.linear import HEAD

Doubles = NDArray[np.float64]


def quantise_stem(tensors: Arrays) -> Arrays:
    """The mel filter bank, the positions and the two convolutions."""
    import librosa

    bands = tensors["conv1.weight"].shape[1]
    filters = librosa.filters.mel(sr=RATE, n_fft=TRANSFORM_SIZE, n_mels=bands)
    arrays: dict[str, NDArray[Any]] = {
        "filters": np.ascontiguousarray(filters.T, np.float32),
        "positions": tensors["embed_positions.weight"].astype(np.float16),
    }
    for name in "conv1", "conv2":  # Each is a matrix product with three frames side by side.
        weights = np.hstack(list(tensors[f"{name}.weight"].transpose(2, 0, 1)))
        arrays |= _linear(name, weights, tensors[f"{name}.bias"])
    return arrays


def quantise_layer(number: int, tensors: Arrays) -> Arrays:
    """One layer's four maps, from tensors that are named as within the layer."""

    def pair(name: str) -> tuple[Doubles, Doubles]:
        return tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def by_head(queries: Doubles, keys: Doubles, values: Doubles) -> Doubles:
        parts = queries / math.sqrt(HEAD), keys, values
        heads = np.stack([part.reshape(len(part) // HEAD, -1) for part in parts], axis=1)
        return heads.reshape(-1, *keys.shape[1:])

    queries, query_bias = pair("self_attn.q_proj")
    values, value_bias = pair("self_attn.v_proj")
    weights = by_head(queries, tensors["self_attn.k_proj.weight"], values)
    bias = by_head(query_bias, np.zeros_like(query_bias), value_bias)
    prefix = f"layers.{number}."
    return {
        **_linear(prefix + "qkv", weights, bias, pair("self_attn_layer_norm")),
        **_linear(prefix + "out", *pair("self_attn.out_proj")),
        **_linear(prefix + "fc1", *pair("fc1"), pair("final_layer_norm")),
        **_linear(prefix + "fc2", *pair("fc2")),
    }


def _linear(
    name: str, weights: Doubles, bias: Doubles, norm: tuple[Doubles, Doubles] | None = None
) -> Arrays:
    """Quantise outputs by inputs, taking in the scale and shift of a layer norm before them."""
    outputs, inputs = weights.shape
    gain, shift = norm or (np.ones(inputs), np.zeros(inputs))
    bias = bias + np.cumsum(weights * shift, axis=1)[:, -1]
    # Random signs keep the transform from gathering a smooth input into a few channels.
    signs = np.frombuffer(hashlib.shake_128(b"signs").digest(inputs), np.uint8) % 2 * 2.0 - 1
    padding = 0, -inputs % HEAD
    rotated = _hadamard(np.pad(weights * signs, [(0, 0), padding])) / HEAD
    scales = np.maximum(abs(rotated).max(axis=1) / LARGEST_WEIGHT, 1e-20).astype(np.float32)
    rounded = np.rint(rotated / scales[:, None]).astype(np.int8)
    panels = rounded.reshape(outputs // WIDTH, WIDTH, -1, 4).transpose(0, 2, 1, 3)
    return {
        f"{name}.gain": np.pad(gain * signs, padding).astype(np.float32),
        f"{name}.weights": np.ascontiguousarray(panels),
        f"{name}.scales": scales,
        f"{name}.bias": bias.astype(np.float32),
    }


def _hadamard(rows: Doubles) -> Doubles:
    """The Walsh-Hadamard transform, not normalised, of each block of 64 columns."""
    for bit in range(HEAD.bit_length() - 1):
        low, high = rows.reshape(-1, 2, 1 << bit).transpose(1, 0, 2)
        rows = np.stack([low + high, low - high], axis=1).reshape(rows.shape)
    return rows
