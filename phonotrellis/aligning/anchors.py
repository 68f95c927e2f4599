"""Long-audio alignment by anchors (Moreno and others, 1998): which words lie in which piece.

The pieces are decoded with an n-gram of the transcript itself. A pause is an anchor where the words
heard on both sides of it are neighbours in the transcript, so a mistake costs only its own stretch.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from phonotrellis.aligning.pronouncing import as_entries
from phonotrellis.audio.features.front_end import Frames
from phonotrellis.lexicon.ngram.model import NgramModel
from phonotrellis.lexicon.text.transcripts import Token, has_noise, is_tag, word_of
from phonotrellis.model.speech_model import Model
from phonotrellis.parallel.workers import Workers
from phonotrellis.recognition.decoder import Decoder
from phonotrellis.recognition.passes import decode
from phonotrellis.recognition.recordings import Recording
from phonotrellis.recognition.tasks import word_decoder

_LONGEST_SECONDS = 60.0
_ORDER = 3
_LEAST_RUN = 3  # Fewer words in a row may match by chance.


@dataclass(frozen=True)
class Stretch:
    """The next `pieces` of a recording, from `start` to `end` seconds, hold `words` of its text."""

    pieces: int
    words: slice
    start: float
    end: float


class _Rough(NamedTuple):
    """What was heard in one piece."""

    words: list[str]
    seconds: float
    start: float
    end: float


def sounding(recording: Recording) -> Iterator[Frames]:
    """The pieces that have any frames."""
    return (piece for piece in recording.pieces() if len(piece))


def stretches(
    model: Model,
    pieces: Iterable[Frames],
    tokens: Sequence[Token],
    workers: Workers,
    *,
    pause: float = np.inf,
    turns: Collection[int] = (),
) -> list[Stretch]:
    """Cut a recording at its anchors. Every piece and every word falls in one stretch.

    Pieces are first divided wherever `pause` seconds of silence are heard between two words, and
    wherever the words around one of the `turns` are: the positions at which another speaker begins.
    """
    if numerals := as_entries(tokens, model.lexicon):
        model = replace(model, lexicon=model.lexicon.updated(numerals))
    words = list(map(word_of, tokens))
    sayable = [at for at, w in enumerate(words) if w in model.lexicon and not is_tag(tokens[at])]
    text = [words[at] for at in sayable]
    changes = {(words[at - 1], words[at]) for at in turns}
    decoder = _biased(model, text) if text else None
    found = list(chain.from_iterable(workers.stream(_listen, pieces, decoder, pause, changes)))
    places = _places([word for piece in found for word in piece.words], text)
    bounds = [0, *sayable[1:], len(words)]  # A word with no pronunciation follows the one before.
    # A noise might lie on either side of a pause, so the place of one is no anchor.
    noises = np.searchsorted(sayable, [at + 1 for at, t in enumerate(tokens) if has_noise(t)])
    cut, first, low = [], 0, 0
    for count, place in _cuts(found, places, len(text), noises):
        high = len(words) if count == len(found) else bounds[place]
        cut.append(
            Stretch(count - first, slice(low, high), found[first].start, found[count - 1].end)
        )
        first, low = count, high
    return cut


def _biased(model: Model, text: list[str]) -> Decoder:
    # The lines of one word let a piece begin and end anywhere in the text.
    lines = [text, *([word] for word in dict.fromkeys(text))]
    closed = replace(model, language=NgramModel.estimate(lines, _ORDER), new_words=None)
    return word_decoder(closed, None)


def _listen(
    piece: Frames, decoder: Decoder | None, pause: float, changes: Collection[tuple[str, str]]
) -> list[_Rough]:
    clock = np.append(piece.starts, piece.starts[-1] + piece.step)
    if decoder is None:
        return [_Rough([], piece.seconds, *clock[[0, -1]].tolist())]
    heard = decode(decoder, piece)
    lattice, words = heard.lattice, decoder.words(heard.lattice)
    edges = np.append(0, lattice.spans["end"])
    said = np.flatnonzero(lattice.spans["word"] >= 0)
    ends, starts = edges[said[:-1] + 1], edges[said[1:]]
    changing = np.array([pair in changes for pair in pairwise(words)], bool)
    gaps = np.flatnonzero(((starts - ends) * piece.step >= pause) | changing)
    counts, frames = (
        np.r_[0, gaps + 1, len(words)],
        np.r_[0, (ends + starts)[gaps] // 2, len(clock) - 1],
    )
    return [
        _Rough(words[slice(*own)], (high - low) * piece.step, *clock[[low, high]].tolist())
        for own, (low, high) in zip(
            pairwise(counts.tolist()), pairwise(frames.tolist()), strict=True
        )
    ]


def _places(heard: Sequence[str], text: Sequence[str]) -> NDArray[np.int64]:
    """Where in the text each word heard belongs, or -1; and one more -1 for both ends."""
    numbers = {word: number for number, word in enumerate(dict.fromkeys(text))}
    pair = [numbers[word] for word in heard], [numbers[word] for word in text]
    places = np.full(len(heard) + 1, -1)
    # Unlike the longest common subsequence, this is found in linear memory, and within a band.
    for block in Levenshtein.editops(*pair, score_hint=64).as_matching_blocks():
        if block.size >= min(_LEAST_RUN, len(text)):
            places[block.a : block.a + block.size] = np.arange(block.b, block.b + block.size)
    return places


def _cuts(
    found: Sequence[_Rough], places: NDArray[np.int64], words: int, barred: NDArray[np.intp]
) -> Iterator[tuple[int, int]]:
    """The counts of pieces and of the text's words before each cut, the last being the end."""
    matched = np.flatnonzero(places >= 0)
    known = np.r_[-1, matched, len(places) - 1], np.r_[-1, places[matched], words]
    taken = np.cumsum([len(piece.words) for piece in found], dtype=int)
    guesses = np.ceil(np.interp(taken - 0.5, *known)).astype(int).tolist()
    anchored = (places[taken] > 0) & (places[taken - 1] == places[taken] - 1)
    anchored &= ~np.isin(places[taken], barred)
    seconds = 0.0
    for number, piece in enumerate(found, 1):
        seconds += piece.seconds
        last = number == len(found)
        if last or anchored[number - 1] or seconds + found[number].seconds > _LONGEST_SECONDS:
            yield number, guesses[number - 1]
            seconds = 0.0
