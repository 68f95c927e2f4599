"""Phonetic segments: joining a word's letters as the International Phonetic Alphabet means them.

A segment is a letter, or letters under a tie bar, with its accents and modifiers: `t͡ʃ`, `tʰ`, `aː`,
`kʼ`, `ᵑǃ`. A tone takes no time of its own, so it is written after its vowel: `a˥˩`, `a3`.
"""

import re
import unicodedata
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import NamedTuple

APOSTROPHE, HYPHEN = "ʼ", "-"  # Letters with no sound of their own.
_TIES = "\u035c\u0361"
_TONE = re.compile("[˥-˩ˆˇˉ-ˋˍ-ˏ˙˪˫꜀-ꜚ⁰¹²³⁴-⁹]+")
_UNSOUNDED = frozenset("ˈˌꜛꜜꜝꜞ")  # Stress and downstep, which belong to no one segment.
_MODIFIER = re.compile("[ʰ-ʸˀˁːˑ˔˕˞ˠ-ˤˬ˭ᴬ-ᵡᵸᶛ-ᶿⁱⁿ꞉]")
_TRAILING = "ːˑ˞˔˕꞉"
_LEADING = "ⁿᵐᵑᶮᶯᶬᶰᶢᵏ"  # Before a consonant: prenasalisation, and how a click is accompanied.
_VOWELS = frozenset("aeiouyæøœɐɑɒɔəɘɚɛɜɝɞɤɨɩɪɯɵɶɷɿʅʉʊʌʏıǝαεηιουωаеиоуыэюяіәөү")
_SYLLABIC = "\u0329\u030d"
_NASAL_SYLLABLES = ("m", "n", "ŋ", "ng", "hm", "hng")
# What an apostrophe makes ejective or glottalised. `h` ends `ch`, and `z` the `tz` of Mayan.
_EJECTIVE = frozenset("ptkqcsxfhzʈʃɕʂɬƛθχʦʧǃǀǁǂʘкптцчқ")
_LONGEST_TONE = 3  # Digits, as in `ma214`.
_LONGEST_RIME = 6  # Segments from a vowel to its tone digit.
_HIGHEST_INNER_TONE = "6"  # Inside a word, 7 is usually a glottal stop.


class Letter(NamedTuple):
    """The sound of one letter. If a rule gave it, it is joined to nothing before it but a tie."""

    sound: str
    ruled: bool = False


def segments(letters: Sequence[Letter]) -> list[str]:
    """Join one word's letters into segments."""
    letters = [each for each in letters if each.ruled or each.sound not in _UNSOUNDED]
    found: list[str] = []
    tones: dict[int, str] = {}
    held, syllable, place = "", 0, 0  # A modifier of the next letter; where the syllable begins.
    while place < len(letters):
        if tone := _tone(letters, place, found[max(syllable, len(found) - _LONGEST_RIME) :]):
            vowels = (at for at in range(syllable, len(found)) if _is_vowel(found[at]))
            bearer = max(vowels, default=len(found) - 1)
            tones[bearer] = tones.get(bearer, "") + "".join(tone)
            syllable, place = len(found), place + len(tone)
            continue
        (sound, ruled), place = letters[place], place + 1
        last, ahead = "".join(found[-1:]), [each.sound for each in letters[place : place + 2]]
        if last and last[-1] in _TIES:
            found[-1] += sound
        elif ruled:
            found.append(held + sound)
            held = ""
        elif sound == HYPHEN:
            syllable = len(found)
        elif sound == APOSTROPHE:
            bearer = -2 if last == "w" and found[1:] else -1  # `kw'` is labialised, as `k'w` is.
            is_ejective = found and _base(found[bearer])[-1:] in _EJECTIVE
            if is_ejective and ahead != ["s"]:  # Not the end of `it's`.
                found[bearer] += sound
        elif last and "◌\u0300" <= sound <= "◌\u036f":
            found[-1] += sound[1:]
        elif not _MODIFIER.match(sound):
            found.append(held + sound)
            held = ""
        elif held or not last or _leads(sound, last, "".join(ahead[:1])):
            held += sound
        else:
            found[-1] += sound
    if held:
        found.append(held)
    if -1 in tones and found:  # It was written before its syllable.
        first = next((at for at, each in enumerate(found) if _is_vowel(each)), 0)
        tones[first] = tones[-1] + tones.get(first, "")
    return [unicodedata.normalize("NFC", each + tones.get(at, "")) for at, each in enumerate(found)]


def nearest(segment: str, phones: Collection[str]) -> list[str]:
    """Return the phone that has a segment's letters and most of its marks, if any does.

    Failing that, a tied pair is said as its parts.
    """
    if segment in phones:
        return [segment]
    base, marks = _base(segment), set(unicodedata.normalize("NFD", segment))

    def difference(phone: str) -> tuple[int, int, str]:
        differing = marks ^ set(unicodedata.normalize("NFD", phone))
        return sum(bool(_MODIFIER.match(mark)) for mark in differing), len(differing), phone

    if alike := [phone for phone in phones if base and _base(phone) == base]:
        return [min(alike, key=difference)]
    parts = re.split(f"[{_TIES}]", segment)
    return [phone for part in parts if len(parts) > 1 for phone in nearest(part, phones)]


def _tone(letters: Sequence[Letter], place: int, syllable: list[str]) -> list[str]:
    """Return the letters of the tone that begins at a place, if one does."""
    if contour := list(
        takewhile(_TONE.fullmatch, (letters[at].sound for at in range(place, len(letters))))
    ):
        return contour
    digits = []
    for sound, ruled in letters[place : place + _LONGEST_TONE + 1]:
        if ruled or not sound.isdecimal():
            break
        digits.append(sound)
    if not 0 < len(digits) <= _LONGEST_TONE or not syllable or syllable[-1].isdecimal():
        return []
    is_last = len(digits) == 1 and place + 1 == len(letters)
    has_nucleus = any(map(_is_vowel, syllable)) or "".join(syllable) in _NASAL_SYLLABLES
    return digits if has_nucleus and (is_last or max(digits) <= _HIGHEST_INNER_TONE) else []


def _leads(modifier: str, before: str, after: str) -> bool:
    """Whether a modifier between two letters belongs to the second, as in `aⁿda` and `aʰta`."""
    if modifier[0] in _TRAILING or not _base(after) or _is_vowel(after):
        return False
    return modifier[0] in _LEADING or _is_vowel(before)


def _base(segment: str) -> str:
    """Return a segment's letters, without accents, modifiers or tone."""
    parts = unicodedata.normalize("NFD", segment)
    return "".join(c for c in parts if c.isalpha() and unicodedata.category(c) != "Lm")


def _is_vowel(segment: str) -> bool:
    return _base(segment)[:1].lower() in _VOWELS or any(mark in segment for mark in _SYLLABIC)
