"""Every command refuses, before any work, an `--out` that would lose something."""

import shutil
from pathlib import Path

import pytest

from phonotrellis import NgramModel, Recognizer, Result, Word, write_results
from phonotrellis.model.built_in import FILES, FOLDER


@pytest.fixture
def project(tmp_path, monkeypatch, write, demo):
    """Work in a folder with every kind of input."""
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "corpus/a.txt": "i have a gun",
        "elsewhere": "i have a gun",
        "list.jsonl": '{"path": "corpus/a.flac", "text": "a gun"}',
        "listed/list.jsonl": '{"path": "../corpus/a.flac", "text": "a gun"}',
        "kaldi/wav.scp": "a corpus/a.flac",
        "kaldi/text": "a a gun",
        "kaldi/utt2spk": "a ann",
        "words": "gun G AH N",
        "lines": "a gun",
        "page.html": "a gun",
        "lm": NgramModel.estimate(["a gun"]).to_arpa(),
        "main": "import <part.*>; public <a> = <b>;",
        "part.gram": "public <b> = gun;",
        "cues/a.srt": "corrected",
    }.items():
        write(text, name)
    for name in "corpus/a.flac", "corpus/b.flac":
        shutil.copy(demo / "gun.flac", name)
    Path("corpus/b.txt").symlink_to("../elsewhere")
    with (FOLDER / FILES[0]).open("rb") as model:
        Path("m").write_bytes(model.read(1000))
    return lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "decode corpus --model m --out m --overwrite",
        "decode corpus --out m --overwrite",
        "decode corpus --out corpus/a.flac --overwrite",
        "decode corpus --out corpus/a.txt",
        "decode corpus --out elsewhere",
        "decode list.jsonl --out list.jsonl --format json --overwrite",
        "decode listed --out listed/list.jsonl --overwrite",
        "decode kaldi --out kaldi/text",
        "decode corpus --lexicon words --out words --overwrite",
        "decode corpus --lm lm --out lm",
        "decode corpus --text lines --out lines",
        "decode corpus --phrases lines --out lines",
        "decode corpus --keywords lines --out lines",
        "decode corpus --grammar main --out main",
        "decode corpus --grammar main --out part.gram --overwrite",
        "decode corpus --format srt --out cues",
        "decode corpus --format srt --out all.srt",
        "align corpus --out corpus/a.txt --overwrite",
        "align corpus --out elsewhere --overwrite",
        "align corpus --lexicon words --out words",
        "align corpus --format srt --out cues",
        "align kaldi --out kaldi/utt2spk",
        "align corpus --out lines/out",
        "listen --phrases lines --out lines",
        "listen --format srt --out cues/a.srt",
        "record lines --out lines",
        "explain corpus/a.flac --text page.html --out page.html",
        "lm lines --out lines",
        "lm lines --test words --out words",
        "lm lines --lexicon words --out words",
        "lm --lm lm --size 3 --out lm",
        "lm lines --out m",
        "lm lines --out corpus/a.flac",
        "train corpus --out corpus/a.txt",
        "train corpus --lexicon words --out words",
        "adapt corpus --model m --out m",
        "adapt corpus --out lines",
    ],
)
def test_refused_before_any_work(command, project, monkeypatch, line):
    monkeypatch.setattr(Recognizer, "load", lambda *_, **__: pytest.fail("work began"))
    before = project()
    done = command(*line.split())
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "--out" in done.stderr or "cannot write in" in done.stderr
    assert project() == before


def test_redirected_standard_input_is_an_input(cli, project):
    with open("lines") as given:
        done = cli("decode", "-", "--rate", 8000, "--out", "lines", "--overwrite", stdin=given)
    assert "an input of this run" in done.stderr and Path("lines").read_text() == "a gun"


@pytest.mark.parametrize("format", ["textgrid", "eaf"])
def test_aligning_in_place_needs_overwrite(command, demo, tmp_path, format):
    for name in "a", "b":
        shutil.copy(demo / "gun.flac", tmp_path / f"{name}.flac")
    (tmp_path / "a.txt").write_text("give me all your money i have a gun")
    typed = Word("give me all your money i have a gun", 0.1, 2.0)
    write_results([Result((typed,), 2.0, name="b")], format, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    aligning = "align", tmp_path, "--format", format, "--out", tmp_path
    done = command(*aligning)
    assert done.returncode == 1 and "--overwrite" in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert command(*aligning, "--overwrite").returncode == 0
    written = [path.read_text() for path in tmp_path.iterdir() if path.suffix[1:].lower() == format]
    assert len(written) == 2 and sum(typed.word in text for text in written) == 1
    assert all("phones" in text for text in written)


def test_results_beside_their_recording_can_be_written_again(command, project):
    for extra in ["--overwrite"], []:
        assert command("decode", "corpus/a.flac", "--out", "corpus/a.txt", *extra).returncode == 0
        assert Path("corpus/a.txt").read_text().startswith("corpus/a.flac\t")


@pytest.mark.parametrize("format", ["tsv", "json", "srt"])
def test_a_run_in_which_every_file_fails_writes_nothing(command, write, format):
    out = write("earlier results", "heard.txt")
    done = command("decode", write("not audio", "bad.wav"), "--format", format, "--out", out)
    assert (done.returncode, out.read_text()) == (1, "earlier results")
