from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from phonotrellis.audio.features.mfcc import FrontEnd
from phonotrellis.audio.features.normalisation import cepstra, delta_projection, levelled, splice
from phonotrellis.decoder.acoustic.scorer import all_scores, make_scorer, path_scores
from phonotrellis.decoder.acoustic.statistics import Occupancy, class_moments, gaussian_moments
from tests.decoder import plain
from tests.decoder.tasks import random_mixtures

FAMILY = np.array([0, 0, 1, 2, 2])


def voice(rate):
    """A gliding buzz in noise, which swells and fades."""
    time = np.arange(rate) / rate
    buzz = np.sign(np.sin(2 * np.pi * (110 * time + 60 * time**2)))
    noise = np.random.default_rng(0).normal(0, 0.02, rate)
    return (0.2 * buzz * np.sin(np.pi * time) ** 2 + noise).astype("f4")


@pytest.mark.parametrize("rate", [8000, 16000])
def test_cepstra_equal_librosas(rate):
    import librosa

    front_end, samples = FrontEnd(rate), voice(rate)
    emphasised = samples[1:] - front_end.preemphasis * samples[:-1].astype(float)
    frames = librosa.util.frame(emphasised, frame_length=front_end.width, hop_length=front_end.step)
    # librosa has no way to take out each frame's mean, so it gets the frames laid end to end.
    size, spare = front_end.transform_size, front_end.transform_size - front_end.width
    padded = np.pad((frames - frames.mean(axis=0)).T, [(0, 0), (spare // 2, spare - spare // 2)])
    bands = librosa.feature.melspectrogram(
        y=padded.ravel(),
        sr=rate,
        n_fft=size,
        hop_length=size,
        win_length=front_end.width,
        window=np.hamming(front_end.width),
        center=False,
        n_mels=front_end.bands,
        fmin=front_end.lowest_hertz,
        fmax=front_end.highest_share * rate / 2,
        htk=True,
        norm=None,
    )
    energies = front_end.window_energies(samples)
    np.testing.assert_allclose(energies, bands.T / size, rtol=2e-3)
    expected = librosa.feature.mfcc(S=np.log(bands / size) + 20, n_mfcc=front_end.cepstra)
    np.testing.assert_allclose(levelled(front_end, energies, -20.0), expected.T, atol=5e-3)


def test_deltas_equal_librosas():
    import librosa

    frames = np.random.default_rng(0).normal(size=(40, 4)).astype("f4")
    slopes = librosa.feature.delta(frames, width=5, axis=0)
    expected = np.stack([frames, slopes, librosa.feature.delta(slopes, width=3, axis=0)], axis=2)
    found = splice(frames) @ delta_projection(4, 12)
    np.testing.assert_allclose(found[4:-4], expected.reshape(40, 12)[4:-4], atol=1e-5)


def test_cepstra_ignore_level_offset_and_padding():
    front_end, samples = FrontEnd(), voice(16000)
    usual = cepstra(front_end, samples)
    changed = cepstra(front_end, np.pad(samples / 10 + np.float32(0.05), 8000))
    np.testing.assert_allclose(changed.frames, usual.frames, atol=0.02)
    np.testing.assert_allclose(changed.starts, usual.starts + 0.5)


@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize(("dimensions", "count"), [(8, 1), (16, 8), (40, 21)])
def test_scores_equal_scipys(rotated, dimensions, count):
    random = np.random.default_rng(dimensions)
    mixtures = random_mixtures(random, FAMILY, most=9, dimensions=dimensions, rotated=rotated)
    frames = random.normal(0, 1.5, (count, dimensions)).astype("f4")
    frames[0] *= 100  # So far out that every density underflows.
    scores = all_scores(mixtures, frames)
    np.testing.assert_allclose(scores, plain.state_scores(mixtures, frames), rtol=2e-5, atol=2e-3)
    path = random.integers(len(FAMILY), size=count).astype(np.int32)
    followed = path_scores(make_scorer(mixtures), frames, path)
    np.testing.assert_array_equal(followed, scores[np.arange(count), path])


@pytest.mark.parametrize("rotated", [False, True])
def test_shifts_move_each_states_means(rotated):
    random = np.random.default_rng(0)
    mixtures = random_mixtures(random, FAMILY, rotated=rotated)
    frames, shifts = (random.normal(size=(rows, 8)).astype("f4") for rows in (40, len(FAMILY)))
    path = random.integers(len(FAMILY), size=40).astype(np.int32)
    moved = replace(mixtures, means=mixtures.means + shifts[mixtures.owner])
    found = path_scores(make_scorer(mixtures)._replace(shifts=shifts), frames, path)
    np.testing.assert_allclose(found, plain.state_scores(moved, frames)[range(40), path], atol=2e-3)


@pytest.mark.parametrize("rotated", [False, True])
def test_moments_equal_sums_over_responsibilities(rotated):
    random = np.random.default_rng(1)
    mixtures = random_mixtures(random, FAMILY, rotated=rotated, spread=0.3)
    frames = random.normal(size=(50, 8)).astype("f4")
    shares = random.dirichlet([1] * len(FAMILY), 50) * [1, 1, 0, 1, 1]
    occupancy = Occupancy.sort(*shares.nonzero(), shares[shares > 0], len(FAMILY))
    by_state = class_moments(frames, occupancy)
    for power, sums in enumerate([by_state.counts[:, None], by_state.sums, by_state.squares]):
        np.testing.assert_allclose(sums + 0 * frames[0], shares.T @ frames**power, atol=1e-4)

    scores, found = (
        plain.gaussian_scores(mixtures, frames),
        gaussian_moments(mixtures, frames, occupancy),
    )
    for gaussian, state in enumerate(mixtures.owner):
        own = softmax(np.where(mixtures.owner == state, scores, -np.inf), axis=1)[:, gaussian]
        seen = frames @ mixtures.rotations[FAMILY[state]] if rotated else frames
        for power, sums in enumerate(found):
            expected = shares[:, state] * own @ seen**power
            np.testing.assert_allclose(sums[gaussian], expected, atol=0.06)
