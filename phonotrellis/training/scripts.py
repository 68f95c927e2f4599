"""Dealing a corpus into shards, the same way however many workers there are."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from phonotrellis.aligning.graphs import Transcripts, chains
from phonotrellis.lexicon.text.tags import SPOKEN_NOISE
from phonotrellis.lexicon.text.transcripts import Choice, readings_of, spoken_words
from phonotrellis.recognition.speaker_groups import group_openings, is_varied
from phonotrellis.training.material import Material
from phonotrellis.training.shards import Alignment, Script

_SHARDS = 16
_SHARD_SECONDS = 60.0, 600.0
_OWN_NOISE, _BORROWED_NOISE = (
    2.0,
    8.0,
)  # Nats for the phone of noise, and for any other in its place.


def deal(material: Material) -> list[Script]:
    """Cut the utterances into shards of whole groups."""
    utterances, sentences, seconds = material.utterances, material.sentences, material.seconds
    size = float(np.clip(seconds.sum() / _SHARDS, *_SHARD_SECONDS))
    opens = np.zeros(len(utterances), bool)
    for speaker, own in groupby(range(len(utterances)), lambda n: utterances[n].speaker):
        numbers = list(own)
        if is_varied(speaker, [" ".join(sentences[n]) for n in numbers]):
            opens[numbers] = group_openings(seconds[numbers])
        else:
            opens[numbers] = True
    group = np.cumsum(opens, dtype=np.int32)
    group_start = (np.cumsum(seconds) - seconds)[opens][group - 1]
    bounds = np.flatnonzero(np.diff(group_start // size, prepend=-1, append=-1))
    scripts = []
    for low, high in pairwise(bounds.tolist()):
        graph, starts, _ = transcripts = _graph(material, low, high)
        said = transcripts.said(material.lexicon, material.phones)
        scripts.append(
            Script(low, tuple(utterances[low:high]), group[low:high], graph, starts, said)
        )
    return scripts


def word_counts(script: Script, alignment: Alignment) -> tuple[range, NDArray[np.float64]]:
    """A shard's utterances, and how often each word of its graph is expected to have been said."""
    counts = np.bincount(script.pronunciations.word, alignment.spoken, len(script.graph.words))
    return range(script.first, script.first + len(script.utterances)), counts.astype(float)


def as_heard(material: Material, counts: Iterable[tuple[range, NDArray[np.float64]]]) -> Material:
    """The material with the readings that the sound chose in its sentences, by `word_counts`."""
    sentences = list(material.sentences)
    for numbers, heard in counts:
        own = {n: material.transcripts[n] for n in numbers}
        if not (tokens := {n: [*t] for n, t in own.items() if Choice in map(type, t)}):
            continue
        labels = _graph(material, numbers.start, numbers.stop).labels
        for rank in np.argsort(heard, kind="stable").tolist():  # The likeliest comes last.
            _, position, sentence, reading = labels[rank]
            if reading >= 0 and heard[rank] > 0:
                ways = readings_of(own[numbers[sentence]][position])
                tokens[numbers[sentence]][position] = Choice("", (ways[reading],))
        for number, chosen in tokens.items():
            sentences[number] = spoken_words(chosen)
    return replace(material, sentences=tuple(sentences))


def _graph(material: Material, low: int, high: int) -> Transcripts:
    sentences = [dict(enumerate(tokens)) for tokens in material.transcripts[low:high]]
    return chains(sentences, _OWN_NOISE if SPOKEN_NOISE in material.phones else _BORROWED_NOISE)
