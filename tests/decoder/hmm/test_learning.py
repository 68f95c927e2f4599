"""Baum-Welch and counting."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

from phonotrellis import HMM, Categorical, Gaussian, PhonotrellisError

TRUTH = HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], Gaussian([[0, 5], [3, 1]], [[1, 2], [1, 0.5]]))


def with_gaps(sequence, random):
    if isinstance(sequence, list):
        return [None if random.random() < 0.2 else step for step in sequence]
    return np.where(random.random(sequence.shape) < 0.2, np.nan, sequence)


@pytest.mark.parametrize("floors", [{}, {"probability_floor": 0.2, "variance_floor": 1.5}])
@pytest.mark.parametrize("gaps", [False, True])
def test_each_pass_raises_the_likelihood_in_any_order(random_model, kind, gaps, floors):
    source, random = random_model(kind, seed=1), np.random.default_rng(0)
    sequences = [source.sample(length, seed=length)[1] for length in (80, 1, 0, 40, 60)]
    if gaps:
        sequences = [with_gaps(sequence, random) for sequence in sequences]
    fit = random_model(kind).fit(sequences, iterations=12, **floors)
    assert (np.diff(fit.log_likelihoods) > 0).all()
    assert_allclose(fit.log_likelihoods[-1], fit.model.log_likelihood_each(sequences).sum())
    again = random_model(kind).fit(sequences[::-1], iterations=12, **floors)
    assert again.log_likelihoods == fit.log_likelihoods
    assert_array_equal(again.model.transitions, fit.model.transitions)


@pytest.mark.parametrize("emissions", ["gaussian", "full"])
def test_learning_from_nothing_finds_the_truth(emissions):
    sequences = [TRUTH.sample(300, seed=seed)[1] for seed in range(10)]
    fit = HMM.learn(sequences, 2, emissions)
    order = np.argsort(fit.model.emissions.means[:, 0])
    assert fit.converged
    assert_allclose(fit.model.emissions.means[order], TRUTH.emissions.means, atol=0.1)
    assert_allclose(fit.model.transitions[np.ix_(order, order)], TRUTH.transitions, atol=0.03)
    assert HMM.learn(sequences[::-1], 2, emissions).log_likelihoods == fit.log_likelihoods


def test_learning_names_sensors_mixtures_and_actions(random_model, never_falls):
    source = random_model("sensors", 2)
    source = replace(source, transitions={"stay": np.eye(2), "mix": source.transitions})
    actions = [["stay", "mix"] * 300]
    sequences = [source.sample(601, actions=actions[0], seed=0)[1]]
    kinds = {"a": "categorical", "b": "full"}
    fit = HMM.learn(
        sequences, "xy", kinds, components=2, actions=actions, iterations=30, restarts=1
    )
    assert never_falls(fit)
    assert fit.log_likelihoods[-1] > source.log_likelihood(sequences[0], actions=actions[0])
    assert fit.model.transitions["stay"].trace() > fit.model.transitions["mix"].trace()


def test_restarts_escape_a_symmetric_start():
    stuck = HMM([0.5, 0.5], np.full((2, 2), 0.5), Categorical(np.full((2, 2), 0.5), symbols="ab"))
    assert_allclose(stuck.fit(["ab" * 50]).log_likelihoods[-1], 100 * np.log(0.5))
    assert stuck.fit(["ab" * 50], restarts=3).log_likelihoods[-1] > -0.01


def test_converged_differs_from_out_of_iterations():
    sequences = [TRUTH.sample(200, seed=0)[1]]
    short, full = TRUTH.fit(sequences, iterations=1), TRUTH.fit(sequences)
    assert (short.converged, len(short.log_likelihoods), full.converged) == (False, 2, True)


@pytest.mark.parametrize("components", [1, 2])
@pytest.mark.parametrize("emissions", ["gaussian", "full"])
@pytest.mark.parametrize(
    "values",
    [
        np.column_stack([np.random.default_rng(0).normal(size=50), np.full(50, 0.1)]),
        np.array([0.0, 1.0] * 25),
        np.full(50, 1e9),
        np.array([[1.0, 2.0]]),
        np.column_stack([np.arange(50.0), 2 * np.arange(50.0)]),
        np.column_stack([np.arange(50.0), np.full(50, np.nan)]),
    ],
    ids=["constant feature", "two values", "one value", "one step", "collinear", "never observed"],
)
def test_degenerate_data_gives_finite_parameters(values, emissions, components, never_falls):
    fit = HMM.learn([values], 5, emissions, components=components, restarts=1, iterations=25)
    assert never_falls(fit)
    assert np.isfinite(fit.model.smooth(values)).all()


def test_a_state_never_visited_keeps_its_parameters(random_model, kind, never_falls):
    model = replace(random_model(kind), start=[0.5, 0.5, 0], transitions=[[0.5, 0.5, 0]] * 3)
    observations = model.sample(100, seed=0)[1]
    fit = model.fit([observations], iterations=5)
    assert never_falls(fit)
    assert_array_equal(fit.model.transitions[:, 2], 0)
    assert_array_equal(fit.model.transitions[2], model.transitions[2])
    third = {"start": [0, 0, 1], "transitions": np.eye(3)}
    before, after = (replace(m, **third).log_likelihood(observations) for m in (model, fit.model))
    assert np.isclose(after, before) != ("tied" in kind)  # A tied covariance is every state's.


@pytest.mark.parametrize("name", ["start", "transitions", "weights", "means", "variances"])
def test_fixed_parameters_stay_through_restarts(random_model, name, never_falls):
    model = random_model("mixture")
    fit = model.fit([model.sample(200, seed=0)[1]], fixed=name, iterations=4, restarts=2)
    assert never_falls(fit)
    before, after = (vars(each) | vars(each.emissions) for each in (model, fit.model))
    for table in ("start", "transitions", "weights", "means", "variances"):
        assert np.array_equal(before[table], after[table]) == (table == name)


def test_floors():
    model = HMM([1], [[1]], Categorical([[0.25, 0.25, 0.25, 0.25, 0]]))
    learnt = model.fit([[0] * 79 + [1] * 10 + [2] * 11], probability_floor=0.1).model
    assert_allclose(learnt.emissions.probabilities, [[0.7, 0.1, 0.1, 0.1, 0]])
    learnt = HMM.learn([[0, 0.1, 0.2]], 1, "gaussian", variance_floor=2).model
    assert_allclose(learnt.emissions.variances, 2)


def test_full_covariance_with_gaps_reaches_the_maximum():
    random = np.random.default_rng(0)
    values = with_gaps(random.multivariate_normal([1, 2], [[2, 1], [1, 1]], 60), random)

    def loss(free):
        root = np.array([[free[2], 0], free[3:]])
        return -HMM([1], [[1]], Gaussian([free[:2]], [root @ root.T])).log_likelihood(values)

    counted = HMM.from_labels([values], [[0] * 60], "full")
    assert_allclose(-counted.log_likelihood(values), minimize(loss, [1, 2, 1, 1, 1]).fun, rtol=1e-6)


def test_counting_from_labels():
    words, tags = [["the", "dog", "runs"], ["dog", "runs"], ["the", "runs"]], ["DNV", "NV", "DN"]
    model = HMM.from_labels(words, tags, "categorical")
    assert (model.states, model.emissions.symbols) == (tuple("DNV"), ("dog", "runs", "the"))
    assert_allclose(model.start, [2 / 3, 1 / 3, 0])
    assert_allclose(model.transitions, [[0, 1, 0], [0, 0, 1], [1 / 3] * 3])
    assert_allclose(model.emissions.probabilities[1], [2 / 3, 1 / 3, 0])
    smoothed = HMM.from_labels(words, tags, "categorical", pseudocount=1)
    assert_allclose(smoothed.transitions[0], [0.2, 0.6, 0.2])
    acted = HMM.from_labels(words, tags, "categorical", actions=["ab", "b", "a"])
    assert_allclose(acted.transitions["b"][:2], [[1 / 3] * 3, [0, 0, 1]])
    with pytest.raises(PhonotrellisError, match="sequence 1: step 1 has no label"):
        HMM.from_labels(words, ["DNV", ["N", None], "DN"], "categorical")


def test_counting_gaussians_equals_baum_welch_with_every_label():
    path, values = TRUTH.sample(200, seed=0)
    values += 1e7
    counted = HMM.from_labels([values], [path], "gaussian")
    assert_allclose(counted.emissions.variances, [values[path == s].var(0) for s in (0, 1)])
    learnt = TRUTH.fit([values], labels=[path]).model
    assert_allclose(learnt.emissions.variances, counted.emissions.variances)
    assert_allclose(learnt.transitions, counted.transitions)


@pytest.mark.parametrize("names", [("low", "high"), ("high", "low")])
def test_a_few_labels_decide_which_state_is_which(names, never_falls):
    path, values = TRUTH.sample(500, seed=0)
    labels = [("low", "high")[state] if step % 50 == 0 else None for step, state in enumerate(path)]
    fit = HMM.learn([values, values[:9]], names, "gaussian", labels=[labels, None], restarts=0)
    assert never_falls(fit)
    assert_allclose(fit.model.emissions.means[names.index("high")], [3, 1], atol=0.2)
