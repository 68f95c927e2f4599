"""One long recording of two speakers' turns, with its transcript in any format."""

import itertools
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

import phonotrellis as pt
from sweeps.inputs import RATE, an4, books, saved

_SPEAKERS = "Ann", "Bob"
_SILENT_RATE, _SILENT_SECONDS = 1000, 4


class Turn(NamedTuple):
    start: float
    end: float
    speaker: str
    text: str


def session(suffix, count, *, spoken=False, blanks=False):
    """A folder with the recording and its transcript. With `blanks`, half the turns have no text.

    The turns are AN4's if `spoken`, and otherwise the books' sentences over silence.
    """
    if Path(folder := f"{count}-turns-{suffix}-{spoken}-{blanks}").exists():
        return folder
    Path(folder).mkdir()
    if spoken:
        chosen = list(itertools.islice(itertools.cycle(an4()), count))
        clips, texts = [soundfile.read(u.path)[0] for u in chosen], [u.text for u in chosen]
    else:
        clips, texts = [np.zeros(_SILENT_RATE * _SILENT_SECONDS, "i2")] * count, books()[:count]
        texts = [" ".join(text.split()[:12]) for text in texts]
    rate = RATE if spoken else _SILENT_RATE
    soundfile.write(f"{folder}/talk.wav", np.concatenate(clips), rate)
    edges = (np.cumsum([0, *map(len, clips)]) / rate).tolist()
    turns = [
        Turn(edges[n], edges[n + 1], _SPEAKERS[n % 2], "" if blanks and n % 4 > 1 else text)
        for n, text in enumerate(texts)
    ]
    saved(f"{folder}/talk.{suffix}", _WRITERS[suffix](turns))
    return folder


@cache
def alignments(format, words):
    """A folder of two alignments of one recording, `first` and `second`, which differ a little."""
    Path(folder := f"{words}-words-{format}").mkdir()
    suffix = {"textgrid": "TextGrid", "phone-ctm": "ctm"}.get(format, format)
    for side, delay in ("first", 0), ("second", 0.01):
        pt.write_results([aligned(words, delay)], format, f"{folder}/{side}.{suffix}")
    return folder


def aligned(count, delay=0.0):
    """A result of so many of the books' words, each with three phones."""
    said = " ".join(books()[:count]).split()[:count]
    words = []
    for number, word in enumerate(said):
        edges = [delay + (3 * number + step) / 10 for step in range(4)]
        phones = tuple(map(pt.Phone, (3 * word).upper(), edges, edges[1:]))
        words.append(pt.Word(word, edges[0], edges[-1], phones=phones))
    return pt.Result(tuple(words), words[-1].end, path="talk.wav", name="talk")


def _clock(seconds):
    return f"{seconds // 3600:02.0f}:{seconds // 60 % 60:02.0f}:{seconds % 60:06.3f}"


def _textgrid(turns):
    yield f'File type = "ooTextFile"\nObject class = "TextGrid"\n0 {turns[-1].end} <exists> 2'
    for name in _SPEAKERS:
        yield f'"IntervalTier" "{name}" 0 {turns[-1].end} {len(turns)}'
        yield from (f'{t.start} {t.end} "{t.text * (t.speaker == name)}"' for t in turns)


def _elan(turns):
    yield '<ANNOTATION_DOCUMENT FORMAT="3.0"><HEADER TIME_UNITS="milliseconds"/><TIME_ORDER>'
    for number, time in enumerate([0, *(turn.end for turn in turns)]):
        yield f'<TIME_SLOT TIME_SLOT_ID="ts{number}" TIME_VALUE="{int(1000 * time)}"/>'
    yield "</TIME_ORDER>"
    for name in _SPEAKERS:
        yield f'<TIER TIER_ID="{name}" PARTICIPANT="{name}" LINGUISTIC_TYPE_REF="speech">'
        yield from (
            f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="ts{n}" '
            f'TIME_SLOT_REF2="ts{n + 1}"><ANNOTATION_VALUE>{turn.text}</ANNOTATION_VALUE>'
            "</ALIGNABLE_ANNOTATION></ANNOTATION>"
            for n, turn in enumerate(turns)
            if turn.speaker == name
        )
        yield "</TIER>"
    yield '<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="speech" TIME_ALIGNABLE="true"/>'
    yield "</ANNOTATION_DOCUMENT>"


def _subtitles(turns):
    for number, (start, end, speaker, text) in enumerate(turns, 1):
        yield f"{number}\n{_clock(start)} --> {_clock(end)}\n[{speaker}]: {text}\n"


def _typed(turns):
    """With time stamps, speakers' labels, tags and numerals."""
    for start, _, speaker, text in turns:
        digits = (_DIGITS.get(word, word) for word in text.lower().split())
        yield f"[{_clock(start)}] {speaker}: {' '.join(digits)} [breath]"


_DIGITS = {"one": "1", "two": "2", "five": "5", "twenty": "20", "fifty": "50", "first": "1st"}
_WRITERS = {
    "TextGrid": _textgrid,
    "eaf": _elan,
    "srt": _subtitles,
    "txt": _typed,
    "lab": lambda turns: (f"{t.start}\t{t.end}\t{t.text}" for t in turns),
    "stm": lambda turns: (f"talk 1 {t.speaker} {t.start} {t.end} {t.text}" for t in turns),
}
