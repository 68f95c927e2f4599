from itertools import pairwise

import numpy as np
import pytest

from phonotrellis.audio.features.voice_activity import WHOLE_SECONDS, Endpointer, pieces
from tests.audio.sounds import BANGS, RATE, STEADY, bang, music, steady


def cut(samples, size=None, **options):
    endpointer, size = Endpointer(RATE, **options), size or len(samples)
    chunks = (samples[first : first + size] for first in range(0, len(samples), size))
    return [piece for chunk in chunks for piece in endpointer.feed(chunk)] + endpointer.finish()


def span(piece):
    return piece.start, piece.start + len(piece.samples) / RATE


def kept(found, samples):
    """Which samples are in a piece. Pieces must be true copies, in order and apart."""
    flags = np.zeros(len(samples), bool)
    for piece in found:
        first = round(piece.start * RATE)
        assert not flags[first:].any()
        assert np.array_equal(piece.samples, samples[first : first + len(piece.samples)])
        flags[first : first + len(piece.samples)] = True
    return flags


@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"noise": 0},
        {"noise": 0.01},
        {"gains": (1, 0.01), "noise": 1e-5},
        {"gains": (0.01, 1), "noise": 0},
        {"gains": (1, 0.03), "gap": 0.3, "noise": 1e-5},
        {"gap": 5},
    ],
    ids=str,
)
def test_each_sentence_lies_whole_in_a_piece_of_its_own(scene, setting):
    samples, spans = scene(**setting)
    found = cut(samples)
    kept(found, samples)
    assert len(found) == len(spans)
    for (start, end), (first, last) in zip(spans, map(span, found), strict=True):
        assert start - 0.8 < first <= start + 0.01
        assert end - 0.01 <= last < end + 0.5


@pytest.mark.parametrize("size", [37, 800, 4099])
def test_chunks_make_no_difference(scene, size):
    samples, _ = scene(gap=0.62, gains=(1, 0.05, 0.3))
    assert list(map(span, cut(samples, size))) == list(map(span, cut(samples)))


@pytest.mark.parametrize(("gap", "loudness"), [(0, 0), (0, 0.03), (2, 0.03)])
def test_with_no_pauses_or_under_music_pieces_are_bounded_and_lose_nothing(scene, gap, loudness):
    samples, spans = scene(gap=gap, repeats=12)
    samples += loudness * music(len(samples))
    found = cut(samples)
    flags = kept(found, samples)
    assert all(flags[round(start * RATE) : round(end * RATE)].all() for start, end in spans)
    assert max(len(piece.samples) for piece in found) <= 30 * RATE < len(samples) / 2


def test_speech_survives_a_background_that_jumps(scene):
    samples, spans = scene(gap=2, noise=1)
    noise = samples - scene(gap=2, noise=0)[0]
    steps = np.array([1e-5, 5e-3, 0, 1e-3], "f4")[np.arange(len(samples)) // 40_000 % 4]
    samples = scene(gap=2, noise=0)[0] + noise * steps
    flags = kept(cut(samples), samples)
    assert all(flags[round(start * RATE) : round(end * RATE)].all() for start, end in spans)


@pytest.mark.parametrize("level", [0, 1e-4, 0.1])
def test_steady_sound_is_no_utterance(level):
    time = np.arange(60 * RATE) / RATE
    sound = np.random.default_rng(1).normal(size=len(time)) + 5 * np.sin(2 * np.pi * 60 * time) + 3
    assert cut((level * sound).astype("f4")) == []


def test_a_faint_rustle_is_no_utterance():
    sound = np.random.default_rng(1).normal(0, 1e-3, 8 * RATE).astype("f4")
    sound[3 * RATE : 3 * RATE + 4000] *= 2.5
    assert cut(sound) == []


@pytest.mark.parametrize("seconds", [0.08, 0.3, 0.9])
def test_a_clip_that_is_all_speech_is_kept_whole(clips, seconds):
    samples = clips[0][0][: round(seconds * RATE) + 13]
    assert kept(cut(samples), samples).all()


def test_pause_sets_what_is_one_utterance(scene):
    samples, spans = scene(gap=0.9)
    assert (len(cut(samples, pause=0.5)), len(cut(samples, pause=1.5))) == (len(spans), 1)


def test_only_a_long_recording_is_cut(scene):
    samples, spans = scene(repeats=5)
    (whole,) = pieces(np.array_split(samples[: WHOLE_SECONDS * RATE], 7), RATE, 2.0)
    assert span(whole) == (2, 2 + WHOLE_SECONDS)
    found = list(pieces(np.array_split(samples, 7), RATE, 2.0))
    assert len(found) == len(spans)
    assert found[0].start == 2
    assert all(span(one)[1] <= other.start for one, other in pairwise(found))


@pytest.mark.parametrize("kind", BANGS)
def test_a_bang_neither_hides_nor_splits_the_speech_after_it(clips, kind):
    random = np.random.default_rng(0)
    for (speech, _), gap in zip(clips, np.linspace(0, 0.5, 6), strict=True):
        start = 2 + gap
        samples = np.pad(speech / abs(speech).max(), (round(start * RATE), RATE))
        samples += random.normal(0, 3e-3, len(samples))
        samples[round(1.6 * RATE) : round(2.2 * RATE)] += 100 * bang(kind, random)
        found = map(span, cut(samples))
        assert any(first <= start and start + len(speech) / RATE <= end for first, end in found)


@pytest.mark.parametrize("kind", STEADY)
def test_a_word_in_steady_noise_is_kept_and_the_noise_alone_is_not(clips, kind):
    random = np.random.default_rng(0)
    for speech, _ in clips:
        word = np.pad(speech[:5000] / speech[:5000].std(), 2 * RATE)
        noise = steady(kind, len(word), random).astype("f4")
        assert kept(cut(word + noise), word + noise)[2 * RATE : -2 * RATE].all()
        assert cut(noise) == []
