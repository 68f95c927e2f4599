"""The speech in Praat TextGrids and ELAN files, told apart from their other tiers."""

import re
import statistics
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.files import read_text

_MOST_BYTES = 1 << 28
# Words in a tier's name that say what it holds. Whatever else is in the name is the speaker.
_NOT_SPEECH = re.compile(
    r"phon(e|eme|etic|emic)?s?|segs?|syll(able)?s?|mau|kan|ipa|sampa|tones?|pitch|manually|tonic"
    r"|doubtful|unexplained|notes?|comments?|gloss(es)?|translations?|ft|pos|morph(eme)?s?|gestures?"
)
_WORDS = re.compile(r"words?|ort")
_PHRASES = re.compile(
    r"utt(erance)?s?|phrases?|sentences?|te?xt?|transcript(ion)?s?|orthograph(y|ic)|speech|default"
)
_PAUSES = {"", "sil", "sp", "<sil>", "<p:>", "<eps>"}
# No one says words this fast for long, so a tier of such intervals holds phones.
_PHONE_SECONDS = 0.13
_LONGEST_JOINED_SECONDS = 20.0


@dataclass(frozen=True)
class Interval:
    """A labelled stretch, in seconds. `speaker` is empty where the tier names no one."""

    start: float
    end: float
    text: str
    speaker: str = ""


@dataclass(frozen=True)
class _Tier:
    name: str
    intervals: list[Interval]
    participant: str = ""


def read_tiers(path: Path) -> list[Interval]:
    """Return the utterances of every speaker in a TextGrid or .eaf file, in order of time."""
    tiers = _read_elan(path) if path.suffix.lower() == ".eaf" else _read_textgrid(path)
    phrases: dict[str, list[Interval]] = defaultdict(list)
    words: dict[str, list[Interval]] = defaultdict(list)
    for tier in tiers:
        intervals = [
            replace(each, start=max(each.start, 0.0), text=" ".join(each.text.split()))
            for each in tier.intervals
            if each.text.strip() not in _PAUSES and each.end > max(each.start, 0.0)
        ]
        parts = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tier.name))
        if not intervals or any(_NOT_SPEECH.fullmatch(part.lower()) for part in parts):
            continue
        of_words = any(_WORDS.fullmatch(part.lower()) for part in parts)
        rest = [
            p for p in parts if not (_WORDS.fullmatch(p.lower()) or _PHRASES.fullmatch(p.lower()))
        ]
        speaker = tier.participant or (tier.name if rest == parts else " ".join(rest))
        if of_words:
            words[speaker] += _joined(intervals)
        elif not _are_phones(intervals):
            phrases[speaker] += intervals
    # A tier of words only repeats its speaker's tier of phrases.
    chosen = [
        replace(each, speaker=speaker)
        for speaker, intervals in (words | phrases).items()
        if speaker in phrases or speaker or not phrases
        for each in intervals
    ]
    return sorted(chosen, key=lambda each: (each.start, each.end))


def _are_phones(intervals: list[Interval]) -> bool:
    return (
        len(intervals) >= 3
        and statistics.median(each.end - each.start for each in intervals) < _PHONE_SECONDS
        and statistics.median(len(each.text) for each in intervals) <= 3
    )


def _joined(words: list[Interval]) -> list[Interval]:
    """Join words that touch, which are too short to be utterances on their own."""
    runs = [words[0]]
    for word in words[1:]:
        run = runs[-1]
        if word.start - run.end < 1e-3 and word.end - run.start <= _LONGEST_JOINED_SECONDS:
            runs[-1] = Interval(run.start, word.end, f"{run.text} {word.text}")
        else:
            runs.append(word)
    return runs


def _read_textgrid(path: Path) -> list[_Tier]:
    from praatio import textgrid

    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError(f"over the limit of {_MOST_BYTES >> 20} MB")
        grid = textgrid.openTextgrid(str(path), False, "silence", "rename")
    except Exception as error:  # praatio lets through whatever its string handling raises.
        cause = " ".join(str(error).split())
        raise PhonotrellisError(
            f"{path}: not a readable TextGrid ({cause}); save it from Praat as a text file"
        ) from error
    return [
        _Tier(tier.name, [Interval(*entry) for entry in tier.entries])
        for tier in grid.tiers
        if tier.tierType == "IntervalTier"
    ]


def _read_elan(path: Path) -> list[_Tier]:
    from xml.etree import ElementTree

    text = read_text(path, most_bytes=_MOST_BYTES)
    try:
        if "<!DOCTYPE" in text:
            raise ValueError("it declares a document type")
        document = ElementTree.fromstring(text)
        times = {
            slot.get("TIME_SLOT_ID"): int(slot.attrib["TIME_VALUE"]) / 1000
            for slot in document.iter("TIME_SLOT")
            if "TIME_VALUE" in slot.attrib
        }
        tiers = []
        # A dependent tier divides, glosses or translates its parent.
        for tier in document.iter("TIER"):
            if "PARENT_REF" not in tier.attrib:
                intervals = [
                    Interval(
                        times[each.get("TIME_SLOT_REF1")],
                        times[each.get("TIME_SLOT_REF2")],
                        each.findtext("ANNOTATION_VALUE", ""),
                    )
                    for each in tier.iter("ALIGNABLE_ANNOTATION")
                ]
                intervals.sort(key=lambda each: each.start)
                tiers.append(_Tier(tier.get("TIER_ID", ""), intervals, tier.get("PARTICIPANT", "")))
    except (ElementTree.ParseError, ValueError, KeyError, OverflowError) as error:
        cause = f"no time for {error}" if isinstance(error, KeyError) else error
        raise PhonotrellisError(
            f"{path}: not a readable ELAN file ({cause}); save it from ELAN again"
        ) from error
    return tiers
