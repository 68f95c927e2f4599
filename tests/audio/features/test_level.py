import numpy as np
import pytest

from phonotrellis import read_corpus
from phonotrellis.audio.features.level import DECIBEL, measure_level
from phonotrellis.audio.features.mfcc import Mfcc
from phonotrellis.audio.reading.sources import read_audio
from tests.audio.sounds import BANGS, RATE, STEADY, bang, steady


@pytest.fixture(scope="module")
def measure():
    mfcc = Mfcc.at(RATE)
    return lambda samples, stride=1: measure_level(
        mfcc.energies(samples.astype("f4"))[::stride], stride * mfcc.frame_seconds
    )


def test_the_level_follows_the_gain_and_ignores_pauses(measure, clips):
    for samples, _ in clips:
        usual, quiet = measure(samples), measure(np.pad(samples, 3 * RATE) / 100)
        assert usual.level - quiet.level == pytest.approx(40 * DECIBEL, abs=DECIBEL)
        assert usual.kept.all()
        assert quiet.kept.sum() == pytest.approx(len(usual.kept), abs=3)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("kind", BANGS)
def test_a_bang_neither_sets_the_level_nor_reaches_the_search(measure, clips, kind, stride):
    random = np.random.default_rng(0)
    for (samples, _), decibels in zip(clips, range(20, 50, 5), strict=True):
        clean = np.pad(samples / abs(samples).max(), (RATE, 0))
        clean += random.normal(0, 1e-3, len(clean))
        loud = 10 ** (decibels / 20) * bang(kind, random)
        usual = measure(clean, stride)
        found = measure(clean + np.pad(loud, (0, len(clean) - len(loud))), stride)
        assert found.level == pytest.approx(usual.level, abs=DECIBEL)
        assert found.kept[100 // stride :].all()
        assert not found.kept[: 10 // stride].any()
        assert not found.speech[: 100 // stride - 2].any()


def test_a_bang_within_speech_leaves_the_level_and_drops_nothing(measure, clips):
    random = np.random.default_rng(0)
    for samples in (np.tile(each, 2) for each, _ in clips):
        struck = samples.copy()
        struck[6000:7600] += 30 * abs(samples).max() * bang("burst", random)[:1600]
        assert measure(struck).level == pytest.approx(measure(samples).level, abs=3 * DECIBEL)
        assert measure(struck).kept.all()


def test_a_lone_word_with_a_sharp_peak_is_no_bang(measure, shared):
    (path,) = shared.glob("corpora/librispeech/train/2416/*/*152139-0051.opus")
    assert measure(read_audio(path, RATE)).kept.all()


@pytest.mark.parametrize("kind", STEADY)
def test_stationary_noise_is_dropped_at_any_level_and_length(measure, kind):
    random = np.random.default_rng(0)
    for seconds in [*np.geomspace(0.01, 3, 40), 40]:
        noise = steady(kind, round(seconds * RATE), random) * 10 ** random.uniform(-4, -0.5)
        assert not measure(noise).kept.any()
        assert not measure(np.round(noise * 2**15) / 2**15).kept.any()


@pytest.mark.parametrize("kind", STEADY)
def test_a_word_in_steady_noise_is_kept(measure, clips, kind):
    random = np.random.default_rng(0)
    for samples, _ in clips:
        word = np.pad(samples[:5000] / samples[:5000].std(), 2 * RATE)
        assert measure(word + steady(kind, len(word), random)).kept.all()


@pytest.mark.parametrize(("corpus", "stride"), [("commands/train.csv", 11), ("an4/train", 13)])
def test_ordinary_speech_is_kept_whole(measure, shared, corpus, stride):
    for utterance in read_corpus(shared / "corpora" / corpus).utterances[::stride]:
        found = measure(read_audio(utterance.path, RATE))
        assert found.speech.any() and found.kept[found.speech].all()
        assert found.kept.mean() > 0.5
