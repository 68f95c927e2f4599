import logging
from pathlib import Path

import pytest

from phonotrellis import Phone, PhonotrellisError, Result, Word, read_corpus, write_results
from phonotrellis.corpora.annotations import read_annotations
from phonotrellis.corpora.tiers import speech_in_tiers


def textgrid(tiers):
    """Praat's short text format."""
    lines = [
        'File type = "ooTextFile"',
        'Object class = "TextGrid"',
        "",
        0,
        9,
        "<exists>",
        len(tiers),
    ]
    for name, intervals in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, 9, len(intervals)]
        for start, end, label in intervals:
            lines += [start, end, f'"{label}"']
    return "\n".join(map(str, lines)) + "\n"


def spans(path):
    return [(u.start, u.end, u.text, u.speaker) for u in read_corpus(path).utterances]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_tiers_are_speakers_and_gaps_are_untranscribed(files, caplog, encoding):
    caplog.set_level(logging.INFO)
    tiers = {
        "Ann": [(0, 1, ""), (1, 3, "très bien"), (3, 6, " "), (6, 9, "yes")],
        "Ann - words": [(1, 2, "très"), (2, 3, "bien")],
        "Ann - phones": [(1, 2, "t")],
        "Bob - words": [(2, 3, "oh"), (3, 4, "no"), (4, 5, ""), (5, "55e-1", "well")],
        "layer 3": [(1, 1.1, "t"), (1.1, 1.2, "r"), (1.2, 1.3, "E")],
        "English translation": [(1, 3, "very good")],
    }
    files("c/a.wav", {"c/a.TextGrid": textgrid(tiers).rstrip().encode(encoding)})
    assert spans("c") == [
        (1, 3, "très bien", "Ann"),
        (2, 4, "oh no", "Bob"),
        (5, 5.5, "well", "Bob"),
        (6, 9, "yes", "Ann"),
    ]
    assert [u.name for u in read_corpus("c").utterances] == [f"a-000{n}" for n in (1, 2, 3, 4)]
    assert "Ann - phones, Ann - words, English translation, layer 3" in caplog.text


def elan(tiers, *media, unaligned=()):
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{n}" ' + f'TIME_VALUE="{n}500"' * (n not in unaligned) + "/>"
        for n in range(6)
    )
    header = "".join(f"<MEDIA_DESCRIPTOR {attributes}/>" for attributes in media)
    return (
        f"<ANNOTATION_DOCUMENT><HEADER>{header}</HEADER>"
        f"<TIME_ORDER>{slots}</TIME_ORDER>{tiers}</ANNOTATION_DOCUMENT>"
    )


def tier(attributes, text, *, slot=None):
    value = f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>"
    annotation = f'<REF_ANNOTATION ANNOTATION_REF="a0">{value}</REF_ANNOTATION>'
    if slot is not None:
        times = f'ANNOTATION_ID="a{slot}" TIME_SLOT_REF1="t{slot}" TIME_SLOT_REF2="t{slot + 1}"'
        annotation = f"<ALIGNABLE_ANNOTATION {times}>{value}</ALIGNABLE_ANNOTATION>"
    return f"<TIER {attributes}><ANNOTATION>{annotation}</ANNOTATION></TIER>"


def test_elan(files):
    tiers = (
        tier('TIER_ID="ref@A"', "story.001", slot=0)
        + tier('TIER_ID="tx@A" PARENT_REF="ref@A"', "salt &amp; pepper")
        + tier('TIER_ID="ft@A" PARENT_REF="ref@A"', "a translation")
        + tier('TIER_ID="second" PARTICIPANT="Bob"', "yes", slot=2)
        + tier('TIER_ID="French" PARENT_REF="second"', "oui")
    )
    files("c/a.wav", {"c/a.eaf": elan(tiers)})
    assert spans("c") == [(0.5, 1.5, "salt & pepper", "A"), (2.5, 3.5, "yes", "Bob")]


ANN = tier('TIER_ID="Ann"', "yes", slot=0)


@pytest.mark.parametrize(
    ("parent", "label", "slot", "expected"),
    [("ref@A", "001", 1, (1.5, 2.5)), ("A", "", None, (0.5, 1.5))],
)
def test_a_transcript_under_a_tier_that_only_marks_segments(files, parent, label, slot, expected):
    tiers = (
        tier(f'TIER_ID="{parent}"', label, slot=0)
        + tier(f'TIER_ID="text" PARENT_REF="{parent}"', "oui", slot=slot)
        + tier(f'TIER_ID="English" PARENT_REF="{parent}"', "yes")
    )
    files("c/a.wav", {"c/a.eaf": elan(tiers)})
    assert spans("c") == [(*expected, "oui", "A")]


@pytest.mark.parametrize(
    ("unaligned", "expected"),
    [
        ({1}, [(0.5, 2.5, "w0 w1"), (3.5, 4.5, "w3")]),
        ({2, 3}, [(0.5, 1.5, "w0"), (1.5, 4.5, "w1 w3")]),
        ({0, 2, 4}, [(0, 1.5, "w0"), (1.5, 3.5, "w1"), (3.5, None, "w3")]),
    ],
)
def test_unaligned_annotations_lie_between_the_known_times(files, unaligned, expected):
    words = "".join(tier('TIER_ID="Ann"', f"w{slot}", slot=slot) for slot in (0, 1, 3))
    one_tier = words.replace('</TIER><TIER TIER_ID="Ann">', "")
    files("c/a.wav", {"c/a.eaf": elan(one_tier, unaligned=unaligned)})
    assert [span[:3] for span in spans("c")] == expected


@pytest.mark.parametrize(
    ("recording", "link"),
    [
        ("c/take 1.WAV", 'RELATIVE_MEDIA_URL="./take 1.WAV"'),
        ("c/take 1.wav", 'MEDIA_URL="file:///C:/field/take%201.wav"'),
        ("c/take 1.flac", 'MEDIA_URL="file:///gone/take 1.wav"'),
        ("c/sound/take.wav", 'RELATIVE_MEDIA_URL="sound\\take.wav"'),
        ("sound/take.wav", 'RELATIVE_MEDIA_URL="../sound/take.wav"'),
        ("c/story.wav", 'MEDIA_URL="file:///gone/renamed.wav"'),
    ],
)
def test_the_media_link_is_followed_and_its_origin_applied(files, recording, link):
    files(recording, {"c/story.eaf": elan(ANN, f'{link} TIME_ORIGIN="5000"')})
    for named in "c", "c/story.eaf":
        corpus = read_corpus(named)
        assert [(u.path, u.start, u.end) for u in corpus.utterances] == [
            (Path(recording), 5.5, 6.5)
        ]
        assert (corpus.problems, corpus.sources) == ((), (Path("c/story.eaf"),))


def test_a_session_with_video_and_sound_is_read_once_by_the_sound(files):
    video = 'MEDIA_URL="s.mp4" MIME_TYPE="video/mp4" TIME_ORIGIN="9000"'
    sound = 'MEDIA_URL="z.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="1000"'
    files("c/s.mp4", "c/z.wav", {"c/s.eaf": elan(ANN, video, sound)})
    for named in ["c"], ["c/z.wav"], ["c/s.eaf", "c/z.wav"]:
        corpus = read_corpus(*named)
        assert [(u.name, u.recording, u.start) for u in corpus.utterances] == [("z-0001", "z", 1.5)]
        assert corpus.problems == ()


def test_a_second_transcript_of_a_recording_is_a_problem(files):
    files("c/a.wav", {"c/a.txt": "one", "c/draft.eaf": elan(ANN, 'MEDIA_URL="a.wav"')})
    corpus = read_corpus("c")
    assert [each.text for each in corpus.utterances] == ["one"]
    assert corpus.problems[0].startswith("c/draft.eaf: c/a.wav already has the transcript c/a.txt")
    assert spans("c/draft.eaf") == [(0.5, 1.5, "yes", "Ann")]


def test_trigraphs_are_read_as_praat_shows_them(files):
    label = r"""caf\e' sch\o""n \C,a \sh\ef\~^\:f 5\%  a\bsb \qq"""
    files("c/a.wav", {"c/a.TextGrid": textgrid({r"Jos\e'": [(0, 1, label)]})})
    assert spans("c") == [(0, 1, r"café schön Ça ʃɛ̃ː 5% a\b \qq", "José")]


def test_a_label_without_length_is_a_problem(files):
    files("c/a.wav", {"c/a.TextGrid": textgrid({"Ann": [(0, 1, "one"), (1, 1, "two")]})})
    assert read_corpus("c").problems == (
        "c/a.TextGrid: at 1 s, 'two' has no length; correct its times",
    )


def test_speakers_and_channels_in_the_names_that_aligners_give_tiers(files):
    tiers = {
        "x:Kan_1 - words": [(0, 1, "a")],
        "x:Kan_1 - words 2": [(0.5, 2, "b")],
        "channel 2 - words": [(3, 4, "c")],
    }
    files("c/a.wav", {"c/a.TextGrid": textgrid(tiers)})
    voices = [(each.speaker, each.channel) for each in read_corpus("c").utterances]
    assert voices == [("x:Kan_1", None), ("x:Kan_1", None), ("channel 2", 2)]


@pytest.mark.parametrize(("format", "name"), [("textgrid", "a.TextGrid"), ("eaf", "a.eaf")])
def test_our_own_alignments_read_back(files, format, name):
    files("c/a.wav")
    words = Word('"one"', 1, 2, phones=(Phone("W", 1, 2),), doubtful=True), Word("<two>", 2, 3)
    write_results([Result(words, 9, unexplained=((4, 5),))], format, f"c/{name}")
    assert spans("c") == [(1, 3, '"one" <two>', "c")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.TextGrid", "not a grid"),
        ("a.TextGrid", textgrid({"phones": [(0, 1, "a")]})),
        ("a.TextGrid", textgrid({"Ann": [(0, 1, "a"), (1, 2, "b"), (2, 3, "c")]})[:-8]),
        ("a.eaf", "<open"),
        ("a.eaf", elan(tier('TIER_ID="x"', "y", slot=7))),
        ("a.eaf", '<!DOCTYPE a [<!ENTITY e "x">]>' + elan(tier('TIER_ID="x"', "&e;", slot=0))),
    ],
)
def test_unusable_files_are_named(files, name, text):
    files("a.wav", {name: text})
    with pytest.raises(PhonotrellisError, match=f"^{name}: "):
        read_corpus("a.wav")


def test_files_that_praat_and_elan_wrote(shared):
    expected = {
        "all_tiers": ["Bob", "Maary", "Mary"],
        "bobby_phones": [],
        "bobby_words": ["BOBBY RIPPED THE LEDGER"],
        "damon": ["damon fried the omelet"],
        "empty": [],
        "mary": ["mary rolled the barrel"],
    }
    paths = list(shared.glob("formats/textgrid/*.TextGrid"))
    assert len(paths) > 10
    for path in paths:
        [texts] = [texts for start, texts in expected.items() if path.name.startswith(start)]
        said = speech_in_tiers(read_annotations(path), set(), ())
        assert sorted(each.text for each in said) == texts, path.name
