"""Time the HMM library beside hmmlearn and dynamax, on one core.

    python benchmarks/hmm.py                    every cell, and the geometric mean
    python benchmarks/hmm.py --states 2 8 --emissions poisson full
    python benchmarks/hmm.py --passes 10        train for longer, so that setting up counts less
    python benchmarks/hmm.py --times            milliseconds: ours / hmmlearn's / dynamax's
    python benchmarks/hmm.py --only sparse      or memory, or left-to-right

Each figure is the least CPU time of the faster peer, over ours. hmmlearn runs with
`implementation="scaling"`, its faster setting. dynamax runs in float64, compiled ahead by `jax.jit`
and mapped over the sequences by `jax.vmap`. Compiling is left out, and the answers must agree.
Sequences come as one array, which only hmmlearn needs joined beforehand.
Our training also checks and sorts the sequences, and scores the final model; the peers' does not.
"""

import argparse
import logging
import os
import time
import tracemalloc
from functools import partial
from itertools import product
from statistics import geometric_mean

import numpy as np
from hmmlearn.hmm import CategoricalHMM, GaussianHMM, PoissonHMM
from scipy import sparse
from threadpoolctl import threadpool_limits

from phonotrellis import (
    HMM,
    Categorical,
    Gamma,
    Gaussian,
    GaussianRegression,
    NegativeBinomial,
    Poisson,
    VonMises,
)

SYMBOLS, DIMENSIONS, COVARIATES = 20, 3, 2
# For each number of states: the steps of the long sequence, and the count and length of the short.
SIZES = {
    2: (200_000, 2_000, 20),
    4: (50_000, 1_000, 20),
    8: (50_000, 1_000, 20),
    32: (10_000, 1_000, 10),
    128: (5_000, 1_000, 5),
    500: (300, 150, 3),
}
COMMON = ["categorical", "gaussian"]
OTHERS = [
    *("full", "tied", "spherical", "poisson", "negative-binomial", "gamma", "von-mises"),
    *("regression", "autoregression"),
]
GRID = [*product([2, 8, 32, 500], COMMON), *product([4], OTHERS)]
COVARIANCES = {"gaussian": "diag", "full": "full", "tied": "tied", "spherical": "spherical"}
TASKS = ["likelihood", "smoothing", "Viterbi", "training pass"]


def random_model(kind, states, random, transitions=None):
    start = random.dirichlet(np.ones(states))
    if transitions is None:
        transitions = (np.eye(states) + random.dirichlet(np.ones(states), states)) / 2
    means = random.normal(0, 2, (states, DIMENSIONS))
    spreads = random.uniform(1, 2, means.shape)
    full, first, second = spreads[..., None] * np.eye(DIMENSIONS) + 0.3, *spreads.T[:2]
    slopes = random.normal(0, 0.2, (states, DIMENSIONS, DIMENSIONS))
    emissions = {
        "categorical": Categorical(random.dirichlet(np.ones(SYMBOLS), states)),
        "gaussian": Gaussian(means, spreads),
        "full": Gaussian(means, full),
        "tied": Gaussian(means, full[0], covariance="tied"),
        "spherical": Gaussian(means, first, covariance="spherical"),
        "poisson": Poisson(spreads**4),
        "negative-binomial": NegativeBinomial(first**4, second**2),
        "gamma": Gamma(first**2, second**2),
        "von-mises": VonMises(first**2 - 1, second**2),
        "regression": GaussianRegression(means, full, coefficients=slopes[..., :COVARIATES]),
        "autoregression": GaussianRegression(means, full, autoregression=slopes[:, None]),
    }
    return HMM(start, transitions, emissions[kind])


def as_hmmlearn(kind, model, passes=1):
    emissions, states = model.emissions, len(model.start)
    options = {"implementation": "scaling", "init_params": "", "n_iter": passes, "tol": -np.inf}
    if kind == "categorical":
        peer = CategoricalHMM(states, n_features=SYMBOLS, **options)
        peer.emissionprob_ = emissions.probabilities.copy()
    elif kind == "poisson":
        peer = PoissonHMM(states, **options)
        peer.lambdas_ = emissions.rates.copy()
    else:
        peer = GaussianHMM(states, COVARIANCES[kind], covars_prior=0, **options)
        peer.means_, peer.covars_ = emissions.means.copy(), emissions.variances.copy()
    peer.startprob_, peer.transmat_ = model.start.copy(), model.transitions.copy()
    return peer


# `ours`, `hmmlearn` and `dynamax` take observations as sequences by steps by dimensions, and give a
# call for each task. The calls return the total log-likelihood, the last beliefs, the last
# sequence's last state, and the new transitions.


def ours(model, observations, covariates=None, passes=1):
    given = {"covariates": covariates, "jobs": 1}
    return [
        lambda: model.log_likelihood_each(observations, **given).sum(),
        lambda: model.smooth_each(observations, **given)[-1][-1],
        lambda: model.viterbi_each(observations, **given)[-1][0][-1],
        lambda: model.fit(observations, iterations=passes, tolerance=-1, **given).model.transitions,
    ]


def hmmlearn(kind, model, observations, passes=1):
    if kind not in ("categorical", "poisson", *COVARIANCES):
        return [None] * len(TASKS)
    make = partial(as_hmmlearn, kind, model, passes)
    peer, data = make(), (np.concatenate(observations), list(map(len, observations)))
    return [
        lambda: peer.score(*data),
        lambda: peer.predict_proba(*data)[-1],
        lambda: peer.decode(*data)[1][-1],
        lambda: make().fit(*data).transmat_,
    ]


def dynamax_model(kind, model):
    """The same model in dynamax, and its emissions' parameters by the names that it gives them."""
    from dynamax import hidden_markov_model as models
    from tensorflow_probability.substrates.jax import distributions

    own, states = model.emissions, len(model.start)

    def make(name, *sizes, **tables):
        return getattr(models, name)(
            states, *sizes, transition_matrix_concentration=1 + 1e-12
        ), tables

    match kind:
        case "categorical":
            return make("CategoricalHMM", 1, SYMBOLS, probs=own.probabilities[:, None])
        case "gaussian":
            scales = own.variances**0.5
            return make("DiagonalGaussianHMM", DIMENSIONS, means=own.means, scale_diags=scales)
        case "spherical":
            return make(
                "SphericalGaussianHMM", DIMENSIONS, means=own.means, scales=own.variances**0.5
            )
        case "full":
            return make("GaussianHMM", DIMENSIONS, means=own.means, covariances=own.variances)
        case "tied":
            tables = {"means": own.means, "covariance": own.variances}
            return make("SharedCovarianceGaussianHMM", DIMENSIONS, **tables)
        case "poisson":
            return make("PoissonHMM", DIMENSIONS, rates=own.rates)
        case "gamma":
            return make("GammaHMM", concentrations=own.shapes[:, 0], rates=1 / own.scales[:, 0])
        case "regression" | "autoregression":
            slopes = own.coefficients if kind == "regression" else own.autoregression[:, 0]
            tables = {"weights": slopes, "biases": own.intercepts, "covariances": own.variances}
            return make("LinearRegressionHMM", slopes.shape[2], DIMENSIONS, **tables)
    # dynamax has neither of the rest, but its models take any distribution in place of their own.
    if kind == "von-mises":
        second, family = own.concentrations, distributions.VonMises
    else:
        second = 1 / own.sizes
        family = distributions.NegativeBinomial.experimental_from_mean_dispersion
    peer, tables = make("GammaHMM", concentrations=own.means[:, 0], rates=second[:, 0])
    peer.emission_component.distribution = lambda parameters, state, inputs=None: family(
        *(table[state] for table in parameters)
    )
    return peer, tables


def dynamax(kind, model, observations, covariates, passes):
    import jax

    jax.config.update("jax_enable_x64", True)
    (peer, tables), start = dynamax_model(kind, model), model.start
    if kind == "autoregression":  # Conditioned on the first step, as ours is.
        covariates, observations = observations[:, :-1], observations[:, 1:]
        start = start @ model.transitions
    if not peer.emission_shape:
        observations = observations[..., 0].astype(float)
    tables = {f"emission_{name}": table for name, table in tables.items()}
    tables |= {"initial_probs": start, "transition_matrix": model.transitions}
    parameters, properties = peer.initialize(**jax.device_put(tables))
    arguments = jax.device_put((parameters, observations, covariates))

    def each(method):
        return jax.vmap(method, (None, 0, 0))

    def train(parameters, *data):
        statistics = each(peer.e_step)(parameters, *data)[0]
        state = peer.initialize_m_step_state(parameters, properties)
        return peer.m_step(parameters, properties, statistics, state)[0]

    def call(function, pick, times=1):
        compiled = jax.jit(function).lower(*arguments).compile()

        def run():
            found = arguments[0]
            for _ in range(times):
                found = compiled(found, *arguments[1:])
            return pick(jax.tree.map(np.asarray, found))

        return run

    return [
        call(each(peer.marginal_log_prob), np.sum),
        call(each(lambda *given: peer.smoother(*given).smoothed_probs), lambda rows: rows[-1, -1]),
        call(each(peer.most_likely_states), lambda paths: paths[-1, -1]),
        call(train, lambda found: found.transitions.transition_matrix, passes),
    ]


def timed(call):
    begun = time.process_time()
    return call(), time.process_time() - begun


def measure(call, budget=0.05):
    """A call's result, and its least time over as many runs as fill the budget of seconds."""
    result, *times = timed(call)
    while sum(times) < budget:
        times.append(timed(call)[1])
    return result, min(times)


def in_turns(calls, rounds=3):
    """As `measure`, for each call. Quick ones take turns, so that a busy spell slows all alike."""
    results, times = zip(
        *(measure(call) if call else (None, np.nan) for call in calls), strict=True
    )
    for _ in range(rounds - 1):
        quick = 10 * np.nanmin(times)
        pairs = zip(calls, times, strict=True)
        times = [min(old, measure(call, 0.02)[1]) if old < quick else old for call, old in pairs]
    return results, times


def race(kind, model, observations, covariates, passes):
    """For each task, the seconds of ours, hmmlearn and dynamax; NaN if it lacks the model."""
    peers = (
        hmmlearn(kind, model, observations, passes),
        dynamax(kind, model, observations, covariates, passes),
    )
    leaving = sum(
        each[:-1].sum(0) for each in model.smooth_each(observations, covariates=covariates)
    )
    for task, own, *others in zip(
        TASKS, ours(model, observations, covariates, passes), *peers, strict=True
    ):
        own()  # It may have to compile.
        (found, *answers), times = in_turns([own, *others])
        for expected in (answer for answer in answers if answer is not None):
            if task != "training pass":
                np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
            # dynamax has priors on its emissions, and its autoregression lacks the first move.
            elif passes == 1 and kind != "autoregression":
                np.testing.assert_allclose(
                    found[leaving > 0.01], expected[leaving > 0.01], atol=1e-6
                )
        yield times


def print_row(*cells):
    cells = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(cells), "|", flush=True)


def dense_table(grid, passes, show_times):
    print_row("States", "Emissions", "Sequences × steps", *TASKS)
    ratios = []
    for states, kind in grid:
        random = np.random.default_rng(states)
        model = random_model(kind, states, random)
        steps, count, length = SIZES[states]
        for shape in [(1, steps), (count, length)]:
            total = shape[0] * shape[1]
            rows = random.normal(size=(total, COVARIATES)) if kind == "regression" else None
            observations = model.sample(total, covariates=rows, seed=random)[1].reshape(*shape, -1)
            covariates = None if rows is None else rows.reshape(*shape, -1)
            times = list(race(kind, model, observations, covariates, passes))
            row = [float(np.nanmin(peers) / own) for own, *peers in times]
            ratios += row
            if show_times:
                row = [" / ".join(f"{1000 * each:.2f}" for each in cell) for cell in times]
            print_row(states, kind, "{:,} × {:,}".format(*shape), *row)
    print(
        f"{len(ratios)} cells: least {min(ratios):.1f}, geometric mean {geometric_mean(ratios):.2f}"
    )


def beside_hmmlearn(kind, model, steps, random):
    observations = model.sample(steps, seed=random)[1].reshape(1, steps, -1)
    pairs = list(zip(ours(model, observations), hmmlearn(kind, model, observations), strict=True))
    for own, _ in pairs:
        own()  # It may have to compile.
    return pairs


def left_to_right_table():
    """Early states fall out of the range of plain probabilities, so we bound what is dropped."""
    print_row("States", *TASKS)
    for states in (4, 32, 128):
        random = np.random.default_rng(states)
        leaving = states / 20_000
        transitions = np.eye(states) * (1 - leaving) + np.eye(states, k=1) * leaving
        transitions[-1, -1] = 1
        emissions = random_model("categorical", states, random).emissions
        model = HMM(np.eye(states)[0], transitions, emissions)
        row = []
        for own, theirs in beside_hmmlearn("categorical", model, 20_000, random):
            try:
                row.append(measure(theirs)[1] / measure(own)[1])
            except ValueError:
                row.append("hmmlearn fails")
        print_row(states, *row)


def sparse_table(steps=50):
    print_row("States", "Arcs", "likelihood, ns per arc and step", "smoothing", "Viterbi")
    for states, degree in [(1_000, 4), (10_000, 4), (100_000, 4), (100_000, 16)]:
        random = np.random.default_rng(states)
        sources = np.repeat(np.arange(states), degree)
        targets = (sources + np.tile(np.arange(degree), states) ** 2) % states
        arcs = random.dirichlet(np.ones(degree), states).ravel(), (sources, targets)
        model = random_model("categorical", states, random, sparse.csr_array(arcs))
        observations = model.sample(steps, seed=random)[1]
        queries = [model.log_likelihood, model.smooth, model.viterbi]
        for query in queries:
            query(observations[:2])  # It may have to compile.
        times = [measure(partial(query, observations))[1] for query in queries]
        print_row(
            f"{states:,}", f"{len(sources):,}", *(1e9 * t / steps / len(sources) for t in times)
        )


def peak_bytes(call):
    call()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def memory_table(states=32):
    print_row("Peak MB, ours / hmmlearn's", *TASKS)
    for kind in ("categorical", "gaussian"):
        model = random_model(kind, states, np.random.default_rng(states))
        pairs = beside_hmmlearn(kind, model, SIZES[states][0], 0)
        peaks = [(peak_bytes(own) / 1e6, peak_bytes(theirs) / 1e6) for own, theirs in pairs]
        print_row(kind, *("{:.1f} / {:.1f}".format(*pair) for pair in peaks))


def main():
    others = {"sparse": sparse_table, "memory": memory_table, "left-to-right": left_to_right_table}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--states", type=int, nargs="+", choices=SIZES)
    parser.add_argument("--emissions", nargs="+", choices=COMMON + OTHERS)
    parser.add_argument("--passes", type=int, default=1)
    parser.add_argument("--times", action="store_true")
    parser.add_argument("--only", choices=others)
    arguments = parser.parse_args()
    grid = GRID
    if arguments.states or arguments.emissions:
        grid = product(arguments.states or SIZES, arguments.emissions or COMMON)
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    if hasattr(os, "sched_setaffinity"):  # jax starts a thread for each core that it may use.
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with threadpool_limits(1):
        if arguments.only:
            others[arguments.only]()
        else:
            dense_table(grid, arguments.passes, arguments.times)


if __name__ == "__main__":
    main()
