"""The built-in model on real speakers that it has never heard."""

from itertools import pairwise

import numpy as np
import pytest

from phonotrellis import Corpus, Recognizer, read_corpus, score

DIGITS = ["zero", "one", "two", "three", "four"]


@pytest.fixture(scope="module")
def chapter(shared):
    """A voice that the model finds hard. On an easy one, chance outweighs what pooling gains."""
    return shared / "corpora/librispeech/dev/2035/147960"


@pytest.fixture(scope="module")
def books(shared):
    """An eighth of LibriSpeech's dev hour: what was said, and the results."""
    dev = read_corpus(shared / "corpora/librispeech/dev").utterances[::8]
    return [each.text for each in dev], list(Recognizer.load().decode_files(Corpus(dev, ())))


def test_read_books_are_recognised(books, features):
    said, found = books
    assert score(said, [each.text for each in found]).wer < (0.29 if features == "mfcc" else 0.125)


def test_pooling_a_speakers_files_helps_cepstra_for_any_jobs(chapter):
    english = Recognizer.load(features="mfcc")
    one, two = (list(english.decode_files(chapter, adapt=True, jobs=n)) for n in (1, 2))
    alone = english.decode_files(chapter)
    assert one == two
    said = [each.text for each in read_corpus(chapter).utterances]
    pooled, apart = (score(said, [each.text for each in heard]).wer for heard in (one, alone))
    assert pooled < apart


def test_confident_words_are_more_often_right(books):
    judged = [
        (word.confidence, word.word in said.lower().split())
        for said, result in zip(*books, strict=True)
        for word in result.words
    ]
    confidence, right = np.array(judged).T
    assert right[confidence > 0.9].mean() > 0.85
    assert right[confidence < 0.5].mean() < 0.6


def test_clipped_digits_are_heard_and_others_refused(shared, features):
    """The weights for rejection were fitted on other clips."""
    clips = read_corpus(shared / "corpora/fsdd/test.csv").utterances
    listening = Recognizer.load(phrases=DIGITS)
    results = [listening.decode(each.path) for each in clips]
    said, heard = np.array([(a.text, b.text) for a, b in zip(clips, results, strict=True)]).T
    inside = np.isin(said, DIGITS)
    assert (said == heard)[inside].mean() > (0.7 if features == "mfcc" else 0.86)
    assert (heard == "")[~inside].mean() >= 0.9
    for result in results:
        phones = [phone for word in result.words for phone in word.phones]
        assert all(0 <= each.start < each.end <= result.duration + 0.01 for each in phones)
        assert all(a.end <= b.start for a, b in pairwise(phones))


def test_tones_and_music_are_not_words(shared, encoder):
    english, cases = Recognizer.load(), shared / "cases/audio"
    assert english.decode(cases / "dtmf.wav").text == ""
    song, text = cases / "music-intro/a.flac", (cases / "music-intro/a.txt").read_text()
    for result in english.decode(song), english.align(song, text):
        assert result.words[0].start == pytest.approx(15.53, abs=0.1)
    sung = english.align(cases / "singing/a.wav", (cases / "singing/a.txt").read_text())
    assert sum(word.doubtful for word in sung.words) <= 2


def test_a_few_takes_teach_it_a_hard_voice(shared):
    own = [
        [each for each in read_corpus(path).utterances if each.speaker == "nicolas"]
        for path in (shared / "corpora/fsdd/train.csv", shared / "corpora/fsdd/test.csv")
    ]
    english = Recognizer.load(phrases={each.text for each in own[1]}, threshold=0)
    before, after = (
        sum(listening.decode(each.path).text != each.text for each in own[1])
        for listening in (english, english.adapt(Corpus(tuple(own[0][::9]), ())))
    )
    assert after <= 0.6 * before
