"""An honest error rate: some utterances are heard before the last passes train on them."""

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from phonotrellis.model.speech_model import Model
from phonotrellis.parallel.workers import Workers
from phonotrellis.recognition.batches import run_batch
from phonotrellis.recognition.decoding import Decoding
from phonotrellis.recognition.tasks import word_listener
from phonotrellis.training.material import Material
from phonotrellis.training.report import HeldOut

_LEAST_UTTERANCES = 50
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


def evaluate(
    model: Model, material: Material, held: NDArray[np.bool_], whole: bool, workers: Workers
) -> HeldOut | None:
    """Decode up to a few minutes of the held-out utterances, file by file."""
    numbers = np.random.default_rng(0).permutation(np.flatnonzero(held))
    numbers = numbers[
        np.cumsum(material.seconds[numbers]) - material.seconds[numbers] < _MOST_SECONDS
    ]
    if not len(numbers):
        return None
    listener = word_listener(model, None)
    utterances = [material.utterances[number] for number in numbers]
    results = run_batch(Decoding(listener, listener.result), utterances, workers, pooled=False)
    said = [material.sentences[number] for number in numbers]
    heard = (result.text.split() for result in results)
    errors = sum(map(Levenshtein.distance, said, heard))
    speakers = len({utterance.speaker for utterance in utterances})
    whose = f"{speakers} other speaker{'s' * (speakers > 1)}" if whole else "the training speakers"
    return HeldOut(f"{len(numbers)} utterances by {whose}", errors, sum(map(len, said)))
