import logging

import pytest

from phonotrellis import Phone, PhonotrellisError, Result, Word, read_corpus, write_results
from phonotrellis.corpora.tiers import read_tiers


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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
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


def elan(tiers):
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{n}" TIME_VALUE="{n}500"/>' for n in range(4))
    return f"<ANNOTATION_DOCUMENT><TIME_ORDER>{slots}</TIME_ORDER>{tiers}</ANNOTATION_DOCUMENT>"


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
        assert sorted(each.text for each in read_tiers(path, set())) == texts, path.name
