"""Agreement with hmmlearn, an independent implementation, at sizes past enumeration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

peers = pytest.importorskip("hmmlearn.hmm")


def as_peer(model, kind):
    emissions, options = model.emissions, {"init_params": "", "n_iter": 3, "tol": -1}
    shape = "full" if "full" in kind else "diag"
    if kind == "categorical":
        peer = peers.CategoricalHMM(len(model.start), **options)
        peer.emissionprob_ = emissions.probabilities.copy()
    else:
        if "mixture" in kind:
            peer = peers.GMMHMM(len(model.start), n_mix=2, covariance_type=shape, **options)
            peer.weights_ = emissions.weights.copy()
        else:
            peer = peers.GaussianHMM(len(model.start), shape, covars_prior=0, **options)
        peer.means_, peer.covars_ = emissions.means.copy(), emissions.variances.copy()
    peer.startprob_, peer.transmat_ = model.start.copy(), model.transitions.copy()
    return peer


def draw(model, lengths):
    sequences = [model.sample(length, seed=length)[1] for length in lengths]
    return sequences, np.concatenate(sequences).reshape(sum(lengths), -1)


@pytest.mark.parametrize("states", [1, 3, 4, 5, 16, 17, 70])
@pytest.mark.parametrize("kind", ["categorical", "diagonal", "full", "mixture", "full mixture"])
def test_inference(random_model, kind, states):
    model, lengths = random_model(kind, states), [120, 1, 30]
    peer, (sequences, joined) = as_peer(model, kind), draw(model, lengths)
    assert_allclose(model.log_likelihood_each(sequences).sum(), peer.score(joined, lengths))
    smoothed = np.concatenate(model.smooth_each(sequences))
    assert_allclose(smoothed, peer.predict_proba(joined, lengths), rtol=1e-8)
    paths, scores = zip(*model.viterbi_each(sequences), strict=True)
    score, path = peer.decode(joined, lengths)
    assert_allclose(sum(scores), score, rtol=1e-12)
    assert (np.concatenate(paths) == path).all()
    assert_allclose(model.stationary(), peer.get_stationary_distribution(), rtol=1e-8)


@pytest.mark.parametrize("states", [3, 9])
@pytest.mark.parametrize("kind", ["categorical", "diagonal", "full"])
def test_training(random_model, kind, states):
    model, lengths = random_model(kind, states), [400, 1, 300]
    sequences, joined = draw(model, lengths)
    fit, peer = model.fit(sequences, iterations=3), as_peer(model, kind).fit(joined, lengths)
    assert_allclose(fit.log_likelihoods, [*peer.monitor_.history, peer.score(joined, lengths)])
    assert_allclose(fit.model.start, peer.startprob_, atol=1e-9)
    assert_allclose(fit.model.transitions, peer.transmat_, atol=1e-9)
    if kind == "categorical":
        assert_allclose(fit.model.emissions.probabilities, peer.emissionprob_, atol=1e-9)
    else:
        assert_allclose(fit.model.emissions.means, peer.means_, atol=1e-9)


def test_mixture_weights_and_means_after_one_pass(random_model):
    model = random_model("mixture")
    sequences, joined = draw(model, [500])
    peer = as_peer(model, "mixture").set_params(n_iter=1).fit(joined)
    learnt = model.fit(sequences, iterations=1).model.emissions
    assert_allclose(learnt.weights, peer.weights_, atol=1e-9)
    assert_allclose(learnt.means, peer.means_, atol=1e-9)
