"""The built-in model on real speakers that it has never heard."""

from itertools import pairwise

import numpy as np
import pytest

from phonotrellis import Recognizer, read_corpus, score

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
