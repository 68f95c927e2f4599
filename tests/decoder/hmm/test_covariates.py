"""Regressions on covariates and on earlier observations, and transitions that depend on them."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal

from phonotrellis import (
    HMM,
    Categorical,
    Gaussian,
    GaussianRegression,
    LogisticTransitions,
    LogLikelihoods,
    Poisson,
    SemiMarkovHMM,
    Sensors,
    load_hmm,
    save_hmm,
)

START, MOVES = [0.5, 0.5], np.array([[0.9, 0.1], [0.2, 0.8]])
LOGISTIC = LogisticTransitions([[0, -2], [-1.5, 0]], [[0, 1.0], [-0.8, 0]])
SWITCHING = GaussianRegression(
    [0, 1], [0.3, 1], coefficients=[[2], [-1]], autoregression=[[0.6, -0.2], [-0.3, 0.1]]
)


def everything(seed, states=3):
    """A model with every dependence at once, 6 steps of it with gaps, and their covariates."""
    random = np.random.default_rng(seed)
    intercepts = random.normal(size=(states, states))
    intercepts[0, 1] = -np.inf if seed % 2 else 0
    roots = random.normal(size=(states, 2, 2))
    emissions = GaussianRegression(
        random.normal(size=(states, 2)),
        roots @ roots.mT + np.eye(2),
        coefficients=random.normal(size=(states, 2, 3)),
        autoregression=random.normal(0, 0.3, (states, 1 + seed // 2, 2, 2)),
    )
    slopes = random.normal(size=(states, states, 3))
    model = HMM(
        softmax(random.normal(size=states)), LogisticTransitions(intercepts, slopes), emissions
    )
    covariates = random.normal(size=(6, 3))
    values = model.sample(6, covariates=covariates, seed=random)[1]
    values[4, 0] = np.nan
    return model, values, covariates


def mean_of(emissions, values, covariates, step):
    lagged = [
        each @ values[step - 1 - k]
        for k, each in enumerate(emissions.autoregression.swapaxes(0, 1))
    ]
    return emissions.intercepts + emissions.coefficients @ covariates[step] + sum(lagged)


def enumerated(model, values, covariates, paths):
    emissions, scores = model.emissions, np.zeros((len(values), 3))
    for step in range(emissions.autoregression.shape[1], len(values)):
        means, seen = mean_of(emissions, values, covariates, step), ~np.isnan(values[step])
        for state in range(3 if np.isfinite(means).all() and seen.any() else 0):
            noise = emissions.variances[state][np.ix_(seen, seen)]
            scores[step, state] = multivariate_normal(means[state, seen], noise).logpdf(
                values[step, seen]
            )
    logits = [
        model.transitions.intercepts + model.transitions.coefficients @ row for row in covariates
    ]
    return paths(model.start, softmax(logits, axis=2)[1:], scores)


@pytest.mark.parametrize("seed", range(4))
def test_queries_equal_enumeration(seed, paths):
    model, values, covariates = everything(seed)
    given = {"covariates": covariates}
    prefixes = [enumerated(model, values[:end], covariates, paths) for end in range(1, 7)]
    every = prefixes[-1]
    assert_allclose(model.log_likelihood(values, **given), every.total)
    assert_allclose(model.filter(values, **given), [each.marginal(-1) for each in prefixes])
    assert_allclose(model.smooth(values, **given), [every.marginal(step) for step in range(6)])
    assert_allclose(model.smooth(values, lag=1, **given)[2], prefixes[3].marginal(2))
    path, score = model.viterbi(values, **given)
    assert_allclose([score, model.log_joint(path, values, **given)], every.logs.max())
    ranked = [score for _, score in model.best_paths(values, 5, **given)]
    assert_allclose(ranked, np.sort(every.logs)[:-6:-1])
    drawn = model.sample_posterior(values, 4000, seed=0, **given)
    assert_allclose(np.bincount(drawn[:, 3], minlength=3) / 4000, every.marginal(3), atol=0.03)

    unseen = np.vstack([values[:3], np.full((3, 2), np.nan)])
    ahead = enumerated(model, unseen, covariates, paths)
    assert_allclose(model.predict(values[:3], 3, **given), ahead.marginal(5))
    forecast = model.predict_observation(values[:3], covariates=covariates[:4])
    assert_allclose(
        forecast.mean, ahead.marginal(3) @ mean_of(model.emissions, values, covariates, 3)
    )

    tracker = model.tracker(lag=2)
    for value, row, prefix in zip(values, covariates, prefixes, strict=True):
        assert_allclose(tracker.step(value, covariates=row), prefix.marginal(-1))
    assert_allclose(tracker.smoothed, every.marginal(3))


def test_many_sequences_do_not_see_one_another(tmp_path):
    model, values, covariates = everything(3)
    save_hmm(model, tmp_path / "model.hmm")
    cuts = [1, 1, 5]
    parts, rows = np.split(values, cuts), np.split(covariates, cuts)
    each = load_hmm(tmp_path / "model.hmm").smooth_each(parts, covariates=rows)
    for found, part, row in zip(each, parts, rows, strict=True):
        assert_allclose(found, model.smooth(part, covariates=row))


@pytest.mark.parametrize("fixed", [(), "intercepts", "coefficients", "autoregression", "variances"])
def test_the_likelihood_never_falls(fixed, never_falls):
    model, random = everything(1)[0], np.random.default_rng(0)
    rows = [random.normal(size=(length, 3)) for length in (150, 1, 0, 90)]
    sequences = [everything(0)[0].sample(len(each), covariates=each, seed=0)[1] for each in rows]
    for values in sequences:
        values[random.random(values.shape) < 0.1] = np.nan
    fit = model.fit(sequences, covariates=rows, fixed=fixed, iterations=8, restarts=1)
    assert never_falls(fit) and fit.model.transitions.intercepts[0, 1] == -np.inf
    for name in model.emissions.parameter_counts():
        same = np.array_equal(getattr(fit.model.emissions, name), getattr(model.emissions, name))
        assert same == (name == fixed)
    again = model.fit(sequences[::-1], covariates=rows[::-1], fixed=fixed, iterations=8, restarts=1)
    assert again.log_likelihoods == fit.log_likelihoods


def test_counts_are_the_same_when_a_sequence_is_done_in_logarithms():
    random = np.random.default_rng(0)
    scores, covariates = random.normal(size=(40, 2)), random.normal(size=40)
    scores[0] = 0
    model, far = HMM([1, 0], LOGISTIC, LogLikelihoods()), scores.copy()
    far[0, 1] = 2000
    found = [model.fit([each], covariates=[covariates], iterations=1) for each in (scores, far)]
    assert_allclose(*(fit.model.transitions.coefficients for fit in found), rtol=1e-6)


def test_a_switching_regression_with_logistic_transitions_is_recovered():
    covariates = np.random.default_rng(0).normal(size=8000)
    path, values = HMM(START, LOGISTIC, SWITCHING).sample(8000, covariates=covariates, seed=0)
    options = {"covariates": [covariates], "lags": 2, "transitions": "logistic"}
    fit = HMM.learn([values], 2, "regression", restarts=1, **options)
    assert (fit.parameters, fit.steps) == (1 + 4 + 10, 7998)
    for model in (fit.model, HMM.from_labels([values], [path], "regression", **options)):
        order = np.argsort(model.emissions.intercepts[:, 0])
        for name in SWITCHING.parameter_counts():
            assert_allclose(
                getattr(model.emissions, name)[order], getattr(SWITCHING, name), atol=0.08
            )
        for name in ("intercepts", "coefficients"):
            found = getattr(model.transitions, name)[np.ix_(order, order)]
            assert_allclose(found, getattr(LOGISTIC, name), atol=0.2)


def test_the_units_of_covariates_do_not_matter():
    covariates = np.random.default_rng(0).normal(size=400)
    path, values = HMM(START, LOGISTIC, SWITCHING).sample(400, covariates=covariates, seed=0)
    totals = []
    awkward = np.column_stack([covariates, 2 * covariates, np.full(400, 0.1)])
    for rows in (covariates, 1e9 + 1e5 * covariates, 1e-9 * covariates, awkward):
        options = {"covariates": [rows], "transitions": "logistic"}
        model = HMM.from_labels([values], [path], "regression", **options)
        totals.append(model.log_joint(path, values, covariates=rows))
    assert_allclose(totals, totals[0], rtol=1e-8)


def test_a_close_fit_to_a_steep_trend_keeps_its_small_variance():
    time = np.arange(1000.0)
    values = 10 * time + np.random.default_rng(0).normal(0, 0.1, 1000)
    fit = HMM.learn([values], 1, "regression", covariates=[time], restarts=0)
    assert_allclose(fit.model.emissions.variances, 0.01, rtol=0.1)


def test_covariates_that_decide_the_state_give_finite_parameters(never_falls):
    covariates = np.random.default_rng(0).normal(size=200)
    symbols = (covariates > 0).astype(int)
    model = HMM(START, LOGISTIC, Categorical(np.eye(2)))
    fit = model.fit([symbols], covariates=[covariates])
    assert never_falls(fit) and fit.log_likelihoods[-1] > -0.01


def test_covariates_drive_the_transitions_unless_a_regression_takes_them():
    values, options = [np.arange(20.0) % 7], {"covariates": [np.arange(20.0)], "iterations": 1}
    assert isinstance(HMM.learn(values, 2, **options).model.transitions, LogisticTransitions)
    assert isinstance(HMM.learn(values, 2, "regression", **options).model.transitions, np.ndarray)
    model = HMM(START, LOGISTIC, Gaussian([0, 1], [1, 1]))
    constant = replace(model, transitions=LOGISTIC.matrices([2.0])[0])
    assert_allclose(model.stationary(covariates=2.0), constant.stationary())


def test_a_regression_among_sensors_with_durations():
    covariates, jumps = np.random.default_rng(0).normal(size=30), 1 - np.eye(2)
    sensors = Sensors([SWITCHING, Poisson([2, 2])])
    model = SemiMarkovHMM(START, jumps, sensors, [[0.2, 0.8], [0.5, 0.5]])
    steps = model.sample(30, covariates=covariates, seed=0)[1]
    alone, values = replace(model, emissions=SWITCHING), [step[0] for step in steps]
    given = {"covariates": covariates}
    assert_allclose(model.smooth(steps, **given), alone.smooth(values, **given))
    forecast = model.predict_observation(steps[:-1], **given)[0]
    assert_allclose(forecast.mean, alone.predict_observation(values[:-1], **given).mean)


def test_a_missing_covariate_of_a_regression_makes_its_step_missing():
    model = HMM(START, MOVES, replace(SWITCHING, autoregression=None))
    gap = model.smooth([1, 2, 3], covariates=[1, None, 0])
    assert_array_equal(gap, model.smooth([1, None, 3], covariates=[1, 5, 0]))


def test_agreement_with_statsmodels():
    peers = pytest.importorskip("statsmodels.tsa.regime_switching.markov_regression")
    covariates = np.random.default_rng(0).normal(size=300)
    covariates[:3] = 0
    values = HMM(START, LOGISTIC, SWITCHING).sample(300, covariates=covariates, seed=0)[1][:, 0]
    peer = peers.MarkovRegression(
        values[2:],
        2,
        exog=np.column_stack([covariates[2:], values[1:-1], values[:-2]]),
        exog_tvtp=np.column_stack([np.ones(298), covariates[2:]]),
        switching_variance=True,
    )
    # It starts from the stationary distribution, which the first two moves here leave unchanged.
    start = HMM(START, LOGISTIC, SWITCHING).stationary(covariates=0)
    fit = HMM(start, LOGISTIC, SWITCHING).fit([values], covariates=[covariates], fixed="start")
    moves, emissions = fit.model.transitions, fit.model.emissions
    model = replace(fit.model, start=fit.model.stationary(covariates=0))
    table = np.dstack([moves.intercepts, moves.coefficients])
    tables = emissions.intercepts, emissions.coefficients, emissions.autoregression
    columns = np.hstack([each.reshape(2, -1) for each in (*tables, emissions.variances)])
    parameters = np.append((table[:, 0] - table[:, 1]).T, columns.T)
    theirs = peer.smooth(parameters, cov_type="none")
    assert_allclose(model.log_likelihood(values, covariates=covariates), theirs.llf)
    smoothed = model.smooth(values, covariates=covariates)[2:]
    assert_allclose(smoothed, theirs.smoothed_marginal_probabilities, atol=1e-9)
    assert fit.parameters == len(parameters)
    assert peer.fit(parameters, em_iter=0, cov_type="none").llf < theirs.llf + 0.05
