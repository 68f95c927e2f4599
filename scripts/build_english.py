"""Rebuild the built-in English models: python scripts/build_english.py CORPORA [FOLDER]

CORPORA is a folder with librispeech/train, an4/train, books/sentences.txt.gz,
requests/sentences.txt.gz and cmudict.dict. The speech is heard as it is, in simulated rooms with
cheap microphones, and as if through a telephone. Words that stand by a pause are also cut out, to
be heard alone as commands are. `train` adds noise and music of its own.
"""

import csv
import logging
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray
from scipy import signal

from phonotrellis import Corpus, Lexicon, NgramModel, Result, Utterance, read_corpus, train
from phonotrellis.audio.features.choosing import DEFAULT_ENCODER
from phonotrellis.lexicon.text.normalising import normalise, read_sentences
from phonotrellis.model.built_in import FOLDER, save_english
from phonotrellis.model.speech_model import Model

RATE = 16000
WORDS = 55_000
N_GRAMS = 700_000
REQUESTS = 2  # How many times the modern text counts.
TURN = 12  # Utterances in a row that share a room and a microphone.
COMMANDS = 6000
KINDS = "clean", "room", "telephone"
# The conditions that a speaker takes in turn. The encoder has heard rooms and telephones before.
TURNS = {"mfcc": KINDS, DEFAULT_ENCODER: ("clean", "room", "clean", "telephone", "clean")}
NOISE = {"mfcc": 0.3, DEFAULT_ENCODER: 0.16}
NOTES = (
    "Made from LibriSpeech (Panayotov, Chen, Povey and Khudanpur; CC BY 4.0), AN4 and CMUdict"
    " (Carnegie Mellon University), public-domain books from Project Gutenberg, CLINC150 (Larson"
    " and others; CC BY 3.0), Banking77 (PolyAI; CC BY 4.0) and NLU-Evaluation-Data (Liu and"
    " others; CC BY 4.0).",
    "It knows read American English, old books and modern requests; see LICENSE for the notices.",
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
        self._noise = 10 ** (-random.uniform(12, 45) / 20)
        self._redness = random.uniform(0, 0.98)

    def __call__(self, samples: Samples) -> tuple[Samples, int]:
        heard = signal.fftconvolve(samples, self._response)[128 : 128 + len(samples)]
        noise = signal.lfilter([1], [1, -self._redness], self._random.normal(size=len(heard)))
        heard = 0.03 * (heard / heard.std() + self._noise * noise / noise.std())
        return (soxr.resample(heard, RATE, 8000), 8000) if self._telephone else (heard, RATE)


class Mixer:
    """A folder of altered audio, and the rows of its manifest."""

    def __init__(self, folder: Path) -> None:
        self.random = np.random.default_rng(0)
        self._folder, self._rows = folder, [("path", "text", "speaker")]

    def add(self, clips: list[tuple[Samples, str]], kind: str) -> None:
        """Add (samples, text) pairs as one speaker's: clean, in a room, or by telephone."""
        channel, speaker = Channel(self.random, telephone=kind == "telephone"), str(len(self._rows))
        for samples, text in clips:
            name = f"{len(self._rows)}.wav"
            heard = (samples, RATE) if kind == "clean" else channel(samples)
            soundfile.write(self._folder / name, *heard)
            self._rows.append((name, text, speaker))

    def manifest(self) -> Path:
        """Write the list of all that was added."""
        with (self._folder / "all.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(self._rows)
        return self._folder / "all.csv"


def add_sentences(mixer: Mixer, utterances: list[Utterance], kinds: Sequence[str]) -> None:
    """Each speaker takes turns in each condition. One who says little says it twice."""
    for number, speaker in enumerate(sorted({each.speaker for each in utterances})):
        own = [
            (soundfile.read(u.path)[0], u.text or "") for u in utterances if u.speaker == speaker
        ]
        if len(own) < 1.5 * TURN:
            mixer.add(own, KINDS[number % 2])
            mixer.add(own, "telephone")
        else:
            for turn, first in enumerate(range(0, len(own), TURN), number):
                mixer.add(own[first : first + TURN], kinds[turn % len(kinds)])


def add_commands(mixer: Mixer, aligned: Iterable[Result]) -> None:
    """Cut out the words that stand most alone, as carelessly as a push-to-talk button would."""
    found = []
    for result in aligned:
        ends = [-1.0, *(word.end for word in result.words)]
        starts = [*(word.start for word in result.words[1:]), result.duration + 1]
        for before, word, after in zip(ends, result.words, starts, strict=False):
            gaps = np.array([word.start - before, after - word.end]).clip(0, 0.1)
            if 0.25 < word.end - word.start < 0.8 and not word.doubtful:
                merit = gaps.sum() + mixer.random.uniform(0, 0.1)
                found.append((merit, result.path, word, gaps))
    found.sort(key=lambda each: -each[0])
    for _, path, word, gaps in found[:COMMANDS]:
        lead, tail = mixer.random.uniform(-0.04, gaps)
        first, end = round(max(0, word.start - lead) * RATE), round((word.end + tail) * RATE)
        samples = soundfile.read(path, start=first, stop=end)[0]
        mixer.add([(samples, word.word)], mixer.random.choice(KINDS, p=[0.2, 0.2, 0.6]))


def language(corpora: Path, utterances: list[Utterance], lexicon: Lexicon) -> NgramModel:
    """A pruned trigram of the commonest words. Of those seen once, only the dictionary's count."""
    sentences = read_sentences(corpora / "books/sentences.txt.gz", lexicon)
    sentences += REQUESTS * read_sentences(corpora / "requests/sentences.txt.gz", lexicon)
    sentences += [normalise(each.text or "", lexicon) for each in utterances]
    counts = Counter(word for sentence in sentences for word in sentence)
    worth = {
        word: count + 3 * (word in lexicon)
        for word, count in counts.items()
        if word in lexicon or (count > 1 and re.fullmatch("[a-z']{4,}", word))
    }
    kept = {word for word, _ in Counter(worth).most_common(WORDS)}
    marked = ([word if word in kept else "<unk>" for word in words] for words in sentences)
    return NgramModel.estimate(marked, 3).pruned(size=N_GRAMS)


def trained(
    features: str, utterances: list[Utterance], aligned: list[Result], **words: object
) -> Model:
    """One model, from the sentences and the commands that their alignments offer."""
    with tempfile.TemporaryDirectory() as scratch:
        mixer, path = Mixer(Path(scratch)), Path(scratch, "trained.model")
        add_sentences(mixer, utterances, TURNS[features])
        add_commands(mixer, aligned)
        sound = {"features": features, "noise": NOISE[features], "rate": RATE}
        print(train(mixer.manifest(), out=path, **sound, **words).report)
        model = Model.load(path)
    # The language model has the held-out transcripts, so their calibration would be too bold.
    return replace(model, notes=(model.notes[0], *NOTES), calibration=0.0)


def main(corpora: Path, folder: Path = FOLDER) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    lexicon = Lexicon.read(corpora / "cmudict.dict")
    folders = corpora / "librispeech/train", corpora / "an4/train"
    utterances = list(read_corpus(*folders).utterances)
    aligner = train(Corpus(tuple(utterances[::5]), ()), lexicon=lexicon, until="mono")
    aligned = list(aligner.align_files(*folders))
    lm = language(corpora, utterances, lexicon)
    cepstral = trained("mfcc", utterances, aligned, lexicon=lexicon, lm=lm)
    encoded = trained(DEFAULT_ENCODER, utterances, aligned, lexicon=lexicon, lm=lm)
    save_english(cepstral, encoded, folder)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
