"""Finding each reference's hypotheses: first the recording, then the interval or the channel."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from pathlib import PurePath
from typing import NamedTuple

from phonotrellis.corpora.grouping import grouped
from phonotrellis.corpora.utterance import is_audio
from phonotrellis.errors import PhonotrellisError, some
from phonotrellis.scoring.annotations import is_annotation
from phonotrellis.scoring.tails import match_tails
from phonotrellis.scoring.transcripts import Span, Transcript

_log = logging.getLogger(__name__)

_Groups = dict[str, list[Transcript]]

_SAME_SECONDS = 0.001  # Intervals with one id but other times have merely been numbered alike.


class Pair(NamedTuple):
    """References and hypotheses of the same speech, which each side may have cut in its own way."""

    said: list[Transcript]
    heard: list[Transcript]


class Pairing(NamedTuple):
    """Every reference in a pair, and the names of the hypotheses that are in none."""

    pairs: list[Pair]
    extra: list[str]

    @property
    def missing(self) -> list[str]:
        """The names of the references that have no hypothesis."""
        return [each.label for said, heard in self.pairs if not heard for each in said]

    def warn(self, fate: str) -> None:
        """Name what has no partner. `fate` says what becomes of such a reference."""
        for names, what in [
            (self.missing, f"references without a hypothesis, {fate}"),
            (self.extra, "hypotheses without a reference, not counted"),
        ]:
            if names:
                _log.warning("%s: %d (%s)", what, len(names), some(names, 5))


def pair(references: Sequence[Transcript], hypotheses: Sequence[Transcript]) -> Pairing:
    """Pair transcripts. Where one side has neither ids nor paths, they pair in order."""
    if not references:
        raise PhonotrellisError("the reference is empty")
    if not all(each.label for side in (references, hypotheses) for each in side):
        if len(references) != len(hypotheses):
            raise PhonotrellisError(
                f"{len(references)} references but {len(hypotheses)} hypotheses; "
                "without ids, there must be as many of each"
            )
        return Pairing([Pair([a], [b]) for a, b in zip(references, hypotheses, strict=True)], [])
    ours = _by_recording(references)
    heard, extra = _match_recordings(ours, _by_recording(hypotheses))
    if hypotheses and not heard:
        raise PhonotrellisError(
            f"no hypothesis matches a reference: one is called {hypotheses[0].label}, and a "
            f"reference {references[0].label}; give both the same paths or ids"
        )
    pairing = Pairing([], list(dict.fromkeys(each.label for each in extra)))
    for key, said in ours.items():
        for each in _within_recording(said, heard.get(key, [])):
            if each.said:
                pairing.pairs.append(each)
            else:
                pairing.extra.append(f"{each.heard[0].label} channel {each.heard[0].channel}")
    return pairing


def _by_recording(transcripts: Iterable[Transcript]) -> _Groups:
    groups = defaultdict(list)
    here = os.getcwd()
    for each in transcripts:
        if each.path:
            groups[os.path.normpath(os.path.join(here, each.path.replace("\\", "/")))].append(each)
        else:
            groups[each.recording or each.name].append(each)
    return dict(groups)


def _match_recordings(ours: _Groups, theirs: _Groups) -> tuple[_Groups, list[Transcript]]:
    """Return the hypotheses for each of our keys, and those that fit none."""
    heard = {key: group for key, group in theirs.items() if key in ours}
    left = {key: group for key, group in theirs.items() if key not in ours}
    extra = _match_ids(ours, left, heard) if left else []
    _match_tails(ours, left, heard)
    # `talk-0002` may be an interval of the recording `talk`, where that has times but no such id.
    timed = {
        key: said
        for key, said in ours.items()
        if left and said[0].is_timed and not _go_by_id(said, heard.get(key, []))
    }
    if timed:
        numbered: _Groups = defaultdict(list)
        for key, group in left.items():
            is_whole = group[0].path or group[0].is_timed
            numbered[key if is_whole else re.sub(r"-\d+$", "", key)] += group
        left = dict(numbered)
        more = {key: left.pop(key) for key in timed if key in left}
        _match_tails(timed, left, more)
        heard |= {key: heard.get(key, []) + group for key, group in more.items()}
    if len(ours) == len(theirs) == len(left) == 1:
        [(key, said)], [group] = ours.items(), left.values()
        if is_annotation(said[0].path) or is_annotation(group[0].path):
            return {key: group}, []  # Such a file holds one recording, whatever it is called.
    return heard, extra + [each for group in left.values() for each in group]


def _go_by_id(said: list[Transcript], heard: list[Transcript]) -> bool:
    """Whether some hypothesis has the id of one of a recording's several intervals."""
    return len(said) > 1 and not {each.name for each in said}.isdisjoint(h.name for h in heard)


def _match_ids(ours: _Groups, left: _Groups, heard: _Groups) -> list[Transcript]:
    """Move hypotheses from `left` to `heard` by their ids, and return any that this leaves over."""
    recordings = defaultdict(set)
    for key, said in ours.items():
        recordings[said[0].recording].add(key)
    ids = {name: keys.pop() for name, keys in recordings.items() if len(keys) == 1}
    ids |= {each.name: key for key, said in ours.items() for each in said}
    ids.pop("", None)

    def owner(each: Transcript) -> str | None:
        key = ids.get(each.name) or ids.get(each.recording)
        # A whole file's id is only part of its path, so the paths are the surer guide.
        if key and is_audio(each.path) and is_audio(ours[key][0].path):
            return key if ours[key][0].start is not None else None
        return key

    extra: list[Transcript] = []
    for their_key, group in list(left.items()):
        owners = list(map(owner, group))
        known = [(each, key) for each, key in zip(group, owners, strict=True) if key]
        if not known:
            continue
        del left[their_key]
        first, first_key = known[0]
        if len({key for _, key in known}) == 1 and (
            ours[first_key][0].is_timed or _names_recording(first)
        ):
            owners = [first_key] * len(group)  # The other intervals are of that recording too.
        for each, our_key in zip(group, owners, strict=True):
            (heard.setdefault(our_key, []) if our_key else extra).append(each)
    return extra


def _match_tails(ours: _Groups, left: _Groups, heard: _Groups) -> None:
    """Move hypotheses from `left` to `heard` by the tails of their paths."""
    if not left or len(heard) == len(ours):
        return

    def typed(groups: _Groups) -> dict[str, str]:
        paths = {key: group[0].path or key for key, group in groups.items()}
        return {k: os.path.splitext(p)[0] if is_annotation(p) else p for k, p in paths.items()}

    partners = {key: key for key in heard}
    match_tails(typed(ours), typed(heard) | typed(left), partners)
    heard |= {key: left.pop(their) for key, their in partners.items() if their in left}


def _names_recording(transcript: Transcript) -> bool:
    """Whether an utterance's id is also its recording's, as that of a manifest's first row is."""
    name = transcript.name
    return name == transcript.recording or PurePath(name).name == PurePath(transcript.path).stem


def _within_recording(said: list[Transcript], heard: list[Transcript]) -> list[Pair]:
    """Pair the intervals, the channels or the repeats of one recording."""
    if len(said) == 1 and len(heard) <= 1 and not said[0].words and not said[0].channel:
        return [Pair(said, heard)]
    if len(said) > 1 and (by_id := _by_interval(said, heard)):
        return by_id
    # A file that was decoded twice gives the same words at the same times.
    heard = list({each.words or place: each for place, each in enumerate(heard)}.values())
    if not any(each.is_timed or each.channel for each in said) and _are_repeats(said, heard):
        return [
            Pair([each], [heard[n % len(heard)]] if heard else []) for n, each in enumerate(said)
        ]
    said = [part for each in said for part in _parts(each, lambda word: word.stream)]
    channels = [part for each in heard for part in _parts(each, lambda word: (word.channel,))]
    if not all(each.channel for each in said + channels):
        return [Pair(said, heard)]
    pairs: dict[str, Pair] = defaultdict(lambda: Pair([], []))
    for each in said:
        pairs[each.channel].said.append(each)
    for each in channels:
        pairs[each.channel].heard.append(each)
    return list(pairs.values())


def _by_interval(said: list[Transcript], heard: list[Transcript]) -> list[Pair] | None:
    """Pair by id, if every hypothesis has the id of an interval and is not a whole recording."""
    pairs = {each.name: Pair([each], []) for each in said}
    if len(pairs) < len(said):
        return None
    for each in heard:
        named = pairs.get(each.name)
        if named and not _same_times(named.said[0], each):
            return None
        if not named and is_annotation(each.path):  # The file may be named for an interval.
            named = pairs.get(each.recording)
        if not named:
            return None
        named.heard.append(each)
    used = [each.said[0] for each in pairs.values() if each.heard]
    if len(used) == 1 and _names_recording(used[0]):
        return None
    return list(pairs.values())


def _same_times(one: Transcript, other: Transcript) -> bool:
    edges = (one.start, other.start), (one.end, other.end)
    return all(a is None or b is None or abs(a - b) <= _SAME_SECONDS for a, b in edges)


def _are_repeats(said: list[Transcript], heard: list[Transcript]) -> bool:
    """Whether a whole recording is just listed more than once. Repeats that differ are an error."""
    if len({tuple(each.text.split()) for each in said}) > 1:
        if len({each.name for each in said}) == 1:
            raise PhonotrellisError(f"{said[0].label} has two different references; keep one")
        return False
    in_parts = any(
        each.start is not None or each.channel or (each.recording and each.words) for each in heard
    )
    if in_parts and len(heard) > 1:
        return False
    if len(said) != len(heard) and len({tuple(each.text.split()) for each in heard}) > 1:
        raise PhonotrellisError(f"{heard[0].label} has two different hypotheses; keep one")
    return True


def _parts(transcript: Transcript, key: Callable[[Span], tuple[str, ...]]) -> list[Transcript]:
    """Split a transcript's timed words by their channel, or their channel and speaker."""
    groups = grouped(transcript.words, key)
    return [
        transcript.with_words(sorted(words, key=attrgetter("start")))._replace(
            name="-".join(filter(None, [transcript.label, *who * (len(groups) > 1)])),
            speaker=words[0].speaker or transcript.speaker,
            channel=words[0].channel,
        )
        for who, words in groups.items()
    ] or [transcript]
