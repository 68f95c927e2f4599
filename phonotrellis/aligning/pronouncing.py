"""The pronunciations that a transcript's numerals and noises need."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
from phonotrellis.lexicon.pronunciation.dictionary_file import MAX_PHONES
from phonotrellis.lexicon.pronunciation.g2p import G2p
from phonotrellis.lexicon.text.readings import NOISE
from phonotrellis.lexicon.text.tags import SPOKEN_NOISE
from phonotrellis.lexicon.text.transcripts import Choice, Token, is_tag, word_of


def spells_digits(g2p: G2p, phones: Sequence[str] | None) -> bool:
    """Whether a model of letters was trained on numerals as they are spelt."""
    return bool(g2p.spelling) and any(map(str.isdecimal, phones or ()))


def sayable(token: Token, lexicon: Lexicon) -> Token:
    """The token with only the readings that can be pronounced. If none can, it is noise."""
    if isinstance(token, str) or is_tag(token):
        return token
    kept = (way for way in token.readings if all(w == NOISE or w in lexicon for w in way))
    return token._replace(readings=tuple(kept) or ((NOISE,),))


def with_noise(lexicon: Lexicon, phones: Sequence[str]) -> Lexicon:
    """The dictionary with an entry for noise, which may be any one of some phones."""
    return lexicon.updated(Lexicon({NOISE: [[phone] for phone in phones]}))


def as_entries(tokens: Iterable[Token], lexicon: Lexicon) -> Lexicon:
    """An entry for each numeral as one word, with a variant for each reading that has words."""
    entries = defaultdict(list)
    for choice in dict.fromkeys(token for token in tokens if isinstance(token, Choice)):
        for reading in choice.readings:
            words = [word for word in reading if word != NOISE]
            if words and all(word in lexicon for word in words):
                phones = [phone for word in words for phone in lexicon[word][0].phones]
                entries[choice.word].append(phones[:MAX_PHONES])
    return Lexicon(entries, letters=lexicon.letters)


def guesses_for_numerals(tokens: Iterable[Token], lexicon: Lexicon) -> Lexicon:
    """What to list for the numerals that a dictionary lacks: their readings, or spoken noise."""
    new = [t for t in tokens if isinstance(t, Choice) and t.readings and t.word not in lexicon]
    unread = Lexicon({word_of(each): SPOKEN_NOISE for each in new}, letters=lexicon.letters)
    return unread.updated(as_entries(new, lexicon))
