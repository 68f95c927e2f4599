"""Choosing the unit that is counted, words or phones or letters, from what each side holds."""

import logging
import unicodedata
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice

from phonotrellis.errors import PhonotrellisError
from phonotrellis.lexicon.text.unspaced import is_unspaced
from phonotrellis.scoring.pairing import pair
from phonotrellis.scoring.reading import Side
from phonotrellis.scoring.tokens import Normaliser, Splitter
from phonotrellis.scoring.transcripts import Transcript

_log = logging.getLogger(__name__)

_SAMPLE_TOKENS = 5000
_PHONE_LETTERS = 2.5  # The most that the symbols of a phone set have on average.
_FINER = 1.4  # Words are at least this much longer than phones, and this much fewer.
_TOKENS_TO_CONVERT = 6  # Fewer may be a spelt word, such as `u s a`.
_TOKENS_TO_REFUSE = 20


@dataclass(frozen=True)
class Units:
    """Both sides in one unit, which is a "word", a "phone" or a "letter", and how to split them.

    If `pronounce` is set, the references split into words that the dictionary turns into phones.
    """

    name: str
    references: Sequence[Transcript]
    hypotheses: Sequence[Transcript]
    split_said: Splitter
    split_heard: Splitter
    pronounce: bool = False


def choose_units(said: Side, heard: Side, normaliser: Normaliser, phones: bool) -> Units:
    """Bring both sides to one unit, since words against phones would give a meaningless rate."""
    if phones:
        if found := _in_phones(said, heard.phones or heard.transcripts, normaliser):
            return found
        raise _unlike("hypotheses", "references", "give their --lexicon or --spelling")
    references, hypotheses = said.transcripts, heard.transcripts
    in_words = Units("word", references, hypotheses, normaliser.tokens, normaliser.tokens)
    ours, theirs = _sample(references), _sample(hypotheses)
    known, split = normaliser.lexicon, normaliser.phones
    # Letters may be both phones and words, so some of the tokens must be no words.
    if known and set(theirs) <= set(known.phones) and any(t.lower() not in known for t in theirs):
        _log.warning("the hypotheses are phones, so the references are turned into phones too")
        return Units("phone", references, hypotheses, normaliser.words, split, pronounce=True)
    phones_said = _look_like_phones(ours, theirs)
    if normaliser.exact or not (phones_said or _look_like_phones(theirs, ours)):
        return in_words
    pairs = [each for each in pair(references, hypotheses).pairs if each.heard]
    counts = [sum(len(t.text.split()) for each in pairs for t in each[side]) for side in (0, 1)]
    many, few = counts if phones_said else counts[::-1]
    if many < _FINER * few or many < 3:
        return in_words
    if phones_said:
        found = Units("phone", references, heard.phones, split, split) if heard.phones else None
        unlike = _unlike("references", "hypotheses", "score --format phone-ctm, or give --exact")
    else:
        found = _in_phones(said, hypotheses, normaliser)
        unlike = _unlike("hypotheses", "references", "give --lexicon and --phones, or --exact")
    if found and many >= _TOKENS_TO_CONVERT:
        _log.warning("one side is %ss, so both are scored as %ss", found.name, found.name)
        return found
    if many >= _TOKENS_TO_REFUSE:
        raise unlike
    _log.warning("%s", unlike)
    return in_words


def _unlike(phones: str, words: str, mend: str) -> PhonotrellisError:
    return PhonotrellisError(f"the {phones} look like phones and the {words} like words; {mend}")


def _in_phones(said: Side, hypotheses: list[Transcript], normaliser: Normaliser) -> Units | None:
    """Find the references' phones: in a dictionary, in their own tiers or text, or by spelling."""
    theirs, split = _sample(hypotheses), normaliser.phones
    if lexicon := normaliser.lexicon:
        if _share(theirs, set(lexicon.phones)) < 0.5 and len(theirs) >= _TOKENS_TO_CONVERT:
            strange = next(token for token in theirs if token not in lexicon.phones)
            raise PhonotrellisError(
                f"most of the hypotheses, such as {strange!r}, are not phones of the dictionary; "
                "give the dictionary that they were decoded with"
            )
        return Units("phone", said.transcripts, hypotheses, normaliser.words, split, pronounce=True)
    if said.phones and _share(theirs, set(_sample(said.phones))) >= 0.5:
        return Units("phone", said.phones, hypotheses, split, split)
    ours = _sample(said.transcripts)
    if len(ours) >= _TOKENS_TO_REFUSE and _look_like_phones(ours, theirs):
        raise _unlike("references", "hypotheses", "decode with --phones")
    if _share(ours, set(theirs)) >= 0.9 or not _look_like_words(ours, theirs):
        return Units("phone", said.transcripts, hypotheses, split, split)
    from phonotrellis.lexicon.pronunciation.spelling import Spelling

    spelling = normaliser.spelling or Spelling()
    spell = cache(spelling.pronounce)

    def letters(text: str) -> list[str]:
        return [letter for word in normaliser.words(text) for letter in spell(word)]

    alphabet = set(letters(" ".join(ours)))
    any_letters = alphabet | {token for token in set(theirs) if spell(token) == (token,)}
    any_letters.update(*spelling.rules.values())
    if _share(theirs, alphabet) < 0.6 or _share(theirs, any_letters) < 0.9:
        return None
    return Units("letter", said.transcripts, hypotheses, letters, split)


def _sample(transcripts: Iterable[Transcript]) -> list[str]:
    """Return the first few thousand tokens, leaving out transcripts with alternatives."""
    texts = (
        t.text[: 10 * _SAMPLE_TOKENS] for t in transcripts if not t.notation or "{" not in t.text
    )
    return list(islice(chain.from_iterable(map(str.split, texts)), _SAMPLE_TOKENS))


def _share(tokens: list[str], among: Container[str]) -> float:
    return sum(token in among for token in tokens) / len(tokens) if tokens else 1.0


def _mean_letters(tokens: list[str]) -> float:
    text = "".join(tokens)
    marks = 0 if text.isascii() else sum(unicodedata.category(c) in ("Mn", "Lm") for c in text)
    return (len(text) - marks) / max(len(tokens), 1)


def _look_like_words(tokens: list[str], phones: list[str]) -> bool:
    if is_unspaced("".join(tokens)) and not is_unspaced("".join(phones)):
        return True
    length = _mean_letters(tokens)
    is_chance = length <= _PHONE_LETTERS and len(tokens) < _TOKENS_TO_REFUSE
    return bool(phones) and length >= _FINER * _mean_letters(phones) and not is_chance


def _look_like_phones(tokens: list[str], words: list[str]) -> bool:
    """Whether tokens are far shorter than `words`, and are not digits or Chinese characters."""
    if not tokens or _mean_letters(tokens) > _PHONE_LETTERS or is_unspaced("".join(tokens)):
        return False
    return 2 * sum(map(str.isdigit, tokens)) < len(tokens) and _look_like_words(words, tokens)
