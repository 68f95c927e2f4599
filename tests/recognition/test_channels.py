"""Recordings with a talker on each channel."""

import numpy as np
import pytest
import soundfile

from phonotrellis import Recognizer, score


@pytest.fixture(scope="module")
def english():
    return Recognizer.load()


@pytest.fixture(scope="module")
def call(shared, tmp_path_factory):
    """Two readers at once, with a little of each on the other's channel."""
    readers = sorted(shared.glob("corpora/librispeech/dev/*"))[:2]
    clips = [soundfile.read(min(each.rglob("*.opus")), frames=64000)[0] for each in readers]
    sides = np.column_stack([np.pad(clips[0], (0, 8000)), np.pad(clips[1], (8000, 0))])
    path = tmp_path_factory.mktemp("call") / "call.wav"
    soundfile.write(path, sides @ [[1, 0.03], [0.03, 1]], 16000)
    return path


def test_each_talkers_words_stay_together_on_their_channel(english, call):
    result = english.decode(call)
    channels = [word.channel for word in result.words]
    assert channels == sorted(channels) and set(channels) == {1, 2} and result.channel is None
    for channel in 1, 2:
        own = " ".join(word.word for word in result.words if word.channel == channel)
        assert score([english.decode(call, channel=channel).text], [own]).wer < 0.35
    assert english.decode(*soundfile.read(call, dtype="float32")).words == result.words


def test_each_speaker_is_aligned_on_their_own_channel(english, shared):
    (result,) = english.align_files(shared / "cases/tiers/stereo-call")
    pairs = {(word.speaker, word.channel) for word in result.words}
    assert len(pairs) == 2 and {channel for _, channel in pairs} == {1, 2}
