"""`make demo`, and its case of the bigram overruling the sound."""

import re
import runpy
import sys

import pytest

from phonotrellis import score

GUN, GUB = "give me all your money i have a gun", "give me all your money i have a gub"


def test_the_demo(demo, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(sys, "argv", ["demo.py", str(tmp_path / "why.png")])
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    runpy.run_path(str(demo.with_suffix(".py")))
    printed = capfd.readouterr().out
    english, clear, hurried = re.findall("heard: (.*)", printed)
    assert score([(demo / "natural.txt").read_text()], [english]).wer < 0.5
    assert clear == hurried == GUN
    assert re.search('sound prefers "gub" by .* language prefers "gun" by .* "gun" wins', printed)
    assert (tmp_path / "why.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("weight", [14, 18, 22])
def test_the_bigram_overrules_the_sound_with_room_to_spare(recognizer, demo, weight):
    why = recognizer.using(lm_weight=weight).explain(demo / "gub.flac", versus=GUB)
    assert why.result.text == GUN
    assert why.rival.sound - why.heard.sound > 10
    assert why.heard.total - why.rival.total > 10


@pytest.mark.parametrize(("clip", "words"), [("gun.flac", GUN), ("gub.flac", GUB)])
def test_without_the_bigram_the_sound_decides(recognizer, demo, clip, words):
    either = recognizer.using(phrases=[GUN, GUB], threshold=0)
    assert either.decode(demo / clip).text == words


def test_the_demo_is_small(demo):
    assert sum(path.stat().st_size for path in demo.rglob("*") if path.is_file()) < 3_000_000
