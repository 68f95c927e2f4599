import json

import numpy as np
import pytest
import soundfile

from phonotrellis import check_corpus


@pytest.fixture
def corpus(files):
    files(
        {"c/ann/a.txt": "No, no " * 5, "c/bob/b.txt": "Go on, Zed!", "c/bob/long.txt": "no " * 99}
    )
    files({"c/bob/text.wav": "words", "c/bob/text.txt": "no", "c/bob/lone.txt": "no"})
    files({"d.dict": "NO N OW\nGO G OW\nON AA N\nJOY JH OY\n"})
    for name, rate, seconds in ("ann/a", 16000, 6), ("bob/b", 8000, 3), ("bob/long", 8000, 1):
        soundfile.write(f"c/{name}.wav", np.zeros(rate * seconds), rate)


def test_the_report(corpus):
    report = check_corpus("c", lexicon="d.dict")
    assert (report.utterances, report.hours) == (2, 9 / 3600)
    assert report.speakers == {"ann": 6, "bob": 3}
    assert report.rates == {8000: 2, 16000: 1}
    assert (report.words, report.distinct_words, report.missing_words) == (13, 4, {"zed": 1})
    assert report.rare_phones == {"JH": 0, "OY": 0, "AA": 1, "G": 1}
    assert [line.split(":")[0] for line in report.problems] == [
        "c/bob/lone.txt",
        "c/bob/text.wav",
        "c/bob/long.wav",
    ]


def test_the_command(corpus, cli):
    done = cli("check", "c", "--lexicon", "d.dict")
    assert done.returncode == 1
    assert "zed (1)" in done.stdout
    assert "99 words cannot fit in 1.00 s" in done.stdout
    done = cli("check", "c/ann", "--json")
    assert done.returncode == 0
    assert json.loads(done.stdout)["missing_words"] is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[00:01] hello", None),
        ("hello 00:00:01,500 there", "the time stamp 00:00:01,500"),
        ("cafÃ©", "garbled"),
        ("caf\ufffd", "garbled"),
        ("NÃO at 10:30", None),
    ],
)
def test_text_that_would_be_misread(files, silence, text, cause):
    silence("c/a.wav", 2)
    files({"c/a.txt": text})
    assert [cause in problem for problem in check_corpus("c").problems] == [True] * bool(cause)


def test_a_dictionary_entry_that_is_left_out_is_a_problem(demo, write):
    report = check_corpus(demo / "corpus/f1", lexicon=write("gun G AH N\nbare\n", "a.dict"))
    assert any("a.dict:2: 'bare'" in problem for problem in report.problems)
