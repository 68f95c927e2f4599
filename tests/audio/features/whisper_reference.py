"""Random Whisper checkpoints, and the encoder in plain floating point to compare with."""

import json

import librosa
import numpy as np
from scipy.special import ndtr, softmax


def random_tensors(seed=0, width=128, layers=2, bands=80, units=256):
    """An encoder's tensors under Hugging Face's names, with values that every float type holds."""
    random, tensors = np.random.default_rng(seed), {}

    def draw(name, mean, deviation, *shape):
        values = random.normal(mean, deviation, shape).astype("f2").astype("f4")
        tensors[name] = (values.view("u4") & 0xFFFF0000).view("f4")

    def linear(name, outputs, *inputs):
        draw(f"{name}.weight", 0, np.prod(inputs) ** -0.5, outputs, *inputs)
        if "k_proj" not in name:
            draw(f"{name}.bias", 0, 0.2, outputs)

    linear("conv1", width, bands, 3)
    linear("conv2", width, width, 3)
    draw("embed_positions.weight", 0, 0.1, 1500, width)
    for layer in (f"layers.{n}" for n in range(layers)):
        for name in "q", "k", "v", "out":
            linear(f"{layer}.self_attn.{name}_proj", width, width)
        linear(f"{layer}.fc1", units, width)
        linear(f"{layer}.fc2", width, units)
        for name in "self_attn", "final":
            draw(f"{layer}.{name}_layer_norm.weight", 1.5, 0.4, width)
            draw(f"{layer}.{name}_layer_norm.bias", 0, 0.2, width)
    return tensors


def checkpoint_bytes(tensors, kind="F32", prefix="model.encoder."):
    """A safetensors file, in which a decoder's tensor comes first."""
    named = {prefix + name: tensor for name, tensor in tensors.items()}
    named["decoder.embed_tokens.weight"] = np.ones((1000, 128), "f4")
    header, content = {"__metadata__": {"format": "pt"}}, b""
    for name, tensor in sorted(named.items()):
        if kind == "BF16":
            raw = (tensor.view("u4") >> 16).astype("<u2").tobytes()
        else:
            raw = tensor.astype(f"<f{int(kind[1:]) // 8}").tobytes()
        span = [len(content), len(content) + len(raw)]
        header[name] = {"dtype": kind, "shape": tensor.shape, "data_offsets": span}
        content += raw
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + content


def save_checkpoint(folder, tensors, **options):
    folder.mkdir(exist_ok=True)
    (folder / "model.safetensors").write_bytes(checkpoint_bytes(tensors, **options))
    return folder


def log_mel(samples, bands):
    """Two spectra for each frame, of which the first is centred on the frame."""
    count = 2 * ((len(samples) + 160) // 320)
    mirrored = np.pad(samples.astype(float), (40, 400), "reflect")
    energies = librosa.feature.melspectrogram(
        y=mirrored, sr=16000, n_fft=400, hop_length=160, n_mels=bands, center=False
    )
    return (np.log10(np.maximum(energies.T[:count], 1e-7)) + 4) / 4


def float_layers(tensors, samples):
    """Each layer's output, normalised."""

    def gelu(x):
        return x * ndtr(x)

    def normalised(x):
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)

    def norm(name, x):
        return normalised(x) * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    def linear(name, x):
        return x @ tensors[f"{name}.weight"].T + tensors.get(f"{name}.bias", 0)

    def convolve(name, x):
        padded, weights = np.pad(x, [(1, 1), (0, 0)]), tensors[f"{name}.weight"]
        taps = (padded[n : n + len(x)] @ weights[:, :, n].T for n in range(3))
        return gelu(sum(taps) + tensors[f"{name}.bias"])

    x = convolve("conv2", convolve("conv1", log_mel(samples, tensors["conv1.weight"].shape[1])))[
        ::2
    ]
    x = x + tensors["embed_positions.weight"][: len(x)]
    outputs = []
    while f"{(layer := f'layers.{len(outputs)}')}.fc1.bias" in tensors:
        y = norm(f"{layer}.self_attn_layer_norm", x)
        queries, keys, values = (
            linear(f"{layer}.self_attn.{name}_proj", y).reshape(len(x), -1, 64).swapaxes(0, 1)
            for name in "qkv"
        )
        heads = softmax(queries @ keys.swapaxes(1, 2) / 8, axis=2) @ values
        x = x + linear(f"{layer}.self_attn.out_proj", np.hstack(heads))
        y = gelu(linear(f"{layer}.fc1", norm(f"{layer}.final_layer_norm", x)))
        x = x + linear(f"{layer}.fc2", y)
        outputs.append(normalised(x))
    return outputs


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
