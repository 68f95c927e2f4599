"""A recogniser's graph as a general HMM."""

from itertools import groupby

import numpy as np
import pytest
from numpy.testing import assert_allclose

from phonotrellis import HMM, LogLikelihoods, PhonotrellisError, Recognizer

GUN, GUB = "give me all your money i have a gun", "give me all your money i have a gub"
TASKS = {
    "bigram": {},
    "weak bigram": {"lm_weight": 1, "word_penalty": -5},
    "phrases": {"phrases": [GUN, GUB, "give me a cab"], "threshold": 0},
    "phones": {"phones": True},
}


def words_on(hmm, path):
    visits = hmm.names(np.array([state for state, _ in groupby(path)]))
    return [state.word for state in visits if state.ends_word]


@pytest.mark.parametrize("task", TASKS)
def test_viterbi_agrees_with_the_decoder(recognizer, demo, task):
    recognizer, clip = recognizer.using(beam=np.inf, **TASKS[task]), demo / "gub.flac"
    hmm, result = recognizer.hmm(), recognizer.decode(clip)
    path, _ = hmm.viterbi([*recognizer.features(clip), "<end>"])
    assert words_on(hmm, path) == result.text.split()
    names, step = hmm.names(path), recognizer.info()["frame_seconds"]
    for phone in (phone for word in result.words for phone in word.phones):
        first, end = round(phone.start / step), round(phone.end / step)
        assert {state.phone for state in names[first:end]} == {phone.phone}


def test_whole_paths_keep_their_ratio(recognizer, demo):
    clip = demo / "gub.flac"
    why, hmm = recognizer.explain(clip, versus=GUB), recognizer.hmm()
    scores = hmm.emissions.function([*recognizer.features(clip), "<end>"])
    plain = HMM(hmm.start, hmm.transitions, LogLikelihoods(), states=hmm.states)
    _, best = plain.viterbi(scores)
    scores[:, [state.word == "gun" for state in hmm.states]] = -np.inf
    path, second = plain.viterbi(scores)
    assert words_on(hmm, path) == GUB.split()
    assert best - second == pytest.approx(why.heard.total - why.rival.total, abs=0.05)


def test_filtering_and_smoothing_run_on_speech(recognizer, demo):
    clip = demo / "gun.flac"
    hmm, features = recognizer.hmm(), recognizer.features(clip)
    filtered, smoothed = hmm.filter(features), hmm.smooth(features)
    assert_allclose(filtered.sum(axis=1), 1)
    assert_allclose(filtered[-1], smoothed[-1], atol=1e-9)
    phones = np.array([state.phone for state in hmm.states])
    truth = np.array([state.phone for state in hmm.names(hmm.viterbi(features)[0])])
    right = phones == truth[:, None]
    with_hindsight, without = ((each * right).sum(axis=1).mean() for each in (smoothed, filtered))
    assert 0.6 < without < with_hindsight and with_hindsight > 0.9
    assert [hmm.tracker().step(features[0])] == pytest.approx(filtered[:1])

    features[100:105] = np.nan
    assert words_on(hmm, hmm.viterbi([*features, "<end>"])[0]) == GUN.split()


def test_other_observations_are_refused(recognizer):
    with pytest.raises(PhonotrellisError, match=r"as recognizer\.features\(audio\) gives them"):
        recognizer.hmm().filter(np.zeros((10, 3)))


def test_a_large_graph_is_refused_and_can_be_narrowed(demo):
    english = Recognizer.load()
    with pytest.raises(PhonotrellisError, match="narrow it first"):
        english.hmm()
    said = (demo / "natural.txt").read_text()
    narrow = english.using(phrases=[said, GUN], threshold=0)
    hmm, clip = narrow.hmm(), demo / "natural.flac"
    path, _ = hmm.viterbi([*narrow.features(clip), "<end>"])
    assert words_on(hmm, path) == narrow.decode(clip).text.split() != GUN.split()
