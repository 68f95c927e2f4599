"""Aligning a corpus: pronouncing its out-of-vocabulary words, and reporting on each recording."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from phonotrellis.corpora import Utterance
from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.model.speech_model import Model
from phonotrellis.outputs.recordings import join_recordings
from phonotrellis.results import Result

_log = logging.getLogger(__name__)


def knowing(model: Model, texts: Iterable[str]) -> Model:
    """Return the model with a G2P guess for each word that its dictionary lacks, and list those."""
    words = Counter(word for text in texts for word in normalise(text, model.lexicon))
    guesses = model.g2p.guess(words, model.lexicon, model.acoustic.phones)
    for word, count in words.most_common():
        if word not in model.lexicon and not (model.g2p.spelling and word in guesses):
            guess = " ".join(guesses[word][0].phones) if word in guesses else "nothing"
            _log.warning("not in the dictionary: %s (%d), guessed as %s", word, count, guess)
    return replace(model, lexicon=model.lexicon.updated(guesses)) if guesses else model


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
