"""Recordings in folders, each paired with its transcript by name or by an ELAN file's link."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from phonotrellis.corpora.annotations import TIER_SUFFIXES
from phonotrellis.corpora.cues import SUBTITLE_SUFFIXES
from phonotrellis.corpora.elan import is_elan, linked_recordings
from phonotrellis.corpora.grouping import grouped
from phonotrellis.corpora.toolkits import Table, read_table
from phonotrellis.corpora.transcripts import TRANSCRIPT_SUFFIXES, read_transcript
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
from phonotrellis.lexicon.text.normalising import fold

_CHAPTER_SUFFIX = ".trans.txt"  # LibriSpeech has one, with a line for each recording.
_NOT_TRANSCRIPTS = {"readme", "license", "licence", "copying", "notice", "credits", "changelog"}


def read_folder(root: Path, found: Findings) -> None:
    """Add every recording below `root` to `found`, in order of path."""
    flat_speaker = folder_name(root)
    tree = [
        (Folder(path, files, found), below) for path, below, files in walk(root, found.problems)
    ]
    # Scoring needs no audio, so there a folder may hold transcripts alone.
    bare = found.need is Need.TEXT and not any(folder.recordings for folder, _ in tree)
    links = Links([folder for folder, _ in tree], found)
    for folder, below in tree:
        pairs = [(folder.path / file, without_suffix(file), None) for file in folder.recordings]
        for audio, stem, transcript in [*pairs, *links.outside(folder)]:
            name = below + stem
            folder.pair(audio, name, speaker_of(name, flat_speaker), links, transcript)
        if found.need is Need.AUDIO:
            found.sources += filter(lambda path: is_elan(path.name), folder.transcripts.values())
        for stem, where in folder.unpaired().items() if found.opens_transcripts else ():
            if bare:
                audio, name = folder.path / f"{stem}.wav", below + stem
                folder.pair(audio, name, speaker_of(name, flat_speaker), links)
            # To `decode`, a lone TextGrid may be just an earlier result.
            elif found.need is not Need.AUDIO or found.tiers or is_elan(where):
                found.problems.append(without_audio(where))


def without_audio(where: str) -> str:
    """Return the problem of a transcript whose recording is not found."""
    mend = "link its recording again in ELAN" if is_elan(where) else "put its recording beside it"
    return f"{where}: a transcript without audio; {mend}"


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


class Folder:
    """The recordings and transcripts in one folder. `transcripts` holds the best for each stem."""

    def __init__(self, path: Path, files: list[str], found: Findings) -> None:
        self.path, self._found = path, found
        self.recordings = list(filter(is_audio, files))
        self.stems = grouped(self.recordings, without_suffix)  # The recordings with each stem.
        self._chapters = [path / file for file in files if file.endswith(_CHAPTER_SUFFIX)]
        self.transcripts: dict[str, Path] = {}
        self._others: dict[str, list[Path]] = defaultdict(list)  # Each stem's other transcripts.
        preferred = TIER_SUFFIXES if found.tiers else ()
        for suffix in found.fill or dict.fromkeys(preferred + TRANSCRIPT_SUFFIXES):
            for file in files:
                if file.lower().endswith(suffix) and not file.endswith(_CHAPTER_SUFFIX):
                    if (stem := file[: -len(suffix)]) in self.transcripts:
                        self._others[stem].append(path / file)
                    else:
                        self.transcripts[stem] = path / file
        # Names that pass through macOS or Windows may change in case, or in how accents are coded.
        self._strays = {fold(stem): stem for stem in self.transcripts if stem not in self.stems}
        self._paired: set[str] = set()
        found.sources += self._chapters

    @cached_property
    def linked(self) -> dict[Path, list[Path]]:
        """The recordings that each ELAN file links, best first, where any can be found."""
        files = self.transcripts.values()
        return {path: media for path in files if (media := linked_recordings(path, self.stems))}

    @cached_property
    def _lines(self) -> Table:
        lines: Table = {}
        for path in self._chapters:
            try:
                lines |= read_table(path, self._found.problems)
            except PhonotrellisError as error:
                self._found.problems.append(str(error))
        return lines

    def pair(
        self, audio: Path, name: str, speaker: str, links: "Links", transcript: Path | None = None
    ) -> None:
        """Add a recording's utterances to the findings, from `transcript` or else from its own."""
        found, whole = self._found, Utterance(audio, name, None, speaker)
        stem = os.path.splitext(audio.name)[0]
        if transcript is None:
            key = audio.name if audio.name in self.transcripts else stem  # Some write a.wav.txt.
            if key not in self.transcripts:
                key = self._strays.get(fold(stem), stem)
            self._paired.add(key)
            transcript = self.transcripts.get(key)
            if found.opens_transcripts:
                found.unused_files += self._others.pop(key, [])
                transcript = links.transcript_of(audio, transcript)
        found.sources += filter(None, [transcript])
        if transcript and found.opens_transcripts:
            try:
                found.utterances += read_transcript(transcript, whole, found)
            except PhonotrellisError as error:
                found.problems.append(str(error))
        elif found.need is Need.AUDIO and not links.has(audio):
            found.utterances.append(whole)
        elif stem in self._lines:
            self._paired.add(stem)
            found.utterances.append(Utterance(audio, name, self._lines[stem][0], speaker))
        elif links.has(audio):
            found.unused_files.append(audio)  # Such as the video of a recorded session.
        else:
            found.problems.append(f"{audio}: no transcript; put its words in {stem}.txt")

    def unpaired(self) -> dict[str, str]:
        """Return the name of each transcript that no recording has claimed, and where it lies."""
        lines = {key: where for key, (_, where) in self._lines.items() if key not in self._paired}
        return lines | {
            stem: str(path)
            for stem, path in self.transcripts.items()
            if stem not in self._paired
            and stem.lower() not in _NOT_TRANSCRIPTS
            and path not in self.linked
            and path.suffix.lower() not in SUBTITLE_SUFFIXES  # Such as a translation, a.fr.srt.
        }


class Links:
    """Which recording each ELAN file of some folders transcribes. A link outranks a namesake."""

    def __init__(self, folders: list[Folder], found: Findings) -> None:
        self._found = found
        self._media: dict[Path, list[Path]] = {}
        for folder in folders if found.opens_transcripts else []:
            self._media |= folder.linked
        self._files = grouped(self._media, lambda path: os.path.realpath(self._media[path][0]))
        self._all = {os.path.realpath(each) for media in self._media.values() for each in media}
        inside = (folder.path / file for folder in folders for file in folder.recordings)
        self._inside = set(map(os.path.realpath, inside)) if self._media else set()

    def has(self, audio: Path) -> bool:
        """Tell whether any ELAN file links a recording, as its main one or not."""
        return os.path.realpath(audio) in self._all

    def transcript_of(self, audio: Path, namesake: Path | None) -> Path | None:
        """Return a recording's one transcript. Any other that links it is a problem."""
        if not self._media:
            return namesake
        files = self._files.get(os.path.realpath(audio), [])
        if namesake in self._media and namesake not in files:
            if self._media[namesake][0].stem == audio.stem:  # The same sound in another format.
                self._all.add(os.path.realpath(audio))
            namesake = None
        chosen = namesake or next(iter(files), None)
        self._found.problems += [
            f"{path}: {audio} already has the transcript {chosen}; keep one, or name this alone"
            for path in files
            if path != chosen
        ]
        return chosen

    def outside(self, folder: Folder) -> list[tuple[Path, str, Path]]:
        """Return the recording, stem and path of each ELAN file whose recording lies elsewhere."""
        return [
            (self._media[path][0], stem, path)
            for stem, path in folder.transcripts.items()
            if path in self._media and os.path.realpath(self._media[path][0]) not in self._inside
        ]


class SingleFiles:
    """Files named one by one. Each folder is listed once, however many of its files are named."""

    def __init__(self, found: Findings) -> None:
        self._found = found
        self._folders: dict[Path, Folder] = {}
        self._links: dict[Path, Links] = {}

    def add(self, audio: Path, transcript: Path | None = None) -> None:
        """Add a recording to the findings, with `transcript` or else the one beside it."""
        folder = self._folder(audio.parent)
        if folder.path not in self._links:
            self._links[folder.path] = Links([folder], self._found)
        speaker = folder_name(audio.parent)
        folder.pair(audio, audio.stem, speaker, self._links[folder.path], transcript)

    def recording_of(self, path: Path) -> Path | None:
        """Return the recording that a file is the transcript of, if it is one."""
        if path.suffix.lower() not in TRANSCRIPT_SUFFIXES:
            return None
        folder = self._folder(path.parent)
        if media := linked_recordings(path, folder.stems):
            return media[0]
        files = folder.stems.get(without_suffix(path.stem), [])
        files = [file for file in files if path.stem in (file, without_suffix(file))]
        return folder.path / files[0] if files else None

    def _folder(self, path: Path) -> Folder:
        if path not in self._folders:
            files = next(walk(path, []), (path, "", []))[2]
            self._folders[path] = Folder(path, files, self._found)
        return self._folders[path]
