"""Whisper's encoder alone: its speed on one core, its start-up, and how far int8 is from floats.

python benchmarks/encoder.py [whisper-tiny | whisper-base | whisper-small] [LAYERS]
"""

import sys

import numpy as np
import soundfile
from measuring import CORPORA, ROOT, in_process, scratch, whole_process

from phonotrellis.audio.features.whisper import RATE
from phonotrellis.audio.features.whisper_checkpoint import STEM, Checkpoint
from phonotrellis.audio.features.whisper_hub import HubFile
from phonotrellis.audio.features.whisper_weights import fetch_encoder

sys.path.append(str(ROOT))
from tests.audio.features.whisper_reference import float_layers

_START = """
import sys, time, numba, numpy
start = time.process_time()
from phonotrellis.audio.features.whisper_weights import fetch_encoder
fetch_encoder(sys.argv[1], int(sys.argv[2])).encode(numpy.ones(48000, "f4"))
print(f"{time.process_time() - start:.2f}")
"""


def recordings():
    """A sentence of each of eight readers, at the level that the encoder expects."""
    for reader in sorted((CORPORA / "librispeech/train").glob("*/"))[:8]:
        samples = soundfile.read(min(reader.rglob("*.opus")), dtype="float32")[0][: 15 * RATE]
        yield samples * (0.5 / abs(samples).max())


def speed(encoder, speech, seconds):
    clips = speech[: 60 * RATE].reshape(-1, seconds * RATE)
    return 60 / in_process(lambda: [encoder.encode(clip) for clip in clips])[0]


def frame_errors(encoder, clips):
    """The relative error of each frame, by layer."""
    checkpoint = Checkpoint(encoder.name, HubFile(encoder.name).read)
    tensors = dict(checkpoint.tensors(STEM)[0])
    for layer in range(encoder.layers):
        tensors |= {f"layers.{layer}.{key}": x for key, x in checkpoint.tensors(layer)[0].items()}
    found = np.hstack([encoder.encode_layers(clip) for clip in clips])
    expected = np.hstack([float_layers(tensors, clip) for clip in clips])
    return np.linalg.norm(found - expected, axis=2) / np.linalg.norm(expected, axis=2)


def main(name="whisper-base", layers=None):
    encoder, clips = fetch_encoder(name, layers and int(layers)), list(recordings())
    size = sum(array.nbytes for array in encoder.arrays.values())
    print(f"{name}, {encoder.layers} layers, {size / 1e6:.1f} MB")
    for seconds in 1, 3, 6, 15, 60:
        ratio = speed(encoder, np.concatenate(clips), seconds)
        print(f"clips of {seconds} s: {ratio:.0f} times real time")
    with scratch():
        cost = whole_process([sys.executable, "-c", _START, name, encoder.layers])
    print(f"a process that encodes 3 s: {cost}; {cost.output.strip()} s after importing numba")
    errors = frame_errors(encoder, clips)
    print("relative error by layer, median frame:", *(f"{np.median(x):.1%}" for x in errors))
    print("and root mean square:", *(f"{np.sqrt(np.mean(x**2)):.1%}" for x in errors))


if __name__ == "__main__":
    main(*sys.argv[1:])
