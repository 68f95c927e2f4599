"""Bad input gets one line that names the entry."""

import re

import numpy as np
import pytest
from scipy import sparse

from phonotrellis import (
    HMM,
    Categorical,
    Dirichlet,
    FactoredHMM,
    Gamma,
    Gaussian,
    GaussianMixture,
    GaussianRegression,
    HigherOrderHMM,
    LogisticTransitions,
    LogLikelihoods,
    NegativeBinomial,
    PhonotrellisError,
    Poisson,
    SemiMarkovHMM,
    Sensors,
    Variable,
    VonMises,
)

HALF, EVEN = [0.5, 0.5], [[0.5, 0.5], [0.5, 0.5]]
COIN = Categorical(EVEN)
plain = HMM(HALF, EVEN, COIN)
named = HMM(HALF, {"go": EVEN}, Categorical(EVEN, symbols=["yes", "no"]), states="ab")
normal = HMM(HALF, EVEN, Gaussian(EVEN, EVEN))
own = HMM(HALF, EVEN, LogLikelihoods())
sensed = HMM(HALF, EVEN, Sensors({"a": COIN, "b": COIN}))
counted = HMM(HALF, EVEN, Poisson([1, 2]))
driven = HMM(HALF, LogisticTransitions(EVEN, EVEN), COIN)
lagged = HMM(HALF, EVEN, GaussianRegression(HALF, HALF, autoregression=HALF))
SWAP, SYMBOLS = [[0, 1], [1, 0]], [[0, 1] * 50]

CASES = {
    "rates[1, 0] is -1.0": lambda: Poisson([1, -1]),
    "sizes has shape (1,); it must be (2, 1)": lambda: NegativeBinomial(HALF, [1]),
    "scales[0, 0] is 0.0": lambda: Gamma(HALF, [0, 1]),
    "observations[1, 0] is 1.5; a count": lambda: counted.filter([1, 1.5]),
    "observations[0, 0] is -1.0; a count": lambda: counted.filter(np.array([-1])),
    "only values above 0": lambda: HMM.learn([[1, 0]], 2, "gamma"),
    "convert degrees": lambda: HMM(HALF, EVEN, VonMises(HALF, HALF)).filter([90]),
    "covariance is 'diag'": lambda: Gaussian(HALF, HALF, covariance="diag"),
    "it must be (2,)": lambda: Gaussian(EVEN, EVEN, covariance="spherical"),
    "variances is not positive definite": lambda: Gaussian(
        EVEN, np.ones((2, 2)), covariance="tied"
    ),
    "it must be (2, 2, covariates)": lambda: GaussianRegression(EVEN, EVEN, coefficients=EVEN),
    "that is one step ahead": lambda: lagged.predict_observation([1, 2], steps=2),
    "use tracker()": lambda: lagged.particle_filter(5),
    "intercepts[1] is -inf": lambda: LogisticTransitions([HALF, [-np.inf] * 2], EVEN),
    "depends on covariates; give": lambda: driven.filter([0, 1]),
    "depends on covariates; leave": lambda: plain.filter([0, 1], covariates=[1, 2]),
    "1 rows of covariates for 2 steps": lambda: driven.filter([0, 1], covariates=[1]),
    "sequence 1: step 1: a covariate is missing": lambda: driven.fit(
        [[0], [0, 1]], covariates=[[None], [1, None]]
    ),
    "sequence 0: there are 1 rows": lambda: driven.fit([[0, 1], [0]], covariates=[[1], [1, 2]]),
    "take no Dirichlet prior": lambda: driven.fit(
        [[0]], covariates=[[0]], prior=Dirichlet(stickiness=1)
    ),
    "are 100 different numbers": lambda: HMM.learn(SYMBOLS, 2, actions=[np.linspace(9, 30, 100)]),
    "pass measurements as covariates=": lambda: HMM.learn(
        SYMBOLS, 2, actions=[np.arange(100) % 30 + 5]
    ),
    "are 5 different numbers": lambda: HMM.learn([[0] * 5], 2, actions=[np.arange(5) + 0.5]),
    "a regression needs covariates": lambda: HMM.learn(SYMBOLS, 2, "regression"),
    "lags applies to": lambda: HMM.learn(SYMBOLS, 2, lags=1),
    "for names, give a list": lambda: HMM.learn(SYMBOLS, range(3)),
    "the prior's emissions would have no effect": lambda: HMM.learn(
        [[1, 2]], 2, "poisson", prior=Dirichlet(emissions=2)
    ),
    "the prior's durations would": lambda: plain.fit(SYMBOLS, prior=Dirichlet(durations=2)),
    "a prior on durations, not stickiness": lambda: SemiMarkovHMM.learn(
        [[1, 2]], 2, max_duration=2, prior=Dirichlet(stickiness=2)
    ),
    "pass [x] if this is one": lambda: HMM.learn(np.arange(5), 2),
    "such as frame['heat']": lambda: HMM.learn([[1, 2]], 2, covariates="heat"),
    "only counts under 1e+15 can be drawn": lambda: HMM([1], [[1]], Poisson([1e30])).sample(1),
    "transitions is 0.5; it must be 1 or more": lambda: Dirichlet(transitions=0.5),
    "the prior's start has shape (3,)": lambda: plain.fit(SYMBOLS, prior=Dirichlet(start=[1] * 3)),
    "give a Dirichlet": lambda: plain.fit(SYMBOLS, prior=2),
    "jobs is 0": lambda: plain.fit(SYMBOLS, jobs=0),
    "it cannot follow itself": lambda: SemiMarkovHMM(HALF, EVEN, COIN, EVEN),
    "durations[0] sums to 2;": lambda: SemiMarkovHMM(HALF, SWAP, COIN, [[1, 1], HALF]),
    "max_duration is None": lambda: SemiMarkovHMM.learn(SYMBOLS, 2),
    "use SemiMarkovHMM": lambda: HMM.learn(SYMBOLS, 2, max_duration=3),
    "lasts 3 steps; raise max_duration": lambda: SemiMarkovHMM.from_labels(
        [[0] * 4], ["aaab"], "poisson", max_duration=2
    ),
    "start sums to 0.9;": lambda: HMM([0.5, 0.4], EVEN, COIN),
    "start[1] is nan": lambda: HMM([1, np.nan], EVEN, COIN),
    "start is empty": lambda: HMM([], EVEN, COIN),
    "transitions[1] sums to 1.1;": lambda: HMM(HALF, [HALF, [0.5, 0.6]], COIN),
    "transitions[0, 1] is -0.5": lambda: HMM(HALF, [[1.5, -0.5], HALF], COIN),
    "transitions has shape (1, 2)": lambda: HMM(HALF, [HALF], COIN),
    "in rows of equal length": lambda: HMM(HALF, [HALF, [1]], COIN),
    "transitions['go'][0] sums to 0;": lambda: HMM(HALF, {"go": [[0, 0], HALF]}, COIN),
    "transitions[1] sums to 0;": lambda: HMM(HALF, sparse.csr_array([HALF, [0, 0]]), COIN),
    "transitions[1, 0] is nan": lambda: HMM(HALF, sparse.csr_array([HALF, [np.nan, 1]]), COIN),
    "not a valid sparse matrix": lambda: HMM(
        HALF, sparse.csr_array(([1.0, 1.0], [0, 7], [0, 1, 2]), shape=(2, 2)), COIN
    ),
    "the emissions have 1 states": lambda: HMM(HALF, EVEN, Categorical([HALF])),
    "as in Categorical(table)": lambda: HMM(HALF, EVEN, EVEN),
    "two states are named 'a'": lambda: HMM(HALF, EVEN, COIN, states="aa"),
    "3 names for 2 symbols": lambda: Categorical(EVEN, symbols="abc"),
    "probabilities[1] sums to 0.2;": lambda: Categorical([HALF, [0.1, 0.1]]),
    "means[1, 0] is inf": lambda: Gaussian([[0], [np.inf]], [[1], [1]]),
    "variances[1, 0] is 0.0": lambda: Gaussian([0, 1], [1, 0]),
    "variances has shape (3,)": lambda: Gaussian([0, 1], [1, 1, 1]),
    "variances[0] is not positive definite": lambda: Gaussian([[0, 0]], [[[1, 2], [2, 1]]]),
    "variances[0, 0, 1] is 0.5": lambda: Gaussian([[0, 0]], [[[1, 0.5], [0, 1]]]),
    "weights[0] sums to 2;": lambda: GaussianMixture([[1, 1]], [[0, 1]], [[1, 1]]),
    "sensors[1] has 1 states": lambda: Sensors([COIN, Categorical([HALF])]),
    "step 1: unknown symbol 2; the symbols are 0 to 1": lambda: plain.filter([0, 2]),
    "step 0: unknown symbol -1": lambda: plain.filter(np.array([-1])),
    "step 0: unknown symbol 0.5": lambda: plain.filter([0.5]),
    "step 0: unknown symbol [0, 1]": lambda: plain.filter([[0, 1]]),
    "step 0: unknown symbol 1000000000000000000000": lambda: plain.filter([10**21]),
    "unknown symbol 'Yes'; the symbols are 'yes', 'no'": lambda: named.filter(["Yes"]),
    "sequence 1: step 0: unknown symbol 5": lambda: plain.smooth_each([[0, 1], [5]]),
    "sequence 1: the symbols must be a list": lambda: plain.fit([[0], 1, 1]),
    "pass [x] if this is one sequence": lambda: normal.fit(np.zeros((9, 2))),
    "they must be (steps, 2)": lambda: normal.filter(np.zeros((4, 3))),
    "observations[1, 0] is inf": lambda: normal.filter([[0, np.nan], [np.inf, 0]]),
    "log-likelihoods[0, 1] is nan": lambda: own.filter([[0, np.nan]]),
    "log-likelihoods[0, 0] is inf": lambda: own.filter([[np.inf, 0]]),
    "they must be (1, 2), steps by states": lambda: own.filter([[0, 0, 0]]),
    "sequence 0: the log-likelihoods have shape (1, 3)": lambda: own.fit([[[0, 0, 0]]]),
    "step 0: unknown sensor 'c'": lambda: sensed.filter([{"c": 0}]),
    "step 1 has 1 readings for 2 sensors": lambda: sensed.filter([[0, 0], [0]]),
    "sensor 'b': step 0: unknown symbol 3": lambda: sensed.filter([[0, 3]]),
    "depend on an action": lambda: named.filter(["yes", "no"]),
    "takes no action": lambda: plain.filter([0, 1], actions=[0]),
    "step 0: unknown action 'stop'": lambda: named.filter(["yes", "no"], actions=["stop"]),
    "3 actions for 2 steps; give 1": lambda: named.filter(["yes", "no"], actions=["go"] * 3),
    "1 actions for 3 steps; give 2": lambda: named.predict(["yes"], 2, actions=["go"]),
    "no move leads to the first observation": lambda: named.tracker().step("yes", "go"),
    "belief has 1 entries for 2 states": lambda: plain.tracker(belief=[1]),
    "step 0: unknown state 'c'": lambda: named.log_joint("c", ["yes"]),
    "the path has 1 steps, but there are 2": lambda: plain.log_joint([0], [0, 0]),
    "steps is -1": lambda: plain.predict([0], steps=-1),
    "lag is 1.5": lambda: plain.smooth([0], lag=1.5),
    "ask for fewer": lambda: plain.best_paths([0] * 100, 10**9),
    "cannot fix 'means'": lambda: plain.fit([[0]], fixed=["means"]),
    "variance_floor is 0": lambda: normal.fit([EVEN], variance_floor=0),
    "no observations to learn from": lambda: plain.fit([[]]),
    "sequence 0: there are 1 labels for 2 steps": lambda: plain.fit([[0, 1]], labels=[[0]]),
    "emissions is 'cauchy'": lambda: HMM.learn([[0]], 2, "cauchy"),
    "it must be (2, 2, 2)": lambda: HigherOrderHMM(np.divide(EVEN, 2), EVEN, COIN),
    "unknown parent 'y'": lambda: FactoredHMM({"x": Variable(HALF, EVEN, parents=["y"])}, COIN),
    "x.transitions[0] sums to 2;": lambda: FactoredHMM({"x": Variable(HALF, [[1, 1], HALF])}, COIN),
}


@pytest.mark.parametrize("message", CASES)
def test_error(message):
    with pytest.raises(PhonotrellisError, match=re.escape(message)) as raised:
        CASES[message]()
    assert "\n" not in str(raised.value)


def test_single_precision_tables_are_accepted():
    third = np.full((3, 3), 1 / 3, np.float32)
    assert HMM(third[0], third, Categorical(third)).log_likelihood([None] * 1000) == pytest.approx(
        0
    )


def test_a_model_cannot_be_changed_behind_its_back():
    transitions = np.array(EVEN)
    model = HMM(HALF, transitions, COIN)
    transitions[0] = 7
    assert model.transitions.tolist() == EVEN
    with pytest.raises(ValueError, match="read-only"):
        model.transitions[0] = 7


@pytest.mark.parametrize("layout", ["coo", "csc", "dia", "dok", "lil", "bsr"])
def test_every_sparse_format(layout):
    model = HMM([1, 0], sparse.csr_matrix([[0, 1], HALF]).asformat(layout), COIN)
    assert model.predict(steps=2).tolist() == HALF
