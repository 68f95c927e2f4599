"""An honest error rate: some utterances are decoded before the last passes train on them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from phonotrellis.model.speech_model import Model
from phonotrellis.parallel.workers import Workers
from phonotrellis.recognition.batches import run_batch
from phonotrellis.recognition.confidence import calibration
from phonotrellis.recognition.decoding import Decoding
from phonotrellis.recognition.tasks import word_decoder
from phonotrellis.recognition.transcribing import transcribe
from phonotrellis.training.material import Material
from phonotrellis.training.report import HeldOut

_LEAST_UTTERANCES = 25
_LEAST_SPEAKERS = 12
_SHARE = 0.08
_MOST_SECONDS = 150.0


def choose(material: Material) -> tuple[NDArray[np.bool_], bool]:
    """Which utterances to hold out, and whether they are whole speakers, as many can spare."""
    count = len(material.utterances)
    if count < _LEAST_UTTERANCES:
        return np.zeros(count, bool), False
    _, group = np.unique(
        [utterance.speaker for utterance in material.utterances], return_inverse=True
    )
    seconds = np.bincount(group, material.seconds).astype(float)
    varied = len({(g, tuple(words)) for g, words in zip(group, material.sentences, strict=True)})
    allowed = _SHARE * seconds.sum()
    whole = (
        len(seconds) >= _LEAST_SPEAKERS and varied > 2 * len(seconds) and seconds.min() < allowed
    )
    if not whole:
        group, seconds = np.arange(count), material.seconds
    order = np.random.default_rng(0).permutation(np.flatnonzero(seconds < allowed))
    taken = np.cumsum(seconds[order])
    enough = (taken <= allowed) & (taken - seconds[order] < _MOST_SECONDS * (10 if whole else 1))
    return np.isin(group, order[enough]), bool(whole)


def unseen_share(model: Model, material: Material, held: NDArray[np.bool_], own: bool) -> float:
    """The share of the `held` words that the language model lacks.

    With none held out, all the words are tried. Against a model of their `own` transcripts, a word
    that was said only once would have been unseen.
    """
    numbers = np.flatnonzero(held if held.any() else ~held)
    counts = Counter(word for number in numbers for word in material.sentences[number])
    if own and not held.any():
        return sum(count == 1 for count in counts.values()) / counts.total()
    return sum(n for word, n in counts.items() if word not in model.language) / counts.total()


def evaluate(
    model: Model, material: Material, held: NDArray[np.bool_], whole: bool, workers: Workers
) -> tuple[HeldOut | None, float]:
    """Decode a few minutes of held-out utterances. Returns their errors and the calibration."""
    numbers = np.random.default_rng(0).permutation(np.flatnonzero(held))
    numbers = numbers[
        np.cumsum(material.seconds[numbers]) - material.seconds[numbers] < _MOST_SECONDS
    ]
    if not len(numbers):
        return None, 0.0
    # Words of the language model that the dictionary lacks will be guessed, as in the final model.
    guesses = model.g2p.guess(model.language.words, model.lexicon, model.acoustic.phones)
    decoder = word_decoder(replace(model, lexicon=model.lexicon.updated(guesses)), None)
    utterances = [material.utterances[number] for number in numbers]
    job = Decoding(decoder, partial(transcribe, decoder))
    results = list(run_batch(job, utterances, workers, by_speakers=False))
    said = [material.sentences[number] for number in numbers]
    found = [result.text.split() for result in results]
    texts = [list(map(" ".join, sentences)) for sentences in (said, found)]
    speakers = len({utterance.speaker for utterance in utterances})
    whose = f"{speakers} other speaker{'s' * (speakers > 1)}" if whole else "the training speakers"
    confidence = [word.confidence for result in results for word in result.words]
    right = [each for pair in zip(found, said, strict=True) for each in judged(*pair)]
    held_out = HeldOut(
        f"{len(numbers)} utterances by {whose}",
        errors=sum(map(Levenshtein.distance, said, found)),
        words=sum(map(len, said)),
        character_errors=sum(map(Levenshtein.distance, *texts)),
        characters=sum(map(len, texts[0])),
        unseen=sum(word not in model.language for words in said for word in words),
    )
    return held_out, calibration(confidence, right)


def judged(found: Sequence[str], said: Sequence[str]) -> list[bool]:
    """Whether each word that was found is right."""
    wrong = {edit.src_pos for edit in Levenshtein.editops(found, said) if edit.tag != "insert"}
    return [place not in wrong for place in range(len(found))]
