"""Telling the speech in a TextGrid or ELAN file from its phones, glosses and notes."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from phonotrellis.corpora.annotations import Interval, Tier, read_annotations

# Words in a tier's name that say what it holds. Whatever else is in the name is the speaker.
_NOT_SPEECH = re.compile(
    r"phon(e|eme|etic|emic)?s?|segs?|syll(able)?s?|mau|kan|ipa|sampa|tones?|pitch|tonic|ref"
    r"|doubtful|unexplained|notes?|comments?|gloss(es)?|translations?|ft|pos|morph(eme)?s?|gestures?"
)
_WORDS = re.compile(r"words?|ort")
_PHRASES = re.compile(
    r"utt(erance)?s?|phrases?|sentences?|te?xt?|transcript(ion)?s?|orthograph(y|ic)|speech|default"
)
_PAUSES = {"", "sil", "sp", "<sil>", "<p:>", "<eps>"}
# No one says words this short and fast for long, so a tier of such intervals holds phones.
_PHONE_SECONDS = 0.13
_PHONE_LETTERS = 3
_LONGEST_JOINED_SECONDS = 20.0


def read_tiers(path: Path, unused: set[str]) -> list[Interval]:
    """Return the utterances in order of time, and add the other tiers' names to `unused`."""
    phrases: dict[str, list[Interval]] = defaultdict(list)
    words: dict[str, list[Interval]] = defaultdict(list)
    word_tiers: dict[str, str] = {}
    for tier in read_annotations(path):
        intervals = [
            Interval(max(each.start, 0.0), each.end, " ".join(each.text.split()))
            for each in tier.intervals
            if each.text.strip() not in _PAUSES and each.end > max(each.start, 0.0)
        ]
        if not intervals:
            continue
        if _says(tier.name, _NOT_SPEECH) or not _stands_alone(tier):
            unused.add(tier.name)
        elif _says(tier.name, _WORDS):
            words[_speaker(tier)] += _joined(intervals)
            word_tiers[tier.name] = _speaker(tier)
        elif _says(tier.name, _PHRASES) or not _are_phones(intervals):
            phrases[_speaker(tier)] += intervals
        else:
            unused.add(tier.name)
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


def _parts(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def _says(name: str, kind: re.Pattern[str]) -> bool:
    return any(kind.fullmatch(part.lower()) for part in _parts(name))


def _stands_alone(tier: Tier) -> bool:
    """A dependent tier glosses or translates its parent, unless the parent only numbers it."""
    if tier.parent is None:
        return True
    return "ref" in _parts(tier.parent.lower()) and _says(tier.name, _PHRASES)


def _speaker(tier: Tier) -> str:
    parts = _parts(tier.name)
    rest = [part for part in parts if not (_says(part, _WORDS) or _says(part, _PHRASES))]
    return tier.participant or (tier.name if rest == parts else " ".join(rest))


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
        if word.start - run[-1].end < 1e-3 and word.end - run[0].start <= _LONGEST_JOINED_SECONDS:
            run.append(word)
        else:
            runs.append([word])
    return [Interval(run[0].start, run[-1].end, " ".join(w.text for w in run)) for run in runs]
