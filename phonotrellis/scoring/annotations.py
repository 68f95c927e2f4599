"""Reading the files that annotate one recording each: TextGrids, ELAN files and subtitles."""

import os
import re
from collections import defaultdict
from operator import attrgetter
from pathlib import Path

from phonotrellis.corpora.annotations import Interval, read_annotations
from phonotrellis.corpora.elan import is_elan, linked_recordings
from phonotrellis.corpora.folders import walk
from phonotrellis.corpora.tiers import kind_of, read_tiers, speaker_of_tier
from phonotrellis.corpora.times import seconds
from phonotrellis.corpora.utterance import folder_name, is_audio, speaker_of
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.files import read_text
from phonotrellis.outputs.escapes import read_srt_cue, read_vtt_cue
from phonotrellis.scoring.transcripts import Span, Transcript

_TIERS = ".textgrid", ".eaf"
_SUBTITLES = ".srt", ".vtt"
_CUE_TIMES = re.compile(r"\s*([\d:.,]+)\s*-->\s*([\d:.,]+)(?:\s.*)?")
_SRT_STYLE = re.compile(r"</?(?:[biu]|font)\b[^<>]*>|\{\\[^{}]*\}", re.IGNORECASE)
_CHANNEL = re.compile(r"\(?\bchannel (\d+)\)?")
PAUSES = {"", "sil", "sp", "<sil>", "<p:>", "<eps>"}


def is_annotation(name: str) -> bool:
    """Whether a file's name is that of a TextGrid, an ELAN file or subtitles."""
    return name.lower().endswith(_TIERS + _SUBTITLES)


def read_if_annotations(path: Path) -> list[Transcript] | None:
    """Return the intervals of such a file, or of a folder of them that is no corpus. Else None."""
    files = _files(path)
    annotations = {name: file for name, file in files if is_annotation(file.name)}
    texts = sum(file.suffix.lower() in (".txt", ".lab") for _, file in files)
    if len(annotations) <= texts or any(is_audio(file.name) for _, file in files):
        return None
    found = []
    for name, file in annotations.items():
        whole = _whole(name, file)
        intervals = _cues(file) if file.suffix.lower() in _SUBTITLES else read_tiers(file, set())
        for number, each in enumerate(intervals, 1):
            speaker, channel = _speaker_and_channel(each.speaker)
            found.append(
                whole._replace(
                    text=each.text,
                    name=f"{name}-{number:04d}",
                    speaker=speaker or whole.speaker,
                    channel=channel,
                    start=each.start,
                    end=each.end,
                )
            )
        if not intervals:
            found.append(whole)
    return found


def read_alignments(path: Path) -> list[Transcript]:
    """Return the tiers of words and phones in a file, or in each file of a folder."""
    found = []
    for name, file in {n: f for n, f in _files(path) if f.suffix.lower() in _TIERS}.items():
        spans: dict[str | None, list[Span]] = defaultdict(list)
        for tier in read_annotations(file):
            who = _speaker_and_channel(speaker_of_tier(tier))
            labelled = [
                Span(text, each.start, each.end, *who)
                for each in tier.intervals
                if (text := " ".join(each.text.split())) not in PAUSES
            ]
            kind = kind_of(tier)
            if kind == "phrases" and not any(" " in each.text for each in labelled):
                spans["single words"] += labelled  # Such as a tier that is named for its speaker.
            spans[kind] += labelled
        words, phones = (
            sorted(each, key=attrgetter("start"))
            for each in (spans["words"] or spans["single words"], spans["phones"])
        )
        found.append(_whole(name, file).with_words(words)._replace(phones=tuple(phones)))
    return found


def _whole(name: str, file: Path) -> Transcript:
    """Return an empty transcript of a file's recording, which an ELAN file may link."""
    linked = linked_recordings(file, {}) if is_elan(file.name) else []
    speaker = speaker_of(name, folder_name(file.parent))
    return Transcript("", name, str(linked[0] if linked else file), speaker, recording=name)


def _files(path: Path) -> list[tuple[str, Path]]:
    """Return a file, or the files below a folder, each with the id of its recording."""
    if not path.is_dir():
        return [(path.stem, path)]
    return [
        (below + os.path.splitext(file)[0], folder / file)
        for folder, below, files in walk(path, [])
        for file in sorted(files, key=lambda file: file.lower().endswith(_TIERS))  # The last wins.
    ]


def _speaker_and_channel(label: str) -> tuple[str, str]:
    """Read `Ann`, `channel 2` or `Ann (channel 2)`, as the names of tiers have them."""
    match = _CHANNEL.search(label)
    return (_CHANNEL.sub("", label).strip(), match[1]) if match else (label, "")


def _cues(path: Path) -> list[Interval]:
    """Read SubRip or WebVTT. A cue's text runs from its times to a blank line or the next cue."""
    text, is_vtt = read_text(path), path.suffix.lower() == ".vtt"
    cues: list[tuple[float, float, list[str]]] = []
    lines: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if times := _CUE_TIMES.fullmatch(line):
            if lines and lines[-1].strip().isdigit():  # This cue's number, with no gap before it.
                lines.pop()
            lines = []
            try:
                cues.append((seconds(times[1]), seconds(times[2]), lines))
            except PhonotrellisError as error:
                raise PhonotrellisError(f"{path}:{number}: {error}") from error
        elif re.match(r"\s*\d+:\d.*->", line):
            raise PhonotrellisError(f"{path}:{number}: expected 00:01:02,500 --> 00:01:04,000")
        elif line.strip():
            lines.append(line)
        elif is_vtt:  # What follows is a comment or an id. In SubRip it can only be more text.
            lines = []
    if not cues and text.strip() and not text.startswith("WEBVTT"):
        raise PhonotrellisError(f"{path}: no cues; each needs a line of times, with -->")
    intervals = []
    for start, end, lines in cues:
        cue = " ".join(" ".join(lines).split())
        speaker, words = read_vtt_cue(cue) if is_vtt else read_srt_cue(_SRT_STYLE.sub("", cue))
        intervals.append(Interval(start, end, words, speaker))
    return intervals
