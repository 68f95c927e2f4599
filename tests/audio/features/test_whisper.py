import dataclasses
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from phonotrellis.audio.features import whisper
from phonotrellis.audio.features.whisper import WhisperEncoder
from phonotrellis.audio.features.whisper_weights import fetch_encoder
from phonotrellis.errors import PhonotrellisError
from tests.audio.features.whisper_reference import (
    float_layers,
    random_tensors,
    relative_error,
    save_checkpoint,
)

TENSORS = random_tensors()


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return fetch_encoder(save_checkpoint(tmp_path_factory.mktemp("whisper"), TENSORS))


@pytest.fixture(scope="module")
def speech(gun):
    return np.tile(gun[0] * (0.5 / abs(gun[0]).max()), 8)


def assert_near_floats(encoder, tensors, samples):
    pairs = zip(encoder.encode_layers(samples), float_layers(tensors, samples), strict=True)
    for found, expected in pairs:
        assert found.dtype == np.float32
        assert found.shape == expected.shape
        # Frame by frame, so that a fault at the edge of a tile cannot hide in the mean.
        assert max(map(relative_error, found, expected)) < 0.08
        assert relative_error(found, expected) < 0.05


@pytest.mark.parametrize("frames", [1, 2, 5, 16, 17, 33, 48, 64, 65, 96, 97, 203, 750])
def test_every_layer_is_near_floating_point(encoder, speech, frames):
    assert_near_floats(encoder, TENSORS, speech[8000 : 8000 + 320 * frames + frames % 7 * 20])


@pytest.mark.parametrize(("width", "bands", "units"), [(64, 128, 64), (192, 80, 768)])
def test_other_shapes(tmp_path, speech, width, bands, units):
    tensors = random_tensors(1, width, 1, bands, units)
    encoder = fetch_encoder(save_checkpoint(tmp_path, tensors))
    assert (encoder.layers, encoder.width) == (1, width)
    assert_near_floats(encoder, tensors, speech[8000:20000])


def test_an_outlier_channel_does_not_drown_the_rest(tmp_path, speech):
    tensors = random_tensors(layers=1)
    tensors["layers.0.fc1.bias"][7], tensors["layers.0.fc2.weight"][:, 7] = 50, 0
    assert_near_floats(fetch_encoder(save_checkpoint(tmp_path, tensors)), tensors, speech[:32000])


@pytest.mark.parametrize("length", [0, 1, 159, 160, 161, 479, 480, 1000])
@pytest.mark.parametrize("level", [0, 1e-30, 0.5, 1e15])
def test_few_samples_at_any_level(encoder, length, level):
    frames = encoder.encode(np.random.default_rng(0).normal(0, level, length).astype("f4"))
    assert frames.shape == ((length + 160) // 320, 128)
    np.testing.assert_allclose(frames.mean(axis=1), 0, atol=1e-4)
    np.testing.assert_allclose(frames.var(axis=1), 1, atol=1e-3)


def test_a_frame_is_centred_on_its_stretch(tmp_path):
    """With only the convolutions' middle taps, a frame hears alike on both sides of its centre."""
    tensors = random_tensors(layers=1)
    tensors["layers.0.self_attn.out_proj.weight"][:] = 0
    for name in "conv1.weight", "conv2.weight":
        tensors[name][:, :, ::2] = 0
    encoder = fetch_encoder(save_checkpoint(tmp_path, tensors))

    def heard(place):
        return encoder.encode((np.arange(6400) == 10 * 320 + place).astype("f4"))[10]

    assert relative_error(heard(10), heard(310)) < 0.02 < relative_error(heard(10), heard(330))


def test_a_knock_leaves_the_spectra_of_the_speech_alone(tmp_path, speech):
    tensors = random_tensors(layers=1)
    tensors["layers.0.self_attn.out_proj.weight"][:] = 0
    encoder = fetch_encoder(save_checkpoint(tmp_path, tensors))
    knocked = speech[:32000].copy()
    knocked[:200] = 100
    assert np.array_equal(encoder.encode(knocked)[5:], encoder.encode(speech[:32000])[5:])


def test_windows_keep_each_frame_once_and_away_from_their_edges(monkeypatch):
    random = np.random.default_rng(0)
    for _ in range(500):
        window, frames = int(random.integers(2, 100)), int(random.integers(500))
        overlap = int(random.integers(window))
        monkeypatch.setattr(whisper, "WINDOW_FRAMES", window)
        monkeypatch.setattr(whisper, "OVERLAP_FRAMES", overlap)
        windows = list(whisper._windows(frames))
        assert [frame for _, kept in windows for frame in kept] == list(range(frames))
        for seen, kept in windows:
            assert 0 <= seen.start <= max(kept.start - overlap // 2, 0)
            assert frames >= seen.stop >= min(kept.stop + overlap // 2, frames)
            assert len(seen) <= window


def test_a_long_clip_is_its_windows_joined(encoder, speech, monkeypatch):
    monkeypatch.setattr(whisper, "WINDOW_FRAMES", 60)
    monkeypatch.setattr(whisper, "OVERLAP_FRAMES", 20)
    frames = encoder.encode(speech[: 140 * 320])
    for start, kept in (0, slice(0, 50)), (40, slice(10, 50)), (80, slice(10, 60)):
        alone = float_layers(TENSORS, speech[start * 320 : (start + 60) * 320])[-1]
        assert relative_error(frames[start:][kept], alone[kept]) < 0.05


def test_memory_beside_the_result_does_not_grow_with_the_clip(encoder):
    samples = np.zeros(16000 * 300, "f4")
    encoder.encode(samples[:1000])
    tracemalloc.start()
    size = encoder.encode(samples).nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - size < 8e6


def test_threads_and_order_change_no_bit(encoder, speech):
    clips = [speech[n * 999 : n * 4321] for n in range(24)]
    expected = [encoder.encode(clip).tobytes() for clip in clips]
    with ThreadPoolExecutor(4) as pool:
        assert [frames.tobytes() for frames in pool.map(encoder.encode, clips[::-1])] == expected[
            ::-1
        ]


def test_first_layers_and_copies_give_the_same_bits(encoder, speech):
    layers = encoder.encode_layers(speech[:9000])
    for count in 1, 2:
        cut = encoder.first(count)
        for copy in cut, pickle.loads(pickle.dumps(cut)), cut.from_arrays(cut.name, cut.arrays):
            assert (copy.name, copy.layers) == (encoder.name, count)
            assert np.array_equal(copy.encode(speech[:9000]), layers[count - 1])
    for count in 0, 3:
        with pytest.raises(PhonotrellisError, match=f"layers 1 to 2, and no layer {count}"):
            encoder.first(count)


def test_it_cannot_be_changed(encoder):
    with pytest.raises(dataclasses.FrozenInstanceError):
        encoder.layers = 1
    with pytest.raises(TypeError):
        encoder.arrays["filters"] = None
    assert not any(array.flags.writeable for array in encoder.arrays.values())
    assert {array.dtype.name for array in encoder.arrays.values()} == {"int8", "float16", "float32"}


def test_every_damaged_array_is_refused(encoder):
    def with_last(array, value):
        array = array.copy()
        array.flat[-1] = value
        return array

    arrays = dict(encoder.first(1).arrays)
    damaged = [{}, arrays | {"graph": np.zeros(1)}, arrays | {"layers.2.qkv.bias": np.zeros(384)}]
    for key, array in arrays.items():
        values = (65, -65, -128) if array.dtype == np.int8 else (np.nan, np.inf, -6e4)
        wrong = [array[1:], array[..., 1:], array[..., :0], array[None], array.astype("f8")]
        wrong += [with_last(array, value) for value in values]
        damaged += [arrays | {key: other} for other in wrong]
        damaged.append({other: arrays[other] for other in arrays if other != key})
    for each in damaged:
        with pytest.raises(PhonotrellisError, match=r"^damaged "):
            WhisperEncoder.from_arrays("mine", each)


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
def test_weights_that_overflow_give_an_error_and_no_features(encoder, speech, monkeypatch):
    monkeypatch.setattr(whisper, "_LARGEST_FLOAT", 1e20)  # An easy way to get there.
    huge = {
        key: np.full_like(
            array, 64 if array.dtype == np.int8 else 1e4 if array.itemsize == 2 else 1e19
        )
        for key, array in encoder.arrays.items()
    }
    with pytest.raises(PhonotrellisError, match="damaged encoder: its numbers overflow"):
        WhisperEncoder.from_arrays("mine", huge).encode(speech[:9000])
