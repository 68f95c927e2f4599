"""Aligning a corpus: pronouncing its out-of-vocabulary words, and reporting on each recording."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from phonotrellis.aligning.pronouncing import guesses_for_numerals, sayable, spells_digits
from phonotrellis.corpora import Utterance
from phonotrellis.lexicon.text.transcripts import (
    Token,
    TranscriptReader,
    is_tag,
    possible_words,
    word_of,
)
from phonotrellis.model.speech_model import Model
from phonotrellis.outputs.recordings import join_recordings
from phonotrellis.results import Result

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    """The `reader` of some transcripts, and a `model` with guesses for their new words."""

    model: Model
    reader: TranscriptReader

    def typed(self, text: str) -> list[tuple[str, Token]]:
        """Each token after its spelling as typed, with the readings that the model can say."""
        lexicon = self.model.lexicon
        return [(typed, sayable(token, lexicon)) for typed, token in self.reader.typed(text)]


def knowing(model: Model, texts: Iterable[str]) -> Prepared:
    """Guess each word that a model's dictionary lacks, by G2P, and list those and the numerals."""
    texts, known, phones = list(texts), model.lexicon, model.acoustic.phones
    reader = TranscriptReader(known, texts, spelt_digits=spells_digits(model.g2p, phones))
    tokens = Counter(token for text in texts for token in reader.tokens(text) if not is_tag(token))
    guesses = model.g2p.guess(possible_words(tokens), known, phones)
    lexicon = known.updated(guesses) if guesses else known
    numerals = guesses_for_numerals(tokens, lexicon)
    for token, count in tokens.most_common():
        word = word_of(token)
        if word not in known and not (model.g2p.spelling and word in guesses):
            ways = guesses.get(word) or numerals.get(word, ())
            guess = " ".join(ways[0].phones) if ways else "nothing"
            others = ", or another reading" * (len(ways) > 1)
            _log.warning(
                "not in the dictionary: %s (%d), guessed as %s", word, count, guess + others
            )
    return Prepared(replace(model, lexicon=lexicon), reader)


def by_recording(utterances: Sequence[Utterance], results: Iterable[Result]) -> Iterator[Result]:
    """Yield one result for each recording, and log the first place where its text does not fit."""
    for result in join_recordings(utterances, results):
        doubts = [(w.start, f"{w.word!r} is doubtful") for w in result.words if w.doubtful]
        doubts += [(start, "speech has no words") for start, _ in result.unexplained]
        if doubts:
            time, what = min(doubts)
            more = f", and {len(doubts) - 1} more" if len(doubts) > 1 else ""
            _log.warning("%s: at %.2f s, %s%s", result.path, time, what, more)
        yield result
