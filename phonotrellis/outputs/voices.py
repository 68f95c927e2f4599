"""Sorting a result's words by speaker and channel, for formats that show each on its own."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from phonotrellis.corpora.grouping import grouped
from phonotrellis.corpora.intervals import Interval
from phonotrellis.results import Result, Word

_OVERHANG_SECONDS = 0.011  # The last frame of one piece of a recording may reach into the next.
_MAX_SKIP = 10_000  # Characters of a transcript that may lie between two of its words.


class Voice(NamedTuple):
    """Words of one speaker on one channel that follow one another. Overlaps make further voices.

    Attributes:
        label: What tells it from the result's other voices: the speaker, the channel, or both.
            It is empty where all the words are one speaker's.
        speaker: The speaker, if known.
        words: In order of time.
    """

    label: str
    speaker: str
    words: list[Word]


def voices(result: Result) -> list[Voice]:
    """Return at least one voice, in order of channel and then of who speaks first."""
    talkers = grouped(result.words, lambda w: (channel_of(w, result), w.speaker or result.speaker))
    speakers = {speaker for _, speaker in talkers}
    found = []
    for channel, speaker in sorted(talkers, key=lambda key: (key[0], talkers[key][0].start)):
        label = speaker if len(speakers) > 1 else ""
        if len(speakers) < len(talkers):
            label = f"{label} (channel {channel})" if label else f"channel {channel}"
        found += [Voice(label, speaker, run) for run in _without_overlap(talkers[channel, speaker])]
    return found or [Voice("", result.speaker, [])]


def words_by_cue(words: Iterable[Word], cues: Sequence[Interval]) -> list[list[Word]]:
    """Return the aligned words of each cue of their transcript, found by their spelling."""
    text, ends = " ".join(cue.text for cue in cues), list(accumulate(len(c.text) + 1 for c in cues))
    groups: list[list[Word]] = [[] for _ in cues]
    reached = 0
    for word in words:
        if (place := text.find(word.word, reached, reached + len(word.word) + _MAX_SKIP)) >= 0:
            reached = place + len(word.word)
        groups[bisect(ends, reached)].append(word)
    return groups


def channel_of(word: Word, result: Result) -> int:
    """Return a word's channel. Mono and mixed audio count as channel 1."""
    return word.channel or result.channel or 1


def follows(before: Word, after: Word) -> bool:
    """Tell whether one word is over when another begins."""
    return after.start > before.end - _OVERHANG_SECONDS


def _without_overlap(words: Iterable[Word]) -> list[list[Word]]:
    """Deal words into sequences that have no overlap, keeping each utterance whole."""
    sequences: list[list[Word]] = []
    for run in sorted(_utterances(words), key=lambda run: run[0].start):
        if free := next((each for each in sequences if follows(each[-1], run[0])), None):
            free += run
        else:
            sequences.append(run)
    return sequences


def _utterances(words: Iterable[Word]) -> Iterator[list[Word]]:
    """A word that names no utterance stands alone."""
    for utterance, run in groupby(words, key=lambda word: word.utterance):
        said = list(run)
        yield from [said] if utterance else ([word] for word in said)
