"""Word errors by language weight and word penalty, from which training/assembling.py's were chosen.

python scripts/fit_weights.py CORPORA FEATURES WEIGHT,PENALTY...
"""

import sys
from pathlib import Path

from fitting import split

from phonotrellis import score, train


def main(corpora, features, settings):
    books = {"lexicon": corpora / "cmudict.dict", "lm": corpora / "books/trigram.arpa.gz"}
    for name, every, words in (
        ("librispeech/train", 1, books),
        ("librispeech/train", 24, books),
        ("an4/train", 1, {"lexicon": corpora / "an4/an4.dic"}),
        ("commands/train.csv", 1, {}),
        ("mboshi/train.csv", 1, {"letters": True}),
    ):
        seen, unseen = split(corpora / name, every)[0], split(corpora / name)[1]
        recognizer = train(seen, features=features, **words)
        said = [each.text for each in unseen.utterances]
        print(recognizer.report.summary)
        for weight, penalty in settings:
            found = recognizer.using(lm_weight=weight, word_penalty=penalty).decode_files(unseen)
            print(f"  {weight}, {penalty}: {score(said, [each.text for each in found]).wer:.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], [tuple(map(float, a.split(","))) for a in sys.argv[3:]])
