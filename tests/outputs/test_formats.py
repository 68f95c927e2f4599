import csv
import html
import itertools
import json
import random
import re
import shutil
import subprocess
from dataclasses import asdict, replace
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio import textgrid

from phonotrellis import Phone, Result, Word, score, write_results
from phonotrellis.corpora.cues import read_srt_cue, read_vtt_cue
from phonotrellis.outputs import escapes
from phonotrellis.results import Alternative, Match

AWKWARD = ["=1+1", "<script>", "-->", '"', "&amp;", "{a/b}", "@", ";;", "50%", "%41", "(x)", "jɛ̃"]


def spoken(words, *, step=0.3, **fields):
    timed = tuple(
        Word(word, start, start + step, 0.9, phones=(Phone("p", start, start + step),))
        for word, start in zip(words, itertools.count(0.5, step), strict=False)
    )
    return Result(
        timed, **{"duration": 1 + step * len(words), "path": "a.wav", "name": "a"} | fields
    )


@pytest.fixture
def written(tmp_path):
    def write(format, *results):
        write_results(results, format, tmp_path / f"out.{format}", overwrite=True)
        return tmp_path / f"out.{format}"

    return write


def test_lines(written):
    results = spoken(["a", "gun"], path="my data/allá 9.wav", name="allá 9"), spoken([])
    expected = {
        "tsv": "my data/allá 9.wav\ta gun\na.wav\t\n",
        "trn": "a gun (allá%209)\n(a)\n",
        "ctm": "allá%209 1 0.500 0.300 a 0.900\nallá%209 1 0.800 0.300 gun 0.900\n",
        "phone-ctm": "allá%209 1 0.500 0.300 p\nallá%209 1 0.800 0.300 p\n",
    }
    for format, text in expected.items():
        assert written(format, *results).read_text("utf-8") == text


def test_json_carries_everything_and_is_strict(written):
    result = spoken(
        AWKWARD, step=0.25, alternatives=(Alternative("b", 2.0),), unexplained=((0, 1),)
    )
    odd = Result((Word("\u2028", np.float32(0.5), 1, np.nan, doubtful=np.True_),), acoustic=-np.inf)
    lines = written("json", result, odd).read_text("utf-8").splitlines()
    first, second = (json.loads(line, parse_constant=pytest.fail) for line in lines)
    fields = json.loads(json.dumps(asdict(result)))
    del fields["matches"]
    assert first == fields | {"text": result.text, "intent": None, "slots": {}}
    assert second["acoustic"] is second["words"][0]["confidence"] is None
    assert second["words"][0]["doubtful"] is True


NAMES = [
    "=1+1",
    "a\tb",
    "a\nb",
    '"q"',
    "x (1)",
    "100%20",
    "# a",
    " a",
    "{a}",
    ";;a",
    "\udce9",
    "a\\tb",
]


@pytest.mark.parametrize("format", ["tsv", "json", "trn", "ctm"])
@pytest.mark.parametrize("turn", range(len(NAMES)))
def test_score_reads_back_what_we_write(written, format, turn):
    results = [
        spoken(AWKWARD[place:] + AWKWARD[:place], path=f"{name}.wav", name=name)
        for place, name in enumerate(NAMES)
    ]
    results = results[turn:] + results[:turn]
    found = score(results, written(format, *results), exact=True)
    assert (found.errors, found.words) == (0, len(NAMES) * len(AWKWARD))


def test_a_spreadsheet_sees_no_formula(written):
    results = [
        spoken([word, "b"], path=f"{word}\t.wav") for word in ("=1+1", "+1", "-1", "@a", '"')
    ]
    with written("tsv", *results, spoken([], path="=1+1.wav")).open() as file:
        rows = list(csv.reader(file, delimiter="\t"))
    assert [len(row) for row in rows] == [2] * 6
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)


@given(st.text("a'=\"@%41 ;(){}*\té"))
@settings(derandomize=True, deadline=None, database=None)
def test_escapes_undo(text):
    for escape in escapes.nist_id, escapes.nist_word:
        assert escapes.read_nist(escape(text)) == text
    assert escapes.read_text_cell(escapes.text_cell(text)).split() == text.split()


@given(*[st.text("av []:<>&;-{\\")] * 2)
@settings(derandomize=True, deadline=None, database=None)
def test_a_cue_s_speaker_is_never_confused_with_its_words(speaker, text):
    assert read_srt_cue(escapes.srt_cue(speaker, text)) == (speaker, text)
    assert read_vtt_cue(escapes.vtt_cue(speaker, text)) == (speaker, text)


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs NIST's sctk")
@pytest.mark.parametrize("format", ["trn", "ctm"])
def test_sclite_accepts_them(written, tmp_path, format):
    names = ["ann/s_1 (b)", "ann/s_2"]
    said = [spoken(AWKWARD, name=name) for name in names]
    reference = written(format, *said).rename(tmp_path / "reference")
    heard = written(format, said[0], spoken([*AWKWARD[:-1], "x"], name=names[1]))
    command = ["sctk", "sclite", "-r", reference, format, "-h", heard, format, "-e", "utf-8"]
    report = subprocess.check_output([*command, "-i", "rm", "-o", "rsum", "stdout"], text=True)
    totals = re.findall(r"\d+", re.search(r"\| *Sum .*", report)[0])
    assert totals[1:6] == ["24", "23", "1", "0", "0"]


def cues(path):
    """Each cue's start, end and text, as FFmpeg's player would show them."""
    with av.open(str(path)) as container:
        return [
            (packet.pts / 1000, (packet.pts + packet.duration) / 1000, shown.dialogue.decode())
            for packet in container.demux()
            if packet.size
            for shown in packet.decode()
        ]


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_subtitles_keep_words_as_text(written, format):
    words = [*AWKWARD, "<i>", "<b>"]
    path = written(format, spoken(words))
    text = path.read_text("utf-8")
    assert "<script>" not in text
    assert text.count("-->") == len(cues(path))
    bodies = " ".join(re.findall(r" --> .*\n((?:.+\n)+)", text))
    shown = html.unescape(bodies) if format == "vtt" else bodies.replace("\u2060", "")
    assert shown.split() == words
    assert "<i>" in "".join(cue[2] for cue in cues(path)).replace("\u2060", "")


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_cues_are_readable_and_end_at_pauses(written, format):
    chance, words, time = random.Random(0), [], 3590.0
    for _ in range(500):
        start = time + chance.choice([0] * 20 + [0.2, 0.8])
        time = start + chance.uniform(0.1, 0.6)
        words.append(Word("x" * chance.randint(1, 12), start, time))
    found = cues(written(format, Result(tuple(words), time)))
    assert " ".join(text for *_, text in found).split() == [word.word for word in words]
    for start, end, text in found:
        assert 0 < end - start < 7.01
        assert len(text.splitlines()) <= 2
        assert max(map(len, text.splitlines())) <= 42
    assert all(one[1] <= two[0] for one, two in itertools.pairwise(found))
    after_pauses = {
        round(b.start, 3) for a, b in itertools.pairwise(words) if b.start - a.end > 0.5
    }
    assert after_pauses <= {start for start, *_ in found}


FLAGGED = replace(
    spoken(AWKWARD, duration=100_001 / 22050, unexplained=((0.00001, 0.4),)),
    words=(*spoken(AWKWARD).words, Word("over", 4.1, 4.6, doubtful=True), Word("run", 4.6, 4.6)),
)


def test_textgrid_tiers_cover_exactly_the_file(written):
    grid = textgrid.openTextgrid(str(written("textgrid", FLAGGED)), True, "error")
    assert grid.tierNames == ("words", "phones", "doubtful", "unexplained")
    for tier in grid.tiers:
        assert (tier.entries[0].start, tier.entries[-1].end) == (0, FLAGGED.duration)
        assert all(a.end == b.start for a, b in itertools.pairwise(tier.entries))
    assert [each.label for each in grid.tiers[0].entries] == ["", *AWKWARD, "over run"]
    assert textgrid.openTextgrid(str(written("textgrid", spoken([]))), True).tierNames == (
        "words",
        "phones",
    )


@pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat")
@pytest.mark.parametrize("result", [FLAGGED, Result()], ids=["flagged", "empty"])
def test_praat_opens_it(written, tmp_path, result):
    script = tmp_path / "show.praat"
    script.write_text(
        f'Read from file: "{written("textgrid", result)}"\n'
        "count = Get number of intervals: 1\n"
        "for place to count\n"
        "  label$ = Get label of interval: 1, place\n"
        "  appendInfoLine: label$\n"
        "endfor\n"
    )
    command = ["praat", "--run", "--no-pref-files", "--utf8", script]
    assert subprocess.check_output(command, encoding="utf-8").split() == result.text.split()


def test_elan(written):
    document = ElementTree.parse(written("eaf", FLAGGED))
    times = {s.get("TIME_SLOT_ID"): int(s.get("TIME_VALUE")) for s in document.iter("TIME_SLOT")}
    assert list(times.values()) == sorted(times.values())
    assert document.find("HEADER/MEDIA_DESCRIPTOR").get("MEDIA_URL").endswith("/a.wav")
    words = document.findall("TIER[@TIER_ID='words']/ANNOTATION/ALIGNABLE_ANNOTATION")
    assert [each.findtext("ANNOTATION_VALUE") for each in words] == [*AWKWARD, "over run"]
    assert [times[words[1].get(f"TIME_SLOT_REF{end}")] for end in (1, 2)] == [800, 1100]
    ElementTree.parse(written("eaf", spoken(["\x00\x1b\uffff"], path="\x1b\udce9.wav")))


@pytest.mark.parametrize(("out", "link"), [("my data", "./"), ("grids", "../my data/")])
def test_elan_links_its_recording_as_elan_does(tmp_path, out, link):
    recording = tmp_path / "my data/allá 9%.wav"
    write_results([spoken(["a"], path=str(recording))], "eaf", tmp_path / out)
    assert ElementTree.parse(tmp_path / out / "a.eaf").find("*/MEDIA_DESCRIPTOR").attrib == {
        "MEDIA_URL": f"file://{recording}",
        "RELATIVE_MEDIA_URL": link + recording.name,
        "MIME_TYPE": "audio/x-wav",
    }


def test_json_lists_a_grammar_s_matches(written):
    result = Result(matches=(Match("stop", "halt", 0.5, 1.0),))
    found = json.loads(written("json", result).read_text("utf-8"))
    assert (found["intent"], found["slots"], found["slot_confidences"]) == ("stop", {}, {})
    assert [(each["text"], each["start"]) for each in found["matches"]] == [("halt", 0.5)]
