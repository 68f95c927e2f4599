"""Fit the weights in recognition/rejection.py: python scripts/fit_rejection.py CORPORA

The built-in model, and one trained on each corpus, listen for half of that corpus's words. Coffee
orders and read sentences are also offered to the grammar of orders. Only training parts are used.
"""

import sys
from pathlib import Path

import numpy as np
from fitting import logistic_regression, split

from phonotrellis import Recognizer, read_corpus, train
from phonotrellis.recognition import passes, tasks
from phonotrellis.recognition.recordings import Recording
from phonotrellis.recognition.rejection import Rejector


def examples(recognizer, clips):
    """The evidence for each match, and whether it is right, from pairs of audio and text or None.

    A text of None stands for any sentence of the grammar.
    """
    decoder = recognizer._decoder
    rejector = Rejector(decoder, tasks.phone_decoder(recognizer._model, {}), 0.0)
    for audio, text in clips:
        hypothesis = passes.decode(decoder, next(Recording(decoder.acoustic, audio).pieces()))
        if words := decoder.words(hypothesis.lattice):
            lost, seconds = (each.sum() for each in rejector.losses(hypothesis))
            yield rejector.evidence(lost, seconds), text in (None, " ".join(words))


def halves(recognizer, corpus):
    clips = [(each, each.text.strip()) for each in corpus.utterances]
    words = sorted({text for _, text in clips})
    lists = recognizer.using(phrases=words[::2]), recognizer.using(phrases=words[1::2])
    return [each for listening in lists for each in examples(listening, clips)]


def main(corpora):
    orders = [(path, None) for path in sorted(corpora.glob("orders/**/*[02468].opus"))]
    books = [(each, "") for each in read_corpus(corpora / "librispeech/train").utterances[::40]]
    for features in "mfcc", "whisper-base":
        english = Recognizer.load(features=features)
        grammar = english.using(grammar=corpora / "orders/orders.gram")
        sets = [list(examples(grammar, orders + books))]
        for name in "fsdd", "commands":
            seen, unseen = split(corpora / name / "train.csv", every=3 if name == "commands" else 7)
            sets += [halves(english, unseen), halves(train(seen, features=features), unseen)]
        evidence, right = ([np.array([e[n] for e in each]) for each in sets] for n in (0, 1))
        weights = logistic_regression(evidence, right)
        errors = [
            f"{((x @ weights > 0) != y).mean():.1%}" for x, y in zip(evidence, right, strict=True)
        ]
        print(features, weights.round(4).tolist(), "wrong:", *errors)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
