"""Finding each reference's hypothesis: by id, by path, or by an unambiguous tail of the path."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from phonotrellis.corpora.utterance import without_suffix
from phonotrellis.errors import PhonotrellisError
from phonotrellis.scoring.transcripts import Transcript

_Parts = tuple[str, ...]
_Groups = dict[str, list[Transcript]]


class Pairing(NamedTuple):
    """Each reference in order, with its hypothesis or None, and the hypotheses left over."""

    pairs: list[tuple[Transcript, Transcript | None]]
    extra: list[str]


def label(transcript: Transcript) -> str:
    """Return the id, or else the path."""
    return transcript.name or transcript.path


def pair(references: Sequence[Transcript], hypotheses: Sequence[Transcript]) -> Pairing:
    """Pair transcripts. Where one side has neither ids nor paths, they pair in order."""
    if not references:
        raise PhonotrellisError("the reference is empty")
    if not all(map(label, references)) or not all(map(label, hypotheses)):
        if len(references) != len(hypotheses):
            raise PhonotrellisError(
                f"{len(references)} references but {len(hypotheses)} hypotheses; "
                "without ids, there must be as many of each"
            )
        return Pairing(list(zip(references, hypotheses, strict=True)), [])

    # An id is the surer guide unless both sides have paths and each path is a whole utterance.
    by_path = all(each.path for each in references) and all(each.path for each in hypotheses)
    named = {each.name for each in references}
    by_name = all(each.name for each in references) and all(each.name for each in hypotheses)
    if by_name and by_path:
        by_name = any(each.start is not None for each in references) and all(
            each.name in named for each in hypotheses
        )
    elif by_name and any(each.start is not None for each in references):
        by_name = any(each.name in named for each in hypotheses)
    ours, theirs = _grouped(references, by_name), _grouped(hypotheses, by_name)
    partners = {key: key for key in ours if key in theirs}
    if not by_name and not by_path:  # Ids on one side may name a manifest's rows on the other.
        partners |= {
            key: group[0].name
            for key, group in ours.items()
            if key not in partners and len(group) == 1 and group[0].name in theirs
        }
    if len(partners) < min(len(ours), len(theirs)):
        _match_tails(ours, theirs, partners)
    if hypotheses and not partners:
        raise PhonotrellisError(
            f"no hypothesis matches a reference: one is called {label(hypotheses[0])}, and a "
            f"reference {label(references[0])}; give both the same paths or ids"
        )
    pairs: list[tuple[Transcript, Transcript | None]] = []
    for key, group in ours.items():
        heard = theirs[partners[key]] if key in partners else []
        if len(group) == len(heard) == 1:
            pairs.append((group[0], heard[0]))
        else:
            pairs += _within_recording(group, heard)
    taken = set(partners.values())
    return Pairing(pairs, [label(group[0]) for key, group in theirs.items() if key not in taken])


def _grouped(transcripts: Iterable[Transcript], by_name: bool) -> _Groups:
    groups = defaultdict(list)
    here = os.getcwd()
    for each in transcripts:
        if by_name or not each.path:
            groups[each.name].append(each)
        else:
            path = each.path.replace("\\", "/")
            groups[os.path.normpath(os.path.join(here, path))].append(each)
    return dict(groups)


def _within_recording(
    references: list[Transcript], hypotheses: list[Transcript]
) -> list[tuple[Transcript, Transcript | None]]:
    """Pair the stretches of one recording, or the repeats of one file."""
    stretches = any(each.start is not None for each in references)
    if not stretches and len({tuple(each.text.split()) for each in references}) > 1:
        # Only the channels of a manifest's rows differ like this, and they have ids of their own.
        if len({each.name for each in references}) == 1:
            raise PhonotrellisError(
                f"{label(references[0])} has two different references; keep one"
            )
        stretches = True
    if not hypotheses:
        return [(each, None) for each in references]
    if len(references) == len(hypotheses):
        return list(zip(references, hypotheses, strict=True))
    if not stretches:
        if len({tuple(each.text.split()) for each in hypotheses}) > 1:
            raise PhonotrellisError(
                f"{label(hypotheses[0])} has two different hypotheses; keep one"
            )
        return [(each, hypotheses[0]) for each in references]
    # The recording was cut up differently, or not at all, so it is scored whole.
    ordered = sorted(references, key=lambda each: each.start or 0.0)
    speakers = "+".join(dict.fromkeys(each.speaker for each in ordered))
    whole = _joined(ordered)._replace(name="", speaker=speakers)
    return [(whole, _joined(hypotheses))]


def _joined(transcripts: list[Transcript]) -> Transcript:
    return transcripts[0]._replace(text=" ".join(each.text for each in transcripts))


def _match_tails(ours: _Groups, theirs: _Groups, partners: dict[str, str]) -> None:
    """Add the pairs that share a tail which no other on either side has, longest tails first."""
    our_parts = {key: _parts(group[0], key) for key, group in ours.items()}
    their_parts = {key: _parts(group[0], key) for key, group in theirs.items()}
    longest = min(max(map(len, parts.values())) for parts in (our_parts, their_parts))
    taken = set(partners.values())
    for length in range(longest, 0, -1):
        # Once a/ has paired with a/, the names under it cannot pair with those under b/.
        our_folders = {our_parts[key][:-1] for key in partners}
        their_folders = {their_parts[key][:-1] for key in taken}
        folder_pairs = {(our_parts[a][:-1], their_parts[b][:-1]) for a, b in partners.items()}
        for with_suffix in True, False:
            candidates = _by_tail(our_parts, length, with_suffix)
            for tail, keys in _by_tail(their_parts, length, with_suffix).items():
                matches = candidates.get(tail, ())
                if len(keys) == len(matches) == 1 and keys[0] not in taken:
                    folders = our_parts[matches[0]][:-1], their_parts[keys[0]][:-1]
                    spoken_for = folders[0] in our_folders or folders[1] in their_folders
                    differ = len(folders[0]) >= length <= len(folders[1])
                    if matches[0] not in partners and not (
                        differ and spoken_for and folders not in folder_pairs
                    ):
                        partners[matches[0]] = keys[0]
                        taken.add(keys[0])
        if len(partners) == min(len(ours), len(theirs)):
            return
    _refuse_ambiguity(ours, theirs, partners, our_parts, their_parts)


def _refuse_ambiguity(
    ours: _Groups,
    theirs: _Groups,
    partners: dict[str, str],
    our_parts: dict[str, _Parts],
    their_parts: dict[str, _Parts],
) -> None:
    taken = set(partners.values())
    candidates = _by_tail({k: v for k, v in our_parts.items() if k not in partners}, 1, False)
    left = _by_tail({k: v for k, v in their_parts.items() if k not in taken}, 1, False)
    for tail, keys in left.items():
        matches = candidates.get(tail, [])
        if matches and len(keys) + len(matches) > 2:
            one, others = theirs[keys[0]][0], [ours[key][0] for key in matches]
            if len(matches) == 1:
                one, others = others[0], [theirs[key][0] for key in keys]
            raise PhonotrellisError(
                f"{label(one)} could be {label(others[0])} or {label(others[1])}; "
                "give more of its path"
            )


def _parts(transcript: Transcript, key: str) -> _Parts:
    """Split the id, or the path as it was typed: the current folder is no evidence either way."""
    typed = key if key == transcript.name else transcript.path
    return tuple(
        part for part in re.split(r"[/\\]", unicodedata.normalize("NFC", typed)) if part != "."
    )


def _by_tail(parts: dict[str, _Parts], length: int, with_suffix: bool) -> dict[_Parts, list[str]]:
    tails = defaultdict(list)
    for key, each in parts.items():
        if len(each) >= length:
            last = each[-1] if with_suffix else without_suffix(each[-1])
            tails[(*each[-length:-1], last)].append(key)
    return tails
