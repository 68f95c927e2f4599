"""Explicit durations, against the sum over every way of cutting a sequence into stays."""

from dataclasses import replace
from itertools import groupby, pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from phonotrellis import HMM, Dirichlet, LogLikelihoods, Poisson, SemiMarkovHMM, load_hmm, save_hmm

JUMPS = np.array([[0, 0.7, 0.3], [0.5, 0, 0.5], [0.9, 0.1, 0]])
DURATIONS = np.array([[0, 0.1, 0.8, 0.1, 0], [0.5, 0, 0, 0, 0.5], [0.2, 0.2, 0.2, 0.2, 0.2]])
TRUTH = SemiMarkovHMM([0.2, 0.3, 0.5], JUMPS, Poisson([1, 12, 40]), DURATIONS, states="abc")


def log_joint(model, path, scores):
    stays = [(state, len(list(run))) for state, run in groupby(path)]
    chance = model.start[path[0]] * model.durations[stays[-1][0], stays[-1][1] - 1 :].sum()
    for (state, length), (following, _) in pairwise(stays):
        chance *= model.durations[state, length - 1 : length].sum()
        chance *= model.transitions[state, following]
    with np.errstate(divide="ignore"):
        return np.log(chance) + scores[np.arange(len(path)), path].sum()


@pytest.mark.parametrize("longest", [1, 2, 4, 30])
def test_queries_equal_enumeration(longest, rows):
    random = np.random.default_rng(longest)
    durations = rows(random, 3, longest, zeros=0.2)
    model = SemiMarkovHMM(rows(random, 3), JUMPS, LogLikelihoods(), durations)
    scores, paths = random.normal(size=(5, 3)), np.array(list(product(range(3), repeat=5)))
    scores[2] = 0
    logs = np.array([log_joint(model, path, scores) for path in paths])
    scores[2] = np.nan
    smoothed = np.tensordot(np.exp(logs - logsumexp(logs)), np.eye(3)[paths], 1)
    assert_allclose(model.log_likelihood(scores), logsumexp(logs))
    assert_allclose(model.smooth(scores), smoothed, atol=1e-14)
    assert_allclose(model.smooth_each([scores, scores[:2]])[0], smoothed, atol=1e-14)
    assert_allclose(model.filter(scores)[-1], smoothed[-1], atol=1e-14)
    assert_allclose(model.marginals(model.first_order.smooth(scores)), smoothed, atol=1e-14)
    path, score = model.viterbi(scores)
    assert_array_equal(path, paths[logs.argmax()])
    assert_allclose(score, logs.max())
    assert_allclose([model.log_joint(path, scores) for path in paths[::7]], logs[::7])
    drawn = model.sample_posterior(scores, 4000, seed=0)
    assert_allclose(np.eye(3)[drawn].mean(axis=0), smoothed, atol=0.03)


def test_geometric_durations_make_a_plain_hmm():
    stay = np.array([[0.5], [0.3], [0.6]])
    model = replace(TRUTH, durations=(1 - stay) * stay ** np.arange(70))
    plain = HMM(TRUTH.start, JUMPS * (1 - stay) + np.eye(3) * stay, TRUTH.emissions)
    counts = plain.sample(50, seed=0)[1]
    assert_allclose(model.log_likelihood(counts), plain.log_likelihood(counts))
    assert_allclose(model.predict(counts, 3), plain.predict(counts, 3))
    assert_allclose(model.stationary(), plain.stationary())


@pytest.mark.parametrize("longest", [5, 25])
def test_parameters_are_recovered_from_short_sequences(longest, never_falls, tmp_path):
    """Every sequence cuts its last stay short, which must not shorten the durations."""
    paths, sequences = zip(*(TRUTH.sample(8, seed=seed) for seed in range(900)), strict=True)
    options = {"max_duration": longest}
    models = [SemiMarkovHMM.from_labels(sequences, paths, "poisson", **options)]
    if longest == 5:
        fit = SemiMarkovHMM.learn(sequences, 3, "poisson", restarts=2, iterations=40, **options)
        assert never_falls(fit) and fit.parameters == 2 + 3 + 12 + 3
        save_hmm(fit.model, tmp_path / "stays.hmm")
        models.append(load_hmm(tmp_path / "stays.hmm"))
    for model in models:
        order = np.argsort(model.emissions.rates[:, 0])
        assert_allclose(model.durations[order, :5], DURATIONS, atol=0.06)
        assert_allclose(model.transitions[np.ix_(order, order)], JUMPS, atol=0.05)


@pytest.mark.parametrize("fixed", [(), "durations", "transitions"])
def test_the_posterior_never_falls_and_zeros_stay(fixed, never_falls):
    path, counts = TRUTH.sample(100, seed=0)
    labels = [TRUTH.names(path)[0], *[None] * 99]
    model = replace(TRUTH, emissions=Poisson([5, 6, 20]))
    prior = Dirichlet(durations=4, transitions=2)
    fit = model.fit([counts], labels=[labels], prior=prior, fixed=fixed, iterations=15, restarts=1)
    assert never_falls(fit)
    assert_array_equal(fit.model.durations > 0, DURATIONS > 0)
    assert np.array_equal(fit.model.durations, model.durations) == (fixed == "durations")


def test_pseudocounts_add_to_each_duration():
    labels = [0, 0, 1, 0, 0, 1, 0, 1]
    model = SemiMarkovHMM.from_labels([labels], [labels], "poisson", max_duration=3, pseudocount=1)
    assert_allclose(model.durations[0], np.array([2, 3, 1]) / 6)
