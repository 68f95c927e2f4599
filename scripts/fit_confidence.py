"""Fit the weights in recognition/confidence.py: python scripts/fit_confidence.py CORPORA

A model is trained on part of each corpus, and its words on the rest are judged. Each corpus counts
alike and has its own intercept, which a model's calibration stands for. The intercept printed is
LibriSpeech's, as for a model whose language model has been replaced.
"""

import sys
from pathlib import Path

import numpy as np
from fitting import logistic_regression, split

from phonotrellis import Lexicon, NgramModel, train
from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.recognition import confidence, passes
from phonotrellis.recognition.recordings import Recording
from phonotrellis.training.holding_out import judged


def examples(recognizer, corpus):
    """The evidence for each word that is recognised, and whether it is right."""
    decoder, rows, right = recognizer.using(open_vocabulary=False)._decoder, [], []
    for each in corpus.utterances:
        hypothesis = passes.decode(decoder, next(Recording(decoder.acoustic, each).pieces()))
        if words := decoder.words(hypothesis.lattice):
            language = decoder.graph.score(words) or [0.0] * (len(words) + 1)
            rows.append(confidence.evidence(decoder, hypothesis, language))
            right += judged(words, normalise(each.text, recognizer.lexicon))
    return np.vstack(rows), np.array(right)


def main(corpora):
    books = {
        "lexicon": Lexicon.read(corpora / "cmudict.dict"),
        "lm": NgramModel.read(corpora / "books/trigram.arpa.gz"),
    }
    tasks = [
        (split(corpora / "librispeech/train", every=8), books),
        (split(corpora / "an4/train", every=2), {"lexicon": corpora / "an4/an4.dic"}),
        (split(corpora / "mboshi/train.csv", every=3), {"letters": True}),
    ]
    for features in "mfcc", "whisper-base":
        found = [
            examples(train(seen, features=features, **words), unseen)
            for (seen, unseen), words in tasks
        ]
        own = np.eye(len(found))
        rows = [np.hstack([x[:, :-1], x[:, -1:] * own[n]]) for n, (x, _) in enumerate(found)]
        weights = logistic_regression(rows, [right for _, right in found])
        print(features, weights[: 1 - len(found)].round(3).tolist())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
