"""The records that every corpus layout is read into, and the rules for names that they share."""

import os
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from phonotrellis.audio.reading.suffixes import AUDIO_SUFFIXES
from phonotrellis.corpora.intervals import Interval
from phonotrellis.errors import PhonotrellisError

if TYPE_CHECKING:
    from phonotrellis.audio.reading.sources import AudioInfo


@dataclass(frozen=True)
class Origin:
    """An utterance's transcript `file`, and either its `interval` there or the `cues` it joins."""

    file: Path
    interval: Interval | None = None
    cues: tuple[Interval, ...] = ()


@dataclass(frozen=True)
class Utterance:
    """A recording, or a segment of one, and what is said in it.

    Attributes:
        path: The audio file, as reached from the current folder.
        name: An id that is unique in its corpus.
        text: The transcript as typed, or None where none was read.
        speaker: Who speaks.
        start: Where the segment starts, in seconds on the recording's own clock.
        end: Where it ends, or None for the end of the recording.
        channel: The channel that holds the speech, counted from 1, or None if unspecified.
        recording: The corpus's id for the whole recording, in layouts that can list several
            utterances in one. Otherwise it is empty.
        origin: Its place in a file of tiers or cues, by which results are written back.
    """

    path: Path
    name: str
    text: str | None
    speaker: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    recording: str = field(default="", compare=False)
    origin: Origin | None = field(default=None, compare=False, repr=False)

    @property
    def turns(self) -> list[tuple[str, str]]:
        """Each speaker and what they say, in order. Only labels in a transcript make several."""
        cues = [cue for cue in self.origin.cues if cue.text] if self.origin else []
        if len({cue.speaker for cue in cues}) < 2:
            return [(self.speaker, self.text or "")]
        runs = groupby(cues, lambda cue: cue.speaker or self.speaker)
        return [(speaker, " ".join(cue.text for cue in run)) for speaker, run in runs]


@dataclass(frozen=True)
class Corpus:
    """What `read_corpus` found.

    Attributes:
        utterances: The usable utterances, in order.
        problems: One line for each thing that had to be left out: where, why, and what to do.
        sources: The files that hold the corpus's text: manifests, lists, transcripts and tiers.
        finished: In decoding, the recordings whose tiers leave nothing to transcribe.
    """

    utterances: tuple[Utterance, ...]
    problems: tuple[str, ...]
    sources: tuple[Path, ...] = field(default=(), compare=False)
    finished: tuple[Utterance, ...] = field(default=(), compare=False, repr=False)


class Need(Enum):
    """What an utterance must have: decoding needs audio, scoring text, and training both."""

    AUDIO = auto()
    TEXT = auto()
    BOTH = auto()


@dataclass
class Findings:
    """A corpus while it is being read. The reader of each layout adds to it."""

    need: Need
    tiers: tuple[str, ...] = ()  # The names or patterns of the tiers that hold the speech.
    fill: tuple[str, ...] = ()  # In decoding, the suffixes of the files whose gaps are wanted.
    matched: set[str] = field(default_factory=set)  # Those of `tiers` that some file has.
    finished: list[Utterance] = field(default_factory=list)
    utterances: list[Utterance] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)
    unused_tiers: set[str] = field(default_factory=set)
    unused_files: list[Path] = field(default_factory=list)  # Another file stands in for each.
    _headers: "dict[Path, AudioInfo | None]" = field(default_factory=dict)

    @property
    def opens_transcripts(self) -> bool:
        """Whether transcripts are read, or only noted so that no output replaces them."""
        return self.need is not Need.AUDIO or bool(self.fill)

    def add(self, utterance: Utterance, where: str) -> None:
        """Keep an utterance that a list names at `where`, if its audio is there or not needed."""
        if self.need is Need.TEXT or os.path.isfile(utterance.path):
            self.utterances.append(utterance)
        elif path := existing_file(str(utterance.path)):
            self.utterances.append(replace(utterance, path=path))
        else:
            self.problems.append(f"{where}: no audio file {utterance.path}; correct the path")

    def header(self, path: Path) -> "AudioInfo | None":
        """Return a recording's rate and length, by which the unit of a time is told, or None."""
        if path not in self._headers:
            from phonotrellis.audio.reading.sources import audio_info

            try:
                self._headers[path] = audio_info(path) if os.path.isfile(path) else None
            except PhonotrellisError:
                self._headers[path] = None
        return self._headers[path]


@contextmanager
def naming(where: Path | str) -> Iterator[None]:
    """Put a file, a line or an id before the message of any error that is raised within."""
    try:
        yield
    except PhonotrellisError as error:
        raise PhonotrellisError(f"{where}: {error}") from None


def existing_file(*paths: str) -> Path | None:
    """Return the first path that is a file, however its accents are coded: macOS decomposes."""
    for path in paths:
        for spelling in path, *(unicodedata.normalize(form, path) for form in ("NFC", "NFD")):
            if os.path.isfile(spelling):
                return Path(spelling)
    return None


def is_audio(name: str) -> bool:
    """Tell whether a file's name is that of a recording."""
    return name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def without_suffix(name: str) -> str:
    """Drop an audio suffix, but not the end of an id such as `take.2`."""
    return name.rpartition(".")[0] if is_audio(name) else name


def folder_name(folder: Path) -> str:
    """Return a folder's own name, even if it was given as `.`."""
    return os.path.basename(os.path.abspath(folder))


def speaker_of(name: str, default: str) -> str:
    """Return the first folder in an utterance's name, or `default` if it has none."""
    folder, slash, _ = name.partition("/")
    return folder if slash else default


def unique_name(wanted: str, taken: dict[str, int], key: Callable[[str], str] = str) -> str:
    """Return `wanted`, or else `wanted-2` and so on, and add it to the names that are taken.

    `taken` holds the last number given to each name, under the `key` by which names are compared.
    """
    name = wanted
    while key(name) in taken:
        taken[key(wanted)] += 1
        name = f"{wanted}-{taken[key(wanted)]}"
    taken[key(name)] = 1
    return name


def read_channel(typed: str, first: int = 1) -> int | None:
    """Return a channel counted from 1, given a letter, a side or a number counted from `first`."""
    for number, names in enumerate([("a", "l", "left"), ("b", "r", "right")], 1):
        if typed.lower() in names:
            return number
    digits, _, decimals = typed.replace(",", ".").partition(".")
    if digits.isdecimal() and len(digits) < 3 and int(digits) >= first and not decimals.strip("0"):
        return int(digits) - first + 1
    if typed:
        raise PhonotrellisError(f"{typed!r} is not a channel; they are numbered from {first}")
    return None
