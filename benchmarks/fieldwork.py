"""Languages without a dictionary or other text: python benchmarks/fieldwork.py

For each corpus: errors with an open and a closed vocabulary, on every test sentence and on those
whose words are all known; the CPU time of the search; how well training's report predicted the
errors; and how true the confidences are. Russian needs Debian's festvox-ru.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from measuring import CORPORA, RUSSIAN, confidence, manifest, russian_sentences

from phonotrellis import Corpus, read_corpus, score, train
from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.recognition import passes
from phonotrellis.recognition.recordings import Recording


def russian(folder):
    """The first ten minutes, and the last 50 sentences."""
    rows = [(RUSSIAN / f"wav/{name}.wav", text, "nsh") for name, text in russian_sentences()]
    ends = np.cumsum([soundfile.info(path).duration for path, _, _ in rows])
    first = rows[: np.searchsorted(ends, 600)]
    return manifest(folder / "russian.csv", first), manifest(folder / "last.csv", rows[-50:])


def search_seconds(recognizer, pieces):
    start = time.process_time()
    for frames in pieces:
        passes.decode(recognizer._decoder, frames)
    return time.process_time() - start


def measure(corpus, test, features):
    recognizer, test = train(corpus, letters=True, features=features), read_corpus(test)
    print(f"{corpus.parent.name}/{corpus.name}, held out: {recognizer.report.held_out}")
    known = [
        all(word in recognizer.language_model for word in normalise(each.text))
        for each in test.utterances
    ]
    familiar = Corpus(tuple(np.array(test.utterances)[known]), ())
    acoustic = recognizer._model.acoustic
    pieces = [piece for each in test.utterances for piece in Recording(acoustic, each).pieces()]
    for name, is_open in ("open", True), ("closed", False):
        own = recognizer.using(open_vocabulary=is_open)
        results = list(own.decode_files(test))
        found = score(test, results)
        print(f"  {name}: {found.cer:.1%} of characters, {found.wer:.1%} of words;", end=" ")
        print(f"search {search_seconds(own, pieces):.2f} s; {confidence(test, results)}")
        if any(known):
            found = score(familiar, [r for r, k in zip(results, known, strict=True) if k])
            print(f"    {sum(known)} sentences of known words: {found.wer:.1%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--features", help="the front end")
    features, mboshi, an4 = parser.parse_args().features, CORPORA / "mboshi", CORPORA / "an4"
    with tempfile.TemporaryDirectory() as folder:
        measure(mboshi / "train.csv", mboshi / "test.csv", features)
        measure(mboshi / "train10.csv", mboshi / "test.csv", features)
        measure(*russian(Path(folder)), features)
        measure(an4 / "train", an4 / "test", features)


if __name__ == "__main__":
    main()
