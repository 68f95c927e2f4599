"""Errors and speed beside Kaldi's GMM recipe: python benchmarks/recognition.py CASE...

an4       training, the test set's errors, and an hour of WAV: monophones and the whole recipe
folds     errors in five-fold cross-validation over AN4's training speakers
stages    the same for each stage of ours
fsdd      the official split, each speaker left out in turn, and what `adapt` gains
books     LibriSpeech: training, getting ready from an ARPA file, and decoding
letters   LibriSpeech with letters as phones

Times are of whole processes on one core. KALDI_BIN names the folder of Kaldi's programs.
"""

import argparse
import csv
import tempfile
from collections import Counter
from pathlib import Path

from measuring import CORPORA, as_wav, errors, kaldi, ours, warm_up

from phonotrellis import read_corpus

AN4, FSDD, BOOKS = CORPORA / "an4", CORPORA / "fsdd", CORPORA / "librispeech"
AN4_WORDS, ENGLISH = ("--lexicon", AN4 / "an4.dic"), ("--lexicon", CORPORA / "cmudict.dict")
TRIGRAM = "--lm", CORPORA / "books/trigram.arpa.gz"
ONE = "--jobs", 1
WAYS = {"file by file": ((), ("--per-file",)), "--adapt": (("--adapt",), ())}  # Ours, and Kaldi's.


def compare(what, own, peer=None):
    ratio = f"; Kaldi {peer}; {peer.cpu / own.cpu:.1f} times faster" if peer else ""
    print(f"{what}: {own}{ratio}", flush=True)


def decode(what, corpus, own, peer=None):
    """Decode with our options and, if there are any, with Kaldi's."""
    cost = ours("decode", corpus, *own, *ONE)
    report, peer_cost = kaldi("decode", *peer[:1], corpus, *peer[1:]) if peer else (None, None)
    compare(what, cost, peer_cost)
    theirs = f"; Kaldi {report['wer']}%" if report else ""
    print(f"  word errors {errors(corpus, cost.output)}{theirs}", flush=True)
    return cost


def manifest(path, utterances):
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [(each.path, each.text.strip(), each.speaker) for each in utterances]
        csv.writer(file).writerows([("path", "text", "speaker"), *rows])
    return path


def an4(folder, peer):
    corpus, hour = (
        as_wav(AN4 / "train", folder / "train"),
        as_wav(AN4 / "test", folder / "hour", 10),
    )
    model, mono, theirs = folder / "an4.model", folder / "mono.model", folder / "an4"
    small = ours("train", corpus, *AN4_WORDS, "--out", mono, "--until", "mono", *ONE)
    whole = ours("train", corpus, *AN4_WORDS, "--out", model, *ONE)
    both = ours("train", corpus, *AN4_WORDS, "--out", model, "--jobs", 2)
    report, cost = kaldi("train", corpus, *AN4_WORDS, "--out", theirs) if peer else (None, None)
    first = cost and cost._replace(cpu=report["stages"]["mono"]["cpu_seconds"])
    compare("training monophones", small, first)
    compare("training", whole, cost)
    print(f"  two cores: {whole.wall / both.wall:.2f} times one")
    if peer:
        kaldi("graph", theirs, "--stage", "mono", "sat")
    decode("an hour, monophones", hour, ["--model", mono], peer and [theirs, "--stage", "mono"])
    for way, (own, other) in WAYS.items():
        one = decode(f"an hour, {way}", hour, ["--model", model, *own], peer and [theirs, *other])
        two = ours("decode", hour, "--model", model, *own, "--jobs", 2)
        print(f"  two cores: {one.wall / two.wall:.2f} times one")
    compare("one short file", ours("decode", min(hour.rglob("*.wav")), "--model", model))


def left_out(folder, utterances, groups, options, peer):
    """Count the errors on each group of speakers, trained on the others."""
    counts = Counter()
    for group in groups:
        train = manifest(folder / "train.csv", [u for u in utterances if u.speaker not in group])
        test = manifest(folder / "test.csv", [u for u in utterances if u.speaker in group])
        ours("train", train, *options, "--out", folder / "fold.model")
        if peer:
            kaldi("train", train, *options, "--out", folder / "fold")
            kaldi("graph", folder / "fold", "--stage", "sat")
        for way, (own, other) in WAYS.items():
            found = errors(
                test, ours("decode", test, "--model", folder / "fold.model", *own).output
            )
            counts[way] += found.errors
            if peer:
                counts[f"Kaldi {way}"] += kaldi("decode", folder / "fold", test, *other)[0][
                    "errors"
                ]
        counts["words"] += found.words
    return dict(counts)


def folds(folder, peer, until="sat"):
    utterances = read_corpus(AN4 / "train").utterances
    speakers = sorted({each.speaker for each in utterances})
    groups = [speakers[fold::5] for fold in range(5)]
    found = left_out(folder, utterances, groups, [*AN4_WORDS, "--until", until], peer)
    print(f"five folds, {until}: {found}", flush=True)


def stages(folder, _):
    for stage in "mono", "tri", "lda":
        folds(folder, False, stage)


def fsdd(folder, peer):
    model, train, test = folder / "fsdd.model", FSDD / "train.csv", FSDD / "test.csv"
    ours("train", train, *AN4_WORDS, "--out", model)
    print("official split:", errors(test, ours("decode", test, "--model", model).output))
    parts = [read_corpus(path).utterances for path in (train, test)]  # Together, speakers differ.
    utterances = [*parts[0], *parts[1]]
    speakers = sorted({each.speaker for each in utterances})
    print("left out:", left_out(folder, utterances, [[s] for s in speakers], AN4_WORDS, peer))
    digits, counts = folder / "digits.txt", Counter()
    digits.write_text("\n".join(sorted({each.text for each in utterances})))
    for speaker in speakers:
        own = [[each for each in part if each.speaker == speaker] for part in parts]
        ours("adapt", manifest(folder / "train.csv", own[0][::3]), "--out", model)
        clips = manifest(folder / "test.csv", own[1])
        for name, which in ("before", []), ("after", ["--model", model]):
            heard = ours("decode", clips, *which, "--phrases", digits, "--threshold", 0).output
            counts[name] += errors(clips, heard).errors
    print("the built-in model's errors in 300, adapted to 150 clips of each speaker:", dict(counts))


def books(folder, peer):
    train, dev = (as_wav(BOOKS / name, folder / f"books-{name}") for name in ("train", "dev"))
    model, theirs = folder / "books.model", folder / "books"
    cost = ours("train", train, *ENGLISH, "--out", model, *ONE)
    sizes = "--leaves", 2500, "--gaussians", 15000
    compare("training", cost, peer and kaldi("train", train, *ENGLISH, *sizes, "--out", theirs)[1])
    cost = ours("decode", min(AN4.glob("test/*/*.flac")), "--model", model, *TRIGRAM, *ONE)
    compare("from ARPA file", cost, peer and kaldi("graph", theirs, *TRIGRAM, "--stage", "sat")[1])
    own, settings = ["--model", model, *TRIGRAM], [theirs, "--beam", 11, "--lm-weight", 15]
    decode("dev, --adapt", dev, [*own, "--adapt"], peer and settings)
    print("file by file:", errors(dev, ours("decode", dev, *own).output))


def letters(folder, _):
    model = folder / "letters.model"
    ours("train", BOOKS / "train", "--letters", "--out", model)
    heard = ours("decode", BOOKS / "dev", "--model", model, *TRIGRAM, "--adapt").output
    print("letters, --adapt:", errors(BOOKS / "dev", heard))


def main():
    cases = {case.__name__: case for case in (an4, folds, stages, fsdd, books, letters)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="+", choices=cases)
    parser.add_argument("--no-kaldi", action="store_true", help="measure phonotrellis alone")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the models")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        warm_up(Path(scratch))
        for case in options.cases:
            cases[case](options.keep or Path(scratch), None if options.no_kaldi else True)


if __name__ == "__main__":
    main()
