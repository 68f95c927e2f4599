"""Tones and accents as features of a vowel, so that `á` can share its training data with `a`."""

import re
import unicodedata

# Grave, acute, circumflex, macron, hook, double acute, caron, double grave, dot below, contours.
_MARKS = re.compile("[\u0300-\u0302\u0304\u0309\u030b\u030c\u030f\u0323\u1dc4-\u1dc9]")
_AFTER = re.compile("(?<=[^\\W\\d_]|[\u0300-\u036f:])[0-9⁰¹²³⁴-⁹˥-˩꜀-꜖↗↘]+$")
_CARRIERS = set("aeiouyæøœɐɑɒɔəɘɛɜɞɤɨɪɯɵɶʉʊʌʏıǝαεηιουωаеиоуыэюяіє")


def split_tone(phone: str) -> tuple[str, str]:
    """A phone without its tone, and the tone: its marks, tone letters or digits, or nothing.

    The marks of consonants stay, since `č` is no kind of `c`.
    """
    letters, tone = unicodedata.normalize("NFD", phone), ""
    if after := _AFTER.search(letters):
        letters, tone = letters[: after.start()], after[0]
    if letters[:1].lower() in _CARRIERS:
        letters, tone = _MARKS.sub("", letters), "".join(_MARKS.findall(letters)) + tone
    return unicodedata.normalize("NFC", letters), tone
