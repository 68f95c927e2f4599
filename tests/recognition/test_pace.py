"""Speech that is faster or slower than the model's."""

import shutil
import subprocess
from itertools import pairwise

import numpy as np
import pytest
import soundfile

from phonotrellis import Recognizer, read_corpus, score
from phonotrellis.audio.features.normalisation import Cepstra
from phonotrellis.audio.features.pace import stretched
from phonotrellis.recognition import decoder as listener


@pytest.fixture(scope="module")
def english():
    if not shutil.which("sox"):
        pytest.skip("needs sox, to change the tempo")
    return Recognizer.load()


@pytest.mark.parametrize("count", [40, 49, 50, 51, 67])
def test_stretching_follows_a_smooth_curve_on_the_same_clock(count):
    def curve(times):
        return np.column_stack([np.sin(30 * times), times**2]).astype(np.float32)

    starts = 2 + np.arange(50) / 100
    new = stretched(Cepstra(curve(starts + 0.005), starts, starts < 2.2), count)
    assert new.starts == pytest.approx(2 + np.arange(count) * 0.5 / count)
    assert new.step == pytest.approx(0.5 / count)
    middles = new.starts + new.step / 2
    assert new.frames[2:-2] == pytest.approx(curve(middles)[2:-2], abs=1e-3)
    assert (new.speech == (middles < 2.2)).all()


def test_stretching_keeps_a_jump_over_digital_silence():
    starts = np.r_[0:20, 120:140] / 100
    new = stretched(Cepstra(np.zeros((40, 2), np.float32), starts, starts < 1), 50)
    assert new.starts == pytest.approx(np.r_[0:25, 150:175] * 0.008)


@pytest.mark.parametrize("tempo", [0.7, 1.4])
def test_times_stay_on_the_files_clock(english, demo, tmp_path, tempo):
    twice, path = tmp_path / "twice.wav", tmp_path / "paced.wav"
    subprocess.run(["sox", demo / "natural.flac", twice, "repeat", "1"], check=True)
    subprocess.run(["sox", "-R", twice, path, "tempo", str(tempo)], check=True)
    plain, result = english.decode(twice), english.decode(path)
    slips = [
        min((abs(a.end / tempo - b.end) for b in result.words if a.word == b.word), default=1)
        for a in plain.words
    ]
    assert np.median(slips) < 0.03
    assert result.words[-1].end <= result.duration
    for word in result.words:
        assert all(a.end == pytest.approx(b.start, abs=2e-4) for a, b in pairwise(word.phones))
    assert abs(len(english.features(path)) - 100 * soundfile.info(path).duration) <= 1
    trellis = english.explain(path).trellis
    assert (trellis.step < 0.01) == (tempo > 1)


def test_a_fast_speaker_gains(english, shared, tmp_path, monkeypatch):
    chapter = sorted(shared.glob("corpora/librispeech/dev/*/*"))[0]
    utterances = read_corpus(chapter).utterances[:20]
    for number, each in enumerate(utterances):
        soundfile.write(tmp_path / "plain.flac", *soundfile.read(each.path))
        command = ["sox", "-R", "plain.flac", f"{number:02}.wav", "tempo", "-s", "1.4"]
        subprocess.run(command, check=True, cwd=tmp_path)

    def errors():
        heard = english.decode_files(*sorted(tmp_path.glob("*.wav")))
        return score([each.text for each in utterances], [each.text for each in heard]).wer

    monkeypatch.setattr(listener, "_TIMING_RANGE", (1, 1))  # It mends some of the same errors.
    paced = errors()
    monkeypatch.setattr(listener, "paced", lambda pool, _: pool)
    assert paced < 0.9 * errors()
