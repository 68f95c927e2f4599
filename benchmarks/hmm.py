"""Time the HMM library beside hmmlearn's `implementation="scaling"`, on one core.

    python benchmarks/hmm.py                    every cell, and the geometric mean
    python benchmarks/hmm.py --states 2 8       only these sizes
    python benchmarks/hmm.py --only sparse      or memory, or left-to-right

Each figure is hmmlearn's least CPU time over ours. In the full grid, the answers must also agree.
"""

import argparse
import logging
import time
import tracemalloc
from functools import partial
from itertools import product
from statistics import geometric_mean

import numpy as np
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from scipy import sparse
from threadpoolctl import threadpool_limits

from phonotrellis import HMM, Categorical, Gaussian

SYMBOLS, DIMENSIONS = 20, 3
# For each number of states: the steps of the long sequence, and the count and length of the short.
SIZES = {
    2: (200_000, 2_000, 20),
    4: (200_000, 2_000, 20),
    8: (100_000, 2_000, 20),
    32: (20_000, 2_000, 10),
    128: (5_000, 2_000, 5),
    500: (1_000, 1_000, 3),
}
TASKS = ["likelihood", "smoothing", "Viterbi", "training pass"]


def random_model(kind, states, random, transitions=None):
    start = random.dirichlet(np.ones(states))
    if transitions is None:
        transitions = (np.eye(states) + random.dirichlet(np.ones(states), states)) / 2
    if kind == "categorical":
        return HMM(start, transitions, Categorical(random.dirichlet(np.ones(SYMBOLS), states)))
    shape = (states, DIMENSIONS)
    return HMM(
        start, transitions, Gaussian(random.normal(0, 2, shape), random.uniform(1, 2, shape))
    )


def as_peer(model):
    """The same model in hmmlearn, set to make one pass of plain maximum likelihood."""
    options = {"implementation": "scaling", "init_params": "", "n_iter": 1}
    if isinstance(model.emissions, Categorical):
        peer = CategoricalHMM(len(model.start), n_features=SYMBOLS, **options)
        peer.emissionprob_ = model.emissions.probabilities.copy()
    else:
        peer = GaussianHMM(len(model.start), covars_prior=0, **options)
        peer.means_, peer.covars_ = model.emissions.means.copy(), model.emissions.variances.copy()
    peer.startprob_, peer.transmat_ = model.start.copy(), model.transitions.copy()
    return peer


def contenders(model, sequences):
    """For each task, our call and the peer's. Each gets the data in the form that it asks for."""
    joined = np.concatenate(sequences).reshape(sum(map(len, sequences)), -1)
    lengths, peer = [len(sequence) for sequence in sequences], as_peer(model)
    ours = [
        lambda: model.log_likelihood_each(sequences).sum(),
        lambda: model.smooth_each(sequences)[-1][-1],
        lambda: sum(score for _, score in model.viterbi_each(sequences)),
        lambda: model.fit(sequences, iterations=1).model.transitions,
    ]
    theirs = [
        lambda: peer.score(joined, lengths),
        lambda: peer.predict_proba(joined, lengths)[-1],
        lambda: peer.decode(joined, lengths)[0],
        lambda: as_peer(model).fit(joined, lengths).transmat_,
    ]
    return zip(TASKS, ours, theirs, strict=True)


def timed(call):
    begun = time.process_time()
    return call(), time.process_time() - begun


def measure(call, budget=0.1):
    """A call's result, and its least time over two runs or more. The first may compile."""
    result, first = timed(call)
    times = []
    while sum(times) < budget:
        times.append(timed(call)[1])
    return result, min(first, *times)


def speed_ups(model, sequences):
    ratios = []
    for task, ours, theirs in contenders(model, sequences):
        (found, our_time), (expected, their_time) = measure(ours), measure(theirs)
        if task == "training pass":  # hmmlearn gives a state that was never left a row of zeros.
            found, expected = (table[expected.any(axis=1)] for table in (found, expected))
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
        ratios.append(their_time / our_time)
    return ratios


def print_row(*cells):
    print("|", " | ".join(f"{c:.1f}" if isinstance(c, float) else str(c) for c in cells), "|")


def dense_table(sizes, kinds):
    print_row("States", "Emissions", "Sequences × steps", *TASKS)
    ratios = []
    for states, kind in product(sizes, kinds):
        random = np.random.default_rng(states)
        model = random_model(kind, states, random)
        steps, count, length = SIZES[states]
        for shape in [(1, steps), (count, length)]:
            observations = model.sample(shape[0] * shape[1], seed=random)[1]
            row = speed_ups(model, np.split(observations, shape[0]))
            print_row(states, kind, "{:,} × {:,}".format(*shape), *row)
            ratios += row
    print(
        f"{len(ratios)} cells: least {min(ratios):.1f}, geometric mean {geometric_mean(ratios):.2f}"
    )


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
        observations = model.sample(20_000, seed=random)[1]
        row = []
        for _, ours, theirs in contenders(model, [observations]):
            try:
                row.append(measure(theirs)[1] / measure(ours)[1])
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
        pairs = contenders(model, [model.sample(SIZES[states][0], seed=0)[1]])
        peaks = [(peak_bytes(ours) / 1e6, peak_bytes(theirs) / 1e6) for _, ours, theirs in pairs]
        print_row(kind, *("{:.1f} / {:.1f}".format(*pair) for pair in peaks))


def main():
    kinds = ["categorical", "gaussian"]
    others = {"sparse": sparse_table, "memory": memory_table, "left-to-right": left_to_right_table}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--states", type=int, nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--emissions", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--only", choices=others)
    arguments = parser.parse_args()
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    with threadpool_limits(1):
        if arguments.only:
            others[arguments.only]()
        else:
            dense_table(arguments.states, arguments.emissions)


if __name__ == "__main__":
    main()
