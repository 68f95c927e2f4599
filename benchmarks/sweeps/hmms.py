"""The HMM library, beyond the four tasks that hmm.py times."""

import io
from dataclasses import replace
from functools import partial

import numpy as np
from hmm import COVARIATES, OTHERS, as_hmmlearn, random_model

import phonotrellis as pt
from sweeps.rows import function


def hmm():
    def model(states):
        return random_model("categorical", states, np.random.default_rng(0))

    def tracked(follower, observations):
        return [follower.step(each) for each in observations]

    def drawn(plot, *arguments):
        plot(*arguments).savefig(io.BytesIO(), format="png")

    small = model(8)
    steps = "steps", (100, 20_000), lambda size: small.sample(size, seed=0)[1]
    second = pt.HigherOrderHMM(np.full((8, 8), 1 / 64), [small.transitions] * 8, small.emissions)
    variables = {name: pt.Variable([0.5, 0.5], [[0.7, 0.3], [0.3, 0.7]]) for name in "abc"}
    for name, call in {
        "HMM.filter": small.filter,
        "HMM.smooth(lag=10)": partial(small.smooth, lag=10),
        "HMM.predict": partial(small.predict, steps=1000),
        "HMM.best_paths": partial(small.best_paths, count=10),
        "HMM.sample_posterior": partial(small.sample_posterior, count=10),
        "HMM.from_labels": lambda x: pt.HMM.from_labels([x], [x % 8], "categorical", pseudocount=1),
        "HigherOrderHMM.smooth": second.smooth,
        "FactoredHMM.smooth": pt.FactoredHMM(variables, small.emissions).smooth,
        "plot_beliefs": lambda x: drawn(pt.plot_beliefs, small.filter(x)),
    }.items():
        function(f"`{name}`", *steps, call)
    steps = "steps", (10, 1000), steps[2]
    function("`HMM.learn`", *steps, lambda x: pt.HMM.learn([x], 4, "categorical"))
    function("`Tracker`", *steps, lambda x: tracked(small.tracker(lag=3), x))
    function("`ParticleFilter`", *steps, lambda x: tracked(small.particle_filter(1000), x))
    function("`plot_trellis`", "steps", (5, 100), steps[2], partial(drawn, pt.plot_trellis, small))
    peer = "hmmlearn", as_hmmlearn("categorical", small).sample
    function("`HMM.sample`", "steps", (100, 5000), int, small.sample, peer)
    arcs = "transitions", (8**2, 500**2), lambda size: model(round(size**0.5))
    peer = "hmmlearn", lambda it: as_hmmlearn("categorical", it).get_stationary_distribution()
    function("`HMM.stationary`", *arcs, pt.HMM.stationary, peer)
    function("`save_hmm`, `load_hmm`", *arcs, lambda it: pt.save_hmm(it, "h") or pt.load_hmm("h"))


def statistics():
    """The HMMs of statisticians. `learn` makes five passes from each of two guesses."""
    import pandas as pd

    briefly = {"iterations": 5, "tolerance": -1, "restarts": 1, "jobs": 1}

    def learn(*arguments, family=pt.HMM, **options):
        return family.learn(*arguments, **briefly, **options)

    def time(name, model, call, sizes=(2000, 20_000), *, driven=False, gaps=0):
        """`call` takes the observations, and any covariates."""

        def make(steps):
            random = np.random.default_rng(steps)
            rows = random.normal(size=(steps, COVARIATES)) if driven else None
            values = model.sample(steps, covariates=rows, seed=random)[1]
            if gaps:
                values = np.where(random.random(values.shape) < gaps, np.nan, values)
            return (values, rows) if driven else (values,)

        function(name, "steps", sizes, make, lambda given: call(*given))

    models = {kind: random_model(kind, 3, np.random.default_rng(1)) for kind in OTHERS}
    for kind, model in models.items():
        if "regression" not in kind:
            call = partial(lambda name, x: learn([x], 3, name), kind.replace("-", "_"))
            time(f"`learn`, {kind}, with gaps", model, call, gaps=0.05)
    counts, lagged, linear = (models[kind] for kind in ("poisson", "autoregression", "regression"))
    time("`learn`, 3 lags", lagged, lambda x: learn([x], 3, "regression", lags=3))
    time("`learn`, 1 to 5 states", counts, lambda x: learn([x], range(1, 6), "poisson"))
    sticky = pt.Dirichlet(transitions=2, stickiness=10)
    time("`learn`, a prior", counts, lambda x: learn([x], 3, "poisson", prior=sticky))
    time("`sample`, lags", lagged, lambda x: lagged.sample(len(x)))
    time("`predict_observation`, lags", lagged, lagged.predict_observation)

    moves = pt.LogisticTransitions(2 * np.eye(3), np.random.default_rng(0).normal(size=(3, 3, 2)))
    driven = replace(linear, transitions=moves)

    def tracked(values, rows):
        tracker = driven.tracker()
        return [tracker.step(x, covariates=z) for x, z in zip(values, rows, strict=True)]

    def logistic(x, z):
        return learn([x], 3, "regression", covariates=[z], transitions="logistic")

    for name, call in {
        "smooth": lambda x, z: driven.smooth(x, covariates=z),
        "viterbi": lambda x, z: driven.viterbi(x, covariates=z),
        "sample": lambda x, z: driven.sample(len(x), covariates=z),
        "sample_posterior": lambda x, z: driven.sample_posterior(x, 10, covariates=z),
        "learn": logistic,
    }.items():
        time(f"`{name}`, covariates", driven, call, driven=True)
    time("`Tracker`, covariates", driven, tracked, (20, 200), driven=True)

    def explicit(longest):
        jumps, durations = (1 - np.eye(3)) / 2, np.full((3, longest), 1 / longest)
        return pt.SemiMarkovHMM(counts.start, jumps, counts.emissions, durations)

    spells, family = explicit(30), {"family": pt.SemiMarkovHMM, "max_duration": 30}
    for name, call in {
        "smooth": spells.smooth,
        "viterbi": spells.viterbi,
        "sample": lambda x: spells.sample(len(x)),
        "learn": lambda x: learn([x], 3, "poisson", **family),
    }.items():
        time(f"`SemiMarkovHMM.{name}`", spells, call, (500, 5000))
    seen, stays = counts.sample(1000, seed=0)[1], ("steps of a stay", (30, 300), explicit)
    function("`SemiMarkovHMM.smooth`", *stays, lambda it: it.smooth(seen))
    function("Saving and loading it", *stays, lambda it: pt.save_hmm(it, "h") or pt.load_hmm("h"))

    def frame(rows):
        dates = pd.date_range("2000", periods=rows, freq="h")
        return pd.DataFrame(counts.sample(rows, seed=0)[1], dates, list("abc"))

    named, rows = replace(counts, columns=list("cba")), ("rows", (2000, 20_000))
    function("`smooth`, a frame", *rows, frame, named.smooth)
    function("The same, nullable", *rows, lambda n: frame(n).astype("Int64").shift(), named.smooth)
    groups = "groups", (50, 500), lambda n: frame(20 * n).groupby(np.arange(20 * n) // 20)
    function("`smooth_each`, a `groupby`", *groups, named.smooth_each)
    function("`learn`, a `groupby`", *groups, lambda it: learn(it, 3, "poisson"))
