"""Recordings in folders, with their transcripts beside them."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from phonotrellis.corpora.tiers import read_tiers
from phonotrellis.corpora.toolkits import read_table
from phonotrellis.corpora.utterance import (
    Findings,
    Need,
    Utterance,
    folder_name,
    is_audio,
    speaker_of,
    without_suffix,
)
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.files import read_text
from phonotrellis.lexicon.text.normalising import fold

# In order of preference: a TextGrid beside a .txt is usually an alignment made from it.
TRANSCRIPT_SUFFIXES = (".txt", ".lab", ".textgrid", ".eaf")
_CHAPTER_SUFFIX = ".trans.txt"
_NOT_TRANSCRIPTS = {"readme", "license", "licence", "copying", "notice", "credits", "changelog"}
_MOST_TRANSCRIPT_BYTES = 1 << 24


def read_folder(root: Path, found: Findings) -> None:
    """Find every recording below `root`, in order of path."""
    flat_speaker = folder_name(root)
    tree = list(walk(root, found.problems))
    # Scoring needs no audio, so there a folder may hold transcripts alone.
    bare = found.need is Need.TEXT and not any(any(map(is_audio, files)) for *_, files in tree)
    for folder, below, files in tree:
        beside = Transcripts(folder, files, found)
        for file in (
            [f"{stem}.wav" for stem in beside.unpaired()] if bare else filter(is_audio, files)
        ):
            name = below + os.path.splitext(file)[0]
            beside.pair(file, name, speaker_of(name, flat_speaker))
        found.problems += [
            f"{where}: a transcript without audio; add the recording or remove it"
            for where in beside.unpaired().values()
            if found.need is not Need.AUDIO
        ]


def walk(root: Path, problems: list[str]) -> Iterator[tuple[Path, str, list[str]]]:
    """Yield each folder, its path below `root` ending in a slash, and its visible files."""
    pending: list[tuple[Path, str, tuple[str, ...]]] = [(root, "", ())]
    while pending:
        folder, below, ancestors = pending.pop()
        if (real := os.path.realpath(folder)) in ancestors:
            continue  # A link back to a folder above, whose files are read anyway.
        try:
            with os.scandir(folder) as entries:
                kinds = sorted((e.name, e.is_dir()) for e in entries if not _is_hidden(e.name))
        except OSError as error:
            problems.append(f"{folder}: cannot read: {error.strerror}")
            continue
        yield folder, below, [name for name, is_folder in kinds if not is_folder]
        pending += [
            (folder / name, f"{below}{name}/", (*ancestors, real))
            for name, is_folder in reversed(kinds)
            if is_folder
        ]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


class Transcripts:
    """The transcripts in one folder, which are paired with its recordings by name."""

    def __init__(self, folder: Path, files: list[str], found: Findings) -> None:
        self._folder, self._found = folder, found
        self._files: dict[str, list[str]] = defaultdict(list)
        self._lines: dict[str, tuple[str, str]] = {}
        self._paired: set[str] = set()
        self._strays: dict[str, str] = {}
        for suffix in TRANSCRIPT_SUFFIXES:
            for file in files:
                if not file.lower().endswith(suffix):
                    continue
                if not file.endswith(_CHAPTER_SUFFIX):
                    self._files[file[: -len(suffix)]].append(file)
                    continue
                found.sources.append(folder / file)
                if found.need is Need.AUDIO:
                    continue
                try:
                    self._lines |= read_table(folder / file, found.problems)
                except PhonotrellisError as error:
                    found.problems.append(str(error))
        # Names that pass through macOS or Windows may change in case, or in how accents are coded.
        stems = {file.rpartition(".")[0] for file in files if is_audio(file)}
        self._strays = {fold(stem): stem for stem in self._files if stem not in stems}

    def pair(self, file: str, name: str, speaker: str) -> None:
        """Add the utterances of one recording to the findings."""
        path, stem = self._folder / file, os.path.splitext(file)[0]
        key = file if file in self._files else stem  # Some tools write a.wav.txt.
        if key not in self._files:
            key = self._strays.get(fold(stem), stem)
        self._paired.add(key)
        self._found.sources += [self._folder / file for file in self._files.get(key, [])[:1]]
        try:
            if self._found.need is Need.AUDIO:
                utterances = [Utterance(path, name, None, speaker)]
            elif key in self._files:
                utterances = self._read(self._folder / self._files[key][0], path, name, speaker)
            elif key in self._lines:
                utterances = [Utterance(path, name, self._lines[key][0], speaker)]
            else:
                raise PhonotrellisError(f"{path}: no transcript; put its words in {stem}.txt")
        except PhonotrellisError as error:
            self._found.problems.append(str(error))
        else:
            self._found.utterances += utterances

    def unpaired(self) -> dict[str, str]:
        """Return the name of each transcript that no recording has claimed, and where it lies."""
        lines = {key: where for key, (_, where) in self._lines.items() if key not in self._paired}
        return lines | {
            stem: str(self._folder / files[0])
            for stem, files in self._files.items()
            if stem not in self._paired and stem.lower() not in _NOT_TRANSCRIPTS
        }

    def _read(self, transcript: Path, audio: Path, name: str, speaker: str) -> list[Utterance]:
        if transcript.suffix.lower() in (".txt", ".lab"):
            text = read_text(transcript, most_bytes=_MOST_TRANSCRIPT_BYTES)
            return [Utterance(audio, name, " ".join(text.split()), speaker)]
        intervals = read_tiers(transcript, self._found.unused_tiers)
        if not intervals:
            raise PhonotrellisError(f"{transcript}: no tier has words; label the speech in a tier")
        return [
            Utterance(
                audio,
                f"{name}-{number:04d}",
                each.text,
                each.speaker or speaker,
                each.start,
                each.end,
            )
            for number, each in enumerate(intervals, 1)
        ]


class SingleFiles:
    """Files named one by one. Each folder is listed once, however many of its files are named."""

    def __init__(self, found: Findings) -> None:
        self._found = found
        self._transcripts: dict[Path, Transcripts] = {}
        self._recordings: dict[Path, dict[str, str]] = {}

    def add(self, path: Path) -> None:
        """Add a recording to the findings, with the transcript beside it if one is needed."""
        folder = path.parent
        if folder not in self._transcripts:
            self._transcripts[folder] = Transcripts(folder, _listing(folder), self._found)
        self._transcripts[folder].pair(path.name, path.stem, folder_name(folder))

    def recording_of(self, path: Path) -> Path | None:
        """Return the recording that a file is the transcript of, if it is one."""
        folder = path.parent
        if path.suffix.lower() not in TRANSCRIPT_SUFFIXES:
            return None
        if folder not in self._recordings:
            files = filter(is_audio, reversed(_listing(folder)))
            self._recordings[folder] = {key: f for f in files for key in (f, without_suffix(f))}
        file = self._recordings[folder].get(path.stem)
        return folder / file if file else None


def _listing(folder: Path) -> list[str]:
    return next(walk(folder, []), (folder, "", []))[2]
