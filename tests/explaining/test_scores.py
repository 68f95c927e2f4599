"""An explanation's numbers are the search's own."""

import re
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from pytest import approx

from phonotrellis import PhonotrellisError, Pronunciation, Recognizer
from phonotrellis.recognition.passes import decode
from phonotrellis.recognition.recordings import Recording

GUN, GUB = "give me all your money i have a gun", "give me all your money i have a gub"
TASKS = {
    "bigram": {},
    "weights": {"lm_weight": 13.5, "word_penalty": 7},
    "no language": {"lm_weight": 0},
    "variants": {"lexicon": {"gun": [Pronunciation(("G", "AH", "N"), 0.4), "G IY N"]}},
    "phrases": {"phrases": [GUN, GUB, "give me a cab"], "threshold": 0},
    "keywords": {"keywords": ["money", "gun"]},
    "phones": {"phones": True},
}


@pytest.mark.parametrize("task", TASKS)
def test_the_total_is_what_the_search_maximised(recognizer, demo, task):
    recognizer, clip = recognizer.using(beam=1000, **TASKS[task]), demo / "gub.flac"
    why = recognizer.explain(clip)
    assert why.result == recognizer.decode(clip)
    features, decoder = recognizer.features(clip), recognizer._decoder
    search = decoder.started(decoder.scorer(decoder.acoustic.final_gmms), decoder.config.final_pass)
    search.advance(features)
    assert why.heard.total == approx(search.lattice().score, abs=0.05)
    assert why.rival.words != why.heard.words
    assert why.rival.total < why.heard.total + 0.05
    for side in "heard", "rival":
        shares, reading = [getattr(row, side) for row in why.rows], getattr(why, side)
        assert sum(share.sound for share in shares) == approx(reading.sound)
        assert sum(share.language for share in shares) == approx(reading.language)
        assert " ".join(share.text for share in shares).split() == reading.words


def test_the_language_is_the_weighted_bigram(recognizer, demo):
    why = recognizer.using(lm_weight=15).explain(demo / "gub.flac", versus=GUB)
    gun, gub = (sum(recognizer.language_model.graph().score(each.split())) for each in (GUN, GUB))
    assert why.heard.language - why.rival.language == approx(15 * (gun - gub), abs=0.01)


def test_the_nearest_rival_lost_by_what_the_lattice_says(recognizer, demo):
    why = recognizer.using(phrases=[GUN, GUB], threshold=0).explain(demo / "gub.flac")
    assert {why.heard.text, why.rival.text} == {GUN, GUB}
    nearest, start = why.rival_words[0], why.result.words[-1].start
    assert (nearest.word, nearest.start) == (why.rival.words[-1], approx(start, abs=0.03))
    assert nearest.behind == approx(why.heard.total - why.rival.total, abs=0.05)


def test_the_trellis_holds_the_winning_path(recognizer, demo):
    why = recognizer.explain(demo / "gun.flac")
    trellis = why.trellis
    assert (trellis.behind.min(axis=1) == 0).all()
    assert (trellis.behind[np.arange(len(trellis.times)), why.heard.steps] <= trellis.width).all()
    assert (trellis.paths >= np.isfinite(trellis.behind).sum(axis=1)).all()


@pytest.mark.parametrize(
    ("versus", "verdict"),
    [
        ("Give me all your money, I have a GUN!", "the very sentence"),
        (GUN.replace("gun", "tub"), 'does not allow "tub"'),
        (GUN.replace("gun", "gunk"), 'does not allow "gunk"'),
        (GUN.replace(" all", ""), '"all your" wins|"me all" wins'),
        ("", "wins by"),
    ],
)
def test_any_rival(recognizer, demo, versus, verdict):
    why = recognizer.explain(demo / "gun.flac", versus=versus)
    assert re.search(verdict, why.verdict)
    assert "nan" not in str(why) and "inf" not in str(why)
    assert why.figure().axes


def test_a_better_rival_that_the_beam_lost_is_owned_up_to(recognizer, demo):
    why = recognizer.explain(demo / "gub.flac", versus=GUB)
    assert "widen the beam" in replace(why, heard=why.rival, rival=why.heard).verdict


def test_a_grammar_of_one_sentence_has_no_rival(recognizer, demo):
    why = recognizer.using(phrases=[GUN], threshold=0).explain(demo / "gun.flac")
    assert why.rival is None
    assert "no other sentence" in str(why)
    assert "<svg" in why.html()


def test_a_refusal_is_explained(recognizer, demo):
    why = recognizer.using(phrases=["open the door"], threshold=1).explain(demo / "gun.flac")
    assert (why.heard.text, why.result.text) == ("open the door", "")
    assert "After the confidence threshold, the result is silence" in why.verdict


def test_times_stay_on_the_clock_across_digital_silence(recognizer, demo):
    samples, rate = soundfile.read(demo / "gun.flac")
    why = recognizer.explain(np.concatenate([np.zeros(2 * rate), samples]), rate)
    assert why.heard.text == GUN
    starts = [row.start for row in why.rows if row.heard.text]
    assert starts[0] == approx(why.result.words[0].start) and starts[0] > 2
    assert why.figure().axes[0].get_xlim() == approx((0, 2 + len(samples) / rate))


def test_the_built_in_model(demo):
    english, clip = Recognizer.load(), demo / "natural.flac"
    why = english.explain(clip)
    assert why.heard.text == english.decode(clip).text
    assert why.rival.words != why.heard.words
    searched = decode(english._decoder, next(Recording(english._model.acoustic, clip).pieces()))
    assert why.heard.total == approx(searched.lattice.score, abs=0.1)


@pytest.mark.parametrize(
    ("seconds", "message"), [(0, "no speech"), (1, "no speech"), (41, "too long to explain")]
)
def test_what_cannot_be_explained(recognizer, seconds, message):
    with pytest.raises(PhonotrellisError, match=message):
        recognizer.explain(np.zeros(seconds * 16000), 16000)


@pytest.mark.parametrize("count", [30, 10_000])
def test_a_rival_too_long_for_the_recording(recognizer, demo, count):
    with pytest.raises(PhonotrellisError, match=f"too short for the {count} rival words"):
        recognizer.explain(demo / "gun.flac", versus="money " * count)


def test_keywords_are_shown_below_their_threshold(recognizer, demo):
    why = recognizer.using(keywords=["your money"], threshold=1).explain(demo / "gun.flac")
    assert re.search(r'weighs "your money" at 0\.\d+ s \([.\d]+\), and reports none', why.verdict)
    with pytest.raises(PhonotrellisError, match="leave out --wake"):
        recognizer.using(wake="your money").explain(demo / "gun.flac")
