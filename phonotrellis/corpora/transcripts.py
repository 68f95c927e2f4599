"""From a recording's transcript, in any format, to its utterances."""

import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from phonotrellis.corpora.annotations import TIER_SUFFIXES, read_annotations
from phonotrellis.corpora.cues import SUBTITLE_SUFFIXES, read_lines, read_subtitles
from phonotrellis.corpora.gaps import untranscribed
from phonotrellis.corpora.intervals import Interval
from phonotrellis.corpora.labels import read_labels
from phonotrellis.corpora.tiers import choice, matches, speech_in_labels, speech_in_tiers
from phonotrellis.corpora.utterance import Findings, Need, Origin, Utterance, naming
from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.files import read_text

# In order of preference: a TextGrid beside a .txt is usually an alignment made from it.
TRANSCRIPT_SUFFIXES = (".txt", ".lab", *TIER_SUFFIXES, *SUBTITLE_SUFFIXES)
_MAX_TRANSCRIPT_BYTES = 1 << 24


def read_transcript(path: Path, whole: Utterance, found: Findings) -> list[Utterance]:
    """Return the utterances that a transcript gives the recording `whole`, or leaves to decode."""
    if path.suffix.lower() in TIER_SUFFIXES:
        return _read_tiers(path, whole, found)
    text = read_text(path, max_bytes=_MAX_TRANSCRIPT_BYTES)
    if path.suffix.lower() in SUBTITLE_SUFFIXES:
        return [_whole(path, whole, read_subtitles(path, text))]
    with naming(path):
        labels = read_labels(text, partial(found.header, whole.path))
    if labels is None:
        return [_whole(path, whole, read_lines(path, text))]
    if not (intervals := speech_in_labels(labels)):
        raise PhonotrellisError(f"{path}: its labels are phones or pauses; give the words instead")
    return _segments(path, whole, intervals, found.problems, numbered=len(intervals) > 1)


def _read_tiers(path: Path, whole: Utterance, found: Findings) -> list[Utterance]:
    tiers = read_annotations(path, whole.path)
    found.matched |= {each for each in found.tiers if any(matches(t, each) for t in tiers)}
    with naming(path):
        if found.need is not Need.AUDIO:
            if not (intervals := speech_in_tiers(tiers, found.unused_tiers, found.tiers)):
                chosen = " or ".join(map(repr, found.tiers))
                raise PhonotrellisError(
                    f"no words in {chosen} yet; type them in, or let decode draft them"
                    if chosen
                    else f"no tier has words; label the speech, or {choice(tiers)}"
                )
        elif not (header := found.header(whole.path)):
            return [whole]  # Decoding will say what is wrong with the recording.
        elif not (intervals := untranscribed(tiers, found.tiers, header.seconds)):
            found.finished.append(replace(whole, origin=Origin(path)))
    return _segments(path, whole, intervals, found.problems)


def _whole(path: Path, whole: Utterance, cues: list[Interval]) -> Utterance:
    """Join cues into one utterance. Their times, if any, are too rough to cut the recording by."""
    text, speakers = " ".join(cue.text for cue in cues if cue.text), {cue.speaker for cue in cues}
    speaker = next(iter(speakers)) if len(speakers) == 1 else ""
    is_plain = len(cues) < 2 and not any(cue.end for cue in cues)
    origin = None if is_plain else Origin(path, cues=tuple(cues))
    return Utterance(whole.path, whole.name, text, speaker or whole.speaker, origin=origin)


def _segments(
    path: Path,
    whole: Utterance,
    intervals: list[Interval],
    problems: list[str],
    *,
    numbered: bool = True,
) -> list[Utterance]:
    utterances: list[Utterance] = []
    for each in intervals:
        if each.end <= each.start:
            problems.append(
                f"{path}: at {each.start:g} s, {each.text[:40]!r} has no length; correct its times"
            )
            continue
        named = re.fullmatch("channel ([1-9][0-9]?)", each.speaker)  # As `align` names tiers.
        utterances.append(
            Utterance(
                whole.path,
                f"{whole.name}-{len(utterances) + 1:04d}" if numbered else whole.name,
                each.text or None,
                each.speaker or whole.speaker,
                each.start,
                None if each.end == math.inf else each.end,
                int(named[1]) if named else None,
                whole.name,
                Origin(path, each),
            )
        )
    return utterances
