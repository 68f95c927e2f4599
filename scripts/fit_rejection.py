"""Fit the weights in recognition/rejection.py: python scripts/fit_rejection.py CORPORA

Models listen for half of a corpus's words: the built-in one, one trained on the corpus, and one
trained on a few takes of just those words. The grammar of coffee orders is offered orders, in quiet
and in noise, read sentences, and noise alone. Each order is also offered to its own words with one
changed, left out or added. Only training parts, and the even-numbered orders, are used.
"""

import json
import sys
from pathlib import Path

import numpy as np
from fitting import logistic_regression, split

from phonotrellis import Corpus, Recognizer, read_corpus, train
from phonotrellis.audio.reading.sources import read_audio
from phonotrellis.recognition import passes
from phonotrellis.recognition.recordings import Recording

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
import noise

TAKES = 5
IMPORTANCE = {"orders": 10, "one word off": 2, "books and noise": 6, "commands": 6, "fsdd": 2}
ODDS = 1.2  # That a word said alone is one of the list's. In these sets, it is as often not.
STRANGERS = "lemon", "purple", "kitchen", "seven", "monday", "green", "open", "window", "peter"


def heard(recognizer, audio):
    """The best sentence's words, and the evidence for it."""
    rejector, decoder = recognizer._searches.read.rejector, recognizer._decoder
    frames = next(Recording(decoder.acoustic, audio, noise.RATE).pieces())
    if not len(frames):
        return [], None
    stretch = rejector.stretch(passes.decode(decoder, frames))
    found = rejector.search(stretch)
    words = decoder.words(found.lattice)
    return words, rejector.evidence(stretch, found) if words else None


def examples(recognizer, utterances):
    """The evidence for each match, and whether it is right."""
    pairs = ((heard(recognizer, each), each.text.split()) for each in utterances)
    return [(evidence, words == said) for (words, evidence), said in pairs if words]


def halves(utterances):
    words = sorted({each.text for each in utterances})
    return words[::2], words[1::2]


def listed(recognizer, utterances):
    lists = (recognizer.using(phrases=half) for half in halves(utterances))
    return [each for listening in lists for each in examples(listening, utterances)]


def few_takes(utterances, features, letters):
    found = []
    for number, speaker in enumerate(sorted({each.speaker for each in utterances})):
        own = [each for each in utterances if each.speaker == speaker]
        words = halves(own)[number % 2]
        takes = [u for word in words for u in [u for u in own if u.text == word][:TAKES]]
        model = train(Corpus(tuple(takes), ()), features=features, letters=letters)
        found += examples(model.using(phrases=words), [u for u in own if u not in takes][::7])
    return found


def orders(english, folder):
    """Orders under their grammar, and under sentences that are one word off."""
    grammar, random = english.using(grammar=folder / "orders.gram"), np.random.default_rng(0)
    labels, parser = json.loads((folder / "slots.json").read_text()), grammar._searches.graph.parser
    whole, altered = [], []
    for number, path in enumerate(sorted(folder.glob("*[02468].opus"))):
        clean = read_audio(path, noise.RATE)
        talk = noise.mixed(clean, noise.voice(len(clean), random), 20)
        versions = clean, talk, noise.noisy(clean, 12, number), noise.noisy(clean, 6, number)
        for samples in versions:
            words, evidence = heard(grammar, samples)
            slots = {each.slot: each.value for each in parser.parse(words).fillers} if words else {}
            if any(slots.get(name) != value.strip() for name, value in labels[path.name].items()):
                continue
            whole.append((evidence, True))
            at = random.choice([n for n, word in enumerate(words) if len(word) > 3])
            stranger = random.choice(STRANGERS)
            words[at] = random.choice([stranger, stranger, "", f"{words[at]} {stranger}"])
            if samples is not versions[-1]:
                words, evidence = heard(english.using(phrases=[" ".join(words)]), samples)
                altered += [(evidence, False)] * bool(words)
    return whole, altered


def strangers(recognizer, corpora):
    found = []
    for number, each in enumerate(read_corpus(corpora / "librispeech/train").utterances[::40]):
        clean = read_audio(each.path, noise.RATE)[: (2 + number % 5) * noise.RATE]
        for samples in clean, noise.noisy(clean, 6, number), noise.noisy(clean, -30, number):
            words, evidence = heard(recognizer, samples)
            found += [(evidence, False)] * bool(words)
    return found


def gather(corpora, features):
    """Sets of examples, by name."""
    english, sets = Recognizer.load(features=features), {}
    sets["orders"], sets["one word off"] = orders(english, corpora / "orders")
    sets["books and noise"] = strangers(
        english.using(grammar=corpora / "orders/orders.gram"), corpora
    )
    for name, every in ("fsdd", 7), ("commands", 3):
        seen, unseen = split(corpora / name / "train.csv", every)
        sets[name] = listed(english, seen.utterances + unseen.utterances)
        sets[f"trained on {name}"] = listed(train(seen, features=features), unseen.utterances)
    digits = read_corpus(corpora / "fsdd/train.csv").utterances
    sets["few takes"] = few_takes(digits, features, letters=False)
    sets["few takes, by letters"] = few_takes(digits, features, letters=True)
    return sets


def main(corpora):
    for features in "mfcc", "whisper-base":
        sets = gather(corpora, features)
        evidence, right = ([np.array([e[n] for e in s]) for s in sets.values()] for n in (0, 1))
        times = [IMPORTANCE.get(name, 1) for name in sets]
        weights = logistic_regression(
            *(
                [each for each, n in zip(part, times, strict=True) for _ in range(n)]
                for part in (evidence, right)
            )
        )
        weights[0] += np.log(ODDS)
        print(features, weights.round(4).tolist())
        for name, rows, truth in zip(sets, evidence, right, strict=True):
            accepted = rows @ weights > 0
            print(
                f"  {name}: {(truth & ~accepted).sum()} of {truth.sum()} right ones rejected,"
                f" {(~truth & accepted).sum()} of {(~truth).sum()} wrong ones accepted"
            )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
