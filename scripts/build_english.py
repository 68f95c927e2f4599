"""Rebuild the built-in English model: python scripts/build_english.py CORPORA [OUT]

CORPORA is a folder with librispeech/train, an4/train, books/sentences.txt.gz and cmudict.dict.
Half of the speech is heard a second time, as if through a telephone, and a part of it is moved
into simulated rooms with cheap microphones and noise.
"""

import csv
import logging
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray
from scipy import signal

from phonotrellis import Lexicon, NgramModel, Utterance, read_corpus, train
from phonotrellis.lexicon.text import normalise, read_sentences
from phonotrellis.model import BUILT_IN, Model

RATE = 16000
WORDS = 25_000
N_GRAMS = 400_000
TURN = 12  # Utterances in a row that share a room and a microphone.
NOTES = (
    "Made from LibriSpeech (Panayotov, Chen, Povey and Khudanpur; CC BY 4.0), AN4 and CMUdict"
    " (Carnegie Mellon University), and public-domain books from Project Gutenberg.",
    "It knows read American English and the words of old books; see LICENSE for the notices.",
)
Samples = NDArray[np.float64]


class Channel:
    """A made-up room, microphone and background. A `telephone` passes only the narrow band."""

    def __init__(self, random: np.random.Generator, *, telephone: bool) -> None:
        self._random, self._telephone = random, telephone
        fading = np.logspace(0, -3, round(RATE * random.uniform(0.1, 0.6)))
        echo = random.normal(size=len(fading)) * fading
        echo *= 10 ** (-random.uniform(*((12, 30) if telephone else (3, 18))) / 20)
        room = np.concatenate([[1.0], np.zeros(40), echo / np.linalg.norm(fading)])
        hertz = np.array([0, 100, 300, 700, 1500, 2500, 4000, 6000, 8000])
        gains = 10 ** (random.normal(0, 3, len(hertz)) / 20)
        if telephone and random.random() < 0.5:
            gains[:2] = 0.03
        self._response = np.convolve(room, signal.firwin2(257, hertz, gains, fs=RATE))
        self._noise = 10 ** (-random.uniform(15, 45) / 20)
        self._redness = random.uniform(0, 0.98)

    def __call__(self, samples: Samples) -> tuple[Samples, int]:
        heard = signal.fftconvolve(samples, self._response)[128 : 128 + len(samples)]
        noise = signal.lfilter([1], [1, -self._redness], self._random.normal(size=len(heard)))
        heard = 0.03 * (heard / heard.std() + self._noise * noise / noise.std())
        return (soxr.resample(heard, RATE, 8000), 8000) if self._telephone else (heard, RATE)


def varied(utterances: list[Utterance], folder: Path) -> Path:
    """Write the altered audio, and a manifest of it and of the audio that stays as it is."""
    random, rows = np.random.default_rng(0), [("path", "text", "speaker")]
    for speaker in sorted({each.speaker for each in utterances}):
        own = [each for each in utterances if each.speaker == speaker]
        brief = len(own) < 1.5 * TURN  # AN4's speakers, who have the only short commands.
        for number, first in enumerate([0] if brief else range(0, len(own), TURN)):
            turn = own if brief else own[first : first + TURN]
            if brief or number % 3:
                rows += [(str(each.path.resolve()), each.text or "", speaker) for each in turn]
            wanted = {False: number % 3 == 0, True: brief or number % 2 == 1}
            for telephone in (kind for kind in wanted if wanted[kind]):
                channel, name = Channel(random, telephone=telephone), f"{speaker}-{len(rows)}"
                for each in turn:
                    path = folder / f"{len(rows)}.wav"
                    soundfile.write(path, *channel(soundfile.read(each.path)[0]))
                    rows.append((path.name, each.text or "", name))
    with (folder / "all.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return folder / "all.csv"


def language(sentences: list[list[str]], lexicon: Lexicon) -> NgramModel:
    """A pruned trigram of the commonest words that the dictionary has."""
    counts = Counter(word for sentence in sentences for word in sentence if word in lexicon)
    kept = {word for word, _ in counts.most_common(WORDS)}
    marked = ([word if word in kept else "<unk>" for word in words] for words in sentences)
    return NgramModel.estimate(marked, 3).pruned(size=N_GRAMS)


def main(corpora: Path, out: Path = BUILT_IN) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    lexicon = Lexicon.read(corpora / "cmudict.dict")
    utterances = list(read_corpus(corpora / "librispeech/train", corpora / "an4/train").utterances)
    sentences = read_sentences(corpora / "books/sentences.txt.gz", lexicon)
    sentences += [normalise(each.text or "", lexicon) for each in utterances]
    with tempfile.TemporaryDirectory() as scratch:
        manifest, trained = varied(utterances, Path(scratch)), Path(scratch, "trained.model")
        lm = language(sentences, lexicon)
        print(train(manifest, lexicon=lexicon, lm=lm, rate=RATE, out=trained).report)
        model = Model.load(trained)
    replace(model, notes=(model.notes[0], *NOTES)).save(out, halved=True)
    print(f"{out}: {out.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
