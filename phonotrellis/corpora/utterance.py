"""The record that every layout is read into."""

import math
import os
import unicodedata
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

from phonotrellis.audio.reading.suffixes import AUDIO_SUFFIXES
from phonotrellis.errors import PhonotrellisError


@dataclass(frozen=True)
class Utterance:
    """A recording, or the stretch of it from `start` to `end` seconds, and what is said in it.

    `path` is the file as reached from the current folder. `name` is an id that is unique in its
    corpus. `text` is as typed, and None where no transcript was read. Channels count from 1.
    """

    path: Path
    name: str
    text: str | None
    speaker: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None


@dataclass(frozen=True)
class Corpus:
    """Utterances in order, and one line for each thing that had to be left out."""

    utterances: tuple[Utterance, ...]
    problems: tuple[str, ...]
    sources: tuple[Path, ...] = field(default=(), compare=False)


class Need(Enum):
    """What an utterance must have: decoding needs audio, scoring text, and training both."""

    AUDIO = auto()
    TEXT = auto()
    BOTH = auto()


@dataclass
class Findings:
    """What the reader of one layout has found so far."""

    need: Need
    utterances: list[Utterance] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)
    unused_tiers: set[str] = field(default_factory=set)

    def add(self, utterance: Utterance, where: str) -> None:
        """Keep an utterance that a list names at `where`, if its audio is there or not needed."""
        if self.need is Need.TEXT or os.path.isfile(utterance.path):
            self.utterances.append(utterance)
            return
        for form in "NFC", "NFD":  # macOS and Linux code the accents in a name differently.
            if os.path.isfile(path := unicodedata.normalize(form, str(utterance.path))):
                self.utterances.append(replace(utterance, path=Path(path)))
                return
        self.problems.append(f"{where}: no audio file {utterance.path}; correct the path")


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
    """Return the first folder in an utterance's name."""
    folder, slash, _ = name.partition("/")
    return folder if slash else default


def seconds(typed: str) -> float:
    """Read a time typed as `75.5`, `75,5` or `1:15.5`."""
    try:
        parts = [float(part) for part in typed.replace(",", ".").split(":", 2)]
    except ValueError:
        parts = [math.nan]
    if not all(0 <= part < 1e9 for part in parts):
        raise PhonotrellisError(f"{typed!r} is not a time; give seconds, such as 12.5")
    return sum(part * 60.0**place for place, part in enumerate(reversed(parts)))


def check_span(start: float, end: float | None) -> None:
    """Refuse a stretch that has no length."""
    if end is not None and end <= start:
        raise PhonotrellisError(f"ends at {end:g} s but starts at {start:g} s; correct the times")
