"""Aligning a corpus: guessing its missing words, and giving one result for each recording."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from phonotrellis.audio.reading.sources import audio_info
from phonotrellis.corpora import Utterance
from phonotrellis.lexicon.text.normalising import normalise
from phonotrellis.model.speech_model import Model
from phonotrellis.results import Result

_log = logging.getLogger(__name__)


def knowing(model: Model, texts: Iterable[str]) -> Model:
    """The model with a guess for each word that its dictionary lacks. Each is listed."""
    words = Counter(word for text in texts for word in normalise(text, model.lexicon))
    guesses = model.guesser.guess(words, model.lexicon, model.acoustics.phones)
    for word, count in words.most_common():
        if word not in model.lexicon and not (model.guesser.spelling and word in guesses):
            guess = " ".join(guesses[word][0].phones) if word in guesses else "nothing"
            _log.warning("not in the dictionary: %s (%d), guessed as %s", word, count, guess)
    return replace(model, lexicon=model.lexicon.updated(guesses)) if guesses else model


def by_recording(utterances: Sequence[Utterance], results: Iterable[Result]) -> Iterator[Result]:
    """The results in order, those of one recording's intervals joined, and any doubts logged."""
    left = Counter(each.path for each in utterances if _is_interval(each))
    parts: dict[Path, dict[Utterance, Result]] = defaultdict(dict)
    for utterance, result in zip(utterances, results, strict=False):
        if not _is_interval(utterance) or result.error:
            yield _noted(result)
        else:
            parts[utterance.path][utterance] = result
        left[utterance.path] -= _is_interval(utterance)
        if not left[utterance.path] and utterance.path in parts:
            yield _noted(_whole(parts.pop(utterance.path)))


def _is_interval(utterance: Utterance) -> bool:
    return utterance.start > 0 or utterance.end is not None


def _whole(parts: dict[Utterance, Result]) -> Result:
    """One result for a recording, from those of its intervals."""
    order = sorted(parts, key=lambda each: each.start)
    path, first = order[0].path, order[0].name
    names = (n for n in (first, first.rpartition("-")[0]) if n.rpartition("/")[2] == path.stem)
    whole = Result.join(
        (_said_by(each.speaker, parts[each]) for each in order),
        duration=audio_info(path).seconds,
        path=str(path),
        name=next(names, path.stem),
    )
    # Speakers may overlap.
    return replace(whole, words=tuple(sorted(whole.words, key=lambda word: word.start)))


def _said_by(speaker: str, result: Result) -> Result:
    return replace(result, words=tuple(replace(word, speaker=speaker) for word in result.words))


def _noted(result: Result) -> Result:
    doubts = [(word.start, f"{word.word!r} is doubtful") for word in result.words if word.doubtful]
    doubts += [(start, "speech has no words") for start, _ in result.unexplained]
    if doubts:
        (time, what), more = min(doubts), f", and {len(doubts) - 1} more" * (len(doubts) > 1)
        _log.warning("%s: at %.2f s, %s%s", result.path, time, what, more)
    return result
