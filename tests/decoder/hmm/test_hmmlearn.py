"""Agreement with hmmlearn, an independent implementation, at sizes past enumeration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from phonotrellis import Dirichlet

peers = pytest.importorskip("hmmlearn.hmm")
TRAINED = ["categorical", "diagonal", "full", "tied", "spherical", "poisson"]


def as_peer(model, kind):
    emissions, options = model.emissions, {"init_params": "", "n_iter": 3, "tol": -1}
    shape = next((each for each in ("full", "tied", "spherical") if each in kind), "diag")
    if kind == "categorical":
        peer = peers.CategoricalHMM(len(model.start), **options)
        peer.emissionprob_ = emissions.probabilities.copy()
    elif kind == "poisson":
        peer = peers.PoissonHMM(len(model.start), **options)
        peer.lambdas_ = emissions.rates.copy()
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
@pytest.mark.parametrize("kind", [*TRAINED, "mixture", "full mixture", "spherical mixture"])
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
@pytest.mark.parametrize("kind", TRAINED)
def test_training(random_model, kind, states):
    model, lengths = random_model(kind, states), [400, 1, 300]
    sequences, joined = draw(model, lengths)
    fit, peer = model.fit(sequences, iterations=3), as_peer(model, kind).fit(joined, lengths)
    assert_allclose(fit.log_likelihoods, [*peer.monitor_.history, peer.score(joined, lengths)])
    assert_allclose(fit.model.start, peer.startprob_, atol=1e-9)
    assert_allclose(fit.model.transitions, peer.transmat_, atol=1e-9)
    if kind == "categorical":
        assert_allclose(fit.model.emissions.probabilities, peer.emissionprob_, atol=1e-9)
    elif kind == "poisson":
        assert_allclose(fit.model.emissions.rates, peer.lambdas_)
    else:
        assert_allclose(fit.model.emissions.means, peer.means_, atol=1e-9)
    assert_allclose([fit.aic, fit.bic], [peer.aic(joined, lengths), peer.bic(joined, lengths)])


def test_training_under_dirichlet_and_sticky_priors(random_model):
    model = random_model("categorical")
    sequences, joined = draw(model, [60, 30])
    prior = Dirichlet(start=2, transitions=1.5, stickiness=7, emissions=[1, 2, 3, 4])
    learnt = model.fit(sequences, prior=prior, iterations=3, tolerance=-1).model
    peer = as_peer(model, "categorical").set_params(
        startprob_prior=2, transmat_prior=1.5 + 7 * np.eye(3), emissionprob_prior=np.arange(1, 5)
    )
    peer.set_params(tol=-np.inf).fit(joined, [60, 30])
    assert_allclose(learnt.start, peer.startprob_)
    assert_allclose(learnt.transitions, peer.transmat_)
    assert_allclose(learnt.emissions.probabilities, peer.emissionprob_)


@pytest.mark.parametrize("kind", ["categorical", "diagonal"])
def test_many_sequences_of_a_large_model(random_model, kind):
    model, lengths = random_model(kind, 110), [*range(1, 9)] * 30
    sequences, joined = draw(model, lengths)
    peer = as_peer(model, kind).set_params(n_iter=1, implementation="scaling")
    assert_allclose(model.log_likelihood_each(sequences).sum(), peer.score(joined, lengths))
    smoothed = np.concatenate(model.smooth_each(sequences))
    assert_allclose(smoothed, peer.predict_proba(joined, lengths))
    learnt = model.fit(sequences, iterations=1).model
    assert_allclose(learnt.transitions, peer.fit(joined, lengths).transmat_, atol=1e-9)


def test_mixture_weights_and_means_after_one_pass(random_model):
    model = random_model("mixture")
    sequences, joined = draw(model, [500])
    peer = as_peer(model, "mixture").set_params(n_iter=1).fit(joined)
    learnt = model.fit(sequences, iterations=1).model.emissions
    assert_allclose(learnt.weights, peer.weights_, atol=1e-9)
    assert_allclose(learnt.means, peer.means_, atol=1e-9)
