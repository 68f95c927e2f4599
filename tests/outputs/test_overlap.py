"""People who talk at once keep their own words and times in every format."""

from dataclasses import replace

import pytest

from phonotrellis import Phone, Result, Word, read_corpus, write_results
from phonotrellis.corpora.annotations import read_annotations


def said(speaker, text, start):
    edges = [start + 0.25 * place for place in range(len(text.split()) + 1)]
    return [
        Word(word, first, last, phones=(Phone(word[0], first, last),), speaker=speaker)
        for word, first, last in zip(text.split(), edges, edges[1:], strict=False)
    ]


def talk(*turns, **fields):
    words = sorted((word for turn in turns for word in turn), key=lambda word: word.start)
    return Result(tuple(words), 9.0, **fields)


def spans(words):
    return [(word.start, word.end, word.word) for word in words]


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


def test_one_who_talks_over_another_gets_tiers(tiers, tmp_path):
    found = tiers(talk(ANN, BOB, CAT))
    assert list(found) == ["words", "phones", 'Bob "B" - words', 'Bob "B" - phones']
    assert (found["words"], found['Bob "B" - words']) == (spans(ANN + CAT), spans(BOB))
    assert found['Bob "B" - phones'] == [(start, end, word[0]) for start, end, word in spans(BOB)]
    (tmp_path / "a.wav").touch()
    texts = [each.text for each in read_corpus(tmp_path).utterances]
    assert texts == ["one two three four", "yes indeed", "well", "five", "later"]


def test_those_who_take_turns_share_the_tiers(tiers):
    found = tiers(talk(ANN, said("Bob", "overhanging", 1.995), CAT))
    assert list(found) == ["words", "phones"] and len(found["words"]) == 7


@pytest.mark.parametrize(("speaker", "second"), [("", "words 2"), ("Ann", "Ann - words")])
def test_overlaps_within_one_speaker_lose_nothing(tiers, speaker, second):
    found = tiers(talk([replace(word, speaker=speaker) for word in ANN + BOB]))
    assert sorted(found["words"] + found[second]) == sorted(spans(ANN + BOB))


def test_flags_overlap_too(tiers):
    doubted = [replace(word, doubtful=True) for word in ANN + BOB]
    found = tiers(talk(doubted, unexplained=((6, 8), (2, 3), (6.5, 7))))
    assert (found["doubtful"], found['Bob "B" - doubtful']) == (spans(ANN), spans(BOB))
    assert found["unexplained"] == [(2, 3, "speech"), (6, 8, "speech")]


def test_subtitles_do_not_shuffle_two_sentences_together(capsys):
    write_results([talk(ANN, BOB)], "srt")
    cues = [cue.splitlines()[2] for cue in capsys.readouterr().out.strip().split("\n\n")]
    assert cues == ["one two three four", "yes indeed", "well", "five"]
