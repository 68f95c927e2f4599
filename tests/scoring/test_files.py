import json
import subprocess
import sys
from pathlib import Path

import pytest

from phonotrellis import PhonotrellisError, Result, Word, read_corpus, score, write_results


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"a/01": "One two.", "b/01": "three", "b/allá 9": "four"}.items():
        write(f"c/{name}.wav", "")
        write(f"c/{name}.txt", text)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


HYPOTHESES = {
    "tsv": "c/b/01.wav\t\nc/a/01.wav\tone too\nc/b/allá 9.wav\tfour\n",
    "windows": "\ufeffC:\\x\\b\\01.wav\r\n\r\n"
    "C:\\x\\a\\01.wav\tone too\r\nC:\\x\\b\\allá 9.wav\tfour",
    "converted": "/w/b/01.flac\t\n/w/a/01.flac\tone too\n/w/b/alla\u0301 9.flac\tfour\n",
    "spaces": "b/01.wav\na/01.wav one too\nallá 9.wav   four\n",
    "spreadsheet": '"b/01.wav";""\n"a/01.wav";"one too"\n"allá 9.wav";"four"\n;\n',
    "headed": "Path,Text\nc/b/01.wav,\nc/a/01.wav,one too\nc/b/allá 9.wav,four\n",
    "repeats": "c/a/01.wav\tone too\nc/b/01.wav\t\nc/a/01.wav\tone too\nc/b/allá 9.wav\tfour\n",
    "odd blanks": "b/01.wav\n\f\f\na/01.wav one too\n\xa0\nallá 9.wav four\n",
    "ids": "b/01\t\na/01\tone too\nb/allá 9\tfour\n",
    "trn": ";; a comment\n(b/01)\n<s> one(2) too </s> (a/01 -4312)\nfour (b/allá%209)\n",
    "ctm": "a/01 1 0.5 0.1 too\na/01 A 0.1 0.1 one 0.9\nb/allá%209 1 0.0 1.0 four\n",
    "json": '{"path": "b/01.wav", "text": ""}\n{"path": "a/01.wav", "text": "one too"}\n'
    '{"path": "allá 9.wav", "text": "four"}\n',
}


@pytest.mark.parametrize("form", HYPOTHESES)
def test_every_form_gives_the_same_score(form):
    result = score("c", write("heard", HYPOTHESES[form]))
    assert [(each.name, each.speaker, each.hypothesis) for each in result.utterances] == [
        ("a/01", "a", ["one", "too"]),
        ("b/01", "b", []),
        ("b/allá 9", "b", ["four"]),
    ]
    assert result.missing == (("b/01",) if form == "ctm" else ())
    assert result.extra == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("01.wav\tone\n", "01.wav could be c/a/01.wav or c/b/01.wav"),
        ("a/01.wav\tone\tann\n", "heard:1: expected a path, a tab and the words"),
        ("one\ta/01.wav\n\tb/01.wav\n", "heard:2: expected a path"),
        ("x.wav\tone\n", "no hypothesis matches"),
        ("a/01.wav\tone\na/01.wav\ttwo\n", "two different hypotheses"),
        ("one (a/01)\ntwo (b/01)\nthree\n", r"heard:3: no \(id\)"),
        ("{ one / two (a/01)\n", "a/01: a { is never closed"),
        ("{" * 5000 + " (a/01)\n", "nest over 20"),
        ("{ a / b } " * 500 + "(a/01)\n", "over 4096 readings"),
    ],
    ids=lambda text: text[:20],
)
def test_what_cannot_be_scored_is_refused(text, message):
    with pytest.raises(PhonotrellisError, match=message):
        score("c", write("heard", text))


def test_a_name_under_another_folder_is_not_a_match():
    result = score({"a/01.wav": "x", "a/02.wav": "y"}, {"w/a/01.wav": "x", "w/b/02.wav": "y"})
    assert (result.missing, result.extra) == (("a/02.wav",), ("w/b/02.wav",))


def test_suffixes_tell_files_apart():
    assert score({"a.wav": "x", "a.flac": "y"}, {"w/a.flac": "y", "w/a.wav": "x"}).wer == 0


def test_an_empty_file_is_all_deletions():
    assert score("c", write("heard", "")).deletions == 4


def test_kaldi_text():
    write("data/text", "u1 one two\nu2\nu3 three\n")
    write("data/utt2spk", "u1 ann\nu2 ann\nu3 bob\n")
    for reference in "data", "data/text":
        result = score(reference, write("heard", "u3\tthree\nu2 x\nu1 one two\n"))
        assert {name: each.errors for name, each in result.speakers.items()} == {"ann": 1, "bob": 0}


def test_references_need_no_audio():
    write("m.csv", "path,text\ngone/1.wav,one\n")
    write("bare/gone/1.txt", "one")
    for reference in "m.csv", "bare":
        assert score(reference, {"gone/1.flac": "one"}).wer == 0


@pytest.mark.parametrize("format", ["tsv", "json", "trn", "ctm"])
def test_stretches_of_one_recording(format):
    write("d/wav.scp", "r c/a/01.wav\n")
    write("d/segments", "late r 5 9\nearly r 0 4\n")
    write("d/text", "late two\nearly one\n")
    stretches = [
        Result((Word(each.text, each.start, each.end),), path=str(each.path), name=each.name)
        for each in read_corpus("d").utterances
    ]
    whole = Result((Word("one", 0, 4), Word("two", 5, 9)), path="c/a/01.wav", name="01")
    for results in stretches, [whole]:
        write_results(results, format, "heard")
        result = score("d", "heard")
        assert (result.wer, result.words, result.sentences) == (0, 2, 2)


def test_alternatives():
    write(
        "said",
        "a { b c / d / @ } e (s-1)\n{ {x/y} z / w } and/or (s-2)\n" + "{a/b} " * 99 + "(s-3)",
    )
    write("heard", "a e (s-1)\ny z and/or (s-2)\n" + "a b c " * 33 + "(s-3)")
    assert [each.errors for each in score("said", "heard", exact=True).utterances] == [0, 0, 33]


def test_sentences_without_ids(caplog):
    files = write("said", "hello there\ngood day\n"), write("heard", "hello here\ngood day\n")
    assert score(*files, lines=True).wer == 0.25
    score(*files)
    assert "use --lines" in caplog.text


def test_the_command(cli):
    heard = write("heard", HYPOTHESES["tsv"])
    done = cli("score", "c", heard, "--json", env={"PYTHONPROFILEIMPORTTIME": "1"})
    expected = {"wer": 0.5, "words": 4, "substitutions": 1, "deletions": 1, "insertions": 0}
    assert json.loads(done.stdout).items() >= expected.items()
    assert "rapidfuzz" in done.stderr
    assert "numba" not in done.stderr
    report = cli("score", "c", heard, "--errors").stdout
    assert "ref: one two\nhyp: one too" in report
    assert "50.00%" in report
    assert json.loads(cli("score", "c", heard, "c", "--json").stdout)["difference"] == -0.5
    done = cli("score", "c", "gone")
    assert (done.returncode, done.stderr) == (1, "error: gone: no such file or folder\n")


def test_the_command_starts_without_numpy():
    code = "import sys, phonotrellis.commands.score, phonotrellis.scoring"
    code += "; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_transcript_beside_its_recording_has_no_ids(write):
    said, recording = write("give me\nthe money\n", "talk.txt"), write("", "talk.wav")
    result = score(said, write(f"{recording}\tgive me the honey\n", "heard.tsv"))
    assert (result.errors, result.wer) == (1, 0.25)
