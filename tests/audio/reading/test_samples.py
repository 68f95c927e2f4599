import numpy as np
import pytest

from phonotrellis import PhonotrellisError
from phonotrellis.audio.reading.samples import Resampler, as_mono

HALVES = [0.0, 0.5, -0.5]


@pytest.mark.parametrize(
    "samples",
    [
        HALVES,
        [0, 16384, -16384],
        np.array([0, 16384, -16384], np.int16),
        np.array([0, 16384, -16384], ">i2"),
        np.array([0, 16384, -16384], "<i2").tobytes(),
        np.array([0, 2**30, -(2**30)], np.int32),
        np.array([128, 192, 64], np.uint8),
        np.array([HALVES, HALVES]).T,
        np.array([HALVES]).T,
    ],
)
def test_every_type_has_the_same_scale(samples):
    mono = as_mono(samples)
    assert mono.dtype == np.float32
    assert mono.tolist() == HALVES


def test_channels_may_come_first():
    samples = np.random.default_rng(0).uniform(-1, 1, (2, 500)).astype(np.float32)
    np.testing.assert_array_equal(as_mono(samples, 2), samples[1])
    assert as_mono([]).shape == as_mono(np.empty((0, 2))).shape == (0,)


@pytest.mark.parametrize(
    "samples",
    [[0.0, np.nan], [np.inf], [1e300], ["a"], [[1], [1, 2]], 0.5, None, [1j], [10**6], b"abc"],
)
def test_what_is_not_samples_is_refused(samples):
    with pytest.raises(PhonotrellisError):
        as_mono(samples)


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100, 48000])
def test_resampling_does_not_depend_on_chunks(rate):
    random = np.random.default_rng(rate)
    samples = random.uniform(-1, 1, rate).astype(np.float32)

    def resampled(cuts):
        resampler = Resampler(rate, 16000)
        return np.concatenate([*map(resampler.feed, np.split(samples, cuts)), resampler.finish()])

    whole = resampled([])
    assert len(whole) == 16000
    for count in 3, 2000:
        np.testing.assert_array_equal(resampled(np.sort(random.integers(0, rate, count))), whole)


@pytest.mark.parametrize("rate", [0, -1, 16, float("nan"), 1e9])
def test_impossible_rates_are_refused(rate):
    with pytest.raises(PhonotrellisError, match="sample rate"):
        Resampler(rate, 16000)
