"""Long recordings, under one transcript or under tiers."""

import logging

import numpy as np
import pytest
import soundfile
import soxr
from praatio import textgrid

from phonotrellis import Lexicon, Result, Word, read_corpus, score, train, write_results
from phonotrellis.parallel.workers import Workers
from phonotrellis.training.long_recordings import cut_long


@pytest.fixture(scope="module")
def minutes(join, clips):
    return join(clips[:48], pause=0.7)


def test_five_minutes_at_22050_hertz_do_not_drift(own, join, clips, tmp_path):
    once = join(clips[:16], pause=0.7)
    period = int(np.ceil(len(once.samples) / 16000))
    block = np.pad(once.samples, (0, period * 16000 - len(once.samples)))
    copies, path = 300 // period + 1, tmp_path / "long.wav"
    soundfile.write(path, soxr.resample(np.tile(block, copies), 16000, 22050)[:-7], 22050)
    result = own.align(path, " ".join([once.text] * copies))
    starts = np.reshape([word.start for word in result.words], (copies, -1))
    shifts = starts - starts[0] - period * np.arange(copies)[:, None]
    assert abs(np.median(shifts, axis=1)).max() < 0.002
    assert once.inside(result.words[: len(once.words)]).all()

    write_results([result], "textgrid", tmp_path / "long.TextGrid")
    for tier in textgrid.openTextgrid(tmp_path / "long.TextGrid", True).tiers:
        assert tier.entries[0].start == 0
        assert tier.entries[-1].end == pytest.approx(soundfile.info(path).duration, abs=1e-6)
        assert [e.end for e in tier.entries[:-1]] == [e.start for e in tier.entries[1:]]


def test_joined_real_speech_keeps_each_word_in_its_clip(an4, join, shared, features):
    speech = join(sorted((shared / "corpora/an4/test").rglob("*.flac")))
    result = an4.align(speech.samples, speech.text, 16000)
    middles = np.array([(word.start + word.end) / 2 for word in result.words])
    assert ((speech.spans[:, 0] < middles) & (middles < speech.spans[:, 1])).all()
    # The encoder hears a word's last sound ring on past a tight cut.
    assert speech.inside(result.words).mean() >= (0.995 if features == "mfcc" else 0.98)
    assert np.mean([word.doubtful for word in result.words]) < 0.02


def test_a_missing_paragraph_costs_only_itself(own, minutes):
    result = own.align(minutes.samples, " ".join(minutes.texts[:14] + minutes.texts[30:]), 16000)
    before, after = (len(" ".join(minutes.texts[:count]).split()) for count in (14, 30))
    gap = [Word("", 0, 0)] * (after - before)
    inside = minutes.inside([*result.words[:before], *gap, *result.words[before:]])
    assert inside.sum() >= 0.98 * len(result.words)
    low, high = minutes.clips[14, 0], minutes.clips[29, 1]
    assert all(low <= start < end <= high for start, end in result.unexplained)
    assert sum(end - start for start, end in result.unexplained) > 0.4 * (high - low)


def test_an_added_paragraph_costs_only_itself(own, minutes):
    at, words = len(" ".join(minutes.texts[:20]).split()), minutes.words
    text = " ".join([*words[:at], *["six", "four"] * 60, *words[at:]])
    found = own.align(minutes.samples, text, 16000).words
    assert all(word.doubtful for word in found[at : at + 120])
    assert minutes.inside(found[:at] + found[at + 120 :]).mean() >= 0.98


def test_the_number_of_jobs_changes_nothing(own, minutes, demo):
    one, three = (own.align(minutes.samples, minutes.text, 16000, jobs=jobs) for jobs in (1, 3))
    assert one == three
    one, three = (list(own.align_files(demo / "corpus", jobs=jobs)) for jobs in (1, 3))
    assert one == three


def with_tiers(speech, path, format):
    """Save a recording with two clips of every three transcribed. Returns which words those are."""
    phrases = [Word(text, *span) for text, span in zip(speech.texts, speech.clips, strict=True)]
    result = Result(
        tuple(phrase for number, phrase in enumerate(phrases) if number % 3),
        duration=speech.clips[-1, 1],
    )
    tiers = speech.save(path).with_suffix(".eaf" if format == "eaf" else ".TextGrid")
    write_results([result], format, tiers)
    tiers.write_text(tiers.read_text().replace('"words"', '"utterances"'))
    return result.words


@pytest.mark.parametrize("format", ["textgrid", "eaf"])
def test_tiers_leave_their_gaps_alone(own, minutes, tmp_path, format, flagged):
    phrases = with_tiers(minutes, tmp_path / "talks/a-talk.wav", format)
    (result,) = own.align_files(tmp_path)
    assert (result.name, result.duration) == ("talks/a-talk", len(minutes.samples) / 16000)
    assert result.text == " ".join(phrase.word for phrase in phrases)
    holders = [phrase for phrase in phrases for _ in phrase.word.split()]
    for word, phrase in zip(result.words, holders, strict=True):
        assert phrase.start - 0.001 <= word.start < word.end <= phrase.end + 0.001
    assert not flagged(result)


def errors(recognizer, demo):
    return score(demo / "corpus", list(recognizer.decode_files(demo / "corpus"))).wer


def test_training_from_tiers_with_gaps(join, clips, demo, tmp_path):
    for number, format in enumerate(["textgrid", "eaf"]):
        with_tiers(join(clips[number::2], pause=0.2), tmp_path / f"{number}.wav", format)
    trained = train(tmp_path, lexicon=demo / "words.dict", until="mono")
    assert "84 utterances" in trained.report.summary
    same = [clip for number in (0, 1) for at, clip in enumerate(clips[number::2]) if at % 3]
    from_clips = train(*same, lexicon=demo / "words.dict", until="mono")
    assert errors(trained, demo) < errors(from_clips, demo) + 0.05


def test_training_from_one_transcript_in_another_script(join, clips, demo, tmp_path):
    greek = str.maketrans("abdegiklmnoprstu", "αβδεγικλμνοπρστυ")
    speech = join(clips)
    path = speech.save(tmp_path / "book.wav", speech.text.translate(greek))
    trained = train(tmp_path, until="mono")
    assert "α" in trained.info()["phones"]
    words = trained.align(path, speech.text.translate(greek)).words
    assert speech.inside(words).mean() > 0.97


def misplaced(utterances, speech):
    """The share of words given to an utterance that does not overlap their own clip."""
    own = np.array([(u.start, u.end) for u in utterances for _ in u.text.split()])
    overlap = np.minimum(own, speech.spans)[:, 1] - np.maximum(own, speech.spans)[:, 0]
    return np.mean(overlap < 0.3)


def test_german_is_cut_by_the_phones_of_its_dictionary(join, shared, tmp_path, caplog):
    emodb = shared / "corpora/emodb"  # Its words are ids, whose spelling tells nothing.
    speech = join(sorted((emodb / "speech/08").glob("*.flac")))
    corpus = read_corpus(speech.save(tmp_path / "all.wav", speech.text))
    with caplog.at_level(logging.INFO):
        cut = cut_long(corpus, Workers(1), lexicon=Lexicon.read(emodb / "phrases.dic")).utterances
    assert "finding the words of 1 long recording" in caplog.text
    assert len(cut) > len(speech.texts) / 3
    assert misplaced(cut, speech) < 0.05


def test_telephone_speech_is_cut_too(join, shared, tmp_path):
    speech = join(sorted((shared / "corpora/an4/train").rglob("*.flac"))[:26])
    path = speech.save(tmp_path / "call.wav", speech.text)
    soundfile.write(path, soxr.resample(speech.samples, 16000, 8000), 8000)
    cut = cut_long(read_corpus(path), Workers(1)).utterances
    assert len(cut) >= len(speech.texts) / 2
    assert misplaced(cut, speech) < 0.02


def test_speakers_who_overlap_keep_their_own_words(own, join, clips, tmp_path, write):
    speech = join(clips[:1])
    rows = ["path,text,speaker,start,end"]
    for folder in "a", "b":
        speech.save(tmp_path / folder / "01.wav")
        rows += [f'{folder}/01.wav,"{speech.text}",{name},0,9' for name in ("Ann", "Bob")]
    results = list(own.align_files(write("\n".join(rows), "talk.csv")))
    assert [result.name for result in results] == ["a/01", "b/01"]
    write_results(results, "textgrid", tmp_path / "out")
    grid = textgrid.openTextgrid(tmp_path / "out/a/01.TextGrid", False)
    for tier in "Ann - words", "Bob - words":
        assert [each.label for each in grid.getTier(tier).entries] == speech.words
