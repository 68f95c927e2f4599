"""Word segmentation for scripts that are written without spaces.

Text is cut into units, the least that can stand alone, and these are joined into a dictionary's
words by forward maximum matching.
"""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise

_HAN = "々〇\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA = "\u3041-\u3096\u30a1-\u30fa\uff66-\uff9d"
_THAI, _LAO = "\u0e01-\u0e2e", "\u0e81-\u0eae"
_KHMER, _MYANMAR = "\u1780-\u17b3", "\u1000-\u102a"
# The least that can stand alone: a character, a mora, or a consonant with its vowels and marks.
_UNIT = (
    f"[{_HAN}][\ufe00-\ufe0f\U000e0100-\U000e01ef]?"
    f"|[{_KANA}][\u3099\u309aﾞﾟぁぃぅぇぉゃゅょゎァィゥェォャュョヮーゝゞヽヾｧ-ｰ]*"
    f"|[\u0e40-\u0e44]?[{_THAI}](?:[{_THAI}][\u0e34\u0e38]?\u0e4c|[\u0e2f-\u0e3a\u0e45-\u0e4e])*"
    f"|[\u0ec0-\u0ec4]?[{_LAO}][\u0eaf-\u0ebd\u0ec6-\u0ecd]*"
    f"|[{_KHMER}](?:\u17d2[{_KHMER}]|[\u17b4-\u17d3])*"
    f"|[{_MYANMAR}](?:[{_MYANMAR}]\u1037?\u103a|\u1039[{_MYANMAR}]|[\u102b-\u103e])*"
)
# These are slow to compile and seldom needed, so that is left to their first use.
_LETTER = f"[{_HAN}{_KANA}{_THAI}{_LAO}{_KHMER}{_MYANMAR}]"
_GAP = f"(?:{_UNIT})[\\s\u200b]+(?:{_UNIT})"
_LONGEST_WORD = 10  # In units.


def is_unspaced(text: str) -> bool:
    """Whether any of the text is in such a script."""
    return not text.isascii() and bool(re.search(_LETTER, text))


def is_segmented(text: str) -> bool:
    """Whether the writer has put spaces between words, and not just between clauses."""
    return bool(re.search(_GAP, text)) and all(
        len(re.findall(_UNIT, chunk)) <= _LONGEST_WORD for chunk in re.split("[\\s\u200b]", text)
    )


def units(text: str) -> list[str]:
    """Cut text into its least units. What lies between them, in other scripts, stays whole."""
    found = re.finditer(_UNIT, text)
    cuts = sorted({0, len(text), *(cut for unit in found for cut in unit.span())})
    return [text[start:end] for start, end in pairwise(cuts)]


def longest_entries(text: str, is_entry: Callable[[str], bool]) -> Iterator[tuple[int, int]]:
    """Cut text, from its start, into the spans of the longest entries, or else of units."""
    cuts, at = [0, *accumulate(map(len, units(text)))], 0
    while at < len(cuts) - 1:
        ends = range(min(len(cuts) - 1, at + _LONGEST_WORD), at + 1, -1)
        end = next((end for end in ends if is_entry(text[cuts[at] : cuts[end]])), at + 1)
        yield cuts[at], cuts[end]
        at = end
