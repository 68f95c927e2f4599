"""Which tiers hold the speech, and what they leave to be transcribed."""

import random

import pytest

from phonotrellis import PhonotrellisError, check_corpus, read_corpus
from phonotrellis.corpora import find_audio
from phonotrellis.corpora.intervals import Cover, Interval

from .test_tiers import elan, textgrid, tier

SAID = [(1, 3, "oui"), (4, 6, "non merci")]


def heard(**options):
    return [(u.text, u.speaker) for u in read_corpus("c", **options).utterances]


@pytest.mark.parametrize(
    ("name", "intervals"),
    [
        ("English", [(7, 8, "yes")]),
        ("Tok Ples", [(1.05, 2.9, "yes")]),
        ("meaning", [(1, 2, "y"), (2, 3, "es"), (4, 5, "no"), (5, 6, "thanks")]),
        ("Ann text", [(1, 2, "wi")]),
    ],
)
def test_a_tier_that_may_be_a_translation_is_never_guessed(files, name, intervals):
    files("c/a.wav", {"c/a.TextGrid": textgrid({"Ann": SAID, name: intervals})})
    with pytest.raises(PhonotrellisError, match=f"^c/a.TextGrid: .* --tier, from: Ann, {name}$"):
        read_corpus("c")
    assert heard(tier="Ann") == [("oui", "Ann"), ("non merci", "Ann")]


def test_people_who_talk_at_once_are_speakers(files):
    files("c/a.wav", {"c/a.TextGrid": textgrid({"Ann": SAID, "Bob": [(4.5, 5, "mhm")]})})
    assert [speaker for _, speaker in heard()] == ["Ann", "Ann", "Bob"]


def test_patterns_choose_any_tier_but_not_an_earlier_alignment(files):
    names = "ipa@A", "ipa@B", "tx@A", "A - words", "A - phones", "notes [old]"
    files("c/a.wav", {"c/a.txt": "unused"})
    files({"c/a.TextGrid": textgrid({name: [(1, 2, name)] for name in names})})
    assert heard(tier="ipa@*") == [("ipa@A", "A"), ("ipa@B", "B")]
    assert [text for text, _ in heard(tier=["[tA]*", "notes [old]"])] == ["tx@A", "notes [old]"]
    assert check_corpus("c", tier=["tx@A", "tx@b"]).problems[0].startswith("no file has a tier")
    with pytest.raises(PhonotrellisError, match=r"no tier 'tx'; .* from: ipa@A, ipa@B, tx@A"):
        read_corpus("c", tier="tx")


def test_segment_numbers_are_not_the_transcript(files):
    tiers = tier('TIER_ID="A"', "story_001", slot=0) + tier('TIER_ID="Mbosi" PARENT_REF="A"', "wa")
    files("c/a.wav", {"c/a.eaf": elan(tiers)})
    with pytest.raises(PhonotrellisError, match="--tier, from: A, Mbosi"):
        read_corpus("c")
    assert heard(tier="Mbosi")[0][0] == "wa"


@pytest.mark.parametrize(
    ("tiers", "expected"),
    [
        ({"Ann": [(0, 1, ""), (1, 8.8, "a"), (8.8, 9, "")]}, [(0, 1, "Ann")]),
        ({"Ann": [(0, 3, "a"), (3, 9, "")], "Bob": [(0, 5, ""), (5, 9, "b")]}, [(3, 5, "c")]),
        (
            {"Ann": [(0, 2, ""), (2, 9, "")], "Bob": [(0, 6, ""), (6, 9, "")]},
            [(0, 2, "Ann"), (2, 6, "c"), (6, 9, "Bob")],
        ),
        ({"Ann": [(0, 9, "all done")]}, []),
    ],
)
def test_what_a_textgrid_leaves_to_decode(files, silence, tiers, expected):
    silence("c/a.wav", 9)
    files({"c/a.TextGrid": textgrid(tiers)})
    found = find_audio("c", fill="textgrid")
    assert [(u.start, u.end, u.speaker) for u in found.utterances] == expected
    assert (len(found.finished), found.problems) == (not expected, ())
    assert [u.end for u in find_audio("c").utterances] == [None]


def test_cover_agrees_with_counting():
    chance = random.Random(0)
    for _ in range(200):
        *others, asked = (Interval(*sorted(chance.sample(range(30), 2)), "") for _ in range(5))
        ticks = {tick for each in others for tick in range(each.start, each.end)}
        assert Cover(others).overlap(asked) == len(ticks & set(range(asked.start, asked.end)))


def test_the_words_of_a_deleted_draft_are_not_a_transcript(files):
    tiers = {"Ann": SAID, "Bob": [(7, 8, "")], "Bob - words": [(7, 8, "a guess")]}
    files("c/a.wav", {"c/a.TextGrid": textgrid(tiers)})
    assert {speaker for _, speaker in heard()} == {"Ann"}


def test_praats_marks_of_silence_and_sound_are_not_words(files, silence):
    silence("c/a.wav", 9)
    marks = [(0, 1, "silent"), (1, 9, "sounding")]
    files({"c/a.TextGrid": textgrid({"silences": marks})})
    assert [(u.start, u.end) for u in find_audio("c", fill="textgrid").utterances] == [(0, 9)]
    files({"c/a.TextGrid": textgrid({"silences": [*marks[:1], (1, 3, "oui"), (3, 9, "sounding")]})})
    assert [text for text, _ in heard()] == ["oui"]


def test_decoding_names_an_elan_file_whose_recording_is_lost(files, silence):
    silence("c/a.wav", 9)
    files({"c/story.eaf": elan(tier('TIER_ID="tx"', "wa"), 'MEDIA_URL="file:///gone/z.wav"')})
    (problem,) = find_audio("c", fill="eaf").problems
    assert problem.startswith("c/story.eaf: ") and "again in ELAN" in problem
    assert find_audio("c").problems == ()


def test_a_named_tier_is_decoded_into_either_format(files, silence):
    silence("c/a.wav", 9)
    files({"c/a.TextGrid": textgrid({"Ann": [(0, 3, "a"), (3, 9, "")]})})
    found = find_audio("c", tier="Ann", fill="eaf")
    assert ([u.start for u in found.utterances], found.problems) == ([3], ())
