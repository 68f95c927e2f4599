"""What no other benchmark times, small and large: python benchmarks/sweep.py [GROUP...]

The groups are `first`, `commands`, `words`, `files`, `recognizer`, `hmm` and `statistics`. They
need ../shared, and Debian's `irstlm`. `listen` and `record` need a microphone, and are left out.

A command's figures are the CPU time and peak memory of its whole process. A function's are those
of one call on one thread, and its memory is what Python and numpy allocate. Growth is the ratio of
the times over the ratio of the sizes, so well above 1 is worse than linear.
"""

import gzip
import io
import itertools
import logging
import os
import random
import sys
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import librosa
import numpy as np
import soundfile
from hmm import COVARIATES, OTHERS, as_hmmlearn, measure, peak_bytes, print_row, random_model
from measuring import CORPORA, OURS, run, scratch
from threadpoolctl import threadpool_limits

import phonotrellis as pt
from phonotrellis.audio.features.mfcc import Mfcc
from phonotrellis.audio.reading.sources import read_audio
from phonotrellis.lexicon.grammar.compiling import phrases_graph, read_grammar, read_phrases
from phonotrellis.lexicon.text.normalising import read_sentences
from phonotrellis.outputs.writing import FORMATS

CMUDICT = CORPORA / "cmudict.dict"
RATE = 16000


def _cell(cost):
    return f"{1000 * cost[0]:,.1f} ms, {cost[1]:,.1f} MB" if cost else ""


def row(name, unit, sizes, make, ours, peer=("", None), *, cost):
    """Print what `ours` and the peer cost on the input that `make` gives for each size."""
    inputs, (peer_name, theirs) = [make(size) for size in sizes], peer
    cost(ours, inputs[0])  # To compile what it needs.
    costs = [cost(ours, each) for each in inputs]
    growth = f"{costs[-1][0] / costs[0][0] / (sizes[-1] / sizes[0]):.2f}" if unit else ""
    costs += [cost(theirs, each) for each in inputs] if theirs else [None] * len(sizes)
    cells = list(map(_cell, costs))
    small, large, *peers = cells if unit else [cells[0], "", "", ""]
    span = f"{sizes[0]:,} and {sizes[-1]:,} {unit}" if unit else ""
    print_row(name, span, small, large, growth, peer_name, *peers)


def process_cost(arguments, given):
    """In `arguments`, {} stands for the input."""
    words = [word.format(given) for word in arguments.split()]
    cost = run(words if words[0] == "irstlm" else [*OURS, *words])
    return cost.cpu, cost.megabytes


def call_cost(function, given):
    call = partial(function, given)
    return measure(call)[1], peak_bytes(call) / 2**20


function = partial(row, cost=call_cost)


def command(arguments, unit, sizes, make, peer=("", None)):
    name = arguments.replace("{}/", "").format("INPUT")
    row(f"`{name}`", unit, sizes, make, arguments, peer, cost=process_cost)


def saved(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return name


@cache
def books():
    return gzip.decompress((CORPORA / "books/sentences.txt.gz").read_bytes()).decode().splitlines()


def text(lines):
    return saved(f"{lines}.txt", books()[-lines:])


def marked(lines):
    return saved(f"{lines}.marked", (f"<s> {line} </s>" for line in books()[-lines:]))


@cache
def trigram(lines):
    return pt.NgramModel.estimate(books()[:lines], 3)


def arpa(lines):
    return saved(f"{lines}.arpa", [trigram(lines).to_arpa()])


def dictionary(entries):
    lines = CMUDICT.read_text("utf-8").splitlines()
    return saved(f"{entries}.dict", random.Random(0).sample(lines, entries))


def new_words(count):
    words = sorted({word for line in books()[:20_000] for word in line.split()})
    choice = random.Random(0).choice
    return saved(f"{count}.words", (choice(words)[:4] + choice(words)[-4:] for _ in range(count)))


@cache
def an4():
    return pt.read_corpus(CORPORA / "an4/train").utterances


def manifest(rows):
    utterances = itertools.islice(itertools.cycle(an4()), rows)
    lines = (f"{each.path}\t{each.text}\t{each.speaker}" for each in utterances)
    return saved(f"{rows}.tsv", ["path\ttext\tspeaker", *lines])


@cache
def folder(files):
    for number, each in zip(range(files), itertools.cycle(an4())):
        path = Path(f"{files}-files", str(number // 100), f"{number}.flac")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(each.path)
        saved(path.with_suffix(".txt"), [each.text])
    return f"{files}-files"


@cache
def speech(seconds):
    paths = sorted((CORPORA / "librispeech/dev/84").rglob("*.opus"))[:8]
    return np.resize(np.concatenate([read_audio(path, RATE) for path in paths]), seconds * RATE)


def recording(seconds, suffix="wav", rate=RATE):
    samples = librosa.resample(speech(seconds), orig_sr=RATE, target_sr=rate)
    soundfile.write(path := f"{seconds}-{rate}.{suffix}", samples, rate)
    return path


def systems(count):
    """A folder of references, and two sets of hypotheses in real words."""
    Path(name := f"{count}-systems").mkdir(exist_ok=True)
    said, chance = books()[:count], random.Random(0)
    for side, wrong in ("said", 0), ("first", 0.2), ("second", 0.19):
        heard = (["the" if chance.random() < wrong else w for w in each.split()] for each in said)
        saved(f"{name}/{side}", (f"s{n % 40}-{n} {' '.join(w)}" for n, w in enumerate(heard)))
    return name


def first():
    """The first decode on a machine that has the encoder, but has compiled nothing."""

    def cold(arguments, given):
        with TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            return process_cost(arguments, given)

    for features in "whisper-base", "mfcc":
        arguments, path = f"decode {{}} --features {features} --jobs 1", recording(3)
        process_cost(arguments, path)  # To fetch the encoder and write the bytecode.
        print_row(f"The first decode, {features}", "", _cell(cold(arguments, path)), *[""] * 5)


def commands():
    Path("cmudict").symlink_to(CMUDICT)
    for arguments in "--help", "--version", "info", "info --dictionary", "info --arpa":
        command(arguments, "", [1], str)
    command("check {}", "files", (100, 5000), folder)
    command("check {} --lexicon cmudict", "files", (100, 5000), manifest)
    command("pronounce --text {}", "new words", (10, 10_000), new_words)
    command("pronounce --text {} --letters", "new words", (10, 10_000), new_words)
    command("pronounce phonotrellis --lexicon {}", "entries", (1000, 130_000), dictionary)
    for out in "", " --out why.png", " --out why.html":
        command("explain {}" + out, "s", (3, 24), recording)
    command("adapt {} --out adapted --jobs 1", "files", (15, 150), manifest)
    command("score {}/said {}/first {}/second", "sentences", (100, 20_000), systems)
    command("score {}/said {}/first --errors", "sentences", (100, 20_000), systems)
    command("score {}/said {}/first --lexicon cmudict", "sentences", (100, 20_000), systems)
    peer = "IRSTLM", "irstlm prune-lm --threshold=1e-6 {} out"
    command("lm --lm {} --prune 1e-6 --out out", "sentences", (1000, 30_000), arpa, peer)
    peer = "IRSTLM", f"irstlm compile-lm {{}} --eval={marked(5000)}"
    command(f"lm --lm {{}} --test {text(5000)}", "sentences", (1000, 30_000), arpa, peer)


def words():
    def lexicon(entries):
        return pt.Lexicon.read(dictionary(entries))

    def phrases(lines):
        return saved("phrases" + str(lines), (" ".join(s.split()[:4]) for s in books()[:lines]))

    def grammar(rules):
        starts = [line.replace("'", "").split()[:3] for line in books()[:rules]]
        bodies = (f"/2/ {' '.join(w)} [<n>] | /1/ ({' | '.join(w)}) now <n>" for w in starts)
        lines = [f"<r{number}> = {body};" for number, body in enumerate(bodies)]
        main = " | ".join(f"<r{number}>" for number in range(rules))
        top = ["#JSGF V1.0;", "grammar g;", f"public <s> = {main};", "<n> = (one | two | three)+;"]
        return saved(f"{rules}.gram", top + lines)

    def sphinx(path):
        from pocketsphinx import Jsgf, LogMath

        parsed = Jsgf(path)
        return parsed.build_fsg(parsed.get_rule("g.s"), LogMath(), 1.0)

    entries = "entries", (1000, 100_000)
    function("`Lexicon.read`", *entries, dictionary, pt.Lexicon.read)
    function("`Lexicon(mapping)`", *entries, lambda size: dict(lexicon(size)), pt.Lexicon)
    function("`Lexicon.to_text`", *entries, lexicon, pt.Lexicon.to_text)
    function("`Lexicon.updated`", *entries, lexicon, lambda it: it.updated(it))
    lines = "sentences", (1000, 30_000)
    function("Normalising text", *lines, text, read_sentences)
    typed = partial(map, lambda line: f'"{line.capitalize().replace(" and", ", and")}."')
    function(
        "The same, punctuated",
        *lines,
        lambda n: saved(f"{n}.typed", typed(books()[:n])),
        read_sentences,
    )
    function("`NgramModel.with_words`", *lines, trigram, lambda it: it.with_words(["gub"]))
    function("`NgramModel.pruned`", *lines, trigram, lambda it: it.pruned(size=sum(it.sizes) // 2))
    function("`NgramModel.perplexity`", *lines, lambda n: books()[-n:], trigram(30_000).perplexity)
    function(
        "Phrases", "phrases", (100, 20_000), phrases, lambda it: phrases_graph(read_phrases(it))
    )
    function("A grammar", "rules", (10, 1000), grammar, read_grammar, ("PocketSphinx", sphinx))


def files():
    def results(count):
        phones = [pt.Phone("AH", n / 10, (n + 1) / 10) for n in range(3 * count)]
        said = [tuple(phones[n : n + 3]) for n in range(0, len(phones), 3)]
        timed = tuple(pt.Word("word", p[0].start, p[-1].end, phones=p) for p in said)
        return [pt.Result(timed, timed[-1].end, path="talk.wav", name="talk")]

    def mfcc(samples):
        sizes = {"n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 30}
        return librosa.feature.mfcc(y=samples, sr=RATE, n_mfcc=front_end.size, **sizes)

    function("`read_corpus`, a folder", "files", (100, 5000), folder, pt.read_corpus)
    function("`read_corpus`, a manifest", "rows", (100, 5000), manifest, pt.read_corpus)
    seconds, front_end = ("s", (3, 600)), Mfcc.at(RATE)
    ours, peer = partial(read_audio, rate=RATE), ("librosa", partial(librosa.load, sr=RATE))
    for suffix, rate in ("wav", RATE), ("wav", 44100), ("flac", RATE):
        make = partial(recording, suffix=suffix, rate=rate)
        function(f"Reading {suffix.upper()} at {rate:,} Hz", *seconds, make, ours, peer)
    function("Cepstra", *seconds, speech, front_end.frames, ("librosa", mfcc))
    for format in FORMATS:
        write = partial(pt.write_results, format=format, out=f"out.{format}")
        function(f"`write_results`, {format}", "words", (100, 10_000), results, write)


def recognizer():
    english = pt.Recognizer.load()
    function("`Recognizer.load`", "", [1], str, lambda _: pt.Recognizer.load())
    function("`Recognizer.save`", "", [1], lambda _: "saved", english.save)
    function("`using(text=)`", "sentences", (100, 10_000), text, lambda it: english.using(text=it))
    seconds, decode = ("s", (3, 24), speech), {"rate": RATE, "jobs": 1}
    function("`features`", *seconds, partial(english.features, rate=RATE))
    function("`decode(nbest=10)`", *seconds, partial(english.decode, nbest=10, **decode))
    function("`decode`, phones", *seconds, partial(english.using(phones=True).decode, **decode))
    function(
        "`hmm`", "phrases", (3, 100), lambda n: english.using(phrases=text(n)), pt.Recognizer.hmm
    )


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


if __name__ == "__main__":
    groups = {
        group.__name__: group
        for group in (first, commands, words, files, recognizer, hmm, statistics)
    }
    logging.disable()
    print_row("", "Sizes", "Small", "Large", "Growth", "Peer", "Its small", "Its large")
    print_row(*["---"] * 8)
    with scratch(), threadpool_limits(1):
        for name in sys.argv[1:] or groups:
            groups[name]()
