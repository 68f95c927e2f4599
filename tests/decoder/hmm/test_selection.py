"""Priors, information criteria, the choice of a number of states, and threads."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from phonotrellis import HMM, Categorical, Dirichlet, LogLikelihoods, PhonotrellisError, Poisson

MOVES = np.eye(3) * 0.85 + 0.05
COUNTS = HMM([0.2, 0.3, 0.5], MOVES, Poisson([2, 10, 25]))


def test_the_least_bic_finds_the_number_of_states():
    counts = COUNTS.sample(400, seed=0)[1]
    fit = HMM.learn([counts], states=range(1, 5), emissions="poisson", restarts=1, iterations=50)
    assert [each.parameters for each in fit.candidates.values()] == [1, 5, 11, 19]
    assert (len(fit.model.start), fit.bic) == (3, fit.candidates[3].bic)
    total = fit.model.log_likelihood(counts)
    assert_allclose([fit.aic, fit.bic], [22 - 2 * total, 11 * np.log(400) - 2 * total])
    alone = HMM.learn([counts], 3, "poisson", restarts=1, iterations=50)
    assert alone.log_likelihoods == fit.log_likelihoods


@pytest.mark.parametrize("emissions", ["gaussian", "full", "spherical", ["gaussian"]], ids=str)
def test_a_choice_that_rests_on_a_collapsed_variance_is_warned_of(emissions, caplog):
    noise = np.random.default_rng(0).normal(size=(100, 1))
    rainfall, briefly = np.maximum(noise, 0), {"restarts": 0, "iterations": 40}
    HMM.learn([noise], range(1, 3), emissions, **briefly)
    HMM.learn([rainfall], range(1, 3), emissions, variance_floor=0.01, **briefly)
    assert "collapsed" not in caplog.text
    HMM.learn([rainfall], range(1, 3), emissions, **briefly)
    assert "with 2 states a variance has collapsed" in caplog.text


def test_zeros_fixed_tables_and_missing_steps_are_not_counted():
    model = HMM([1, 0], [[0.5, 0.5], [0, 1]], Categorical([[0.5, 0.5, 0], [0.2, 0.3, 0.5]]))
    sequences = [[0, None, 1, 2]]
    assert (model.fit(sequences).parameters, model.fit(sequences).steps) == (4, 3)
    assert model.fit(sequences, fixed="emissions").parameters == 1
    assert (
        replace(model, transitions=sparse.csr_array(model.transitions)).fit(sequences).parameters
        == 4
    )


def test_the_posterior_never_falls(random_model, kind, never_falls):
    sequences = [random_model(kind, seed=1).sample(40, seed=seed)[1] for seed in range(2)]
    model = random_model(kind)
    has_table = model.emissions.parameter_counts().keys() & {"probabilities", "weights"}
    prior = Dirichlet(
        start=3, transitions=2, stickiness=[30, 0, 5], emissions=9 if has_table else 1
    )
    fit = model.fit(sequences, prior=prior, iterations=15)
    assert never_falls(fit) and fit.log_posteriors[-1] < fit.log_likelihoods[-1]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_prior_adds_counts_but_not_to_zeros(form):
    moves = form([[0.5, 0.5, 0], [0.3, 0.3, 0.4], [0, 0.5, 0.5]])
    model = HMM([0.5, 0.5, 0], moves, Categorical(np.eye(3)))
    fit = model.fit([[0, 0, 1, 0, 1]], prior=Dirichlet(start=2, transitions=2, stickiness=3))
    expected = [[5 / 8, 3 / 8, 0], [2 / 7, 4 / 7, 1 / 7], [0, 1 / 5, 4 / 5]]
    assert_allclose(sparse.csr_array(fit.model.transitions).toarray(), expected)
    assert_allclose(fit.model.start, [2 / 3, 1 / 3, 0])


@pytest.mark.parametrize("kind", ["categorical", "full", "gamma"])
def test_any_number_of_threads_gives_the_same_bits(random_model, kind):
    model = random_model(kind)
    cuts = np.sort(np.random.default_rng(0).integers(50_000, size=30))
    sequences = [*np.split(model.sample(50_000, seed=0)[1], cuts), []]

    def results(jobs):
        fits = [model.fit(sequences, iterations=2, restarts=runs, jobs=jobs) for runs in (0, 2)]
        queries = model.log_likelihood_each, model.smooth_each, model.viterbi_each
        learnt = [(fit.log_likelihoods, fit.model.transitions) for fit in fits]
        return learnt, [query(sequences, jobs=jobs) for query in queries]

    one = results(1)
    assert_equal(results(5), one)
    assert_allclose(one[1][0], [model.log_likelihood(each) for each in sequences])
    assert_allclose(one[0][0][0][0], one[1][0].sum())
    assert_array_equal(one[1][2][-2][0], model.viterbi(sequences[-2])[0])


@pytest.mark.parametrize(("count", "restarts"), [(1, 1), (2, 0)])
def test_restarts_and_sequences_run_at_once(count, restarts):
    both = threading.Barrier(2, timeout=60)

    class Waiting(LogLikelihoods):
        def score(self, values):
            both.wait()
            return values

    model = replace(COUNTS, emissions=Waiting())
    fit = model.fit([np.zeros((30_000, 3))] * count, restarts=restarts, iterations=1, jobs=2)
    assert_allclose(fit.log_likelihoods, 0, atol=1e-9)


def test_an_error_in_a_later_shard_names_its_sequence_and_restores_the_threads():
    sequences = [np.ones(20_000, int) * (number == 4) for number in range(6)]
    model = replace(COUNTS, emissions=Poisson([0, 0, 0]))
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        for call in (model.smooth_each, model.fit):
            with pytest.raises(PhonotrellisError, match=r"^sequence 4: step 0"):
                call(sequences, jobs=3)
        assert threadpool_info() == before
