"""Telling the speech in a TextGrid, ELAN or label file from its phones, glosses and notes."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import combinations
from typing import Literal

from phonotrellis.corpora.grouping import grouped
from phonotrellis.corpora.intervals import Cover, Interval, Tier
from phonotrellis.errors import PhonotrellisError, some

Kind = Literal["phones", "words", "phrases"]
DRAFT = "draft"  # The tier for decoded speech that belongs in no other.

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
    rf"|{DRAFT}"
)
# Languages that are often translated into. A tier with such a name may or may not be the speech.
_LANGUAGES = re.compile(
    r"en|eng|english|anglais|ingl[eéê]s|englisch|fr|french|fran[cç]ais|spanish|espa[nñ]ol|russian"
    r"|portuguese|portugu[eê]s|german|deutsch|dutch|italian|chinese|mandarin|japanese|arabic|hindi"
    r"|indonesian|malay|nepali|swahili|pisin|bislama|русский|английский|перевод|tradu[cç]\w+|free"
)
_SEGMENT_NUMBER = re.compile(r"\d+\.?|\S*\d\d")
# As aligners name tiers. Here the speaker may be called anything, and a number marks an overflow.
SPEAKER_AND_KIND = re.compile(r"(.+) - (words|phones|doubtful)(?: \d+)?")
AUTO = "auto"  # In such a name, it stands for an unnamed speaker, or follows one in parentheses.
_AUTO = re.compile(rf"(?:^{AUTO}| \({AUTO}\))+$")
PAUSES = {"", "sil", "sp", "<sil>", "<p:>", "<eps>"}
_SILENCES = "silences"  # The tier in which Praat marks each stretch as `silent` or `sounding`.
_LABEL_PAUSES = {"pau", "h#", "!enter", "!exit", "<s>", "</s>", "sent-start", "sent-end", *PAUSES}
# No one says words this short and fast for long, so a tier of such intervals holds phones.
_PHONE_SECONDS = 0.13
_PHONE_LETTERS = 3
_MAX_JOINED_SECONDS = 20.0


def speech_in_tiers(tiers: list[Tier], unused: set[str], patterns: Sequence[str]) -> list[Interval]:
    """Return the utterances in order of time, and add other labelled tiers' names to `unused`."""
    chosen = choose_tiers(tiers, patterns)
    unused.update(t.name for place, t in enumerate(tiers) if place not in chosen and _labelled(t))
    return utterances_in(tiers, chosen)


def utterances_in(tiers: list[Tier], speakers: dict[int, str]) -> list[Interval]:
    """Return the utterances in order of time, given the speaker of each tier by its position."""
    said = []
    for place, speaker in sorted(speakers.items()):
        if intervals := _labelled(tiers[place]):
            intervals = _joined(intervals) if kind_of(tiers[place]) == "words" else intervals
            said += [replace(each, speaker=speaker, tier=place) for each in intervals]
    return sorted(said, key=lambda each: (each.start, each.end))


def added_tiers(tiers: list[Tier]) -> dict[int, Tier]:
    """Return a recogniser's tiers by their positions, without any that are the transcript."""
    labels = {at: m[1] for at, t in enumerate(tiers) if (m := SPEAKER_AND_KIND.fullmatch(t.name))}
    words = [place for place in labels if kind_of(tiers[place]) == "words"]
    transcript = _without_repeats(tiers, _guessed(tiers))
    added = {labels[at] for at in [at for at in words if at not in transcript] or words}
    latest = {label for label in added if f"{label} ({AUTO})" not in added}
    return {place: tiers[place] for place, label in labels.items() if label in latest}


def choose_tiers(tiers: list[Tier], patterns: Sequence[str]) -> dict[int, str]:
    """Return the speaker of each tier that holds speech, or is meant to, by its position.

    Args:
        tiers: All the tiers of one file.
        patterns: Names or glob patterns of the tiers. With none, they are guessed.

    Raises:
        PhonotrellisError: If no tier matches, or the guess would not be safe.
    """
    if patterns:
        places = sorted({place for each in patterns for place in _matching(tiers, each)})
        if not places:
            raise PhonotrellisError(f"no tier {' or '.join(map(repr, patterns))}; {choice(tiers)}")
        return _without_repeats(tiers, {place: _speaker(tiers[place], tiers) for place in places})
    chosen = _without_repeats(tiers, _guessed(tiers))
    # An aligner's tiers repeat others, and their names leave no doubt about what they hold.
    own = [tiers[at] for at in chosen if not is_alignment(tiers[at])]
    used = list(filter(_segments, own))
    if any(_says(tier.name, _LANGUAGES) for tier in used):  # The speech may be yet to be typed.
        used = [tier for tier in own if _segments(tier) or tier.name != "default"]
    pairs = [pair for pair in combinations(used, 2) if _are_rivals(*pair)]
    pairs += [
        (tier, child)
        for tier in used
        for child in tiers
        if child.parent == tier.name and not _says(tier.name, _WORDS, _PHRASES)
        if _says(child.name, _PHRASES) and kind_of(child) == "phrases" and _labelled(child)
    ]
    if pairs:
        one, other = (tier.name for tier in pairs[0])
        raise PhonotrellisError(f"{one!r} or {other!r} may be a translation; {choice(tiers)}")
    return chosen


def other_speakers(tiers: list[Tier], chosen: dict[int, str]) -> list[int]:
    """Return the positions of the tiers that seem to hold the speech of people not `chosen`."""
    return [
        place
        for place in _guessed(tiers)
        if place not in chosen and not is_alignment(tiers[place])
        if not any(_are_rivals(tiers[place], tiers[other]) for other in chosen)
    ]


def choice(tiers: list[Tier]) -> str:
    """Return the advice to choose among a file's tiers."""
    return f"name the speech with --tier, from: {some([t.name for t in tiers], 40) or 'none'}"


def matches(tier: Tier, pattern: str) -> bool:
    """Tell whether a tier has a name, or fits a glob pattern."""
    name, pattern = (unicodedata.normalize("NFC", each).strip() for each in (tier.name, pattern))
    return name == pattern or fnmatchcase(name, pattern)


def is_alignment(tier: Tier) -> bool:
    """Tell whether a tier is named as aligners name theirs, such as `Ann - phones`."""
    return bool(
        SPEAKER_AND_KIND.fullmatch(tier.name) or re.fullmatch(r"unexplained|words \d+", tier.name)
    )


def is_auto(tier: Tier) -> bool:
    """Tell whether a tier is named as ours are beside a user's own, such as `auto - words`."""
    return bool(_AUTO.search(tier.name.rpartition(" - ")[0]))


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
    match = SPEAKER_AND_KIND.fullmatch(tier.name)
    name = match[2] if match else tier.name
    is_points = tier.intervals and all(each.start == each.end for each in tier.intervals)
    if is_points or _says(name, _NOT_SPEECH) or (name == _SILENCES and not _labelled(tier)):
        return None
    if _says(name, _PHONES):
        return "phones"
    if _says(name, _WORDS):
        return "words"
    return "phrases" if _says(name, _PHRASES) or not _are_phones(_labelled(tier)) else "phones"


def speaker_of_tier(tier: Tier) -> str:
    """Return a tier's participant, or else what its name says besides its kind, if anything."""
    if match := SPEAKER_AND_KIND.fullmatch(tier.name):
        return tier.participant or _AUTO.sub("", match[1])
    if "@" in tier.name:
        return tier.participant or tier.name.rpartition("@")[2]
    parts = _parts(tier.name)
    rest = [part for part in parts if not _says(part, _WORDS, _PHRASES, _PHONES, _NUMBERING)]
    return tier.participant or (tier.name if rest == parts else " ".join(rest))


def _speaker(tier: Tier, tiers: list[Tier]) -> str:
    """Return a tier's speaker, or else its parent's."""
    parents = (other for other in tiers if other.name == tier.parent)
    return speaker_of_tier(tier) or next(map(speaker_of_tier, parents), "")


def _matching(tiers: list[Tier], pattern: str) -> list[int]:
    """Return the tiers that fit. `Ann*` means the same once `Ann - phones` has been added."""
    places = [place for place, tier in enumerate(tiers) if matches(tier, pattern)]
    own = [place for place in places if not is_alignment(tiers[place])]
    return own or [place for place in places if kind_of(tiers[place]) == "words"] or places


def _guessed(tiers: list[Tier]) -> dict[int, str]:
    """Return the speaker of each tier of words or phrases, by its position.

    A dependent tier glosses or translates its parent, unless the parent only marks or numbers the
    segments. Then a child is the transcript if its name says so.
    """
    children = grouped(enumerate(tiers), lambda each: each[1].parent)
    speakers = {}
    candidates = [(place, tier, "") for place, tier in children.pop(None, [])]
    for place, tier, inherited in candidates:
        speaker, kind, labels = speaker_of_tier(tier) or inherited, kind_of(tier), _labelled(tier)
        below = children.pop(tier.name, [])
        numbers = below and labels and all(_SEGMENT_NUMBER.fullmatch(x.text) for x in labels)
        if numbers or _says(tier.name, _NUMBERING) or (kind and not labels):
            heirs = (each for _, each in below if _is_transcript(each))
            # An empty `tx` waits for its words, which do not belong in an empty tier below it.
            only_marks = labels or any(
                _labelled(x) or not _says(tier.name, _PHRASES) for x in heirs
            )
            if only_marks or not _is_transcript(tier):
                candidates += [(*child, speaker) for child in below]
            if only_marks:
                continue
        if _is_transcript(tier) or (tier.parent is None and kind == "phrases"):
            speakers[place] = speaker
    return speakers


def _is_transcript(tier: Tier) -> bool:
    return _says(tier.name, _WORDS, _PHRASES) and kind_of(tier) in ("words", "phrases")


def _without_repeats(tiers: list[Tier], chosen: dict[int, str]) -> dict[int, str]:
    """Drop the tiers of words that repeat a better tier: their speaker's or, if none, anyone's."""

    def rank(tier: Tier) -> int:
        if kind_of(tier) != "words":
            return 0
        named = SPEAKER_AND_KIND.fullmatch(tier.name)
        return 2 + "".join(_AUTO.findall(named[1])).count(AUTO) if named else 1

    ranks = {place: rank(tiers[place]) for place in chosen}
    labelled = {place for place in chosen if _labelled(tiers[place])}

    def repeats(place: int, other: int) -> bool:
        if ranks[other] >= ranks[place]:
            return False
        if other in labelled:
            return chosen[place] in ("", chosen[other])
        # An aligner's words are left behind when the draft that they came with is deleted.
        is_emptied = not is_alignment(tiers[other]) and tiers[other].name != "default"
        return is_emptied and is_alignment(tiers[place]) and chosen[place] == chosen[other]

    return {at: chosen[at] for at in chosen if not any(repeats(at, other) for other in chosen)}


def _are_rivals(one: Tier, other: Tier) -> bool:
    """Tell whether two tiers may be versions of the same speech, and not two people's."""
    if DRAFT in (one.name, other.name):
        return False
    languages = [{p.lower() for p in _parts(t.name) if _says(p, _LANGUAGES)} for t in (one, other)]
    if languages[0] != languages[1]:
        return True
    same = speaker_of_tier(one) == speaker_of_tier(other)
    if not same and all(tier.participant or "@" in tier.name for tier in (one, other)):
        return False
    few, many = sorted(map(_segments, (one, other)), key=len)
    own, cover = Cover(few), Cover(many)
    shared = sum(map(cover.overlap, few))
    if same:
        return 2 * shared > min(own.seconds, cover.seconds)
    # People talk at once, but neither all the time nor from the same start to the same end.
    edges = {(round(each.start * 10), round(min(each.end, 1e9) * 10)) for each in many}
    steps = [(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1)]
    twins = sum(
        any((round(x.start * 10) + a, round(min(x.end, 1e9) * 10) + b) in edges for a, b in steps)
        for x in few
    )
    return 2 * twins > len(few) or shared > 0.8 * max(own.seconds, cover.seconds)


def _segments(tier: Tier) -> list[Interval]:
    """Return the intervals that someone has made. In Praat, an empty one may be a mere gap."""
    return _labelled(tier) if tier.praat_class else tier.intervals


def _labelled(tier: Tier) -> list[Interval]:
    pauses = {"silent", "sounding", *PAUSES} if tier.name == _SILENCES else PAUSES
    return [
        Interval(max(each.start, 0.0), each.end, " ".join(each.text.split()))
        for each in tier.intervals
        if each.text.strip() not in pauses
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
