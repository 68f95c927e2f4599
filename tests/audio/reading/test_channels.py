import os

import numpy as np
import pytest
import soundfile
import soxr

from phonotrellis.audio.reading import channels
from phonotrellis.audio.reading.channels import separate_channels, without_crosstalk
from phonotrellis.audio.reading.sources import open_audio
from tests.audio.sounds import RATE, STEADY, bang, in_room, music, steady


def side_by_side(*tracks):
    """Frames by channels, each with a faint hiss of its own."""
    count = max(map(len, tracks))
    frames = np.column_stack([np.pad(track, (0, count - len(track))) for track in tracks])
    return (frames + np.random.default_rng(0).normal(0, 1e-4, frames.shape)).astype("f4")


def later(samples, seconds):
    return np.pad(samples, (round(seconds * RATE), 0))


@pytest.fixture(scope="module")
def talkers(clips):
    return [samples / abs(samples).max() / 2 for samples, _ in clips]


def call(one, other, leak=0.0, delay=0.002, begins=3):
    """A talker on each side, who is also heard on the other side `leak` times as loudly."""
    clean = side_by_side(one, later(other, begins))
    return clean + np.float32(leak) * np.roll(clean[:, ::-1], round(delay * RATE), axis=0)


@pytest.mark.parametrize(("begins", "leak"), [(3, 0), (3, 0.03), (3, 0.2), (0.3, 0), (0.3, 0.1)])
def test_a_talker_on_each_side_is_decoded_apart(talkers, begins, leak):
    for one, other, gain in zip(talkers[:3], talkers[3:], (1, 0.1, 3), strict=True):
        frames = call(one, other, leak, begins=begins) * [1, gain]
        assert separate_channels(frames, rate=RATE) == (1, 2)


def test_ordinary_stereo_is_mixed(talkers):
    random = np.random.default_rng(0)
    for speech in talkers:
        count = len(speech)
        others = [speech, -speech / 10, 0 * speech, later(speech, 0.02), later(speech, 0.25)]
        others += [in_room(speech, random), speech + 0.03 * steady("white", count, random)]
        others += [steady(kind, count, random) / 10 for kind in STEADY]
        others += [music(count), bang("knock", random)]
        for number, other in enumerate(others):
            assert separate_channels(side_by_side(speech, other), rate=RATE) == (), number
    assert separate_channels(side_by_side(music(80000), music(80000, 330)), rate=RATE) == ()


def test_an_array_of_microphones_is_mixed(talkers):
    random, (one, other) = np.random.default_rng(0), call(talkers[0], talkers[3]).T
    tracks = (in_room(one, random) + gain * in_room(other, random) for gain in (0.7, 1, 1, 1.4))
    assert separate_channels(side_by_side(*tracks), rate=RATE) == ()


def test_copies_and_silent_channels_are_left_out(talkers):
    frames = side_by_side(talkers[0], talkers[0] / 2, [0.0], later(talkers[3], 3))
    assert separate_channels(frames, rate=RATE) == (1, 4)


@pytest.mark.parametrize("rate", [8000, 44100])
def test_a_file_is_judged_as_its_samples_are(tmp_path, talkers, rate):
    frames = soxr.resample(call(talkers[0], talkers[3]), RATE, rate)
    soundfile.write(path := tmp_path / "a.flac", frames, rate)
    for source in path, frames, np.int16(frames.T * 32767):
        assert separate_channels(source, rate=rate) == (1, 2)
        assert separate_channels(source, 0, 2.9, rate=rate) == ()


def test_what_cannot_be_judged_is_mixed(tmp_path, talkers):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "text.wav").write_text("words")
    frames = call(talkers[0], talkers[3])
    sources = [tmp_path / name for name in ("pipe", "text.wav", "absent.wav")]
    sources += [talkers[0], b"\0\0", [[1], [1, 2]], frames * np.nan, frames * 0]
    for source in *sources, frames[:0], frames[:900]:
        assert separate_channels(source, rate=RATE) == ()
    assert separate_channels(frames) == separate_channels(frames, 60, rate=RATE) == ()


def test_only_excerpts_of_a_long_recording_are_analysed(talkers, monkeypatch):
    frames = np.tile(call(talkers[0], talkers[3])[::2], (120, 1))
    counts, analyse = [], channels.power_spectra

    def counting(block, bins):
        counts.append(block.shape[1] * block.shape[2])
        return analyse(block, bins)

    monkeypatch.setattr(channels, "power_spectra", counting)
    assert separate_channels(frames, rate=8000) == (1, 2)
    assert sum(counts) <= 120 * 8000 < len(frames) / 3


@pytest.mark.parametrize(("leak", "delay"), [(0.2, 0.002), (0.03, 0.025), (0.1, 0.3)])
def test_crosstalk_is_silenced_and_the_talker_is_untouched(tmp_path, talkers, leak, delay):
    frames = call(talkers[0], np.pad(talkers[3], (0, RATE)), leak, delay)
    soundfile.write(path := tmp_path / "a.wav", soxr.resample(frames, RATE, 22050), 22050, "FLOAT")
    spans = slice(0, len(talkers[0])), slice(3 * RATE, 3 * RATE + len(talkers[3]))
    for channel, (own, other) in enumerate([spans, spans[::-1]], 1):
        raw = np.concatenate(list(open_audio(path).blocks(RATE, channel=channel)))
        blocks = without_crosstalk(np.array_split(raw, 7), RATE, path, channel)
        clean = np.concatenate(list(blocks))
        np.testing.assert_array_equal(clean[own], raw[own])
        assert clean[other].std() < raw[other].std() / 20


def test_nothing_is_silenced_without_crosstalk(talkers):
    frames = call(talkers[0], talkers[3] / 10, begins=0.3)
    for channel, samples in enumerate(frames.T, 1):
        (same,) = without_crosstalk([samples], RATE, frames, channel, rate=RATE)
        np.testing.assert_array_equal(same, samples)


def test_recordings_that_users_brought(shared):
    for name in "tables/st.wav", "tiers/stereo-call/call.wav":
        assert separate_channels(shared / "cases" / name) == (1, 2)
    for name in "stereo-dc-opposite.wav", "stereo-inverted-dc.wav", "eight.m4a":
        assert separate_channels(shared / "cases/audio" / name) == ()
