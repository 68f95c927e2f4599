import numpy as np
import pytest

from phonotrellis.audio.features.mfcc import Mfcc
from phonotrellis.audio.features.normalisation import delta_projection, splice


def voice(rate):
    """A gliding buzz in noise, which swells and fades."""
    time = np.arange(rate) / rate
    buzz = np.sign(np.sin(2 * np.pi * (110 * time + 60 * time**2)))
    noise = np.random.default_rng(0).normal(0, 0.02, rate)
    return (0.2 * buzz * np.sin(np.pi * time) ** 2 + noise).astype("f4")


@pytest.mark.parametrize("rate", [8000, 16000])
def test_cepstra_equal_librosas(rate):
    import librosa

    front_end, samples = Mfcc.at(rate), voice(rate)
    emphasised = samples[1:] - 0.97 * samples[:-1].astype(float)
    frames = librosa.util.frame(emphasised, frame_length=front_end.width, hop_length=front_end.hop)
    # librosa has no way to take out each frame's mean, so it gets the frames laid end to end.
    size = 512 * rate // 16000
    spare = size - front_end.width
    padded = np.pad((frames - frames.mean(axis=0)).T, [(0, 0), (spare // 2, spare - spare // 2)])
    bands = librosa.feature.melspectrogram(
        y=padded.ravel(),
        sr=rate,
        n_fft=size,
        hop_length=size,
        win_length=front_end.width,
        window=np.hamming(front_end.width),
        center=False,
        n_mels=30,
        fmin=60,
        fmax=0.93 * rate / 2,
        htk=True,
        norm=None,
    )
    energies = front_end.window_energies(samples)
    np.testing.assert_allclose(energies, bands.T / size, rtol=2e-3)
    expected = librosa.feature.mfcc(S=np.log(bands / size) + 20, n_mfcc=front_end.size)
    np.testing.assert_allclose(front_end.cepstra(energies, -20.0), expected.T, atol=5e-3)


def test_deltas_equal_librosas():
    import librosa

    frames = np.random.default_rng(0).normal(size=(40, 4)).astype("f4")
    slopes = librosa.feature.delta(frames, width=5, axis=0)
    expected = np.stack([frames, slopes, librosa.feature.delta(slopes, width=3, axis=0)], axis=2)
    found = splice(frames, 4) @ delta_projection(4, 12)
    np.testing.assert_allclose(found[4:-4], expected.reshape(40, 12)[4:-4], atol=1e-5)


def test_cepstra_ignore_level_offset_and_padding():
    front_end, samples = Mfcc.at(16000), voice(16000)
    usual = front_end.frames(samples)
    changed = front_end.frames(np.pad(samples / 10 + np.float32(0.05), 8000))
    np.testing.assert_allclose(changed.values, usual.values, atol=0.02)
    np.testing.assert_allclose(changed.starts, usual.starts + 0.5)
