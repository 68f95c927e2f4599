"""Recordings with a talker on each channel: finding each speaker's channel, and joining turns."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from phonotrellis.audio.reading.channels import separate_channels
from phonotrellis.audio.reading.sources import open_audio
from phonotrellis.corpora import Corpus, Utterance
from phonotrellis.errors import PhonotrellisError
from phonotrellis.results import Result, Word

_TURN_PAUSE_SECONDS = 1.0


def with_channels(corpus: Corpus) -> Corpus:
    """The corpus with a channel for each interval of a recording whose channels differ.

    A speaker's channel is the one whose energy lies most within that speaker's intervals.
    """
    intervals: dict[Path, list[Utterance]] = defaultdict(list)
    for each in corpus.utterances:
        if each.end is not None and each.channel is None and each.text is not None:
            intervals[each.path].append(each)
    chosen: dict[Utterance, int] = {}
    for path, own in intervals.items():
        with suppress(PhonotrellisError):  # Reading it will fail again, and say why.
            if channels := separate_channels(path):
                chosen |= _loudest(own, channels)
    found = (replace(each, channel=chosen.get(each, each.channel)) for each in corpus.utterances)
    return replace(corpus, utterances=tuple(found)) if chosen else corpus


def in_turns(results: Sequence[Result]) -> Result:
    """The results of one recording's channels as one, in which each turn's words stay together."""
    turns: list[list[Word]] = []
    for result in results:
        end = -np.inf
        for word in result.words:
            turns += [[]] * (word.start - end > _TURN_PAUSE_SECONDS)
            turns[-1].append(replace(word, channel=result.channel))
            end = word.end
    words = tuple(word for turn in sorted(turns, key=lambda turn: turn[0].start) for word in turn)
    whole = Result.join(results, duration=results[0].duration)
    if failed := [each for each in results if each.error]:
        return replace(failed[0], channel=None)
    first = results[0]
    return replace(
        whole,
        words=words,
        path=first.path,
        name=first.name,
        speaker=first.speaker,
        start=first.start,
    )


def _loudest(intervals: list[Utterance], channels: tuple[int, ...]) -> dict[Utterance, int]:
    energy = np.zeros((len(intervals), len(channels)))
    for row, each in zip(energy, intervals, strict=True):
        for block in open_audio(each.path).frames(each.start, each.end):
            row += block[:, np.array(channels) - 1].var(axis=0) * len(block)
    speakers, speaker = np.unique([each.speaker for each in intervals], return_inverse=True)
    if len(speakers) > 1:  # Each channel has its own gain. With no names, each interval decides.
        energy = np.array([energy[speaker == n].sum(axis=0) for n in range(len(speakers))])
        energy = (energy / np.sqrt(energy.sum(axis=0) + 1e-20))[speaker]
    return {each: channels[row.argmax()] for each, row in zip(intervals, energy, strict=True)}
