"""A user's TextGrid, ELAN file or subtitles come back whole, with the results added."""

import csv
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pympi
import pytest
import soundfile

from phonotrellis import Phone, PhonotrellisError, Result, Word, read_corpus, score, write_results
from phonotrellis.corpora import find_audio
from phonotrellis.corpora.annotations import read_annotations
from phonotrellis.outputs.recordings import join_recordings

GRID = r"""File type = "ooTextFile"
Object class = "TextGrid"
0 9 <exists> 2
"IntervalTier" "Jos\e'" 0 9 4
0 1 "" 1 3.123456789012 "caf\e' ""noir"" " 3.123456789012 5 "" 5 9 ""
"TextTier" "tones" 0 9 1
0.5 "H*"
"""


def annotation(kind, name, attributes, text):
    inner = f'ANNOTATION_ID="{name}" {attributes}><ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>'
    return f"<ANNOTATION><{kind}_ANNOTATION {inner}</{kind}_ANNOTATION></ANNOTATION>"


def segment(n):
    slots = f'TIME_SLOT_REF1="ts{n}" TIME_SLOT_REF2="ts{n + 1}"'
    return annotation("ALIGNABLE", f"a{n}", slots, f"00{n}")


SLOTS = "".join(f'<TIME_SLOT TIME_SLOT_ID="ts{n}" TIME_VALUE="{2000 * n}"/>' for n in range(4))
ELAN = f"""<ANNOTATION_DOCUMENT AUTHOR="Zoë" DATE="2020-01-01T00:00:00Z" VERSION="3.0">
<LICENSE LICENSE_URL="cc0.txt">CC0</LICENSE><HEADER>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///gone/a.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="1000"/>
</HEADER><TIME_ORDER>{SLOTS}</TIME_ORDER>
<TIER TIER_ID="ref@A" LINGUISTIC_TYPE_REF="default-lt" PARTICIPANT="Ann">
{segment(0)}{segment(1)}{segment(2)}</TIER>
<TIER TIER_ID="tx@A" LINGUISTIC_TYPE_REF="child" PARENT_REF="ref@A" PARTICIPANT="Ann">
{annotation("REF", "a7", 'ANNOTATION_REF="a0"', "salt &amp; pepper")}
{annotation("REF", "a8", 'ANNOTATION_REF="a2"', "")}</TIER>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="default-lt" CONTROLLED_VOCABULARY_REF="v"/>
<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="child" CONSTRAINTS="Symbolic_Association"/>
<CONSTRAINT STEREOTYPE="Symbolic_Association" DESCRIPTION=""/><CONTROLLED_VOCABULARY CV_ID="v"/>
</ANNOTATION_DOCUMENT>"""
ELAN_ORDER = (
    *("LICENSE", "HEADER", "TIME_ORDER", "TIER", "LINGUISTIC_TYPE", "LOCALE", "LANGUAGE"),
    *("CONSTRAINT", "CONTROLLED_VOCABULARY", "LEXICON_REF", "REF_LINK_SET", "EXTERNAL_REF"),
)
HEADER_ORDER = "MEDIA_DESCRIPTOR", "LINKED_FILE_DESCRIPTOR", "PROPERTY"
ELAN_REQUIRED = {
    "ANNOTATION_DOCUMENT": "AUTHOR DATE VERSION",
    "MEDIA_DESCRIPTOR": "MEDIA_URL MIME_TYPE",
    "TIME_SLOT": "TIME_SLOT_ID",
    "TIER": "TIER_ID LINGUISTIC_TYPE_REF",
    "ALIGNABLE_ANNOTATION": "ANNOTATION_ID TIME_SLOT_REF1 TIME_SLOT_REF2",
    "REF_ANNOTATION": "ANNOTATION_ID ANNOTATION_REF",
    "LINGUISTIC_TYPE": "LINGUISTIC_TYPE_ID",
}
ELAN_KEYS = {
    "TIER_ID": ["PARENT_REF"],
    "LINGUISTIC_TYPE_ID": ["LINGUISTIC_TYPE_REF"],
    "TIME_SLOT_ID": ["TIME_SLOT_REF1", "TIME_SLOT_REF2"],
    "ANNOTATION_ID": ["ANNOTATION_REF", "PREVIOUS_ANNOTATION"],
    "STEREOTYPE": ["CONSTRAINTS"],
    "CV_ID": ["CONTROLLED_VOCABULARY_REF"],
}
FILES = {"textgrid": ("c/a.TextGrid", GRID), "eaf": ("c/story.eaf", ELAN)}


@pytest.fixture(autouse=True)
def recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("c").mkdir()
    soundfile.write("c/a.wav", np.zeros(9 * 8000), 8000)


def check_textgrid(path):
    """Praat and pympi-ling find the same tiers as we do, with the same numbers of intervals."""
    ours = read_annotations(path)
    theirs = pympi.TextGrid(path).tiers
    assert [len(tier.intervals) for tier in theirs] == [len(tier.intervals) for tier in ours]
    if shutil.which("praat"):
        script = Path("tiers.praat").resolve()
        script.write_text(f'Read from file: "{path}"\nn = Get number of tiers\nwriteInfo: n')
        shown = subprocess.check_output(["praat", "--run", "--no-pref-files", script], text=True)
        assert int(shown) == len(ours)


def check_elan(path):
    """The order, keys and references that EAF 3.0's schema demands, and pympi-ling's reading."""
    root = ElementTree.parse(path).getroot()

    def values(xpath, name):
        return [each.get(name) for each in root.iterfind(f"{xpath}[@{name}]")]

    for parent, order in (root, ELAN_ORDER), (root.find("HEADER"), HEADER_ORDER):
        places = [order.index(child.tag) for child in parent]
        assert places == sorted(places)
    for each in root.iter():
        assert set(ELAN_REQUIRED.get(each.tag, "").split()) <= set(each.attrib), each.tag
    ids = values(".//*", "TIME_SLOT_ID") + values(".//*", "ANNOTATION_ID")
    assert len(set(ids)) == len(ids) and all(name[0].isalpha() for name in ids)
    assert all(time.isdecimal() for time in values(".//TIME_SLOT", "TIME_VALUE"))
    for key, references in ELAN_KEYS.items():
        keys = values(".//*", key)
        assert len(set(keys)) == len(keys)
        assert {name for each in references for name in values(".//*", each)} <= set(keys)
    assert all(len(each) == len(each[0]) == 1 for each in root.iter("ANNOTATION"))
    theirs = pympi.Eaf(path, suppress_version_warning=True)
    for tier in root.iter("TIER"):
        found = theirs.get_annotation_data_for_tier(tier.get("TIER_ID"))
        typed = [each.text or "" for each in tier.iter("ANNOTATION_VALUE")]
        assert sorted(each[2] for each in found) == sorted(typed)


def run(corpus, format, out, step=0.25):
    """Write results in which each utterance's words, or else `new words`, come at even steps."""
    results = []
    for each in corpus.utterances:
        said = (each.text or "new words").replace("♪", "").split()
        edges = [each.start + 0.25 + step * place for place in range(len(said) + 1)]
        words = (
            Word(word, *span, phones=(Phone(word[0], *span),))
            for word, *span in zip(said, edges, edges[1:], strict=False)
        )
        results.append(Result(tuple(words), 9.0, path=str(each.path), name=each.name))
    write_results(join_recordings(corpus.utterances, results), format, out, overwrite=True)


def labels(path):
    """Each tier's labels, once other programs' rules have been found to allow the file."""
    (check_elan if Path(path).suffix == ".eaf" else check_textgrid)(Path(path))
    return {t.name: [x.text for x in t.intervals if x.text] for t in read_annotations(Path(path))}


def test_a_textgrid_keeps_its_tiers_to_the_letter(write):
    write(GRID, "c/a.TextGrid")
    run(read_corpus("c"), "textgrid", "out")
    old, new = (read_annotations(Path(folder, "a.TextGrid")) for folder in ("c", "out"))
    assert new[:2] == old and r"caf\e' " in Path("out/a.TextGrid").read_text("utf-8")
    assert [tier.name for tier in new[2:]] == ["José - words", "José - phones"]
    if shutil.which("praat"):
        script = 'Read from file: "out/a.TextGrid"\na$ = Get label of point: 2, 1\nwriteInfo: a$'
        arguments = ["praat", "--run", "--no-pref-files", write(script, "show.praat")]
        assert subprocess.check_output(arguments, text=True).strip() == "H*"


def test_an_elan_file_keeps_every_element_its_name_and_its_recording(write):
    write(ELAN, "c/story.eaf")
    run(read_corpus("c"), "eaf", "out")
    copy = ElementTree.parse("out/story.eaf").getroot()
    kept = [(x.tag, (x.text or "").strip(), x.attrib.items()) for x in copy.iter()]
    for x in ElementTree.fromstring(ELAN).iter():
        wanted = x.tag, (x.text or "").strip()
        assert any(each[:2] == wanted and x.attrib.items() <= each[2] for each in kept)
    words = read_annotations(Path("out/story.eaf"))[2]
    assert (words.name, words.participant, words.intervals[0].start) == ("Ann - words", "Ann", 1.25)
    assert copy.findall("TIER")[2].get("LINGUISTIC_TYPE_REF") != "default-lt"
    [again] = read_corpus("out").utterances
    assert (again.path, again.start, again.text) == (Path("c/a.wav"), 1, "salt & pepper")


@pytest.mark.parametrize("format", FILES)
def test_aligning_again_piles_nothing_up_and_loses_nothing(write, caplog, format):
    path = write(*FILES[format][::-1])
    run(read_corpus("c"), format, "c")
    first = labels(path)
    run(read_corpus("c"), format, "c")
    assert labels(path) == first and not list(Path("c").glob("*.bak"))
    before = path.read_bytes()
    run(read_corpus("c"), format, "c", step=0.375)
    [backup] = Path("c").glob("*.bak")
    assert labels(path) == first and backup.read_bytes() == before != path.read_bytes()
    assert f"hand corrections to them remain in {backup}" in caplog.text


@pytest.mark.parametrize(("name", "added"), [("words", "auto"), ("Ann - words", "Ann (auto)")])
def test_a_tier_of_words_that_is_the_transcript_stays(write, name, added):
    path = write(GRID.replace(r"Jos\e'", name), "c/a.TextGrid")
    before = read_corpus("c").utterances
    for _ in range(2):
        run(read_corpus("c"), "textgrid", "c")
        assert list(labels(path)) == [name, "tones", f"{added} - words", f"{added} - phones"]
        assert read_corpus("c").utterances == before


def test_decoding_fills_empty_and_missing_annotations_and_then_the_gaps(write):
    path = write(ELAN, "c/story.eaf")
    run(find_audio("c", fill="eaf"), "eaf", "c")
    assert labels(path)["tx@A"] == ["salt & pepper", "new words", "new words"]
    children = ElementTree.parse(path).iter("REF_ANNOTATION")
    assert [each.get("ANNOTATION_REF") for each in children] == ["a0", "a1", "a2"]
    run(find_audio("c", fill="eaf"), "eaf", "c")
    assert [(u.start, u.end) for u in read_corpus("c").utterances][2:] == [(5, 7), (7.05, 7.95)]
    assert labels(path)["draft"] == ["new words"] and len(labels(path)["Ann - words"]) == 4


def test_decoding_fills_a_textgrid_and_keeps_its_boundaries(write):
    path = write(GRID, "c/a.TextGrid")
    run(find_audio("c", fill="textgrid"), "textgrid", "c")
    filled = read_annotations(path)[0].intervals
    assert [each.start for each in filled] == [0, 0.05, 0.95, 1, 3.123456789012, 5]
    assert [each.text[:3] for each in filled] == ["", "new", "", "caf", "new", "new"]


@pytest.mark.parametrize("out", ["out", "c"])
@pytest.mark.parametrize("name", ["Ann", "words", "Ann - words", "words@Ann", "default", None])
def test_a_decoded_copy_scores_the_recogniser_s_words_alone(write, caplog, name, out):
    format = "textgrid" if name else "eaf"
    write(GRID.replace(r"Jos\e'", name) if name else ELAN, FILES[format][0])
    run(find_audio("c", fill=format), format, out)
    heard = [word for each in score("c", out).utterances for word in each.hypothesis]
    assert set(heard) == {"new", "words"} and "your own text is no hypothesis" in caplog.text


@pytest.mark.parametrize("name", ["Ann", "words", "Ann - words"])
def test_a_copy_with_nothing_to_fill_says_so_and_is_not_scored(write, caplog, name):
    write(
        f'"ooTextFile" "TextGrid" 0 9 <exists> 1 "IntervalTier" "{name}" 0 9 1 0 9 "a b"',
        "c/a.TextGrid",
    )
    found = find_audio("c", fill="textgrid")
    assert "nothing to fill" in caplog.text
    write_results(
        join_recordings(found.finished, [Result(path="c/a.wav", name="a")]), "textgrid", "out"
    )
    for reference in "c", "c/a.TextGrid", "c/a.wav", read_corpus("c"), {"c/a.wav": "a b"}:
        with pytest.raises(PhonotrellisError, match="words are copied from"):
            score(reference, "out")


@pytest.mark.parametrize("format", FILES)
def test_a_copy_whose_gaps_are_silent_says_so_and_is_not_scored(write, caplog, format):
    write(*FILES[format][::-1])
    gaps = find_audio("c", fill=format).utterances
    silence = [Result(path=str(each.path), name=each.name) for each in gaps]
    write_results(join_recordings(gaps, silence), format, "out")
    assert "nothing to fill" in caplog.text
    with pytest.raises(PhonotrellisError, match="words are copied from"):
        score("c", "out")


@pytest.mark.parametrize("name", ["words", "Ann - words", "words@Ann"])
def test_boundaries_compare_the_user_s_tier_with_the_aligner_s(write, name):
    write(
        f'"ooTextFile" "TextGrid" 0 9 <exists> 1 "IntervalTier" "{name}" 0 9 1 1 2 "a"',
        "c/a.TextGrid",
    )
    run(read_corpus("c"), "textgrid", "out")
    words = score("c", "out", boundaries=True).words
    assert (words.errors_ms, words.unmatched) == ((250, 500), ())
    assert [each.text for each in read_corpus("c").utterances] == ["a"]


def test_an_earlier_alignment_in_a_decoded_copy_is_no_hypothesis(write):
    write(GRID, "c/a.TextGrid")
    run(read_corpus("c"), "textgrid", "c")
    run(find_audio("c", fill="textgrid"), "textgrid", "out")
    with pytest.raises(PhonotrellisError, match="words are copied from"):
        score("c", "out")


def test_a_draft_is_scored_against_its_correction(write):
    write(
        '"ooTextFile" "TextGrid" 0 9 <exists> 1 "IntervalTier" "Ann" 0 9 1 0 9 ""', "c/a.TextGrid"
    )
    run(find_audio("c", fill="textgrid"), "textgrid", "out")
    write(Path("out/a.TextGrid").read_text().replace("new words", "old words"), "c/a.TextGrid")
    assert score("c", "out").confusions == [("old", "new", 1)]


def test_score_takes_the_tier_that_its_error_asks_for(write, command):
    tiers = (f'"IntervalTier" "{n}" 0 9 1 0 9 "{t}"' for n, t in [("Ann", "a b"), ("fr", "c")])
    write(f'"ooTextFile" "TextGrid" 0 9 <exists> 2 {" ".join(tiers)}', "c/a.TextGrid")
    run(read_corpus("c", tier="Ann"), "textgrid", "out")
    for reference in "c", "c/a.TextGrid":
        assert "--tier, from: Ann, fr" in command("score", reference, "out").stderr
        assert "0 of 2" in command("score", reference, "out", "--tier", "Ann").stdout


def test_a_new_elan_file_keeps_to_the_schema(write):
    write("Ann: go on\nBob: <no>", "c/a.txt")
    run(read_corpus("c"), "eaf", "out")
    assert labels("out/a.eaf")["Bob - words"] == ["<no>"]


def test_aligning_subtitles_changes_only_their_times(write):
    text = "7\n{}\n<i>Go on,\ngo!</i>\n\n8\n{}\n♪\n\n9\n{} X1:5\nBOB: no\n"
    write(text.format(*["00:01:00,000 --> 00:01:01,000"] * 3), "c/a.srt")
    run(read_corpus("c"), "srt", "out", step=1)
    times = ("0,250", "3,250"), ("3,250", "3,251"), ("3,250", "4,250")
    expected = text.format(*(f"00:00:0{start} --> 00:00:0{end}" for start, end in times))
    assert Path("out/a.srt").read_text("utf-8") == expected


def test_a_line_is_a_cue_and_labels_name_the_speakers(write):
    write("[00:01] Ann: go on\nand on\n[00:02] Bob: no", "c/a.txt")
    run(read_corpus("c"), "vtt", "out")
    cues = [line for line in Path("out/a.vtt").read_text().split("\n") if "<v" in line]
    assert cues == ["<v Ann>go on", "<v Ann>and on", "<v Bob>no"]
    run(read_corpus("c"), "textgrid", "out")
    assert labels("out/a.TextGrid")["Bob - words"] == ["no"]


def test_csv_has_a_row_for_each_phone_and_is_no_manifest(write):
    write('=1+1 -5 "a,b" \'=x', "c/a.txt")
    run(read_corpus("c"), "csv", "out.csv")
    with open("out.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["word"] for row in rows] == ["'=1+1", "'-5", '"a,b"', "''=x"]
    assert [rows[1][name] for name in ("phone", "start", "duration")] == ["-", "0.5000", "0.2500"]
    assert score("c", "out.csv", exact=True).errors == 0
    with pytest.raises(PhonotrellisError, match="not a manifest"):
        find_audio("out.csv")
    write_results([Result(name="b")], "csv", "out.csv")  # Earlier results need no `overwrite`.
    assert Path("out.csv").read_text().count("\n") == 1


def test_the_commands_fill_and_align_a_named_tier(command, demo):
    shutil.copy(demo / "gun.flac", "gun.flac")
    end = soundfile.info("gun.flac").duration
    tiers = (f'"IntervalTier" "{n}" 0 {end} 1 0 {end} "{t}"' for n, t in [("Ann", ""), ("fr", "a")])
    Path("gun.TextGrid").write_text(f'"ooTextFile" "TextGrid" 0 {end} <exists> 2 {" ".join(tiers)}')
    assert "--tier, from: Ann, fr" in command("check", "gun.flac").stdout
    options = "--tier", "Ann", "--format", "textgrid", "--out", ".", "--overwrite"
    for name in "decode", "align", "decode":
        assert command(name, "gun.TextGrid", *options).returncode == 0
        found = labels("gun.TextGrid")
        assert " ".join(found["Ann"]).split() == found["Ann - words"] and found["fr"] == ["a"]
