"""Speakers, channels and ids survive in every format, and no two people's words are interleaved."""

import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from phonotrellis import Phone, Result, Utterance, Word, read_corpus, write_results
from phonotrellis.corpora.annotations import read_annotations
from phonotrellis.outputs.recordings import join_recordings, recording_names


def said(speaker, text, start, **fields):
    edges = [start + 0.25 * place for place in range(len(text.split()) + 1)]
    return [
        Word(word, first, last, phones=(Phone(word[0], first, last),), speaker=speaker, **fields)
        for word, first, last in zip(text.split(), edges, edges[1:], strict=False)
    ]


def talk(*turns, **fields):
    words = sorted((word for turn in turns for word in turn), key=lambda word: word.start)
    return Result(tuple(words), 9.0, **fields)


def spans(words):
    return [(word.start, word.end, word.word) for word in words]


def changed(words, **fields):
    return [replace(word, **fields) for word in words]


ANN = said("Ann", "one two three four", 1) + said("Ann", "five", 5)
BOB = said('Bob "B"', "yes indeed", 1.375) + said('Bob "B"', "well", 3)
CAT = said("Cat", "later", 7)


@pytest.fixture(params=["TextGrid", "eaf"])
def tiers(request, tmp_path):
    def written(result):
        path = tmp_path / f"a.{request.param}"
        write_results([result], request.param.lower(), path)
        return {
            tier.name: [(each.start, each.end, each.text) for each in tier.intervals if each.text]
            for tier in read_annotations(path)
        }

    return written


@pytest.fixture
def printed(capsys):
    def lines(results, format):
        write_results(results, format)
        return capsys.readouterr().out.splitlines()

    return lines


def test_each_speaker_has_tiers(tiers, tmp_path):
    found = tiers(talk(ANN, BOB, CAT))
    speakers = {"Ann": ANN, 'Bob "B"': BOB, "Cat": CAT}
    assert list(found) == [f"{name} - {kind}" for name in speakers for kind in ("words", "phones")]
    for name, words in speakers.items():
        assert found[f"{name} - words"] == spans(words)
        assert found[f"{name} - phones"] == [(a, b, word[0]) for a, b, word in spans(words)]
    (tmp_path / "a.wav").touch()
    utterances = read_corpus(tmp_path).utterances
    assert [u.text for u in utterances] == [
        "one two three four",
        "yes indeed",
        "well",
        "five",
        "later",
    ]
    assert [u.speaker[:3] for u in utterances] == ["Ann", "Bob", "Bob", "Ann", "Cat"]


def test_a_lone_speaker_s_tiers_have_plain_names(tiers):
    assert list(tiers(talk(ANN))) == ["words", "phones"]


def test_elan_names_the_participant(tmp_path):
    write_results([talk(ANN)], "eaf", tmp_path / "a.eaf")
    assert {tier.participant for tier in read_annotations(tmp_path / "a.eaf")} == {"Ann"}


@pytest.mark.parametrize(
    ("speakers", "labels"),
    [
        (["", "", ""], ["channel 1", "channel 2"]),
        (["Ann", "Bob", "Bob"], ["Ann", "Bob"]),
        (["Ann", "Ann", "Bob"], ["Ann (channel 1)", "Ann (channel 2)", "Bob (channel 2)"]),
    ],
)
def test_channels_are_named_where_speakers_do_not_tell_them_apart(tiers, speakers, labels):
    turns = zip([BOB, ANN, CAT], speakers, [1, 2, 2], strict=True)
    found = tiers(talk(*(changed(w, speaker=name, channel=number) for w, name, number in turns)))
    assert list(found)[::2] == [f"{label} - words" for label in labels]
    assert found[f"{labels[0]} - words"] == spans(BOB)


def test_overlaps_within_one_speaker_lose_nothing(tiers):
    found = tiers(talk(changed(ANN + BOB, speaker="")))
    assert sorted(found["words"] + found["words 2"]) == sorted(spans(ANN + BOB))


def test_overlapping_utterances_of_one_speaker_stay_whole(tiers):
    first, second = said("", "a b", 1, utterance="1"), said("", "c d e", 1.375, utterance="2")
    found = tiers(Result((*first, *second), 9.0))
    assert (found["words"], found["words 2"]) == (spans(first), spans(second))


def test_flags_overlap_too(tiers):
    found = tiers(talk(changed(ANN + BOB, doubtful=True), unexplained=((6, 8), (2, 3), (6.5, 7))))
    assert (found["Ann - doubtful"], found['Bob "B" - doubtful']) == (spans(ANN), spans(BOB))
    assert found["unexplained"] == [(2, 3, "speech"), (6, 8, "speech")]


@pytest.mark.parametrize(("format", "form"), [("srt", "[{}]: {}"), ("vtt", "<v {}>{}")])
def test_each_cue_is_one_speaker_s(printed, format, form):
    cues = [line for line in printed([talk(ANN, BOB)], format) if line.startswith(form[0])]
    turns = (ANN, "one two three four"), (BOB, "yes indeed"), (BOB, "well"), (ANN, "five")
    assert cues == [form.format(words[0].speaker, text) for words, text in turns]


@pytest.fixture
def call(tmp_path):
    """Join the results for three intervals, listed out of order, of which two overlap."""
    soundfile.write(path := tmp_path / "call.wav", np.zeros((9 * 8000, 2)), 8000)

    def joined(ann_s, bob_s):
        utterances = [
            Utterance(path, "u3", "five", "Ann", 5, 6, ann_s),
            Utterance(path, "u1", "one two three", "Ann", 1, 2, ann_s),
            Utterance(path, "u2", "yes indeed", "Bob B", 1.125, 2, bob_s),
        ]
        results = [Result(tuple(said("", u.text, u.start)), name=u.name) for u in utterances]
        return list(join_recordings(utterances, results))

    return joined


def test_a_recording_s_text_runs_turn_by_turn(call, printed):
    results = call(2, 1)
    assert printed(results, "tsv")[0].endswith("call.wav\tone two three yes indeed five")
    assert printed(results, "trn") == ["one two three (u1)", "yes indeed (u2)", "five (u3)"]
    (whole,) = map(json.loads, printed(results, "json"))
    assert (whole["name"], whole["duration"], whole["channel"]) == ("call", 9, None)
    fields = [(w["utterance"], w["speaker"], w["channel"]) for w in whole["words"]]
    assert fields == [("u1", "Ann", 2)] * 3 + [("u2", "Bob B", 1)] * 2 + [("u3", "Ann", 2)]


@pytest.mark.parametrize(("format", "columns"), [("ctm", 6), ("phone-ctm", 5)])
def test_ctm_goes_channel_by_channel(call, printed, format, columns):
    rows = [line.split() for line in printed(call(2, 1), format)]
    assert [row[1] + row[4][0] for row in rows] == ["1y", "1i", "2o", "2t", "2t", "2f"]
    assert set(map(len, rows)) == {columns}
    assert printed([talk(CAT, name="a", channel=3)], format)[0].startswith("a 3 7.000")


@pytest.mark.parametrize("format", ["ctm", "phone-ctm"])
def test_ctm_names_those_who_overlap_on_one_channel(call, printed, format):
    rows = [line.split() for line in printed(call(None, None), format)]
    assert [row[6:] for row in rows] == [
        ["lex", name] for name in ["Ann"] * 3 + ["Bob%20B"] * 2 + ["Ann"]
    ]


def test_recordings_with_one_stem_keep_apart_and_a_failure_costs_one_interval(tmp_path):
    utterances = []
    for folder in "ab":
        (tmp_path / folder).mkdir()
        soundfile.write(path := tmp_path / folder / "x.wav", np.zeros(8000), 8000)
        utterances += [Utterance(path, f"{folder}{n}", "", "", n, n + 1) for n in range(2)]
    results = [Result(tuple(said("", u.name, u.start)), name=u.name) for u in utterances]
    results[1] = Result(name="a1", error="cut off")
    failure, *joined = join_recordings(utterances, results)
    assert (failure, [each.text for each in joined]) == (results[1], ["a0", "b0 b1"])
    assert [each.name for each in joined] == recording_names(utterances) == ["x", "x-2"]
