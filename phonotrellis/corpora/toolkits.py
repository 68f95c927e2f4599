"""Corpora as other toolkits lay them out: Kaldi data directories, and CMU Sphinx's lists."""

import os
import re
from functools import cache
from pathlib import Path

from phonotrellis.corpora.times import check_span, seconds
from phonotrellis.corpora.utterance import (
    Findings,
    Need,
    Utterance,
    folder_name,
    is_audio,
    read_channel,
    without_suffix,
)
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.files import read_text

Table = dict[str, tuple[str, str]]


def read_table(path: Path, problems: list[str]) -> Table:
    """Read lines of `ID VALUE` into each id's value and its file and line."""
    table: Table = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if fields := line.split(None, 1):
            where = f"{path}:{number}"
            if fields[0] in table:
                problems.append(f"{where}: {fields[0]} is listed twice; remove one line")
            else:
                table[fields[0]] = ("".join(fields[1:]).strip(), where)
    return table


def read_kaldi(folder: Path, found: Findings) -> None:
    """Read `wav.scp` and `text`, with `utt2spk` and `segments` where they exist."""

    def optional(name: str) -> Table:
        return read_table(folder / name, found.problems) if (folder / name).exists() else {}

    tables = (folder / name for name in ("wav.scp", "text", "utt2spk", "segments"))
    found.sources += filter(Path.exists, tables)
    recordings = read_table(folder / "wav.scp", found.problems)
    texts = {} if found.need is Need.AUDIO else read_table(folder / "text", found.problems)
    speakers, segments = optional("utt2spk"), optional("segments")
    listed = segments or recordings
    for name, (value, where) in listed.items():
        try:
            recording, start, end, channel = (
                _segment(value) if segments else (name, 0.0, None, None)
            )
            if recording not in recordings:
                raise PhonotrellisError(f"{recording} is not in wav.scp; add it")
            if found.need is not Need.AUDIO and name not in texts:
                raise PhonotrellisError(f"{name} has no line in {folder / 'text'}; add one")
            entry, where = recordings[recording]
            if entry.endswith("|") and found.need is not Need.TEXT:
                raise PhonotrellisError("commands are never run; give the audio file's path")
        except PhonotrellisError as error:
            found.problems.append(f"{where}: {error}")
            continue
        text = texts[name][0] if name in texts else None
        speaker = speakers[name][0] if name in speakers else folder_name(folder)
        path = Path(recording) if entry.endswith("|") else _kaldi_path(entry, folder)
        found.add(Utterance(path, name, text, speaker, start, end, channel, recording), where)
    found.problems += [
        f"{where}: {name} has no audio; add it to {'segments' if segments else 'wav.scp'}"
        for name, (_, where) in texts.items()
        if name not in listed
    ]


def _segment(value: str) -> tuple[str, float, float | None, int | None]:
    """Read a recording's id, a start, an end and perhaps a channel, which Kaldi counts from 0."""
    fields = value.split()
    if len(fields) not in (3, 4):
        raise PhonotrellisError(
            "expected an utterance, a recording, a start, an end and any channel"
        )
    start = seconds(fields[1])
    end = None if re.fullmatch(r"-1(\.0*)?", fields[2]) else seconds(fields[2])
    check_span(start, end)
    return fields[0], start, end, read_channel("".join(fields[3:]), first=0)


def _kaldi_path(entry: str, folder: Path) -> Path:
    """Kaldi's paths start from the recipe's folder, which is usually two above `data/train`."""
    entry = entry.strip('"').replace("\\", "/")
    for base in "", folder, folder / "..", folder / "../..":
        if os.path.isfile(path := os.path.join(base, entry)):
            tidy = os.path.normpath(path)
            return Path(tidy if os.path.exists(tidy) else path)
    return Path(entry)


def read_sphinx(path: Path, found: Findings) -> None:
    """Read a `.fileids` list and its `.transcription`, given either."""
    listing = path.with_suffix(".fileids")
    found.sources += filter(Path.exists, [listing, path.with_suffix(".transcription")])
    ids = [
        (without_suffix(line.strip().replace("\\", "/")), f"{listing}:{number}")
        for number, line in enumerate(read_text(listing).split("\n"), 1)
        if line.strip()
    ]
    texts: list[str | None] = [None] * len(ids)
    if found.need is not Need.AUDIO:
        texts = _sphinx_texts(path.with_suffix(".transcription"), ids, found.problems)
    # Sphinx keeps its lists in etc/ and its audio in wav/, beside it.
    here = path.parent
    above = here.parent if here.name not in ("", "..") else here / ".."
    roots = [above / "wav", here / "wav", here, above]

    @cache
    def recordings(folder: str) -> dict[str, Path]:
        return {
            without_suffix(file): root / folder / file
            for root in reversed(roots)
            if os.path.isdir(root / folder)
            for file in sorted(os.listdir(root / folder))
            if is_audio(file)
        }

    for (name, where), text in zip(ids, texts, strict=True):
        if text is not None or found.need is Need.AUDIO:
            folder, _, stem = name.rpartition("/")
            audio = recordings(folder).get(stem, roots[0] / f"{name}.wav")
            speaker = folder.rpartition("/")[2] or path.stem
            found.add(Utterance(audio, name, text, speaker), where)


def _sphinx_texts(path: Path, ids: list[tuple[str, str]], problems: list[str]) -> list[str | None]:
    """Pair lines with ids by the `(id)` that ends them, in order where an id recurs."""
    lines: dict[str, list[tuple[str, str]]] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        text, bracket, label = line.rstrip().rpartition("(")
        if bracket and label.endswith(")"):
            words = [word for word in text.split() if word not in ("<s>", "</s>", "<sil>")]
            spoken = " ".join(re.sub(r"(?<=.)\(\d+\)$", "", word) for word in words)
            key = without_suffix(label[:-1].strip()).rpartition("/")[2]
            lines.setdefault(key, []).append((spoken, f"{path}:{number}"))
        elif line.strip():
            problems.append(f"{path}:{number}: no (id) ends the line; add it")
    for same in lines.values():
        same.reverse()
    texts: list[str | None] = []
    for name, where in ids:
        waiting = lines.get(name.rpartition("/")[2])
        texts.append(waiting.pop()[0] if waiting else None)
        if texts[-1] is None:
            problems.append(f"{where}: {name} has no line in {path}; add one")
    problems += [
        f"{where}: {key} is not in the .fileids list; add it"
        for key, same in lines.items()
        for _, where in same
    ]
    return texts
