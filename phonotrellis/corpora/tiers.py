"""Telling the speech in a TextGrid, ELAN or label file from its phones, glosses and notes."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Literal

from phonotrellis.corpora.annotations import read_annotations
from phonotrellis.corpora.intervals import Interval, Tier

Kind = Literal["phones", "words", "phrases"]

# Words in a tier's name that say what it holds. Whatever else is in the name is the speaker.
_NUMBERING = re.compile(r"ref|segnum")
_NOT_SPEECH = re.compile(
    r"syll(able)?s?|kan|tones?|pitch|tonic|doubtful|unexplained|notes?|comments?|title|gloss(es)?"
    rf"|gls|translations?|ft|pos|morph(eme)?s?|gestures?|{_NUMBERING.pattern}"
)
_PHONES = re.compile(r"phon(e|eme|etic|emic)?s?|segs?|mau|ipa|sampa")
_WORDS = re.compile(r"words?|ort")
_PHRASES = re.compile(
    r"utt(erance)?s?|phrases?|sentences?|te?xt?|transcript(ion)?s?|orthograph(y|ic)|speech|default"
)
# As aligners name tiers. Here the speaker may be called anything, and a number marks an overflow.
_SPEAKER_AND_KIND = re.compile(r"(.+) - (words|phones|doubtful)(?: \d+)?")
_PAUSES = {"", "sil", "sp", "<sil>", "<p:>", "<eps>"}
_LABEL_PAUSES = {"pau", "h#", "!enter", "!exit", "<s>", "</s>", "sent-start", "sent-end", *_PAUSES}
# No one says words this short and fast for long, so a tier of such intervals holds phones.
_PHONE_SECONDS = 0.13
_PHONE_LETTERS = 3
_MAX_JOINED_SECONDS = 20.0


def read_tiers(path: Path, unused: set[str]) -> list[Interval]:
    """Return the utterances of a TextGrid or ELAN file, as `speech_in_tiers` does."""
    return speech_in_tiers(read_annotations(path), unused)


def speech_in_tiers(tiers: list[Tier], unused: set[str]) -> list[Interval]:
    """Return the utterances in order of time, and add other labelled tiers' names to `unused`."""
    phrases: dict[str, list[Interval]] = defaultdict(list)
    words: dict[str, list[Interval]] = defaultdict(list)
    word_tiers: dict[str, str] = {}
    transcripts = _transcript_tiers(tiers)
    for place, tier in enumerate(tiers):
        if not (intervals := _labelled(tier)):
            continue
        speaker = transcripts.get(place)
        if speaker is None:
            unused.add(tier.name)
        elif kind_of(tier) == "words":
            words[speaker] += _joined(intervals)
            word_tiers[tier.name] = speaker
        else:
            phrases[speaker] += intervals
    # A tier of words only repeats its speaker's phrases or, if it names no one, everyone's.
    for name, speaker in word_tiers.items():
        if speaker in phrases or (phrases and not speaker):
            words.pop(speaker, None)
            unused.add(name)
    chosen = [
        replace(each, speaker=speaker)
        for speaker, intervals in (words | phrases).items()
        for each in intervals
    ]
    return sorted(chosen, key=lambda each: (each.start, each.end))


def speech_in_labels(intervals: list[Interval]) -> list[Interval]:
    """Return the utterances of a label file, which is one nameless tier: none if it has phones."""
    said = _labelled(
        Tier("", [each for each in intervals if each.text.lower() not in _LABEL_PAUSES])
    )
    if not said or _are_phones(said):
        return []
    said.sort(key=lambda each: each.start)
    return said if any(" " in each.text for each in said) else _joined(said)


def kind_of(tier: Tier) -> Kind | None:
    """Return what a tier holds, by its name or else its intervals: None for notes and the like."""
    match = _SPEAKER_AND_KIND.fullmatch(tier.name)
    name = match[2] if match else tier.name
    is_points = tier.intervals and all(each.start == each.end for each in tier.intervals)
    if is_points or _says(name, _NOT_SPEECH):
        return None
    if _says(name, _PHONES):
        return "phones"
    if _says(name, _WORDS):
        return "words"
    return "phrases" if _says(name, _PHRASES) or not _are_phones(_labelled(tier)) else "phones"


def speaker_of_tier(tier: Tier) -> str:
    """Return a tier's participant, or else what its name says besides its kind, if anything."""
    if match := _SPEAKER_AND_KIND.fullmatch(tier.name):
        return tier.participant or match[1]
    parts = _parts(tier.name)
    rest = [part for part in parts if not _says(part, _WORDS, _PHRASES, _PHONES, _NUMBERING)]
    return tier.participant or (tier.name if rest == parts else " ".join(rest))


def _transcript_tiers(tiers: list[Tier]) -> dict[int, str]:
    """Return the speaker of each tier of words or phrases, by its position.

    A dependent tier glosses or translates its parent, unless the parent only marks or numbers the
    segments. Then a child is the transcript if its name says so.
    """
    children: dict[str | None, list[tuple[int, Tier]]] = defaultdict(list)
    for place, tier in enumerate(tiers):
        children[tier.parent].append((place, tier))
    speakers = {}
    candidates = [(place, tier, "") for place, tier in children.pop(None, [])]
    for place, tier, inherited in candidates:
        speaker = speaker_of_tier(tier) or inherited
        if _says(tier.name, _NUMBERING) or (kind_of(tier) and not _labelled(tier)):
            candidates += [(*child, speaker) for child in children.pop(tier.name, [])]
        elif kind_of(tier) in ("words", "phrases") and (
            tier.parent is None or _says(tier.name, _WORDS, _PHRASES)
        ):
            speakers[place] = speaker
    return speakers


def _labelled(tier: Tier) -> list[Interval]:
    return [
        Interval(max(each.start, 0.0), each.end, " ".join(each.text.split()))
        for each in tier.intervals
        if each.text.strip() not in _PAUSES
    ]


def _parts(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def _says(name: str, *kinds: re.Pattern[str]) -> bool:
    return any(kind.fullmatch(part.lower()) for part in _parts(name) for kind in kinds)


def _are_phones(intervals: list[Interval]) -> bool:
    short = sum(
        each.end - each.start < _PHONE_SECONDS and len(each.text) <= _PHONE_LETTERS
        for each in intervals
    )
    return short >= 3 and 2 * short > len(intervals)


def _joined(words: list[Interval]) -> list[Interval]:
    """Join words that touch, which are too short to be utterances on their own."""
    runs = [[words[0]]]
    for word in words[1:]:
        run = runs[-1]
        if word.start - run[-1].end < 1e-3 and word.end - run[0].start <= _MAX_JOINED_SECONDS:
            run.append(word)
        else:
            runs.append([word])
    return [
        Interval(run[0].start, max(w.end for w in run), " ".join(w.text for w in run))
        for run in runs
    ]
