"""Matching recordings by the longest tail of their paths or ids that is unambiguous."""

import re
import unicodedata
from collections import defaultdict

from phonotrellis.corpora.utterance import without_suffix
from phonotrellis.errors import PhonotrellisError

_Parts = dict[str, tuple[str, ...]]


def match_tails(ours: dict[str, str], theirs: dict[str, str], partners: dict[str, str]) -> None:
    """Add to `partners` the pairs that share a tail which no other on either side has.

    Args:
        ours: The path or id of each reference recording as it was typed, by its key.
        theirs: The same for the hypotheses.
        partners: The hypothesis's key for each reference's key that is matched so far.

    Raises:
        PhonotrellisError: A name that is left over fits several on the other side.
    """
    our_parts, their_parts = _split(ours), _split(theirs)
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
    candidates = _by_tail({k: v for k, v in our_parts.items() if k not in partners}, 1, False)
    left = _by_tail({k: v for k, v in their_parts.items() if k not in taken}, 1, False)
    for tail, keys in left.items():
        names = [theirs[key] for key in keys], [ours[key] for key in candidates.get(tail, [])]
        few, many = sorted(names, key=len)
        if few and len(many) > 1:
            raise PhonotrellisError(
                f"{few[0]} could be {many[0]} or {many[1]}; give more of its path"
            )


def _split(typed: dict[str, str]) -> _Parts:
    """Split each path as it was typed: the current folder is no evidence either way."""
    return {
        key: tuple(p for p in re.split(r"[/\\]", unicodedata.normalize("NFC", path)) if p != ".")
        for key, path in typed.items()
    }


def _by_tail(parts: _Parts, length: int, with_suffix: bool) -> dict[tuple[str, ...], list[str]]:
    tails = defaultdict(list)
    for key, each in parts.items():
        if len(each) >= length:
            last = each[-1] if with_suffix else without_suffix(each[-1])
            tails[(*each[-length:-1], last)].append(key)
    return tails
