"""Seeded random models, and the slow and obvious way to answer questions about them."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

from phonotrellis import (
    HMM,
    Categorical,
    Gamma,
    Gaussian,
    GaussianMixture,
    GaussianRegression,
    LogLikelihoods,
    NegativeBinomial,
    Poisson,
    Sensors,
    VonMises,
)


def random_rows(random, *shape, zeros=0.0, nats=0.0):
    """Rows that sum to one, with this share of zeros, and entries up to `nats` apart."""
    table = random.random(shape) * np.exp(-nats * random.random(shape))
    table[random.random(shape) < zeros] = 0
    np.put_along_axis(table, random.integers(shape[-1], size=(*shape[:-1], 1)), 1, axis=-1)
    return table / table.sum(axis=-1, keepdims=True)


def random_emissions(kind, states, random):
    if kind == "categorical":
        return Categorical(random_rows(random, states, 4))
    if kind == "sensors":
        parts = [random_emissions(each, states, random) for each in ("categorical", "full")]
        return Sensors(dict(zip("ab", parts, strict=True)))
    first, second = random.spawn(1)[0].uniform(1, 12, (2, states, 2))
    others = {
        "poisson": lambda: Poisson(first),
        "one count": lambda: Poisson(first[:, 0]),
        "negative binomial": lambda: NegativeBinomial(first, second),
        "gamma": lambda: Gamma(first, second),
        "von mises": lambda: VonMises(first / 2 - 3, second),
        "autoregression": lambda: GaussianRegression(
            first, second, autoregression=random.normal(0, 0.2, (states, 2, 2, 2))
        ),
    }
    if kind in others:
        return others[kind]()
    leading = (states, 2) if "mixture" in kind else (states,)
    means, roots = random.normal(0, 2, (*leading, 3)), random.normal(0, 0.6, (*leading, 3, 3))
    variances = (
        roots @ roots.mT + np.eye(3) if "full" in kind else random.uniform(1, 2, means.shape)
    )
    covariance = next((each for each in ("tied", "spherical") if each in kind), None)
    if covariance:
        variances = np.eye(3) + 0.3 if covariance == "tied" else variances[..., 0]
    if "mixture" in kind:
        weights = random_rows(random, *leading)
        return GaussianMixture(weights, means, variances, covariance=covariance)
    return Gaussian(means, variances, covariance=covariance)


@pytest.fixture(scope="session")
def rows():
    return random_rows


KINDS = [
    *("categorical", "diagonal", "full", "tied", "spherical", "sensors", "autoregression"),
    *("mixture", "full mixture", "tied mixture", "spherical mixture"),
    *("poisson", "one count", "negative binomial", "gamma", "von mises"),
]


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def random_model():
    def make(kind, states=3, seed=0):
        random = np.random.default_rng(seed)
        transitions = (random_rows(random, states, states) + np.eye(states)) / 2
        return HMM(random_rows(random, states), transitions, random_emissions(kind, states, random))

    return make


class Paths:
    """Every path of a chain, with log P(path, observations), from a matrix for each move."""

    def __init__(self, start, matrices, scores):
        self.steps, self.states = scores.shape
        self.paths = np.array(list(product(range(self.states), repeat=self.steps)))
        with np.errstate(divide="ignore"):
            self.logs = np.log(start)[self.paths[:, 0]]
            for step in range(self.steps - 1):
                self.logs += np.log(matrices[step])[self.paths[:, step], self.paths[:, step + 1]]
        self.logs += scores[np.arange(self.steps), self.paths].sum(axis=1)
        self.total = logsumexp(self.logs)

    def log_joint(self, step):
        states = self.paths[:, step]
        return np.array([logsumexp(self.logs[states == state]) for state in range(self.states)])

    def marginal(self, step):
        return np.exp(self.log_joint(step) - self.total)


@pytest.fixture(scope="session")
def paths():
    return Paths


@pytest.fixture(scope="session")
def never_falls():
    def check(fit, slack=1e-9):
        totals = np.array(fit.log_posteriors)
        assert np.isfinite(totals).all()
        return (np.diff(totals) > -slack * (np.abs(totals[1:]) + 1)).all()

    return check


@pytest.fixture(params=range(96))
def case(request):
    """A small model of log-likelihoods. Seeds vary zeros, range, sparseness and actions."""
    seed = request.param
    random = np.random.default_rng(seed)
    states, steps = random.choice([2, 3, 5]), random.integers(1, 6)
    zeros, nats = [0, 0.4][seed % 2], [0, 0, 200, 700][seed // 2 % 4]
    start = random_rows(random, states, zeros=zeros, nats=nats)
    tables = random_rows(random, 2, states, states, zeros=zeros, nats=nats)
    scores = random.normal(0, random.choice([1, 60, 1500]) if nats else 1, (steps, states))
    scores[random.random(scores.shape) < zeros / 2] = -np.inf
    given = [sparse.csr_array(table) for table in tables] if seed // 8 % 3 == 2 else list(tables)
    acts = seed // 24 % 2
    moves = random.integers(1 + acts, size=steps + 2)
    return SimpleNamespace(
        model=HMM(start, given if acts else given[0], LogLikelihoods()),
        scores=scores,
        steps=steps,
        states=states,
        tables=tables,
        moves=moves,
        actions=lambda count=steps - 1: moves[:count] if acts else None,
        paths=lambda scores=scores, start=start, first=0: Paths(
            start, tables[moves[first:]], scores
        ),
    )
