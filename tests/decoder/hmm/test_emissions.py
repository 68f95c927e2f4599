"""Observations as users bring them: named, missing, masked, from several sensors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal, norm

from phonotrellis import HMM, Categorical, Gaussian, LogLikelihoods, PhonotrellisError, Sensors

START, MOVES, TABLE = [0.5, 0.5], [[0.7, 0.3], [0.2, 0.8]], np.array([[0.9, 0.1], [0.2, 0.8]])


def beliefs(emissions, observations):
    return HMM(START, MOVES, emissions).smooth(observations)


@pytest.mark.parametrize(
    "observations",
    [
        (1, 0, 1),
        [1.0, 0.0, 1.0],
        [True, False, True],
        np.array([True, False, True]),
        np.array([[1], [0], [1]], np.uint8),
        np.array([1, 9, 0, 9, 1])[::2],
        np.frombuffer(np.array([1, 0, 1]).tobytes(), int),
        "yny",
        np.array(["y", "n", "y"]),
    ],
)
def test_every_spelling_of_symbols(observations):
    expected = beliefs(LogLikelihoods(), np.log(TABLE.T[[1, 0, 1]]))
    assert_allclose(beliefs(Categorical(TABLE, symbols="ny"), observations), expected)


def test_numbers_as_names_are_never_positions():
    model = HMM(START, MOVES, Categorical(TABLE, symbols=[1, 2]), states=[1, 0])
    assert_allclose(model.smooth(np.array([2, 1])), beliefs(Categorical(TABLE), [1, 0]))
    with pytest.raises(PhonotrellisError, match="step 1: unknown symbol 0"):
        model.filter([1, 0])
    path, score = model.viterbi([1, 1])
    assert (list(path), model.names(path)) == ([0, 0], [1, 1])
    assert_allclose([model.log_joint(each, [1, 1]) for each in (path, [1, 1])], score)


def test_a_missing_step_is_summed_over():
    model = HMM(START, MOVES, Categorical(TABLE))
    expected = np.logaddexp(*model.log_likelihood_each([[1, 0, 0], [1, 1, 0]]))
    masked = np.ma.masked_equal([1, 7, 0], 7)
    for gappy in ([1, None, 0], np.array([1, np.nan, 0]), masked):
        assert_allclose(model.log_likelihood(gappy), expected)
        assert_allclose(model.log_likelihood_each([gappy, gappy]), expected)


def test_missing_steps_only_move_the_belief(random_model, kind):
    model = random_model(kind)
    seen = list(model.sample(3, seed=0)[1])
    assert_allclose(model.filter([*seen, None, None])[-1], model.predict(seen, steps=2))
    assert_allclose(model.log_likelihood([None, None]), 0, atol=1e-14)
    tracker = model.tracker()
    gappy = [None, *seen, None]
    assert_allclose([tracker.step(each) for each in gappy], model.filter(gappy))


def test_empty_and_uneven_batches(random_model, kind):
    model = random_model(kind)
    sequences = [model.sample(length, seed=length)[1] for length in (3, 0, 1, 7)]
    for name in ("log_likelihood", "filter", "smooth"):
        for found, sequence in zip(
            getattr(model, f"{name}_each")(sequences), sequences, strict=True
        ):
            assert_allclose(found, getattr(model, name)(sequence))
    assert [len(path) for path, _ in model.viterbi_each(sequences)] == [3, 0, 1, 7]
    assert model.smooth([]).shape == model.smooth([], lag=1).shape == (0, 3)
    assert model.viterbi_each([]) == model.smooth_each([]) == []
    assert model.log_likelihood([]) == model.viterbi([])[1] == model.log_joint([], []) == 0


@pytest.mark.parametrize("kind", ["diagonal", "full"])
def test_missing_dimensions_are_marginalised(random_model, kind):
    gaussian = random_model(kind).emissions
    values = np.array([[1, np.nan, 2], [np.nan, 0, np.nan], [1, 2, 3], [0, np.nan, -1]])
    scores = np.zeros((4, 3))
    for step, state in np.ndindex(scores.shape):
        seen, variance = ~np.isnan(values[step]), gaussian.variances[state]
        covariance = (variance if kind == "full" else np.diag(variance))[np.ix_(seen, seen)]
        density = multivariate_normal(gaussian.means[state, seen], covariance)
        scores[step, state] = density.logpdf(values[step, seen])
    assert_allclose(gaussian.score(values), scores)


def test_a_narrow_gaussian_far_from_zero():
    model = HMM([1], [[1]], Gaussian([1e9], [1e-4]))
    assert_allclose(model.log_likelihood([1e9 + 0.03125]), norm(0, 0.01).logpdf(0.03125))


def test_sensors_multiply():
    poisson = LogLikelihoods(lambda counts: np.outer(counts, np.log([1, 4])) - [1, 4])
    parts = {
        "door": Categorical(TABLE, symbols="ny"),
        "heat": Gaussian([0, 2], [1, 4]),
        "n": poisson,
    }
    scores = np.log(TABLE.T[[1, 0]]) + poisson.function([3, 0])
    scores[0] += norm([0, 2], [1, 2]).logpdf(1.5)
    expected = beliefs(LogLikelihoods(), scores)
    steps = [{"door": "y", "heat": 1.5, "n": 3}, {"n": 0, "door": "n"}]
    assert_allclose(beliefs(Sensors(parts), steps), expected)
    frame = type("Frame", (dict,), {"columns": property(dict.keys)})
    steps = frame(n=[3, 0], heat=[1.5, np.nan], door=["y", "n"])
    assert_allclose(beliefs(Sensors(parts), steps), expected)
    table = np.array([[1, 1.5, 3], [0, np.nan, 0]])
    for steps in (table, [("y", 1.5, 3), ("n", None, 0)]):
        assert_allclose(beliefs(Sensors(list(parts.values())), steps), expected)


def test_a_function_sees_each_sequence_alone():
    model = HMM(START, MOVES, LogLikelihoods(lambda steps: np.full((len(steps), 2), -len(steps))))
    assert_allclose(model.log_likelihood_each([[0, 0], [0, 0, 0]]), [-4, -9])


@pytest.mark.parametrize(
    "kind", ["categorical", "diagonal", "full", "full mixture", "tied", "spherical", "poisson"]
)
def test_samples_match_the_forecast(random_model, kind):
    model = random_model(kind)
    path, drawn = model.sample(100_000, seed=0)
    pairs = np.bincount(3 * path[:-1] + path[1:]).reshape(3, 3)
    assert_allclose(pairs / pairs.sum(axis=1, keepdims=True), model.transitions, atol=0.015)
    forecast = model.predict_observation(drawn[:5], steps=10**15)
    if kind == "categorical":
        assert_allclose(np.bincount(drawn) / len(drawn), forecast, atol=0.01)
    else:
        assert_allclose(drawn.mean(axis=0), forecast.mean, atol=0.06)
        assert_allclose(np.cov(drawn.T), forecast.covariance, atol=0.15)


def test_sampling_follows_the_actions():
    model = HMM([1, 0], {"stay": np.eye(2), "swap": 1 - np.eye(2)}, Categorical(np.eye(2)))
    assert list(model.sample(4, actions=["swap", "stay", "swap"])[1]) == [0, 1, 1, 0]


def test_the_two_updates_on_their_own():
    tracker = HMM(START, MOVES, Categorical(TABLE)).tracker(belief=[0.1, 0.9])
    assert_allclose(tracker.advance(), [0.25, 0.75])
    assert_allclose(tracker.observe(0), [0.6, 0.4])
    assert_allclose(tracker.observe(1), np.array([0.06, 0.32]) / 0.38)
    assert tracker.time == 1


def test_likeliest_states_can_be_an_impossible_path():
    moves = [[0, 1, 0], [0, 0, 1], [0, 0, 1]]
    model = HMM([0.4, 0.3, 0.3], moves, Categorical([[1]] * 3))
    assert list(model.viterbi([0, 0])[0]) == [0, 1]
    assert model.log_joint(model.likeliest_states([0, 0]), [0, 0]) == -np.inf
