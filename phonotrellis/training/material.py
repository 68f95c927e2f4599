"""What there is to train on: usable utterances, their words, and a pronunciation for each."""

import logging
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phonotrellis.aligning.pronouncing import (
    guesses_for_numerals,
    sayable,
    spells_digits,
    with_noise,
)
from phonotrellis.audio.reading.sources import audio_info
from phonotrellis.corpora import Corpus, Utterance
from phonotrellis.errors import PhonotrellisError, some
from phonotrellis.lexicon.pronunciation.dictionary import Lexicon
from phonotrellis.lexicon.pronunciation.g2p import G2p
from phonotrellis.lexicon.pronunciation.spelling import Spelling
from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.lexicon.text.tags import SPOKEN_NOISE, TAG
from phonotrellis.lexicon.text.transcripts import (
    Choice,
    Token,
    TranscriptReader,
    has_noise,
    is_tag,
    possible_words,
    spoken_words,
    word_of,
)
from phonotrellis.model import built_in
from phonotrellis.model.acoustic_file import MOST_PHONES
from phonotrellis.model.acoustic_model import SILENCE_NAME
from phonotrellis.recognition.tasks import PathLike, as_lexicon

_log = logging.getLogger(__name__)
_WIDEST_RATE = 16000
_ENGLISH_SHARE = 0.9
_MANY_NUMERALS = 0.25  # Of the words. So many can be learnt as they are spelt.
_MARK_AS_LETTER = re.compile(r"^['‘’]\w|\w['’:]\W*$|[?!|][^\W\d]")
_MANY_MARKED = 0.03  # Of the words. Fewer are likelier to be quotations and true colons.


@dataclass(frozen=True)
class Material:
    """Utterances in order of speaker, each with its words, length and sample rate.

    `sentences` are the words that are said: no tags, and one reading of each numeral. `transcripts`
    have the tags and all the readings. `guessed` counts the words and numerals that the dictionary
    lacked; `lexicon` has their guesses. `given` is the dictionary without them. `left_out` and
    `unreadable` hold one line for each thing that cannot be used, and `all_read` is false if any
    file or row of the corpus was among them.
    """

    utterances: tuple[Utterance, ...]
    sentences: tuple[list[str], ...]
    seconds: NDArray[np.float64]
    rates: NDArray[np.int64]
    lexicon: Lexicon
    g2p: G2p
    phones: tuple[str, ...]
    guessed: Counter[str]
    left_out: tuple[str, ...]
    unreadable: tuple[str, ...]
    given: Lexicon
    all_read: bool
    transcripts: tuple[Sequence[Token], ...]

    def lexicon_of(self, used: NDArray[np.bool_]) -> Lexicon:
        """The dictionary with guesses for the `used` utterances alone, revealing no others."""
        words = {word for number in np.flatnonzero(used) for word in self.sentences[number]}
        return self.given.updated(
            {w: self.lexicon[w] for w in sorted(words) if w not in self.given}
        )

    def band(self, rate: int | None) -> tuple[int, int]:
        """The rate to train at, and the lowest rate that a fair share of the audio has."""
        if rate is None:
            rate = min(int(self.rates.min()), _WIDEST_RATE)
            if rate < min(self.rates.max(), _WIDEST_RATE):
                narrowest = self.utterances[self.rates.argmin()].path
                _log.warning(
                    "training at %d Hz, the rate of %s; --rate sets another", rate, narrowest
                )
        if not 4000 <= rate <= 48000:
            raise PhonotrellisError(f"cannot train at {rate} Hz; give a rate from 4000 to 48000")
        rate -= rate % 100  # So that a frame is a whole number of samples.
        order = np.argsort(self.rates, kind="stable")
        tenth = np.searchsorted(np.cumsum(self.seconds[order]), self.seconds.sum() / 10)
        return rate, max(4000, min(rate, int(self.rates[order[tenth]])))


def choose_lexicon(
    corpus: Corpus,
    given: PathLike | Mapping[str, Any] | None,
    spelling: PathLike | Mapping[str, Any] | None,
    letters: bool,
) -> tuple[Lexicon, G2p]:
    """The user's dictionary, else the English one if it fits, else the letters as phones."""
    if letters or spelling is not None:
        if given is not None:
            raise PhonotrellisError("give a lexicon, or letters and their spelling rules, not both")
    elif given is not None:
        return as_lexicon(given), G2p()
    else:
        english = built_in.english("mfcc")
        texts = {TAG.sub(" ", utterance.text or "") for utterance in corpus.utterances}
        words = {word for text in texts for word in normalise(text, english.lexicon)}
        words = {word for word in words if word[0].isalpha()} or words  # Numerals tell nothing.
        known = sum(word in english.lexicon for word in words)
        found = f"the English dictionary has {known} of the {len(words)} words"
        if known >= _ENGLISH_SHARE * len(words):
            _log.info("using the built-in dictionary: %s", found)
            return english.lexicon, english.g2p
        _log.info("using the letters as phones: %s", found)
    rules = (
        Spelling(spelling or {})
        if isinstance(spelling, Mapping | None)
        else Spelling.read(spelling)
    )
    _warn_of_lost_letters([utterance.text or "" for utterance in corpus.utterances], rules)
    return Lexicon(letters=rules.letters), G2p(spelling=rules.to_arrays())


def _warn_of_lost_letters(texts: Sequence[str], rules: Spelling) -> None:
    """Many orthographies write a glottal stop, length or a click with a mark of punctuation."""
    words = [word for text in texts for word in TAG.sub(" ", text).split()]
    marked = [word for word in words if _MARK_AS_LETTER.search(rules.letters.masked(word))]
    if len(marked) > _MANY_MARKED * len(words):
        _log.warning(
            "the marks in %s are dropped as punctuation; if they are letters, give --spelling",
            some(list(dict.fromkeys(marked)), 3),
        )


def gather(
    corpus: Corpus, lexicon: Lexicon, g2p: G2p, phones: Sequence[str] | None = None
) -> Material:
    """Find every utterance's words and length. `phones` are an existing model's."""
    left_out, unreadable, rows, given = list(corpus.problems), [], [], lexicon
    ordered = sorted(dict.fromkeys(corpus.utterances), key=lambda u: (u.speaker, u.name, u.start))
    transcripts = _transcripts([utterance.text or "" for utterance in ordered], given, g2p, phones)
    tokens = Counter(token for each in transcripts for token in each)
    if missing := [word for word in possible_words(tokens) if word not in lexicon]:
        g2p = g2p.ready(lexicon)
        lexicon = lexicon.updated(g2p.guess(missing, lexicon, phones))
    for utterance, transcript in zip(ordered, transcripts, strict=True):
        try:
            info = audio_info(utterance.path)
        except PhonotrellisError as error:
            unreadable.append(str(error))
            continue
        transcript = [sayable(token, lexicon) for token in transcript]
        if not (words := spoken_words(transcript)):
            tags = ", only tags such as [noise]" * any(map(is_tag, transcript))
            left_out.append(f"{label(utterance)}: the transcript has no words{tags}")
        elif unsayable := [word for word in words if word not in lexicon]:
            left_out.append(f"{label(utterance)}: no pronunciation for {unsayable[0]!r}")
        else:
            length = max(0.0, min(info.seconds, utterance.end or math.inf) - utterance.start)
            rows.append((utterance, words, length, info.rate, transcript))
    if not rows:
        first = [*unreadable, *left_out, "no audio with a transcript was found"][0]
        raise PhonotrellisError(f"nothing to train on: {first}")
    utterances, said, seconds, rates, kept = zip(*rows, strict=True)
    noisy = any(has_noise(sayable(token, lexicon)) for token in tokens)
    own = dict.fromkeys([SILENCE_NAME, *lexicon.speech_phones, *[SPOKEN_NOISE] * noisy])
    if len(phones := tuple(phones or own)) > MOST_PHONES:
        raise PhonotrellisError(f"{len(phones) - 1} phones; the limit is {MOST_PHONES - 1}")
    if numerals := guesses_for_numerals(tokens, lexicon):
        lexicon = lexicon.updated(numerals)
    if noisy:  # A model that has no phone for noise hears it as any of its others.
        lexicon = with_noise(lexicon, [SPOKEN_NOISE] if SPOKEN_NOISE in phones else phones[1:])
    guessed = Counter[str]()
    for token, count in tokens.items():
        word = word_of(token)
        if word in numerals or (word in lexicon and word not in given and not g2p.spelling):
            guessed[word] += count
    return Material(
        utterances=utterances,
        sentences=said,
        transcripts=kept,
        seconds=np.array(seconds),
        rates=np.array(rates),
        lexicon=lexicon,
        given=given,
        g2p=g2p,
        phones=phones,
        guessed=guessed,
        left_out=tuple(left_out),
        unreadable=tuple(unreadable),
        all_read=not corpus.problems,
    )


def _transcripts(
    texts: Sequence[str], lexicon: Lexicon, g2p: G2p, phones: Sequence[str] | None
) -> list[list[Token]]:
    """Each text's tokens. In a new model of an unknown language, many numerals are plain words."""
    reader = TranscriptReader(lexicon, texts, spelt_digits=spells_digits(g2p, phones))
    transcripts = list(map(reader.tokens, texts))
    said = [token for each in transcripts for token in each if not is_tag(token)]
    is_few = sum(isinstance(token, Choice) for token in said) <= _MANY_NUMERALS * len(said)
    if is_few or phones or reader.languages.codes:
        return transcripts
    return [[token if is_tag(token) else word_of(token) for token in each] for each in transcripts]


def label(utterance: Utterance) -> str:
    """How messages name an utterance."""
    return f"{utterance.path}" + (f" at {utterance.start:.2f} s" if utterance.end else "")
