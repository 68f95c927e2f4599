"""Transcripts that do not say quite what the recording does."""

import random
from itertools import pairwise

import numpy as np
import pytest
import soundfile

SENTENCE = "give her all your money"


@pytest.fixture(scope="module")
def clip(demo):
    return demo / "corpus/f1/f1-06.flac"


@pytest.fixture(params=["an4", "english"])
def real(request):
    """A model for AN4's test speakers, whom neither has heard."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def sentences(shared):
    files = sorted((shared / "corpora/an4/test").rglob("*.flac"))
    pairs = [(file, file.with_suffix(".txt").read_text().split()) for file in files]
    return [(file, words) for file, words in pairs if len(set(words)) == len(words) > 3][::2]


def kept(before, after):
    return [
        abs(old.start - new.start) < 0.06 and abs(old.end - new.end) < 0.06
        for old, new in zip(before, after, strict=True)
    ]


def assert_orderly(result, words):
    assert [word.word for word in result.words] == words
    times = [0, *(time for w in result.words for time in (w.start, w.end)), result.duration]
    assert all(early <= late + 1e-6 for early, late in pairwise(times))
    for word in result.words:
        assert word.doubtful == (word.confidence < 0.5)
        assert word.phones or word.doubtful
        if word.phones:
            assert (word.phones[0].start, word.phones[-1].end) == (word.start, word.end)
            assert all(phone.start < phone.end for phone in word.phones)


def test_clean_transcripts_are_seldom_flagged(real, shared, flagged):
    results = list(real.align_files(shared / "corpora/an4/test"))
    words = [word for result in results for word in result.words]
    assert np.mean([flagged(result) for result in results]) < 0.08
    assert np.mean([word.doubtful for word in words]) < 0.015
    assert np.median([word.confidence for word in words]) > 0.9


def test_a_missing_word_is_unexplained_and_the_rest_keep_their_times(real, sentences):
    found, same = [], []
    for file, words in sentences:
        first, missing, *rest = real.align(file, " ".join(words)).words
        result = real.align(file, " ".join([words[0], *words[2:]]))
        middle = (missing.start + missing.end) / 2
        found.append(any(start < middle < end for start, end in result.unexplained))
        same += kept([first, *rest], result.words)
    assert np.mean(found) > 0.7
    assert np.mean(same) > 0.8  # Of "sixteen sixty", either may pass for the one that is left.


def test_an_added_word_is_doubtful_and_the_rest_keep_their_times(real, sentences):
    found, same = [], []
    for file, words in sentences:
        before = real.align(file, " ".join(words)).words
        first, added, *rest = real.align(file, " ".join([words[0], "twelve", *words[1:]])).words
        found.append(added.doubtful and added.end > added.start)
        same += kept(before, [first, *rest])
    assert np.mean(found) > 0.85
    assert np.mean(same) > 0.9


def test_a_wrong_word_is_doubtful_where_the_right_one_was(own, clip):
    before = own.align(clip, SENTENCE).words
    after = own.align(clip, "give her all your six").words
    assert [word.doubtful for word in after] == [False] * 4 + [True]
    assert before[-1].start - 0.05 < after[-1].start < after[-1].end < before[-1].end + 0.3
    assert all(kept(before[:3], after[:3]))


@pytest.mark.parametrize("model", ["own", "english"])
def test_half_a_minute_is_not_two_long_words(request, model, join, clips):
    speech = join(clips[:19])
    result = request.getfixturevalue(model).align(speech.samples, "one two", 16000)
    assert 25 < result.duration < 40
    assert_orderly(result, ["one", "two"])
    assert max(word.end - word.start for word in result.words) < 1.5
    assert sum(end - start for start, end in result.unexplained) > 0.6 * result.duration


def test_a_transcript_far_too_long_keeps_the_words_that_were_said(own, clip):
    words = ["seven", "six"] * 400 + SENTENCE.split() + ["six"] * 400
    result = own.align(clip, " ".join(words))
    assert_orderly(result, words)
    assert " ".join(word.word for word in result.words if not word.doubtful) == SENTENCE


def test_speech_with_no_transcript_is_unexplained(own, clip):
    result = own.align(clip, "...")
    assert not result.words
    assert sum(end - start for start, end in result.unexplained) > 0.8


@pytest.mark.parametrize("length", [0, 100, 500, 16000, 50 * 16000])
def test_no_sound_leaves_every_word_doubtful(own, length):
    result = own.align(np.zeros(length, np.float32), SENTENCE, 16000)
    assert_orderly(result, SENTENCE.split())
    assert all(word.doubtful for word in result.words)


def test_a_word_with_no_pronunciation_costs_only_itself(own, clip, caplog):
    result = own.align(clip, "give her 漢 all your money")
    assert [word.word for word in result.words if word.doubtful] == ["漢"]
    assert "漢 (1), guessed as nothing" in caplog.text


def test_any_text_gives_every_word_in_order(own, clips):
    draw, known = random.Random(0), sorted(own.lexicon)
    for clip in draw.sample(clips, 40):
        words = clip.with_suffix(".txt").read_text().split()
        for _ in range(draw.randint(1, 3)):
            at = draw.randint(0, len(words))
            words[at : at + draw.randint(0, 2)] = draw.choices(known, k=draw.randint(0, 3))
        samples = soundfile.read(clip)[0][draw.randrange(6000) : -draw.randrange(1, 6000)]
        assert_orderly(own.align(samples, " ".join(words), 16000), words)
