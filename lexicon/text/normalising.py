"""Text normalisation and tokenisation, the same for transcripts, models, grammars and scoring.

A word is a run of letters, digits and spoken symbols, case-folded and in Unicode's composed form
(NFC). Punctuation is dropped, unless it is part of a numeral or of a dictionary's entry, or
spelling rules call it a letter.
"""

import os
import re
import unicodedata
from collections.abc import Container, Iterator

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.files import read_text
from phonotrellis.lexicon.text.letters import APOSTROPHES, capitals_in, letters_of
from phonotrellis.lexicon.text.tags import without_comments
from phonotrellis.lexicon.text.unspaced import is_segmented, is_unspaced, longest_entries

SENTENCE_START, SENTENCE_END, UNKNOWN = "<s>", "</s>", "<unk>"

# Full compatibility folding (NFKC) would also flatten the modifier letters of phonetic spellings,
# so only variants that are purely a matter of typography are listed.
_TYPOGRAPHY = {
    **dict.fromkeys(map(ord, APOSTROPHES.replace("ʼ", "")), "'"),
    **dict.fromkeys(map(ord, "‐‑"), "-"),
    ord("⁄"): "/",
    ord("♯"): "#",
    # Soft hyphen, Arabic tatweel, direction marks, word joiner and byte-order mark.
    **dict.fromkeys([0xAD, 0x640, 0x61C, 0x200E, 0x200F, 0x2060, 0xFEFF], ""),
    **dict.fromkeys([*range(0x202A, 0x202F), *range(0x2066, 0x206A)], ""),
    **{  # Ligatures, Arabic presentation forms, and full- and half-width forms.
        code: unicodedata.normalize("NFKC", chr(code))
        for codes in (range(0xFB00, 0xFB07), range(0xFE76, 0xFEFD), range(0xFF01, 0xFFA0))
        for code in codes
        if " " not in unicodedata.normalize("NFKC", chr(code))
    },
}
_SPOKEN_SYMBOLS = "%&+=@°−±×÷≤≥≠≈‰§♭√∞"
_JOINERS = "'_:·׳״\u200c\u200d"  # Part of a word only inside it.
_NUMERAL_MARKS = dict(zip(".,-–#<>~/*^", ".,--#<<<///", strict=True))
_PLAIN_MARKS = '.,;:!?()"“”'
_MAX_OUTER_MARKS = 3  # How much punctuation an entry may have on either side of its letters.

# Words are found in a string that has one letter for the kind of each character: see _Kinds.
_SIGN = r"(?<![adsm.)-])(?<!du)[-<#](?=s?\.?d)"  # -5, <5, #1; but not the range 3-5.
_POINT = r"(?<![adsm.)])\.(?=d)"  # .5
_INSIDE = (
    r"[audsm]|j(?=m*[aud])"
    r"|(?<=d)[.,/](?=d)"  # 3.5, 1,000, 1/2
    r"|(?<=[s<#-])(?<!ds)[.-](?=\.?d)"  # $.50, x=-5; but not the range 5%-10%.
    r"|(?<=a)(?<![adm]a)#"  # C#
)
_WORD = re.compile(f"(?:[auds]|{_SIGN}|{_POINT})(?:{_INSIDE})*")
_COMPOUND = re.compile(f"(?:[auds]|{_SIGN}|{_POINT})(?:{_INSIDE}|[.-](?=m*[aud]))*")
_TYPESET_MINUS = re.compile(r"^[−–](?=[$£€]?\.?\d)")
_MARKER = re.compile(r"</?s>|\u200b", re.IGNORECASE)
_LOOSE_APOSTROPHE = re.compile(r"'(?:(?!\w)|(?<!\w'))")  # One that is not between two letters.
# Unicode calls this apostrophe a letter. Made plain at the edge of a word, it would be a quote.
_INNER_MODIFIER_APOSTROPHE = re.compile("(?<=[\\w\u0300-\u036f])ʼ(?=\\w)")
_EDGE_APOSTROPHE = re.compile("^['ʼ]|['ʼ]$")
_LINE = re.compile(r".+")
_TAG = re.compile(r"<\w+>")


class _Kinds(dict[int, str]):
    """A table for `str.translate` that gives each character's kind.

    A letter is `a`, or `u` in a script without spaces. A digit is `d`, a combining mark `m`, a
    spoken symbol `s` and a joiner `j`. Marks that may belong to a numeral are `.`, `,`, `-`, `#`,
    `<` (before one) and `/` (inside one). Closing brackets and quotes are `)`, and the rest spaces.
    """

    def __missing__(self, code: int) -> str:
        character = _TYPOGRAPHY.get(code, chr(code))[:1]
        category = unicodedata.category(character) if character else "Mn"
        if category[0] == "M":
            kind = "m"
        elif category[0] == "N":
            kind = "d"
        elif category[0] == "L" or category in ("Co", "Cn"):  # Scripts that Python does not know.
            kind = "u" if is_unspaced(character) else "a"
        elif category == "Sc" or character in _SPOKEN_SYMBOLS:
            kind = "s"
        elif category == "Sk" and code > 0x2B0:  # Tone letters.
            kind = "m"
        elif character in _JOINERS:
            kind = "j"
        elif category in ("Pe", "Pf"):
            kind = ")"
        else:
            kind = _NUMERAL_MARKS.get(character, " ")
        self[code] = kind
        return kind


_KINDS = _Kinds()


def fold(word: str, capitals: str = "") -> str:
    """Return the form under which a word is looked up: lower case, composed, plain apostrophes.

    Any `capitals` are letters of their own, and stay.
    """
    if word.isascii() and not capitals:
        return word.lower().replace("`", "'")
    if word.startswith(("−", "–")):
        word = _TYPESET_MINUS.sub("-", word)
    word = word.translate(_TYPOGRAPHY)
    if capitals:
        word = "".join(
            c if c in capitals else c.lower() for c in unicodedata.normalize("NFC", word)
        )
    else:
        word = word.lower()
    # Lower-casing Turkish İ leaves a second dot on the i.
    word = unicodedata.normalize("NFC", word.replace("i\u0307", "i"))
    return _INNER_MODIFIER_APOSTROPHE.sub("'", word) if "ʼ" in word else word


def normalise(text: str, known: Container[str] = ()) -> list[str]:
    """Return the words of `text`, folded, without punctuation unless `known` has them with it."""
    folded = fold(text)
    words = folded.split()
    if (
        "".join(words).replace("'", "").isalnum()
        and not (is_unspaced(text) or "ʼ" in text or letters_of(known))
        and not ("'" in folded and _LOOSE_APOSTROPHE.search(folded))
    ):
        return words
    return [word for _, word in tokenise(text, known)]


def tokenise(text: str, known: Container[str] = ()) -> list[tuple[str, str]]:
    """Return (spelling as typed, normalised word) for each word of `text`.

    The spelling keeps its case and the punctuation that touches it.
    """
    chunks = _MARKER.sub(" ", text).split()
    run_together = is_unspaced(text) and not is_segmented(text)
    tokens, is_ordinary = [], not letters_of(known)
    for position, chunk in enumerate(chunks):
        bare = chunk.strip(_PLAIN_MARKS)
        is_plain = is_ordinary and bare.isascii() and bare.isalnum()
        if is_plain and not (bare[0].isdigit() and f".{bare}" in chunk):
            marks = len(chunk) - len(bare)
            if not marks or not known or (marks == 1 and fold(chunk) not in known):
                tokens.append((chunk, bare.lower()))  # No entry can claim the punctuation.
                continue
        spans = list(_spans(chunk, known))
        if run_together:
            spans = [part for span in spans for part in _segments(chunk, *span, known)]
        # Punctuation between two words stays with the first.
        cuts = [0, *(start for start, _ in spans[1:]), len(chunk)]
        for index, (start, end) in enumerate(spans):
            word = _form(chunk[start:end], known)
            if _is_full_stop(word, chunks, position, known):
                word = word[:-1]
            if word and word not in (SENTENCE_START, SENTENCE_END):
                tokens.append((chunk[cuts[index] : cuts[index + 1]], word))
    return tokens


def read_sentences(path: str | os.PathLike[str], known: Container[str] = ()) -> list[list[str]]:
    """Return the words of each line of a text file that has any."""
    share = {}.setdefault  # type: ignore[var-annotated]  # One string for each distinct word.
    return [list(map(share, words, words)) for words in each_sentence(path, known)]


def each_sentence(path: str | os.PathLike[str], known: Container[str] = ()) -> Iterator[list[str]]:
    """Yield the words of each line of a text file that has any, without holding them all."""
    text = read_text(path)
    if "\\data\\" in text and "\\1-grams:" in text:
        raise PhonotrellisError(f"{path}: this is an ARPA language model, not text; use --lm")
    if text.startswith("#JSGF"):
        raise PhonotrellisError(f"{path}: this is a JSGF grammar, not text; use --grammar")
    lines = (normalise(line[0], known) for line in _LINE.finditer(without_comments(text)))
    sentences = filter(None, lines)
    if (first := next(sentences, None)) is None:
        raise PhonotrellisError(f"{path}: no words; write one sentence on each line")
    yield first
    yield from sentences


def _form(typed: str, known: Container[str]) -> str:
    """Fold a word, but for the capitals and the apostrophe that `known` writes in its own way."""
    word, letters = fold(typed), letters_of(known)
    if letters.capitals and (kept := fold(typed, letters.capitals)) != word:
        is_ruled = not set(kept).isdisjoint(capitals_in("".join(letters.ruled)))
        word = kept if is_ruled or kept in known or word not in known else word
    if (word[:1] in "'ʼ" or word[-1:] in "'ʼ") and word not in known:
        ways = (_EDGE_APOSTROPHE.sub(mark, word) for mark in letters.apostrophe or "'ʼ")
        return next((way for way in ways if letters.apostrophe or way in known), word)
    return word


def _spans(chunk: str, known: Container[str]) -> Iterator[tuple[int, int]]:
    """Yield where each word lies in text without spaces, preferring the longest known entry."""
    kinds = letters_of(known).masked(chunk).translate(_KINDS)
    if _WORD.fullmatch(kinds) or _form(chunk, known) in known:
        yield 0, len(chunk)
        return
    compounds = [match.span() for match in _COMPOUND.finditer(kinds)]
    if len(compounds) > 1:  # Such as `and/or`, in quotation marks.
        whole = _entry(chunk, compounds[0][0], compounds[-1][1], 0, len(chunk), known)
        if whole:
            yield whole
            return
    taken = 0
    for index, (start, end) in enumerate(compounds):
        limit = compounds[index + 1][0] if index + 1 < len(compounds) else len(chunk)
        if entry := _entry(chunk, start, end, taken, limit, known):
            found = [entry]
        elif start > taken and _TAG.fullmatch(chunk, start - 1, end + 1):
            found = [(start - 1, end + 1)]
        else:
            found = [match.span() for match in _WORD.finditer(kinds, start, end)]
        yield from found
        taken = found[-1][1]


def _segments(chunk: str, start: int, end: int, known: Container[str]) -> list[tuple[int, int]]:
    """Return where the words lie in a span of a script that is written without spaces."""
    run = chunk[start:end]
    if not is_unspaced(run) or fold(run) in known:
        return [(start, end)]
    parts = longest_entries(run, lambda part: fold(part) in known)
    return [
        (start + low, start + high)
        for low, high in parts
        if _WORD.search(run[low:high].translate(_KINDS))
    ]


def _entry(
    chunk: str, start: int, end: int, lowest: int, highest: int, known: Container[str]
) -> tuple[int, int] | None:
    """Widen a span over the punctuation around it to the longest entry of `known`, if any."""
    if start > lowest and fold(chunk[start - 1]) == "'" and "'" in fold(chunk[end:highest]):
        # The marks of 'round' are a pair of quotes, whether or not 'round is an entry.
        lowest, highest = (start, end) if fold(chunk[start:end]) in known else (lowest, highest)
    spans = [
        (left, right)
        for left in range(max(lowest, start - _MAX_OUTER_MARKS), start + 1)
        for right in range(end, min(highest, end + _MAX_OUTER_MARKS) + 1)
        if _form(chunk[left:right], known) in known
    ]
    return max(spans, key=lambda span: span[1] - span[0], default=None)


def _is_full_stop(word: str, chunks: list[str], position: int, known: Container[str]) -> bool:
    """Whether the dot of an entry such as `in.` (inches) merely ends a sentence, as in `Come in.`

    The dot belongs to the entry inside a sentence, in a title or initial before a name, at the end
    of a run of initials, and in a lower-case word that stands alone.
    """
    if not word.endswith(".") or "." in word[:-1] or word[:-1] not in known:
        return False
    if position + 1 < len(chunks):
        following = chunks[position + 1].lstrip("\"'(“‘«¿¡")
        return chunks[position].islower() and following[:1].isupper()
    if position == 0:
        return not chunks[0].islower()
    before = chunks[position - 1]
    return not (len(word) == len(before) == 2 and before.endswith("."))
