"""No floors, no underflow and no drift, however long the data or wide its range."""

import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import logsumexp

from phonotrellis import HMM, Categorical, Gaussian, LogLikelihoods, PhonotrellisError
from phonotrellis.decoder.hmm.emissions.base import Table
from phonotrellis.decoder.hmm.kernels import logs

layouts = pytest.mark.parametrize("layout", [np.array, sparse.csr_array])


@layouts
def test_reachable_state_far_less_likely_than_an_unreachable_one(layout):
    model = HMM([1, 0], layout(np.eye(2)), LogLikelihoods())
    scores = [[-2000, 0]] * 3
    assert model.log_likelihood(scores) == -6000
    assert model.filter(scores).tolist() == model.smooth(scores).tolist() == [[1, 0]] * 3
    assert model.viterbi(scores)[1] == -6000


@layouts
def test_a_state_left_far_behind_can_come_back(layout):
    model = HMM([0.5, 0.5], layout(np.eye(2)), LogLikelihoods())
    for scores in ([[-2000, 0], [0, -2001]], [[-1, 0]] * 2000 + [[0, -1]] * 2001):
        share = 1 / (1 + math.exp(-1))
        assert_allclose(model.smooth(scores)[0], [share, 1 - share], rtol=1e-9)
        assert_allclose(model.log_likelihood(scores), math.log(0.5 / share) - 2000, rtol=1e-14)
        tracker = model.tracker()
        assert_allclose([tracker.step(row) for row in scores], model.filter(scores), atol=1e-12)


def test_a_huge_score_shared_by_all_states_changes_no_belief():
    model = HMM([0.3, 0.7], sparse.eye_array(2), LogLikelihoods())
    assert_allclose(model.smooth([[-1e18, -1e18]] * 2), [[0.3, 0.7]] * 2, rtol=1e-14)


@layouts
def test_impossible_observation(layout):
    model = HMM([1, 0], layout(np.eye(2)), Categorical([[1, 0], [0, 1]]))
    assert model.log_likelihood([0, 0, 1, 0]) == -np.inf
    assert model.log_likelihood_each([[0], [1], [0]]).tolist() == [0, -np.inf, 0]
    for query in (model.filter_each, model.smooth_each, model.viterbi_each, model.fit):
        with pytest.raises(PhonotrellisError, match=r"^sequence 0: step 2: .*impossible"):
            query([[0, 0, 1, 0], [0]])
    tracker = model.tracker()
    tracker.step(0)
    with pytest.raises(PhonotrellisError, match=r"^step 1: .*impossible"):
        tracker.step(1)
    assert (tracker.time, tracker.log_likelihood, tracker.step(0).tolist()) == (0, 0, [1, 0])


@layouts
def test_a_million_steps_neither_underflow_nor_drift(layout):
    """When every row of the transitions is the same, each step has a closed form."""
    prior, sensor = np.array([0.3, 0.7]), np.array([[0.9, 0.1], [0.2, 0.8]])
    model = HMM(prior, layout(np.array([prior, prior])), Categorical(sensor))
    symbols = np.random.default_rng(0).integers(2, size=1_000_000)
    joint = (prior * sensor.T)[symbols]
    assert_allclose(model.log_likelihood(symbols), math.fsum(np.log(joint.sum(1))), rtol=1e-14)
    assert_allclose(model.smooth(symbols), joint / joint.sum(1, keepdims=True), rtol=1e-13)
    path, score = model.viterbi(symbols)
    assert (path == joint.argmax(1)).all()
    assert_allclose(score, math.fsum(np.log(joint.max(1))), rtol=1e-10)


@pytest.mark.parametrize("seed", range(60))
def test_fast_kernels_give_up_before_they_go_wrong(seed, rows):
    """Batches that straddle the edge of the range, against plain log-sum-exp."""
    random = np.random.default_rng(seed)
    states = random.choice([2, 3, 5, 17, 33])
    shape = {"zeros": random.choice([0, 0.5, 0.9]), "nats": random.choice([0, 100, 400, 740])}
    start, transitions = rows(random, states, **shape), rows(random, states, states, **shape)
    sequences = [random.normal(0, spread, (25, states)) for spread in (1, 5, 20, 50, 100, 300, 1)]
    model = HMM(start, transitions, LogLikelihoods())
    with np.errstate(divide="ignore"):
        forward, arcs = [np.log(start)], np.log(transitions)
    scores, backward = np.stack(sequences, axis=1), [np.zeros((len(sequences), states))]
    for early, late in zip(scores[:-1], scores[:0:-1], strict=True):
        forward.append(logsumexp((forward[-1] + early)[:, :, None] + arcs, axis=1))
        backward.insert(0, logsumexp((backward[0] + late)[:, None, :] + arcs, axis=2))
    joint = np.stack(np.broadcast_arrays(*forward)) + scores + backward
    totals = logsumexp(joint[0], axis=1)
    assert_allclose(model.log_likelihood_each(sequences), totals, rtol=1e-12, atol=1e-10)
    smoothed = np.stack(model.smooth_each(sequences), axis=1)
    assert_allclose(smoothed, np.exp(joint - totals[:, None]), rtol=1e-9, atol=1e-60)
    twin = HMM(start, sparse.csr_array(transitions), LogLikelihoods())
    fast, slow = (each.fit(sequences, iterations=1).model.transitions for each in (model, twin))
    visited = smoothed[:-1].sum(axis=(0, 1)) > 1e-30
    assert_allclose(fast[visited], slow.toarray()[visited], rtol=1e-8, atol=1e-25)


def test_distant_gaussians_and_true_zeros_stay_on_the_fast_path(monkeypatch):
    monkeypatch.setattr(logs, "forward", None)
    distant = HMM([1, 0], [[0.9, 0.1], [0.1, 0.9]], Gaussian([0, 1000], [1, 1]))
    periodic = HMM([1, 0], [[0, 1], [1, 0]], Categorical([[0.9, 0.1], [0.2, 0.8]]))
    for model in (distant, periodic):
        path, observations = model.sample(5000, seed=0)
        assert (model.likeliest_states(observations) == path).all()


def left_to_right(states, emissions):
    transitions = 0.995 * np.eye(states) + 0.005 * np.eye(states, k=1)
    transitions[-1, -1] = 1
    return [
        HMM(np.eye(states)[0], kind(transitions), emissions)
        for kind in (np.array, sparse.csr_array)
    ]


@pytest.mark.parametrize("states", [2, 4, 9])
def test_states_left_behind_for_good_stay_on_the_fast_path(monkeypatch, states):
    model, twin = left_to_right(states, Gaussian(np.arange(states), np.ones(states)))
    _, observations = model.sample(3000, seed=0)
    assert (twin.log_forward(observations)[-1] - twin.log_likelihood(observations)).min() < -800
    queries = HMM.log_likelihood, HMM.filter, HMM.smooth
    expected = [query(twin, observations) for query in queries]
    learnt = twin.fit([observations], iterations=1).model.transitions.toarray()
    monkeypatch.setattr(logs, "forward", None)
    for query, answer in zip(queries, expected, strict=True):
        assert_allclose(query(model, observations), answer, rtol=1e-9, atol=1e-60)
    fit = model.fit([observations], iterations=1)
    assert_allclose(fit.model.transitions, learnt, rtol=1e-8, atol=1e-60)


@pytest.mark.parametrize("states", [2, 6])
@pytest.mark.parametrize("back", range(0, 701, 35))
def test_a_dropped_state_is_noticed_however_far_it_comes_back(states, back):
    """The first state loses 500 nats to the last, and then wins some or all of them again."""
    scores = np.full((500 + back, states), -1.0)
    scores[:500, -1] = scores[500:, 0] = 0
    model, twin = left_to_right(states, LogLikelihoods())
    for query in HMM.log_likelihood, HMM.filter, HMM.smooth:
        assert_allclose(query(model, scores), query(twin, scores), rtol=1e-9, atol=1e-60)


def test_vectorised_exponential():
    exponents = np.linspace([0, -1e-9], [0, -699], 20_001)
    assert_allclose(Table(exponents).scaled[0], np.exp(exponents), rtol=5e-16)


def test_a_sparse_chain_of_100_000_states_is_never_made_dense():
    states = 100_000
    ring = sum(sparse.eye_array(states, k=k) for k in (0, 1, 1 - states)) / 2
    model = HMM(np.eye(1, states)[0], ring, Categorical(np.full((states, 2), 0.5)))
    binomial = [math.comb(10, heads) / 2**10 for heads in range(11)]
    assert_allclose(model.smooth([0] * 11)[-1, :11], binomial)
    assert_allclose(model.predict([0], steps=10)[:11], binomial)
    assert_allclose(model.viterbi([0] * 11)[1], 21 * math.log(0.5))
    assert model.fit([[0, 1, 1]], iterations=1).model.transitions.nnz == 2 * states


def test_a_tracker_keeps_constant_memory(random_model):
    tracker = random_model("categorical").tracker(lag=3)
    tracker.step(0), tracker.step(0)
    tracemalloc.start()
    for _ in range(2000):
        tracker.step(1)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 20_000


def test_many_sequences_in_lockstep_hand_over_those_that_lose_range(rows):
    random = np.random.default_rng(0)
    model = HMM(np.eye(100)[0], rows(random, 100, 100), LogLikelihoods())
    sequences = [random.normal(0, 3, (length % 4, 100)) for length in range(60)]
    sequences[3][0, 0] = -2000  # The only state that can be reached is far behind the rest.
    for name in ("log_likelihood", "filter", "smooth"):
        each = getattr(model, f"{name}_each")(sequences)
        for found, sequence in zip(each, sequences, strict=True):
            assert_allclose(found, getattr(model, name)(sequence))
    in_logs = HMM(model.start, sparse.csr_array(model.transitions), LogLikelihoods())
    found, expected = (each.fit(sequences, iterations=1).model for each in (model, in_logs))
    assert_allclose(found.transitions, expected.transitions.toarray())
    sequences[3][1] = -np.inf
    assert model.log_likelihood_each(sequences)[3] == -np.inf
    with pytest.raises(PhonotrellisError, match="sequence 3: step 1"):
        model.smooth_each(sequences)
