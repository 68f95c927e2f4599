"""Reading the files that annotate one recording each: TextGrids, ELAN files and subtitles.

Output as a TextGrid or ELAN file may be a copy of the user's own, which still holds their
transcript. As hypotheses, only the tiers that a recogniser added to it count.
"""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

from phonotrellis.corpora.annotations import TIER_SUFFIXES, read_annotations
from phonotrellis.corpora.cues import SUBTITLE_SUFFIXES, read_subtitles
from phonotrellis.corpora.elan import linked_recordings
from phonotrellis.corpora.folders import SingleFiles, walk
from phonotrellis.corpora.intervals import Cover, Interval, Tier
from phonotrellis.corpora.tiers import (
    PAUSES,
    added_tiers,
    is_auto,
    kind_of,
    matches,
    speaker_of_tier,
    speech_in_tiers,
    utterances_in,
)
from phonotrellis.corpora.utterance import Findings, Need, folder_name, is_audio, naming, speaker_of
from phonotrellis.errors import PhonotrellisError, some
from phonotrellis.lexicon.text.files import read_text
from phonotrellis.scoring.transcripts import Span, Transcript

_log = logging.getLogger(__name__)

_CHANNEL = re.compile(r"\(?\bchannel (\d+)\)?")


def is_annotation(name: str) -> bool:
    """Whether a file's name is that of a TextGrid, an ELAN file or subtitles."""
    return name.lower().endswith(TIER_SUFFIXES + SUBTITLE_SUFFIXES)


def read_if_annotations(
    path: Path, patterns: Sequence[str], heard: bool
) -> list[Transcript] | None:
    """Return the intervals of such a file, or of a folder of them that is no corpus. Else None.

    Args:
        path: The file or the folder.
        patterns: The tiers that hold the speech, as `--tier` names them.
        heard: Whether these are hypotheses, which may have been written into a corpus's folder.
    """
    files = _files(path)
    annotations = {name: file for name, file in files if is_annotation(file.name)}
    texts = sum(file.suffix.lower() in (".txt", ".lab") for _, file in files)
    if len(annotations) <= texts or (not heard and any(is_audio(file.name) for _, file in files)):
        return None
    found: list[Transcript] = []
    partly_heard: list[str] = []
    for name, file in annotations.items():
        whole = _whole(name, file)
        if _has_tiers(file):
            intervals = _speech(file, patterns, heard, partly_heard)
        else:
            intervals = read_subtitles(file, read_text(file))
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
    if partly_heard:
        _log.warning(
            "%s: your own text is no hypothesis, so what was not decoded counts as deletions; "
            "to measure a recogniser, decode with --format json",
            some(partly_heard, 3),
        )
    return found


def _speech(
    file: Path, patterns: Sequence[str], heard: bool, partly_heard: list[str]
) -> list[Interval]:
    """Return a file's utterances. If the recogniser passed over some, add it to `partly_heard`."""
    tiers = read_annotations(file)
    if heard and (added := added_tiers(tiers)):
        words = {at: speaker_of_tier(t) for at, t in added.items() if kind_of(t) == "words"}
        recognised = utterances_in(tiers, words)
        speech = (tier for tier in tiers if kind_of(tier) in ("words", "phrases"))
        if not all(map(Cover(recognised).touches, (each for _, each in _labels(speech)))):
            partly_heard.append(str(file))
        return recognised
    if heard:  # Another program's tiers need not be named as the reference's are.
        patterns = [each for each in patterns if any(matches(tier, each) for tier in tiers)]
    with naming(file):
        return speech_in_tiers(tiers, set(), patterns)


def read_alignments(path: Path, heard: bool) -> list[Transcript]:
    """Return the tiers of words and phones in a file, or in each file of a folder.

    Where a copy has both the user's and an aligner's, `heard` chooses the aligner's.
    """
    found = []
    for name, file in {n: f for n, f in _files(path) if _has_tiers(f)}.items():
        tiers = read_annotations(file)
        if heard:
            tiers = list(added_tiers(tiers).values()) or tiers
        else:
            own = {kind_of(tier) for tier in tiers if not is_auto(tier)}
            tiers = [tier for tier in tiers if not (is_auto(tier) and kind_of(tier) in own)]
        spans: dict[str | None, list[Span]] = defaultdict(list)
        for tier in tiers:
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


def refuse_copied_words(hypotheses: Path, references: Iterable[Path]) -> None:
    """Refuse a copy whose hypothesis would be words that it took over from the reference's file.

    That is so if nothing was decoded into it, or if it keeps an earlier alignment's words.

    Args:
        hypotheses: A file or a folder.
        references: The reference's file or folder, and its recordings.
    """
    if not (copies := [file for _, file in _files(hypotheses) if _has_tiers(file)]):
        return
    near = {file for path in references for _, file in _files(path) if file.name}
    near |= {file.with_suffix(suffix) for file in near for suffix in (".TextGrid", *TIER_SUFFIXES)}
    originals = defaultdict(list)  # Each under its last label, by which its copies find it.
    for file in filter(os.path.isfile, filter(_has_tiers, sorted(near))):
        with suppress(PhonotrellisError):  # Reading the reference has reported it.
            if labels := _labels(read_annotations(file)):
                originals[labels[-1]].append((file, labels))
    corpus = SingleFiles(Findings(Need.TEXT))
    for copy in copies:
        tiers = read_annotations(copy)
        held, scored = set(_labels(tiers)), set(_labels(added_tiers(tiers).values() or tiers))
        has_phrases = any(kind_of(tier) == "phrases" for tier in tiers)
        for original, labels in (each for label in held for each in originals.get(label, ())):
            copied = held.issuperset(labels) and not scored.isdisjoint(labels)
            # Two runs may write the same words, but only a recording's own file is ever copied.
            if (
                copied
                and not copy.samefile(original)
                and (has_phrases or corpus.recording_of(original))
            ):
                raise PhonotrellisError(
                    f"{copy}: its words are copied from {original}, so they are no hypothesis; "
                    "to measure a recogniser, decode with --format json"
                )


def _labels(tiers: Iterable[Tier]) -> list[tuple[str, Interval]]:
    """Return each interval that is no pause, with its tier's name."""
    return [
        (t.name, each) for t in tiers for each in t.intervals if each.text.strip() not in PAUSES
    ]


def _has_tiers(file: Path) -> bool:
    return file.suffix.lower() in TIER_SUFFIXES


def _whole(name: str, file: Path) -> Transcript:
    """Return an empty transcript of a file's recording, which an ELAN file may link."""
    linked = linked_recordings(file, {})
    speaker = speaker_of(name, folder_name(file.parent))
    return Transcript("", name, str(linked[0] if linked else file), speaker, recording=name)


def _files(path: Path) -> list[tuple[str, Path]]:
    """Return a file, or the files below a folder, each with the id of its recording."""
    if not os.path.isdir(path):
        return [(path.stem, path)]
    return [
        (below + os.path.splitext(file)[0], folder / file)
        for folder, below, files in walk(path, [])
        for file in sorted(files, key=lambda file: _has_tiers(Path(file)))  # The last wins.
    ]


def _speaker_and_channel(label: str) -> tuple[str, str]:
    """Read `Ann`, `channel 2` or `Ann (channel 2)`, as the names of tiers have them."""
    match = _CHANNEL.search(label)
    return (_CHANNEL.sub("", label).strip(), match[1]) if match else (label, "")
