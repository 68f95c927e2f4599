"""Fit the weights in recognition/keywords.py: python scripts/fit_keywords.py CORPORA

Hits are the even-numbered wake words, the longer slots of the even-numbered coffee orders, and
spoken commands, in quiet and in noise. False alarms are the best matches of many other words and
phrases in read books. The last weight is then set so that most long phrases have none.
"""

import json
import sys
from pathlib import Path

import numpy as np
from fitting import logistic_regression

from phonotrellis import Recognizer, read_corpus
from phonotrellis.audio.reading.sources import read_audio
from phonotrellis.recognition.keywords import KeywordSearch

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
import noise

WORDS, NEAREST = 200, 25
LONG = 6  # Phones.
CLEAR = {"mfcc": 0.3, "whisper-base": 0.85}  # The share of long phrases with no false alarm.


def matches(spotter, samples):
    """For each variant, the evidence of its match of least mean loss in a recording."""
    frames = spotter.acoustic.front_end.frames(samples)
    if not len(frames):
        return None
    (features,) = spotter.acoustic.projection.features([frames])
    ended, evidence = KeywordSearch(spotter, 0).extend(features, frames.starts)
    evidence[ended["score"] == -np.inf, 0] = 1000
    return evidence[evidence[..., 0].argmin(axis=0), np.arange(evidence.shape[1])]


def hits(english, clips):
    """The evidence for pairs of a path and a phrase in it, as they are and in noise."""
    spotters = {said: english.using(keywords=[said])._searches.spotter for _, said in clips}
    found = []
    for number, (path, said) in enumerate(clips):
        clean = read_audio(path, noise.RATE)
        for samples in clean, noise.noisy(clean, 10, number):
            if (rows := matches(spotters[said], samples)) is not None:
                found.append(rows[rows[:, 0].argmin()])
    return np.array(found)


def alarms(english, utterances):
    """Other phrases' lengths, the evidence of the nearest matches of each, and the hours heard."""
    random, text = np.random.default_rng(0), " ".join(each.text.lower() for each in utterances)
    known = (word for word in english.language_model.words if word in english.lexicon)
    absent = [
        word for word in known if word.isalpha() and word[: max(4, len(word) - 2)] not in text
    ]
    words = random.choice(absent, WORDS, replace=False)
    phrases = [f"hey {word}" if number % 5 == 0 else word for number, word in enumerate(words)]
    spotter, rows, seconds = english.using(keywords=phrases)._searches.spotter, [], 0.0
    for number, each in enumerate(utterances):
        samples = read_audio(each.path, noise.RATE)
        rows.append(matches(spotter, samples if number % 5 else noise.noisy(samples, 15, number)))
        seconds += len(samples) / noise.RATE
    rows = np.array([each for each in rows if each is not None])
    nearest = rows[..., 0].argsort(axis=0)[:NEAREST, :, None]
    return spotter.lengths, np.take_along_axis(rows, nearest, axis=0), seconds / 3600


def gather(corpora, features):
    """Sets of hits by name, and what `alarms` gives."""
    english = Recognizer.load(features=features)
    labels = json.loads((corpora / "orders/slots.json").read_text())
    clips = {
        "wake": [(path, path.parent.name) for path in sorted(corpora.glob("wake/*/*[02468].opus"))],
        "orders": [
            (corpora / "orders" / name, " ".join(said.split()[-2:]))
            for name in sorted(labels)[::2]
            for said in [[*labels[name].values()][int(name[:3]) // 2 % len(labels[name])]]
        ],
        "commands": [
            (each.path, each.text)
            for each in read_corpus(corpora / "commands/train.csv").utterances[::12]
        ],
    }
    books = read_corpus(corpora / "librispeech/train").utterances[::4]
    return {name: hits(english, each) for name, each in clips.items()}, *alarms(english, books)


def main(corpora):
    for features, clear in CLEAR.items():
        sets, lengths, false, hours = gather(corpora, features)
        long = false[:, lengths >= LONG]
        rows = [sets["wake"], sets["orders"], *[np.vstack(long)] * 20]
        truth = [np.full(len(each), number < 2) for number, each in enumerate(rows)]
        weights = logistic_regression(rows, truth)
        weights[-1] -= np.quantile((long @ weights).max(axis=0), clear)
        print(features, weights.round(4).tolist())
        for name, evidence in sets.items():
            print(f"  {name}: {(evidence @ weights < 0).mean():.1%} missed")
        for length in np.unique(lengths):
            each = (false[:, lengths == length] @ weights > 0).sum(axis=0) / hours
            print(f"  {len(each)} of {length} phones: {each.mean():.2f} false alarms an hour")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
