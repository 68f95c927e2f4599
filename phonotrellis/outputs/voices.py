"""Parting the words of people who talk at once, for formats that show one word at a time."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from phonotrellis.results import Word

_OVERHANG_SECONDS = 0.011  # The last frame of one piece of a recording may reach into the next.
_start = attrgetter("start")


class Voice(NamedTuple):
    """Words that follow one another. `number` counts, from 1, the voices of one `speaker`."""

    speaker: str
    number: int
    words: list[Word]


def voices(words: Iterable[Word]) -> list[Voice]:
    """Every speaker who fits into the first voice, which has no name, and then those who do not."""
    by_speaker: dict[str, list[list[Word]]] = defaultdict(list)
    for word in sorted(words, key=_start):
        strands = by_speaker[word.speaker]
        if free := next((strand for strand in strands if _follows(strand[-1], word)), None):
            free.append(word)
        else:
            strands.append([word])
    found = [Voice("", 1, [])]
    for speaker, strands in by_speaker.items():
        for strand in strands:
            together = sorted(found[0].words + strand, key=_start)
            if all(_follows(*pair) for pair in pairwise(together)):
                found[0].words[:] = together
            else:
                number = 1 + sum(voice.speaker == speaker for voice in found)
                found.append(Voice(speaker, number, strand))
    return found


def _follows(before: Word, after: Word) -> bool:
    return after.start > before.end - _OVERHANG_SECONDS
