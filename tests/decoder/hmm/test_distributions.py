"""Counts, positive numbers, angles and shared covariances, and emissions of the user's own."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import minimize

from phonotrellis import (
    HMM,
    Emissions,
    Gamma,
    Gaussian,
    NegativeBinomial,
    PhonotrellisError,
    Poisson,
    SemiMarkovHMM,
    Sensors,
    VonMises,
    load_hmm,
    save_hmm,
)

START, MOVES = [0.5, 0.5], np.array([[0.9, 0.1], [0.2, 0.8]])


@dataclass(frozen=True)
class Exponential(Emissions):
    rates: np.ndarray

    @property
    def state_count(self):
        return len(self.rates)

    def score(self, values):
        return np.log(self.rates) - values * self.rates

    def refit(self, values, weights, constraints):
        return Exponential(weights.sum(axis=0) / (values[:, 0] @ weights))

    def sample(self, states, random):
        return random.exponential(1 / self.rates[states])


A, B = np.array([[2.0, 9], [14, 3]]), np.array([[3.0, 5], [8, 2]])
FAMILIES = {
    "poisson": (Poisson(A), stats.poisson(A).logpmf),
    "negative_binomial": (NegativeBinomial(A, B), stats.nbinom(B, B / (A + B)).logpmf),
    "gamma": (Gamma(A, B), stats.gamma(A, scale=B).logpdf),
    "von_mises": (VonMises(A / 4 - 1, B), stats.vonmises(B, A / 4 - 1).logpdf),
    "spherical": (
        Gaussian(A, B[:, 0], covariance="spherical"),
        stats.norm(A, B[:, :1] ** 0.5).logpdf,
    ),
    "tied": (Gaussian(A, np.diag(B[0]), covariance="tied"), stats.norm(A, B[0] ** 0.5).logpdf),
}
TWO_PARAMETERS = ["negative_binomial", "gamma", "von_mises"]


@pytest.mark.parametrize("name", FAMILIES)
def test_queries_equal_enumeration_with_scipys_densities(name, paths):
    emissions, log_density = FAMILIES[name]
    model = HMM(START, MOVES, emissions)
    values = model.sample(6, seed=0)[1].astype(float)
    values[1], values[3, 0] = np.nan, np.nan
    every = paths(START, [MOVES] * 5, np.nansum(log_density(values[:, None]), axis=2))
    assert_allclose(model.log_likelihood(values), every.total)
    assert_allclose(model.smooth(values), [every.marginal(step) for step in range(6)])
    assert_array_equal(model.viterbi(values)[0], every.paths[every.logs.argmax()])


@pytest.mark.parametrize("name", FAMILIES)
def test_parameters_are_recovered(name, never_falls):
    truth = FAMILIES[name][0]
    path, values = HMM(START, MOVES, truth).sample(6000, seed=1)
    fit = HMM.learn([values], 2, name, restarts=1)
    order = [0, 1] if (fit.model.viterbi(values)[0] == path).mean() > 0.5 else [1, 0]
    assert never_falls(fit) and fit.converged
    assert_allclose(fit.model.transitions[np.ix_(order, order)], MOVES, atol=0.03)
    for table in truth.parameter_counts():
        found = getattr(fit.model.emissions, table)
        found = found if (name, table) == ("tied", "variances") else found[order]
        assert_allclose(found, getattr(truth, table), rtol=0.2, atol=0.15)


@pytest.mark.parametrize("fixed", [None, 0, 1])
@pytest.mark.parametrize("name", TWO_PARAMETERS)
def test_an_m_step_reaches_the_maximum_of_what_is_free(name, fixed):
    kind = type(FAMILIES[name][0])
    values, first = HMM([1], [[1]], kind([2], [3])).sample(200, seed=0)[1], np.array([1.6, 9.0])
    tables, free = list(kind([1], [1]).parameter_counts()), np.arange(2) != fixed

    def model(logs):
        return HMM([1], [[1]], kind(*np.where(free, np.exp(logs), first)[:, None]))

    best = minimize(lambda logs: -model(logs).log_likelihood(values), np.log(first))
    kept = [] if fixed is None else [tables[fixed]]
    fit = model(np.log(first)).fit([values], iterations=1, fixed=kept)
    assert_allclose(fit.log_likelihoods[-1], -best.fun, rtol=1e-8)
    assert fit.parameters == free.sum()


@pytest.mark.parametrize("name", TWO_PARAMETERS)
def test_forecasts_match_samples(name):
    model = HMM(START, MOVES, FAMILIES[name][0])
    drawn, forecast = model.sample(100_000, seed=0)[1], model.predict_observation(steps=10**6)
    if name == "von_mises":
        assert_allclose(stats.circmean(drawn, np.pi, -np.pi, axis=0), forecast.mean, atol=0.05)
        assert_allclose(stats.circvar(drawn, axis=0), np.diag(forecast.covariance), atol=0.02)
    else:
        assert_allclose(drawn.mean(axis=0), forecast.mean, rtol=0.03)
        assert_allclose(np.cov(drawn.T), forecast.covariance, rtol=0.05)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize(
    "values", [[3] * 30, [1, 2] * 15, [5], [[1, None], [4, None], [2, None]]], ids=str
)
def test_degenerate_data_gives_finite_parameters(name, values, never_falls):
    fit = HMM.learn([values], 3, name, restarts=1, iterations=10)
    assert never_falls(fit, 1e-6)
    assert np.isfinite(fit.model.smooth(values)).all()


@pytest.mark.parametrize("emissions", [Poisson([0, 3]), NegativeBinomial([0, 3], [1, 1])])
def test_a_mean_of_zero_allows_only_zeros(emissions, never_falls):
    model = HMM(START, MOVES, emissions)
    assert model.filter([0, 1])[1, 0] == 0
    fit = model.fit([[0, 0, 0, 0, 4, 1, 0, 7]], iterations=10)
    assert never_falls(fit) and fit.model.filter([1])[0, 0] == 0


def test_large_counts():
    counts = np.array([10**9 + 5, 3, 10**9 + 5, 10**9 - 7])
    model = HMM([1], [[1]], Poisson([1e9]))
    assert_allclose(model.log_likelihood(counts), stats.poisson(1e9).logpmf(counts).sum())
    assert_allclose(model.fit([counts]).model.emissions.rates, counts.mean())
    assert_allclose(model.log_likelihood(np.array([127], np.int8)), stats.poisson(1e9).logpmf(127))


def test_own_emissions_are_trained_with_gaps_and_saved(tmp_path, never_falls):
    truth = HMM(START, MOVES, Exponential(np.array([0.1, 4.0])))
    values = truth.sample(4000, seed=0)[1]
    values[::7] = np.nan
    same = replace(truth, emissions=Gamma([1, 1], [10, 0.25]))
    assert_allclose(truth.smooth(values), same.smooth(values))
    assert_allclose(truth.log_likelihood_each([[None], [], values[:9]])[:2], 0, atol=1e-15)
    fit = HMM.learn([values], range(1, 3), lambda count: Exponential(np.ones(count)), restarts=1)
    assert never_falls(fit) and (fit.parameters, fit.steps) == (5, 4000 - 572)
    assert_allclose(np.sort(fit.model.emissions.rates), [0.1, 4], rtol=0.1)
    save_hmm(fit.model, tmp_path / "own.hmm")
    loaded = load_hmm(tmp_path / "own.hmm", emissions=[Exponential])
    assert loaded.log_likelihood(values) == fit.model.log_likelihood(values)
    with pytest.raises(PhonotrellisError, match="'Exponential'; pass that class"):
        load_hmm(tmp_path / "own.hmm")


def test_own_emissions_work_inside_other_models(never_falls):
    sensors = Sensors({"wait": Exponential(np.array([0.5, 2.0])), "count": Poisson([1, 5])})
    model = SemiMarkovHMM(START, 1 - np.eye(2), sensors, [[0.2, 0.8], [0.5, 0.5]])
    steps = [*model.sample(50, seed=0)[1], {"count": [2]}, None]
    fit = model.fit([steps, steps[:9]], iterations=5, restarts=1)
    assert never_falls(fit) and fit.log_likelihoods[-1] > fit.log_likelihoods[0]


@pytest.mark.parametrize(
    ("methods", "options", "message"),
    [
        ({"score": lambda self, values: values}, {}, r"must give \(3, 2\), steps by states"),
        ({"score": lambda self, values: values * [1, np.nan]}, {}, r"Own.score\[0, 1\] is nan"),
        ({"refit": lambda *_: None}, {}, "must return a new Own"),
        ({"refit": Emissions.refit}, {}, "Own has no refit"),
        ({"encode": lambda self, steps: None}, {}, "Own.encode must give numbers"),
        ({}, {"fixed": "rates"}, "Own changed 'rates'"),
    ],
)
def test_faults_in_own_emissions_are_named(methods, options, message):
    model = HMM(START, MOVES, type("Own", (Exponential,), methods)(np.array([1.0, 2.0])))
    with pytest.raises(PhonotrellisError, match=message):
        model.fit([[1, 2, 3]], **options)
