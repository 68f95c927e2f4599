"""The built-in model on real speakers that it has never heard."""

from itertools import pairwise

import numpy as np
import pytest
import soundfile

from phonotrellis import Recognizer, read_corpus, score
from phonotrellis.audio.features.margins import with_margins
from phonotrellis.audio.features.mfcc import FrontEnd
from phonotrellis.audio.features.normalisation import cepstra

DIGITS = ["zero", "one", "two", "three", "four"]


@pytest.fixture(scope="module")
def chapter(shared):
    """A voice that the model finds hard. On an easy one, chance outweighs what pooling gains."""
    return shared / "corpora/librispeech/dev/2035/147960"


@pytest.fixture(scope="module")
def alone(chapter):
    return list(Recognizer.load().decode_files(chapter))


def test_pooling_a_speakers_files_helps_for_any_jobs(chapter, alone):
    one, two = (list(Recognizer.load().decode_files(chapter, adapt=True, jobs=n)) for n in (1, 2))
    assert one == two
    said = [each.text for each in read_corpus(chapter).utterances]
    pooled, apart = (score(said, [each.text for each in heard]).wer for heard in (one, alone))
    assert pooled < apart


def test_confident_words_are_more_often_right(chapter, alone):
    said = [each.text.lower().split() for each in read_corpus(chapter).utterances]
    judged = [
        (word.confidence, word.word in words)
        for result, words in zip(alone, said, strict=True)
        for word in result.words
    ]
    confidence, right = np.array(judged).T
    assert right[confidence > 0.9].mean() > 0.85
    assert right[confidence < 0.5].mean() < 0.6


def test_clipped_digits_are_heard_and_others_refused(shared):
    clips = read_corpus(shared / "corpora/fsdd/train.csv").utterances[::17]
    listening = Recognizer.load(phrases=DIGITS)
    results = [listening.decode(each.path) for each in clips]
    said, heard = np.array([(a.text, b.text) for a, b in zip(clips, results, strict=True)]).T
    inside = np.isin(said, DIGITS)
    assert (said == heard)[inside].mean() > 0.85
    assert (heard == "")[~inside].mean() > 0.85
    for result in results:
        phones = [phone for word in result.words for phone in word.phones]
        assert all(0 <= each.start < each.end <= result.duration + 0.01 for each in phones)
        assert all(a.end <= b.start for a, b in pairwise(phones))


def test_only_a_short_and_abrupt_recording_gets_margins(demo):
    samples, rate = soundfile.read(demo / "natural.flac", dtype="float32")
    front_end, middle = FrontEnd(rate), int(abs(samples).argmax())
    word = samples[middle - rate // 8 : middle + rate // 8]
    tight = cepstra(front_end, word, start=1.0)
    wider = with_margins(front_end, tight)
    assert len(wider.frames) == len(wider.starts) == len(tight.frames) + 10
    assert (np.diff(wider.starts) > 0).all()
    assert wider.starts[[0, -1]] == pytest.approx(tight.starts[[0, -1]])
    assert with_margins(front_end, wider) is None
    assert with_margins(front_end, cepstra(front_end, np.tile(word, 10))) is None
    hush = np.random.default_rng(0).normal(0, 1e-3 * word.std(), rate // 4).astype("f4")
    assert with_margins(front_end, cepstra(front_end, np.concatenate([hush, word, hush]))) is None
