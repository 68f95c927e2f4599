"""Tags: what transcripts write for a noise, a comment, or speech that could not be made out."""

import re

SPOKEN_NOISE = "spn"  # The phone that Kaldi and the Montreal Forced Aligner give them.
_COMMENT = r"\[[^\[\]\n]*\]|\(\([^()\n]*\)\)"
TAG = re.compile(
    rf"{_COMMENT}|(?!</?[sS]>)<[^\s<>]+>|\{{[^\s{{}}]+\}}|\+\+\w+\+\+|&=\w[\w:]*"
    r"|\b(?:[xX]x{2,}|X{3,}|yyy)\b|(?<![^\s(])(?:\?{3,}|\*{3,})(?![^\s.,)])"
    r"|\((?i:inaudible|unintelligible|laughs|laughter|applause)\)|%ignore%"
)
_SIGN_OF_TAG = re.compile(r"[\[<{(+=*]|\?\?|xx|XX|yyy|%i")  # Far quicker to look for.
_NOISE_PHONE = re.compile(r"spn|nsn|\+\w+\+", re.IGNORECASE)


def has_tags(text: str) -> bool:
    """Whether some text has any."""
    return bool(_SIGN_OF_TAG.search(text) and TAG.search(text))


def without_comments(text: str) -> str:
    """Return text for a language model: without what is in square or double brackets."""
    return re.sub(_COMMENT, " ", text) if "[" in text or "((" in text else text


def is_noise_entry(word: str, *phones: str) -> bool:
    """Whether a dictionary's entry is a tag with one phone, or any word whose phone is a noise."""
    return len(phones) == 1 and bool(TAG.fullmatch(word) or _NOISE_PHONE.fullmatch(phones[0]))
