"""Errors and speed beside Kaldi's GMM recipe: python benchmarks/recognition.py CASE...

an4       training, the test set's errors, and an hour of WAV
folds     errors in five-fold cross-validation over AN4's training speakers
commands  errors on Speech Commands
fsdd      errors on FSDD's official split
ten       errors on LibriSpeech's dev hour, from ten minutes of training
books     LibriSpeech: training on five hours, and decoding the dev hour

Each case runs for the default features and for cepstra. Times are of whole processes on one core.
KALDI_BIN names the folder of Kaldi's programs.
"""

import argparse
import tempfile
from collections import Counter
from itertools import product
from pathlib import Path

from measuring import CORPORA, as_wav, errors, kaldi, manifest, ours, warm_up

from phonotrellis import read_corpus

AN4, FSDD, BOOKS = CORPORA / "an4", CORPORA / "fsdd", CORPORA / "librispeech"
COMMANDS = CORPORA / "commands"
AN4_WORDS, ENGLISH = ("--lexicon", AN4 / "an4.dic"), ("--lexicon", CORPORA / "cmudict.dict")
TRIGRAM = "--lm", CORPORA / "books/trigram.arpa.gz"
ONE = "--jobs", 1
FEATURES = ["whisper-base", "mfcc"]  # --features replaces them.
BOOKS_SEARCH = "--beam", 11, "--lm-weight", 15  # Kaldi's.


def compare(what, own, peer=None):
    ratio = f"; Kaldi {peer}; {peer.cpu / own.cpu:.1f} times faster" if peer else ""
    print(f"{what}: {own}{ratio}", flush=True)


def race(folder, name, train, test, words, peer, lm=(), kaldi_train=(), kaldi_decode=()):
    """Train and decode file by file, beside Kaldi. Returns our models, and what each step cost."""
    theirs, peer_training, peer_decoding, found = folder / name, None, None, {}
    if peer:
        peer_training = kaldi("train", train, *words, *kaldi_train, "--out", theirs)[1]
        kaldi("graph", theirs, *lm, "--stage", "sat")
        report, peer_decoding = kaldi("decode", theirs, test, "--per-file", *kaldi_decode)
        print(f"{name}, Kaldi: {report['wer']}% word errors", flush=True)
    for features in FEATURES:
        model = folder / f"{name}-{features}.model"
        training = ours("train", train, *words, "--features", features, "--out", model, *ONE)
        compare(f"{name}, {features}: training", training, peer_training)
        decoding = ours("decode", test, "--model", model, *lm, *ONE)
        compare(f"  decoding, {errors(test, decoding.output)}", decoding, peer_decoding)
        found[features] = model, training, decoding
    return found


def adapted(test, found, *options):
    if "mfcc" in found:
        cost = ours("decode", test, "--model", found["mfcc"][0], *options, "--adapt", *ONE)
        compare(f"  with --adapt, {errors(test, cost.output)}", cost)


def two_cores(found, train, decode):
    model, training, decoding = found[FEATURES[0]]
    both = ours("train", *train, "--features", FEATURES[0], "--out", model, "--jobs", 2)
    two = ours("decode", *decode, "--model", model, "--jobs", 2)
    gains = training.wall / both.wall, decoding.wall / two.wall
    print("two cores against one: training {:.2f}, decoding {:.2f}".format(*gains), flush=True)


def an4(folder, peer):
    train, hour = as_wav(AN4 / "train", folder / "train"), as_wav(AN4 / "test", folder / "hour", 10)
    found = race(folder, "an4", train, hour, AN4_WORDS, peer)
    adapted(hour, found)
    two_cores(found, (train, *AN4_WORDS), (hour,))


def folds(folder, _):
    utterances, counts = read_corpus(AN4 / "train").utterances, Counter()
    rows = [(each.path, each.text.strip(), each.speaker) for each in utterances]
    speakers, model = sorted({each.speaker for each in utterances}), folder / "fold.model"
    for features, fold in product(FEATURES, range(5)):
        held = speakers[fold::5]
        train = manifest(folder / "train.csv", [row for row in rows if row[2] not in held])
        test = manifest(folder / "test.csv", [row for row in rows if row[2] in held])
        ours("train", train, *AN4_WORDS, "--features", features, "--out", model)
        for way in [(), ("--adapt",)] if features == "mfcc" else [()]:
            heard = ours("decode", test, "--model", model, *way).output
            counts[" ".join([features, *way])] += errors(test, heard).errors
    print(f"five folds: {dict(counts)}", flush=True)


def commands(folder, peer):
    race(folder, "commands", COMMANDS / "train.csv", COMMANDS / "test.csv", ENGLISH, peer)


def fsdd(folder, peer):
    race(folder, "fsdd", FSDD / "train.csv", FSDD / "test.csv", AN4_WORDS, peer)


def ten(folder, peer):
    train, dev = BOOKS / "train10.csv", BOOKS / "dev"
    race(folder, "ten", train, dev, ENGLISH, peer, TRIGRAM, kaldi_decode=BOOKS_SEARCH)


def books(folder, peer):
    train, dev = (as_wav(BOOKS / name, folder / f"books-{name}") for name in ("train", "dev"))
    sizes = "--leaves", 2500, "--gaussians", 15000
    found = race(folder, "books", train, dev, ENGLISH, peer, TRIGRAM, sizes, BOOKS_SEARCH)
    adapted(dev, found, *TRIGRAM)
    two_cores(found, (train, *ENGLISH), (dev, *TRIGRAM))


def main():
    every = an4, folds, commands, fsdd, ten, books
    cases = {case.__name__: case for case in every}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", choices=cases)
    parser.add_argument("--no-kaldi", action="store_true", help="measure phonotrellis alone")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the models")
    parser.add_argument("--features", nargs="+", default=FEATURES, help="the front ends to try")
    options = parser.parse_args()
    FEATURES[:] = options.features
    with tempfile.TemporaryDirectory() as scratch:
        warm_up(Path(scratch))
        for case in options.cases:
            cases[case](options.keep or Path(scratch), None if options.no_kaldi else True)


if __name__ == "__main__":
    main()
