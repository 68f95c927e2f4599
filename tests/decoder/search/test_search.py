from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

from phonotrellis.decoder.acoustic.scorer import all_scores, make_scorer, path_scores
from phonotrellis.decoder.search import beam_search
from phonotrellis.decoder.search.network import make_network
from phonotrellis.lexicon.ngram.open_vocabulary import SpellingModel
from tests.decoder.plain import PlainHmm
from tests.decoder.tasks import Task, shares_table

KINDS = pytest.mark.parametrize(
    "order", [0, 1, 2, 3], ids=["grammar", "1-gram", "2-gram", "3-gram"]
)


def case(seed, order, frames, more=3, steps=3):
    random = np.random.default_rng([seed, order])
    task = Task.random(random, order, more, steps)
    frames = task.noise(random, frames)
    return task, frames, all_scores(task.gmms, frames)


def summary(task, lattice):
    return lattice.score, tuple(lattice.states.tolist()), task.words(lattice.spans["word"])


def assert_same_path(found, expected):
    assert found[1:] == expected[1:]
    assert found[0] == pytest.approx(expected[0], abs=5e-3)


@KINDS
@pytest.mark.parametrize("seed", range(2))
def test_viterbi_and_forward_backward_equal_enumeration(seed, order):
    task, frames, scores = case(seed, order, 9, more=0)
    hmm = PlainHmm(task)
    paths = hmm.paths(scores)
    best, nodes, words = max(paths, key=lambda path: path[0])
    expected = best, tuple(map(hmm.state, nodes)), words
    assert_same_path(hmm.viterbi(scores)[0], expected)
    assert_same_path(summary(task, task.search([frames])), expected)

    total = logsumexp([score for score, _, _ in paths])
    shares, stays = np.zeros(scores.shape), np.zeros(scores.shape[1])
    for score, nodes, _ in paths:
        for frame, node in enumerate(nodes):
            shares[frame, hmm.state(node)] += np.exp(score - total)
            stays[hmm.state(node)] += np.exp(score - total) * (frame and nodes[frame - 1] == node)
    found, found_stays, visits = task.posteriors([frames])
    assert found.log_likelihood[0] == pytest.approx(total, abs=1e-3)
    np.testing.assert_allclose(shares_table(found.occupancy, len(frames)), shares, atol=1e-4)
    np.testing.assert_allclose([found_stays, visits], [stays, shares.sum(axis=0)], atol=1e-4)


def test_clips_in_one_pass_do_not_affect_each_other():
    task, frames, _ = case(0, 2, 60)
    clips = np.split(frames, [20, 22, 22, 45])  # Two frames, or none, are too few for any path.
    together = task.posteriors(clips)[0]
    alone = [task.posteriors([clip])[0] for clip in clips]
    assert together.log_likelihood.tolist() == [each.log_likelihood[0] for each in alone]
    assert np.isfinite(together.log_likelihood).tolist() == [True, False, False, True, True]
    tables = [shares_table(a.occupancy, len(clip)) for a, clip in zip(alone, clips, strict=True)]
    np.testing.assert_allclose(shares_table(together.occupancy, 60), np.vstack(tables), atol=1e-6)


@KINDS
@pytest.mark.parametrize("seed", range(3))
def test_skipping_the_middle_state_equals_the_plain_decoder(seed, order):
    task, frames, scores = case(seed, order, 16)
    task = task.but(tying=replace(task.tying, skip=6.0))
    expected = PlainHmm(task).viterbi(scores)[0]
    assert_same_path(summary(task, task.search([frames])), expected)
    assert expected[0] > PlainHmm(case(seed, order, 16)[0]).viterbi(scores)[0][0]


@pytest.mark.parametrize("seed", range(6))
def test_an_open_vocabulary_equals_the_plain_decoder(seed):
    task, frames, scores = case(seed, 2, 24, more=0)
    spelling = SpellingModel.estimate(["1234", "221", "43", "3141"], tuple, 1.0)
    graph = spelling.opened(task.graph)
    pieces = zip(graph.words[graph.known :], graph.pieces, strict=True)
    dictionary = {name: [((int(piece.letters),), 0.0)] for name, piece in pieces}
    dictionary |= {word: [(ways[0][0], -4.0)] for word, ways in task.dictionary.items()}
    task = task.but(graph=graph, dictionary=dictionary, weights=task.weights._replace(language=0.5))
    expected = PlainHmm(task).viterbi(scores)[0]
    assert_same_path(summary(task, task.search([frames])), expected)
    assert any("-" in label for label in expected[2])


@KINDS
@pytest.mark.parametrize("seed", range(8))
def test_an_unbounded_beam_equals_the_plain_decoder(seed, order):
    task, frames, scores = case(seed, order, 24 + seed)
    assert_same_path(summary(task, task.search([frames])), PlainHmm(task).viterbi(scores)[0])


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("seed", range(5))
def test_a_paths_language_score_is_the_ngrams_own(seed, order):
    task, frames, _ = case(seed, order, 120, more=8)
    certain = {word: [(p, 0.0) for p, _ in variants] for word, variants in task.dictionary.items()}
    task = task.but(dictionary=certain)
    lattice = task.search([frames], beam=25.0)
    states, words = lattice.states, task.words(lattice.spans["word"])
    stay = task.transitions.self_loop[states].astype(float)
    stay[lattice.best["end"] - 1] = 1 - stay[lattice.best["end"] - 1]
    sound = path_scores(make_scorer(task.gmms), frames, states).sum() + np.log(stay).sum()
    scale, penalty, pause = task.weights[:3]
    rest = pause * (len(lattice.spans) - len(words)) - penalty * len(words)
    language = task.ngram.log_probabilities(words)
    assert len(words) > 1
    assert lattice.score - sound - rest == pytest.approx(scale * sum(language), abs=0.01)
    np.testing.assert_allclose(task.graph.score(words), language, atol=1e-4)


@KINDS
@pytest.mark.parametrize("seed", range(3))
def test_the_n_best_are_the_best_sentences(seed, order):
    task, frames, scores = case(seed, order, 14, more=0)
    ranked = PlainHmm(task).viterbi(scores, each_sentence=True)
    found = task.search([frames], lattice_beam=1000.0, full_lattice=True).alternatives(5, 1000.0)
    assert [task.words(words) for words, _ in found] == [words for _, _, words in ranked[:5]]
    gaps = [ranked[0][0] - score for score, _, _ in ranked[:5]]
    assert [gap for _, gap in found] == pytest.approx(gaps, abs=5e-3)


@KINDS
@pytest.mark.parametrize("steps", [2, 4])
def test_phones_may_have_any_number_of_states(order, steps):
    task, frames, scores = case(0, order, 24, steps=steps)
    assert_same_path(summary(task, task.search([frames])), PlainHmm(task).viterbi(scores)[0])


def outcome(task, lattice):
    return *summary(task, lattice), lattice.alternatives(5, 8.0), lattice.posteriors(2.0).tolist()


PRUNINGS = pytest.mark.parametrize(
    "pruning", [{}, {"beam": 20.0, "max_active": 40}], ids=["all", "beam"]
)


@KINDS
def test_the_acoustic_scale_is_a_lighter_language(order):
    task, frames, _ = case(0, order, 60)
    halved = task.but(weights=type(task.weights)(*(each / 2 for each in task.weights)))
    score, *path = summary(task, task.search([frames], acoustic_scale=2.0))
    assert_same_path((score / 2, *path), summary(task, halved.search([frames])))


@KINDS
@PRUNINGS
def test_blocks_may_be_cut_anywhere(order, pruning):
    task, frames, _ = case(0, order, 200)
    whole = outcome(task, task.search([frames], lattice_beam=8.0, **pruning))
    search = beam_search.Search(task.tree())
    for cuts in range(200), [0, 3, 3, 8, 17, 100, 199]:
        blocks = np.split(frames, list(cuts))
        assert outcome(task, task.search(blocks, search, lattice_beam=8.0, **pruning)) == whole


@KINDS
@PRUNINGS
def test_running_out_of_room_changes_nothing(order, pruning, monkeypatch):
    task, frames, _ = case(1, order, 200, more=10)
    monkeypatch.setattr(beam_search, "make_network", lambda: make_network(1 << 16))
    roomy = outcome(task, task.search([frames], lattice_beam=8.0, **pruning))

    renewals, carried_over = [], beam_search.carried_over

    def barely(old, kept, capacity):
        renewals.append(len(kept))
        # Alternate between too little room and enough to get a few frames further.
        return carried_over(
            old, kept, capacity if len(renewals) % 4 else 2 << len(kept).bit_length()
        )

    monkeypatch.setattr(beam_search, "make_network", lambda: make_network(2))
    monkeypatch.setattr(beam_search, "carried_over", barely)
    assert outcome(task, task.search([frames], lattice_beam=8.0, **pruning)) == roomy
    assert len(renewals) >= 4


def test_too_few_frames_for_any_sentence_is_no_path():
    task, frames, _ = case(0, 0, 2)
    for count in range(3):
        lattice = task.search([frames[:count]])
        assert (lattice.score, len(lattice.states)) == (-np.inf, 0)
