"""Voice commands: wildcards, rejection, the end of a sentence, keywords and wake phrases."""

import json
import pickle

import numpy as np
import pytest
import soundfile

from phonotrellis import Corpus, PhonotrellisError, Recognizer, read_corpus, train
from phonotrellis.decoder.acoustic.scorer import all_scores
from phonotrellis.recognition.background import Losses, filler_gmms

OPEN, CLOSE, TIME = "open the door", "close the door", "what time is it"
GRAMMAR = f"public <door> = (open | close) {{how}} the door; public <time> = {TIME};"


@pytest.fixture(scope="module")
def commands(recognizer):
    return recognizer.using(grammar=GRAMMAR)


@pytest.fixture(scope="module")
def say(clip):
    """Join sentences of the demo corpus, and seconds of faint noise."""

    def trimmed(text):
        samples = soundfile.read(clip(text), dtype="float32")[0]
        loud = np.flatnonzero(abs(samples) > 0.02 * abs(samples).max())
        return samples[loud[0] : loud[-1]]

    def join(*parts):
        sounds = (trimmed(p) if isinstance(p, str) else np.zeros(int(p * 16000)) for p in parts)
        whole = np.concatenate([*sounds])
        return (whole + np.random.default_rng(0).normal(0, 1e-4, len(whole))).astype("f4")

    return join


def fed(stream, samples, size=800):
    """Each result that has words, with the time of the chunk that gave it."""
    return [
        (result, (first + size) / 16000)
        for first in range(0, len(samples), size)
        for result in stream.feed(samples[first : first + size])
        if result.words
    ]


def texts(stream, samples):
    return [result.text for result, _ in fed(stream, samples)]


def test_the_filler_changes_only_silence(recognizer, gun):
    acoustic, features = recognizer._model.acoustic, recognizer.features(gun[0], 16000)
    size, losses = acoustic.tying.states_per_phone, Losses.of(acoustic.gmms, features)
    expected = all_scores(acoustic.gmms, features)
    filler = losses.best - 0.2 * losses.contrast
    expected[:, :size] = np.logaddexp(expected[:, :size], filler[:, None])
    found = all_scores(filler_gmms(acoustic.gmms, size), losses.with_filler(features, 0.2))
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=0.02)


def test_garbage_is_ignored_and_dictation_is_written(recognizer, gun):
    def heard(body):
        return recognizer.using(grammar=f"public <a> = {body};").decode(gun[0], 16000)

    assert heard("give me <GARBAGE> a gun <GARBAGE>").text == "give me a gun"
    assert heard("<GARBAGE>").text == ""
    listed = recognizer.using(phrases=["[unk] money [unk]", "[unk]"])
    assert listed.decode(gun[0], 16000).text == "money"
    result = heard("give me (your pub | <DICTATION> {what}) i have <DICTATION> {how}")
    assert (result.text, result.slots) == (gun[1], {"what": "all your money", "how": "a gun"})


def test_a_rejection_says_what_came_nearest(recognizer, commands, say, decode, clip):
    result = commands.decode(say("seven eight nine"), 16000)
    forced = commands.using(threshold=0).decode(say("seven eight nine"), 16000)
    assert (result.text, result.intent, result.nearest.text) == ("", None, forced.text)
    assert result.nearest.score < 0.5 and forced.nearest is None
    done = decode(clip("seven eight nine"), "--grammar", GRAMMAR, "--format", "json")
    assert json.loads(done.stdout)["nearest"].keys() == {"text", "score"}


def test_two_commands_in_a_short_file_are_both_found(commands, say):
    result = commands.decode(say(OPEN, 0.8, "seven eight nine", 0.8, TIME), 16000)
    assert [match.intent for match in result.matches] == ["door", "time"]


def test_a_list_of_files_is_decoded(commands, clip):
    paths = [clip(OPEN), str(clip(TIME))]
    assert [result.text for result in commands.decode_files(paths)] == [OPEN, TIME]


def test_the_wait_depends_on_whether_the_grammar_can_go_on(recognizer, say):
    stream = recognizer.using(phrases=[OPEN, f"{OPEN} {TIME}", CLOSE]).stream(16000)
    found = fed(stream, say(0.5, OPEN, 0.8, TIME, 1.5, CLOSE, 1.5, OPEN, 2.5))
    assert [result.text for result, _ in found] == [f"{OPEN} {TIME}", CLOSE, OPEN]
    first, second, third = (when - result.words[-1].end for result, when in found)
    assert max(first, second) < 0.9 < 1.05 < third < 1.6


def test_a_quiet_voice_does_not_hold_a_command_open(commands, say):
    samples = say(2, CLOSE, 3, TIME, 2.5)
    samples += (
        np.resize(say("seven eight nine", "one two three", "four five six"), len(samples)) / 12
    )
    found = fed(commands.stream(16000), samples)
    assert [result.text for result, _ in found] == [CLOSE, TIME]
    assert all(when < result.words[-1].end + 1.5 for result, when in found)
    assert [r for r, _ in fed(commands.stream(16000), samples, 33_333)] == [r for r, _ in found]


def test_an_open_stream_changes_what_it_listens_for(recognizer, commands, say):
    stream, samples = commands.stream(16000), say(0.3, "one two three", 2.2)
    assert texts(stream, np.append(say(OPEN, 1), samples)) == [OPEN]
    stream.use(phrases=["one two three", OPEN])
    assert texts(stream, samples) == ["one two three"]
    assert texts(stream, samples[:12000]) == []
    with pytest.raises(PhonotrellisError, match="grammar"):
        stream.use(grammar="public <a> = (;")
    stream.use(recognizer)  # In the middle of an utterance.
    assert texts(stream, samples[12000:]) == ["one two three"]
    assert stream.finish().text == f"{OPEN} one two three one two three"


def test_keywords_come_as_they_are_said_in_chunks_of_any_size(recognizer, gun):
    spotting = recognizer.using(keywords=["give", "give me all", "money", "seven"])
    samples = np.tile(gun[0], 2)
    found = fed(spotting.stream(16000), samples, 160)
    assert [result.text for result, _ in found] == ["give me all", "money"] * 2
    assert all(when <= result.words[-1].end + 0.4 for result, when in found)
    assert [r for r, _ in fed(spotting.stream(16000), samples, 9999)] == [r for r, _ in found]
    money, decoded = found[1][0].words[0], recognizer.decode(gun[0], 16000).words[4]
    assert (money.start, money.end) == pytest.approx((decoded.start, decoded.end), abs=0.12)
    assert [each.phone for each in money.phones] == [each.phone for each in decoded.phones]


def test_one_sentence_is_heard_after_each_wake_phrase(commands, say):
    call = "one two three"
    samples = say(OPEN, 1, call, 0.1, CLOSE, 1, OPEN, 1, call, 9, OPEN, 1, call, 2, TIME, 1.5)
    waking = commands.using(wake=f"{call}, seven eight nine")
    stream = waking.stream(16000)
    found = [result for result, _ in fed(stream, samples)]
    assert [(each.wake.word, each.text) for each in found] == [(call, CLOSE), (call, TIME)]
    assert stream.awake is None and not fed(stream, say(call, 0.5)) and stream.awake.word == call
    whole = pickle.loads(pickle.dumps(waking)).decode(samples, 16000)
    assert whole.matches == tuple(each.matches[0] for each in found)
    assert waking.using(wake=None).decode(say(OPEN), 16000).text == OPEN


def test_wake_from_the_command_line(decode, say, write, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", say(OPEN, 1, "one two three", 0.5, TIME), 16000)
    assert decode(path, "--wake", write("one two three")).texts == [TIME]
    for options in ("absent.txt",), ("[unk] door",), ("door", "--nbest", 2), ("?",):
        done = decode(path, "--wake", *options)
        assert done.returncode and done.stderr.count("\n") == 1


def test_one_wrong_word_rejects_a_real_sentence(shared, encoder):
    english, cases = Recognizer.load(), shared / "cases/commands"
    menu = english.using(grammar=cases / "menu.gram")
    assert menu.decode(cases / "press20-music10.wav").text == "press twenty"
    assert menu.decode(cases / "two.wav").text == "press twenty three press two"
    hesitating = soundfile.read(cases / "hesitate.wav")[0]
    assert texts(menu.stream(16000), hesitating) == ["press twenty three"]
    for name, phrases in ("echo", "michael"), ("press23", "minus"):
        result = english.using(phrases=cases / f"{phrases}.txt").decode(cases / f"{name}.wav")
        assert not result.words and result.nearest


def test_a_model_of_a_few_takes_rejects_other_words(shared):
    digits = "zero", "one", "two", "three", "four"
    seen, unseen = (
        [
            u
            for u in read_corpus(shared / f"corpora/fsdd/{part}.csv").utterances
            if u.speaker == "theo"
        ]
        for part in ("train", "test")
    )
    takes = Corpus(tuple(each for each in seen[::9] if each.text in digits), ())
    listening = train(takes).using(phrases=digits)
    said, heard = np.array([(u.text, listening.decode(u.path).text) for u in unseen]).T
    inside = np.isin(said, digits)
    assert (said == heard)[inside].mean() > 0.8 and (heard == "")[~inside].mean() > 0.9
